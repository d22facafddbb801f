"""Questions of every kind over Northwind, the Movies and RDF graphs. See docs/benchmarks.md."""

import argparse
import gzip
import json
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import fmean, median, stdev

import pyoxigraph
from database import build, running, show
from question_sets import HERE
from remembering import ChooseOnly
from sklearn.linear_model import LogisticRegression

import llmkg
from llmkg.llm.local import LocalModel
from llmkg.qa.answer import Answer
from llmkg.settings import DEFAULT_MODEL

BASE = "http://nobel.example/"  # For relative IRIs, which llmkg keeps as they are.


def cell(value):
    """Numbers are equal to six digits, whether or not they are stored as text."""
    try:
        return str(value) if isinstance(value, bool) else f"{float(value):.6g}"
    except (TypeError, ValueError):
        return str(value)


def given_rows(answer, field):
    """Spread a table as the gold queries do: a row for each combination, none for a count of 0."""
    if answer.value is not None:
        return {(cell(answer.value),)}

    def texts(held):
        nodes = held if isinstance(held, tuple) else ()
        return [cell(getattr(node, field)) for node in nodes] if nodes or not held else [cell(held)]

    rows = zip(answer.answers, answer.rows or [()] * len(answer.answers), strict=True)
    return {
        as_row(each) for node, row in rows for each in product(texts((node,)), *map(texts, row))
    }


def as_row(cells):
    """A question does not fix the order of the columns after the first."""
    first, *rest = map(cell, cells)
    return first, *sorted(rest)


def sparql(path):
    store = pyoxigraph.Store()
    store.load(gzip.decompress(path.read_bytes()), pyoxigraph.RdfFormat.TURTLE, base_iri=BASE)

    def run(query):
        found = store.query(query)
        if isinstance(found, pyoxigraph.QueryBoolean):
            return [(bool(found),)]
        truths = {"true": True, "false": False}
        return [[truths.get(t.value, t.value.removeprefix(BASE)) for t in row] for row in found]

    return run


def f1(given, gold):
    return 2 * len(given & gold) / (len(given) + len(gold)) if given or gold else 1.0


def summary(label, scores):
    margin = 1.96 * stdev(scores) / len(scores) ** 0.5 if scores[1:] else None
    show(of=label, questions=len(scores), f1=fmean(scores), margin=margin)


def questions(options, settings):
    """Yield each question with its graph, and a function that scores an answer to it."""
    with ExitStack() as stack:
        server = None
        for path in sorted(HERE.glob(f"questions/*-complex-{options.split}.jsonl")):
            name = path.name.partition("-")[0]
            if options.graphs and name not in options.graphs:
                continue
            files = [*path.parent.glob(f"{name}.ttl.gz"), *options.data.glob(f"{name}/*.ttl.gz")]
            if files:
                graph, gold_of, field = llmkg.open(files[0], **settings), sparql(files[0]), "id"
            else:
                server = server or stack.enter_context(running(options.work / "neo4j-complex"))
                build(server, options.data, name)
                graph, gold_of, field = llmkg.open(server.url, **settings), server.run, "label"
            for line in path.read_text("utf-8").splitlines()[:: options.every]:
                asked = json.loads(line)
                gold = {*map(as_row, gold_of(asked["query"]) if asked["query"] else ())}
                yield name, graph, asked, lambda a, g=gold, f=field: f1(given_rows(a, f), g)


def fit(options, settings):
    """Fit [query.confidence] of retrieval/default.toml, on each question's best query."""
    supports, labels = [], []
    for _, graph, asked, score_of in questions(options, settings):
        answerer = graph._assembly.answerer
        parts, planner = answerer.parts(asked["question"]), answerer.planner()
        if parts.strangers or planner.is_plain(parts, planner.topics(parts)):
            continue
        if (drafts := planner.drafter.drafts(parts)) and not drafts[0].missed:
            found = graph.graph.run((best := planner.drafter.checked(parts, drafts[0])).plan)
            answer = Answer("", "answered", found.nodes, found.value, rows=found.rows)
            supports.append(best.support)
            labels.append(bool(asked["query"]) and score_of(answer) > 0.9)
    names = sorted({name for support in supports for name in support})
    model = LogisticRegression(C=3).fit([[s.get(n, 0) for n in names] for s in supports], labels)
    weights = zip(["bias", *names], [*model.intercept_, *model.coef_[0]], strict=True)
    show(queries=len(labels), right=sum(labels), **{name: round(w, 2) for name, w in weights})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the graphs' folders")
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    parser.add_argument("--graphs", nargs="+")
    parser.add_argument("--every", type=int, default=1, help="ask only each so manyth question")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--no-llm", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="show each question and its plan")
    parser.add_argument("--fit", action="store_true", help="weights, on the valid questions")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    settings = {"preset": options.preset, "no_llm": options.no_llm}
    if not options.no_llm:
        model = LocalModel(options.model)
        plain = options.preset != "default"  # Some presets generate.
        settings["language_model"] = (
            model if plain else ChooseOnly(model, options.work / "scores.db")
        )

    if options.fit:
        options.split = "valid"
        fit(options, settings)
        return
    scores, seconds, wrong = defaultdict(list), [], 0
    for name, graph, asked, score_of in questions(options, settings):
        answer = graph.ask(asked["question"])
        score = score_of(answer)
        for label in ("all", name, asked["kind"]):
            scores[label].append(score)
        seconds.append(answer.usage.seconds)
        wrong += answer.status == "answered" and score < 1
        scores["confidence"].append((answer.confidence, score == 1, answer.status))
        if options.verbose:
            said = answer.plan or answer.reason
            show(f1=score, sure=answer.confidence, question=asked["question"], plan=said)
    sure = [
        (level, right) for level, right, status in scores.pop("confidence") if status == "answered"
    ]
    for label, own in scores.items():
        summary(label, own)
    bins = defaultdict(list)
    for level, right in sure:
        bins[min(int(level * 10), 9)].append(level - right)
    error = sum(abs(sum(own)) for own in bins.values()) / max(len(sure), 1)
    show(answered=len(sure), wrong=wrong, calibration_error=error, median_seconds=median(seconds))


if __name__ == "__main__":
    main()
