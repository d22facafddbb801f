"""Have a language model propose rules, judge them and word them (ChatRule)."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from llmkg.graph.numbered import Numbered
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import short
from llmkg.llm.protocol import Prompt, generate_each
from llmkg.progress import Progress
from llmkg.rules.atoms import Atom, UnsupportedError, Variable, X, Y, atoms_of, rule_of
from llmkg.rules.book import chain_rule
from llmkg.rules.mining import blocks
from llmkg.rules.naming import Names
from llmkg.rules.paths import joining
from llmkg.rules.presets import Consulting
from llmkg.rules.rule import LONGEST, Rule

_AT_ONCE = 16
_VOCABULARY = 250  # Relations, the largest first.
_FOR_A_RULE, _FOR_A_SENTENCE = 48, 40  # Tokens.
_TOLD = 400  # Characters of a rule.


@dataclass(frozen=True)
class ChatRule:
    names: Names
    asker: Asker
    settings: Consulting
    deadline: float
    progress: Progress

    @property
    def graph(self) -> Numbered:
        return self.names.graph

    def proposals(self) -> list[Rule]:
        """Every line that the model can write is a chain over the graph's own relations."""
        asked = [(id, prompt) for id in self._words for prompt in self._prompts(id)]
        word = f"(?:{'|'.join(self._words.values())})"
        paths = map(pairwise, ("XY", "XAY", "XABY"))
        lines = (", ".join(rf"{word}\((?:{a}, {b}|{b}, {a})\)" for a, b in own) for own in paths)
        pattern, rules = rf"(?:- (?:{'|'.join(lines)})\n){{{self.settings.rules}}}", list[Rule]()
        for first in self._batches("Asking for rules", len(asked)):
            heads, prompts = zip(*asked[first : first + _AT_ONCE], strict=True)
            texts = generate_each(
                self.asker.model, prompts, pattern, _FOR_A_RULE * self.settings.rules
            )
            rules += [rule for pair in zip(heads, texts, strict=True) for rule in self._read(*pair)]
        return [*dict.fromkeys(rules)]

    def plausibilities(self, sentences: Sequence[str]) -> list[float]:
        """Judge as many as there is time for."""
        verdicts = [
            self.asker.among("plausible", ["sensible", "coincidence"], rule=sentence[:_TOLD])
            for first in self._batches("Judging rules", len(sentences))
            for sentence in sentences[first : first + _AT_ONCE]
        ]
        return [float(expit(sensible - coincidence)) for sensible, coincidence in verdicts]

    def wordings(self, sentences: Sequence[str]) -> list[str]:
        """Word as many as there is time for. One that does not come to its end is left empty."""
        prompts = [self.asker.prompt("reword", rule=sentence[:_TOLD]) for sentence in sentences]
        return [
            text.strip() * text.endswith("\n")
            for first in self._batches("Wording rules", len(prompts))
            for text in generate_each(
                self.asker.model,
                prompts[first : first + _AT_ONCE],
                r" [^\n]{1,300}\n",
                _FOR_A_SENTENCE,
            )
        ]

    def _batches(self, stage: str, count: int) -> Iterator[int]:
        for first in range(0, count, _AT_ONCE):
            if time.monotonic() < self.deadline:
                self.progress(f"{stage}: {first:,} of {count:,}")
                yield first

    @cached_property
    def _words(self) -> dict[str, str]:
        """Each relation's name in a prompt: unique, and with nothing that a pattern would read."""
        words: dict[str, str] = {}
        for number in np.argsort(-self.graph.sizes, kind="stable")[:_VOCABULARY].tolist():
            id = self.graph.relations[number]
            word = short(re.sub(r"[\W_]+", " ", self.names.of_relation(id))) or "relation"
            while word in words.values():
                word += f" {number}"
            words[id] = word
        return words

    @cached_property
    def _shared(self) -> str:
        model, render = self.asker.model, self.asker.prompts.render
        whole = render("chatrule", "instructions", relations=self._words.values())
        fits = 2 * model.count_tokens(whole) < model.context
        return whole if fits else render("chatrule", "instructions", relations=())

    def _prompts(self, id: str) -> list[Prompt]:
        """A path is drawn as often as it joins the relation's facts."""
        graph, settings, model = self.graph, self.settings, self.asker.model
        random = np.random.default_rng(relation := graph.relations.index(id))
        facts = random.permutation(graph.facts[graph.facts[:, 1] == relation])[: settings.facts]
        hits = Counter[str]()
        for block in blocks(facts):
            bodies, bits = joining(graph.edges, block[:, 0].copy(), block[:, 2].copy(), LONGEST)
            counts = np.bitwise_count(bits)
            for place in np.argsort(-counts.astype(int), kind="stable")[: 20 * settings.paths]:
                rule = chain_rule(graph, 2 * relation, bodies[place].tolist())
                if rule.body != (rule.head,) and all(s.relation in self._words for s in rule.body):
                    hits[self._written(rule)] += int(counts[place])
        paths, shares = [*hits], np.array([*hits.values()], float)
        room = model.context - model.count_tokens(self._shared) - _FOR_A_RULE * (settings.rules + 1)
        size = max(0, min(settings.paths, len(paths), room // _FOR_A_RULE))
        drawn = (
            sorted(random.choice(len(paths), size, False, shares / shares.sum())) if size else []
            for _ in range(settings.calls)
        )
        values = ({"head": self._words[id], "paths": [paths[n] for n in own]} for own in drawn)
        texts = dict.fromkeys(
            self.asker.prompts.render("chatrule", "question", **v) for v in values
        )
        return [Prompt((self._shared,), text) for text in texts]

    def _written(self, rule: Rule) -> str:
        atoms = (
            (self._words[r], *(getattr(end, "name", "") for end in ends))
            for r, *ends in atoms_of(rule)[0]
        )
        return ", ".join("{}({}, {})".format(*atom) for atom in atoms)

    def _read(self, head: str, text: str) -> Iterator[Rule]:
        ids = {word: id for id, word in self._words.items()}
        for line in text.split("\n")[:-1]:
            atoms = re.findall(r"[-,] ([\w ]+)\((\w), (\w)\)", line)
            with suppress(UnsupportedError, KeyError):  # A server may ignore the pattern.
                body = [Atom(ids[word], Variable(a), Variable(b)) for word, a, b in atoms]
                yield rule_of(body, Atom(head, X, Y))
