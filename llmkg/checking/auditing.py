"""Find the facts of a graph that are most likely wrong, and say what might be right."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, starmap
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit

from llmkg.checking.duplicates import Duplicate, duplicates
from llmkg.checking.examiner import Examiner
from llmkg.checking.folds import Folds
from llmkg.checking.inspector import Inspector
from llmkg.checking.objections import Objections
from llmkg.completion.calibration import Doubles
from llmkg.completion.completer import Completer
from llmkg.completion.model import untrained
from llmkg.completion.results import Reason
from llmkg.completion.trainer import Trainer
from llmkg.errors import InputError, check_minutes
from llmkg.graph.facts import Fact, fact_json, node_json, triple_in
from llmkg.graph.numbered import Ints, both_ways
from llmkg.review.items import FINDINGS, id_of, said, triple_of
from llmkg.review.queue import Item

LEAST_FINDINGS, SHARE = 20, 0.01  # By default it gives so many, or this share of the facts.
_DOUBTFUL = 0.2  # A fact that is likelier is no finding.
_SECOND_LOOK = 3  # Facts, for each finding that is wanted.
_SURE = 0.5  # The least probability of a correction, or the least confidence of its rule.


@dataclass(frozen=True, slots=True)
class Audited:
    findings: Sequence[Item]  # The likeliest error first. None has been decided on.
    facts: int
    finished: bool  # Otherwise the time ran out, and the signals were trained less.
    truncated: bool  # There are more findings than were asked for.


@dataclass(frozen=True)
class Audit:
    inspector: Inspector
    minutes: float

    @cached_property
    def folds(self) -> Folds:
        check_minutes(self.minutes)
        own = self.inspector.predictor
        training = Trainer(own).training(self.minutes, "auditing")
        folds = Folds.trained(self.inspector.graph, training, own.applied)
        shutil.rmtree(training.folder, ignore_errors=True)
        return folds

    @torch.random.fork_rng(devices=[])  # Training seeds it.
    def run(self, top: int | None) -> Audited:
        """Replace the findings on which nobody has said anything."""
        graph, own = self.inspector.graph, self.inspector.predictor
        top = max(LEAST_FINDINGS, int(np.ceil(SHARE * len(graph.facts)))) if top is None else top
        if not (isinstance(top, int) and top > 0):
            raise InputError(f"--top is a whole number above 0, not {top!r}.")
        earlier = [item for kind in FINDINGS for item in own.queue.items(kind)]
        decided = {item.id: item for item in earlier if item.status != "pending"}
        errors = self._errors(top, [item for item in decided.values() if item.kind == "error"])
        own.models.progress("Looking for duplicate entities")
        every = map(self._duplicate, duplicates(graph, own.graph.names()))
        twins = [*islice((item for item in every if item.id not in decided), top + 1)]
        found = [*errors[:top], *twins[:top]]
        own.queue.propose(found, [item.id for item in earlier])
        findings = own.queue.named(item.id for item in found)
        return Audited(
            findings, len(graph.facts), not self.folds.is_cut, bool(errors[top:] or twins[top:])
        )

    def _errors(self, top: int, decided: Sequence[Item]) -> list[Item]:
        """Give one more than `top`, if there is one."""
        graph, own, folds = self.inspector.graph, self.inspector.predictor, self.folds
        own.models.progress(f"Judging {len(graph.facts):,} facts")
        checker, odds = folds.judged()
        examiner = Examiner(self.inspector.objections(own.applied(folds.models[0], graph)))
        ceilings = examiner.objections.ceilings(graph.facts)
        settled = graph.numbered([triple_of(item.details["fact"]) for item in decided])
        is_open = ~graph.having(settled[(settled >= 0).all(1)]).holds(graph.facts)
        rows = _worst(odds, ceilings)
        rows = rows[is_open[rows]][: _SECOND_LOOK * max(top, LEAST_FINDINGS)]
        odds, reverses = folds.again(checker, rows)
        chances = np.minimum(expit(odds), ceilings[rows])
        places = (order := _worst(odds, ceilings[rows]))[chances[order] < _DOUBTFUL]
        doubted = graph.facts[rows[places]]
        is_spared = _spared(examiner.objections, doubted, odds[places])
        places = places[~is_spared & ~_is_only_unusual(examiner, doubted)][: top + 1]
        facts = graph.facts[rows[places]]
        if not len(facts):
            return []
        own.models.progress("Looking for corrections")
        rules = replace(untrained(graph, ""), chains=folds.models[0].chains)
        corrections = self._corrections(
            Completer(own.applied(rules, graph.without(facts)), own.names, own.completer.refused),
            facts,
            expit(reverses[places]),
        )
        each = zip(
            starmap(graph.fact, facts.tolist()),
            chances[places].tolist(),
            expit(odds[places]).tolist(),
            examiner.evidence(facts),
            corrections,
            strict=True,
        )
        return [*starmap(self._error, each)]

    def _corrections(
        self, completer: Completer, facts: Ints, reverses: Doubles
    ) -> Iterator[dict[str, Any]]:
        """Turn a fact round, or fill the gap that it would leave, or only remove it."""
        graph, rest = self.inspector.graph, completer.graph
        gaps = [
            [
                (node, step)
                for node, step in ((head, 2 * r), (tail, 2 * r + 1))
                if rest.fan(node, step) < 0 and not graph.values[node]
            ]
            for head, r, tail in facts.tolist()
        ]
        answers = completer.answers([query for own in gaps for query in own], 2, None)
        is_turned = (reverses > _SURE) & ~graph.holds(facts[:, ::-1]) & ~graph.values[facts[:, 2]]
        for row, queries, turned in zip(facts.tolist(), gaps, is_turned, strict=True):
            leading = [answers[query][0] for query in queries if answers[query]]
            sure = [
                c
                for c in leading
                if c.probability > _SURE and not graph.holds(graph.numbered([triple_in(c.fact)]))[0]
            ]
            best = max(sure, key=lambda candidate: candidate.probability, default=None)
            if turned or best:
                new = best.fact if best and not turned else graph.fact(*row[::-1])
                reasons = (
                    [each.to_json() for each in best.evidence] if best and best.fact == new else []
                )
                yield {"action": "replace", "fact": fact_json(new), "evidence": reasons}
            else:
                yield {"action": "remove"}

    def _error(
        self,
        fact: Fact,
        chance: float,
        own: float,
        evidence: Sequence[Reason],
        correction: dict[str, Any],
    ) -> Item:
        details = {
            "fact": fact_json(fact),
            "probability": round(chance, 6),
            "evidence": [reason.to_json() for reason in evidence],
            "correction": correction,
        }
        text = said(fact, self.inspector.predictor.names.of_relation(fact.relation))
        # Of two facts that break one constraint, the one that the signals doubt more comes first.
        return Item(id_of("e", triple_in(fact)), "error", text, 1 - chance - own * 1e-9, details)

    def _duplicate(self, found: Duplicate) -> Item:
        graph = self.inspector.graph
        spare, kept = graph.node(found.spare), graph.node(found.kept)
        shared = tuple(graph.fact(*fact) for fact in found.shared)
        details = {
            "probability": round(1 - found.probability, 6),
            "evidence": [Reason("shared", shared).to_json()] * bool(shared),
            "correction": {"action": "merge", "entity": node_json(spare), "into": node_json(kept)},
        }
        one, other = sorted([spare.id, kept.id])
        text = f"{spare.label} ({spare.id}) = {kept.label} ({kept.id})"
        return Item(id_of("d", (one, "", other)), "duplicate", text, found.probability, details)


def _spared(objections: Objections, facts: Ints, odds: Doubles) -> NDArray[np.bool_]:
    """Where the several values of a source all look wrong only as rivals, the likeliest stays."""
    rivals, spared = defaultdict(list), np.zeros(len(facts), bool)
    for place, (source, step, _) in enumerate(both_ways(facts).tolist()):
        if objections.is_single(step):
            rivals[source, step].append(place % len(facts))
    for query, own in rivals.items():
        if own[1:] and len(own) == len(objections.graph.ends(*query)):
            spared[own[odds[own].argmax()]] = True
    return spared


def _is_only_unusual(examiner: Examiner, facts: Ints) -> NDArray[np.bool_]:
    """The signals take an amount for a node, and so wonder when two things have it by chance."""
    marks = examiner.objections.graph.amounts[facts[:, 2]]
    marks[marks] = [all(r.supports for r in own) for own in examiner.evidence(facts[marks])]
    return marks


def _worst(odds: Doubles, ceilings: Doubles) -> NDArray[np.intp]:
    return np.lexsort((odds, np.minimum(expit(odds), ceilings)))
