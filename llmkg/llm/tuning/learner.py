"""A frozen model with an adapter that can be trained."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import peft
import torch
from safetensors.torch import save_file
from torch import Tensor

from llmkg.llm.adapter import PROJECTION, WEIGHTS, adapter_name
from llmkg.llm.devices import device_named
from llmkg.llm.hub import model_folder
from llmkg.llm.limits import check_length
from llmkg.llm.loading import loading, placed, precision, read_model
from llmkg.llm.tokens import PlainTokenizer
from llmkg.llm.tree import TokenTree
from llmkg.llm.tuning.pairs import Encoded, Pair, encoded, packs
from llmkg.llm.tuning.recipe import Recipe
from llmkg.progress import Progress

# Attention costs the square of a pass's tokens, which a processor feels long before a GPU does.
CPU_TOKENS, GPU_TOKENS = 160, 2048
CLIP = 1.0
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_PREFIX = "prefix"
Prefix = Callable[[int], torch.nn.Module]
"""Makes, for a model's width, what turns pairs' keys into vectors. It is trained with LoRA."""


class Learner:
    def __init__(
        self, recipe: Recipe, dtype: str, device: str, progress: Progress, prefix: Prefix | None
    ) -> None:
        folder = model_folder(recipe.base, progress)
        progress(f"Loading {recipe.base} to tune it")
        self._config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=recipe.rank,
            lora_alpha=recipe.alpha,
            target_modules=recipe.targets,
        )
        with loading(recipe.base), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            place = device_named(device)
            dtype = precision(dtype, place)
            dtype = "float32" if dtype == "float16" else dtype  # Its gradients would underflow.
            self._model = read_model(folder, dtype, place)
            self._adapted = peft.get_peft_model(self._model, self._config)
            placed(self._model, dtype, place)
            self._prefix = prefix and prefix(self._model.config.get_text_config().hidden_size)
            self._tokenizer = PlainTokenizer(folder)
        self.base = str(folder) if Path(recipe.base).is_dir() else recipe.base
        self._config.base_model_name_or_path = self.base
        self._tokens = CPU_TOKENS if place.type == "cpu" else GPU_TOKENS
        named = [*self._model.named_parameters()]
        named += self._prefix.to(place).named_parameters(_PREFIX) if self._prefix else ()
        self._weights = {name: weight for name, weight in named if weight.requires_grad}
        self._optimiser = torch.optim.AdamW(
            self._weights.values(), betas=(0.9, 0.98), weight_decay=0.0, fused=True
        )

    def encode(self, pairs: Sequence[Pair]) -> list[Encoded]:
        tokens = [encoded(self._tokenizer, pair) for pair in pairs]
        context = self._model.config.get_text_config().max_position_embeddings
        check_length(max(map(len, tokens)), context)
        return tokens

    def learn(self, batch: Sequence[Encoded], rate: float) -> None:
        for loss in self._losses(batch):
            torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), CLIP)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()

    def loss(self, pairs: Sequence[Encoded]) -> float:
        """Give the mean negative log-probability of the continuations."""
        with torch.no_grad():
            return sum(map(float, self._losses(pairs)))

    def adapter(self) -> dict[str, Tensor]:
        """Copy the adapter's weights, under the names that peft and vLLM read."""
        weights = peft.get_peft_model_state_dict(self._adapted, save_embedding_layers=False)
        weights |= {name: own for name, own in self._weights.items() if name.startswith(_PREFIX)}
        return {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}

    def publish(self, adapter: dict[str, Tensor], folder: Path) -> Path:
        """Write an adapter into a new folder, which appears whole or not at all."""
        with TemporaryDirectory(dir=folder) as scratch:
            self._config.save_pretrained(str(draft := Path(scratch, "adapter")))
            lora = {name: own for name, own in adapter.items() if not name.startswith(_PREFIX)}
            save_file(lora, draft / WEIGHTS, {"format": "pt"})
            if rest := {n.removeprefix(f"{_PREFIX}."): adapter[n] for n in adapter.keys() - lora}:
                save_file(rest, draft / PROJECTION)
            final = folder / adapter_name(draft)
            return final if final.exists() else draft.rename(final)

    def state(self) -> dict[str, Tensor]:
        """Give all that the next step depends on."""
        moments = self._optimiser.state
        return {
            f"{name}/{part}": tensor.detach()
            for name, weight in self._weights.items()
            for part, tensor in {"value": weight, **moments[weight]}.items()
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, weight in self._weights.items():
            weight.detach().copy_(state[f"{name}/value"])
            self._optimiser.state[weight] = {
                part: state[f"{name}/{part}"].to(weight.device, copy=True) for part in _MOMENTS
            }

    def _losses(self, pairs: Sequence[Encoded]) -> Iterator[Tensor]:
        """Give each pass's part of the mean loss, so that only one pass is in memory at a time."""
        for pack in packs(pairs, self._tokens):
            tree, slots = TokenTree(self._model), list[int]()
            keys = torch.tensor([pair.key for pair in pack], device=self._model.device)
            vectors = self._prefix(keys) if self._prefix else keys
            for pair, own in zip(pack, vectors, strict=True):
                slots.append(tree.add(pair.given, tree.add_vectors(own, tree.add(pair.shared))))
                for token in pair.wanted[:-1]:
                    slots.append(tree.add([token], slots[-1]))
            scores = tree.read(len(tree), slots)
            wanted = torch.tensor([token for pair in pack for token in pair.wanted])
            total = torch.nn.functional.nll_loss(scores, wanted.to(scores.device), reduction="sum")
            yield total / len(pairs)
