"""Quality, abstention and speed of `ask` on MetaQA and PathQuestion. See docs/benchmarks.md."""

import argparse
import dbm
import gzip
import json
import random
import tempfile
from dataclasses import asdict
from pathlib import Path

from question_sets import published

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


class ChooseOnly:
    """A model with `choose` alone. It remembers its scores, since these sets repeat wordings."""

    def __init__(self, model, path):
        self._model, self._scores = model, dbm.open(str(path), "c")  # noqa: SIM115
        self.name, self.context, self.count_tokens = model.name, model.context, model.count_tokens

    @property
    def usage(self):
        return self._model.usage

    def choose(self, prompt, choices):
        keys = []
        for choice in choices:
            whole = digest(
                self.name, prompt, choice.lead, sorted({*choice.options, *choice.rivals})
            )
            keys.append([digest(whole, option) for option in choice.options])
        new = [i for i, own in enumerate(keys) if not all(key in self._scores for key in own)]
        fresh = self._model.choose(prompt, [choices[i] for i in new]) if new else []
        for place, scores in zip(new, fresh, strict=True):
            for key, score in zip(keys[place], scores, strict=True):
                self._scores[key] = repr(score)
        return [[float(self._scores[key]) for key in own] for own in keys]


class Benchmark:
    def __init__(self, options):
        self.options, self.work = options, options.work
        self.work.mkdir(parents=True, exist_ok=True)
        self.model = LocalModel(options.model)

    def questions(self, name):
        folder, pattern = SETS[name]
        return published(self.options.data / folder / pattern.format(self.options.split))

    def kb(self, name):
        return self.options.data / SETS[name][0] / "kb.tsv.gz"

    def open(self, path, **settings):
        return llmkg.open(path, workspace=self.work / digest(str(path)), **settings)

    def remembering(self):
        return ChooseOnly(self.model, self.work / "scores")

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
            with gzip.open(self.kb(name), "rt", encoding="utf-8") as file:
                facts = [tuple(line.rstrip("\n").split("\t")) for line in file]
            questions = self.questions(name)
            sample = questions[: self.options.limit]
            topics = {question.topic for question in sample}
            gaps = {"entity": [([f for f in facts if topics.isdisjoint(f[::2])], sample)]}
            gaps["relation"] = [*_without_relations(facts, questions, self.options.limit)]
            for lacking, cases in gaps.items():
                outcomes = []
                for number, (kept, asked) in enumerate(cases):
                    path = self.work / f"{name}-{lacking}-{number}.tsv"
                    path.write_text("".join("\t".join(fact) + "\n" for fact in kept), "utf-8")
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


def _without_relations(facts, questions, limit):
    """Drop the relations a third at a time, with questions whose answers only those lead to."""
    leading_to = {}
    for head, relation, tail in facts:
        for end in (head, tail):
            leading_to.setdefault(end, set()).add(relation)
    relations = sorted({relation for _, relation, _ in facts})
    random.Random(0).shuffle(relations)
    for third in range(3):
        gone = set(relations[third::3])
        asked = [q for q in questions if all(leading_to[answer] <= gone for answer in q.answers)]
        yield [fact for fact in facts if fact[1] not in gone], asked[: limit // 3]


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
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    getattr(Benchmark(options), options.measure)()


if __name__ == "__main__":
    main()
