"""Plain PyTorch stand-ins for the CPU operators that vLLM's CUDA wheel lacks.

For tests only: causal decoder models with an unquantised key/value cache.
Both caches have the shape [block, key/value head, offset in block, head size].
"""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def _do_nothing(*_args: object) -> None:
    """Stand in for an operator that only tunes the compiled kernels."""


def _map_slots(
    num_tokens: int,
    _max_num_tokens: int,
    starts: Tensor,
    positions: Tensor,
    block_table: Tensor,
    _block_table_stride: int,
    slots: Tensor,
    block_size: int,
    *_: object,
) -> None:
    """Fill `slots` with the cache slot of each token in the batch."""
    slots[num_tokens:] = -1
    for request, (start, end) in enumerate(pairwise(starts.tolist())):
        position = positions[start:end]
        block = block_table[request, position // block_size].long()
        slots[start:end] = block * block_size + position % block_size


def _store(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slots: Tensor,
    *_: object,
) -> None:
    """Write each token's key and value to its slot. A negative slot is padding."""
    if key_cache.dtype != key.dtype:
        raise NotImplementedError("a quantised key/value cache is not supported")
    tokens = torch.nonzero(slots >= 0).flatten()
    block_size = key_cache.shape[2]
    block, offset = slots[tokens] // block_size, slots[tokens] % block_size
    key_cache[block, :, offset] = key[tokens]
    value_cache[block, :, offset] = value[tokens]


def _load(cache: Tensor, blocks: Tensor, length: int) -> Tensor:
    """Return one request's first `length` entries as [1, head, token, head size]."""
    used = blocks[: -(-length // cache.shape[2])]
    return cache[used].transpose(0, 1).flatten(1, 2)[None, :, :length]


def _attend(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    output: Tensor,
    starts: Tensor,
    lengths: Tensor,
    scale: float,
    causal: bool,
    alibi_slopes: Tensor | None,
    window: int,
    block_table: Tensor,
    softcap: float,
    _schedule: object,
    sinks: Tensor | None,
    *_: object,
) -> None:
    """Fill `output` with causal attention over the cache, one request at a time."""
    if not causal or window > 0 or softcap or alibi_slopes is not None or sinks is not None:
        raise NotImplementedError("only plain causal attention is supported")
    for request, (start, end) in enumerate(pairwise(starts.tolist())):
        length, new = int(lengths[request]), end - start
        # The new tokens come last, so each one also sees everything cached before.
        visible = torch.ones(new, length, dtype=torch.bool).tril(length - new)
        attended = scaled_dot_product_attention(
            query[start:end].transpose(0, 1)[None],
            _load(key_cache, block_table[request], length),
            _load(value_cache, block_table[request], length),
            attn_mask=visible,
            scale=scale,
            enable_gqa=True,
        )
        output[start:end] = attended[0].transpose(0, 1)


def _pick_best(logits: Tensor) -> Tensor:
    """Return each row's most likely token."""
    return logits.argmax(dim=-1)


def _pick_at_random(logits: Tensor, seeds: Tensor) -> Tensor:
    """Draw one token from each row's distribution, using that row's seed."""
    draws = [
        torch.multinomial(row, 1, generator=torch.Generator().manual_seed(seed))
        for row, seed in zip(logits.softmax(dim=-1), seeds.tolist(), strict=True)
    ]
    return torch.cat(draws)


def register() -> None:
    """Supply the missing operators. vLLM calls this in each of its processes."""
    from vllm.utils import cpu_triton_utils

    # vLLM's own fallback expects other arguments than its caller passes, so the
    # whole function is replaced, not only the operator behind it.
    vars(cpu_triton_utils)["_compute_slot_mapping_kernel_impl"] = _map_slots

    stand_ins = {
        "init_cpu_memory_env": _do_nothing,
        "get_scheduler_metadata": _do_nothing,
        "cpu_attn_reshape_and_cache": _store,
        "cpu_attention_with_kv_cache": _attend,
        "greedy_argmax": _pick_best,
        "fused_gumbel_argmax": _pick_at_random,
    }
    for name, function in stand_ins.items():
        if not hasattr(torch.ops._C, name):
            setattr(torch.ops._C, name, function)
