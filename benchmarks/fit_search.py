"""Fit the weights of retrieval/default.toml on validation questions, and print them.

The beam is guided by the present weights, so repeat it until they settle.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from question_sets import published, sources, written
from scipy.optimize import minimize
from scipy.special import logsumexp

import llmkg
from llmkg.folders import digest
from llmkg.graph.plan import Start
from llmkg.qa.assembly import reasoner_for
from llmkg.qa.linking.linker import Linker
from llmkg.qa.presets import load_preset
from llmkg.qa.topics import topics
from llmkg.settings import DEFAULT_MODEL

PULL = 0.15  # Towards the present weights, for signals that few questions exercise.
RIGHT = 0.7  # The F1 from which a reading counts as right.
VALIDATION = {
    "metaqa": [f"metaqa/{hops}hop-valid.jsonl.gz" for hops in (1, 2, 3)],
    "pathquestion-2h": ["pathquestion-2h/train.jsonl.gz"],
}


def examples(graph, questions):
    """Give each question's finalists and its decision, with whether each is right."""
    linker = Linker(graph.graph, graph.workspace)
    search = reasoner_for(graph.graph, graph.workspace, graph.models)().method
    for question in questions:
        mentions = linker.link(question.text).mentions
        for topic in topics(graph.graph, question.text, mentions)[:1] if mentions else ():
            start = Start(tuple(match.term for match in topic.matches))
            finalists = search.finalists(topic.masked, topic.matches)
            decided = search.judge.decide(topic.masked, finalists, start)[0]
            marks = [is_right(graph, start, each, question) for each in (*finalists, decided)]
            yield finalists, marks[:-1], decided, marks[-1]


def is_right(graph, start, finalist, question):
    found = {node.id for node in graph.graph.run(finalist.reading.nodes(start)).nodes}
    f1 = 2 * len(found & question.answers) / (len(found) + len(question.answers) or 1)
    return f1 >= RIGHT and finalist.reading.count == question.count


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
    parser.add_argument("--limit", type=int, default=60, help="questions of each file")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    seen = []
    for name, source in sources(options.data).items():
        store = Path(tempfile.gettempdir(), "llmkg-benchmark", digest(source))
        llmkg.load(into=store, **source)
        graph = llmkg.open(store, model=options.model)
        files = [published(options.data / path) for path in VALIDATION.get(name, ())]
        for questions in (*files, written(name, graph.graph)):
            wordings = {question.masked: question for question in questions}
            seen += examples(graph, list(wordings.values())[: options.limit])

    preset = load_preset("default")
    ranking = [([each.signals for each in finalists], marks) for finalists, marks, _, _ in seen]
    # Answering competes with abstaining, which has no signals.
    answering = [([best.support | {"bias": 1}, {}], [right, not right]) for *_, best, right in seen]
    for table, groups in (("score", ranking), ("confidence", answering)):
        print(f"\n[{table}]")
        for signal, weight in fit(getattr(preset, table), groups).items():
            print(f"{signal} = {weight:.2f}")


if __name__ == "__main__":
    main()
