"""How a relation's label reads as English."""

import re
from dataclasses import dataclass
from typing import Literal

Grammar = Literal["noun", "verb", "state"]
"""As in "the *budget* of A", "A *mentors* B" and "A is *run by* B"."""

_PREPOSITION = "(about|after|against|as|at|by|for|from|in|into|of|on|through|to|under|with)"
# A word in -s is a plural unless it is one of these, or has a verb's suffix.
_PRESENT = re.compile(
    r"""(accept|administer|advise|affect|allow|answer|approve|assist|attack|attend|audit|back|beat
    |bind|block|border|build|buy|call|carrie|catalyse|cause|chair|cite|coache|connect|consume
    |contain|control|cover|create|crosse|defeat|define|deliver|deploy|derive|describe|design
    |develop|direct|distribute|drive|eat|edit|employ|enable|encode|endorse|expose|expresse|extend
    |feed|fixe|flie|follow|found|fund|govern|guard|guide|handle|hate|head|help|hire|hold|host
    |implement|implie|import|include|increase|induce|influence|inherit|inhibit|inspire|invoke|know
    |lead|like|love|maintain|make|manage|manufacture|mention|mentor|monitor|need|offer|oppose|orbit
    |outrank|oversee|own|pay|play|precede|prefer|prescribe|prevent|produce|protect|provide|publishe
    |reache|read|receive|recommend|reduce|reference|replace|represent|require|review|run|sell|send
    |serve|speak|sponsor|store|studie|succeed|supersede|supervise|supplie|support|target|teache|test
    |train|treat|trigger|trust|use|visit|want|watche|write|\w{3,}(i[sz]e|ifie|[lrv]ate))s""",
    re.VERBOSE,
)
_PAST = re.compile(
    r"\w{2,}[^e]ed|bought|built|drew|fought|led|made|met|ran|sang|sold|taught|won|wrote"
)
_PLACED = re.compile(
    r"(affiliated|associated|based|born|buried|connected|educated|headquartered|located|married"
    r"|named|related) "
)


@dataclass(frozen=True, slots=True)
class Wording:
    """How to say a relation."""

    label: str
    grammar: Grammar

    def sentence(self, head: str, tail: str) -> str:
        if self.grammar == "noun":
            return f"{tail} is the {self.label} of {head}"
        return f"{head} {self._predicate} {tail}"

    def phrase(
        self, source: str, inverse: bool, kind: str = "", other: bool = False, active: bool = False
    ) -> str:
        """Describe what one step leads to from `source`.

        A model follows the `active` voice better, but its past tense would mislead a reader.
        """
        the = "the other" if other else "the"
        if self.grammar == "noun" and not inverse:
            return f"{the} {self.label} of {source}"
        subject = f"{the} {kind or 'thing'}"
        if self.grammar == "noun":
            return f"{subject} whose {self.label} is {source}"
        if inverse:
            return f"{subject} that {self._predicate} {source}"
        if active and self.grammar == "state" and (done := re.fullmatch(r"(\w+) by", self.label)):
            return f"{subject} that {'' if done[1].endswith('ed') else 'has '}{done[1]} {source}"
        return f"{subject} that {source} {self._predicate}"

    @property
    def _predicate(self) -> str:
        return self.label if self.grammar == "verb" else f"is {self.label}"


def wording_of(label: str) -> Wording:
    first, _, rest = label.partition(" ")
    if role := re.fullmatch(r"has (?:an? |the )?(.+)", label):
        return Wording(role[1], "noun")
    if first in ("is", "was") and rest:
        return Wording(rest, "state")
    if re.search(f" {_PREPOSITION}$", label):
        present = re.search("[^s]s$", first) and not label.endswith(" of")
        past = _PAST.fullmatch(first) and not (label.endswith(" by") or _PLACED.match(label))
        return Wording(label, "verb" if present or past else "state")
    if re.fullmatch(_PREPOSITION, first) and rest:
        return Wording(label, "state")
    verb = _PRESENT.fullmatch(first) or (_PAST.fullmatch(first) and not rest)
    return Wording(label, "verb" if verb else "noun")
