"""Completion: quality, speed, memory, and what a language model adds. See docs/benchmarks.md."""

import argparse
import resource
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from question_sets import edge_list, facts_of, published
from remembering import ChooseOnly
from reporting import show

import llmkg
from llmkg.bridging import predicted
from llmkg.completion.model import FILE
from llmkg.evaluation.ranks import margin_of
from llmkg.llm.local import LocalModel
from llmkg.settings import DEFAULT_MODEL
from llmkg.trials import trial

FEW_FACTS = 0.25  # The share of the queries whose entities count as having few facts.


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
            fitted.model.save(run.predictor.workspace / FILE)
            latency(name, run)


def latency(name, run):
    """Time single queries through the Python API, each with ten candidates and their evidence."""
    graph, rows = run.splits.graph, run.splits.rows(1000)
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
    model, ranking = remembering(options), run.ranking
    with llmkg.open(run.predictor.workspace, language_model=model) as store:
        rerank = store.predictor().reranker(ranking)
    every = run.splits.rows(None)
    ends = ranking.graph.degrees[every[:, ::2]].min(1)
    samples = {"all": every, "few facts": every[ends <= np.quantile(ends, FEW_FACTS)]}
    for label, rows in samples.items():
        rows = rows[: options.limit]
        alone = 1 / (ranks := run.outcomes(rows).ranks)
        # A model that has earned no weight is not used, but what it would do is shown.
        gains = 1 / run.reranked(rows, ranks, replace(rerank, weight=rerank.weight or 0.25)) - alone
        figures = {"alone": alone.mean(), "gain": gains.mean(), "margin": margin_of(gains)}
        show(set=name, of=label, queries=len(rows), weight=rerank.weight, **figures)


def remembering(options):
    return ChooseOnly(LocalModel(options.model), options.work / "scores.db")


def bridging(options):
    """Ask MetaQA's questions of half its facts, with and without predicted ones."""
    facts = facts_of(options.data / "metaqa/kb.tsv.gz")
    kept = np.random.default_rng(0).permutation(len(facts))[: len(facts) // 2]
    path = edge_list([facts[place] for place in sorted(kept)], options.work)
    workspace = options.work / "half-metaqa"
    if not (workspace / FILE).exists():
        show(**asdict(llmkg.open(path, workspace=workspace).train()))
    graph = llmkg.open(path, workspace=workspace, language_model=remembering(options))
    control = llmkg.open(path, workspace=workspace, no_llm=True).predictor().beyond
    questions = published(options.data / f"metaqa/1hop-{options.split}.jsonl.gz")[: options.limit]
    hits = []
    for question in questions:
        plain = alone = worded = graph.ask(question.text)
        if plain.status == "not_found":
            alone = predicted(graph.graph, plain, control, 0)
            worded = graph.ask(question.text, predict=True)
        firsts = (found.answers[:1] for found in (plain, alone, worded))
        hits.append([any(each.id in question.answers for each in own) for own in firsts])
    plain, *others = np.array(hits, float).T
    for name, own in zip(("the ranker alone", "with the model"), others, strict=True):
        figures = {
            "plain": plain.mean(),
            "predicting": own.mean(),
            "margin": margin_of(own - plain),
        }
        show(by=name, questions=len(hits), **figures)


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
