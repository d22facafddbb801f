"""An adapter from the trainer, on a real vLLM server and on transformers."""

import pytest

from llmkg.errors import InputError
from llmkg.llm.adapter import adapter_name
from llmkg.llm.local import LocalModel
from llmkg.llm.models import Models
from llmkg.llm.tuning.trainer import tune
from llmkg.settings import Settings
from tests.live.vllm import TIMEOUT
from tests.llm.tuning import PAIRS, QUICK, likelihoods
from tests.models import SMALLEST

pytestmark = pytest.mark.live


def test_vllm_serves_a_trained_adapter_by_its_name(vllm, vllm_url, tmp_path):
    adapter = tune(QUICK, PAIRS, PAIRS, tmp_path).adapter
    expected = likelihoods(LocalModel(SMALLEST, "float32", "cpu", adapter=adapter))
    vllm.with_adapter(adapter)

    def served(**settings):
        return Models(Settings(base_url=vllm_url, timeout=TIMEOUT, **settings)).language

    found = likelihoods(served(adapter=adapter_name(adapter)))
    print(f"largest difference {max(abs(a - b) for a, b in zip(found, expected, strict=True)):.1e}")
    assert found == pytest.approx(expected, abs=1e-3)
    assert sum(found) > sum(likelihoods(vllm)) + 10
    with pytest.raises(InputError, match=f"made for {SMALLEST}, not for other"):
        served(adapter=adapter_name(adapter), model="other")
    with pytest.raises(InputError, match="There is no adapter 'missing'"):
        served(adapter="missing")
