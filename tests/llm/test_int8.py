import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from llmkg.llm.int8 import LANES, Int8Linear


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 9), st.integers(1, 20), st.integers(1, 70), st.sampled_from([0, 1, 300]))
def test_it_multiplies_as_float32_does(tokens, lanes, outputs, outlier):
    torch.manual_seed(0)
    layer = torch.nn.Linear(lanes * LANES, outputs).bfloat16()
    inputs = torch.randn(1, tokens, lanes * LANES)
    inputs[0, 0] *= outlier > 0
    inputs[0, -1, 0] *= outlier
    with torch.inference_mode():
        rounded = Int8Linear(layer)(inputs)
        exact = inputs @ layer.weight.float().T + layer.bias.float()
    # Each weight is off by half a step at most.
    bound = inputs.abs().sum(2, keepdim=True) * layer.weight.abs().max().item() / 200
    assert ((rounded - exact).abs() <= bound + 1e-6).all()


def test_the_largest_sums_do_not_overflow():
    layer = torch.nn.Linear(32768, 1, bias=False).bfloat16()
    torch.nn.init.ones_(layer.weight)
    assert abs(Int8Linear(layer)(torch.ones(1, 32768)).item() / 32768 - 1) < 0.01
