import json
from dataclasses import replace

import pytest

import llmkg
from llmkg.completion.demonstrations import analogies, by_relevance
from llmkg.graph.wording import wording_of
from tests.completion import towns
from tests.models import SMALLEST, Scripted
from tests.rules.graphs import numbered


class Knowing(Scripted):
    """Knows some facts, and gives the last line their other ends, or all but those."""

    def __init__(self, facts, right=True):
        super().__init__("")
        self.name, self.right = f"knowing {right}", right
        self.said = {
            f"{wording_of(relation).phrase(source, inverse)}: {end}".lower()
            for head, relation, tail in facts
            for source, inverse, end in ((head, False, tail), (tail, True, head))
        }

    def choose(self, prompt, choices):
        self.prompts.append(prompt)
        asked = prompt.text.splitlines()[-1]
        known = [f"{asked}{option}".strip().lower() in self.said for option in choices[0].options]
        return [[0.0 if each == self.right else -5.0 for each in known]]


@pytest.mark.parametrize("helps", [True, False])
def test_a_model_earns_its_weight_once_and_is_used_only_then(store, preset, helps):
    model = Knowing([*towns.facts(), ("Ada", "speaks", "tongue5")], helps)
    llmkg.open(store, preset=preset, language_model=model).complete("Ada", "speaks")
    assert len(model.prompts) >= 40
    model.prompts.clear()
    best = (
        llmkg.open(store, preset=preset, language_model=model)
        .complete("Ada", "speaks")
        .candidates[0]
    )
    assert (best.id, len(model.prompts)) == (("tongue5", 1) if helps else ("tongue3", 0))
    assert bool(best.signals.get("language model")) == helps
    assert llmkg.open(store, preset=preset).complete("Ada", "speaks").candidates[0].id == "tongue3"


def test_a_model_is_never_shown_an_answer_that_it_is_tried_on(store, preset):
    graph = llmkg.open(store, preset=preset, language_model=(model := Knowing(towns.facts())))
    assert graph.train().language_weight > 0
    ranking = graph.predictor().completer.ranking
    labels, relations = ranking.graph.labels, ranking.graph.relations
    hidden = Knowing(
        (labels[h], relations[r], labels[t]) for h, r, t in ranking.model.audition.facts
    )
    shown = {line.lower() for prompt in model.prompts for line in str(prompt).splitlines()}
    assert shown & model.said
    assert not shown & hidden.said


def test_a_prompt_keeps_to_its_budget(store, preset):
    predictor = llmkg.open(store, preset=preset, language_model=(model := Knowing([]))).predictor()
    opinions, numbers = predictor.reranker(predictor.completer.ranking).opinions, predictor.numbered
    source, *nodes = numbers.numbers(["person1", "firm1", "firm2"]).tolist()
    for tokens in (400, 65):
        own = replace(opinions, settings=replace(opinions.settings, tokens=tokens))
        own(source, 2 * numbers.relations.index("works at"), nodes)
        assert model.count_tokens(str(model.prompts[-1])) <= tokens
        assert ("lives in" in model.prompts[-1].text) == (tokens == 400)


def test_demonstrations_come_in_their_two_orders():
    graph = numbered([*(f"p{n}|r|hub" for n in range(9)), "a|r|b", "c|r|d"])
    assert len({tail for _, _, tail in analogies(graph, 0, 3)}) == 3
    sentences = ["Ada lives in Oslo", "Ada speaks Danish", "Ada works at Orla"]
    assert by_relevance(sentences, "Ada speaks ___")[0] == sentences[1]


def test_the_published_procedure_reorders_with_a_real_model(store, smallest, tmp_path):
    (own := tmp_path / "own.toml").write_text("[kicgpt]\nlistwise = true\ncandidates = 8")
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
