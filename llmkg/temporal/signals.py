"""What speaks for a node as the end of a coming event."""

from collections.abc import Callable, Iterator

import numpy as np

from llmkg.completion.signal import Columns, Look, below_best, log_rank, picked
from llmkg.graph.numbered import Ints
from llmkg.rules.rule import LONGEST
from llmkg.rules.walking import Floats
from llmkg.temporal.scene import ANY, HERALDS, SAME, Scene

_LONGER = 0.2  # What a longer rule counts for. There are far more of them.
_TIE = np.float32(1e-10)
_CLOSEST, _NAMED, _ALIKE = 24, 6, 48  # Partners and namesakes that are followed.
_MANY, _SOME, _FEW = 256, 64, 32  # Events that are read of a node.


def rules(scene: Scene) -> Look:
    """The sum of squares trusts the best rule most. Where none fires, the usual ends lead."""
    fired, scores = scene.fired, scene.usual * _TIE
    lengths, chances = scene.book.patterns.lengths[fired.rules], fired.chances.astype(np.float32)
    votes = chances**2 * np.where(lengths > 1, _LONGER, 1).astype(np.float32)
    np.add.at(scores.reshape(-1), fired.rows * scene.size + fired.nodes, votes)

    def describe(nodes: Ints) -> Columns:
        slots = scene.slots(nodes)[fired.rows, fired.nodes]
        best, total = np.zeros((2, *nodes.shape, LONGEST), np.float32)
        places = ((fired.rows * nodes.shape[1] + slots) * LONGEST + lengths - 1)[slots >= 0]
        np.maximum.at(best.reshape(-1), places, chances[slots >= 0])
        np.add.at(total.reshape(-1), places, chances[slots >= 0])
        own, step = np.sqrt(picked(scores, nodes)), scene.step
        habits = _log(np.r_[scene.heralds[[step, step ^ 1]], scene.heralds.max()]).tolist()
        return [own, *_level(own), log_rank(own), *_logs(best), *_logs(total), *habits]

    return Look([scores], describe)


def recurrence(scene: Scene) -> Look:
    """What the source has had to do with each candidate."""

    def describe(nodes: Ints) -> Columns:
        sums = scene.tallied(nodes)
        own, every = sums[:, :-1], sums[:, -1:]
        shares = np.sqrt(own[..., 1:3] / (every[..., 1:3] + np.float32(0.01)))
        return [
            *_logs(own),
            *_columns(shares),
            *_logs(every[:, :, [SAME, ANY, HERALDS], ::2][..., :2], 0.03),
            *_level(picked(scene.partners, nodes), 1e-4),
            nodes == scene.queries.sources[:, None],
        ]

    return Look([scene.partners], describe)


def neighbours(scene: Scene) -> Look:
    """What each candidate has had to do with the source's partners, and with theirs."""
    further = scene.onward(*_closest(scene, _CLOSEST), _MANY, False)

    def describe(nodes: Ints) -> Columns:
        ties = (_ties(scene, nodes, own) for own in (scene.partners, further))
        return [*_level(picked(further, nodes), 1e-4), *(each for own in ties for each in own)]

    return Look([further], describe)


def names(scene: Scene) -> Look:
    """Nodes whose names share a rare word often meet, and have the same partners."""
    closest, shares = _closest(scene, _NAMED)
    words = np.where(closest[..., None] < 0, -1, scene.words.of_nodes[closest])
    alike = scene.namesakes(scene.named, 1.0)
    known = scene.namesakes(words.reshape(len(words), -1), shares.repeat(words.shape[2], 1))
    theirs = scene.onward(*scene.leading(alike, _ALIKE), _FEW, True)

    def describe(nodes: Ints) -> Columns:
        levels = (_level(picked(own, nodes), 1e-4) for own in (alike, known, theirs))
        return [*(each for own in levels for each in own), *_ties(scene, nodes, alike)]

    return Look([theirs, (alike + known) * (theirs + scene.usual + np.float32(1e-3))], describe)


def activity(scene: Scene) -> Look:
    """How busy each candidate has been, whoever with."""

    def describe(nodes: Ints) -> Columns:
        gaps = (scene.queries.dates - scene.queries.nows)[:, None] / scene.book.patterns.unit
        return [
            *_logs(scene.gathered(nodes, _MANY, [SAME, ANY, HERALDS]), 0.01),
            *_level(picked(scene.usual, nodes), 1e-4),
            np.log1p(gaps),
            scene.step % 2,
        ]

    return Look([scene.usual], describe)


def counts(scene: Scene) -> Look:
    """Stands in for all signals where there is no ranker."""
    scores = np.sqrt(rules(scene).scores[0])
    scores += scene.partners + np.float32(0.01) * scene.usual

    def describe(nodes: Ints) -> Columns:
        again = scene.tallied(nodes)[..., SAME, 2]
        return [picked(scores, nodes) + again[:, :-1] / (again[:, -1:] + np.float32(1))]

    return Look([scores], describe)


SIGNALS: dict[str, Callable[[Scene], Look]] = {
    own.__name__: own for own in (rules, recurrence, neighbours, names, activity)
}


def _closest(scene: Scene, count: int) -> tuple[Ints, Floats]:
    nodes, scores = scene.leading(scene.partners, count)
    shares = np.sqrt(scores)
    return nodes, shares / (shares.sum(1, keepdims=True) + np.float32(1e-9))


def _ties(scene: Scene, nodes: Ints, scores: Floats) -> Iterator[Floats]:
    worths = np.sqrt(scene.without_sources(scores))
    return _logs(scene.gathered(nodes, _SOME, [ANY, HERALDS], worths)[..., 1:3])


def _level(column: Floats, least: float = 1e-3) -> tuple[Floats, Floats]:
    return (logs := _log(column, least)), below_best(logs)


def _logs(table: Floats, least: float = 1e-3) -> Iterator[Floats]:
    return _columns(_log(table, least))


def _log(numbers: Floats, least: float = 1e-3) -> Floats:
    logs: Floats = np.log(numbers + np.float32(least))
    return logs


def _columns(table: Floats) -> Iterator[Floats]:
    return iter(np.moveaxis(table.reshape(*table.shape[:2], -1), 2, 0))
