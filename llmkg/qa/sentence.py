"""Word an answer as a sentence. The model can only rearrange the question around the answer."""

import re

from llmkg.llm.asking import Asker
from llmkg.qa.answer import Answer, cell_text, listed

_TOKENS = 48
_LINKING = "the a an is are was were has have had there of in on at by for from to with as that"
_ASKING = frozenset(["who", "whom", "what", "which", "where", "when", "how"])


def sentence(answer: Answer, asker: Asker | None) -> str:
    if answer.status != "answered":
        return answer.reason or ""
    if isinstance(answer.value, bool):
        return f"{cell_text(answer.value).capitalize()}."
    labels = [node.label for node in answer.answers]
    if answer.rows:
        cells = ("; ".join(map(cell_text, row)) for row in answer.rows)
        labels = [f"{label} ({own})" for label, own in zip(labels, cells, strict=True)]
    named = listed(labels) if answer.value is None else cell_text(answer.value)
    several = answer.value is None and len(labels) > 1
    slot = "[A and B]" if several else "[A]" if answer.value is None else "[7]"
    frame = _frame(answer.question, slot, asker) if asker and not answer.rows else ""
    frame = frame or f"The answer{'s are' if several else ' is'} {slot}."
    return "Predicted: " * bool(answer.predicted) + frame.replace(slot, named, 1)


def _frame(question: str, slot: str, asker: Asker) -> str:
    own = {word.strip("?!.,;:") for word in question.split() if "[" not in word} - {""}
    forms = {form for word in own for form in (word, word.lower())} - _ASKING
    endings = {f"{word}{end}" for word in forms if word.islower() for end in ("s", "d", "ed")}
    words = sorted({*forms, *endings, *_LINKING.split()})
    first = "|".join(re.escape(word[0].upper() + word[1:]) for word in words)
    word, hole = f" (?:{'|'.join(map(re.escape, words))})", f" {re.escape(slot)}"
    pattern = rf"(?: (?:{first})(?:{word}){{0,24}})?{hole}(?:{word}){{0,24}}\.\n\n?"
    text = asker.model.generate(
        asker.prompt("sentence", question=question, slot=slot), pattern, _TOKENS
    )
    return text.strip() if re.fullmatch(pattern, text) else ""
