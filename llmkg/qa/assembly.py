"""Put together the parts that answer questions, as the settings ask."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from llmkg.folders import digest
from llmkg.graph.english import English
from llmkg.graph.facts import Term
from llmkg.graph.plan import Step
from llmkg.graph.protocol import Graph
from llmkg.graph.wording import wording_of
from llmkg.llm.asking import Asker
from llmkg.llm.prompts import Prompts
from llmkg.qa.affinity import Lexicon
from llmkg.qa.answering import Reasoner
from llmkg.qa.method import Method
from llmkg.qa.models import Models
from llmkg.qa.presets import EntitySettings, load_preset
from llmkg.qa.schema import Schema
from llmkg.qa.search import PlanSearch
from llmkg.qa.tog import EntitySearch


def reasoner_for(graph: Graph, workspace: Path, models: Models) -> Callable[[], Reasoner]:
    """Check the settings now, and give a function that loads the models when first called."""
    settings, progress = models.settings, models.progress
    preset, prompts = load_preset(settings.preset, settings.no_llm), Prompts(settings.prompts)

    @cache
    def build() -> Reasoner:
        asker = Asker(models.language, prompts)
        verdicts = digest(asker.model.name, prompts.source("kind"), prompts.source("mutual"))
        schema = Schema(graph, asker, workspace / "schema" / f"{verdicts}.json", progress)
        method: Method
        if isinstance(preset, EntitySettings):
            method = EntitySearch(graph, asker, preset)
        else:
            relations = list(schema.relations.values())
            lexicon = Lexicon(relations, models.encoder, workspace / "schema")
            method = PlanSearch(graph, schema, lexicon, asker, preset)
        return Reasoner(method, _english(graph, schema), lambda: asker.model.usage)

    return build


def _english(graph: Graph, schema: Schema) -> English:
    def name(term: Term) -> str:
        [node] = graph.nodes([term])
        return node.label if node else str(term)

    def kind(step: Step) -> str:
        sense = schema.studied.get(step.relation)
        return " or ".join(sense.targets(step.inverse)) if sense else ""

    return English(name, lambda relation: wording_of(schema.relations[relation].label), kind)
