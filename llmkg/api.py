"""The Python API. Heavy libraries are imported by the verbs that need them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmkg.errors import InputError
from llmkg.graph.facts import Relation, Triple
from llmkg.graph.readers.options import ReadOptions
from llmkg.progress import Progress, silent
from llmkg.settings import Settings

if TYPE_CHECKING:
    from llmkg.graph.protocol import Graph
    from llmkg.llm.protocol import LanguageModel
    from llmkg.qa.answer import Answer
    from llmkg.qa.answering import Answerer

EVIDENCE = 100  # Facts.
AnyPath = str | Path


@dataclass(frozen=True, slots=True)
class Info:
    entities: int
    relations: int
    facts: int
    schema: tuple[Relation, ...]


class KnowledgeGraph:
    """A graph as it was when opened. Threads may share one; their questions take turns."""

    def __init__(
        self,
        graph: AnyPath,
        *,
        workspace: AnyPath | None = None,
        language_model: LanguageModel | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> None:
        """Open a graph file or a store's folder. `options` are those of the command line."""
        from llmkg.sources import local_path, open_graph

        chosen = {
            each.name: options.pop(each.name) for each in fields(Settings) if each.name in options
        }
        self.settings, self.path = Settings(**chosen), local_path(graph)
        self._model, self._progress, self._lock = language_model, progress, threading.Lock()
        own = Path(workspace) if workspace else None
        opened, self.workspace = open_graph(self.path, own, ReadOptions(**options), progress)
        self.graph: Graph = opened

    def info(self) -> Info:
        counts = self.graph.counts()
        return Info(counts.entities, counts.relations, counts.facts, tuple(self.graph.relations()))

    def ask(self, question: str, *, evidence: int = EVIDENCE) -> Answer:
        """Give every answer that the graph has, and at most `evidence` facts behind them."""
        with self._lock:
            return self._answerer.ask(question, evidence)

    def remove(self, head: str, relation: str, tail: str) -> int:
        """Remove a fact, at all of its times, and return how many facts went."""
        [removed] = self.remove_each([(head, relation, tail)])
        if isinstance(removed, InputError):
            raise removed
        return removed

    def remove_each(self, triples: Iterable[Sequence[str]]) -> list[int | InputError]:
        """Remove facts in one change. Give for each how many went, or why its names are unclear."""
        from llmkg.graph.store.embedded import EmbeddedGraph
        from llmkg.graph.store.resolving import Resolver
        from llmkg.graph.store.writing import remove

        if not self.path.is_dir():
            raise InputError(
                f"{self.path} is a file, which llmkg never changes. "
                f"Make a store first: llmkg load {self.path} --into FOLDER"
            )
        with self._lock:
            resolver = Resolver(EmbeddedGraph(self.path))
            resolved: list[list[Triple] | InputError] = []
            for triple in triples:
                try:
                    resolved.append(resolver.triples(*triple))
                except InputError as error:
                    resolved.append(error)
            gone = remove(
                self.path, [fact for each in resolved if isinstance(each, list) for fact in each]
            )
            self.graph = EmbeddedGraph(self.path)
            self.__dict__.pop("_answerer", None)
        return [
            sum(gone.pop(fact, 0) for fact in each) if isinstance(each, list) else each
            for each in resolved
        ]

    @cached_property
    def _answerer(self) -> Answerer:
        from llmkg.qa.answering import Answerer
        from llmkg.qa.assembly import reasoner_for
        from llmkg.qa.linking.linker import Linker

        build = reasoner_for(self.graph, self.workspace, self.settings, self._model, self._progress)
        return Answerer(self.graph, Linker(self.graph, self.workspace), build)


def load(
    files: AnyPath | Sequence[AnyPath],
    into: AnyPath,
    *,
    entities: AnyPath | None = None,
    relations: AnyPath | None = None,
    progress: Progress = silent,
    **options: Any,
) -> int:
    """Add files to a store, making it if need be, and return how many facts were new."""
    from llmkg.graph.readers.files import read_files
    from llmkg.graph.store.writing import add
    from llmkg.sources import local_path

    paths = [local_path(file) for file in ([files] if isinstance(files, AnyPath) else files)]
    tables = [Path(table) if table else None for table in (entities, relations)]
    progress(f"Reading {', '.join(path.name for path in paths)}")
    return add(local_path(into), read_files(paths, ReadOptions(**options), *tables), progress)
