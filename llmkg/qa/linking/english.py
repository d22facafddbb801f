"""What the linker knows of English: its closed word classes, and how common each word is."""

import json
import re
from functools import cache
from pathlib import Path

from llmkg.errors import ModelError
from llmkg.llm.encoder import ENCODER


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words("the a an")
PARTICLES = _words("de da di du del della der den des van von la le el al bin ibn y")
BINDERS = ARTICLES | PARTICLES | _words("of s")
"""Words that seldom stand between two separate names."""
MINOR = BINDERS | _words("and or in on at to for from with by as vs t")
"""Words that stay in lower case inside a title."""
DETERMINERS = ARTICLES | _words(
    "which what whose many much same other any all each every some few this these those "
    "his her its their my our your s"
)
"""Words after which a noun says what kind of thing is meant, not which one."""
AUXILIARIES = _words("do does did has have had can could will would shall should may might must")
BEING = _words("is are was were")
FUNCTION = (
    (MINOR - PARTICLES)
    | DETERMINERS
    | AUXILIARIES
    | _words(
        "who whom when where why how that there here i me you he him she it we us they them "
        "am is are was were be been being done not no nor but if so than then also both either "
        "more most less least only ever about above after against among before below between "
        "during into near off out over per since through under until up down via within "
        "without together co re ll ve d m please tell give show list find name named called "
        "describe"
    )
)
LIGHT = _words(
    "get gets got gotten go goes went come comes came take takes took know want need like see pull "
    "thing things everything everyone anyone anything total number different thanks"
)
"""Words that a query need not account for."""
TITLES = _words(
    "mr mrs ms miss dr doctor prof professor sir dame president prime minister chancellor "
    "senator governor mayor chief head chair chairman director manager officer"
)
"""Words that take a capital beside a name without being part of it."""
LEGAL_FORMS = _words("inc incorporated corp corporation co company ltd limited llc plc gmbh ag sa")
CALENDAR = _words(
    "january february march april may june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
WORDING = FUNCTION | TITLES | LEGAL_FORMS | CALENDAR
"""Words that questions use whatever the graph is about."""
MODIFIERS = _words(
    "north south east west northern southern eastern western central upper lower new old great "
    "greater little united non anti"
)
"""Words that make a name another name: South Africa is not Africa."""
SYNONYMS = {
    **dict.fromkeys(("woman", "women", "lady", "ladies", "female", "females"), ("female", "f")),
    **dict.fromkeys(("man", "men", "gentlemen", "male", "males"), ("male", "m")),
}
"""The text encoder finds these words as near to their opposites, or to "gender"."""
_IRREGULAR_PAST = _words(
    "became began born bought brought built came chose drew drove fought found gave got grew held "
    "kept knew led left lost made met paid ran said sang saw sent sold spoke spoken stood taken "
    "taught told took went won written wrote"
)

_ENDING = re.compile(r"(?<=...)(?:ies|ied|(?:ing|ion|er|or|ed|en|e|y)s?|(?<!s)s)$")


def stem(word: str) -> str:
    """Cut a word so that "writers" meets "written". Stems only ever compare with stems."""
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word))


def plural(noun: str) -> str:
    if noun.endswith("s") or noun == "person":
        return "people" if noun == "person" else noun
    return re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(ch|sh|x)$", r"\1e", noun)) + "s"


def is_past(word: str) -> bool:
    return word in _IRREGULAR_PAST or (len(word) > 4 and word.endswith("ed"))


@cache
def words_by_frequency() -> list[str]:
    """List some 20,000 words, commonest first, as the text encoder's vocabulary orders them."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    source = (ENCODER, "tokenizer.json")
    cached = try_to_load_from_cache(*source)
    try:
        path = cached if isinstance(cached, str) else hf_hub_download(*source)
    except OSError as error:
        raise ModelError(
            f"Cannot download the word list of {ENCODER} (0.5 MB): {error}. "
            "Connect to the network once, or copy that model into the Hugging Face cache."
        ) from error
    pieces: dict[str, int] = json.loads(Path(path).read_bytes())["model"]["vocab"]
    return [word for word in sorted(pieces, key=pieces.__getitem__) if word[1:] and word.isalpha()]
