"""A model's own tokens, the same wherever the model runs."""

import json
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from tokenizers import Tokenizer

_ANCHOR = "\x01"  # Text that starts after it gets no space from a SentencePiece tokenizer.
_KEPT = 32  # Shared parts of prompts whose tokens are remembered.


class PlainTokenizer:
    """A tokenizer for which no text is a control token."""

    def __init__(self, folder: Path) -> None:
        full = _load(folder)
        sample = full.encode("a")
        opening = takewhile(bool, sample.special_tokens_mask)
        self._opening = tuple(sample.ids[: len([*opening])])
        # `split_special_tokens` would miss the likes of <think>, which are added but not special.
        plain = json.loads(full.to_str()) | {"added_tokens": []}
        self._tokenizer = Tokenizer.from_str(json.dumps(plain))
        self._anchor = len(self._tokenizer.encode(_ANCHOR, add_special_tokens=False))
        self._part = lru_cache(_KEPT)(self._encode_part)

    def encode(self, text: str) -> tuple[int, ...]:
        tokens = self._tokenizer.encode(_ANCHOR + text, add_special_tokens=False).ids
        return tuple(tokens[self._anchor :])

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def shared(self, parts: tuple[str, ...]) -> list[tuple[int, ...]]:
        """Encode each shared part of a prompt. The first gets the tokens that open a text."""
        first, *rest = map(self._part, parts or ("",))
        return [self._opening + first, *rest]

    def _encode_part(self, part: str) -> tuple[int, ...]:
        # Some tokenizers split line breaks otherwise when nothing follows them.
        return self.encode(f"{part}A")[:-1] if part.endswith("\n") else self.encode(part)


def _load(folder: Path) -> Tokenizer:
    tokenizer: Tokenizer
    if (path := folder / "tokenizer.json").is_file():
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises nothing narrower.
            raise ValueError(f"{path} is not a tokenizer: {error}") from error
    else:
        from transformers import AutoTokenizer  # It converts older formats, but starts PyTorch.

        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
