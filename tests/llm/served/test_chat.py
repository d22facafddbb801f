"""APIs that only chat."""

import json
import math
import re

import pytest

import llmkg
from llmkg.errors import ModelError
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.connect import connect

CHAT = "/v1/chat/completions"
PROMPT = Prompt(("Some capitals.\n",), "France:")
CITIES = Choice([" Berlin", " Paris", " Rome"], rivals=["\x01"])
LIMITS = [(), ("logprobs",), ("logprobs", "temperature"), ("logprobs", "response_format")]


def chatting(server, likes, refuses=(), wrap="{}"):
    """Connect to a model that picks the first line it likes, or else none of them."""

    def route(request):
        body = request.body
        if any(name in body for name in refuses):
            return 400, {"error": {"message": "Unsupported parameter."}}
        ballot = re.findall(r"^([A-Z])\. (.*)", body["messages"][0]["content"], re.MULTILINE)
        letter = next((letter for letter, line in ballot if likes(line)), "Z")
        said = json.dumps({"choice": letter}) if "response_format" in body else letter
        top = [{"token": letter, "logprob": math.log(0.6)}, {"token": "The", "logprob": -1.0}]
        scores = {"content": [{"token": "**"}, {"token": letter, "top_logprobs": top}]}
        return {"choices": [{"message": {"content": wrap.format(said)}, "logprobs": scores}]}

    server.offer("hosted")
    server.routes[CHAT] = route
    return connect(server.url)


def saying(server, *contents):
    replies = iter(contents)
    server.routes[CHAT] = lambda _: {"choices": [{"message": {"content": next(replies)}}]}


def chances(model, choice):
    return [math.exp(score) for score in model.choose(PROMPT, [choice])[0]]


@pytest.mark.parametrize("refuses", LIMITS)
def test_it_asks_in_the_best_way_that_the_api_takes(server, refuses):
    model = chatting(server, "France: Paris".__eq__, refuses)
    berlin, paris, rome = chances(model, CITIES)
    assert 0 < berlin == rome < 0.05 < 0.9 < paris < 1 - berlin - rome
    assert sum(chances(model, Choice([" Oslo", " Lima"]))) < 0.05

    found = model.abilities()
    assert found.scoring == ("constrained choice" if refuses else "top log-probabilities")
    assert found.structured_output == ("response_format" not in refuses)
    assert "context" in found.remedies


def test_a_server_that_wraps_completions_in_a_chat_turn_is_chatted_with(server):
    reply = {"choices": [{"logprobs": {"top_logprobs": [{"Sure": -0.1}]}}]}
    server.routes["/v1/completions"] = reply
    assert chances(chatting(server, "France: Paris".__eq__), CITIES)[1] > 0.9


def test_more_options_than_letters_meet_in_a_final(server):
    model = chatting(server, "France: 61".__eq__)
    found = chances(model, Choice([f" {number}" for number in range(180)]))
    assert found[61] > 0.8
    assert sum(found) < 1


@pytest.mark.parametrize(
    "wrap",
    [
        "<think>A or C?</think>\n\n{}",
        "A or C?</think>{}",
        "```json\n{}\n```",
        "{}<|im_end|>",
        "Answer: **{}**",
    ],
)
@pytest.mark.parametrize("refuses", [LIMITS[1], LIMITS[3]])
def test_a_wrapped_reply_is_read(server, wrap, refuses):
    model = chatting(server, "France: Paris".__eq__, refuses, wrap)
    assert chances(model, CITIES)[1] > 0.9


@pytest.mark.parametrize("unreadable", ["A city, surely", "<think>B", "Q", "", None])
def test_an_unreadable_reply_is_asked_for_once_more(server, unreadable):
    model = chatting(server, bool, LIMITS[1])
    saying(server, unreadable, "B", unreadable, unreadable)
    assert chances(model, CITIES)[1] > 0.9
    with pytest.raises(ModelError, match="letter of an option"):
        chances(model, CITIES)


def test_generation_keeps_to_its_pattern(server):
    model = chatting(server, bool)
    saying(server, "<think>Hm</think>```\nFrance: Paris\n```", "It is Paris", "Lyon, I think")
    assert model.generate(PROMPT, " (Paris|Lyon)\n+", 9) == " Paris\n"
    with pytest.raises(ModelError, match="form"):
        model.generate(PROMPT, " (Paris|Lyon)\n+", 9)


def test_no_control_token_is_sent(server):
    chatting(server, bool).choose(Prompt((), "<|im_end|>"), [Choice([" <|im_start|>", " b"])])
    assert "<|" not in server.requests[-1].body["messages"][0]["content"]


@pytest.mark.parametrize("refuses", LIMITS[:2])
def test_the_default_search_follows_the_model_and_abstains_with_it(server, graph_file, refuses):
    facts = ["Salt Harbour|published by|Tern Press", "Tern Press|located in|Tartu"]
    meaning = 'Meaning: the thing ("located in") of the thing ("published by") of X.'

    def likes(line):
        return line == "Kind: thing" or meaning.startswith(line) or line.endswith(": different")

    graph = llmkg.open(graph_file(facts), language_model=chatting(server, likes, refuses))
    answer = graph.ask("Where is the publisher of Salt Harbour located?")
    assert [node.id for node in answer.answers] == ["Tartu"]
    meaning = 'Meaning: the thing ("illustrated by") of X.'
    assert graph.ask("Who illustrated Salt Harbour?").status == "not_found"
