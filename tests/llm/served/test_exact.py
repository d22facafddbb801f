"""What is sent to vLLM. tests/live checks the scores against a real one."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmkg.errors import InputError, ModelError
from llmkg.llm.adapter import CONFIG, WEIGHTS
from llmkg.llm.hub import tokenizer_folder
from llmkg.llm.protocol import Choice, Prompt
from llmkg.llm.served.connect import connect
from llmkg.llm.served.vllm import MOST_IDS
from llmkg.llm.tokens import PlainTokenizer
from llmkg.progress import silent
from tests.models import SMALLEST

COMPLETIONS = "/v1/completions"
PROMPT, YES_NO = Prompt(("Be brief.\n",), "Well?"), Choice([" yes", " no"])


@pytest.fixture(scope="module")
def tokenizer():
    return PlainTokenizer(tokenizer_folder(SMALLEST, silent))


@pytest.fixture
def complete(server, tokenizer):
    """A token's score is its id, scaled."""

    def route(request):
        prompt, ids = request.body["prompt"], request.body.get("logprob_token_ids", ())
        if isinstance(prompt, str):
            scores = {"top_logprobs": [{" Thursday": -0.1}]}
            return {"choices": [{"prompt_token_ids": tokenizer.encode(prompt), "logprobs": scores}]}
        if len(ids) > MOST_IDS:
            return 400, {}
        scores = {"top_logprobs": [{f"token_id:{id}": -id / 1e4 for id in ids}]}
        choices = [{"index": i, "logprobs": scores, "text": "Sure!"} for i in range(len(prompt))]
        return {"choices": choices, "usage": {"total_tokens": 7}}

    server.offer("small", owned_by="vllm", root=SMALLEST, max_model_len=2048)
    server.routes |= {COMPLETIONS: route, "/v1/load_lora_adapter": (200, b"Success")}
    return route


@pytest.fixture
def model(server, complete):
    connected = connect(server.url)
    server.requests.clear()
    return connected


@pytest.fixture
def adapter(tmp_path):
    for name in (CONFIG, WEIGHTS):
        (tmp_path / name).write_text("first")
    return tmp_path


def test_a_step_is_one_request_with_no_control_token(model, server):
    choices = [Choice([" a b", " a c", " d"], lead) for lead in (" <|im_end|>", " so")]
    model.choose(PROMPT, choices)
    [request] = server.requests
    assert len(request.body["prompt"]) == 4
    assert min(map(min, request.body["prompt"])) > 16  # The ids of this model's control tokens.


def test_many_options_are_split_over_requests(model, server, tokenizer):
    words = {id: tokenizer.decode([id]) for id in range(1000, 1600)}
    words = {id: word for id, word in words.items() if word[0] == " " and word[1:].isalpha()}
    [scores] = model.choose(PROMPT, [Choice([*words.values()])])
    assert scores == [-id / 1e4 for id in words]
    assert len(server.requests) == -(-len(words) // MOST_IDS) > 1


def test_threads_overlap_and_each_pays_for_its_own_calls(model, server, complete):
    together = threading.Barrier(4, timeout=10)
    server.routes[COMPLETIONS] = lambda request: (together.wait(), complete(request))[1]

    def ask(_):
        model.choose(PROMPT, [YES_NO])
        return model.usage.calls, model.usage.tokens

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(ask, range(4))] == [(1, 7)] * 4


def test_requests_with_and_without_an_adapter_never_overlap(model, server, complete, adapter):
    adapted, active, seen = model.with_adapter(adapter), [], []

    def slow(request):
        active.append(name := request.body["model"])
        time.sleep(0.02)
        seen.append({*active})
        active.remove(name)
        return complete(request)

    server.routes[COMPLETIONS] = slow
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(lambda each: each.choose(PROMPT, [YES_NO]), [model, adapted] * 8)]
    assert [len(names) for names in seen] == [1] * 16


def test_an_adapter_is_named_after_its_weights(model, adapter):
    first = model.with_adapter(adapter).name
    assert model.with_adapter(adapter).name == first
    (adapter / WEIGHTS).write_text("second")
    assert model.with_adapter(adapter).name != first
    with pytest.raises(InputError, match="Cannot read the adapter"):
        model.with_adapter(adapter / "missing")


def test_an_adapter_in_the_list_is_not_a_base_model(server, complete):
    server.routes["/v1/models"]["data"].append({"id": "tuned", "parent": "small", "root": "/x"})
    assert connect(server.url).name.startswith("small at")
    tuned = connect(server.url, "tuned")
    assert (tuned.scoring, tuned.context) == ("exact", 2048)


def test_an_adapter_is_asked_for_by_name_and_only_with_its_own_base(server, complete):
    server.routes["/v1/models"]["data"].append({"id": "tuned", "parent": "small", "root": "/x"})
    assert connect(server.url, "small", adapter="tuned").name.startswith("tuned at")
    with pytest.raises(InputError, match="made for small, not for large"):
        connect(server.url, "large", adapter="tuned")
    with pytest.raises(InputError, match=r"no adapter 'small'.* has 'tuned'"):
        connect(server.url, adapter="small")


def test_text_that_ignores_the_pattern_is_an_error(model):
    with pytest.raises(ModelError, match="ignored the pattern"):
        model.generate(PROMPT, " (yes|no)", 4)


def test_without_the_tokenizer_scores_are_approximate_and_it_says_so(server, complete):
    server.offer("small", owned_by="vllm", root="/no/such/model")
    told = []
    assert connect(server.url, progress=told.append).scoring == "top log-probabilities"
    assert "approximate" in told[-1]
    assert connect(server.url, tokenizer=SMALLEST).scoring == "exact"


def test_a_tokenizer_that_is_not_the_models_is_refused(server, complete, tmp_path):
    server.routes[COMPLETIONS] = {"choices": [{"prompt_token_ids": [1, 2, 3]}]}
    with pytest.raises(InputError, match="not the tokenizer of small"):
        connect(server.url, tokenizer=SMALLEST)
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        connect(server.url, tokenizer=str(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="not a tokenizer"):
        connect(server.url, tokenizer=str(tmp_path))


def test_it_needs_no_pytorch(server, complete):
    script = (
        "import sys; from llmkg.llm.served.connect import connect; "
        "print(connect(sys.argv[1]).scoring, {'torch', 'transformers'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, server.url]) == b"exact set()\n"
