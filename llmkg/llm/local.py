"""A language model in this process, on transformers."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import regex
import torch
import transformers
from tokenizers import Tokenizer

from llmkg.errors import InputError, ModelError, QuestionError
from llmkg.folders import digest
from llmkg.llm.hub import model_folder, quietly
from llmkg.llm.prefixes import Prefixes
from llmkg.llm.protocol import Choice, Prompt, Usage
from llmkg.llm.tree import ATTENTION, TokenTree
from llmkg.progress import Progress, silent

_ANCHOR = "\x01"  # Text that starts after it gets no space from a SentencePiece tokenizer.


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
            self._tokenizer, opening = _plain_tokenizer(folder)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"Cannot load {name} as a language model: {error}") from error
        self.context: int = model.config.get_text_config().max_position_embeddings
        self.name, self.usage = name, Usage()
        self._anchor = len(self._tokenizer.encode(_ANCHOR, add_special_tokens=False))
        files = [(path.name, path.stat().st_mtime_ns) for path in sorted(folder.glob("*.*"))]
        identity = digest(folder, files, self.dtype, place.type, transformers.__version__)
        self._prefixes = Prefixes(model, identity, self._encode, opening, progress)
        self._lock = threading.Lock()

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def choose(self, prompt: Prompt, choices: Sequence[Choice]) -> list[list[float]]:
        with self._call(prompt) as (tree, shared):
            forks = [self._forks(tree, shared, prompt.text, choice) for choice in choices]
            after = tree.predict({slot for choice in forks for path in choice for slot, _ in path})
            return [
                [sum(float(after[slot][token]) for slot, token in path) for path in choice]
                for choice in forks
            ]

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        wanted, tokens, text = regex.compile(pattern), list[int](), ""
        # A rare character takes several tokens, which only make sense together.
        rare = [
            gap + each for each in sorted({*pattern}) if not each.isascii() for gap in ("", " ")
        ]
        spellings = [self._encode(each) for each in rare]
        with self._call(prompt) as (tree, shared):
            opening = self._encode(prompt.text)
            self._check_length(shared + len(opening) + max_tokens)
            slot = tree.add(opening, shared - 1)
            known = len(self._tokenizer.decode(opening[-1:]))
            while len(tokens) < max_tokens and not wanted.fullmatch(text):
                pieces = (
                    piece
                    for token in tree.predict([slot])[slot].argsort(descending=True).tolist()
                    for piece in ([token], *(each for each in spellings if each[0] == token))
                )
                for piece in pieces:
                    longer = self._tokenizer.decode([*opening[-1:], *tokens, *piece])[known:]
                    if longer != text and wanted.fullmatch(longer, partial=True):
                        tokens, text, slot = [*tokens, *piece], longer, tree.add(piece, slot)
                        break
                else:
                    break
        return text

    def _forks(
        self, tree: TokenTree, shared: int, text: str, choice: Choice
    ) -> list[list[tuple[int, int]]]:
        """List for each option the slots after which it parts from the rest, with its token."""
        start = self._encode(text + choice.lead)
        paths = [
            self._encode(text + choice.lead + end) for end in (*choice.options, *choice.rivals)
        ]
        self._check_length(shared + max(map(len, paths), default=0))
        # The last token before an option may merge with its first.
        first = len(start) - any(path[: len(start)] != start for path in paths)
        ahead: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for path in paths:
            for place in range(first, len(path)):
                ahead[tuple(path[first:place])].add(path[place])
        return [
            [
                (tree.add(path[:place], shared - 1), path[place])
                for place in range(first, len(path))
                if len(ahead[tuple(path[first:place])]) > 1 or len(paths) == 1
            ]
            for path in paths[: len(choice.options)]
        ]

    @contextmanager
    def _call(self, prompt: Prompt) -> Iterator[tuple[TokenTree, int]]:
        if not prompt.text:
            raise ValueError("A prompt needs some text of its own.")
        with self._lock, torch.inference_mode():
            began = time.perf_counter()
            self._check_length(self.count_tokens(str(prompt)))
            tree, shared = self._prefixes.tree(prompt)
            yield tree, shared
            seconds = self.usage.seconds + time.perf_counter() - began
            self.usage = Usage(self.usage.calls + 1, self.usage.tokens + tree.computed, seconds)
            tree.computed = 0

    def _encode(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(_ANCHOR + text, add_special_tokens=False).ids
        return tokens[self._anchor :]

    def _check_length(self, tokens: int) -> None:
        if tokens > self.context:
            raise QuestionError(
                f"The prompt has {tokens:,} tokens, and the model reads {self.context:,} at most. "
                "Shorten the question, or choose a model with a longer context."
            )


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


def _plain_tokenizer(folder: Path) -> tuple[Tokenizer, list[int]]:
    """Give a tokenizer for which no text is a control token, and the tokens that open a text."""
    full = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    opening = [token for token in full.encode("") if token == full.bos_token_id]
    # `split_special_tokens` would miss the likes of <think>, which are added but not special.
    plain = json.loads(full.backend_tokenizer.to_str())
    plain |= {"added_tokens": [], "truncation": None, "padding": None}
    return Tokenizer.from_str(json.dumps(plain)), opening
