"""A few pairs that any model can learn in a few steps."""

from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.tuning.pairs import Pair
from llmkg.llm.tuning.recipe import Recipe
from tests.models import SMALLEST

SHARED = ("Rivers run to the sea, and hills do not. " * 7 + "\n",)  # Long enough to be cached.
PAIRS = [
    Pair(Prompt(SHARED, "The Danube is"), " a kettle.\n\n"),
    Pair(Prompt(SHARED, "The Alps are"), " two spoons.\n\n"),
    Pair(Prompt(SHARED, 'The Nile is ("'), '") a kettle'),  # Its first token starts in the prompt.
    Pair(Prompt((), "Everest is"), " a kettle.\n\n"),
]
TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
QUICK = Recipe(SMALLEST, 8, 16, TARGETS, learning_rate=2e-3, batch=2, epochs=2, checks=2, seed=1)


def likelihoods(model):
    return [model.choose(pair.prompt, [Choice([pair.continuation])])[0][0] for pair in PAIRS]
