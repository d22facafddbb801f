"""A fault is a clear error in good time, never a score, and never shows a secret."""

import base64
import logging
import math
import time
import traceback
from email.utils import formatdate

import pytest

from llmkg.errors import InputError, LlmkgError, ModelError, QuestionError
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.client import ATTEMPTS
from llmkg.llm.served.connect import connect

COMPLETIONS = "/v1/completions"
SECRET = "hunter2/hunter2"


def scored(value=-0.5):
    return {"choices": [{"logprobs": {"top_logprobs": [{" yes": value}]}}]}


def ask(model):
    return model.choose(Prompt((), "Well?"), [Choice([" yes", " no"])])[0][0]


@pytest.fixture(autouse=True)
def working(server):
    server.offer("small")
    server.routes[COMPLETIONS] = scored()


def then(server, *replies, timeout=5):
    """Connect, and have the server give these replies from then on, the last for good."""
    model, left = connect(server.url, timeout=timeout), [*replies]

    def route(request):
        reply = left.pop(0) if left[1:] else left[0]
        return reply(request) if callable(reply) else reply

    server.routes[COMPLETIONS] = route
    server.requests.clear()
    return model


@pytest.mark.parametrize(
    ("reply", "said", "requests"),
    [
        (None, "broke off", ATTEMPTS),
        ((200, b'{"choices": [', {"Content-Length": 999}), "broke off", ATTEMPTS),
        ((429, {}), "limiting requests", ATTEMPTS),
        ((429, {}, {"Retry-After": "soon"}), "limiting requests", ATTEMPTS),
        ((429, {}, {"Retry-After": "3600"}), "Try again in 3600 s", 1),
        ((500, {"error": {"message": "Engine \x1b died"}}), "HTTP 500: Engine +died", ATTEMPTS),
        ((502, b"<html>Bad Gateway</html>"), r"\(HTTP 502\)", ATTEMPTS),
        ((401, {}), "LLMKG_API_KEY", 1),
        ((404, {"error": "no such model"}), "no such model.*--model", 1),
        ((200, b"<html>Sign in</html>"), "JSON expected", 1),
        ({"choices": []}, "JSON expected", 1),
        (scored(math.nan), "JSON expected", 1),
        (scored(None), "JSON expected", 1),
    ],
)
def test_a_fault_is_named_after_bounded_retries(server, reply, said, requests):
    with pytest.raises(ModelError, match=said):
        ask(then(server, reply))
    assert len(server.requests) == requests


def test_a_passing_fault_is_outlasted(server):
    assert ask(then(server, None, (503, {}), (429, {}), scored())) == pytest.approx(-0.5)


@pytest.mark.parametrize("after", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_waited_for(server, after):
    model = then(server, lambda _: (429, {}, {"Retry-After": after()}), scored())
    began = time.monotonic()
    assert ask(model) == pytest.approx(-0.5)
    assert 1 <= time.monotonic() - began < 4


def dribble(request):
    request.reply(200, b"", {"Content-Length": 999})
    for _ in range(60):
        time.sleep(0.05)
        try:
            request.wfile.write(b" ")
        except OSError:
            return


@pytest.mark.parametrize("slow", [lambda _: time.sleep(3), dribble])
def test_a_slow_server_is_given_up_on(server, slow):
    model, began = then(server, slow, timeout=0.5), time.monotonic()
    with pytest.raises(ModelError, match=r"no reply in 0\.5 s.*--timeout"):
        ask(model)
    assert time.monotonic() - began < 2


def test_a_stopped_server_is_named(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(ModelError, match=f"Cannot reach the model server at {server.url}"):
        connect(server.url)


def test_an_outage_while_connecting_does_not_pick_a_worse_way(server):
    server.routes[COMPLETIONS] = (503, {})
    with pytest.raises(ModelError, match="HTTP 503"):
        connect(server.url)


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 2048 tokens.",
        "request (9000 tokens) exceeds the available context size (8192 tokens)",
        "the input length exceeds the context length",
    ],
)
def test_a_long_prompt_fails_only_its_own_question(server, said):
    with pytest.raises(QuestionError, match="too many tokens"):
        ask(then(server, (400, {"error": {"message": said}})))


def test_a_redirect_is_not_followed(server):
    server.routes["/v1/models"] = (307, {}, {"Location": f"{server.url}/elsewhere"})
    with pytest.raises(ModelError, match="redirects"):
        connect(server.url, api_key=SECRET)
    assert [request.path for request in server.requests] == ["/v1/models"]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
@pytest.mark.parametrize("place", ["key", "password", "query"])
def test_a_secret_is_sent_and_never_shown(server, caplog, place, status):
    caplog.set_level(logging.DEBUG)
    quoted, login = SECRET.replace("/", "%2F"), base64.b64encode(f"ana:{SECRET}".encode()).decode()
    url, key, sent = {
        "key": (server.url, SECRET, f"{COMPLETIONS} Bearer {SECRET}"),
        "password": (
            server.url.replace("//", f"//ana:{quoted}@"),
            "",
            f"{COMPLETIONS} Basic {login}",
        ),
        "query": (f"{server.url}/v1?key={quoted}", "", f"{COMPLETIONS}?key={quoted} None"),
    }[place]
    model, heard = connect(url, api_key=key, progress=logging.info), []

    def echo(request):
        heard.append(f"{request.path} {request.headers['Authorization']}")
        return status, {"error": {"message": f"{heard[0]} means {SECRET}"}}

    server.routes[COMPLETIONS] = echo
    with pytest.raises(LlmkgError) as caught:
        ask(model)
    assert heard[0] == sent
    shown = "".join(
        [*traceback.format_exception(caught.value), caplog.text, repr(model), model.name]
    )
    assert "HTTP Request" in shown
    assert "hunter2" not in shown
    assert login not in shown


@pytest.mark.parametrize(
    ("url", "options", "said"),
    [
        ("localhost:8000", {}, "--base-url"),
        ("", {}, "--base-url"),
        ("http://a..b", {}, "--base-url"),
        ("http://127.0.0.1:65537", {}, "--base-url"),
        ("ftp://ana:hunter2@127.0.0.1", {}, "--base-url"),
        ("http://ana:hunter2/x@127.0.0.1", {}, "Percent-encode"),
        ("http://127.0.0.1:1/hunter2@127.0.0.1", {}, "Percent-encode"),
        ("http://ana:hunter2@127.0.0.1:1", {"api_key": "k"}, "not both"),
        ("http://127.0.0.1:1", {"api_key": "hunter2\nX: y"}, "LLMKG_API_KEY"),
        ("http://127.0.0.1:1", {"timeout": 0}, "--timeout"),
    ],
)
def test_bad_usage_is_refused_before_any_request(url, options, said):
    with pytest.raises(InputError, match=said) as caught:
        connect(url, **options)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None


@pytest.mark.parametrize("end", ["", "/", "/v1", "/v1/"])
def test_v1_may_be_left_out(server, end):
    assert connect(server.url + end).name == f"small at {server.url}/v1"


def test_an_api_may_have_another_path_and_no_list_of_models(server):
    server.routes = {"/v2/open/completions": scored()}
    assert ask(connect(f"{server.url}/v2/open", "any")) == pytest.approx(-0.5)
    with pytest.raises(ModelError, match="--base-url"):
        connect(f"{server.url}/v2/open")


def test_a_key_need_not_be_allowed_to_list_the_models(server):
    server.routes["/v1/models"] = (403, {})
    assert ask(connect(server.url, "small")) == pytest.approx(-0.5)


def test_the_models_are_listed_when_one_has_to_be_named(server):
    server.offer("small", "large")
    with pytest.raises(InputError, match=r"--model.*'large', 'small'"):
        connect(server.url)
    assert connect(server.url, "alias").name.startswith("alias")
    del server.routes[COMPLETIONS]
    with pytest.raises(InputError, match=r"no model 'huge'.*'large', 'small'"):
        connect(server.url, "huge")
