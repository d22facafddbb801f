import shutil

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.llm.forks import Forks
from llmkg.llm.hub import model_folder
from llmkg.llm.protocol import Choice
from llmkg.llm.tokens import PlainTokenizer
from llmkg.progress import silent
from tests.models import SMALLEST

TEXTS = st.lists(st.sampled_from([*' \n"(.é7', " the", "er", "'s", " river"]), min_size=1).map(
    "".join
)


@pytest.fixture(scope="module")
def tokenizer():
    return PlainTokenizer(model_folder(SMALLEST, silent))


def test_options_are_scored_only_where_they_part():
    forks = Forks(tuple, "a b", [Choice(["cde", "cdf"], rivals=["cx"]), Choice(["yz"], "w")])
    wanted = {"".join(before): tokens for before, tokens in forks.wanted.items()}
    assert wanted == {"a bc": {"d"}, "a bcd": {"e", "f"}, "a bw": {"y"}, "a bwy": {"z"}}


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_an_option_has_the_tokens_of_the_whole_text(tokenizer, text, option):
    *_, (before, [last]) = Forks(tokenizer.encode, text, [Choice([f"{option} end"])]).wanted.items()
    assert (*before, last) == tokenizer.encode(f"{text}{option} end")


def test_a_prompt_opens_as_its_model_expects(tmp_path):
    full = tokenizers.Tokenizer.from_file(str(model_folder(SMALLEST, silent) / "tokenizer.json"))
    full.post_processor = tokenizers.processors.TemplateProcessing(
        "<|im_start|> $A <|im_end|>", special_tokens=[("<|im_start|>", 1), ("<|im_end|>", 2)]
    )
    full.save(str(tmp_path / "tokenizer.json"))
    plain = PlainTokenizer(tmp_path)
    assert plain.shared(("Hi", "Ho")) == [(1, *plain.encode("Hi")), plain.encode("Ho")]


def test_an_older_format_is_converted(tokenizer, tmp_path):
    for name in ("config.json", "tokenizer_config.json", "vocab.json", "merges.txt"):
        shutil.copy(model_folder(SMALLEST, silent) / name, tmp_path)
    assert PlainTokenizer(tmp_path).encode("Zoë <|im_end|>") == tokenizer.encode("Zoë <|im_end|>")
