"""The teacher's wordings of a graph's plans, which cost too much to ask for twice."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from llmkg.folders import replacing
from llmkg.qa.method import PLACEHOLDER
from llmkg.qa.readings import Hop, Reading

FORMAT = 1
STRANGERS = "lacking ()"  # The entry of what every kind of thing lacks.
NAME = re.compile(rf"\b{PLACEHOLDER}\b")
HELD = slice(2, None, 5)  # The places in a list that are kept from training.


@dataclass(frozen=True, slots=True)
class Wordings:
    nouns: tuple[str, ...] = ()  # For what is reached: "maker".
    phrases: tuple[str, ...] = ()  # "the firm that built X"
    questions: tuple[str, ...] = ()  # "who makes X"

    def __len__(self) -> int:
        return len(self.nouns) + len(self.phrases) + len(self.questions)


Phrasebook = dict[str, Wordings]


def entry(reading: Reading, kind: str = "") -> str:
    """Name a reading's entry or, if it has no hops, that of what a kind of thing lacks."""
    hops = [f"{'~' * hop.inverse}{hop.sense.id} ({hop.kind})" for hop in reading.hops]
    return " > ".join(hops) or f"lacking ({kind})"


def is_lacking(name: str) -> bool:
    return name.startswith(STRANGERS[:-1])


def names_a_role(hop: Hop) -> bool:
    """Tell whether its nouns name the relation, as "maker" does, and not just a kind of thing."""
    return not hop.inverse or hop.sense.two_way


def split(book: Phrasebook) -> tuple[Phrasebook, Phrasebook]:
    """Give the wordings to train on, and those to ask the held-out questions in."""
    taught, held = Phrasebook(), Phrasebook()
    for name, own in book.items():
        # A long plan's few questions teach little, and are the most natural test.
        questions = own.questions[HELD] if own.nouns or own.phrases else own.questions
        phrases, nouns = own.phrases[HELD], own.nouns[HELD] if is_lacking(name) else ()
        held[name] = Wordings(nouns or own.nouns, phrases or own.phrases, questions)
        taught[name] = Wordings(
            _without(own.nouns, nouns),
            _without(own.phrases, phrases),
            _without(own.questions, questions),
        )
    return taught, held


def _without(texts: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text for text in texts if text not in others)


def read(path: Path) -> Phrasebook:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {
            name: Wordings(**{form: tuple(texts) for form, texts in own.items()})
            for name, own in json.loads(path.read_bytes()).items()
        }
    return {}


def write(book: Phrasebook, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({name: asdict(own) for name, own in book.items()}, indent=1))
