"""The Python API. Heavy libraries are imported by the verbs that need them."""

from __future__ import annotations

import gc
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self, TypeVar

from llmkg.errors import InputError
from llmkg.graph.facts import Relation, Triple
from llmkg.graph.labels import distinct_labels
from llmkg.graph.protocol import Graph, LiveGraph, Writable
from llmkg.graph.readers.options import ReadOptions
from llmkg.progress import Progress, silent
from llmkg.settings import Settings

if TYPE_CHECKING:
    from llmkg.checking.auditing import Audited
    from llmkg.checking.inspector import Inspector
    from llmkg.checking.verdict import Verdict
    from llmkg.completion.predictor import Predictor
    from llmkg.completion.results import Candidate, Completion, Trained
    from llmkg.graph.batch import Batch
    from llmkg.llm.models import Models
    from llmkg.llm.protocol import LanguageModel
    from llmkg.qa.answer import Answer
    from llmkg.qa.assembly import Assembly
    from llmkg.qa.learning.learner import Learned
    from llmkg.qa.teaching.course import Taught
    from llmkg.review.applying import Implied
    from llmkg.review.curator import Curator, Mined
    from llmkg.review.exchange import Exchanged
    from llmkg.review.fixing import Fixes, Undone
    from llmkg.review.queue import Item, Queue
    from llmkg.temporal.forecaster import Forecast, Forecaster

EVIDENCE = 100  # Facts.
MINUTES = 30
TOP, CASES = 10, 5
SUPPORT, CONFIDENCE = 3, 0.5  # The least of a rule that is put up for review.
_AT_ONCE = 4096  # Queries or claims in one turn.
AnyPath = str | Path
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Info:
    entities: int
    relations: int
    facts: int
    schema: tuple[Relation, ...]
    estimated: bool = False  # The facts that a large database's properties hold.


class KnowledgeGraph:
    """A file or a store as it was when opened, or a database as it is at each question.

    Threads may share one; their questions take turns.
    """

    def __init__(
        self,
        graph: AnyPath,
        *,
        workspace: AnyPath | None = None,
        language_model: LanguageModel | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> None:
        """Open a file, a store's folder or a Neo4j URL. `options` are those of the command line."""
        from llmkg.sources import is_database, local_path, open_graph

        self.settings = Settings.taken_from(options)
        self.path = None if is_database(graph) else local_path(graph)
        self._model, self._progress, self._lock = language_model, progress, threading.Lock()
        own, self._reading = Path(workspace) if workspace else None, ReadOptions(**options)
        opened, self.workspace = open_graph(graph, own, self.settings, self._reading, progress)
        self._predictors: dict[tuple[str, str], Predictor] = {}
        self._curator: Curator | None = None
        self._inspector: Inspector | None = None
        self.graph: Graph = opened

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close a database's connections. Nothing else needs closing."""
        if isinstance(self.graph, LiveGraph):
            self.graph.close()

    def info(self) -> Info:
        with self._current():
            counts, schema = self.graph.counts(), tuple(self.graph.relations())
        return Info(counts.entities, counts.relations, counts.facts, schema, counts.estimated)

    def ask(
        self,
        question: str,
        *,
        evidence: int = EVIDENCE,
        after: Answer | None = None,
        sentence: bool = False,
        predict: bool = False,
    ) -> Answer:
        """Give every answer that the graph has, and at most `evidence` facts behind them.

        "Those" or "it" in the question then means what the answer `after` found. Where the graph
        has no answer, `predict` lets predicted facts lead to one.
        """
        from llmkg.qa.sentence import sentence as worded

        with self._current():
            answer = self._assembly.answerer.ask(question, evidence, after)
            if predict and answer.status == "not_found":
                from llmkg.bridging import predicted

                answer = predicted(self.graph, answer, self.predictor("default").beyond, evidence)
            asker = None if self.settings.no_llm else self._assembly.asker
            return replace(answer, sentence=worded(answer, asker)) if sentence else answer

    def learn(
        self, examples: Iterable[Mapping[str, object]], *, forget: Sequence[str] = ()
    ) -> Learned:
        """Find the plans for examples, each a "question" with its "answers", and use them from now.

        An example replaces an earlier one of the same question. `forget` lists questions to drop.
        """
        from llmkg.qa.learning.learner import learn

        with self._current():
            return learn(self._assembly, examples, forget, self._progress)

    def teach(self, *, minutes: float = MINUTES, recipe: AnyPath | None = None) -> Taught:
        """Tune a small model on questions made from the graph, and use it if it wins."""
        from llmkg.qa.teaching.course import teach

        with self._current():
            taught = teach(self.graph, self.workspace, self.models, recipe, minutes)
            self.__dict__.pop("_assembly", None)
            return taught

    def train(
        self,
        *,
        valid: AnyPath | None = None,
        negatives: AnyPath | None = None,
        minutes: float = math.inf,
        describe: bool = False,
        adapter: AnyPath = "",
        until: object = None,
        task: str | None = None,
    ) -> Trained:
        """Learn to predict facts and to check them. `adapter` is "kopa", or a recipe's file.

        The true facts in the file `valid`, and the false ones in `negatives`, fit the ranker alone.
        `task` is "complete", "forecast" or "both". By default the graph's times decide.
        """
        from llmkg.graph.readers.files import read_files
        from llmkg.sources import local_path
        from llmkg.training import Order

        true, false = (
            [*read_files([local_path(f)], self._reading)] if f else None for f in (valid, negatives)
        )
        order = Order(true, false, minutes, describe, adapter, until, task)
        with self._current():
            return order.carry_out(self.predictor(), self._reading, self._title)

    def complete(self, head: str, relation: str, tail: str = "_", *, top: int = TOP) -> Completion:
        """Rank the candidates for a blank, "_". With several, give the likeliest facts that fit."""
        return _only(self.complete_each([(head, relation, tail)], top=top))

    def complete_each(
        self, queries: Iterable[Sequence[str]], *, top: int = TOP
    ) -> Iterator[Completion | InputError]:
        """Give each query's candidates, or why it cannot be taken. Many together are quicker."""
        return self._in_turns(queries, lambda batch: self.predictor().complete(batch, top))

    def forecast(
        self, head: str, relation: str, tail: str = "_", *, at: object, top: int = TOP
    ) -> Forecast:
        """Rank the candidates for a blank, "_", at a date or a step, by the facts before it."""
        return _only(self.forecast_each([(head, relation, tail, at)], top=top))

    def forecast_each(
        self, queries: Iterable[Sequence[object]], *, top: int = TOP
    ) -> Iterator[Forecast | InputError]:
        """Each query has its date as a fourth part. Many together are quicker."""
        return self._in_turns(queries, lambda own: self._forecaster.forecast(self.graph, own, top))

    def refresh(self) -> None:
        """Take up what has been loaded into a store, or removed from it, since it was opened."""
        with self._current():
            self._reopen()

    def check(self, *claim: str) -> Verdict:
        """Say how likely a claim is, and why. Give a head, a relation and a tail, or a text."""
        return _only(self.check_each([claim[0] if len(claim) == 1 else claim]))

    def check_each(self, claims: Iterable[str | Sequence[str]]) -> Iterator[Verdict | InputError]:
        """Give each claim's verdict, or why it cannot be taken. Many together are far quicker."""
        return self._in_turns(claims, lambda batch: self.inspector().check(batch))

    def audit(self, *, top: int | None = None, minutes: float = math.inf) -> Audited:
        """Queue the facts that are most likely wrong, and the entities that may be duplicates."""
        from llmkg.checking.auditing import Audit

        with self._current():
            return Audit(self.inspector(), minutes).run(top)

    def fix(self, *ids: str, write: bool = False, replace: bool = True) -> Fixes:
        """Give the changes that accepted findings call for. `write` makes them."""
        from llmkg.review.fixing import planned

        with self._changing() if write else self._current():
            found = planned(self.graph, self.review, ids, replace, self._is_own)
            return found.write(self._writer, self.workspace) if write else found

    def mine_rules(
        self,
        *,
        support: int = SUPPORT,
        confidence: float = CONFIDENCE,
        longest: int = 3,
        every: bool = False,
        minutes: float = MINUTES,
    ) -> Mined:
        """Queue the best rules that reach a support and a PCA confidence, or `every` one."""
        from llmkg.rules.proposing import Wish

        with self._current():
            return self.curator().mine(Wish(support, confidence, longest, every), minutes)

    def add_rule(self, text: str) -> Item:
        """Count a rule of your own, and put it in the queue."""
        with self._current():
            return self.curator().typed(text)

    def show_rule(self, rule: str, *, top: int = CASES) -> Item:
        """Count a rule afresh, by its id or its text, with `top` cases of each kind."""
        with self._current():
            return self.curator().show(rule, top)

    def import_rules(self, file: AnyPath, *, format: str | None = None, who: str = "") -> Exchanged:
        from llmkg.review.importing import import_rules
        from llmkg.sources import local_path

        with self._current():
            return import_rules(
                self.curator(), local_path(file), format, self._reading.encoding, who
            )

    def export_rules(
        self, file: AnyPath, *, format: str | None = None, items: Sequence[Item] | None = None
    ) -> Exchanged:
        """Write all the queue's rules, or some `items` of it."""
        from llmkg.review.exporting import export_rules

        with self._current():
            return export_rules(self.curator(), items, self._target(file), format)

    def apply_rules(self, *ids: str, write: bool = False) -> Implied:
        """Give the facts that accepted rules and predictions imply. `write` adds all or none."""
        from llmkg.review.applying import implied

        with self._changing() if write else self._current():
            takes_values = not isinstance(self.graph, LiveGraph) or self.graph.layout(set()).loaded
            found = implied(self.curator().numbered, self.review, ids, takes_values)
            return replace(found, written=self._writer.add(found.batch())) if write else found

    def undo_apply(self, run: str | None = None) -> Undone:
        """Take back what a run of `apply_rules` or of `fix` changed, by default the last."""
        from llmkg.review.fixing import undo

        with self._changing():
            return undo(self.graph, self._writer, self.workspace, run)

    def propose(self, candidates: Iterable[Candidate]) -> list[str]:
        """Put predicted facts in the queue, and give their ids there."""
        from llmkg.completion.results import surest
        from llmkg.review.items import fact_item

        labels = distinct_labels(self.graph.relations())
        items = [
            fact_item(c.fact, labels[c.fact.relation], c.probability, c.to_json())
            for c in surest(candidates)
        ]
        self.review.propose(items)
        return [item.id for item in items]

    @cached_property
    def review(self) -> Queue:
        from llmkg.review.queue import Queue

        return Queue(self.workspace)

    def curator(self) -> Curator:
        from llmkg.review.curator import Curator

        if not self._curator or self._curator.state != self.graph.state:
            self._curator = Curator(self.graph, self.review, self.models, self.graph.state)
        return self._curator

    def predictor(self, preset: str | None = None) -> Predictor:
        from llmkg.completion.predictor import Predictor

        key = self.graph.state, preset or self.settings.preset
        if key not in self._predictors:
            self._predictors = {key: Predictor(self.graph, self.workspace, self.models, key[1])}
        return self._predictors[key]

    def inspector(self) -> Inspector:
        from llmkg.checking.inspector import Inspector

        if not self._inspector or self._inspector.predictor is not self.predictor():
            self._inspector = Inspector(self.predictor())
        return self._inspector

    def export(
        self,
        file: AnyPath,
        *,
        format: str | None = None,
        entities: AnyPath | None = None,
        relations: AnyPath | None = None,
        lossy: bool = False,
        predicted: Sequence[Candidate] | Implied | None = None,
    ) -> dict[str, int]:
        """Write the graph, or `predicted` facts, and count what `lossy` let the format drop."""
        from llmkg.graph.store.embedded import EmbeddedGraph
        from llmkg.graph.store.writing import add
        from llmkg.graph.writers.files import write_file

        path, tables = (
            self._target(file),
            [self._target(n) if n else None for n in (entities, relations)],
        )
        with self._current(), TemporaryDirectory() as folder:
            graph = self.graph
            if predicted is not None:
                from llmkg.completion.results import as_batch

                batch = (
                    as_batch(predicted) if isinstance(predicted, Sequence) else predicted.batch()
                )
                return write_file(lambda: [batch], path, format=format, lossy=lossy)
            if isinstance(graph, LiveGraph):  # A writer reads twice, and needs the same both times.
                add(folder, graph.batches(), self._progress)
                graph = EmbeddedGraph(folder)
            return write_file(
                graph.batches,
                path,
                format=format,
                entities=tables[0],
                relations=tables[1],
                lossy=lossy,
                progress=self._progress,
            )

    def remove(self, head: str, relation: str, tail: str) -> int:
        """Remove a fact, at all of its times, and return how many facts went."""
        return _only(self.remove_each([(head, relation, tail)]))

    def remove_each(self, triples: Iterable[Sequence[str]]) -> list[int | InputError]:
        """Remove facts in one change. Give for each how many went, or why its names are unclear."""
        from llmkg.graph.resolving import Resolver

        with self._changing():
            resolver = Resolver(self.graph)
            resolved: list[list[Triple] | InputError] = []
            for triple in triples:
                try:
                    resolved.append(resolver.triples(*triple))
                except InputError as error:
                    resolved.append(error)
            facts = [fact for each in resolved if isinstance(each, list) for fact in each]
            gone = self._writer.remove(facts)
        return [
            sum(gone.pop(fact, 0) for fact in each) if isinstance(each, list) else each
            for each in resolved
        ]

    @cached_property
    def models(self) -> Models:
        from llmkg.llm.models import Models

        return Models(self.settings, self._model, self._progress)

    @cached_property
    def _assembly(self) -> Assembly:
        from llmkg.qa.assembly import Assembly

        return Assembly(self.graph, self.workspace, self.models, self._title)

    @cached_property
    def _forecaster(self) -> Forecaster:
        from llmkg.completion.presets import load_preset
        from llmkg.temporal.forecaster import Forecaster

        return Forecaster(self.workspace, load_preset(self.settings.preset), self._reading)

    @property
    def _title(self) -> str:
        return self.path.name.partition(".")[0] if self.path else ""

    @property
    def _writer(self) -> Writable:
        from llmkg.graph.store.writing import StoreWriter

        return self.graph if isinstance(self.graph, LiveGraph) else StoreWriter(self._store)

    @property
    def _is_own(self) -> bool:
        return not isinstance(self.graph, LiveGraph) or self.graph.is_own

    def _in_turns(self, inputs: Iterable[T], work: Callable[[list[T]], list[R]]) -> Iterator[R]:
        inputs = iter(inputs)
        while batch := [*islice(inputs, _AT_ONCE)]:
            with self._current(), _uncollected():
                results = work(batch)
            yield from results

    @property
    def _store(self) -> Path:
        assert self.path
        if not self.path.is_dir():
            raise InputError(
                f"{self.path} is a file, which llmkg never changes. "
                f"Make a store first: llmkg load {self.path} --into FOLDER"
            )
        return self.path

    def _target(self, file: AnyPath) -> Path:
        from llmkg.sources import local_path

        path = local_path(file)
        if self.path and path.exists() and path.samefile(self.path):
            raise InputError(f"{path} is the graph itself. Name another file.")
        return path

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Take a turn on a store as it is now, and as it is afterwards."""
        with self._current():
            self._reopen()
            yield
            self._reopen()

    def _reopen(self) -> None:
        from llmkg.graph.store.embedded import EmbeddedGraph

        if self.path and (latest := EmbeddedGraph(self._store)).state != self.graph.state:
            self.graph = latest
            self.__dict__.pop("_assembly", None)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Take a turn, and drop what was derived from a schema that has since changed."""
        with self._lock:
            if isinstance(self.graph, LiveGraph) and self.graph.refresh():
                self.__dict__.pop("_assembly", None)
            yield


@contextmanager
def _uncollected() -> Iterator[None]:
    """Results are many small objects, and each search for cycles walks all of PyTorch's too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _only(results: Iterable[T | InputError]) -> T:
    [result] = results
    if isinstance(result, InputError):
        raise result
    return result


def load(
    files: AnyPath | Sequence[AnyPath],
    into: AnyPath,
    *,
    entities: AnyPath | None = None,
    relations: AnyPath | None = None,
    progress: Progress = silent,
    **options: Any,
) -> int:
    """Add files, stores or databases to a store or a database. Return how many facts were new."""
    from llmkg.graph.readers.files import read_files
    from llmkg.graph.store.writing import add
    from llmkg.sources import connect, is_database, local_path, open_graph

    settings, reading = Settings.taken_from(options), ReadOptions(**options)
    given = [files] if isinstance(files, AnyPath) else files
    graphs = [name for name in given if is_database(name) or local_path(name).is_dir()]
    paths = [local_path(name) for name in given if name not in graphs]
    tables = [Path(table) if table else None for table in (entities, relations)]

    def batches() -> Iterator[Batch]:
        for name in graphs:
            graph, _ = open_graph(name, None, settings, reading, progress)
            progress(f"Reading {graph.counts().facts:,} facts")
            yield from graph.batches()
        if paths:
            progress(f"Reading {', '.join(path.name for path in paths)}")
        yield from read_files(paths, reading, *tables)

    if not is_database(into):
        return add(local_path(into), batches(), progress)
    from llmkg.graph.neo4j import writing

    with closing(connect(into, settings)) as database:
        return writing.add(database, batches(), progress)
