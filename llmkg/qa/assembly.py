"""Put together the parts that answer questions, as the settings ask. Each is made when needed."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from llmkg.errors import InputError
from llmkg.folders import digest
from llmkg.graph.english import English
from llmkg.graph.facts import Term
from llmkg.graph.labels import relation_label
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.wording import wording_of
from llmkg.llm.models import Models
from llmkg.llm.protocol import Usage
from llmkg.qa.affinity import Lexicon
from llmkg.qa.answering import Answerer
from llmkg.qa.drafting.drafter import Drafter
from llmkg.qa.drafting.kinds import Kinds
from llmkg.qa.drafting.parser import Parser
from llmkg.qa.drafting.profiles import Profiles
from llmkg.qa.learning.lessons import Lessons
from llmkg.qa.learning.recall import Recall
from llmkg.qa.learning.scorer import Scorer
from llmkg.qa.linking.linker import Linker
from llmkg.qa.method import Find, Found, Topic
from llmkg.qa.planner import Planner
from llmkg.qa.presets import EntitySettings, PlanSettings, load_preset
from llmkg.qa.rephrasing import Splitter, Voting
from llmkg.qa.schema import Schema
from llmkg.qa.search import PlanSearch
from llmkg.qa.teaching.student import student
from llmkg.qa.tog import EntitySearch


class Assembly:
    def __init__(self, graph: Graph, workspace: Path, models: Models, title: str = "") -> None:
        settings = models.settings
        self.graph, self.lessons, self._workspace = graph, Lessons(workspace), workspace
        self._models, self._title = models, title
        self._preset = load_preset(settings.preset, settings.no_llm)
        self.asker = models.asker()
        self._planner_at = lru_cache(1)(self._planner)

    @cached_property
    def answerer(self) -> Answerer:
        splits = isinstance(self._preset, PlanSettings) and self._preset.decompose
        return Answerer(
            self.graph,
            Linker(self.graph, self._workspace),
            lambda: self._planner_at(self.lessons.stamp),  # Another process may have learned.
            self.english,
            self._usage,
            Splitter(self.asker) if splits else None,
        )

    @cached_property
    def schema(self) -> Schema:
        prompts = self.asker.prompts
        verdicts = digest(self.asker.model.name, prompts.source("kind"), prompts.source("mutual"))
        path = self._workspace / "schema" / f"{verdicts}.json"
        return Schema(self.graph, self.asker, path, self._models.progress)

    @cached_property
    def search(self) -> PlanSearch:
        """The search over paths, with nothing that was learned."""
        if not isinstance(self._preset, PlanSettings):
            raise InputError("This preset searches entities, and learns nothing. Leave it out.")
        return PlanSearch(self.graph, self.schema, self._parser.lexicon, self.asker, self._preset)

    @cached_property
    def english(self) -> English:
        def name(term: Term) -> str:
            [node] = self.graph.nodes([term])
            return node.label if node else str(term)

        def noun(type: str) -> str:
            return relation_label(name(type))

        def kind(step: Step) -> str:
            sense = self.schema.studied.get(step.relation)
            return " or ".join(sense.targets(step.inverse)) if sense else ""

        return English(name, lambda id: wording_of(self.schema.relations[id].label), kind, noun)

    @cached_property
    def _parser(self) -> Parser:
        graph, relations = self.graph, [*self.schema.relations.values()]
        lexicon = Lexicon(relations, self._models.encoder, self._workspace / "schema")
        return Parser(graph, Profiles(graph), Kinds(graph), lexicon, self._title)

    @cached_property
    def _student(self) -> PlanSearch | None:
        return student(self.search, self._workspace, self._models)

    def _planner(self, stamp: int) -> Planner:
        graph, parser, preset = self.graph, self._parser, self._preset
        if isinstance(preset, EntitySettings):
            return Planner(graph, parser, EntitySearch(graph, self.asker, preset).find)
        lessons, weights = self.lessons.read() if preset.learned else ([], b"")
        scorer = Scorer.parse(weights) if weights else None
        recall = Recall(graph, self.schema, parser.lexicon, lessons, scorer)
        search = replace(self.search, hints=recall.hints) if lessons else self.search

        def taught(topic: Topic) -> Found | None:
            pupil = self._student if preset.learned else None
            return replace(pupil, hints=search.hints).find(topic) if pupil else None

        return Planner(
            graph,
            parser,
            Voting(search, self.asker).find if preset.paraphrases else search.find,
            Drafter(parser, self.schema, self.asker, preset, recall),
            [_IfSure(recall.guess, preset.cascade), _IfSure(taught, preset.student)],
            _IfSure(recall.find, preset.cascade),
        )

    def _usage(self) -> Usage:
        searches = [each for each in [vars(self).get("_student")] if each]
        each = [self.asker.model.usage, *(search.asker.model.usage for search in searches)]
        return Usage(sum(usage.calls for usage in each), sum(usage.tokens for usage in each))


@dataclass(frozen=True, slots=True)
class _IfSure:
    find: Find
    least: float

    def __call__(self, topic: Topic) -> Found | None:
        found = self.find(topic)
        return found if found and found.confidence >= self.least else None
