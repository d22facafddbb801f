"""Tell from a label's properties which of them name its nodes, and which identify them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from llmkg.errors import InputError
from llmkg.graph.labels import relation_label
from llmkg.settings import chosen

Names = tuple[str, ...]
_NAMES = ("name", "full name", "display name", "title", "label", "pref label", "rdfs label")
_KEYS = ("id", "uuid", "uid", "guid", "uri", "iri", "key", "code", "number", "no", "nr")
_ALIASES = ("aliases", "alias", "synonyms", "alt label", "alt labels", "alternate names", "aka")
_PARTS = (("first name", "given name", "forename"), ("last name", "family name", "surname"))
# A name with one of these words is that of somebody or something else.
_ANOTHER = re.compile(r"\b(contact|owner|manager|author|parent|file|first|last|middle|job)\b")
_SHORT = 120  # Characters.
_MOST_PARTS = 4
_LISTED = 20  # Candidates in an error, nearest first.


@dataclass(frozen=True, slots=True)
class Column:
    """A property over a sample of nodes, in shares of them."""

    filled: float
    distinct: float
    is_text: bool
    longest: int
    is_amount: bool = False


@dataclass(frozen=True, slots=True)
class Chosen:
    """The user's choice, as `title` or `Person=first+last,Film=title`."""

    setting: str
    text: str

    def of(self, label: str, columns: Mapping[str, object]) -> Names:
        entries = self._entries
        properties = entries.get(label) or entries.get(None, ())
        if all(name in columns for name in properties):
            return properties
        if label in entries:
            self._require(properties, [*columns], f"the properties of {label}")
        return ()

    def check(self, labels: Sequence[str], keys: Sequence[str]) -> None:
        for label, properties in self._entries.items():
            self._require([label] if label else [], labels, "the database's labels")
            self._require(properties, keys, "the database's properties")

    def _require(self, names: Sequence[str], known: Sequence[str], what: str) -> None:
        for name in (name for name in names if name not in known):
            nearest = get_close_matches(name, known, _LISTED, cutoff=0)
            listed = ", ".join([*nearest, *["..."] * (len(known) > _LISTED)]) or "it has none"
            raise InputError(f"{self._place}: {name!r} is not among {what}: {listed}.")

    @property
    def _place(self) -> str:
        """Say where it was set: by the environment or the file if they agree, else by an option."""
        text, place = chosen({}).get(self.setting, (None, ""))
        return place if text == self.text else chosen({self.setting: self.text})[self.setting][1]

    @property
    def _entries(self) -> dict[str | None, Names]:
        entries = (entry.rpartition("=") for entry in self.text.split(",") if entry.strip())
        return {
            label.strip() or None: tuple(name.strip() for name in names.split("+"))
            for label, _, names in entries
        }


def name_properties(label: str, columns: Mapping[str, Column]) -> Names:
    """Give nothing where the key has to serve as the name."""
    texts = {name: column for name, column in columns.items() if column.is_text}
    words = {relation_label(name).lower(): name for name in texts if texts[name].filled >= 0.5}
    own = relation_label(label).lower()
    parts = [next((words[word] for word in part if word in words), "") for part in _PARTS]
    for word in (*_NAMES[:3], f"{own} name", "", *_NAMES[3:], f"{own} title", own):
        if not word and all(parts):  # Before `title`, which for a person is a post.
            return tuple(parts)
        if word in words:
            return (words[word],)
    telling = {
        word: name
        for word, name in words.items()
        if texts[name].distinct >= 0.8 and not texts[name].is_amount
    }
    named = [
        word for word in telling if re.search("(name|title|label|term|headline|caption)$", word)
    ]
    if named:
        return (telling[min(named, key=lambda word: (bool(_ANOTHER.search(word)), word))],)
    short = {word: name for word, name in telling.items() if texts[name].longest <= _SHORT}
    others = [name for word, name in short.items() if word.rpartition(" ")[2] not in _KEYS]
    return tuple(others) if len(others) == 1 else ()


def alias_property(columns: Mapping[str, object]) -> str:
    return next((name for name in columns if relation_label(name).lower() in _ALIASES), "")


def key_properties(
    label: str, columns: Mapping[str, Column], name: Names, distinct: Callable[[Names], float]
) -> Names:
    """Give the fewest properties that tell the nodes apart, or as many of them as any can."""
    own = relation_label(label).lower()

    def merit(each: str) -> tuple[bool, float, int, str]:
        word, column = relation_label(each).lower(), columns[each]
        return not (_is_key(word, own) and column.distinct == 1), -column.distinct, len(word), each

    ranked = sorted((each for each in columns if columns[each].longest <= _SHORT), key=merit)
    if ranked and not merit(ranked[0])[0]:
        return (ranked[0],)
    key = name or tuple(ranked[:1])
    share = distinct(key)
    for extra in ranked[: 2 * _MOST_PARTS]:
        if share < 1 and len(key) < _MOST_PARTS and (more := distinct((*key, extra))) > share:
            key, share = (*key, extra), more
    return key


def _is_key(word: str, own: str) -> bool:
    return word.removeprefix(own).strip() in _KEYS
