"""The seam between the tasks and wherever a graph is kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from llmkg.graph.facts import Fact, Node, Relation, Term, Triple
from llmkg.graph.plan import Nodes, Plan, Step

if TYPE_CHECKING:
    import polars as pl

    from llmkg.graph.batch import Batch
    from llmkg.graph.cypher.layout import Layout

EXAMPLES = 16
"""The size of a sample that shows what a relation is. A database remembers each size apart."""
Cell = tuple[Node, ...] | int | float | bool | None


@dataclass(frozen=True, slots=True)
class Counts:
    entities: int
    relations: int
    facts: int
    estimated: bool = False  # A large database's properties are counted on a sample.


@dataclass(frozen=True, slots=True)
class Result:
    """All that a plan gives, never cut short.

    `nodes` come in a `Top`'s order; otherwise those that more edges lead to come first.
    """

    nodes: tuple[Node, ...] = ()
    value: int | float | bool | None = None  # For a `Number` or a `Test`.
    rows: tuple[tuple[Cell, ...], ...] = ()  # For a `Table`: the columns of each of `nodes`.


@dataclass(frozen=True, slots=True)
class Evidence:
    """Facts that lie on whole paths from a plan's start to its result, in the plan's order."""

    facts: tuple[Fact, ...] = ()
    truncated: bool = False


def largest(relations: Sequence[Relation]) -> list[Relation]:
    """Pick as many as are worth a sample each, which costs a database a query."""
    return sorted(relations, key=lambda relation: -relation.facts)[:200]


class Graph(Protocol):
    """A graph that can be read. Every result comes in a stable order."""

    @property
    def state(self) -> str:
        """A token that changes whenever the content does, for keying what is derived from it."""

    def counts(self) -> Counts: ...

    def relations(self) -> Sequence[Relation]:
        """List the relations that have facts, without reading the facts."""

    def types(self) -> Mapping[str, int]:
        """Count the entities of each type, in the order of the ids, without reading them."""

    def sample(self, relation: str, limit: int) -> list[Fact]:
        """Give some facts of a relation, spread over it, in time that does not grow with it."""

    def nodes(self, terms: Sequence[Term]) -> list[Node | None]:
        """Look up each term; None stands for one that the graph lacks."""

    def names(self) -> pl.DataFrame:
        """List every name by which a question could mention a node, a row for each.

        Columns: `name`; `role` ("label", "alias", "id" or "value"); the node as `key` (an id
        or a value's text), `datatype` (null for an entity) and `language`.
        """

    def batches(self) -> Iterator[Batch]:
        """Stream the whole graph, in the form from which a store would make it again."""

    def parts(self) -> Mapping[str, Callable[[], Iterator[Batch]]]:
        """Give the same in parts, each by a name that changes whenever its content does."""

    def next_steps(self, plans: Sequence[Nodes]) -> list[list[Step]]:
        """List the steps that lead somewhere from each plan, in one round trip.

        An empty set has none. Any other set that a `Follow` reached has at least the way back.
        For a set that would be slow to read, a database may list the steps that such nodes have.
        """

    def run(self, plan: Plan) -> Result: ...

    def evidence(self, plan: Plan, limit: int) -> Evidence:
        """Give at most `limit` facts behind a result, serving its first nodes first."""

    def cypher(self, plan: Plan) -> str:
        """Give a query for this database or, for a store, for the one that `load` makes of it."""

    def layout(self, relations: Set[str]) -> Layout:
        """Tell how at least some relations lie in that database."""


class Writable(Protocol):
    """Each change is whole or absent."""

    def remove(self, triples: Sequence[Triple]) -> Counter[Triple]:
        """Remove facts, at all of their times, and count those of each."""

    def add(self, facts: Batch) -> int:
        """Add facts between nodes that it has, and count the new ones."""

    def withdraw(self, marks: Set[tuple[str, str]]) -> int:
        """Remove the facts with some relations and sources, and count them."""

    @property
    def is_own(self) -> bool:
        """Whether llmkg laid it out. A batch then holds all that there is to a fact."""

    def keep(self, triples: Sequence[Triple]) -> list[Any]:
        """Give, as JSON, what `remove` would take that is not llmkg's own."""

    def put_back(self, facts: Batch, kept: Sequence[Any]) -> int:
        """Undo `remove` by the facts' rows, or by what was kept. Doing it twice does no harm."""


@runtime_checkable
class LiveGraph(Graph, Writable, Protocol):
    """A graph that others change while it is open, too often to index its names each time."""

    def refresh(self) -> bool:
        """Bring `state` and the schema up to date, and tell whether `edition` has changed."""

    def close(self) -> None: ...

    @property
    def edition(self) -> str:
        """A token that changes when the schema and an index of names should be read again."""

    def names_to_index(self) -> pl.DataFrame:
        """List those of the `names` that the database cannot search by itself."""

    def look_up(self, question: str, scan: bool) -> pl.DataFrame | None:
        """List names that a question may hold, beyond the last `names_to_index`.

        None means that those are still all. Without `scan`, only what is quick is tried.
        """
