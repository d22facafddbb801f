"""A language model in this process, on transformers."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers

from llmkg.folders import digest
from llmkg.llm.adapter import Adapter
from llmkg.llm.devices import device_named
from llmkg.llm.draft import Draft
from llmkg.llm.forks import Forks
from llmkg.llm.hub import model_folder
from llmkg.llm.limits import check_length
from llmkg.llm.loading import loading, placed, precision, read_model
from llmkg.llm.meter import Meter
from llmkg.llm.prefixes import Prefixes
from llmkg.llm.protocol import Choice, Prompt, Usage
from llmkg.llm.tokens import PlainTokenizer
from llmkg.llm.tree import PASS_TOKENS, TokenTree
from llmkg.progress import Progress, silent


class LocalModel:
    """Any decoder with plain attention. Threads may share one, and take turns."""

    def __init__(
        self,
        name: str,
        dtype: str = "auto",
        device: str = "auto",
        progress: Progress = silent,
        adapter: str | Path = "",
    ) -> None:
        tuned = Adapter.made_for(name, Path(adapter)) if adapter else None
        folder = model_folder(name, progress)
        progress(f"Loading {name}")
        with loading(name):
            place = device_named(device)
            self.dtype = precision(dtype, place)
            model = read_model(folder, self.dtype, place)
            model = placed(tuned.merged(model) if tuned else model, self.dtype, place)
            self._tokenizer = PlainTokenizer(folder)
        self.context: int = model.config.get_text_config().max_position_embeddings
        self.name, self._meter = f"{name} with {tuned.name}" if tuned else name, Meter()
        files = [(path.name, path.stat().st_mtime_ns) for path in sorted(folder.glob("*.*"))]
        identity = digest(
            self.name, folder, files, self.dtype, place.type, transformers.__version__
        )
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
            return _scores(tree, [(forks, shared - 1)])[0]

    def choose_after(
        self, prefixes: torch.Tensor, prompts: Sequence[Prompt], choice: Choice
    ) -> list[list[float]]:
        each = [Forks(self._tokenizer.encode, prompt.text, [choice]) for prompt in prompts]
        longest, found = prefixes.shape[1] + max(forks.length for forks in each), []
        with self._call(prompts[0], longest) as (tree, shared):
            waiting = list[tuple[Forks[int], int]]()
            for count, (prefix, forks) in enumerate(zip(prefixes, each, strict=True), 1):
                if not waiting:
                    tree.keep(shared)
                start = tree.add_vectors(prefix, shared - 1)
                tree.add(next(iter(forks.wanted)), start)
                waiting.append((forks, start))
                if len(tree) - shared + longest > PASS_TOKENS or count == len(each):
                    found += [scores for [scores] in _scores(tree, waiting)]
                    waiting = []
        return found

    def generate(self, prompt: Prompt, pattern: str, max_tokens: int) -> str:
        return self.generate_each([prompt], pattern, max_tokens)[0]

    def generate_each(
        self, prompts: Sequence[Prompt], pattern: str, max_tokens: int, variety: float = 0.0
    ) -> list[str]:
        openings = [self._tokenizer.encode(prompt.text) for prompt in prompts]
        drafts = [Draft(self._tokenizer, opening, pattern, variety) for opening in openings]
        with self._call(prompts[0], max(map(len, openings)) + max_tokens) as (tree, shared):
            tips = {
                draft: tree.add(opening, shared - 1)
                for draft, opening in zip(drafts, openings, strict=True)
            }
            while tips := {each: tip for each, tip in tips.items() if each.goes_on(max_tokens)}:
                after = tree.predict(tips.values())
                tree.forget_predictions()
                tips = {
                    draft: tree.add(piece, tip)
                    for draft, tip in tips.items()
                    if (piece := draft.extend(after[tip]))
                }
        return [draft.text for draft in drafts]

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


def _scores(tree: TokenTree, asked: Sequence[tuple[Forks[int], int]]) -> list[list[list[float]]]:
    """Score the forks that hang under each of some slots, all in one turn."""
    slots = [{before: tree.add(before, start) for before in forks.wanted} for forks, start in asked]
    after = tree.predict([slot for own in slots for slot in own.values()])
    return [
        forks.scores(
            {
                before: {token: float(after[own[before]][token]) for token in tokens}
                for before, tokens in forks.wanted.items()
            }
        )
        for (forks, _), own in zip(asked, slots, strict=True)
    ]
