"""Think-on-Graph over plans: the graph offers the readings of a question, and the model picks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llmkg.errors import InputError
from llmkg.graph.plan import Start
from llmkg.graph.protocol import Graph
from llmkg.llm.asking import Asker
from llmkg.llm.protocol import ANY_OTHER, Prompt
from llmkg.qa.affinity import Affinity, Lexicon
from llmkg.qa.beam import Bounds, Fork, Option, Words, beam_search, word_by_word
from llmkg.qa.drafting.cues import asked_for
from llmkg.qa.judge import Finalist, Judge
from llmkg.qa.linking.english import stem
from llmkg.qa.linking.mentions import Match
from llmkg.qa.method import Found, Topic
from llmkg.qa.presets import PlanSettings
from llmkg.qa.readings import (
    COUNT,
    END,
    KEEPING,
    UNSUPPORTED,
    Hop,
    Reading,
    hops_of,
    readings,
)
from llmkg.qa.retrieval import Paths, explore, shortlist
from llmkg.qa.schema import Schema, Sense
from llmkg.qa.signals import Evidence, Signals, weighed

NAMED = 0.65  # From this similarity, a word of the question names a type.
RESERVED = 400  # Tokens of the context that are left for the question and its options.


@dataclass(frozen=True, slots=True)
class PlanSearch:
    graph: Graph
    schema: Schema
    lexicon: Lexicon
    asker: Asker
    settings: PlanSettings
    hints: Callable[[str], Callable[[Reading], float]] | None = None  # What examples have taught.

    @property
    def judge(self) -> Judge:
        return Judge(self.graph, self.asker, self.settings)

    def find(self, topic: Topic) -> Found | None:
        return self.decided(topic, self.finalists(topic.masked, topic.matches))

    def decided(self, topic: Topic, finalists: Sequence[Finalist]) -> Found | None:
        if not finalists:
            return None
        start = Start(tuple(match.term for match in topic.matches))
        best = self.judge.decide(topic.masked, finalists, start)[0]
        confidence = self.judge.confidence(best)
        trusted = confidence >= self.settings.threshold
        return Found(best.reading.plan, confidence, trusted, best.reading.said)

    def finalists(self, question: str, matches: Sequence[Match]) -> list[Finalist]:
        """Rank the readings of a question in which "X" stands for the matches."""
        settings, terms = self.settings, [match.term for match in matches]
        affinity = self.lexicon.compare(question)
        paths = explore(self.graph, terms, affinity, settings.depth, settings.explored)
        senses, shown = self._relations_in_play(paths, affinity)
        start_kinds = self._start_kinds(matches, paths, senses)
        every_kind = {kind for sense in senses.values() for kind in (*sense.heads, *sense.tails)}
        kinds = affinity.of_kinds(sorted({*every_kind, *start_kinds}))
        types = self.schema.types
        named = {kind: types[kind] for kind in kinds if kind in types and kinds[kind].max() > NAMED}
        hops = [hop for sense in senses.values() for hop in hops_of(sense, named)]

        own_steps = self.graph.next_steps([Start((term,)) for term in terms])
        names = {
            step: match.score - matches[0].score
            for match, steps in reversed([*zip(matches, own_steps, strict=True)])
            for step in steps
        }
        asked = {stem(noun) for noun in asked_for(question, False)[-1:]}
        wanted = {kind for kind in named if stem(kind.split()[-1].lower()) in asked}
        evidence = Evidence(affinity, kinds, names, wanted, self.hints and self.hints(question))
        every = [*readings(paths, hops, start_kinds)]
        options = [Option(r.words, self._prior(evidence.for_ranking(r)), r) for r in every]

        prompt = self.asker.prompt("path", question=question, kinds=start_kinds)
        whole = len(senses) == len(self.schema.relations)
        prompt = (
            Prompt((*prompt.shared, shown), prompt.text)
            if whole
            else Prompt(prompt.shared, shown + prompt.text)
        )
        fork: Fork[Reading] = word_by_word(_rivals(hops))
        bounds = Bounds(settings.width, settings.margin)

        def searched(options: Sequence[Option[Reading]], **more: float) -> list[Finalist]:
            return [
                Finalist(
                    reading,
                    evidence.for_ranking(reading) | {"model": sum(said.scores), **more},
                    evidence.for_confidence(reading, start_kinds) | {"model": sum(said.scores)},
                )
                for said in beam_search(self.asker.model, prompt, options, fork, bounds)
                if (reading := said.meaning)
            ]

        finalists = self.judge.ranked(searched(options))
        # Where the fact that is asked for is missing, a longer path leads to somebody else's.
        direct = [
            option
            for option, reading in zip(options, every, strict=True)
            if finalists and reading.empty and finalists[0].reading.goes_round(reading)
        ]
        rivals = self.judge.ranked(searched(direct, bypassed=1.0)) if direct else []
        if not rivals or self.judge.score(rivals[0]) <= self.judge.score(finalists[0]):
            return finalists
        own = rivals[0].reading
        others = [f for f in finalists if f.reading != own and not f.reading.goes_round(own)]
        return self.judge.ranked([rivals[0], *others])

    def _prior(self, signals: Signals) -> float:
        return weighed(signals, self.settings.score) / self.settings.score["model"]

    def _relations_in_play(self, paths: Paths, affinity: Affinity) -> tuple[dict[str, Sense], str]:
        """Give the relations to offer and their text, which is counted to fit the context."""
        model, prompts = self.asker.model, self.asker.prompts
        room = model.context - model.count_tokens(prompts.render("path", "instructions")) - RESERVED
        ids = list(self.schema.relations)
        size = self.settings.shortlist
        if len(ids) > self.settings.whole_schema:
            ids = shortlist(paths, affinity, size)
        while ids:
            senses = self.schema.senses(ids)
            ordered = sorted(senses.values(), key=lambda sense: (sense.heads, sense.label))
            if model.count_tokens(text := prompts.render("path", "schema", senses=ordered)) <= room:
                return senses, text
            ids = shortlist(paths, affinity, min(size, len(ids) * 3 // 4))
        raise InputError(f"A context of {model.context:,} tokens is too short. Use another model.")

    def _start_kinds(
        self, matches: Sequence[Match], paths: Paths, senses: dict[str, Sense]
    ) -> list[str]:
        nodes = self.graph.nodes([match.term for match in matches])
        ends = Counter(
            kind
            for step in paths[()]
            if (sense := senses.get(step.relation))
            for kind in sense.sources(step.inverse)
        )
        own = {kind for node in nodes if node for kind in self.schema.type_kinds(node)}
        kinds = [kind for kind, _ in ends.most_common()]
        return ([kind for kind in kinds if kind in own] or sorted(own) or kinds or ["thing"])[:2]


def _rivals(hops: Sequence[Hop]) -> Callable[[Words], list[str]]:
    """Give what else the model could say at each point, whether or not the graph has it."""
    kinds = {hop.words[0] for hop in hops}
    openings = [*kinds, f" the {ANY_OTHER}", COUNT, UNSUPPORTED]
    labels = [*{hop.words[1] for hop in hops}, ANY_OTHER]

    def rivals(words: Words) -> list[str]:
        if words and words[-1] in kinds:
            return labels
        repeats = len(words) > 3 and words[-1].rpartition('"')[0] == words[-3].rpartition('"')[0]
        return [*openings, *[KEEPING] * repeats, END]

    return rivals
