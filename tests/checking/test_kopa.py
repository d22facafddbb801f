import json
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

import llmkg
from llmkg.completion.kopa.adapter import Kopa
from llmkg.completion.kopa.card import CARD, EMBEDDINGS
from llmkg.completion.kopa.judge import ANSWERS
from llmkg.completion.kopa.prefix import TOKENS, Prefix
from llmkg.completion.kopa.tuning import Course, _earned
from llmkg.completion.model import FILE
from llmkg.completion.trainer import Trainer
from llmkg.completion.training import Training
from llmkg.errors import InputError
from llmkg.graph.facts import triple_in
from llmkg.llm.adapter import PROJECTION, WEIGHTS
from tests.completion import towns
from tests.models import SMALLEST

CLAIMS = [("Ada", "speaks", f"tongue{n}") for n in range(6)]


@pytest.fixture(scope="module")
def tuned_store(trained_store, preset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kopa")
    (recipe := folder / "recipe.toml").write_text(towns.KOPA)
    store = shutil.copytree(trained_store, folder / "towns")
    trained = llmkg.open(store, preset=preset).train(adapter=recipe)
    assert (Path(trained.adapter).parent, trained.kopa.pairs) == (store / "kopa", 96)
    return store


@pytest.fixture
def tuned(tuned_store, tmp_path):
    return shutil.copytree(tuned_store, tmp_path / "tuned")


def adapter_of(store):
    [folder] = store.glob("kopa/llmkg-*")
    return folder


def test_the_score_is_the_logit_gap_that_plain_peft_gives(tuned, preset):
    graph = llmkg.open(tuned, preset=preset, adapter="kopa", dtype="float32")
    claims = [(f"town{n}", "speaks", f"firm{n % 12}") for n in range(24)]  # Several passes.
    found = [*graph.check_each(claims)]
    judge = graph.predictor().kopa(graph.predictor().names).judge
    base = transformers.AutoModelForCausalLM.from_pretrained(SMALLEST, dtype=torch.float32)
    model, tokenizer = (
        peft.PeftModel.from_pretrained(base, adapter_of(tuned)),
        transformers.AutoTokenizer.from_pretrained(SMALLEST),
    )
    no, yes = (tokenizer.encode(answer)[0] for answer in ANSWERS)
    for fact, verdict in [*zip(graph.predictor().numbered.numbered(claims), found, strict=True)][
        ::7
    ]:
        prompt = judge.phrasing(fact)
        with torch.no_grad():
            shared, own = (
                model.get_input_embeddings()(torch.tensor(tokenizer.encode(text)))
                for text in (*prompt.shared, prompt.text)
            )
            rows = torch.cat([shared, judge.prefix(torch.tensor(fact)[None])[0], own])
            logits = model(inputs_embeds=rows[None]).logits[0, -1]
        assert verdict.kopa == pytest.approx(float(logits[yes] - logits[no]), abs=1e-3)
    assert found[0].usage.calls == 1
    assert np.ptp([each.kopa for each in found]) > 0.01


def test_the_card_names_the_base_the_graph_and_the_figures_and_nothing_is_pickled(tuned):
    text = (adapter_of(tuned) / "README.md").read_text()
    assert all(part in text for part in (f'base_model: "{SMALLEST}"', '"towns"', "adapter alone"))
    assert {path.suffix for path in adapter_of(tuned).iterdir()} == {".json", ".md", ".safetensors"}


def test_its_embeddings_have_seen_neither_its_lessons_nor_its_validation(graph, monkeypatch):
    trainer, structure, seen = Trainer(graph.predictor()), Training.structure, []
    monkeypatch.setattr(Training, "structure", lambda own, g: seen.append(g) or structure(own, g))
    tuning = trainer.tuning(Course.read("kopa", ""), trainer.fit(trainer.training()))
    lessons = np.array([pair.key for pair in tuning.lessons])
    is_true = graph.predictor().numbered.holds(lessons)
    assert [pair.continuation == ANSWERS[1] for pair in tuning.lessons] == is_true.tolist()
    assert not seen[0].holds(np.r_[lessons, tuning.cases.facts]).any()
    prefix = Prefix(tuning.embedding, TOKENS, 5)
    assert prefix(torch.tensor(lessons[:3])).shape == (3, 4, 5)
    assert all(
        name.startswith("layers") for name, w in prefix.named_parameters() if w.requires_grad
    )


def test_a_weight_is_earned_only_by_what_the_ranker_does_not_know():
    random = np.random.default_rng(0)
    truths, noise = random.random(600) < 0.5, random.normal(size=(2, 600))
    odds, telling = 2 * truths - 1 + 2**0.5 * noise, np.ones(600)
    assert _earned(odds[0], odds[1], truths, telling) == pytest.approx(1, abs=0.3)
    assert _earned(odds[0], noise[1], truths, telling) == 0


def test_it_counts_by_its_weight_and_alone_in_its_preset_and_not_with_no_llm(tuned, preset):
    card = json.loads((path := adapter_of(tuned) / CARD).read_text())

    def checked(weight, **options):
        path.write_text(json.dumps(card | {"validation": card["validation"] | {"weight": weight}}))
        return llmkg.open(tuned, **{"preset": preset} | options).check(*CLAIMS[3])

    plain, weighed, alone = checked(0), checked(1), checked(0, preset="kopa")
    assert (plain.kopa, checked(1, no_llm=True).probability) == (None, plain.probability)
    odds = [np.log(own.probability / (1 - own.probability)) for own in (plain, weighed, alone)]
    assert odds[1] - odds[0] == pytest.approx(weighed.kopa - np.polyval(card["usual"], odds[0]))
    assert odds[2] == pytest.approx(np.polyval(card["alone"], alone.kopa))


def test_it_reorders_a_shortlist_and_outlasts_another_training(tuned, preset, tmp_path):
    (own := tmp_path / "kopa.toml").write_text(f"{towns.PRESET}[kopa]\nalone = true")
    (tuned / FILE).unlink()
    (graph := llmkg.open(tuned, preset=own)).train()
    found = graph.complete("Ada", "speaks", top=5)
    gaps = [each.kopa for each in graph.check_each(triple_in(c.fact) for c in found.candidates)]
    assert gaps == pytest.approx(sorted(gaps, reverse=True), abs=0.02)
    assert found.usage.calls == 1


def test_an_entity_that_it_lacks_falls_back_and_says_so(tuned, preset, tmp_path):
    llmkg.load(towns.write(tmp_path / "new.tsv", [("Abe", "lives in", "town2")]), tuned)
    new, old = llmkg.open(tuned, preset=preset, adapter="kopa").check_each(
        [("Abe", "speaks", "tongue2"), CLAIMS[3]]
    )
    assert (new.kopa, new.verdict) == (None, True)
    assert "was not asked" in new.notes[1]
    assert old.kopa is not None


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (EMBEDDINGS, "the embeddings"),
        (PROJECTION, "the projection"),
        (WEIGHTS, "the weights"),
        (CARD, "damaged"),
    ],
)
def test_a_part_that_is_not_its_own_is_refused(tuned, preset, file, cause):
    shutil.copy(tuned / FILE, adapter_of(tuned) / file)
    with pytest.raises(InputError, match=cause):
        llmkg.open(tuned, preset=preset, adapter="kopa").check(*CLAIMS[0])


def test_another_base_model_or_another_graph_is_refused(tuned, store, preset, tmp_path):
    with pytest.raises(InputError, match=f"made for {SMALLEST}, not for other/model"):
        llmkg.open(tuned, preset=preset, model="other/model").check(*CLAIMS[0])
    with pytest.raises(InputError, match="no adapter yet"):
        llmkg.open(store, preset=preset, adapter="kopa").check(*CLAIMS[0])
    with pytest.raises(InputError, match="is no KoPA adapter"):
        llmkg.open(store, preset=preset, adapter=tmp_path).check(*CLAIMS[0])
    facts = towns.facts()
    others = {
        "entity ids": [(f"x{head}", relation, tail) for head, relation, tail in facts],
        "facts about those ids": [(tail, relation, head) for head, relation, tail in facts],
    }
    for cause, own in others.items():
        predictor = llmkg.open(towns.write(tmp_path / f"{cause}.tsv", own)).predictor()
        with pytest.raises(InputError, match=f"made for the graph 'towns'.*its {cause}"):
            _ = Kopa.opened(adapter_of(tuned), predictor.names, predictor.models).judge


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("[kopa]\ntokens = ['verb']", "tokens are among"),
        ("[kopa]\nheld_out = 0.9", "held_out"),
        ("[lora]\nbase = '/no/such/model'", "neither a folder"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_training(graph, store, tmp_path, recipe, cause):
    (path := tmp_path / "recipe.toml").write_text(recipe)
    before = (store / FILE).stat().st_mtime_ns
    with pytest.raises(InputError, match=cause):
        graph.train(adapter=path)
    assert (store / FILE).stat().st_mtime_ns == before
