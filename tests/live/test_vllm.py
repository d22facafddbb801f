"""A real vLLM server against transformers, both in float32."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peft
import pytest
import torch
import transformers

import llmkg
from llmkg.errors import InputError, ModelError
from llmkg.llm.local import LocalModel
from llmkg.llm.prompts import Prompts
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.connect import connect
from llmkg.llm.served.model import Abilities
from tests.models import ONE_SEARCH, SMALLEST

pytestmark = pytest.mark.live

TOLERANCE = 1e-4
COMPANY = Path(__file__).parents[2] / "examples/company.jsonl"
PROMPT = Prompt(("Rivers run to the sea, and hills do not. " * 14 + "\n",), "The Danube is a")
# They part at every token, so that each score is a plain log-likelihood.
PLACES = Choice([" river in", " river of", " hill in", " hill of"])


@pytest.fixture(scope="module")
def local():
    return LocalModel(SMALLEST, "float32", "cpu")


def reference(adapter_folder=None, seed=0):
    """Load the plain model. Given a folder, add a random adapter and save it there."""
    model = transformers.AutoModelForCausalLM.from_pretrained(SMALLEST, dtype=torch.float32)
    if adapter_folder:
        torch.manual_seed(seed)
        config = peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
        model = peft.get_peft_model(model, config)
        model.save_pretrained(adapter_folder)
    return model.eval()


def likelihoods(model, prefix=None):
    texts = [str(PROMPT) + option for option in PLACES.options]
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALLEST)
    tokens = torch.tensor(tokenizer(texts).input_ids)
    with torch.inference_mode():
        rows = model.get_input_embeddings()(tokens)
        if prefix is not None:  # It follows the shared part.
            shared, own = rows.tensor_split([-2 - len(tokenizer(PROMPT.text).input_ids)], 1)
            rows = torch.cat([shared, prefix.expand(len(rows), -1, -1), own], 1)
        scores = model(inputs_embeds=rows, logits_to_keep=3).logits[:, :2].log_softmax(2)
    return scores.gather(2, tokens[:, -2:, None]).sum((1, 2)).tolist()


def gap(found, expected):
    largest = max(abs(a - b) for a, b in zip(found, expected, strict=True))
    print(f"largest difference {largest:.1e}")
    return largest


def test_it_has_every_ability(vllm):
    found = vllm.abilities()
    assert found == Abilities("vLLM", SMALLEST, "exact", 4096, True, True, True, True)
    assert found.remedies == {}


def test_scores_are_those_of_the_local_model(vllm, local):
    kinds = [f" {kind}\n" for kind in Prompts().render("kind", "kinds").split()]
    assert len(kinds) > 128
    choices = [
        PLACES,
        Choice(kinds, " kind of"),
        Choice([" Łódź", " <|im_end|>"], " <|im_start|>", rivals=[" Łeba"]),
        Choice(["er", "al"], " riv"),
    ]
    found, expected = (
        [score for scores in model.choose(PROMPT, choices) for score in scores]
        for model in (vllm, local)
    )
    assert gap(found, expected) < TOLERANCE


def test_top_tokens_give_the_same_scores_to_likely_options(vllm, vllm_without_tokenizer):
    [exact], [rough] = (each.choose(PROMPT, [PLACES]) for each in (vllm, vllm_without_tokenizer))
    assert rough[:2] == pytest.approx(exact[:2], abs=1e-3)
    assert max(rough[2:]) < math.log(0.01)
    assert "--tokenizer" in vllm_without_tokenizer.abilities().remedies["scoring"]


def test_the_shared_prompt_is_computed_once(vllm):
    shared = ("A shared part is read once, and then kept. " * 25 + "\n",)
    costs = []
    for text in ("The Rhine is a", "The Elbe is a"):
        before = vllm.usage.tokens
        vllm.choose(Prompt(shared, text), [Choice([" river", " hill"])])
        costs.append(vllm.usage.tokens - before)
    assert costs[1] < 128 < 256 < costs[0]


def test_each_version_of_an_adapter_scores_as_in_peft(vllm, tmp_path):
    plain = likelihoods(reference())
    for seed in (1, 2):  # The second overwrites the first, and fills the server's last slot.
        expected = likelihoods(reference(tmp_path, seed))
        adapted = vllm.with_adapter(tmp_path)
        assert expected != pytest.approx(plain, abs=0.01)
        assert gap(adapted.choose(PROMPT, [PLACES])[0], expected) < TOLERANCE
    assert vllm.with_adapter(tmp_path).name == adapted.name != vllm.name

    with ThreadPoolExecutor(6) as pool:
        found = [*pool.map(lambda each: each.choose(PROMPT, [PLACES])[0], [adapted, vllm] * 3)]
    assert max(map(gap, found, [expected, plain] * 3)) < TOLERANCE


@pytest.mark.parametrize("adapted", [False, True])
def test_embeddings_score_as_in_transformers(vllm, tmp_path, adapted):
    model = reference(tmp_path if adapted else None, seed=3)
    served = vllm.with_adapter(tmp_path) if adapted else vllm
    table = model.get_input_embeddings()
    for seed in (1, 2):  # The prefix cache must not take one prefix for another.
        prefix = 0.1 * torch.randn(
            3, table.embedding_dim, generator=torch.Generator().manual_seed(seed)
        )
        [found] = served.with_embeddings(table).choose_after(prefix[None], [PROMPT], PLACES)
        assert gap(found, likelihoods(model, prefix)) < TOLERANCE


def test_an_adapter_that_the_server_cannot_see_is_an_error(vllm, tmp_path):
    reference(tmp_path, seed=4)
    with pytest.raises(ModelError, match="has to see that folder"):
        vllm.with_adapter(tmp_path, server_path=str(tmp_path / "elsewhere"))


def test_the_address_needs_no_v1_and_the_model_has_to_exist(vllm, vllm_url):
    assert connect(vllm_url.removesuffix("/v1")).name == vllm.name
    with pytest.raises(InputError, match=SMALLEST):
        connect(vllm_url, "another")


def test_the_plans_are_those_of_the_local_model(vllm, local, tmp_path):
    (preset := tmp_path / "bold.toml").write_text(ONE_SEARCH)
    graphs = [
        llmkg.open(COMPANY, language_model=each, preset=str(preset)) for each in (vllm, local)
    ]
    for question in (
        "What is the budget of Glasswing?",
        "What is the industry of the client of Glasswing?",
        "Who reports to Pepe?",
    ):
        found, expected = (graph.ask(question) for graph in graphs)
        assert found.status == "answered"
        assert (found.plan, found.answers) == (expected.plan, expected.answers)
        assert found.confidence == pytest.approx(expected.confidence, abs=1e-3)


def test_think_on_graph_lists_names_with_punctuation(vllm, graph_file):
    name = "Zoë O'Neil-Ng & Co. (#1)"
    path = graph_file([f"Salt Harbour|written by|{name}"])
    answer = llmkg.open(path, language_model=vllm, preset="tog").ask("Who wrote Salt Harbour?")
    assert [node.id for node in answer.answers] == [name]
