"""Read a question as following on from the answer before it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from llmkg.graph.facts import Entity, Node, term_of
from llmkg.graph.plan import Count, Nodes, Start, Table
from llmkg.qa.answer import Answer
from llmkg.qa.drafting.amounts import amounts, overlap
from llmkg.qa.linking.english import FUNCTION, plural
from llmkg.qa.linking.linker import SURE, Linker
from llmkg.qa.linking.mentions import Linking, Match, Mention
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.schema import type_labels

_OPENING = re.compile(r"^\W*((and|ok(ay)?|so|now|then|also)\b\W*)+", re.IGNORECASE)
_INSTEAD = re.compile(
    r"((what|how) about |same for )?((in|for|from|of|at) )?(.+?)\W*", re.IGNORECASE
)
_PRONOUN = re.compile(
    r"\b(?:(?P<pointing>th[eo]se|th(?:at|is) one)|(?P<person>he|she|him)|they|them|it(?! true)"
    r"|(?<!are )(?<!is )(?<!were )there(?=\W*$)"
    r"|(?P<owning>(?<!than )(?:their|its|his|her(?= \w)))|her)\b",
    re.IGNORECASE,
)
_AMONG = re.compile(
    r"(?:(?:which|who|(?P<count>how many))(?: ones?)? (?:of|among) (?:them|th[eo]se)"
    r"|which (?P<one>ones?)(?! of))\b",
    re.IGNORECASE,
)
_PLURALS = ("they", "them", "their", "those", "these")
_SHOWN = 20  # Of an earlier answer's nodes, to find out where steps lead from them.


class Meaning(NamedTuple):
    question: str
    linking: Linking
    before: Answer | None  # What it refers to.


def in_context(question: str, after: Answer | None, linker: Linker) -> Iterator[Meaning]:
    """List what a question may mean, the likeliest first, each with its names."""
    linking = linker.link(question)
    opening = _OPENING.match(question)
    start = opening.end() if opening else 0
    if after and (narrowing := _narrowing(question[start:], after, linking, linker)):
        yield narrowing
    elif (
        after and (pronoun := _referring(question, start, linking)) and (sets := _referents(after))
    ):
        before = question[start : pronoun.start()]
        owned = "'s" * bool(pronoun["owning"])
        meant = f"{before}{PLACEHOLDER}{owned}{question[pronoun.end() :]}"
        several = pronoun[0].lower() in _PLURALS and after.answers[1:]
        for nodes, examples in (
            sets[:1] if several and isinstance(after.answers[0], Entity) else sets
        ):
            yield Meaning(
                meant, _with_referent(linker.link(meant), len(before), nodes, examples), after
            )
    elif after and (meant := _swapped(question[start:], bool(opening), after, linker)):
        yield from in_context(meant, after.before, linker)
    else:
        yield Meaning(question, linking, None)


def _narrowing(question: str, after: Answer, linking: Linking, linker: Linker) -> Meaning | None:
    """Read "Which of those are red?" as "Which cars are red?", among the last answers.

    A model writes a far better query for that than for a question about a stand-in.
    """
    found, sets = _AMONG.match(question), _referents(after)
    if not (found and sets and sets[0][1][1:] and isinstance(sets[0][1][0], Entity)):
        return None
    if found["one"] and any(each.score >= SURE for each in linking.mentions):
        return None  # "Which one is older, Ana or Bo?" brings its own.
    each = [{*type_labels(linker.graph, node).values()} for node in sets[0][1]]
    noun = min(set.intersection(*each), default="thing")
    noun = noun if found["one"] == "one" else plural(noun)
    meant = f"{'How many' if found['count'] else 'Which'} {noun}{question[found.end() :]}"
    return Meaning(meant, replace(linker.link(meant), among=_mention(0, 0, *sets[0])), after)


def _referring(question: str, start: int, linking: Linking) -> re.Match[str] | None:
    """Find a pronoun that nothing in the question itself could stand behind."""
    names = [mention for mention in linking.mentions if mention.score >= SURE]
    for pronoun in _PRONOUN.finditer(question, start):
        if not any(overlap(range(*pronoun.span()), name.span) for name in names):
            said = re.findall(r"\w+", question[start : pronoun.start()].lower())
            after_name = any(name.start < pronoun.start() for name in names)
            early = pronoun["person"] or sum(word not in FUNCTION for word in said) <= 1
            if pronoun["pointing"] or (early and not after_name):
                return pronoun
    return None


def _referents(after: Answer) -> list[tuple[Nodes, Sequence[Node]]]:
    """A pronoun stands for the things that were found or else, as after a date, for the name."""
    plan = after.program.source if isinstance(after.program, Count | Table) else after.program
    found = [(plan, after.answers[:_SHOWN])] if isinstance(plan, Nodes) and after.answers else []
    named: list[tuple[Nodes, Sequence[Node]]] = [
        (Start((link.node.id,)), [link.node])
        for link in after.linked
        if isinstance(link.node, Entity)
    ]
    named = named[:1] or (_referents(after.before)[:1] if after.before else [])
    return [*found, *named] if found and isinstance(after.answers[0], Entity) else [*named, *found]


def _mention(start: int, end: int, nodes: Nodes, examples: Sequence[Node]) -> Mention:
    matches = tuple(Match(term_of(node), node.label, "earlier", 0.0) for node in examples)
    return Mention(start, end, PLACEHOLDER, matches, SURE, nodes)


def _with_referent(linking: Linking, at: int, nodes: Nodes, examples: Sequence[Node]) -> Linking:
    own = _mention(at, at + len(PLACEHOLDER), nodes, examples)
    others = [each for each in linking.mentions if not overlap(each.span, own.span)]
    return replace(
        linking,
        mentions=(own, *(each for each in others if each.score >= SURE)),
        asides=(*linking.asides, *(each for each in others if each.score < SURE)),
        unknown=tuple(text for text in linking.unknown if text != PLACEHOLDER),
    )


def _swapped(rest: str, opened: bool, after: Answer, linker: Linker) -> str:
    """For "and Bo?" or "what about 2020?", give the last question with that in place."""
    found = _INSTEAD.fullmatch(rest.strip())
    if not found or not (opened or found[1]):
        return ""
    new, last = found[5], after.meant
    if [each.span for each in amounts(new)] == [range(len(new))]:
        olds = [last[each.span.start : each.span.stop] for each in amounts(last)]
    else:
        linking = linker.link(new)
        named = [mention for mention in linking.mentions if mention.text == new]
        if not (named or new in linking.unknown):
            return ""
        [node] = linker.graph.nodes([named[0].matches[0].term]) if named else [None]
        alike = sorted(after.linked, key=lambda link: _types(link.node) != _types(node))
        olds = [link.text for link in alike]
    return last.replace(olds[0], new, 1) if olds else ""


def _types(node: Node | None) -> tuple[str, ...] | None:
    return node.types if isinstance(node, Entity) else None
