import json
import shutil
import time
from dataclasses import replace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

from llmkg.errors import InputError, ModelError
from llmkg.llm.adapter import CONFIG, WEIGHTS
from llmkg.llm.int8 import Int8Linear
from llmkg.llm.local import LocalModel
from llmkg.llm.protocol import Prompt
from llmkg.llm.tuning.checkpoint import CHECKPOINT
from llmkg.llm.tuning.recipe import Recipe, read_recipe
from llmkg.llm.tuning.trainer import tune
from tests.llm.test_local import random_model
from tests.llm.tuning import PAIRS, QUICK, likelihoods
from tests.models import SMALLEST


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    base = random_model(tmp_path_factory.mktemp("base"), "llama")
    return replace(QUICK, base=base, epochs=8, learning_rate=0.02)


@pytest.fixture(scope="module")
def tuned(recipe, tmp_path_factory):
    return tune(recipe, PAIRS, PAIRS, tmp_path_factory.mktemp("tuned"), dtype="float32")


def mean_loss(model):
    return -sum(likelihoods(model)) / len(PAIRS)


def test_the_loss_is_what_choose_scores_before_and_after(recipe, tuned):
    assert tuned.loss < tuned.loss_before - 3
    assert tuned.pairs == recipe.epochs * len(PAIRS)
    plain = LocalModel(recipe.base, "float32")
    adapted = LocalModel(recipe.base, "float32", adapter=tuned.adapter)
    assert mean_loss(plain) == pytest.approx(tuned.loss_before, abs=1e-3)
    assert mean_loss(adapted) == pytest.approx(tuned.loss, abs=1e-3)
    assert adapted.name != plain.name


def test_a_real_model_learns_in_int8(tmp_path, smallest):
    tuned = tune(QUICK, PAIRS, PAIRS, tmp_path, dtype="int8", device="cpu")
    adapted = LocalModel(SMALLEST, "int8", "cpu", adapter=tuned.adapter)
    # Here the merged weights are rounded, and in training only the frozen ones were.
    assert mean_loss(adapted) == pytest.approx(tuned.loss, rel=0.1)
    assert mean_loss(adapted) < mean_loss(smallest) - 3


@pytest.mark.parametrize("shape", [(64, 32), (48, 40)])
def test_int8_passes_on_the_gradient_of_the_layer_it_replaces(shape):
    torch.manual_seed(0)
    layer = torch.nn.Linear(*shape, dtype=torch.bfloat16)
    inputs, pull = torch.randn(5, shape[0], requires_grad=True), torch.randn(5, shape[1])
    Int8Linear(layer)(inputs).backward(pull)
    assert torch.allclose(inputs.grad, pull @ layer.weight.float(), atol=0.02)


def test_peft_alone_reads_the_adapter(recipe, tuned):
    assert {path.name for path in tuned.adapter.iterdir()} == {CONFIG, WEIGHTS}
    base = transformers.AutoModelForCausalLM.from_pretrained(recipe.base)
    loaded = peft.get_peft_model_state_dict(peft.PeftModel.from_pretrained(base, tuned.adapter))
    written = load_file(tuned.adapter / WEIGHTS)
    assert loaded.keys() == written.keys()
    assert all(torch.equal(loaded[name], written[name]) for name in written)


def stop_halfway(stage):
    if stage.startswith("Tuning: 5"):
        raise KeyboardInterrupt


def test_an_interrupted_run_resumes_to_the_same_weights(recipe, tuned, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tune(recipe, PAIRS, PAIRS, tmp_path, dtype="float32", progress=stop_halfway)
    assert (tmp_path / CHECKPOINT).exists()
    assert not list(tmp_path.rglob(WEIGHTS))

    told = []
    resumed = tune(recipe, PAIRS, PAIRS, tmp_path, dtype="float32", progress=told.append)
    assert "Resuming at step 8" in told
    assert not (tmp_path / CHECKPOINT).exists()
    ours, theirs = (load_file(each.adapter / WEIGHTS) for each in (resumed, tuned))
    assert all(torch.allclose(ours[name], theirs[name], atol=1e-5) for name in ours)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_damaged_checkpoint_or_that_of_another_run_is_not_resumed(recipe, tmp_path, damaged):
    with pytest.raises(KeyboardInterrupt):
        tune(recipe, PAIRS, PAIRS, tmp_path, progress=stop_halfway)
    if damaged:
        (tmp_path / CHECKPOINT).write_bytes(b"torn")
    told = []
    tune(recipe, PAIRS if damaged else PAIRS[1:], PAIRS, tmp_path, progress=told.append)
    assert not any(stage.startswith("Resuming") for stage in told)


def test_the_time_limit_ends_a_long_run(recipe, tmp_path):
    began = time.monotonic()
    tuned = tune(replace(recipe, epochs=20_000), PAIRS, PAIRS, tmp_path, seconds=5)
    assert time.monotonic() - began < 10
    assert tuned.loss < tuned.loss_before


def test_the_weights_that_did_best_on_validation_are_kept(recipe, tmp_path):
    contrary = [replace(pair, continuation=" zebra") for pair in PAIRS]
    tuned = tune(replace(recipe, learning_rate=0.3), contrary, PAIRS, tmp_path, dtype="float32")
    assert tuned.loss == tuned.loss_before
    adapted = LocalModel(recipe.base, "float32", adapter=tuned.adapter)
    assert mean_loss(adapted) == pytest.approx(tuned.loss_before, abs=1e-3)


def test_an_adapter_for_another_model_is_refused_by_name(recipe, tuned):
    with pytest.raises(InputError, match=f"made for {recipe.base}, not for {SMALLEST}"):
        LocalModel(SMALLEST, adapter=tuned.adapter)


def test_pickled_or_damaged_weights_are_refused(recipe, tuned, tmp_path):
    copy = shutil.copytree(tuned.adapter, tmp_path / "copy")
    (copy / WEIGHTS).rename(copy / "adapter_model.bin")
    with pytest.raises(InputError, match=WEIGHTS):
        LocalModel(recipe.base, adapter=copy)
    (copy / WEIGHTS).write_bytes(b"torn")
    with pytest.raises(ModelError, match="Cannot load the adapter"):
        LocalModel(recipe.base, adapter=copy)
    (copy / CONFIG).write_text(json.dumps([]))
    with pytest.raises(InputError, match="does not describe"):
        LocalModel(recipe.base, adapter=copy)


def test_a_users_recipe_changes_only_what_it_names(tmp_path):
    (path := tmp_path / "own.toml").write_text("[lora]\nrank = 4")
    assert read_recipe("student", path)["lora"] == read_recipe("student")["lora"] | {"rank": 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[lora]\nrnak = 4", "'rnak' is none of the settings"),
        ("[lora]\nbatch = 0", "batch takes a value such as"),
        ("[lora]\nlearning_rate = -1", "above 0"),
        ("[lora]\ntargets = []", "names of layers"),
        ("[lora", "or a TOML file"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, cause):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Recipe(**read_recipe("student", path)["lora"])


def test_texts_written_together_are_those_written_apart(smallest):
    shared = ("Capitals of the world.\n",)
    prompts = [Prompt(shared, f"The capital of {land} is") for land in ("France", "Japan")]
    apart = [smallest.generate(prompt, r"[^\n.]+\.", 8) for prompt in prompts]
    assert smallest.generate_each(prompts, r"[^\n.]+\.", 8) == apart
    assert "Paris" in apart[0]


def test_variety_keeps_a_line_from_repeating_a_word(smallest):
    prompt = Prompt((), "Say it ten times, and again: apple apple apple apple apple apple apple")
    [plain], [varied] = (smallest.generate_each([prompt], r"( \w+){6} ", 4, v) for v in (0, 20))
    assert plain.split().count("apple") == 4
    assert varied.split().count("apple") == 1
