"""The names by which a question can mention a database's nodes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from llmkg.graph.cypher.layout import one_of
from llmkg.graph.cypher.syntax import Parameters, either, identifier
from llmkg.graph.facts import Node, Value
from llmkg.graph.neo4j import scanning
from llmkg.graph.neo4j.queries import READ
from llmkg.graph.neo4j.reading import Reader
from llmkg.graph.neo4j.survey import Survey

_SCHEMA = dict.fromkeys(("name", "role", "key", "datatype", "language"), pl.String)
_LONGEST = 300  # Characters. Nobody types a longer value to name it.
_MOST_WORDS = 12  # In a name that is looked up exactly.
_MOST_SEARCHED = 60  # Words of a question.
_HITS = 60  # Of each search: enough to see that a part of a name fits too many.
_LUCENE = re.compile(r'["\\]')


@dataclass(frozen=True)
class Names:
    reader: Reader
    survey: Survey

    def listed(self, searchable: bool) -> pl.DataFrame:
        """Read the names and, for keys that have no index, note where each node is."""
        reader, tables = self.reader, [_table([])]
        reader.notes.forget_places()
        for some in scanning.nodes(reader, self.survey):
            left_out = () if searchable else self.survey.searched
            kept = [found.node for found, home, _ in some if home.name and home not in left_out]
            values = {value: None for _, _, facts in some for _, value in facts}
            tables.append(_table([*kept, *values]))
            slow = (f for f, home, _ in some if not home.indexed.issuperset(home.key))
            reader.notes.add_places((found.node.id, found.place) for found in slow)
        if reader.layout.loaded:
            tables += map(_table, scanning.stand_ins(reader, self.survey))
        return pl.concat(tables).unique(maintain_order=True)

    def to_index(self) -> pl.DataFrame:
        names = self.listed(searchable=False)
        self.reader.notes.put("indexed", self.survey.edition, self.survey.state)
        return names

    def look_up(self, question: str, scan: bool) -> pl.DataFrame | None:
        changed = self.reader.notes.get("indexed", self.survey.edition) != self.survey.state
        homes = self.reader.layout.homes if changed else list(self.survey.searched)
        if not homes:
            return None
        parameters, phrases = Parameters(), _phrases(question)
        tests = []
        for home in homes:
            if len(home.name) == 1 and home.name[0] in home.indexed:
                named = one_of(f"n.{identifier(home.name[0])}", phrases, parameters.add)
                tests.append(f"{home.test('n')} AND {named}")
        rows = self.reader.read(READ.nodes(either(tests)), parameters) if tests else []
        if scan:
            lowered = {"phrases": sorted({phrase.lower() for phrase in phrases})}
            for home in homes:
                test = (
                    f"{home.test('n')} AND toLower(toStringOrNull({home.name_of('n')})) IN $phrases"
                )
                rows += self.reader.read(READ.nodes(test), lowered)
        if searches := [
            {"index": index, "text": text}
            for index in sorted({*self.survey.searched.values()})
            for text in _searches(question)
        ]:
            rows += self.reader.read(READ.searched(), {"searches": searches, "limit": _HITS})
        return _table({self.reader.entity(row).node: None for (row,) in rows})


def _phrases(question: str) -> list[str]:
    """List the runs of words that could be a name, with and without the marks at their ends."""
    starts = sorted(
        {m.start() for pattern in (r"\w+", r"\S+") for m in re.finditer(pattern, question)}
    )
    ends = sorted({m.end() for m in re.finditer(r"\w+|\S", question)})
    typed = {
        question[start:end]
        for start in starts
        for end in [end for end in ends if end > start][:_MOST_WORDS]
    }
    return sorted({*typed, *(phrase.title() for phrase in typed)})


def _searches(question: str) -> list[str]:
    """Give Lucene only quoted text and plain lower-case words, so that nothing is syntax."""
    words = re.findall(r"\w+", question.lower())[:_MOST_SEARCHED]
    near = [f"{word} {word}~{1 + (len(word) > 4)}" if len(word) > 3 else word for word in words]
    pieces = question.split()[:_MOST_SEARCHED]
    quoted = ['"' + _LUCENE.sub(r"\\\g<0>", piece) + '"' for piece in pieces]
    pairs = [f"+({one}) +({other})" for one, other in pairwise(near)]
    return [*filter(None, dict.fromkeys([" ".join(words), *pairs, *quoted, *near]))]


def _table(nodes: Iterable[Node]) -> pl.DataFrame:
    return pl.DataFrame([row for node in nodes for row in _rows(node)], _SCHEMA, orient="row")


def _rows(node: Node) -> Iterator[Sequence[str | None]]:
    if isinstance(node, Value):
        if len(node.text) <= _LONGEST:
            yield node.text, "value", node.text, node.datatype, node.language
        return
    yield node.label, "label", node.id, None, ""
    yield from ((alias, "alias", node.id, None, "") for alias in node.aliases)
    if node.id != node.label:
        yield node.id, "id", node.id, None, ""
    # People give a code without its label. A bare number is too likely an amount.
    label, _, key = node.id.partition(":")
    if label in node.types and key != node.label and not key.isdigit() and key[:1] != "[":
        yield key, "id", node.id, None, ""
