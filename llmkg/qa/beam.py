"""Beam search over sequences of words, with one call to the model for each step."""

from collections.abc import Callable, Mapping, Sequence

from llmkg.llm.protocol import Choice, LanguageModel, Prompt

Words = tuple[str, ...]


def beam_search(
    model: LanguageModel,
    prompt: Prompt,
    priors: Mapping[Words, float],
    rivals: Callable[[Words], Sequence[str]],
    width: int,
    margin: float,
) -> dict[Words, float]:
    """Give the model's log-probability for each sequence that the beam reached.

    A partial sequence is ranked by its probability so far, plus the best prior that it can reach.
    """
    hopes: dict[Words, float] = {}
    branches: dict[Words, list[str]] = {}
    for words in sorted(priors, key=lambda words: -priors[words]):
        for end in range(1, len(words) + 1):
            if words[:end] not in hopes:
                hopes[words[:end]] = priors[words]
                branches.setdefault(words[: end - 1], []).append(words[end - 1])

    def rank(item: tuple[Words, float]) -> float:
        return item[1] + hopes[item[0]]

    beam: dict[Words, float] = {(): 0.0} if priors else {}
    finished: dict[Words, float] = {}
    while beam:
        choices = [
            Choice(branches[words], "".join(words), [*set(rivals(words)) - {*branches[words]}])
            for words in beam
        ]
        longer = {
            (*words, option): beam[words] + score
            for words, scores in zip(beam, model.choose(prompt, choices), strict=True)
            for option, score in zip(branches[words], scores, strict=True)
        }
        finished |= {words: score for words, score in longer.items() if words in priors}
        floor = max(map(rank, (finished | longer).items())) - margin
        hopeful = [item for item in longer.items() if item[0] in branches and rank(item) > floor]
        beam = dict(sorted(hopeful, key=rank, reverse=True)[:width])
    return finished
