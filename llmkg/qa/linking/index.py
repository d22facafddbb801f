"""The name index: every form of every name by its hash, and what is known of each word."""

from __future__ import annotations

import mmap
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from llmkg.arrays import Arrays, pack, unpack
from llmkg.folders import replacing
from llmkg.graph.facts import Entity, Term, Value
from llmkg.graph.protocol import EXAMPLES, Graph, LiveGraph, largest
from llmkg.qa.linking.english import ARTICLES, stem, words_by_frequency
from llmkg.qa.linking.forms import Form, forms_of
from llmkg.qa.linking.text import is_unspaced, key_of, words_of

if TYPE_CHECKING:
    import polars as pl

FORMAT = 3  # Raise it with any change to the arrays, to `text.py` or to `forms.py`.
MAX_WORDS = 32
_MAX_SHORTENED = 50  # A short form that fits more names than this picks out none of them.
_COLUMNS = ("name", "role", "key", "datatype", "language")


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    role: str
    term: Term


class NameIndex:
    """A graph's names, mapped from a file that is rebuilt whenever it is out of date."""

    def __init__(self, graph: Graph, folder: Path) -> None:
        path, live = folder / "index", graph if isinstance(graph, LiveGraph) else None
        stamp = f"{FORMAT} {unicodedata.unidata_version} {live.edition if live else graph.state}"
        arrays = _stored(path, stamp)
        if arrays is None:
            arrays, uses, nouns = _tabulate(live.names_to_index() if live else graph.names())
            arrays |= _describe_words(uses, nouns, _schema_labels(graph))
            arrays[stamp] = np.empty(0, np.uint8)
            # In a read-only workspace the index stays in memory.
            with suppress(OSError), replacing(path) as draft, draft.open("wb") as file:
                file.writelines(pack(arrays))
            arrays = _stored(path, stamp) or arrays
        self._arrays, self._tables = arrays, [_Table(arrays)]
        self._gone: Collection[tuple[str, Term]] = ()
        self._ranks = {word: rank for rank, word in enumerate(self._list("english"), 1)}
        self.letters = "".join(self._list("letters"))
        self.schema = frozenset(self._list("schema"))
        """The stems of the words in the labels of relations and types."""
        self.nouns = frozenset(self._list("nouns"))
        """English words that follow an article in some name, as personal names do not."""
        self.favoured = frozenset(self._list("favoured"))
        """Other English words that are much commoner in these names than in English."""

    def rank(self, word: str) -> int | None:
        """Give a word's place in English by frequency, or None if it is rare."""
        ranks = (self._ranks.get(word), self._ranks.get(word.removesuffix("s")))
        return min(filter(None, ranks), default=None)

    def inflects(self, word: str) -> bool:
        """Whether a word is an English noun or verb, going by its forms with and without "s"."""
        others = (word + "s", word + "es", word[:-1] + "ies")
        return (word.endswith("s") and word[:-1] in self._ranks) or any(
            other in self._ranks for other in others
        )

    def amended(self, names: pl.DataFrame, gone: Collection[tuple[str, Term]] = ()) -> NameIndex:
        """Give a view with further names, and without some that no longer name their node."""
        view = copy(self)
        arrays, uses, nouns = _tabulate(names)
        view._tables, view._gone = [*self._tables, _Table(arrays)], gone
        view.letters = "".join(sorted({*self.letters, *_letters(uses)}))
        view.nouns = self.nouns | (nouns & self._ranks.keys())
        return view

    def used(self, words: Collection[str]) -> list[str]:
        """Keep the words that occur in some name."""
        found = [np.less(*table.ranges("words", words)) for table in self._tables]
        return [word for word, used in zip(words, np.any(found, axis=0), strict=True) if used]

    def find(self, keys: Sequence[str]) -> dict[str, list[tuple[Form, Name]]]:
        """Give the names that have each key as a form, leaving out keys that have none."""
        found: dict[str, list[tuple[Form, Name]]] = {}
        for table in self._tables:
            for key, hits in table.find(keys):
                found.setdefault(key, []).extend(hit for hit in hits if self._stands(hit[1]))
        return found

    def around(self, key: str, reach: int) -> list[Name]:
        """Give the names on either side of a key in alphabetical order."""
        return [n for table in self._tables for n in table.around(key, reach) if self._stands(n)]

    def _stands(self, name: Name) -> bool:
        return (name.text, name.term) not in self._gone

    def _list(self, name: str) -> list[str]:
        return self._arrays[name].tobytes().decode().split()


class _Table:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def find(self, keys: Sequence[str]) -> Iterator[tuple[str, list[tuple[Form, Name]]]]:
        keys = list(dict.fromkeys(keys))
        first, last = self.ranges("hashes", keys)
        for hit in np.flatnonzero(last > first).tolist():
            forms, rows = (self._arrays[name][first[hit] : last[hit]] for name in ("forms", "rows"))
            names = [
                (form, self._name(row))
                for form in Form
                if form is Form.WHOLE or np.count_nonzero(forms == form) <= _MAX_SHORTENED
                for row in rows[forms == form]
            ]
            yield keys[hit], names

    def around(self, key: str, reach: int) -> list[Name]:
        order = self._arrays["alphabetical"]
        place = bisect_left(order, key, key=lambda row: key_of(words_of(self._name(row).text)))
        return [self._name(row) for row in order[max(place - reach, 0) : place + reach]]

    def ranges(self, table: str, keys: Iterable[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        hashes, wanted = self._arrays[table], _hashes(keys)
        return hashes.searchsorted(wanted, "left"), hashes.searchsorted(wanted, "right")

    def _name(self, row: int) -> Name:
        cell = int(row) * len(_COLUMNS)
        bounds = self._arrays["bounds"][cell : cell + len(_COLUMNS) + 1].tolist()
        text, role, key, datatype, language = (
            self._arrays["cells"][start:end].tobytes().decode() for start, end in pairwise(bounds)
        )
        return Name(text, role, Value(key, datatype, language) if datatype else key)


def _hash(key: str) -> bytes:
    """At 64 bits, a false hit is too unlikely to check for."""
    return blake2b(key.encode(errors="replace"), digest_size=8).digest()


def _hashes(keys: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(_hash, keys)), "<u8")


def _bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def _stored(path: Path, stamp: str) -> Arrays | None:
    """Map the index, unless it is missing, cut short or lacks the array that its stamp names."""
    try:
        with path.open("rb") as file:
            arrays = unpack(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):
        return None
    return arrays if stamp in arrays else None


def _tabulate(names: pl.DataFrame) -> tuple[Arrays, Counter[str], set[str]]:
    """Give the arrays, how often each word is used, and the words that follow an article."""
    import polars as pl

    names = names.select(pl.col(_COLUMNS).cast(pl.String).fill_null(""))
    # An id that is also its node's label adds nothing.
    names = names.sort(pl.col("role") == "id", maintain_order=True).unique(
        ["name", "key", "datatype", "language"], keep="first", maintain_order=True
    )
    hashes, rows, forms = bytearray(), array("I"), array("B")
    keys: list[str | None] = []
    used: list[str] = []
    nouns: set[str] = set()
    for row, (name, role) in enumerate(zip(names["name"], names["role"], strict=True)):
        words = words_of(name)
        if not 0 < len(words) <= MAX_WORDS:
            keys.append(None)
            continue
        keys.append(None if role == "id" else key_of(words))
        for form, form_words in forms_of(name, words, role):
            hashes += _hash(key_of(form_words))
            rows.append(row)
            forms.append(form)
        if role != "id":
            used += words
            if not ARTICLES.isdisjoint(words):
                nouns.update(word for before, word in pairwise(words) if before in ARTICLES)

    table = np.frombuffer(hashes, "<u8")
    order = table.argsort(kind="stable")
    sizes = names.select(pl.all().str.len_bytes()).to_numpy().ravel()
    alphabetical = pl.DataFrame({"key": keys}, {"key": pl.String}).with_row_index().drop_nulls()
    uses = Counter(used)
    arrays = {
        "hashes": table[order],
        "rows": np.asarray(rows)[order],
        "forms": np.asarray(forms)[order],
        "cells": _bytes(names.select(pl.concat_str(pl.all()).str.join()).item()),
        "bounds": np.concatenate([[0], sizes.cumsum(dtype=np.int64)]),
        "alphabetical": alphabetical.sort("key", "index")["index"].to_numpy(),
        "words": np.sort(_hashes(uses)),
    }
    return arrays, uses, nouns


def _letters(uses: Iterable[str]) -> set[str]:
    letters = Counter("".join(word for word in uses if not (word.isascii() or is_unspaced(word))))
    return {*ascii_lowercase, *dict(letters.most_common(40))}


def _describe_words(uses: Counter[str], nouns: set[str], schema: Iterable[str]) -> Arrays:
    english, total = words_by_frequency(), uses.total()
    lists: dict[str, Iterable[str]] = {
        "english": english,
        "letters": sorted(_letters(uses)),
        "schema": sorted({stem(word) for label in schema for word in words_of(label)}),
        "nouns": sorted(nouns.intersection(english)),
        # By Zipf's law, the word of rank r makes up about 0.1 / r of English text.
        "favoured": (
            word
            for rank, word in enumerate(english, 1)
            if uses[word] * rank > 0.2 * total and word not in nouns
        ),
    }
    return {name: _bytes(" ".join(words)) for name, words in lists.items()}


def _schema_labels(graph: Graph) -> list[str]:
    """List the labels of the relations, and of the types found at their ends."""
    relations = graph.relations()
    types = sorted(
        {
            kind
            for relation in largest(relations)
            for fact in graph.sample(relation.id, EXAMPLES)
            for node in (fact.head, fact.tail)
            if isinstance(node, Entity)
            for kind in node.types
        }
    )
    return [relation.label for relation in relations] + [
        node.label if node else kind.rsplit("/", 1)[-1]
        for kind, node in zip(types, graph.nodes(types), strict=True)
    ]
