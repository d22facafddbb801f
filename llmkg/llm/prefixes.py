"""Keep the shared start of a prompt computed: in memory, and on disk for the next process."""

from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel

from llmkg.folders import cache_folder, digest, replacing
from llmkg.llm.protocol import Prompt
from llmkg.llm.tokens import PlainTokenizer
from llmkg.llm.tree import TokenTree
from llmkg.progress import Progress

TREES = 8  # Enough for every prompt of one method.
WORTH_SAVING = 64  # Tokens.
DISK_BYTES = 2 << 30


class Prefixes:
    """Each tree starts with the shared parts of some prompts, as one chain of slots."""

    def __init__(
        self, model: PreTrainedModel, identity: str, tokenizer: PlainTokenizer, progress: Progress
    ) -> None:
        self._model, self._identity, self._progress = model, identity, progress
        self._tokenizer = tokenizer
        self._trees: dict[tuple[str, ...], tuple[TokenTree, int, str]] = {}  # Oldest use first.

    def tree(self, prompt: Prompt) -> TokenTree:
        """Give the tree that starts with a prompt's shared parts.

        What hangs under them is kept only for the same text, so no score depends on history.
        """
        known = self._trees.pop(prompt.shared, None)
        tree, length, text = known or self._grow(prompt.shared)
        if text != prompt.text:
            tree.keep(length)
        self._trees[prompt.shared] = (tree, length, prompt.text)
        if len(self._trees) > TREES:
            del self._trees[next(iter(self._trees))]
        return tree

    def _grow(self, shared: tuple[str, ...]) -> tuple[TokenTree, int, str]:
        tree, chain = TokenTree(self._model), list[int]()
        for part in self._tokenizer.shared(shared):
            first = len(chain)
            chain += part
            tree.add(chain[first:], first - 1)
            if len(chain) - first < WORTH_SAVING:
                tree.export(first)
                continue
            path = (
                cache_folder() / "prefixes" / f"{digest(self._identity, chain, first)}.safetensors"
            )
            try:
                tree.restore(load_file(path))
            except (OSError, SafetensorError):
                self._progress(f"Reading {len(chain) - first} tokens of instructions and schema")
                with suppress(OSError, SafetensorError), replacing(path) as draft:
                    save_file(tree.export(first), draft)  # A full disk only costs time.
            with suppress(OSError):  # Another process may be pruning too.
                _prune(path)
        return tree, len(chain), ""


def _prune(used: Path) -> None:
    """Delete the files that were used longest ago, past the size limit."""
    used.touch()
    size = 0
    for path in sorted(used.parent.iterdir(), key=lambda path: -path.stat().st_mtime):
        size += path.stat().st_size
        if size > DISK_BYTES:
            path.unlink()
