"""Send a question to the cheapest search that can express it and is sure of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llmkg.graph.facts import Value
from llmkg.graph.protocol import Graph
from llmkg.qa import topics as paths
from llmkg.qa.drafting import proposing
from llmkg.qa.drafting.amounts import overlap, overlaps
from llmkg.qa.drafting.cues import Cue
from llmkg.qa.drafting.drafter import Drafter
from llmkg.qa.drafting.parser import Parser
from llmkg.qa.drafting.parts import Parts
from llmkg.qa.method import Find, Topic
from llmkg.qa.proposal import NO_PLAN, Proposal

MAX_TOPICS = 2  # Each alternative costs a search.
SECOND_TRY = 0.8  # The confidence that a query needs where a path was refused.
_BEYOND_PATHS: set[Cue] = {
    "not", "rank", "average", "sum", "compare", "spelling", "each", "share", "gap", "whether",
    "or", "and", "columns", "detail",
}  # fmt: skip


@dataclass(frozen=True)
class Planner:
    graph: Graph
    parser: Parser
    search: Find
    drafter: Drafter | None = None
    quick: Sequence[Find] = ()  # Each answers only when it is sure.
    recalled: Find | None = None  # It knows some wordings, whatever they seem to ask for.

    def propose(self, parts: Parts) -> Proposal:
        topics = self.topics(parts)
        plain = self.is_plain(parts, topics)
        if self.drafter and (known := self.drafter.recalled(parts)):
            return proposing.propose(self.graph, parts, known, 0)
        if self.recalled and not (sure := self._follow(self.recalled, parts, topics)).doubt:
            return sure
        for find in self.quick if plain else ():
            if not ((sure := self._follow(find, parts, topics)).doubt or sure.conditions):
                return sure
        # "Is it red or blue?" only asks for a colour.
        alternatives = parts.cues & _BEYOND_PATHS == {"whether", "or"}
        if not (plain or (topics and alternatives)):
            return self._draft(parts)
        followed = self._follow(self.search, parts, topics)
        if alternatives:
            return self._draft(parts) if followed.doubt else followed
        if followed.conditions:
            return self._draft(replace(parts, required=[*parts.required, *followed.conditions]))
        least = self.drafter.sure_path if self.drafter else 0
        unsure = followed.confidence < least and self.parser.kinds.types
        if unsure or (followed.doubt and self.may_need_more(parts)):
            return _better(followed, self._draft(parts, only_hope=False))
        return followed

    def topics(self, parts: Parts) -> list[Topic]:
        """List the names that a path could start from and leave nothing out."""
        each = paths.topics(self.graph, parts.question, parts.mentions)[
            : MAX_TOPICS * (not parts.among)
        ]
        return [t for t in each if all(overlap(t.span, span) for span in parts.required)]

    def is_plain(self, parts: Parts, topics: Sequence[Topic]) -> bool:
        """An amount is compared with, unless it plainly names an entity, as in "order 17"."""
        if any(not amount.in_words for amount in parts.amounts) and (
            "bound" in parts.cues or not all(isinstance(t.matches[0].term, str) for t in topics)
        ):
            return False
        in_a_text = (t.matches[0] for t in topics if t.matches[0].how == "partial")
        if any(isinstance(match.term, Value) for match in in_a_text):
            return False
        return bool(topics) and not parts.cues & _BEYOND_PATHS

    def may_need_more(self, parts: Parts) -> bool:
        """A faint name may be a word or a second name, and queries know types and qualifiers."""
        spelled = (name.span for name in parts.names if name.is_spelled)
        second = not all(overlaps(span, parts.required) for span in spelled)
        carried = any(each.qualifiers for each in self.parser.profiles.main)
        return not parts.required or second or carried or bool(self.parser.kinds.types)

    def _follow(self, find: Find, parts: Parts, topics: Sequence[Topic]) -> Proposal:
        if searched := [(found, topic) for topic in topics if (found := find(topic))]:
            found, topic = max(searched, key=lambda pair: pair[0].confidence)
            return paths.propose(self.graph, topic, found, parts.names)
        return Proposal(doubt=NO_PLAN)

    def _draft(self, parts: Parts, only_hope: bool = True) -> Proposal:
        if not self.drafter:
            return Proposal(doubt="This preset follows paths from one name, and nothing more.")
        drafts = self.drafter.drafts(parts)
        lacking = not drafts or drafts[0].missed or drafts[0].unused
        if lacking and only_hope and self.drafter.retries:
            drafts = self.drafter.drafts(parts, thorough=True)
        if drafts:
            best = self.drafter.checked(parts, drafts[0])
            return proposing.propose(self.graph, parts, best, self.drafter.threshold)
        return proposing.unexpressed(parts)


def _better(first: Proposal, second: Proposal) -> Proposal:
    return (
        first if second.doubt or second.confidence < max(SECOND_TRY, first.confidence) else second
    )
