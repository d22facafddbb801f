"""Put rules in the queue, from the miner, a model or a person, for one state of a graph."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from llmkg.errors import InputError, check_minutes
from llmkg.graph.history import History, Timing
from llmkg.graph.labels import distinct_labels
from llmkg.graph.numbered import Numbered
from llmkg.graph.protocol import Graph
from llmkg.graph.resolving import Resolver
from llmkg.llm.models import Models
from llmkg.review.items import BY_A_MODEL, BY_A_USER, MINED, Record
from llmkg.review.listing import CASES, Listing
from llmkg.review.queue import Item, Queue
from llmkg.review.temporal import TemporalListing
from llmkg.rules import notation
from llmkg.rules.cases import cases
from llmkg.rules.chatrule import ChatRule
from llmkg.rules.counting import measured
from llmkg.rules.mining import Miner
from llmkg.rules.naming import Lookup, Names
from llmkg.rules.presets import RuleSettings, load_settings
from llmkg.rules.proposing import Proposed, Wish, propose
from llmkg.rules.rule import AnyRule, Statement, TemporalRule, from_json
from llmkg.rules.timed.learning import Learner

# The share of the time by which each stage ends: without a model, and with one.
_MINING, _LISTING = (0.8, 0.3), (1.0, 0.75)
_PROPOSING = 0.65
_NO_PROPOSALS = "The model proposed no rule that any fact supports."


@dataclass(frozen=True, slots=True)
class Mined:
    items: Sequence[Item]  # All the rules that the queue now has, the best first.
    found: int  # Those that reach both thresholds, or that a model proposed.
    finished: bool  # Otherwise the time, or the work that is allowed for one body, ran out.
    shortfall: str = ""  # Which threshold left no rules.


@dataclass(frozen=True)
class Curator:
    graph: Graph
    queue: Queue
    models: Models
    state: str

    @cached_property
    def numbered(self) -> Numbered:
        return Numbered.of(self.graph, self.models.progress)

    @cached_property
    def names(self) -> Names:
        return Names(self.numbered, distinct_labels(self.graph.relations()))

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.numbered, Resolver(self.graph))

    @cached_property
    def settings(self) -> RuleSettings:
        return load_settings(self.models.settings.preset)[0]

    @cached_property
    def temporal(self) -> TemporalListing:
        learner = Learner(History.read(self.graph.batches()), self.settings.temporal_rules)
        return TemporalListing(learner, self.names, self.state)

    @property
    def is_models_alone(self) -> bool:
        return self.settings.chatrule.alone and not self.models.settings.no_llm

    def mine(self, wish: Wish, minutes: float) -> Mined:
        """Replace the mined rules on which nobody has said anything, and count the others again."""
        check_minutes(minutes)
        began, settings, progress = time.monotonic(), self.settings, self.models.progress
        worded = (alone := self.is_models_alone) or self.models.is_named

        def by(share: float) -> float:
            return began + 60 * minutes * share

        def model(share: float) -> ChatRule:
            return ChatRule(self.names, self.models.asker(), settings.chatrule, by(share), progress)

        miner = Miner(self.numbered, settings.rules, by(_MINING[worded]))
        proposed = Proposed() if alone else propose(miner, wish, progress)
        counted = proposed.rules
        records: dict[AnyRule, Record] = dict.fromkeys(counted, MINED)
        if not alone and Timing.of(self.graph).dated:
            progress("Mining temporal rules")
            records |= dict.fromkeys(self.temporal.proposed(wish, by(_MINING[worded])), MINED)
        if worded:
            for rule, own in measured(self.numbered, model(_PROPOSING).proposals(), by(1)).items():
                if own.support:
                    counted[rule], records[rule] = own, records.get(rule, Record()) | BY_A_MODEL
            proposed.finished &= time.monotonic() < by(_PROPOSING)
        found, stale, rejected = len(records), [], set()
        for item in self.queue.items("rule"):
            queued, record = from_json(item.details), Record.of(item.details)
            if queued in records or item.decisions or record.origin != MINED.origin:
                records[queued] = record | records.get(queued, Record())
            else:
                stale.append(item.id)
            rejected |= {queued} if item.status == "rejected" else set()
        progress("Making the list")
        timeless, timed = self._split(records)
        counted |= measured(self.numbered, timeless.keys() - counted.keys())
        listing = Listing(self.names, self.state, 0 if wish.every else by(_LISTING[worded]))
        items = listing.items(counted, timeless, rejected, model(1) if worded else None)
        self.queue.propose([*items, *timed], stale)
        finished = proposed.finished and time.monotonic() < by(1)
        shortfall = "" if found else _NO_PROPOSALS if alone else _shortfall(proposed, wish)
        return Mined(self.queue.items("rule"), found, finished, shortfall)

    def add(self, records: Mapping[AnyRule, Record]) -> list[Item]:
        """A rule that the queue has, with counts of this graph, keeps its place in the list."""
        known = {item.id: item for item in self.queue.named(rule.id for rule in records)}
        new, items, rejected = {}, [], set()
        for rule, own in records.items():
            old = known.get(rule.id)
            own = Record.of(old.details) | own if old else own
            if old and old.details.get("counted_on") == self.state:
                details = {**old.details, "origin": sorted(own.origin), **own.opinion}
                items.append(replace(old, details=details, decisions=own.decisions))
            else:
                new[rule] = own if own.origin else own | BY_A_USER
                rejected |= {rule} if old and old.status == "rejected" else set()
        self.models.progress("Counting")
        timeless, timed = self._split(new)
        counted = measured(self.numbered, timeless)
        items += Listing(self.names, self.state).items(counted, timeless, rejected) + timed
        self.queue.propose(items)
        return self.queue.named(item.id for item in items)

    def typed(self, text: str) -> Item:
        [item] = self.add({notation.parse(text, self.lookup): BY_A_USER})
        return self.show(item.id, CASES)

    def show(self, name: str, most: int) -> Item:
        """Count a rule afresh, by its id or its text, and leave the queue as it is."""
        known = self.queue.named([name.strip()])
        if known and known[0].kind != "rule":
            raise InputError(f"{known[0].id} is no rule. `review list` shows it.")
        if not known and name.strip().isalnum():
            raise InputError(f"No rule in the queue has the id {name!r}.")
        rule = from_json(known[0].details) if known else notation.parse(name, self.lookup)
        known = self.queue.named([rule.id])
        record = Record.of(known[0].details) if known else Record()
        if isinstance(rule, TemporalRule):
            [item], shown = self.temporal.items({rule: record}, most), {}
        else:
            measures, shown = (
                measured(self.numbered, [rule])[rule],
                cases(self.numbered, rule, most),
            )
            item = Listing(self.names, self.state).item(rule, measures, record)
        place = {n: i.details[n] for i in known for n in ("folded_into", "alike") if n in i.details}
        details = {**item.details, **place, **shown}
        return replace(known[0] if known else item, text=item.text, details=details)

    def _split(
        self, records: Mapping[AnyRule, Record]
    ) -> tuple[dict[Statement, Record], list[Item]]:
        """Give the rules that hold at any time, and the items of the others."""
        timed = {rule: own for rule, own in records.items() if isinstance(rule, TemporalRule)}
        timeless = {r: own for r, own in records.items() if not isinstance(r, TemporalRule)}
        return timeless, [*self.temporal.items(timed, CASES)] if timed else []


def _shortfall(proposed: Proposed, wish: Wish) -> str:
    if not proposed.most_support:
        return "No rule was found: no chain of one or two relations joins the ends of any fact."
    if proposed.most_support < wish.support:
        most = proposed.most_support
        return f"No rule reaches --support {wish.support}. The most of a short chain is {most}."
    return (
        f"No rule with --support {wish.support} reaches --confidence {wish.confidence:g}. "
        f"The most of a short chain is {math.floor(proposed.most_confidence * 100) / 100:g}."
    )
