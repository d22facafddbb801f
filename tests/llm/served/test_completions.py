"""Servers that continue a text and list their likeliest tokens."""

import math

import pytest

from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.connect import connect
from llmkg.llm.served.text import defused

PROMPT = Prompt((), "She")
NEXT = {  # By how the text ends.
    "Wednesday,": {" Thursday": 0.9},
    "She": {" manag": 0.5, " works": 0.2, " wo": 0.1, " ": 0.05},
    " manag": {"es": 0.6, "ed": 0.3},
    " works": {".\n\n": 0.5, ".": 0.2, ",": 0.1},
    ' ("': {"name": 0.8},
    "She ": {"4": 0.4},
}


def top(request):
    ends = [end for end in NEXT if request.body["prompt"].endswith(end)]
    return {token: math.log(chance) for end in ends for token, chance in NEXT[end].items()}


def positions(request):
    listed = [{"token": token, "logprob": score} for token, score in top(request).items()]
    return [{"top_logprobs": listed}] if listed else None


@pytest.fixture(params=["llama.cpp", "Ollama"])
def model(request, server):
    if request.param == "llama.cpp":
        server.offer("small", owned_by="llamacpp")
        server.routes |= {
            "/props": {"default_generation_settings": {"n_ctx": 4096}},
            "/v1/completions": lambda r: {
                "choices": [{"logprobs": (p := positions(r)) and {"content": p}}]
            },
        }
    else:
        server.offer("small:latest", owned_by="library")
        server.routes |= {
            "/api/tags": {"models": []},
            "/api/ps": {"models": [{"name": "small:latest", "context_length": 4096}]},
            "/api/generate": lambda r: {
                "done": True,
                "logprobs": r.body.get("raw") and positions(r),
            },
        }
    connected = connect(server.url, "small")
    assert connected.abilities().server == request.param
    return connected


def chances(model, *options, prompt=PROMPT):
    return [math.exp(score) for score in model.choose(prompt, [Choice(options)])[0]]


def test_it_says_what_it_lacks(model):
    found = model.abilities()
    assert (found.scoring, found.context) == ("top log-probabilities", 4096)
    assert {"scoring", "adapters"} <= found.remedies.keys() - {"context"}


def test_words_that_share_a_token_are_followed_until_they_part(model):
    found = chances(model, " manages it", " managed it", " works")
    assert found == pytest.approx([0.5 * 0.6, 0.5 * 0.3, 0.2])


def test_a_stop_counts_with_the_line_breaks_joined_to_it(model):
    assert chances(model, " works.\n\n", " works, too") == pytest.approx([0.7, 0.1])


def test_a_rival_does_not_make_the_lead_count(model):
    [[score]] = model.choose(PROMPT, [Choice(["name"], ' ("', rivals=["\x01"])])
    assert math.exp(score) == pytest.approx(0.8)


def test_a_space_does_not_pass_for_every_word(model):
    number, unlisted = chances(model, " 4", " sleeps")
    assert number == pytest.approx(0.05 * 0.4)
    assert unlisted < number / 5


def test_a_model_that_would_end_the_text_wants_none_of_the_options(model):
    assert sum(chances(model, " yes", " no", prompt=Prompt((), "The end"))) < 0.01


def test_generation_keeps_to_its_pattern(model):
    assert model.generate(PROMPT, r" (works|managed)", 9) == " managed"
    assert model.generate(PROMPT, r" Łódź\d", 9) == " Łódź0"
    assert model.generate(PROMPT, r" managed", 1) == " manag"


def test_no_control_token_is_sent(model, server):
    prompt = Prompt(("<|im_start|>\n",), "<think> She")
    model.choose(prompt, [Choice([" <|im_end|> a", " <|im_end|> b"], " </s>")])
    sent = server.requests[-1].body["prompt"]
    assert sent.replace("\u200b", "") == "<|im_start|>\n<think> She </s> <|im_end|>"
    assert sent.count("<") == sent.count("<\u200b")


@pytest.mark.parametrize("token", ["[INST]", "[/INST]", "<start_of_turn>", "<\uff5cUser\uff5c>"])
def test_other_vocabularies_are_defused_too(token):
    assert token not in defused(f"a {token} b")


def test_ordinary_text_is_sent_as_it_is():
    assert defused(text := "a < b > c, x[1], [two words]") == text
