"""Linear layers with 8-bit weights, for processors that have no fast half precision.

PyTorch's own int8 layers round the inputs to 7 bits, which a language model's outliers do not
survive, and repack every weight at each start. These keep about 16 bits of the inputs.
"""

import ctypes
import mmap
import sys
from functools import cached_property
from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 32 if binding.get_host_cpu_features().get("avx512bw") else 16  # Inputs to a register.
TOKENS, OUTPUTS = 4, 2  # A tile's sums and operands just fit in sixteen vector registers.
BLOCK = 32  # Outputs that stay in the cache while every token passes.
_READ_SOON = (0, 3, 1)  # The flags of a prefetch: to read, into the nearest cache, data.


@intrinsic
def _tile(context: Any, inputs: Any, weights: Any, token: Any, output: Any) -> Any:
    """Multiply a few rows of two matrices, from `token` and `output` on, adding lanes in pairs.

    LLVM turns that pattern into one instruction (`pmaddwd`), but does not find it in a loop.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, w = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1)
        )
        token, output = arguments[2:]
        width = builder.extract_value(x.shape, 1)
        index, int32 = width.type, ir.IntType(32)
        wide, half = ir.VectorType(int32, LANES), ir.VectorType(int32, LANES // 2)
        sums = [cgutils.alloca_once_value(builder, half(None)) for _ in range(TOKENS * OUTPUTS)]

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def address(array: Any, first: Any, row: int, column: Any) -> Any:
            start = builder.mul(width, builder.add(first, index(row)))
            return builder.gep(array.data, [builder.add(start, column)])

        def load(bits: int, place: Any) -> Any:
            vector = builder.bitcast(place, ir.VectorType(ir.IntType(bits), LANES).as_pointer())
            return builder.sext(builder.load(vector, align=1), wide)

        with cgutils.for_range_slice(builder, index(0), width, index(LANES)) as (k, _):
            rows = [load(8, address(w, output, j, k)) for j in range(OUTPUTS)]
            next_tile = address(w, output, OUTPUTS, builder.mul(k, index(OUTPUTS)))
            call("llvm.prefetch.p0", ir.VoidType(), next_tile, *map(int32, _READ_SOON))
            for i in range(TOKENS):
                values = load(16, address(x, token, i, k))
                for row, total in zip(rows, sums[i * OUTPUTS :], strict=False):
                    product = builder.mul(values, row)
                    even, odd = (
                        builder.shuffle_vector(product, product, half([*range(first, LANES, 2)]))
                        for first in (0, 1)
                    )
                    builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        added = f"llvm.vector.reduce.add.v{half.count}i32"
        totals = [call(added, int32, builder.load(each)) for each in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.int32, TOKENS * OUTPUTS)(inputs, weights, token, output), emit


@njit(parallel=True, fastmath=True, cache=True)
def _multiply(
    inputs: NDArray[np.float32], weights: NDArray[np.int8], scales: NDArray[np.float32]
) -> NDArray[np.float32]:
    count, width = inputs.shape
    padded = -(-count // TOKENS) * TOKENS
    rounded = np.zeros((padded, width), np.int16)
    steps = np.zeros(padded, np.float32)
    for token in prange(count):
        largest, total = np.float32(1e-20), np.float32(0)
        for k in range(width):
            largest = max(largest, abs(inputs[token, k]))
            total += abs(inputs[token, k])
        # The second bound keeps every sum within 32 bits, whatever the weights.
        steps[token] = step = np.float32(max(largest / 32000, total / 16e6))
        for k in range(width):
            rounded[token, k] = np.rint(inputs[token, k] / step)

    outputs = np.empty((padded, len(weights)), np.float32)
    for block in prange(len(weights) // BLOCK):
        for token in range(0, padded, TOKENS):
            for output in range(block * BLOCK, (block + 1) * BLOCK, OUTPUTS):
                sums = _tile(rounded, weights, token, output)
                for i in range(TOKENS):
                    for j in range(OUTPUTS):
                        scale = steps[token + i] * scales[output + j]
                        outputs[token + i, output + j] = np.float32(sums[i * OUTPUTS + j]) * scale
    return outputs[:count]


@njit(parallel=True, fastmath=True, cache=True)
def _quantise(bits: NDArray[np.uint16], weights: NDArray[np.int8]) -> NDArray[np.float32]:
    """Round bfloat16 rows, given as their bits because NumPy lacks the type."""
    scales = np.empty(len(bits), np.float32)
    for row in prange(len(bits)):
        largest = np.uint16(0x1000)  # Without the sign, floats order as their bits do.
        for k in range(bits.shape[1]):
            largest = max(largest, np.uint16(bits[row, k] & 0x7FFF))
        scales[row] = scale = np.uint32(largest << 16).view(np.float32) / np.float32(127)
        for k in range(bits.shape[1]):
            weights[row, k] = np.rint(np.uint32(bits[row, k] << 16).view(np.float32) / scale)
    return scales


class Int8Linear(torch.nn.Module):
    """A bfloat16 linear layer rounded to 8 bits, with one scale for each output."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = None if layer.bias is None else layer.bias.detach().float()
        self.outputs = layer.out_features
        bits = _in_blocks(layer.weight.detach().view(torch.uint16).numpy())
        self.weights = np.empty(bits.shape, np.int8)
        self.scales = _quantise(bits, self.weights)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        product = _Trainable.apply(rows, self) if rows.requires_grad else self.times(rows)
        outputs = product[:, : self.outputs].reshape(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias

    def times(self, rows: torch.Tensor) -> torch.Tensor:
        return _product(rows, self.weights, self.scales)

    @cached_property
    def transposed(self) -> NDArray[np.int8]:
        return np.ascontiguousarray(_in_blocks(self.weights.T))


class _Trainable(torch.autograd.Function):
    """Passes gradients through a frozen layer, on the same kernel."""

    @staticmethod
    def forward(context: Any, rows: torch.Tensor, layer: Int8Linear) -> torch.Tensor:
        context.layer = layer
        return layer.times(rows.detach())

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        layer = context.layer
        scaled, ones = gradients[0] * torch.from_numpy(layer.scales), len(layer.transposed)
        product = _product(scaled, layer.transposed, np.ones(ones, np.float32))
        return product[:, : layer.weights.shape[1]], None


def _product(
    rows: torch.Tensor, weights: NDArray[np.int8], scales: NDArray[np.float32]
) -> torch.Tensor:
    return torch.from_numpy(_multiply(rows.contiguous().numpy(), weights, scales))


def _in_blocks(rows: NDArray[Any]) -> NDArray[Any]:
    return np.pad(rows, ((0, spare), (0, 0))) if (spare := -len(rows) % BLOCK) else rows


def quantise(model: torch.nn.Module) -> None:
    """Turn a bfloat16 model's linear layers into int8, and its arithmetic into float32.

    An adapter's layers are in float32 already, and stay so.
    """
    tables = [layer for layer in model.modules() if isinstance(layer, torch.nn.Embedding)]
    for name in [name for name, _ in model.named_modules()]:
        layer = model.get_submodule(name)
        if layer in tables:
            layer.register_forward_hook(lambda layer, tokens, vectors: vectors.float())
        elif (
            isinstance(layer, torch.nn.Linear)
            and layer.weight.dtype == torch.bfloat16
            and layer.in_features % LANES == 0
        ):
            model.set_submodule(name, Int8Linear(layer))
            if all(layer.weight is not table.weight for table in tables):
                _release(layer.weight)
        elif not any(layer.children()):
            layer.float()


def _release(weight: torch.Tensor) -> None:
    """Give back a spent weight's pages, which its mapped checkpoint would hold to the end."""
    if sys.platform == "linux":
        skipped = -weight.data_ptr() % mmap.PAGESIZE
        length = max(0, weight.nbytes - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(weight.data_ptr() + skipped)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(length), mmap.MADV_DONTNEED)
