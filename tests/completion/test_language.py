import json
from dataclasses import replace

import pytest

import llmkg
from llmkg.completion.demonstrations import analogies, by_relevance
from tests.completion import towns
from tests.models import SMALLEST, Scripted
from tests.rules.graphs import numbered


class Knowing(Scripted):
    """Knows some facts, and gives the last line's blank their names, or all but those."""

    def __init__(self, facts, right=True):
        super().__init__("")
        self.said = {" ".join(fact).replace(" part of", " is part of") for fact in facts}
        self.right = right

    def choose(self, prompt, choices):
        self.prompts.append(prompt)
        asked = prompt.text.split("Incomplete: ")[1].split(".\n")[0]
        known = [asked.replace("___", option.strip()) in self.said for option in choices[0].options]
        return [[0.0 if each == self.right else -5.0 for each in known]]


@pytest.mark.parametrize("helps", [True, False])
def test_a_model_is_used_only_if_it_earns_a_weight(store, preset, helps):
    model = Knowing([*towns.facts(), ("Ada", "speaks", "tongue5")], helps)
    graph = llmkg.open(store, preset=preset, language_model=model)
    assert (graph.train().language_weight > 0) == helps
    model.prompts.clear()
    best = graph.complete("Ada", "speaks").candidates[0]
    assert (best.id, len(model.prompts)) == (("tongue5", 1) if helps else ("tongue3", 0))
    assert bool(best.signals.get("language model")) == helps
    assert llmkg.open(store, preset=preset).complete("Ada", "speaks").candidates[0].id == "tongue3"


def test_a_prompt_keeps_to_its_budget_and_to_known_facts(graph):
    predictor, model = graph.predictor(), Knowing([])
    ranking, numbers = predictor.completer.ranking, predictor.numbered
    reranker = predictor.reranker(ranking, 1)
    reranker = replace(reranker, asker=replace(reranker.asker, model=model))
    source, *nodes = numbers.numbers(["person1", "firm1", "firm2"]).tolist()
    for tokens in (400, 90):
        own = replace(reranker, settings=replace(reranker.settings, tokens=tokens))
        own.opinions(source, 2 * numbers.relations.index("works at"), nodes)
        assert model.count_tokens(str(model.prompts[-1])) <= tokens
    long, short = (prompt.text.split("Incomplete")[0].split(".\n")[:-1] for prompt in model.prompts)
    assert {*short} < {*long} <= Knowing(towns.facts()).said


def test_demonstrations_come_in_their_two_orders():
    graph = numbered([*(f"p{n}|r|hub" for n in range(9)), "a|r|b", "c|r|d"])
    assert len({tail for _, _, tail in analogies(graph, 0, 3)}) == 3
    sentences = ["Ada lives in Oslo", "Ada speaks Danish", "Ada works at Orla"]
    assert by_relevance(sentences, "Ada speaks ___")[0] == sentences[1]


def test_the_published_procedure_reorders_with_a_real_model(store, smallest, tmp_path):
    (own := tmp_path / "own.toml").write_text("[kicgpt]\nlistwise = true\ntemplates = true")
    plain, worded = (
        llmkg.open(store, preset=own, language_model=smallest, no_llm=off).complete(
            "Ada", "speaks", top=8
        )
        for off in (True, False)
    )
    assert (plain.usage.calls, worded.usage.calls > 1) == (0, True)
    assert {c.id for c in plain.candidates} == {c.id for c in worded.candidates}
    assert [c.score for c in plain.candidates] == [c.score for c in worded.candidates]


def test_descriptions_are_generated_once_and_marked(tmp_path, smallest):
    path = towns.write(tmp_path / "few.tsv", [("Oslo", "capital of", "Norway")])
    graph = llmkg.open(path, language_model=smallest)
    graph.train(describe=True)
    stored, calls = (
        json.loads((graph.workspace / "descriptions.json").read_text()),
        smallest.usage.calls,
    )
    assert (stored["entities"].keys(), [*stored["relations"]]) == (
        {"Oslo", "Norway"},
        ["capital of"],
    )
    assert stored["entities"]["Oslo"]["generated_by"] == SMALLEST
    predictor = graph.predictor()
    assert (
        predictor.texts(predictor.numbered).each[1] == f"Oslo: {stored['entities']['Oslo']['text']}"
    )
    graph.train(describe=True)
    assert smallest.usage.calls == calls
    assert not graph.graph.nodes(["Oslo"])[0].description
