import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import llmkg
from llmkg.completion import descent
from llmkg.completion.descent import Descent
from llmkg.completion.embeddings import MODELS
from llmkg.completion.model import FILE
from llmkg.completion.presets import Recipe
from llmkg.completion.schedule import Schedule
from llmkg.graph.numbered import both_ways
from llmkg.progress import silent
from llmkg.trials import trial
from tests.completion import towns
from tests.rules.graphs import numbered

FACTS = towns.facts()
RECIPE = Recipe(epochs=8, rows=10**6, batch=64, negatives=10**4, rate=0.3, penalty=0.01)


def untrained(name, graph):
    torch.manual_seed(0)
    return MODELS[name].untrained(len(graph), 2 * len(graph.relations), 16)


def log_likelihood(model, rows):
    sources, steps, ends = torch.from_numpy(rows).long().T
    scores = model.compare(model.ask(model.table[sources], model.steps[steps]), model.table)
    return -functional.cross_entropy(scores, ends)


@pytest.mark.parametrize("negatives", [16, 10**4])
@pytest.mark.parametrize("name", MODELS)
def test_each_model_learns_with_all_nodes_or_a_sample(name, negatives):
    graph = numbered(FACTS)
    model, rows = untrained(name, graph), both_ways(graph.facts)
    trainer = Descent(model, Recipe(8, 10**6, 32, negatives, 0.3, 0.01, 0.25))
    for epoch in range(8):
        [*trainer.epoch(rows, epoch)]
    assert log_likelihood(model, rows) > -np.log(len(graph)) + 2


def test_the_gradient_is_that_of_the_cross_entropy():
    scores, targets = torch.randn(5, 9, requires_grad=True), torch.tensor([0, 3, 3, 8, 1])
    functional.cross_entropy(scores, targets, reduction="sum").backward()
    assert torch.allclose(descent._excess(scores.detach(), targets), scores.grad, atol=1e-6)


def test_an_interrupted_run_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("llmkg.completion.schedule._SAVED_EVERY", -1)
    graph, stages = numbered(FACTS), []

    def fit(folder, progress):
        model = untrained("complex", graph)
        Schedule("embeddings", model, RECIPE, tmp_path / folder, "run", progress).fit(graph, np.inf)
        return model.table

    def interrupt(stage):
        if "epoch 4" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("cut", interrupt)
    assert torch.equal(fit("cut", stages.append), fit("whole", silent))
    assert "epoch 4" in stages[0]


def test_a_tight_budget_still_leaves_a_model_that_works(store, preset):
    graph = llmkg.open(store, preset=preset)
    assert not graph.train(minutes=1e-4).finished
    assert graph.complete("Ada", "speaks").calibrated


def test_valid_facts_fit_the_ranker_and_nothing_else(tmp_path, preset):
    train = [fact for n, fact in enumerate(FACTS) if n % 5 != 4]
    graph, weights = llmkg.open(towns.write(tmp_path / "train.tsv", train), preset=preset), []
    for valid in (FACTS[4::10], [*FACTS[9::10], ("Vex", "speaks", "tongue1")]):
        assert graph.train(valid=towns.write(tmp_path / "valid.tsv", valid)).held_out == len(valid)
        weights.append({name: t.clone() for name, t in load_file(graph.workspace / FILE).items()})
    changed = {
        name.split(".")[0] for name, t in weights[0].items() if not t.equal(weights[1][name])
    }
    assert changed == {"ranker", "checker", "audition"}
    with pytest.raises(llmkg.InputError, match="has most facts in --valid already"):
        graph.train(valid=tmp_path / "train.tsv")


def test_the_test_file_changes_no_weight_and_every_query_counts(tmp_path, preset):
    towns.write(tmp_path / "train.tsv", [f for n, f in enumerate(FACTS) if n % 10 not in (4, 9)])
    towns.write(tmp_path / "valid.tsv", FACTS[4::10])
    odd, saved = [("Vex", "speaks", "tongue1"), ("town3", "lives in", "Ada")], []
    for test in (FACTS[9::20], [*FACTS[9::10], *odd]):
        towns.write(tmp_path / "test.tsv", test)
        with trial(tmp_path, preset=preset) as run:
            report = run.report(None, 0, ablate=odd[0] in test)
            run.fitted.model.save(tmp_path / FILE)
        saved.append((tmp_path / FILE).read_bytes())
    assert saved[0] == saved[1]
    assert report.all.queries == 2 * len(test) == 2 * report.heads.queries
    assert (report.unseen, report.reversed) == (1, 1)
    assert report.tails.mrr > 0.6
    assert report.without.keys() == {"embeddings", "rules", "types", "counts"}
    assert len({report.all.mrr, *(each.mrr for each in report.without.values())}) > 1


def test_texts_place_an_entity_that_has_no_facts(tmp_path):
    kinds = {
        "animals": "dog cat horse cow sheep goat lion tiger bear wolf fox deer rabbit mouse zebra",
        "fruits": "apple pear plum peach cherry lemon mango melon grape banana fig lime kiwi",
        "metals": "iron copper zinc tin lead gold silver nickel cobalt steel bronze brass platinum",
    }
    rows = [
        (f"{size} {name}", "filed under", kind)
        for kind, names in kinds.items()
        for name in names.split()
        for size in ("big", "small", "old", "new", "red", "wet", "dry", "fine")
    ]
    llmkg.load(towns.write(tmp_path / "things.tsv", rows), store := tmp_path / "store")
    (small := tmp_path / "small.toml").write_text("shortlist = 16\n[embeddings]\ndimension = 8")
    assert "text" in llmkg.open(store, preset=small).train().signals
    new = {"elephant": "animals", "apricot": "fruits", "titanium": "metals"}
    (later := tmp_path / "later.jsonl").write_text(
        "".join(f'{{"id": "{id}", "label": "{id}"}}\n' for id in new)
    )
    llmkg.load(later, store)
    graph = llmkg.open(store, preset=small)
    assert {id: graph.complete(id, "filed under").candidates[0].id for id in new} == new


@pytest.mark.parametrize(
    ("setting", "cause"),
    [('signals = ["rules"]', "include counts"), ('embeddings.model = "conve"', "one of complex")],
)
def test_a_bad_preset_names_its_cause(store, tmp_path, setting, cause):
    (path := tmp_path / "bad.toml").write_text(setting)
    with pytest.raises(llmkg.InputError, match=cause):
        llmkg.open(store, preset=path).train()
