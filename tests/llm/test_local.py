import shutil

import pytest
import torch
import transformers

from llmkg.errors import InputError, ModelError
from llmkg.folders import cache_folder
from llmkg.llm.hub import model_folder
from llmkg.llm.local import LocalModel
from llmkg.llm.protocol import Choice, Prompt
from llmkg.progress import silent
from tests.models import SMALLEST

SHARED = ("Rivers run to the sea, and hills do not. " * 12 + "\n", "Answer briefly.\n")
PROMPT = Prompt(SHARED, "The Danube is a")
# They part at every token, so that each score is a plain log-likelihood.
OPTIONS = [" river in", " river of", " hill in", " hill of"]
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 49152}
TINY |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}


def uncached(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = [str(PROMPT) + option for option in OPTIONS]
    tokens = torch.tensor(tokenizer(texts, add_special_tokens=False).input_ids)
    with torch.inference_mode():
        scores = model(tokens).logits[:, -3:-1].log_softmax(2)
    return scores.gather(2, tokens[:, -2:, None]).sum((1, 2)).tolist()


def scores(model):
    return model.choose(PROMPT, [Choice(OPTIONS)])[0]


def random_model(folder, kind, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    for path in model_folder(SMALLEST, silent).glob("tokenizer*"):
        shutil.copy(path, folder)
    return str(folder)


def test_the_tree_scores_as_the_plain_model_does(smallest):
    expected = uncached(model_folder(SMALLEST, silent))
    assert scores(LocalModel(SMALLEST, "float32", "cpu")) == pytest.approx(expected, abs=1e-3)
    assert scores(smallest) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("mistral", {"sliding_window": 16}),
        ("granite", {"logits_scaling": 8.0, "attention_multiplier": 0.1}),
        ("qwen3", {"head_dim": 16}),
        ("llama", {"attention_bias": True, "tie_word_embeddings": True}),
    ],
)
def test_other_architectures_score_as_they_do_alone(tmp_path, kind, settings):
    folder = random_model(tmp_path, kind, **settings)
    expected = uncached(folder)
    assert scores(LocalModel(folder, "float32")) == pytest.approx(expected, abs=1e-3)
    assert scores(LocalModel(folder, "int8", "cpu")) == pytest.approx(expected, abs=0.6)


def test_attention_that_the_tree_would_get_wrong_is_refused(tmp_path):
    with pytest.raises(ModelError, match="unsupported"):
        scores(LocalModel(random_model(tmp_path, "gemma2", head_dim=8), "float32"))


def test_a_later_process_reads_the_shared_prompt_from_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("LLMKG_CACHE_DIR", str(tmp_path))
    first, second, third = (LocalModel(SMALLEST) for _ in range(3))
    assert scores(first) == pytest.approx(scores(second), abs=0.02)
    assert second.usage.tokens < 20 < 100 < first.usage.tokens

    [saved] = (cache_folder() / "prefixes").iterdir()
    saved.write_bytes(saved.read_bytes()[:1000])
    assert scores(third) == pytest.approx(scores(first), abs=0.02)


def test_a_later_step_computes_only_its_own_tokens(smallest):
    scores(smallest)
    before = smallest.usage.tokens
    smallest.choose(PROMPT, [Choice([" Europe", " Asia"], " river in")])
    assert smallest.usage.tokens == before + 1


def test_a_token_that_was_passed_through_can_be_scored_later(smallest):
    prompt = Prompt(SHARED, "The Alps are")
    early = Choice([" mountains", " rivers"], " high")
    expected = smallest.choose(prompt, [early])[0]
    scores(smallest)
    smallest.choose(prompt, [Choice([" in", " of"], " high mountains")])
    assert smallest.choose(prompt, [early])[0] == pytest.approx(expected, abs=0.02)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=str(tmp_path)):
        LocalModel(str(tmp_path))


def test_a_missing_folder_is_not_taken_for_a_download():
    with pytest.raises(InputError, match="neither a folder"):
        LocalModel("/no/such/model")


def test_the_size_is_told_before_the_download(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    told = []

    def stop(stage):
        told.append(stage)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model_folder(SMALLEST, stop)
    assert told == [f"Downloading {SMALLEST} (0.27 GB, once)"]
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_long_search_keeps_few_predictions_and_scores_the_same(smallest, monkeypatch):
    monkeypatch.setattr("llmkg.llm.tree.KEPT_PREDICTIONS", 2)
    prompt = Prompt((), "Some numbers:")
    choices = [Choice([" odd", " even"], f" {number} is") for number in (*range(8), 0)]
    scores = [smallest.choose(prompt, [choice])[0] for choice in choices]
    assert len(smallest._prefixes.tree(prompt)._predictions) <= 4
    assert scores[-1] == pytest.approx(scores[0], abs=0.02)  # Inputs are rounded to 16 bits.
