"""Put together what checks facts for one state of a graph, each part when needed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import torch

from llmkg.checking.claims import Claim, Claims
from llmkg.checking.examiner import Examiner
from llmkg.checking.folds import quick_model
from llmkg.checking.naming import Naming
from llmkg.checking.objections import Objections
from llmkg.checking.verdict import Verdict
from llmkg.completion.kopa.adapter import located
from llmkg.completion.model import FILE, Model
from llmkg.completion.predictor import Predictor
from llmkg.completion.ranking import Ranking
from llmkg.completion.reasons import Reasons
from llmkg.completion.results import Reason
from llmkg.completion.trainer import Trainer
from llmkg.errors import InputError
from llmkg.graph.batch import Batch, frame_of
from llmkg.graph.facts import Triple
from llmkg.graph.numbered import Ints, Numbered
from llmkg.llm.asking import Asker
from llmkg.llm.models import Models
from llmkg.llm.protocol import Usage
from llmkg.qa.affinity import Lexicon
from llmkg.qa.linking.linker import Linker
from llmkg.review.fixing import merged
from llmkg.review.items import refuted, reviewed_constraints, triple_of
from llmkg.review.queue import Item
from llmkg.sqlite import stamp_of

QUICK = "checker.safetensors"
_TELLING = 0.2  # Nearly any fact, true or false, has a weaker rule for it.
_FEW = 100  # Facts.


class Inspector:
    def __init__(self, predictor: Predictor, adapted: bool = True) -> None:
        self.predictor, self.graph = predictor, predictor.numbered
        self._is_adapted = adapted and not predictor.models.settings.no_llm
        self.naming = Naming(self.graph, predictor.resolver)
        self._examiner_at = lru_cache(2)(lambda read, *stamps: self._examiner(self.graph, read))
        self._merged_at: Callable[[int], dict[str, str]] = lru_cache(1)(self._merged)
        self._decided_at: Callable[[int], dict[Triple, Item]] = lru_cache(1)(self._decided)

    @property
    def model(self) -> Model:
        """With none that was trained, it is one that only counts."""
        own = self.predictor
        return trained if (trained := own.model).checker else self._quick

    def check(self, claims: Sequence[str | Sequence[str]]) -> list[Verdict | InputError]:
        """Take facts, or sentences. Each verdict has an equal share of what they cost together."""
        began, before = time.perf_counter(), self._asker.model.usage
        read = [*map(self._read, claims)]
        triples = [each.triple for each in read if isinstance(each, Claim)]
        verdicts, cost = self.verdicts(triples, any(isinstance(own, str) for own in claims))
        cost = replace(cost + self._asker.model.usage - before, seconds=time.perf_counter() - began)
        each, usage = iter(verdicts), cost / len(claims)
        return [
            next(each).given(own.negated, usage) if isinstance(own, Claim) else own for own in read
        ]

    def _read(self, claim: str | Sequence[str]) -> Claim | InputError:
        try:
            if isinstance(claim, str):
                return self._claims.read(claim)
            return Claim(self.naming.triple(claim), False)
        except InputError as error:
            return error

    @cached_property
    def _asker(self) -> Asker:
        return self.predictor.models.plain().asker()

    @cached_property
    def _claims(self) -> Claims:
        own, relations = self.predictor, self.predictor.relations()
        lexicon = Lexicon([*relations.values()], own.models.encoder, own.workspace / "schema")
        asker = None if own.models.settings.no_llm else self._asker
        return Claims(self.naming, relations, Linker(own.graph, own.workspace), lexicon, asker)

    def verdicts(
        self, triples: Sequence[Triple], were_read: bool = False
    ) -> tuple[list[Verdict], Usage]:
        """If they `were_read` from sentences, a model that is named was for that."""
        own, into = self.predictor, self._merged_at(self.predictor.queue.stamp)
        triples = [
            (into.get(h, h), r, into.get(t, t) if isinstance(t, str) else t) for h, r, t in triples
        ]
        decided, facts = self._decided_at(own.queue.stamp), self.graph.numbered(triples)
        is_named = facts.min(1) >= 0
        is_held = is_named & self.graph.holds(facts.clip(0))
        found = {
            place: self._settled(facts[place], bool(is_held[place]), decided.get(triple))
            for place, triple in enumerate(triples)
            if is_held[place] or (is_named[place] and triple in decided)
        }
        cost = Usage()
        if rest := [place for place in range(len(triples)) if place not in found]:
            graph = self._with([triples[place] for place in np.flatnonzero(~is_named).tolist()])
            stamps = (
                stamp_of(own.workspace / FILE),
                own.queue.stamp,
                located(own.workspace, "", False),
            )
            if graph is self.graph:
                examiner = self._examiner_at(were_read, *stamps)
            else:
                examiner = self._examiner(graph, were_read)
            before = examiner.usage
            verdicts = examiner.verdicts(graph.numbered([triples[place] for place in rest]))
            found |= zip(rest, verdicts, strict=True)
            cost = examiner.usage - before
        return [found[place] for place in range(len(triples))], cost

    def _examiner(self, graph: Numbered, were_read: bool) -> Examiner:
        own, model = self.predictor, self.model
        objections = self.objections(own.applied(model, graph))
        kopa = own.kopa(objections.reasons.names) if self._is_adapted else None
        is_wanted = own.wants_kopa or own.models.settings.adapter
        if kopa and were_read and not is_wanted:
            kopa = replace(kopa, models=Models(replace(own.models.settings, model="", base_url="")))
        is_asked = kopa and (is_wanted or kopa.card.validation.weight or kopa.models.is_named)
        return Examiner(
            objections, kopa if is_asked else None, own.preset.kopa.alone, self._caveats(model)
        )

    def objections(self, ranking: Ranking) -> Objections:
        own = self.predictor
        reasons = Reasons(ranking, replace(own.names, graph=ranking.graph), _TELLING)
        decided = (reviewed_constraints(own.queue, status) for status in ("accepted", "rejected"))
        return Objections(reasons, *decided)

    @cached_property
    def _quick(self) -> Model:
        own, path = self.predictor, self.predictor.workspace / QUICK
        if not ((model := Model.load(path)) and model.state == own.state):
            own.models.progress("Learning what false facts look like, once")
            with torch.random.fork_rng(devices=[]):
                model = quick_model(self.graph, Trainer(own).training(), own.applied, own.state)
            model.save(path)
        return model

    def _caveats(self, model: Model) -> tuple[str, ...]:
        if len(self.graph.facts) < _FEW:
            return ("The graph has too few facts for the probability to mean much.",)
        return ("The model is older than the graph.",) * (model.state != self.predictor.state)

    def _with(self, triples: Sequence[Triple]) -> Numbered:
        """Give the graph with the nodes too that only these facts have."""
        new = Numbered.read([Batch(frame_of(triples))]) if triples else None
        return self.graph.widened(new) if new else self.graph

    def _merged(self, stamp: int) -> dict[str, str]:
        """Give the entity that has taken each spare one's facts."""
        into, _ = merged(self.predictor.queue.items("duplicate", "accepted"))
        pairs = ((pair, self.graph.numbers(pair)) for pair in into.items())
        return dict(
            pair for pair, own in pairs if own.min() >= 0 and not self.graph.degrees[own[0]]
        )

    def _decided(self, stamp: int) -> dict[Triple, Item]:
        queue = self.predictor.queue
        items = *queue.items("fact", "accepted"), *refuted(queue)
        return {triple_of(item.details["fact"]): item for item in items}

    def _settled(self, row: Ints, is_held: bool, item: Item | None) -> Verdict:
        """A reviewer's word comes first, and then the graph's."""
        fact = self.graph.fact(*row.tolist())
        is_true = not item or (item.kind, item.status) == ("fact", "accepted")
        evidence = [Reason("known", (fact,))] * is_held
        if item:
            last = [each for each in item.decisions if each.status and not each.undone_at][-1]
            text = f"reviewed as {str(is_true).lower()}: the {item.kind} was {last.text}"
            evidence.append(Reason("accepted" if is_true else "refuted", (), text, item.id))
        return Verdict(fact, float(is_true), tuple(evidence), is_held)
