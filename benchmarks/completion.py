"""Completion: quality, speed, memory, and what a language model adds. See docs/benchmarks.md."""

import argparse
import json
import resource
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from question_sets import edge_list, facts_of, published
from remembering import ChooseOnly

import llmkg
from llmkg.api import trial
from llmkg.evaluation.ranks import Figures
from llmkg.llm.local import LocalModel
from llmkg.settings import DEFAULT_MODEL

FEW_FACTS = 0.25  # The share of the queries whose entities count as having few facts.


def show(**figures):
    print(json.dumps(figures, default=float), flush=True)


def opened(options, name, **settings):
    folder = options.data / name
    return trial(folder, quoting="none", preset=options.preset, **settings)


def quality(options):
    """Run one set in a process, or the peak memory is that of the largest so far."""
    for name in options.sets:
        with opened(options, name, no_llm=True, minutes=options.minutes) as run:
            began, fitted = time.monotonic(), run.fitted
            trained, peak = time.monotonic() - began, resource.getrusage(resource.RUSAGE_SELF)
            report = asdict(run.report(None, 0, options.ablate))
            report |= {"training_seconds": trained, "training_mib": peak.ru_maxrss // 1024}
            show(set=name, **{key: value for key, value in report.items() if key != "relations"})
            if options.language:
                language(options, name, run)
            fitted.model.save(run.predictor.workspace)
            latency(name, run)


def latency(name, run):
    """Time single queries through the Python API, each with ten candidates and their evidence."""
    graph, rows = run.splits[0].graph, run.rows(1000)
    queries = [
        (graph.node(source).id, graph.relations[step // 2], "_")[:: -1 if step % 2 else 1]
        for source, step, _ in rows[(graph.degrees[rows[:, 0]] > 0)].tolist()
    ]
    with llmkg.open(run.predictor.workspace, no_llm=True) as store:
        seconds = []
        for query in queries[:320]:
            began = time.perf_counter()
            store.complete(*query)
            seconds.append(time.perf_counter() - began)
        began = time.perf_counter()
        [*store.complete_each(queries)]
        each = (time.perf_counter() - began) / len(queries)
    p50, p95 = np.percentile(seconds[20:], [50, 95]) * 1000
    show(set=name, queries=len(seconds) - 20, median_ms=p50, p95_ms=p95, batch_ms=each * 1000)


def language(options, name, run):
    """Compare the same queries with and without the model, by the weight that it earns."""
    model, ranking = (
        ChooseOnly(LocalModel(options.model), options.work / "scores.db"),
        run.splits[0],
    )

    def reranker(ranking, weight):
        own = run.predictor.reranker(ranking, weight)
        return replace(own, asker=replace(own.asker, model=model))

    weight = reranker(run.fitted.last.ranking, 1).earned(run.fitted.last.held, lambda stage: None)
    every = run.rows(None)
    ends = ranking.graph.degrees[every[:, ::2]].min(1)
    samples = {"all": every, "few facts": every[ends <= np.quantile(ends, FEW_FACTS)]}
    for label, rows in samples.items():
        rows = rows[: options.limit]
        alone = run.outcomes(rows).ranks
        for tried in dict.fromkeys([weight, 0.25]):
            rerank = reranker(ranking, tried)
            # An answer that is not put to the model keeps its rank.
            ranks, near = alone.copy(), alone <= 2 * rerank.settings.candidates
            ranks[near] = run.outcomes(rows[near], lambda b, r=rerank: r(ranking.ranked(b))).ranks
            gains = 1 / ranks - 1 / alone
            margin = 1.96 * gains.std() / len(gains) ** 0.5
            figures = {"alone": Figures.of(alone).mrr, "gain": gains.mean(), "margin": margin}
            show(set=name, of=label, queries=len(rows), earned=weight, weight=tried, **figures)


def bridging(options):
    """Ask MetaQA's questions of half its facts, with and without predicted ones."""
    facts = facts_of(options.data / "metaqa/kb.tsv.gz")
    kept = np.random.default_rng(0).permutation(len(facts))[: len(facts) // 2]
    path = edge_list([facts[place] for place in sorted(kept)], options.work)
    model = ChooseOnly(LocalModel(options.model), options.work / "scores.db")
    graph = llmkg.open(path, workspace=options.work / "half-metaqa", language_model=model)
    if not graph.complete(facts[kept[0]][0], facts[kept[0]][1]).calibrated:
        show(**asdict(llmkg.open(path, workspace=graph.workspace).train()))
    questions = published(options.data / f"metaqa/1hop-{options.split}.jsonl.gz")[: options.limit]
    hits = {
        predict: np.array(
            [
                bool(found) and found[0].id in question.answers
                for question in questions
                for found in [graph.ask(question.text, predict=predict).answers]
            ],
            float,
        )
        for predict in (False, True)
    }
    gains = hits[True] - hits[False]
    margin = 1.96 * gains.std() / len(gains) ** 0.5
    show(
        questions=len(gains), plain=hits[False].mean(), predicting=hits[True].mean(), margin=margin
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "bridging"])
    parser.add_argument("data", type=Path, help="holds the data sets' folders")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--minutes", type=float, default=float("inf"))
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--language", action="store_true", help="try KICGPT too")
    parser.add_argument("--limit", type=int, default=300)
    parser.add_argument("--split", default="test", help="of MetaQA's questions")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    globals()[options.measure](options)


if __name__ == "__main__":
    main()
