"""A key-value cache shaped like a tree, so that no token of a prompt is computed twice.

Every token has a slot and a parent, and attends to its ancestors alone. The options of a step
therefore go through the model together, and the next step starts where they ended.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from llmkg.errors import ModelError

ATTENTION = "llmkg_tree"
ROOT = -1
PASS_TOKENS = 256  # Bounds the memory of one forward pass.
KEPT_PREDICTIONS = 256  # For a later call. A long search makes thousands.
SPARE_SLOTS = 256  # Room to grow without copying.


class TokenTree:
    """The tokens that a model has read. A parent's slot comes before its children's."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.computed = 0  # Tokens that went through the model, in all.
        self._model = model
        self._edges: list[tuple[int, int]] = []  # Each slot's parent and token.
        self._slots: dict[tuple[int, int], int] = {}
        self._ancestors = torch.zeros(0, 0, dtype=torch.bool)
        self._layers: dict[int, Tensor] = {}  # [key or value, head, slot, dimension]
        self._predictions: dict[int, Tensor] = {}
        self._vectors: dict[int, Tensor] = {}  # By the negative tokens that stand for them.
        self._filled = 0  # Slots that have their keys and values.

    def __len__(self) -> int:
        return len(self._edges)

    def add(self, tokens: Iterable[int], parent: int = ROOT) -> int:
        """Hang tokens under a slot, and give the last one's. They are computed when needed."""
        for token in tokens:
            edge = (parent, token)
            parent = self._slots[edge] if edge in self._slots else self._append(edge)
            self._slots[edge] = parent
        return parent

    def add_vectors(self, vectors: Tensor, parent: int) -> int:
        """Hang rows that take the place of tokens' embeddings."""
        for vector in vectors:
            self._vectors[token := ~len(self)] = vector
            parent = self._append((parent, token))
        return parent

    def keep(self, count: int) -> None:
        """Forget all but the first slots."""
        del self._edges[count:]
        self._slots = {edge: slot for edge, slot in self._slots.items() if slot < count}
        self._vectors = {token: row for token, row in self._vectors.items() if ~token < count}
        self._filled = min(self._filled, count)
        self.forget_predictions()

    def forget_predictions(self) -> None:
        """Each is as large as the vocabulary."""
        self._predictions.clear()

    def predict(self, slots: Collection[int]) -> dict[int, Tensor]:
        """Give the log-probabilities of the token after each slot."""
        if len(self._predictions) > KEPT_PREDICTIONS:
            self.forget_predictions()
        # A slot that was only passed through has no output, so a twin of it goes through again.
        twins = {
            slot: self._append(self._edges[slot]) if slot < self._filled else slot
            for slot in sorted(set(slots) - self._predictions.keys())
        }
        self._fill(set(twins.values()))
        self._predictions |= {slot: self._predictions[twin] for slot, twin in twins.items()}
        return {slot: self._predictions[slot] for slot in slots}

    def read(self, end: int, slots: Sequence[int]) -> Tensor:
        """Compute the slots that wait before `end` in one pass, and predict after some of them."""
        first, device = self._filled, self._model.device
        ancestors = self._trace(end)[first:].to(device)
        logits: Tensor = self._model(
            inputs_embeds=self._embedded([token for _, token in self._edges[first:end]])[None],
            position_ids=ancestors.sum(1)[None] - 1,
            logits_to_keep=torch.tensor(slots, device=device) - first,
            use_cache=False,
            tree=self,
            ancestors=ancestors,
        ).logits
        if len(self._layers) != self._model.config.get_text_config().num_hidden_layers:
            raise ModelError("This model has layers other than attention, which is unsupported.")
        self._filled = end
        self.computed += end - first
        return logits[0].float().log_softmax(1)

    def export(self, first: int) -> dict[str, Tensor]:
        """Give each layer's keys and values from a slot on."""
        self._fill(())
        return {
            str(layer): stored[:, :, first : len(self)].contiguous()
            for layer, stored in self._layers.items()
        }

    def restore(self, layers: dict[str, Tensor]) -> None:
        """Fill the slots that are waiting from an earlier export of the same tokens."""
        self._trace(len(self))
        for layer, fresh in layers.items():
            self._store(int(layer), fresh.to(self._model.device))
        self._filled = len(self)

    def attend(
        self, layer: int, query: Tensor, fresh: Tensor, visible: Tensor, scale: float | None
    ) -> Tensor:
        stored = self._store(layer, fresh)
        # Queries that share a key head are stacked, which spares copying the keys for each.
        _, heads, count, _ = fresh.shape
        groups = query.shape[1] // heads
        output = torch.nn.functional.scaled_dot_product_attention(
            query.reshape(1, heads, groups * count, -1),
            stored[:1],
            stored[1:],
            attn_mask=visible.repeat(groups, 1),
            scale=scale,
        )
        return output.reshape(1, heads * groups, count, -1).transpose(1, 2)

    def _embedded(self, tokens: Sequence[int]) -> Tensor:
        numbers = torch.tensor(tokens, device=self._model.device)
        rows: Tensor = self._model.get_input_embeddings()(numbers.clamp(min=0))
        if given := [self._vectors[token] for token in tokens if token < 0]:
            rows[numbers < 0] = torch.stack(given).to(rows)
        return rows

    def _append(self, edge: tuple[int, int]) -> int:
        self._edges.append(edge)
        return len(self) - 1

    def _fill(self, wanted: Collection[int]) -> None:
        while (first := self._filled) < len(self):
            end = min(len(self), first + PASS_TOKENS)
            slots = [slot for slot in range(first, end) if slot in wanted] or [end - 1]
            self._predictions |= zip(slots, self.read(end, slots).cpu(), strict=True)

    def _trace(self, end: int) -> Tensor:
        """Mark what each slot up to `end` attends to: itself and its ancestors."""
        self._ancestors = _grown(_grown(self._ancestors, 0, end), 1, end)
        for slot in range(self._filled, end):
            parent = self._edges[slot][0]
            self._ancestors[slot] = False if parent == ROOT else self._ancestors[parent]
            self._ancestors[slot, slot] = True
        return self._ancestors[:end, :end]

    def _store(self, layer: int, fresh: Tensor) -> Tensor:
        end = self._filled + fresh.shape[2]
        stored = self._layers[layer] = _grown(self._layers.get(layer, fresh[:, :, :0]), 2, end)
        stored[:, :, self._filled : end] = fresh
        return stored[:, :, :end]


def _grown(tensor: Tensor, dimension: int, size: int) -> Tensor:
    if tensor.shape[dimension] >= size:
        return tensor
    shape = list(tensor.shape)
    shape[dimension] = size + SPARE_SLOTS - shape[dimension]
    return torch.cat([tensor, tensor.new_zeros(shape)], dimension)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None = None, **options: Any
) -> tuple[Tensor, None]:
    if "tree" not in options or any(options.get(name) is not None for name in ("softcap", "s_aux")):
        raise ModelError("This model's kind of attention is unsupported.")
    visible = options["ancestors"]
    if window := options.get("sliding_window"):
        visible = visible & (visible.cumsum(1) > visible.sum(1, keepdim=True) - window)
    fresh = torch.cat([key, value])
    return options["tree"].attend(
        module.layer_idx, query, fresh, visible, options.get("scaling")
    ), None


AttentionInterface.register(ATTENTION, _attention)
