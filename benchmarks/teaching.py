"""What `learn` with no examples does for a small model on MetaQA. See docs/adapters.md."""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from qa import SETS, show
from question_sets import published
from remembering import ChooseOnly

import llmkg
from llmkg.evaluation.qa import Example, attempt
from llmkg.llm.tuning.recipe import read_recipe
from llmkg.qa.assembly import Assembly
from llmkg.qa.planner import Planner
from llmkg.qa.presets import load_preset
from llmkg.qa.teaching.course import teach
from llmkg.qa.teaching.student import student
from llmkg.qa.teaching.teacher import asking

METAQA = [name for name in SETS if name.startswith("metaqa")]
VARIANTS = ["student", "untuned", "no-llm"]


class Asked:
    """One search by itself, between the linker and the graph. It reads each question once."""

    def __init__(self, assembly, search):
        self._answerer, self._search, self._found = assembly.answerer, search, {}

    def outcomes(self, examples, threshold):
        def find(topic):
            if topic.question + topic.name not in self._found:
                self._found[topic.question + topic.name] = self._search.find(topic)
            found = self._found[topic.question + topic.name]
            return found and replace(found, trusted=found.confidence >= threshold)

        planner = Planner(self._search.graph, self._answerer.planner().parser, find)
        model = self._search.asker.model
        answerer = replace(self._answerer, planner=lambda: planner, usage=lambda: model.usage)
        return [attempt(lambda text: answerer.ask(text, 0), each) for each in examples]


class Benchmark:
    def __init__(self, options):
        self.options, self.kb = options, options.data / "metaqa/kb.tsv.gz"
        self.preset = load_preset("default")

    @cached_property
    def graph(self):
        return self.open(self.kb)

    def open(self, path, **settings):
        workspace = self.options.work / path.name
        return llmkg.open(path, workspace=workspace, progress=tell, **settings)

    def examples(self, name):
        path = self.options.data / "metaqa" / SETS[name][1].format(self.options.split)
        return [Example(q.text, q.answers) for q in published(path, self.options.seed)]

    @cached_property
    def sample(self):
        return [each for name in METAQA for each in self.examples(name)[: self.options.limit]]

    def asked(self, variant, remembering=True):
        graph = self.open(self.kb, no_llm=True) if variant == "no-llm" else self.graph
        assembly = Assembly(graph.graph, graph.workspace, graph.models)
        search = assembly.search
        if variant == "student":
            search = student(search, graph.workspace, graph.models)
            assert search, "No student is in use. Run this script with `teach` first."
        if variant == "untuned":
            base = read_recipe("student", self.options.recipe)["lora"]["base"]
            search = asking(graph.models.local(base), search)
        if remembering:
            search = asking(ChooseOnly(search.asker.model, self.options.work / "scores.db"), search)
        return Asked(assembly, search)

    def teach(self):
        graph, options = self.graph, self.options
        taught = teach(graph.graph, graph.workspace, graph.models, options.recipe, options.minutes)
        print(json.dumps(asdict(taught), default=str))

    def quality(self):
        """Each variant with the threshold and without."""
        thresholds = {"": self.preset.threshold, ", never abstaining": 0.0}
        for variant in self.options.variants:
            asked = self.asked(variant)
            for name in METAQA:
                examples = self.examples(name)[: self.options.limit]
                for label, threshold in thresholds.items():
                    show(name, variant + label, asked.outcomes(examples, threshold), timed=False)

    def cascade(self):
        """How many questions the student takes from each confidence on, and how well."""
        asked = self.asked("student")
        for least in (0.5, 0.7, 0.8, 0.9, 0.95):
            outcomes = asked.outcomes(self.sample, least)
            sure = [each for each in outcomes if each.answer.status == "answered"]
            show("all", f"of {len(outcomes)}, those answered at {least}", sure, timed=False)
            show("lacking", f"at {least}", asked.outcomes(lacking(), least), timed=False)

    def speed(self):
        """The two take turns on each question, warm, and with no remembered scores."""
        searches = {each: self.asked(each, remembering=False) for each in ("default", "student")}
        outcomes = {variant: [] for variant in searches}
        warming = self.examples(METAQA[0])[-1]
        for example in (warming, *self.sample):
            for variant, asked in searches.items():
                outcomes[variant] += asked.outcomes([example], self.preset.threshold)
        for variant, own in outcomes.items():
            show("all", variant, own[1:], timed=True)


def lacking():
    """Read the model-written questions about relations that MetaQA lacks."""
    lines = (Path(__file__).parent / "questions/metaqa.tsv").read_text("utf-8").splitlines()
    texts = [line.split("\t")[0].replace("[", "").replace("]", "") for line in lines]
    return [Example(text, frozenset()) for text in texts]


def tell(stage):
    print(time.strftime("%X"), stage, file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=["teach", "quality", "cascade", "speed"])
    parser.add_argument("data", type=Path, help="holds the folder metaqa")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--recipe", type=Path)
    parser.add_argument("--limit", type=int, default=300, help="questions of each set")
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seed", type=int, default=0, help="for the sample")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-teaching"))
    benchmark = Benchmark(options := parser.parse_args())
    for measure in options.measures:
        getattr(benchmark, measure)()


if __name__ == "__main__":
    main()
