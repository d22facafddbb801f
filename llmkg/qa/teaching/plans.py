"""Sample from a graph the plans that people could ask for."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain

from llmkg.graph.facts import term_of
from llmkg.graph.plan import Start
from llmkg.graph.protocol import EXAMPLES, Graph
from llmkg.qa.linking.mentions import Match
from llmkg.qa.readings import Hop, Reading, hops_of
from llmkg.qa.schema import Sense

WALKS = 1500
KINDS = 2  # Those whose lacking relations are asked for.
# People often ask what shares something with X, and seldom turn back later on.
TURN, LATE_TURN = 3.0, 0.1
THROUGH_VALUE = 0.25  # They seldom go on from what is just a value, with one relation to it.


@dataclass(frozen=True, slots=True)
class Sample:
    """A reading that leads somewhere from a node. With no hops, it stands for what is lacking."""

    reading: Reading
    kind: str  # Of the node.
    match: Match

    @property
    def start(self) -> Start:
        return Start((self.match.term,))

    @property
    def reached(self) -> str:
        return self.reading.hops[-1].kind if self.reading.hops else self.kind

    @property
    def is_turn(self) -> bool:
        """Whether it goes out and straight back, for which there are words such as "teammate"."""
        return len(self.reading.hops) == 2 and self.reading.others

    def then(self, hop: Hop) -> "Sample":
        reading = replace(self.reading, hops=(*self.reading.hops, hop))
        return replace(self, reading=replace(reading, others=reading.turns(1)))


def meaning(reading: Reading) -> object:
    """Give what two readings have in common if they ask for the same."""
    return [hop.step for hop in reading.hops], reading.others, reading.count


class Plans:
    """The readings that random walks met, the larger relations' first."""

    def __init__(self, graph: Graph, senses: Sequence[Sense], depth: int, seed: int) -> None:
        draw = random.Random(seed)
        hops = [hop for sense in senses for hop in hops_of(sense, {})]
        firsts = [_starts(graph, hop) for hop in hops]
        walks = [draw.choice(own) for own in firsts if own for _ in range(1 + WALKS // len(hops))]
        self.by_length: list[list[Sample]] = [walks]
        while len(self.by_length) < depth and (walks := _longer(graph, walks, hops, draw)):
            self.by_length.append(walks)
        sizes = {relation.id: float(relation.facts) for relation in graph.relations()}
        ways = Counter(each.kind for each in self.singles)
        self._appeal = [
            [*accumulate(_appeal(each, ways, sizes) for each in own)] for own in self.by_length
        ]

    @cached_property
    def singles(self) -> list[Sample]:
        return distinct(self.by_length[0])

    @property
    def all(self) -> list[Sample]:
        return distinct([*chain(*self.by_length)])

    def syllabus(self, longer: int, seed: int) -> list[Sample]:
        """List what to word, the most useful first: what is lacking, hops, and longer plans."""
        nodes = {each.kind: replace(each, reading=Reading(())) for each in self.singles}
        busiest = Counter(each.kind for each in self.singles).most_common(KINDS)
        turns = [each for each in self.all if each.is_turn][: longer // 3]
        draw = random.Random(seed)
        drawn = distinct([self.draw(draw, 2) for _ in range(3 * longer)])
        others = [each for each in drawn if each.reading.hops[1:] and not each.is_turn]
        lacking = [nodes[kind] for kind, _ in busiest]
        return [*lacking, *self.singles, *[*turns, *others][:longer]]

    def draw(self, draw: random.Random, shortest: int = 1) -> Sample:
        """Pick a length, and then a plan."""
        length = draw.randrange(min(shortest, len(self.by_length)) - 1, len(self.by_length))
        return draw.choices(self.by_length[length], cum_weights=self._appeal[length])[0]


def distinct(samples: Sequence[Sample]) -> list[Sample]:
    return [*{each.reading: each for each in samples}.values()]


def _starts(graph: Graph, hop: Hop) -> list[Sample]:
    kind = hop.sense.sources(hop.inverse)[0]
    facts = graph.sample(hop.sense.id, EXAMPLES)
    nodes = [fact.tail if hop.inverse else fact.head for fact in facts]
    return [
        Sample(Reading((hop,)), kind, Match(term_of(node), node.label, "exact", 0.0))
        for node in nodes
    ]


def _longer(
    graph: Graph, walks: Sequence[Sample], hops: Sequence[Hop], draw: random.Random
) -> list[Sample]:
    plans = [*dict.fromkeys(each.reading.nodes(each.start) for each in walks)]
    onward = dict(zip(plans, map(set, graph.next_steps(plans)), strict=True))
    longer = []
    for walk in walks:
        steps = onward[walk.reading.nodes(walk.start)]
        options = [
            walk.then(hop)
            for hop in hops
            if hop.step in steps and walk.reached in hop.sense.sources(hop.inverse)
        ]
        weights = [_weight(each.reading) for each in options]
        if draw.random() < sum(weights):
            longer += draw.choices(options, weights)
    return longer


def _weight(reading: Reading) -> float:
    place = len(reading.hops) - 1
    return 1.0 if not reading.turns(place) else TURN if place == 1 else LATE_TURN


def _appeal(sample: Sample, ways: Counter[str], sizes: dict[str, float]) -> float:
    """Weigh a plan among those of its length. Large relations are asked about somewhat more."""
    hops = sample.reading.hops
    values = sum(ways[hop.kind] == 1 for hop in hops[:-1])
    return math.prod(sizes[hop.sense.id] ** 0.2 for hop in hops) * THROUGH_VALUE**values
