"""Tune an adapter for a number of epochs or of seconds, whichever ends first."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from llmkg.errors import InputError
from llmkg.folders import digest
from llmkg.llm.tuning.checkpoint import CHECKPOINT, Checkpoint
from llmkg.llm.tuning.learner import Learner, Prefix
from llmkg.llm.tuning.pairs import Encoded, Pair
from llmkg.llm.tuning.recipe import Recipe
from llmkg.progress import Progress, silent

FORMAT = 1
WARM_UP = 0.05  # The share of the schedule in which the learning rate rises.
SAVING = 2.0  # Seconds that are kept for writing the result.


@dataclass(frozen=True, slots=True)
class Tuned:
    base: str  # As the adapter names it.
    adapter: Path  # A standard peft folder, with the weights that did best on validation.
    pairs: int  # Trained on, counting each epoch.
    loss_before: float  # The mean negative log-probability of a validation continuation.
    loss: float


def tune(
    recipe: Recipe,
    training: Sequence[Pair],
    validation: Sequence[Pair],
    folder: Path,
    *,
    prefix: Prefix | None = None,
    about: str = "",
    seconds: float = math.inf,
    dtype: str = "auto",
    device: str = "auto",
    progress: Progress = silent,
) -> Tuned:
    """Write a new adapter under `folder`, and change none that is there.

    Called again after an interruption, it goes on from its last checkpoint, unless `about` says
    that the prefix is another. Loading, one step and its validation are done however few the
    seconds.
    """
    if not (training and validation):
        raise InputError("Tuning needs some pairs to train on and some to validate on.")
    deadline = time.monotonic() + seconds - SAVING
    learner = Learner(recipe, dtype, device, progress, prefix)
    pairs, held = learner.encode(training), learner.encode(validation)
    mark = Checkpoint.resumed(folder, digest(FORMAT, recipe, about, [*training], [*validation]))

    def check() -> None:
        if (loss := learner.loss(held)) < mark.loss:
            mark.best = learner.adapter()
        mark.losses.append(loss)

    if mark.state:
        progress(f"Resuming at step {mark.step}")
        learner.restore(mark.state)
    began = time.monotonic()
    check()
    deadline -= time.monotonic() - began  # The last check takes as long.

    batches = [*islice(_batches(pairs, recipe), mark.step, None)]
    began, start, first = time.monotonic(), mark.done, mark.step
    for count, batch in enumerate(batches, 1):
        # By steps or by the clock, so that the rate has run down whichever ends the run.
        pace = (time.monotonic() - began) / max(count - 1, 1)
        share = max(count / len(batches), pace * (count + 1) / max(deadline - began, 1e-9))
        before, mark.done = mark.done, start + (1 - start) * min(share, 1.0)
        learner.learn(batch, recipe.learning_rate * _rate((before + mark.done) / 2))
        mark.step = first + count
        if share >= 1:
            check()
            break
        if int(mark.done * recipe.checks) > int(before * recipe.checks):
            check()
            mark.state = learner.state()
            mark.save(folder)
            progress(f"Tuning: {mark.done:.0%} done, validation loss {mark.losses[-1]:.3f}")

    folder.mkdir(parents=True, exist_ok=True)
    adapter = learner.publish(mark.best, folder)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    seen = sum(map(len, islice(_batches(pairs, recipe), mark.step)))
    return Tuned(learner.base, adapter, seen, mark.losses[0], mark.loss)


def _batches(pairs: Sequence[Encoded], recipe: Recipe) -> Iterator[Sequence[Encoded]]:
    draw = random.Random(recipe.seed)
    for _ in range(recipe.epochs):
        shuffled = draw.sample(pairs, len(pairs))
        for first in range(0, len(shuffled), recipe.batch):
            yield shuffled[first : first + recipe.batch]


def _rate(done: float) -> float:
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
