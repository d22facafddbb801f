"""Measure `check`, `audit` and KoPA. See docs/benchmarks.md."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from reporting import show
from sklearn.metrics import roc_auc_score

import llmkg
from llmkg.checking.auditing import Audit
from llmkg.completion.calibration import Logistic
from llmkg.completion.checker import LABELLED, TRUE
from llmkg.completion.demonstrations import about
from llmkg.completion.kopa.judge import ANSWERS, Judge
from llmkg.completion.kopa.prefix import Prefix
from llmkg.completion.signal import weighed
from llmkg.completion.vectors import VectorSignal
from llmkg.evaluation.ranks import margin_of
from llmkg.evaluation.splits import Splits, dataset_files
from llmkg.graph.batch import Batch, frame_of
from llmkg.graph.facts import triple_in
from llmkg.graph.store.writing import add
from llmkg.llm.protocol import Prompt
from llmkg.review.items import triple_of
from llmkg.trials import check_trial

FALSE, TOP = 0.05, 0.01  # The shares that are put in, and that are looked at.


def accuracy(options):
    for name in options.sets:
        with check_trial(options.data / name, no_llm=True) as run:
            report = asdict(run.report(np.inf, "", not options.no_negatives, None, 0))
            show(set=name, **{key: own for key, own in report.items() if key != "relations"})
            if not options.no_negatives:
                shutil.rmtree(options.work / name, ignore_errors=True)
                shutil.copytree(run.predictor.workspace, options.work / name)


def speed(options):
    """Time the test facts, with their evidence, on the stores that `accuracy` has left."""
    for name in options.sets:
        _timed(options.data / name, options.work / name)


def _timed(data, store):
    files = dataset_files(data)
    lines = [
        line
        for split in ("test", "test_negatives")
        for line in subprocess.check_output(["zcat", "-f", files[split]], text=True).splitlines()
    ]
    (path := store / "claims.tsv").write_text("\n".join(lines))
    began = time.perf_counter()
    command = [sys.executable, "-m", "llmkg", "check", store, "--triples", path, "--json"]
    assert subprocess.check_output(command).count(b"\n") == len(lines)
    whole, claims = time.perf_counter() - began, [line.split("\t") for line in lines]
    with llmkg.open(store) as graph:
        [*graph.check_each(claims[:1] + claims[-1:])]
        began, singles = time.perf_counter(), []
        for verdict in graph.check_each(claims):
            isinstance(verdict, Exception) or json.dumps(verdict.to_json())
        rate = len(claims) / (time.perf_counter() - began)
        for claim in claims[:: len(claims) // 200]:
            began = time.perf_counter()
            [*graph.check_each([claim])]
            singles.append(time.perf_counter() - began)
    one = np.median(singles) * 1000
    show(set=data.name, facts=len(lines), a_second=rate, one_ms=one, command_seconds=whole)


def audit(options):
    """Each false fact is a true one with an end replaced by another that the relation has there."""
    for name in options.sets:
        with check_trial(options.data / name, no_llm=True) as run:
            clean, _, true = Splits.read(run.predictor.numbered, run.read)
            random, count = np.random.default_rng(options.seed), int(FALSE * len(clean.facts))
            made = random.permutation(clean.facts)[: 3 * count]
            for fact, side in zip(made, random.integers(2, size=len(made)), strict=True):
                fact[2 * side] = random.choice(clean.sources(2 * fact[1] + side))
            made = random.permutation(np.unique(made[~true.holds(made)], axis=0))[:count]
            false = {triple_in(clean.fact(*fact)) for fact in made.tolist()}
            add(store := run.predictor.workspace, [Batch(frame_of(false))])
            began, auditing = time.monotonic(), Audit(llmkg.open(store).inspector(), np.inf)
            found = [item for item in auditing.run(None).findings if item.kind == "error"]
            seconds, graph = time.monotonic() - began, auditing.inspector.graph
            hits = np.zeros(top := int(TOP * len(graph.facts)))  # A list that is too short misses.
            hits[: len(found)] = [triple_of(item.details["fact"]) in false for item in found[:top]]
            is_false = graph.having(graph.numbered([*false])).holds(graph.facts)
            show(set=name, by="audit", top=top, **_precision(hits), seconds=seconds)
            # The same folds and the same checker, with no other signal.
            models = [replace(model, signals=["embeddings"]) for model in auditing.folds.models]
            checker, odds = (alone := replace(auditing.folds, models=models)).judged()
            rows = odds.argsort()[: 3 * top]
            rows = rows[alone.again(checker, rows)[0].argsort()]
            show(set=name, by="embeddings alone", top=top, **_precision(is_false[rows[:top]]))


def _precision(hits):
    return {"precision": hits.mean(), "margin": margin_of(hits)}


def kopa(options):
    """Score the valid and the test cases by each judge. Scores are kept, so a run can go on."""
    [name] = options.sets
    with check_trial(options.data / name, dtype=options.dtype) as run:
        trainer = run.trainer()
        fitted = trainer.fit(trainer.training())
        tuning = trainer.tuning(trainer.course(options.recipe), fitted)
        graph, cases = fitted.last.ranking.graph, fitted.last.cases
        valid = cases.taking(np.isin(cases.kinds, (TRUE, LABELLED)))
        triples, truths = run.cases()
        facts = np.r_[valid.facts, graph.numbered(triples)]
        assert facts.min() >= 0
        checker, test = tuning.checker, facts[len(valid.facts) :]
        ranker = checker.odds(fitted.last.ranking.weighed(test)[0], test[:, 1])
        scores = {"the ranker": np.r_[checker.unseen_odds(valid), ranker]}
        for system, judge in _judges(tuning, options.work).items():
            path = options.work / f"{name}, {system}.npy"
            if not path.exists() and system in (options.systems or [system]):
                score, began = judge(), time.monotonic()
                np.save(path, score(facts))
                show(system=system, facts_a_second=len(facts) / (time.monotonic() - began))
            if path.exists():
                scores[system] = np.nan_to_num(np.load(path))
        _table(scores, facts[:, 1], valid.kinds == TRUE, truths)


def _judges(tuning, work):
    graph, embedding, course = tuning.phrasing.names.graph, tuning.embedding, tuning.course
    shuffled = type(embedding)(
        embedding.table[np.random.default_rng(0).permutation(len(graph))], len(embedding.steps)
    )
    shuffled.steps.data = embedding.steps.data

    def tuned(tokens, own=embedding):
        model, began = replace(tuning.model, embeddings={"embeddings": own}), time.monotonic()
        variant = replace(tuning, course=replace(course, tokens=tokens), model=model)
        found, judge = variant.tuned(Path(tempfile.mkdtemp(dir=work)))
        show(tokens=tokens, pairs=found.pairs, minutes=(time.monotonic() - began) / 60)
        return judge

    def untuned(phrasing):
        model = tuning.models.local(course.lora.base)
        return Judge(model, Prefix(embedding, [], 0), phrasing, tuning.models.progress)

    def structural(facts):
        """The log-probability of each end among its rivals."""
        return -weighed(graph, [VectorSignal("", graph, embedding)], facts)[0][:, [4, 9]].sum(1)

    return {
        "thresholds alone": lambda: lambda facts: np.zeros(len(facts)),
        "embeddings alone": lambda: structural,
        "KoPA": lambda: tuned(course.tokens),
        "LoRA alone": lambda: tuned([]),
        "KoPA, shuffled": lambda: tuned(course.tokens, shuffled),
        "KoPA, the paper's tokens": lambda: tuned(["head", "relation", "tail"]),
        "zero-shot": lambda: untuned(tuning.phrasing),
        "in-context": lambda: untuned(Demonstrating(tuning)),
    }


class Demonstrating:
    """Shows a true fact about either end, and two false ones of the relation, before the claim."""

    def __init__(self, tuning):
        self._phrasing, self.names = tuning.phrasing, tuning.phrasing.names
        self._false = np.array([p.key for p in tuning.lessons if p.continuation == ANSWERS[0]])

    def __call__(self, fact):
        random, alike = np.random.default_rng(fact), self._false[self._false[:, 1] == fact[1]]
        shown = [(own, 0) for own in random.choice(alike if len(alike) else self._false, 2)]
        shown += [
            (own, 1)
            for end in fact[::2]
            for own in random.permutation(about(self.names.graph, end))[:1]
        ]
        lines = [f"{self._phrasing(own).text}{ANSWERS[said]}\n" for own, said in shown]
        prompt = self._phrasing(fact)
        return Prompt(prompt.shared, "".join(random.permutation(lines)) + prompt.text)


def _table(scores, relations, valid, truths):
    """Thresholds come from the valid cases: one for each relation, or one for all."""
    marks, count = np.eye(relations.max() + 1)[relations], len(valid)
    draws = np.random.default_rng(0).integers(len(truths), size=(400, len(truths)))

    def right(*columns, each=True):
        table = np.c_[np.stack([own / (own.std() or 1) for own in columns], 1), marks * each]
        chances = Logistic.fitted(table[:count], valid, np.ones(count))(table[count:])
        return ((chances > 0.5) == truths).astype(float)

    def measures(own):
        """Each is given for the same resamples, so that differences are paired."""
        areas = [roc_auc_score(truths[rows], own[count:][rows]) for rows in draws]
        plain = {"accuracy": right(own), "one_threshold": right(own, each=False)}
        gains = right(scores["the ranker"], own) - right(scores["the ranker"])
        each = {
            name: (hits.mean(), hits[draws].mean(1))
            for name, hits in (plain | {"adds": gains}).items()
        }
        return each | {"auc": (roc_auc_score(truths, own[count:]), np.array(areas))}

    ours = measures(scores.get("KoPA", scores["the ranker"]))
    for system, own in scores.items():
        figures = {}
        for name, (value, spread) in measures(own).items():
            figures[name] = [value, 1.96 * spread.std()]
            figures[f"kopa_leads_{name}"] = [
                ours[name][0] - value,
                1.96 * (ours[name][1] - spread).std(),
            ]
        show(system=system, cases=len(truths), **figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed", "audit", "kopa"])
    parser.add_argument("data", type=Path, help="holds the data sets' folders")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--no-negatives", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="for the false facts of audit")
    parser.add_argument("--recipe", default="kopa")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--systems", nargs="*", help="of KoPA's table, to score in this run")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "llmkg-benchmark"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    globals()[options.measure](options)


if __name__ == "__main__":
    main()
