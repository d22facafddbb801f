"""Have a model describe what the graph leaves undescribed (MPIKGC). The graph is not changed."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from llmkg.completion.demonstrations import Row, about, analogies
from llmkg.errors import StoreError
from llmkg.folders import replacing
from llmkg.graph.facts import Relation
from llmkg.graph.numbered import Numbered
from llmkg.graph.wording import wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.llm.protocol import generate_each
from llmkg.progress import Progress

_AT_ONCE, _FACTS, _TOKENS = 16, 2, 20


@dataclass(frozen=True, slots=True)
class Descriptions:
    workspace: Path

    def read(self, kind: str) -> dict[str, str]:
        """Give those of the "entities" or of the "relations", by id."""
        return {id: own["text"] for id, own in self._stored().get(kind, {}).items()}

    def write(
        self,
        graph: Numbered,
        relations: Mapping[str, Relation],
        asker: Asker,
        deadline: float,
        progress: Progress,
    ) -> None:
        """Start with the entities that have the fewest facts, of which structure says least."""
        stored = {kind: self._stored().get(kind, {}) for kind in ("entities", "relations")}
        bare = (graph.nodes["description"].fill_null("") == "").to_numpy() & ~graph.values
        nodes = np.flatnonzero(bare)[graph.degrees[bare].argsort(kind="stable")].tolist()
        wanted = [
            ("relations", id, n)
            for n, id in enumerate(graph.relations)
            if not relations[id].description
        ]
        wanted += [("entities", graph.node(node).id, node) for node in nodes]
        wanted = [each for each in wanted if each[1] not in stored[each[0]]]

        def said(fact: Row) -> str:
            wording = wording_of(short(relations[graph.relations[fact[1]]].label))
            return wording.sentence(short(graph.labels[fact[0]]), short(graph.labels[fact[2]]))

        for first in range(0, len(wanted), _AT_ONCE):
            if time.monotonic() > deadline:
                return
            progress(f"Describing: {first:,} of {len(wanted):,}")
            batch, prompts = wanted[first : first + _AT_ONCE], []
            for kind, id, number in batch:
                is_node = kind == "entities"
                facts = about(graph, number) if is_node else analogies(graph, 2 * number, _FACTS)
                name = graph.labels[number] if is_node else relations[id].label
                prompts.append(
                    asker.prompt("describe", name=name, facts=[*map(said, facts[:_FACTS])])
                )
            texts = generate_each(asker.model, prompts, r" [^\n]{1,200}\n", _TOKENS)
            for (kind, id, _), text in zip(batch, texts, strict=True):
                stored[kind][id] = {"text": text.strip(), "generated_by": asker.model.name}
            with replacing(self._path) as draft:
                draft.write_text(json.dumps(stored, indent=1))

    @property
    def _path(self) -> Path:
        return self.workspace / "descriptions.json"

    def _stored(self) -> dict[str, dict[str, dict[str, str]]]:
        try:
            return dict(json.loads(self._path.read_bytes())) if self._path.exists() else {}
        except ValueError as error:
            raise StoreError(
                f"{self._path} is not JSON ({error}). Mend it, or delete it."
            ) from error
