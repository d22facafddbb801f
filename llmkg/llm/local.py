"""A language model in this process, on transformers."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import regex
import torch
import transformers

from llmkg.errors import InputError, ModelError
from llmkg.folders import digest
from llmkg.llm.forks import Forks
from llmkg.llm.hub import model_folder, quietly
from llmkg.llm.limits import check_length
from llmkg.llm.meter import Meter
from llmkg.llm.prefixes import Prefixes
from llmkg.llm.protocol import Choice, Prompt, Usage
from llmkg.llm.tokens import PlainTokenizer
from llmkg.llm.tree import ATTENTION, TokenTree
from llmkg.progress import Progress, silent


class LocalModel:
    """Any decoder with plain attention. Threads may share one, and take turns."""

    def __init__(
        self, name: str, dtype: str = "auto", device: str = "auto", progress: Progress = silent
    ) -> None:
        folder = model_folder(name, progress)
        progress(f"Loading {name}")
        try:
            place = _device(device)
            self.dtype = _precision(place) if dtype == "auto" else dtype
            with quietly():
                model = _load(folder, self.dtype, place)
            self._tokenizer = PlainTokenizer(folder)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"Cannot load {name} as a language model: {error}") from error
        self.context: int = model.config.get_text_config().max_position_embeddings
        self.name, self._meter = name, Meter()
        files = [(path.name, path.stat().st_mtime_ns) for path in sorted(folder.glob("*.*"))]
        identity = digest(folder, files, self.dtype, place.type, transformers.__version__)
        self._prefixes = Prefixes(model, identity, self._tokenizer, progress)
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        return self._meter.usage

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text))

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        forks = Forks(self._tokenizer.encode, prompt.text, choices)
        with self._call(prompt, forks.length) as (tree, shared):
            slots = {before: tree.add(before, shared - 1) for before in forks.wanted}
            after = tree.predict(slots.values())
            return forks.scores(
                {
                    before: {token: float(after[slots[before]][token]) for token in tokens}
                    for before, tokens in forks.wanted.items()
                }
            )

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        wanted, tokens, text = regex.compile(pattern), list[int](), ""
        # A rare character takes several tokens, which only make sense together.
        rare = [
            gap + each for each in sorted({*pattern}) if not each.isascii() for gap in ("", " ")
        ]
        spellings = [self._tokenizer.encode(each) for each in rare]
        opening = self._tokenizer.encode(prompt.text)
        with self._call(prompt, len(opening) + max_tokens) as (tree, shared):
            slot = tree.add(opening, shared - 1)
            known = len(self._tokenizer.decode([opening[-1]]))
            while len(tokens) < max_tokens and not wanted.fullmatch(text):
                pieces = (
                    piece
                    for token in tree.predict([slot])[slot].argsort(descending=True).tolist()
                    for piece in ((token,), *(each for each in spellings if each[0] == token))
                )
                for piece in pieces:
                    longer = self._tokenizer.decode([opening[-1], *tokens, *piece])[known:]
                    if longer != text and wanted.fullmatch(longer, partial=True):
                        tokens, text, slot = [*tokens, *piece], longer, tree.add(piece, slot)
                        break
                else:
                    break
        return text

    @contextmanager
    def _call(self, prompt: Prompt, own_tokens: int) -> Iterator[tuple[TokenTree, int]]:
        if not prompt.text:
            raise ValueError("A prompt needs some text of its own.")
        shared = sum(map(len, self._tokenizer.shared(prompt.shared)))
        check_length(shared + own_tokens, self.context)
        with self._lock, self._meter.call(), torch.inference_mode():
            tree = self._prefixes.tree(prompt)
            yield tree, shared
            self._meter.add(tree.computed)
            tree.computed = 0


def _device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def _precision(device: torch.device) -> str:
    if device.type == "cpu":
        return "int8"
    old_card = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float16" if old_card else "bfloat16"


def _load(folder: Path, dtype: str, device: torch.device) -> transformers.PreTrainedModel:
    if dtype == "int8" and device.type != "cpu":
        raise InputError("--dtype int8 runs on the CPU alone. Add --device cpu.")
    model: transformers.PreTrainedModel = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.bfloat16 if dtype == "int8" else getattr(torch, dtype),
        attn_implementation=ATTENTION,
        use_safetensors=True,
        trust_remote_code=False,
    )
    if dtype == "int8":
        from llmkg.llm.int8 import quantise  # Numba is slow to import.

        quantise(model)
    torch.nn.Module.to(model, device)
    return model
