"""List the steps that lead on from sets, in bounded time however large those are."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import Any

from llmkg.graph.cypher.layout import VALUE, Home
from llmkg.graph.cypher.values import held_as, value_of
from llmkg.graph.facts import Fact, Relation, Term, Value, term_of
from llmkg.graph.neo4j.queries import WALK
from llmkg.graph.neo4j.reading import Found, Reader, columns_of
from llmkg.graph.plan import Follow, Nodes, Start, Step
from llmkg.graph.protocol import EXAMPLES, largest

CAP = 200  # The steps of a larger set are those that nodes reached in this way are known to have.
_BOUNDS = {"cap": CAP, "edges": 5 * CAP, "few": 10, "dense": 50}
_SCANNED = 3_000  # Nodes that may be searched for a value at each hop.
_SPELLED_OUT = 40  # Up to this many types, every walk has them all, and so one text.
_DEPTH = 2  # Shorter paths get the same query.
_query = lru_cache(WALK.walk)


@dataclass(frozen=True, slots=True)
class _Path:
    terms: Sequence[Term]
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Walker:
    reader: Reader
    relations: Sequence[Relation]
    sample: Callable[[str, int], list[Fact]]
    edition: str

    def next_steps(self, plans: Sequence[Nodes]) -> list[list[Step]]:
        paths = [self._path(plan) for plan in plans]
        listed = []
        for path, (steps, cut) in zip(paths, self._walk(paths), strict=True):
            blind = any(step.inverse and step.relation in self._unscanned for step in path.steps)
            if cut or blind:
                back = path.steps[-1].reversed()
                steps |= {back, *self.company.get(back, ())}
            listed.append(sorted(steps))
        return listed

    @cached_property
    def company(self) -> dict[Step, set[Step]]:
        """For each step, the steps that nodes which have it were seen to have too."""
        ids = [relation.id for relation in largest(self.relations)]
        steps = [Step(id, inverse) for id in ids for inverse in (False, True)]

        def origins(step: Step) -> _Path:
            facts = self.sample(step.relation, EXAMPLES)
            return _Path([term_of(fact.tail if step.inverse else fact.head) for fact in facts])

        def learn() -> list[tuple[object, object]]:
            seen = self._walk([*map(origins, steps)], guess=False)
            pairs = zip(steps, seen, strict=True)
            return [(astuple(step), astuple(other)) for step, (own, _) in pairs for other in own]

        company = defaultdict(set)
        for pair in self.reader.notes.remember("company", f"{self.edition}{sorted(ids)}", learn):
            for one, other in (pair, reversed(pair)):
                company[Step(*one)].add(Step(*other))
        return company

    def _path(self, plan: Nodes) -> _Path:
        steps: list[Step] = []
        while isinstance(plan, Follow) and not (plan.during or plan.where or plan.to):
            steps.insert(0, plan.step)
            plan = plan.source
        if isinstance(plan, Start):
            return _Path(plan.terms, tuple(steps))
        writer, parameters = self.reader.writer()
        rows = writer.rows(plan).then(f"WITH * LIMIT {_BOUNDS['edges']}")
        sent = self.reader.read(writer.query(rows.clauses, columns_of(rows)), parameters)
        return _Path([term_of(self.reader.member(row[0]).node) for row in sent], tuple(steps))

    def _walk(self, paths: Sequence[_Path], guess: bool = True) -> list[tuple[set[Step], bool]]:
        """Give the steps that were seen at the end of each path, and whether it was cut."""
        if not paths:
            return []
        reader, layout = self.reader, self.reader.layout
        few = len(layout.types) <= _SPELLED_OUT
        in_play = {step.relation for path in paths for step in path.steps}
        types = tuple(type for type in layout.types if few or type in in_play)
        ids = [term for path in paths for term in path.terms if isinstance(term, str)]
        located: dict[Term, list[Found]] = dict(reader.locate(ids).items())

        def sent(step: Step) -> dict[str, Any]:
            holders = layout.holders.get(step.relation, ())
            way = 2 * types.index(step.relation) + step.inverse if step.relation in types else -1
            key = step.relation if holders else None
            labels = [home.label for home in holders]
            return {"way": way, "inverse": step.inverse, "key": key, "labels": labels}

        starts = [
            {
                "places": [found.place for term in path.terms for found in located.get(term, ())],
                "values": [held_as(term) for term in path.terms if isinstance(term, Value)],
                "steps": [sent(step) for step in path.steps],
            }
            for path in paths
        ]
        depth = max(_DEPTH, *(len(path.steps) for path in paths))
        checked = types if few else ()
        stand_in = reader.writer()[0].stepper.stand_in("standIn", "value") * layout.loaded
        scanned = tuple(home.label for home in self._scanned)
        query = _query(depth, types, checked, scanned, stand_in, VALUE)
        values = {
            "walk": {"paths": starts},
            "checked": checked,
            "keys": list(layout.holders),
            **_BOUNDS,
        }
        [(sets, holdings)] = reader.read(query, values)

        held = defaultdict(set)
        for labels, key, value in holdings:
            if key in layout.home_of(labels).relations:
                held[value_of(value)].add(Step(key, True))
        walked = []
        for path, found in zip(paths, sets, strict=True):
            steps = {Step(*way) for way in found["types"] if way[0] in layout.types}
            for labels, keys in found["properties"]:
                steps.update(map(Step, layout.home_of(labels).relations.intersection(keys)))
            for value in map(value_of, found["values"]):
                steps |= held[value]
                if path.steps:
                    steps.add(path.steps[-1].reversed())
                elif guess:
                    steps |= self._may_end_in(value)
            walked.append((steps, found["cut"]))
        return walked

    def _may_end_in(self, value: Value) -> set[Step]:
        return {
            Step(relation, True)
            for relation, homes in self._unscanned.items()
            if any(value.datatype in home.properties[relation].datatypes for home in homes)
        }

    @cached_property
    def _scanned(self) -> list[Home]:
        homes = [home for home in self.reader.layout.homes if home.relations and home.label]
        scanned: list[Home] = []
        for home in sorted(homes, key=lambda home: home.size):
            if home.size + sum(other.size for other in scanned) <= _SCANNED:
                scanned.append(home)
        return scanned

    @cached_property
    def _unscanned(self) -> dict[str, list[Home]]:
        """The properties whose values would take too long to search, with their holders."""
        holders = self.reader.layout.holders.items()
        left = {name: [home for home in own if home not in self._scanned] for name, own in holders}
        return {name: homes for name, homes in left.items() if homes}
