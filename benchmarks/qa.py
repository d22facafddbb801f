"""Quality, abstention and speed of `ask` on MetaQA and PathQuestion. See docs/benchmarks.md."""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from question_sets import edge_list, facts_of, published, without_relations
from remembering import ChooseOnly

import llmkg
from llmkg.evaluation.qa import Example, attempt, report
from llmkg.folders import digest
from llmkg.llm.local import LocalModel
from llmkg.settings import DEFAULT_MODEL

SETS = {
    "metaqa-1": ("metaqa", "1hop-{}.jsonl.gz"),
    "metaqa-2": ("metaqa", "2hop-{}.jsonl.gz"),
    "metaqa-3": ("metaqa", "3hop-{}.jsonl.gz"),
    "pathquestion-2": ("pathquestion-2h", "{}.jsonl"),
}


class Benchmark:
    def __init__(self, options):
        self.options, self.work = options, options.work
        self.work.mkdir(parents=True, exist_ok=True)
        self.model = LocalModel(options.model)

    def questions(self, name):
        folder, pattern = SETS[name]
        path = self.options.data / folder / pattern.format(self.options.split)
        return published(path, self.options.seed)

    def kb(self, name):
        return self.options.data / SETS[name][0] / "kb.tsv.gz"

    def open(self, path, **settings):
        return llmkg.open(path, workspace=self.work / digest(str(path)), **settings)

    def remembering(self):
        return ChooseOnly(self.model, self.work / "scores.db")

    def quality(self):
        """The default search, the same without its threshold, and the control."""
        model, always = self.remembering(), self.work / "always.toml"
        always.write_text("threshold = 0.0\n")
        variants = {
            "default": {"language_model": model},
            "never abstaining": {"language_model": model, "preset": str(always)},
            "no-llm": {"no_llm": True},
            "no-llm, never abstaining": {"no_llm": True, "preset": str(always)},
        }
        for name in self.options.sets:
            examples = [
                Example(q.text, q.answers) for q in self.questions(name)[: self.options.limit]
            ]
            for variant in self.options.variants or variants:
                graph = self.open(self.kb(name), **variants[variant])
                show(name, variant, [attempt(graph.ask, each) for each in examples], timed=False)

    def abstention(self):
        """Ask the questions of graphs from which their topic, or a relation they need, is gone."""
        model = self.remembering()
        for name in ("metaqa-1", "pathquestion-2"):
            facts, questions = facts_of(self.kb(name)), self.questions(name)
            sample = questions[: self.options.limit]
            topics = {question.topic for question in sample}
            gaps = {"entity": [([f for f in facts if topics.isdisjoint(f[::2])], sample)]}
            gaps["relation"] = [*without_relations(facts, questions, self.options.limit)]
            for lacking, cases in gaps.items():
                outcomes = []
                for kept, asked in cases:
                    path = edge_list(kept, self.work)
                    graph = self.open(path, language_model=model, quoting="none", header="no")
                    outcomes += [attempt(graph.ask, Example(q.text, frozenset())) for q in asked]
                show(name, f"lacking the {lacking}", outcomes, timed=False)

    def speed(self):
        """Presets take turns on each question, warm, and with no remembered scores."""
        outcomes = {preset: [] for preset in self.options.variants or ("default", "tog")}
        for name in self.options.sets:
            questions = self.questions(name)
            graphs = {
                preset: self.open(self.kb(name), language_model=self.model, preset=preset)
                for preset in outcomes
            }
            if name == self.options.sets[0] or self.kb(name) != self.kb(self.options.sets[0]):
                for graph in graphs.values():
                    graph.ask(questions[-1].text)
            for question in questions[: self.options.limit]:
                for preset, graph in graphs.items():
                    outcomes[preset].append(
                        attempt(graph.ask, Example(question.text, question.answers))
                    )
            for preset, own in outcomes.items():
                show(name, preset, own[-self.options.limit :], timed=True)
        for preset, own in outcomes.items():
            show("all", preset, own, timed=True)


def show(name, variant, outcomes, timed):
    figures = {key: value for key, value in asdict(report(outcomes)).items() if value is not None}
    if timed:
        figures["total_seconds"] = sum(outcome.answer.usage.seconds for outcome in outcomes)
    else:
        figures = {
            k: v for k, v in figures.items() if k not in ("calls", "tokens", "median_seconds")
        }
    print(
        json.dumps(
            {"set": name, "variant": variant} | {k: round(v, 3) for k, v in figures.items()}
        ),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "abstention", "speed"])
    parser.add_argument("data", type=Path, help="holds the folders metaqa and pathquestion-2h")
    parser.add_argument("--limit", type=int, default=300, help="questions of each set")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    parser.add_argument(
        "--variants", nargs="+", help="for quality, its variants; for speed, presets"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the sample")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    getattr(Benchmark(options), options.measure)()


if __name__ == "__main__":
    main()
