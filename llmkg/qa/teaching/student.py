"""The taught model that a workspace keeps, as a search."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from llmkg.errors import StoreError
from llmkg.folders import digest, replacing
from llmkg.llm.asking import Asker
from llmkg.llm.models import Models
from llmkg.llm.prompts import Prompts
from llmkg.llm.protocol import LanguageModel
from llmkg.qa.search import PlanSearch
from llmkg.qa.signals import Signals

FORMAT = 1
FOLDER, CARD = "student", "student.json"
_TEMPLATES = {"path": "student", "direction": "student_direction"}


@dataclass(frozen=True, slots=True)
class Card:
    base: str
    adapter: str  # A folder beside the card.
    graph_state: str
    relations: list[str]  # Those that it was taught.
    language: str  # See `language_of`.
    model_weight: float
    confidence: Signals


def student(search: PlanSearch, workspace: Path, models: Models) -> PlanSearch | None:
    """Give the workspace's student of a search, unless it has none that still suits the graph."""
    card = None if models.settings.no_llm else read_card(workspace / FOLDER)
    if not card:
        return None
    if card.language != language_of(search, card.relations):
        models.progress("The graph's relations have changed. To teach them, run: llmkg learn")
        return None
    model = models.local(card.base, str(workspace / FOLDER / card.adapter))
    return led_by(model, search, card.model_weight, card.confidence)


def led_by(
    model: LanguageModel, search: PlanSearch, model_weight: float, confidence: Signals
) -> PlanSearch:
    """Give a search with a student's prompts and weights. It takes no second look."""
    settings = search.settings
    return replace(
        search,
        asker=Asker(model, short_prompts(search)),
        settings=replace(
            settings,
            sure=0.0,
            score=settings.score | {"model": model_weight},
            confidence=dict.fromkeys(settings.confidence, 0.0) | confidence,
        ),
    )


def short_prompts(search: PlanSearch) -> Prompts:
    return search.asker.prompts.instead(**_TEMPLATES)


def language_of(search: PlanSearch, relations: list[str]) -> str:
    """Digest the words that a student knows. Facts may come and go without changing them."""
    schema = search.schema
    labels = sorted((each.id, each.label) for each in schema.relations.values())
    senses = schema.senses(id for id in relations if id in schema.relations).values()
    ends = [(each.id, sorted(each.heads), sorted(each.tails), each.mutual) for each in senses]
    return digest(labels, ends, [*map(search.asker.prompts.source, _TEMPLATES.values())])


def read_card(folder: Path) -> Card | None:
    try:
        fields = json.loads((folder / CARD).read_bytes())
        if (written := fields.pop("format")) > FORMAT:
            raise StoreError(
                f"The student in {folder} has format {written}, and this release reads format "
                f"{FORMAT}. Upgrade llmkg, or delete that folder."
            )
        return Card(**fields)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"{folder / CARD} is damaged. Delete it, or run: llmkg learn") from error


def install(card: Card, folder: Path) -> None:
    """Put a student in use at once, and then delete the adapters before it."""
    with replacing(folder / CARD) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **asdict(card)}, indent=1))
    for path in folder.iterdir():
        if path.is_dir() and path.name != card.adapter:
            shutil.rmtree(path, ignore_errors=True)


def discard(adapter: Path) -> None:
    """Delete an adapter that lost, unless the one in use has the same weights."""
    with suppress(StoreError):
        if (card := read_card(adapter.parent)) and card.adapter == adapter.name:
            return
    shutil.rmtree(adapter, ignore_errors=True)
