"""Fit the weights of retrieval/default.toml on validation questions, and print them.

The beam is guided by the present weights, so repeat it until they settle.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from question_sets import (
    Question,
    edge_list,
    facts_of,
    published,
    sources,
    without_relations,
    written,
)
from remembering import ChooseOnly
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import llmkg
from llmkg.folders import digest
from llmkg.graph.plan import Start
from llmkg.llm.local import LocalModel
from llmkg.qa.assembly import Assembly
from llmkg.qa.judge import Judge
from llmkg.qa.linking.linker import Linker
from llmkg.qa.presets import load_preset
from llmkg.qa.signals import weighed
from llmkg.qa.topics import topics
from llmkg.settings import DEFAULT_MODEL

PULL = 0.15  # Towards the present weights, for signals that few questions exercise.
RIGHT = 0.7  # The F1 from which a reading counts as right.
ROUNDS = 2  # The weights decide which readings get a second look, so they are fitted again.
# For each file: its graph, and how many wordings to ask with and without the relation they need.
VALIDATION = {
    "metaqa/1hop-valid.jsonl.gz": ("metaqa", 130, 60),
    "metaqa/2hop-valid.jsonl.gz": ("metaqa", 50, 36),
    "metaqa/3hop-valid.jsonl.gz": ("metaqa", 130, 0),
    "pathquestion-2h/train.jsonl.gz": ("pathquestion-2h", 80, 60),
}


def question_sets(data, work, model):
    """Give graphs, each with its questions."""
    graphs = {}
    for name, source in sources(data).items():
        llmkg.load(into=work / digest(source), **source)
        graphs[name] = llmkg.open(work / digest(source), language_model=model)
        yield graphs[name], written(name, graphs[name].graph)
    for file, (name, answerable, unanswerable) in VALIDATION.items():
        wordings = {}
        for question in published(data / file):
            wordings.setdefault(question.masked, question)
        questions, facts = list(wordings.values()), facts_of(data / name / "kb.tsv.gz")
        yield graphs[name], questions[:answerable]
        for kept, asked in without_relations(facts, questions, unanswerable):
            lacking = llmkg.open(edge_list(kept, work), language_model=model, quoting="none")
            yield lacking, [replace(question, answers=frozenset()) for question in asked]


def cases(graph, questions):
    linker = Linker(graph.graph, graph.workspace)
    search = Assembly(graph.graph, graph.workspace, graph.models).search
    for question in questions:
        mentions = linker.link(question.text).mentions
        for topic in topics(graph.graph, question.text, mentions)[:1] if mentions else ():
            if finalists := search.finalists(topic.masked, topic.matches):
                start = Start(tuple(match.term for match in topic.matches))
                yield Case(search.judge, question, topic.masked, start, finalists)


@dataclass
class Case:
    judge: Judge
    question: Question
    masked: str
    start: Start
    finalists: list

    def ranking(self):
        """Give the leading readings' signals, and whether each is right once it has a direction."""
        leading = self.finalists[:12]
        close = [self.judge.directed(self.masked, each, self.start) for each in leading[:1]]
        marks = [self.is_right(each) for each in (*close, *leading[1:])]
        return [each.signals for each in leading], marks

    def decision(self, preset):
        """Give the signals of the chosen reading, whether it is right, and if it gives anything."""
        judge = replace(self.judge, settings=preset)
        best = judge.decide(self.masked, self.finalists, self.start)[0]
        gives = best.reading.count or bool(self.found(best))
        return best.support | {"bias": 1}, self.is_right(best), gives

    def found(self, finalist):
        return {node.id for node in self.judge.graph.run(finalist.reading.nodes(self.start)).nodes}

    def is_right(self, finalist):
        found, answers = self.found(finalist), self.question.answers
        f1 = 2 * len(found & answers) / (len(found) + len(answers) or 1)
        return f1 >= RIGHT and finalist.reading.count == self.question.count


def fit(present, groups):
    """Make the right members of each group of signals likeliest."""
    start = np.array(list(present.values()))
    tables = [
        (np.array([[each.get(name, 0) for name in present] for each in signals]), np.array(right))
        for signals, right in groups
        if any(right)
    ]

    def loss(weights):
        misses = sum(logsumexp(x @ weights) - logsumexp(x[right] @ weights) for x, right in tables)
        return misses + PULL * ((weights - start) ** 2).sum()

    return dict(zip(present, minimize(loss, start).x, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    model = ChooseOnly(LocalModel(options.model), options.work / "scores.db")
    seen = [c for each in question_sets(options.data, options.work, model) for c in cases(*each)]
    answerable = np.array([bool(case.question.answers) for case in seen])

    preset = load_preset("default")
    show("score", fit(preset.score, [case.ranking() for case in seen]))
    for _ in range(ROUNDS):
        decisions = [case.decision(preset) for case in seen]
        # Answering competes with abstaining, which has no signals.
        groups = [([own, {}], [right, not right]) for own, right, gives in decisions if gives]
        preset = replace(preset, confidence=fit(preset.confidence, groups))
    show("confidence", preset.confidence)

    signals, right, gives = zip(*(case.decision(preset) for case in seen), strict=True)
    confidence = expit([weighed(own, preset.confidence) for own in signals])
    refused = (confidence < preset.threshold) | ~np.array(gives)
    print(
        f"\n# It refuses {refused[~answerable].sum()} of {(~answerable).sum()} without an answer,"
    )
    print(f"# and {refused[[*right]].sum()} right plans among {answerable.sum()} with one.")


def show(table, weights):
    print(f"\n[{table}]", *(f"{name} = {weight:.2f}" for name, weight in weights.items()), sep="\n")


if __name__ == "__main__":
    main()
