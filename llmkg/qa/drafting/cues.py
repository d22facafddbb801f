"""The English words that ask for an operator."""

import re
from collections.abc import Set
from itertools import takewhile
from typing import Literal

from llmkg.qa.drafting.amounts import NUMBER_WORDS
from llmkg.qa.linking.english import FUNCTION

Cue = Literal[
    "all", "and", "average", "bound", "columns", "compare", "count", "detail", "each", "gap",
    "not", "or", "rank", "share", "spelling", "sum", "text", "whether",
]  # fmt: skip
_NO_SUPERLATIVE = (
    "(inter|requ|for|cont|prot|harv|manif|sugg|inv|arr|hon|mod|dig|conqu|qu|gu|ch|cr|pri|temp"
    "|north|south|mid)w?est"
)
# Their words would pass for a ranking, a denial or an alternative.
_LIMIT = re.compile(
    r"\b(at (the )?(least|most)|not? (more|less|\w+er) than|(on|in) or (after|before)"
    r"|or (more|less|fewer|higher|lower|greater|later|earlier|above|below|after|before|over|under)"
    r"\b(?! [a-z]+er\b)|and (above|below|over|under|up))\b"
)
_BETWEEN = re.compile(r"\bbetween\b(.*?)\band\b")
_CUES: dict[Cue, str] = {
    "all": "all|every(one|body|thing)?",
    "and": "and|both|but|along with|as well as|with (its|their|his|her)",
    "average": "average[ds]?|avg|mean|typical(ly)?",
    "bound": r"over|under|between|from|up to|within|plus|pre|post|earlier|later|beyond|past|prior",
    "columns": "with (its|their|his|her)|and (what|when|where|who(?= \\w+ (it|them)))",
    "compare": r"than|more|less|fewer|above|below|before|after|since|until|exceed\w*",
    "count": "how many|number of|count|how often",
    "each": "each|per|breakdown|broken down|break down|grouped"
    r"|(counts?|number of|total|average|sum)\b.*(?<!ed)(?<!en) by (?!x\b)\w+",
    "gap": r"difference|how (much|many)( \w+)? (more|less|fewer|\w+er(?= .*\bthan))|by how",
    "not": r"not|\w+n['\u2019]t|(do|does|did|is|are|was|has|have)nt|no|none|nobody|never|neither"
    "|nor|without|except|excluding|other than|apart from|aside from|besides|outside|non|lacks?"
    "|lacking|missing",
    "or": "or|either",
    "rank": "most|least|top|bottom|best|worst|first|last|sort(?! of)|sorted|rank(ed)?"
    "|max(imum)?"
    r"|min(imum)?|ordered by(?= (?!x\b))|(ascend|descend|increas|decreas)ing|alphabetical(ly)?"
    rf"|(?!{_NO_SUPERLATIVE}\b)[a-z]{{3,}}est",
    "share": "percent(age)?|share of|fraction|proportion",
    "spelling": r"(contain|mention)(s|ing)?|(start|begin|end)\w* (with|in)"
    "|(with|has|have|having) .{1,40} in (its|their|the|his|her)",
    "sum": "total|sum|summed|combined|altogether|overall|in all|add(ed|s)? up",
    "text": r"includ\w*|words?|letters?|phrase|named|called",
    "whether": r"^(is|are|was|were|do|does|did|has|have|had|will|can)\b(?! (you|u|i)\b)"
    "|whether|true that|true or false|yes or no|(tell me|know|check) if",
}
_PARTS_OF_NAMES = {"first", "last", "middle", "given", "family", "maiden", "nick", "user", "x"}
_EARLY = "old(er|est)|earl(ier|iest)|first(?! name)"
_LATE = "young(er|est)|new(er|est)|lat(er|est)|last(?! name)|recent(ly)?"
_NOUNS = r"((?:[a-z]+\b(?!['\u2019])[ -]?){1,4})"
_GROUPED_BY = re.compile(rf"\b(?:each|per|by) {_NOUNS}")
_ASKED_FOR = re.compile(
    r"(?:\b(?:which|what|how many|number of|list|name|show|give|find)(?: me)?(?: all| every)?"
    rf"(?: of| is| was| are| were|'s)?(?: the| our| different| distinct)? ){_NOUNS}"
)
_OPENING = re.compile(rf"^(?:the |x )?{_NOUNS}")


def cues(question: str, labels: Set[str] = frozenset()) -> set[Cue]:
    """Find the cues in a question, from which its names are gone.

    `labels` are the graph's own words. The "last" of "last name" asks for no ranking.
    """
    text = _plain(question)
    for label in sorted(labels, key=len, reverse=True):
        if " " in label and label in text:
            text = text.replace(label, "it")
    text = _BETWEEN.sub(r"between\1", _LIMIT.sub("than", text))
    found = {cue for cue in _CUES if _search(_CUES[cue], text)}
    found |= {"text"} if "spelling" in found else set()
    return found | {"compare"} if re.search(r"[<>≤≥]=? ?\W?\d", text) else found


def words_for(missed: Set[Cue], question: str) -> list[str]:
    each = (_search(_CUES[cue], _plain(question)) for cue in sorted(missed))
    return [found[0] for found in each if found]


def is_cue(word: str) -> bool:
    return any(re.fullmatch(words, word) for cue, words in _CUES.items() if cue != "whether")


def wants_higher(question: str, form: str | None) -> bool | None:
    """Tell which end of time is meant. Models take the youngest for the lowest birth year."""
    early, late = (bool(_search(words, _plain(question))) for words in (_EARLY, _LATE))
    return late if form in ("year", "date") and early != late else None


def is_included(question: str, amount: range) -> bool:
    """Tell whether a bound is itself allowed. Models take "within 5" for "less than 5"."""
    return bool(re.search(r"(?i)\b(within|up to|at (most|least)) \W?$", question[: amount.start]))


def asked_for(question: str, grouped: bool) -> list[str]:
    """Give the words that name what is wanted, as in "Which *long rivers* cross X?"."""
    if (text := _plain(question)).startswith("when "):
        return ["date"]
    patterns = [_GROUPED_BY] if grouped else [_ASKED_FOR, _OPENING]
    for found in (found for pattern in patterns for found in pattern.finditer(text)):
        words = (word for word in re.findall("[a-z]{2,}", found[1]) if not _is_aside(word))
        if nouns := [*takewhile(lambda word: word not in FUNCTION, words)]:
            return nouns[:2]
    return []


def namings(question: str) -> list[str]:
    """List what a question may call a whole name, as in "whose *trading name* starts with A"."""
    words = re.findall(r"\b([a-z]+) names?\b", _plain(question))
    return [f"{word}_name" for word in words if word not in FUNCTION | _PARTS_OF_NAMES]


def asks_who(question: str) -> bool:
    return bool(re.search(r"(^|, |\b(know|me|us) )who(m|se|'s)?\b", _plain(question)))


def asks_which_of(question: str) -> bool:
    """Tell whether the answer is one of the names, as in "Which is longer, X or X?"."""
    return bool(re.search(r"\b(which|who)\b.*\bx,? or (the )?x\b", _plain(question)))


def asks_if_a(question: str, kind: str) -> bool:
    return bool(_search(rf"x (is |was )?an? {re.escape(kind.lower())}(?=\W*$)", _plain(question)))


def _is_aside(word: str) -> bool:
    """Tell whether a word only comes before a noun, as in "five best paid"."""
    return is_cue(word) or word in NUMBER_WORDS or word in ("paid", "rated", "priced", "selling")


def _plain(question: str) -> str:
    return re.sub(r"^\W+", "", " ".join(question.lower().split()))


def _search(words: str, text: str) -> re.Match[str] | None:
    return re.search(rf"\b(?:{words})\b", text)
