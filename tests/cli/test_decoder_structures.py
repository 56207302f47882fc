"""What makes a decoder fast, as linalg from any producer would write it: attention that stops at
the last token of its cache, and weights that are unpacked inside their matmul."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import random, rounds
from support.compute import Compute, tensor_type
from support.layers import Validation

MODES = [
    ("conda", []),
    ("conda", ["tiling=gpu"]),
    pytest.param(("debian", []), marks=pytest.mark.full),
    pytest.param(("conda", ["half=on", "dot=on"]), marks=pytest.mark.full),
    pytest.param(("conda", ["tiling=gpu", "form=matmul.shared"]), marks=pytest.mark.full),
    pytest.param(("swiftshader", ["tiling=gpu", "subgroups=on"]), marks=pytest.mark.full),
]


class Run:
    """Runs under the validation layer, and with each stage verified."""

    def __init__(self, tank, folder, driver, flags):
        self.validation, self.dump, self.flags = Validation(folder), folder / "dump", flags
        self.compute = Compute(tank, folder, driver, self.validation.env)

    def __call__(self, body, result, *arrays):
        text = f"{body} return %r : {result}"
        [got] = self.compute(text, [result], *arrays, flags=self.flags, dump=self.dump)
        self.validation.check()
        return got

    def listing(self, name):
        [path] = self.dump.glob(f"*{name}.txt")
        return path.read_text()


@pytest.fixture(params=MODES, ids=str)
def run(request, tank, tmp_path):
    return Run(tank, tmp_path, *request.param)


def generic(name, kind, loops, operands, scalars):
    """`operands` have a name, a type and indices, and the last has only the result's indices. Their
    scalars are %x0, %x1 and so on, and %next is to follow from them and from %total."""
    *inputs, own = operands
    maps = [f"affine_map<({loops}) -> ({x})>" for x in [*(x[2] for x in inputs), own]]
    kinds = ['"parallel"' if x in own else '"reduction"' for x in loops.split(", ")]
    elements = [re.search(r"[x<]([a-z]+\d+)>", x)[1] for x in [*(x[1] for x in inputs), kind]]
    arguments = "".join(f"%x{n}: {x}, " for n, x in enumerate(elements[:-1]))
    return f"""{name}_zeros = arith.constant dense<0.0> : {kind}
      {name} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
          iterator_types = [{", ".join(kinds)}]}}
          ins({", ".join(x[0] for x in inputs)} : {", ".join(x[1] for x in inputs)})
          outs({name}_zeros : {kind}) {{
        ^bb0({arguments}%total: {elements[-1]}):
          {scalars}
          linalg.yield %next : {elements[-1]}
        }} -> {kind}\n"""


PRODUCT = """%term = arith.mulf %x0, %x1 : f32
             %next = arith.addf %total, %term : f32"""

# ---- Attention over a cache


def attention_of(q, cache, position, hidden, masks_values):
    """Query i stands at `position` + i. The keys are cache[0], and the values cache[1]."""
    (heads, queries, width), capacity = q.shape, cache.shape[2]
    scores, half = f"tensor<{heads}x{queries}x{capacity}xf32>", tensor_type(cache[0])
    caches, at = ("%b", tensor_type(cache)), ("%c", tensor_type(position), "")

    def choose(axis, last, otherwise):
        return f"""%place = linalg.index {axis} : index
            %wide_place = arith.index_cast %place : index to i64
            %query = {last} : index
            %wide_query = arith.index_cast %query : index to i64
            %last = arith.addi %x1, %wide_query : i64
            %is_seen = arith.cmpi sle, %wide_place, %last : i64
            %otherwise = arith.constant {otherwise} : f32
            %next = arith.select %is_seen, %x0, %otherwise : f32"""

    operands = [("%a", tensor_type(q), "h, i, d"), (*caches, "0, h, j, d"), "h, i, j"]
    body = generic("%scores", scores, "h, i, j, d", operands, PRODUCT)
    operands = [("%scores", scores, "h, i, j"), at, "h, i, j"]
    body += generic("%masked", scores, "h, i, j", operands, choose(2, "linalg.index 1", hidden))
    body += f"""%weights = linalg.softmax dimension(2) ins(%masked : {scores})
        outs(%masked : {scores}) -> {scores}\n"""
    last = f"arith.constant {queries - 1 if masks_values else capacity}"
    operands = [(*caches, "1, h, j, d"), at, "h, j, d"]
    body += generic("%values", half, "h, j, d", operands, choose(1, last, "0.0"))
    values = ("%values", half, "h, j, d") if masks_values else (*caches, "1, h, j, d")
    operands = [("%weights", scores, "h, i, j"), values, "h, i, d"]
    result = f"tensor<{heads}x{queries}x{width}xf32>"
    return body + generic("%r", result, "h, i, j, d", operands, PRODUCT), result


@np.errstate(invalid="ignore")
def check_attention(run, queries, capacity, position, hidden=-np.inf, masks_values=True):
    """The cache holds NaN past the last query's place, unless the keys there still count. Gives
    how many reductions end early."""
    q = random.standard_normal((2, queries, 16), np.float32)
    cache = random.standard_normal((2, 2, capacity, 16), np.float32)
    is_seen = np.arange(capacity) <= position + np.arange(queries)[:, None]
    if hidden == -np.inf:
        cache[:, :, ~is_seen[-1]] = np.nan
    position = np.array(position, np.int64)
    bits = hex(np.float32(hidden).view(np.uint32))
    got = run(*attention_of(q, cache, position, bits, masks_values), q, cache, position)

    keys, values = np.float64(cache)
    scores = np.where(is_seen, q @ keys.transpose(0, 2, 1), hidden)
    weights = np.exp(scores - scores.max(2, keepdims=True))
    values = np.where(is_seen[-1, :, None] | (not masks_values), values, 0)
    np.testing.assert_allclose(got, weights / weights.sum(2, keepdims=True) @ values, atol=1e-5)
    return run.listing("find_ends").count(" until ")


EDGES = [(1, 64, x) for x in (0, 14, 15, 16, 63, 1 << 30)] + [(8, 600, x) for x in (0, 247, 248)]
USUAL = [(1, 512, 31), (19, 300, 250)]


@pytest.mark.parametrize("sizes", rounds(USUAL, USUAL + EDGES), ids=str)
def test_attention_ends_at_the_last_token(run, sizes):
    assert check_attention(run, *sizes) == 3


def test_a_query_that_sees_no_key_still_gives_nan(run):
    assert check_attention(run, 4, 64, -2) == 3


def test_nan_in_values_that_are_only_multiplied_by_zero_still_spreads(run):
    assert check_attention(run, 1, 128, 5, masks_values=False) == 2


def test_keys_that_a_finite_mask_hides_still_count(run):
    assert check_attention(run, 1, 128, 5, hidden=-1.0, masks_values=False) == 1


# ---- Narrow weights


def constant(name, array):
    return f'{name} = arith.constant dense<"0x{array.tobytes().hex()}"> : {tensor_type(array)}\n'


def floats(dtype, rows, depth):
    weights = random.integers(-8, 8, (rows, depth)).astype(dtype)
    widened = f"%w = arith.extf %stored : {tensor_type(weights)} to tensor<{rows}x{depth}xf32>\n"
    return constant("%stored", weights) + widened, np.float32(weights)


def transposed_bytes(rows, depth):
    weights = random.integers(-128, 128, (depth, rows), np.int8)
    operands = [("%stored", tensor_type(weights), "k, n"), "n, k"]
    widen = "%next = arith.sitofp %x0 : i8 to f32"
    widened = generic("%w", f"tensor<{rows}x{depth}xf32>", "n, k", operands, widen)
    return constant("%stored", weights) + widened, np.float32(weights.T)


def blocks(dtype, bits, rows, depth):
    """Blocks of 32 with an f16 scale each. Nibbles stand for -8 to 7, from the lowest on."""
    width = 8 * np.dtype(dtype).itemsize
    count, element = width // bits, f"i{width}"
    values = random.integers(0, 1 << bits, (rows, depth // 32, 32 // count, count))
    words = (values << bits * np.arange(count)).sum(3).astype(dtype)
    scales = np.float16(2.0 ** random.integers(-2, 2, values.shape[:2]))
    unpack = f"""%field = linalg.index 3 : index
        %number = arith.index_cast %field : index to {element}
        %bits = arith.constant {bits} : {element}
        %shift = arith.muli %number, %bits : {element}
        %shifted = arith.shrui %x0, %shift : {element}
        %mask = arith.constant {(1 << bits) - 1} : {element}
        %unsigned = arith.andi %shifted, %mask : {element}
        %middle = arith.constant {1 << bits - 1} : {element}
        %signed = arith.subi %unsigned, %middle : {element}
        %value = arith.sitofp %signed : {element} to f32
        %scale = arith.extf %x1 : f16 to f32
        %next = arith.mulf %value, %scale : f32"""
    kind, each = tensor_type(np.float32(values)), "n, b, w, v"
    operands = [("%words", tensor_type(words), "n, b, w"), ("%scales", tensor_type(scales), "n, b")]
    body = constant("%words", words) + constant("%scales", scales)
    body += generic("%blocks", kind, each, [*operands, each], unpack)
    body += f"""%w = tensor.collapse_shape %blocks [[0], [1, 2, 3]]
        : {kind} into tensor<{rows}x{depth}xf32>\n"""
    return body, ((values - (1 << bits - 1)) * scales[..., None, None]).reshape(rows, depth)


WEIGHTS = {
    "q4": lambda *sizes: blocks(np.int32, 4, *sizes),
    "f16": lambda *sizes: floats(np.float16, *sizes),
    "q8": lambda *sizes: blocks(np.int8, 8, *sizes),
    "q4 in bytes": lambda *sizes: blocks(np.int8, 4, *sizes),
    "bf16": lambda *sizes: floats(bfloat16, *sizes),
    "transposed bytes": transposed_bytes,
}
SIZES = [(1, 64, 192), (16, 40, 128), (3, 37, 256), (1, 5, 96), (21, 64, 96)]


@pytest.mark.parametrize("weights", list(WEIGHTS)[: rounds(2, None)])
@pytest.mark.parametrize("sizes", SIZES[: rounds(2, None)], ids=str)
def test_weights_are_unpacked_inside_each_matmul_that_reads_them(run, weights, sizes):
    tokens, rows, depth = sizes
    body, expanded = WEIGHTS[weights](rows, depth)
    x, y = np.float32(random.integers(-4, 5, (2, tokens, depth)))
    result, w = f"tensor<{tokens}x{rows}xf32>", ("%w", f"tensor<{rows}x{depth}xf32>", "n, k")
    for name in "ab":
        operands = [(f"%{name}", tensor_type(x), "t, k"), w, "t, n"]
        body += generic(f"%by_{name}", result, "t, n, k", operands, PRODUCT)
    got = run(f"{body} %r = arith.subf %by_a, %by_b : {result}\n", result, x, y)
    np.testing.assert_array_equal(got, (x - y) @ expanded.T)
    assert set(re.findall(r"dispatch \d+: (\w+)", run.listing("plan"))) == {"matmul"}


@pytest.mark.full
def test_few_rows_by_many_f32_weights(run):
    x, w = (np.float32(random.integers(-4, 5, (rows, 1024))) for rows in (3, 2051))
    operands = [("%a", tensor_type(x), "t, k"), ("%b", tensor_type(w), "n, k"), "t, n"]
    result = "tensor<3x2051xf32>"
    got = run(generic("%r", result, "t, n, k", operands, PRODUCT), result, x, w)
    np.testing.assert_array_equal(got, x @ w.T)


def test_each_f16_weight_keeps_its_value(run):
    weights = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    result = tensor_type(np.float32(weights))
    got = run(f"%r = arith.extf %a : {tensor_type(weights)} to {result}\n", result, weights)
    np.testing.assert_array_equal(got, np.float32(weights))
    np.testing.assert_array_equal(np.signbit(got), np.signbit(weights))
