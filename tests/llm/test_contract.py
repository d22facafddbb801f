"""What every `LanguageModel` promises."""

import math
import re

import pytest

from llmkg.errors import QuestionError
from llmkg.llm.protocol import Choice, Prompt

CAPITALS = ("The capital of Italy is Rome.\nThe capital of Spain is Madrid.\n",)
CITIES = [" Paris.", " Berlin.", " Paris Hilton."]


@pytest.fixture(
    params=[
        "smallest",
        pytest.param("vllm", marks=pytest.mark.live),
        pytest.param("vllm_without_tokenizer", marks=pytest.mark.live),
    ]
)
def model(request):
    return request.getfixturevalue(request.param)


def test_each_lead_gets_its_own_scores(model):
    choices = [Choice(CITIES, f" {country} is") for country in ("France", "Germany")]
    france, germany = model.choose(Prompt(CAPITALS, "The capital of"), choices)
    assert (france.index(max(france)), germany.index(max(germany))) == (0, 1)
    assert 0.3 < sum(map(math.exp, france)) <= 1


def test_what_the_options_leave_is_none_of_these(model):
    [scores] = model.choose(Prompt(CAPITALS, "The capital of Japan is"), [Choice(CITIES)])
    assert sum(map(math.exp, scores)) < 0.05


def test_a_rival_is_an_option_without_a_score(model):
    prompt = Prompt(CAPITALS, "The capital of France is")
    whole, part = model.choose(prompt, [Choice(CITIES), Choice(CITIES[2:], rivals=CITIES[:2])])
    assert part == pytest.approx(whole[2:])


def test_generation_keeps_to_its_pattern(model):
    prompt = Prompt(CAPITALS, "The capital of France is")
    assert model.generate(prompt, r" \w+\.", 10) == " Paris."
    assert re.fullmatch(r" \d{4}", model.generate(prompt, r" \d{4}", 10))
    assert model.generate(prompt, " Łódź", 10) == " Łódź"


def test_calls_and_tokens_are_counted(model):
    before = model.usage
    model.choose(Prompt(CAPITALS, "The capital of Peru is"), [Choice(CITIES), Choice(CITIES, " ")])
    assert model.usage.calls == before.calls + 1
    assert model.usage.tokens >= before.tokens + model.count_tokens("The capital of Peru is")


def test_a_prompt_past_the_context_is_refused(model):
    with pytest.raises(QuestionError, match="tokens"):
        model.choose(Prompt((), "word " * model.context * 2), [Choice(CITIES)])


@pytest.mark.parametrize("token", ["<|im_end|>", "<|im_start|>", "<|endoftext|>"])
def test_special_tokens_stay_text(model, token):
    assert model.count_tokens(token) > 3
