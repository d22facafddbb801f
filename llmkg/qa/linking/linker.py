"""Links the names in a question to the nodes of a graph."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from llmkg.graph.facts import Entity, Term
from llmkg.graph.protocol import Graph, LiveGraph
from llmkg.qa.linking.english import FUNCTION, WORDING, stem
from llmkg.qa.linking.evidence import mention_evidence, name_evidence, unknown_spans
from llmkg.qa.linking.forms import Form
from llmkg.qa.linking.index import NameIndex
from llmkg.qa.linking.matching import Candidate, find_candidates, suggest
from llmkg.qa.linking.mentions import Linking, Match, Mention
from llmkg.qa.linking.question import Question
from llmkg.qa.linking.text import key_of, words_of

SURE = 4.0  # From this score, a mention stands whatever else the question holds.
_DOUBT = 1.0  # Scores this close do not decide between two readings.
AS_NAMED = ("exact", "normalised", "alias", "id")
_MAX_SUGGESTED = 3  # Unknown names, the likeliest, for which near names are looked up.


class Linker:
    """Finds names from the question's text alone. The first question opens or builds the index."""

    def __init__(self, graph: Graph, workspace: Path) -> None:
        self.graph = graph
        self._folder = workspace / "names"

    def link(self, question: str) -> Linking:
        graph, index = self.graph, self._index
        if not isinstance(graph, LiveGraph):
            return self._link(question, index)
        # Reading every node for a new name is slow, so it waits until something is in doubt.
        for scan in (False, True):
            if (names := graph.look_up(question, scan)) is None:
                return self._link(question, index)
            gone: set[tuple[str, Term]] = set()
            while stale := self._stale(linking := self._link(question, index.amended(names, gone))):
                gone |= stale
            exact = [each.matches[0].how in AS_NAMED for each in linking.mentions]
            if exact and all(exact) and not linking.unknown:
                break
        return linking

    def named(self, text: str) -> list[Term]:
        """List the indexed nodes whose whole name or id is some text, but for its case."""
        found = self._index.find([key_of(words_of(text))]).values()
        return [name.term for names in found for form, name in names if form is Form.WHOLE]

    def _stale(self, linking: Linking) -> set[tuple[str, Term]]:
        """List the matches whose entity is gone, or goes by another name."""
        matches = [m for each in linking.mentions for m in each.matches if isinstance(m.term, str)]
        nodes = self.graph.nodes([match.term for match in matches])
        return {
            (match.name, match.term)
            for match, node in zip(matches, nodes, strict=True)
            if not isinstance(node, Entity)
            or not (match.how == "id" or match.name in (node.label, *node.aliases))
        }

    def _link(self, question: str, index: NameIndex) -> Linking:
        parsed = Question(question, index)
        candidates = find_candidates(parsed, index)
        scores = _choose(parsed, candidates)
        rivals = _unknown(parsed, scores)
        # Beside a likelier name, known or not, a weak mention is just a word.
        least = min(SURE, max([*scores.values(), *rivals.values()], default=0.0) - _DOUBT)
        kept = [found for found, score in scores.items() if score >= least]
        # Beside a mention, a number or a date is more likely a condition than a name.
        unknown = [
            parsed.typed(span)
            for span, score in _unknown(parsed, kept).items()
            if not kept or (score >= SURE and not _is_quantity(parsed, span))
        ]
        near = (name for text in unknown[:_MAX_SUGGESTED] for name in suggest(text, index))
        mentions: dict[tuple[Match, ...], Mention] = {}  # A name that is repeated counts once.
        for found in kept:
            text = question[found.start : found.end]
            mention = Mention(found.start, found.end, text, found.matches, scores[found])
            mentions.setdefault(found.matches, mention)
        asides = [
            Mention(found.start, found.end, text, found.matches, 0.0)
            for found in candidates
            if kept and not any(_overlap(found.span, other.span) for other in kept)
            if (text := question[found.start : found.end]).lower() not in FUNCTION
            if found.matches[0].how in AS_NAMED or len(found.span) > 1
            if stem(text.lower()) not in index.schema
        ]
        return Linking(
            tuple(mentions.values()),
            tuple(dict.fromkeys(unknown)),
            tuple(dict.fromkeys(near)),
            tuple(asides),
        )

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.graph, self._folder)


def _choose(question: Question, candidates: list[Candidate]) -> dict[Candidate, float]:
    """Score the plausible candidates that no overlapping one clearly beats, best first."""
    named = [
        found.span
        for found in candidates
        if found.matches[0].how != "partial" and name_evidence(question, found.span) >= SURE
    ]
    # The second round no longer counts pieces of longer names as names.
    for _ in range(2):
        scores = {
            found: mention_evidence(
                question, found, [span for span in named if not _overlap(span, found.span)]
            )
            for found in candidates
        }
        named = [found.span for found in candidates if scores[found] > 0 and found.span in named]
    chosen: dict[Candidate, float] = {}
    for found, score in sorted(scores.items(), key=lambda item: (-item[1], -len(item[0].span))):
        if score > 0 and not any(
            _overlap(other.span, found.span)
            and (better - score >= _DOUBT or _terms(found) <= _terms(other))
            for other, better in chosen.items()
        ):
            chosen[found] = score
    return chosen


def _unknown(question: Question, known: Iterable[Candidate]) -> dict[range, float]:
    """Score the plausible names that lie outside the known ones, best first."""
    taken = {place for found in known for place in found.span}
    scores = [(span, name_evidence(question, span)) for span in unknown_spans(question, taken)]
    return {span: score for span, score in sorted(scores, key=lambda item: -item[1]) if score > 0}


def _is_quantity(question: Question, span: range) -> bool:
    return all(word.isdigit() or word in WORDING for word in map(question.folded, span))


def _terms(found: Candidate) -> set[Term]:
    return {match.term for match in found.matches}


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop
