"""The English words that ask for an operator."""

import re
from collections.abc import Set
from itertools import takewhile
from typing import Literal

from llmkg.qa.linking.english import FUNCTION

Cue = Literal[
    "not", "rank", "average", "sum", "count", "whether", "compare", "text", "each", "share", "or",
    "and", "all", "gap", "spelling", "detail", "bound",
]  # fmt: skip
_AUXILIARY = "is|are|was|were|do|does|did|has|have|had"
_NO_SUPERLATIVES = (
    "(inter|requ|for|cont|prot|harv|manif|sugg|inv|arr|hon|mod|dig|ing|conqu|qu|gu|ch|cr|pri|temp"
    "|ev|ever|buchar|budap|ern|north|south|mid)(w?est)"
)
_BOUND = re.compile(
    r"\b(at (the )?(least|most)|not? (more|less|fewer|\w+er) than|or (\w+er|more|less|above|below|after|before|over|under)\b|(on|in) or (after|before)|and (above|below|over|under|up)\b)"
)
_BETWEEN = re.compile(r"\bbetween\b.*?\band\b")
_CUES: dict[Cue, str] = {
    "not": r"not|\w+n['\u2019]t|(do|does|did|is|are|was|has|have)nt|no|none|nobody|never|neither|nor"
    r"|without|except|excluding|other than|apart from|aside from|besides|outside|non|lacks?|lacking|missing",
    "rank": rf"most|least|top|bottom|best|worst|first|last|earliest|sort(ed)? by|sorted|rank(ed)?"
    rf"|ordered by(?= [a-z])|(ascend|descend|increas|decreas)ing|alphabetical(ly)?|max|min|maximum"
    rf"|minimum|(?!{_NO_SUPERLATIVES}\b)[a-z]{{3,}}est",
    "average": "average[ds]?|avg|mean|typical(ly)?",
    "sum": "total|sum|summed|combined|altogether|overall|in all|add(ed|s)? up",
    "count": "how many|number of|count|how often",
    "compare": r"than|more|less|fewer|above|below|before|after|since|until|exceed\w*",
    "bound": r"over|under|between|from|up to|within|plus|earlier|later|beyond|past|prior|[<>]",
    "spelling": r"(contain|mention)(s|ing)?|(start|begin|end)\w* (with|in)"
    r"|(with|has|have|having) .{1,40} in (its|their|the|his|her)",
    "text": r"includ\w*|words?|letters?|phrase|named|called",
    "each": r"each|per|breakdown|broken down|break down|grouped"
    r"|(count|counts|number of|total|average|sum)\b.*(?<!ed)(?<!en) by (?!x\b)\w+",
    "share": r"percent(age)?|share of|fraction|proportion",
    "or": "or|either",
    "and": "and|both|but|along with|as well as|with (its|their|his|her)",
    "all": "all|every(one|body|thing)?",
    "gap": r"difference|how (much|many)( \w+)? (more|less|fewer|\w+er(?= .*\bthan))|by how",
}
_TIME_ENDS = (
    "old(er|est)|earl(ier|iest)|first",
    "young(er|est)|new(er|est)|lat(er|est)|last|recent(ly)?",
)
_SIZE_ENDS = (
    "(?<!at )least|less|(few|small|low|cheap|short|light|slow|young)(er|est)|bottom|worst",
    "(?<!at )most|more|(larg|bigg|high|long|tall|heavi|fast|great|old)(er|est)|top|best",
)
_ASKED_FOR = re.compile(
    r"\b(?:which|what|how many|number of|list|name|show|give|find)(?: me)?(?: all| every)?(?: the| our| of (?:the|our|its)| different| distinct|(?: is| was| are| were|'s) the)? ((?:[a-z]+\b ?){1,4})"
)
_WHETHER = re.compile(
    rf"^\W*(?:{_AUXILIARY}|will|can(?! (?:you|u|i)\b))\b(?! you\b)|\b(?:whether|true that|true or false|yes or no|(?:tell me|know|check) if)\b"
)


def cues(question: str, labels: Set[str] = frozenset()) -> set[Cue]:
    """Find the cues in a question, from which its names are gone.

    `labels` are the graph's own words. The "last" of "last name" asks for no ranking.
    """
    text = " ".join(question.lower().split())
    for label in sorted(labels, key=len, reverse=True):
        if " " in label and label in text:
            text = text.replace(label, "it")
    bounded = _BETWEEN.sub("between", _BOUND.sub("than", text))
    found = {cue for cue, words in _CUES.items() if re.search(rf"\b(?:{words})\b", bounded)}
    if "spelling" in found:
        found.add("text")
    return found | {"whether"} if _WHETHER.search(text) else found


def words_for(missed: Set[Cue], question: str) -> list[str]:
    patterns = (rf"\b(?:{_CUES[cue]})\b" if cue in _CUES else _WHETHER for cue in sorted(missed))
    return [found[0] for each in patterns if (found := re.search(each, question.lower()))]


def is_backwards(question: str, form: str | None, higher: bool) -> bool:
    """Tell whether a question plainly wants the other end: the youngest has the highest birth year."""
    ends = _TIME_ENDS if form in ("year", "date") else _SIZE_ENDS
    wants = [bool(re.search(rf"\b(?:{words})\b", question, re.IGNORECASE)) for words in ends]
    return wants[not higher] and not wants[higher]


def asked_for(question: str) -> list[str]:
    """Give the words that name what is wanted, as "rivers" does in "Which long rivers cross X?"."""
    text = question.lower()
    found = _ASKED_FOR.search(text)
    words = [word for word in found[1].split() if not is_cue(word)] if found else []
    return (
        ["date"]
        if re.match(r"\W*when\b", text)
        else [*takewhile(lambda word: word not in FUNCTION, words)][:2]
    )


def asks_who(question: str) -> bool:
    return bool(re.search(r"(^|,)\W*(and )?who", question, re.IGNORECASE))


def is_cue(word: str) -> bool:
    return any(re.fullmatch(words, word) for words in _CUES.values())
