"""The `Graph` that a Neo4j database holds, as it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmkg.errors import QuestionError
from llmkg.graph.cypher.layout import ENTITY, Layout
from llmkg.graph.cypher.pasting import cypher
from llmkg.graph.evidence import trace
from llmkg.graph.facts import Fact, Node, Relation, Term, Triple, Value
from llmkg.graph.labels import relation_label
from llmkg.graph.neo4j.database import Database
from llmkg.graph.neo4j.naming import Chosen
from llmkg.graph.neo4j.notes import Notes
from llmkg.graph.neo4j.reading import Found, Reader
from llmkg.graph.neo4j.running import run
from llmkg.graph.neo4j.sampling import sample
from llmkg.graph.neo4j.survey import Survey, state_of
from llmkg.graph.neo4j.walking import CAP, Walker
from llmkg.graph.neo4j.witness import DatabaseWitness
from llmkg.graph.plan import Count, Follow, Nodes, Plan, Start, Step
from llmkg.graph.protocol import Counts, Evidence, Result, largest
from llmkg.progress import Progress, silent

if TYPE_CHECKING:
    import polars as pl

    from llmkg.graph.batch import Batch
    from llmkg.graph.neo4j.names import Names

_REHEARSED = 20  # Relations. Each takes eight of the 1,000 places in Neo4j's cache of plans.


class Neo4jGraph:
    """Facts are always the database's latest; the schema is as of `refresh`."""

    def __init__(
        self,
        database: Database,
        workspace: Path,
        names: str = "",
        keys: str = "",
        progress: Progress = silent,
    ) -> None:
        self.database, self._notes, self._progress = database, Notes(workspace), progress
        self._chosen = Chosen("name_properties", names), Chosen("key_properties", keys)
        self._latest: dict[Nodes, list[Found]] = {}  # Evidence mostly follows its plan's run.
        self._take(self._survey_now())

    def refresh(self) -> bool:
        before = self.edition
        if (survey := self._survey_now()).state != self.survey.state:
            self._take(survey)
        return self.edition != before

    def close(self) -> None:
        self.database.close()

    def remove(self, triples: Sequence[Triple]) -> Counter[Triple]:
        from llmkg.graph.neo4j.writing import remove  # Polars is slow to import.

        return remove(self.reader, triples)

    def add(self, facts: Batch) -> int:
        from llmkg.graph.neo4j.writing import link

        return link(self.reader, facts)

    def withdraw(self, marks: Set[tuple[str, str]]) -> int:
        from llmkg.graph.neo4j.writing import withdraw

        return withdraw(self.database, marks)

    @property
    def is_own(self) -> bool:
        return all(home.label == ENTITY for home in self.survey.layout.homes)

    def keep(self, triples: Sequence[Triple]) -> list[Any]:
        from llmkg.graph.neo4j.keeping import keep

        return [] if self.is_own else keep(self.reader, triples)

    def put_back(self, facts: Batch, kept: Sequence[Any]) -> int:
        from llmkg.graph.neo4j.keeping import put_back
        from llmkg.graph.neo4j.writing import add

        return put_back(self.reader, kept) if kept else add(self.database, [facts])

    @property
    def state(self) -> str:
        return self.survey.state

    @property
    def edition(self) -> str:
        return self.survey.edition

    def counts(self) -> Counts:
        relations, survey = self.relations(), self.survey
        estimated = any(map(survey.is_sampled, survey.layout.homes))
        return Counts(survey.entities, len(relations), sum(r.facts for r in relations), estimated)

    def relations(self) -> list[Relation]:
        layout = self.survey.layout
        sizes = {name: type.facts for name, type in layout.types.items()}
        for name, homes in layout.holders.items():
            sizes[name] = sizes.get(name, 0) + sum(home.properties[name].facts for home in homes)
        told = {id: (label, about) for id, label, about in self.survey.descriptions}
        return [
            Relation(id, label or relation_label(id), about or "", size)
            for id, size in sorted(sizes.items())
            for label, about in [told.get(id, (None, None))]
        ]

    def types(self) -> dict[str, int]:
        return self.survey.types

    def sample(self, relation: str, limit: int) -> list[Fact]:
        return sample(self.reader, relation, max(limit, 0), self.edition)

    def nodes(self, terms: Sequence[Term]) -> list[Node | None]:
        located = self.reader.locate([term for term in terms if not isinstance(term, Value)])
        for id, own in located.items():
            if own[1:]:
                raise QuestionError(
                    f"{len(own)} nodes have the key {id!r}. Name the properties that tell them "
                    "apart, as in --key-properties Person=name+born."
                )
        values = [term for term in terms if isinstance(term, Value)]
        steps = self.next_steps([Start((value,)) for value in values])
        found: dict[Term, Node] = {v: v for v, own in zip(values, steps, strict=True) if own}
        found |= {id: own[0].node for id, own in located.items()}
        return [found.get(term) for term in terms]

    def names(self) -> pl.DataFrame:
        return self._names.listed(searchable=True)

    def names_to_index(self) -> pl.DataFrame:
        self._progress(f"Indexing the names of {self.survey.entities:,} nodes")
        self._take(self.survey.completed())
        if self.survey.nodes > CAP:
            _ = self._walker.company  # Now, or the first large set would have to wait for it.
        if self.survey.is_large:
            self._rehearse()
        return self._names.to_index()

    def look_up(self, question: str, scan: bool) -> pl.DataFrame | None:
        return self._names.look_up(question, scan)

    def batches(self) -> Iterator[Batch]:
        from llmkg.graph.neo4j.scanning import batches  # Polars is slow to import.

        self._take(self._survey_now().completed())
        return batches(self.reader, self.survey)

    def parts(self) -> dict[str, Callable[[], Iterator[Batch]]]:
        return {self.state: self.batches}

    def next_steps(self, plans: Sequence[Nodes]) -> list[list[Step]]:
        return self._walker.next_steps(plans)

    def run(self, plan: Plan) -> Result:
        result, found = run(self.reader, plan)
        self._latest = {plan: found} if isinstance(plan, Nodes) else {}
        return result

    def evidence(self, plan: Plan, limit: int) -> Evidence:
        latest, self._latest = self._latest, {}
        return trace(DatabaseWitness(self.reader, limit, latest), plan, limit)

    def cypher(self, plan: Plan) -> str:
        return cypher(plan, self.survey.layout)

    def layout(self, relations: Set[str]) -> Layout:
        return self.survey.layout

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.database, self.survey.layout, self._notes)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.reader, self.relations(), self.sample, self.edition)

    @cached_property
    def _names(self) -> Names:
        from llmkg.graph.neo4j.names import Names

        return Names(self.reader, self.survey)

    def _rehearse(self) -> None:
        """Have Neo4j plan the commonest queries from no nodes. Planning is most of their time."""
        witness, nothing = DatabaseWitness(self.reader, 0, {}), Found(Value(""))
        ids = [relation.id for relation in largest(self.relations())[:_REHEARSED]]
        backward = [Step(id, inverse=True) for id in ids if id in self.survey.layout.types]
        for hop in (Follow(Start(()), step) for step in (*map(Step, ids), *backward)):
            self.run(hop)
            self.run(Count(hop))
            list(witness.ranked(hop, None))
            list(witness.arrivals(hop, None, nothing))

    def _survey_now(self) -> Survey:
        (names, keys), state = self._chosen, state_of(self.database)
        return Survey(self.database, self._notes, names, keys, self._progress, *state)

    def _take(self, survey: Survey) -> None:
        self.survey = survey
        for derived in ("reader", "_walker", "_names"):
            self.__dict__.pop(derived, None)
