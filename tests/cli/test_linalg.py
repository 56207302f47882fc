"""Linalg that people write, on Vulkan and on the interpreter that judges its kernels. Each file in
linalg/ has a function for its arrays."""

import math
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view

from support import LAVAPIPES, lavapipe
from support.compute import Compute
from support.foreign import Sample, save_arrays

FILES = Path(__file__).with_name("linalg")


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def named_contractions():
    a, b, m, v = inputs = normal(2, 5, 7), normal(2, 7, 3), normal(5, 7), normal(7)
    return inputs, [a @ b, m @ m.T + 1, m @ v, v @ v, (a @ b).sum(0), v @ b]


def named_elementwise():
    x, v = inputs = normal(3, 5), normal(5)
    return inputs, [np.maximum(np.exp(x + v), x), x - v, np.tanh(x) * x, x.T, x.prod(1)]


def scalar_math():
    x = np.concatenate([normal(12) * 2, np.float32([0, 0.5, -2.5, 1e-4])])
    positive, small = abs(x) + 0.5, np.sin(x) / 2
    angles = [np.arctan2(x, positive), np.tan(np.sin(x)), np.arcsin(small), np.arccos(small)]
    curves = [np.arctan(x), np.sinh(x), np.cosh(x), np.arcsinh(x), np.arctanh(small)]
    powers = [np.log2(positive), np.log10(positive), np.log1p(abs(x)), np.exp2(x), np.expm1(x)]
    others = [np.cbrt(x), x**3, np.copysign(0.5, x), np.rint(x), x * x + 3, np.fmod(x, 0.5)]
    others += [np.float32([math.erfc(e) for e in x]), x.clip(0.5, 3)]
    return [x], [*angles, *curves, *powers, *others]


def windows(x, size, stride=1, dilation=1):
    view = sliding_window_view(x, ((size - 1) * dilation + 1,) * 2, axis=(-2, -1))
    return view[..., ::stride, ::stride, ::dilation, ::dilation]


def convolutions():
    inputs = normal(2, 4, 9, 9), normal(6, 4, 3, 3) / 4, normal(2, 3, 2, 3, 3), normal(4, 3, 3)
    x, w, grouped, each = inputs
    line = sliding_window_view(x.reshape(2, 4, 81), 9, axis=-1)
    return inputs, [
        np.einsum("ncyxij,fcij->nfyx", windows(x, 3, stride=2), w),
        np.einsum("ncyxij,fcij->nfyx", windows(x, 3, dilation=2), w),
        np.einsum("ngcyxij,gfcij->ngfyx", windows(x.reshape(2, 2, 2, 9, 9), 3), grouped),
        np.einsum("ncyxij,cij->ncyx", windows(x, 3), each),
        np.einsum("ncxi,fci->nfx", line, w.reshape(6, 4, 9)),
    ]


def pooling():
    x = normal(1, 3, 9, 9) - 2
    return [x], [windows(x, 3, stride=2).max((-2, -1)), windows(x, 3, stride=2).sum((-2, -1))]


def softmax():
    x = normal(3, 5, 7) * 3 + 200  # Without its maximum taken off, exp would overflow.
    powers = np.exp(np.float64(x))
    return [x], [np.float32(powers / powers.sum(axis, keepdims=True)) for axis in (2, 0)]


def pad():
    x = normal(3, 4)
    numbered = np.arange(6, dtype=np.float32)[:, None].repeat(5, 1)
    numbered[:3, 1:] = x
    return [x], [np.pad(x, ((1, 2), (0, 3)), constant_values=-1.5), numbered]


def concat():
    a, b, _ = inputs = normal(2, 3), normal(4, 3), normal(0, 3)
    rows = np.vstack([a, b, a])
    return inputs, [rows, np.hstack([rows, -rows])]


def slices():
    x = normal(6, 8)
    strided, moved, marked = x.copy(), x.copy(), x.copy()
    strided[0:4:2, 1::3], moved[4], marked[4, 4] = x[1::3, 2::2], x[0], 9
    return [x, np.int32(4)], [x[1::3, 2::2], x[4], strided, moved, marked, x]


def small_tensors():
    x = normal(4)
    return [x], [np.stack([x[0] + x[3], x[0]]), x[[3, 3, 3]], x.reshape(2, 2), x[[1, 0, 3, 2]]]


def loops_over_tensors():
    x = normal(4, 4) / 2
    a, b = x, np.zeros_like(x)
    for _ in range(3):
        a, b = np.tanh(a @ x + b), a
    return [x, np.int32(3)], [x.cumsum(0), a, b, -x]


def loops_in_a_body():
    return [np.int32([1, 2, 3, 6, 7, 9, 27, 97])], [np.int32([0, 1, 7, 8, 16, 19, 111, 118])]


def asserts():
    return [normal(5), np.float32(10)], [10 - normal(5)]


def globals_():
    return [normal(3)], [normal(3) * np.float32([1, 2, 3]) + np.float32([0.5, -1, 4])]


def weights():
    x = normal(4)
    return [x], [np.float32([x[0] + 2, 2.25, 3.25, x[3] / 2 + 8]), np.int64([1 << 32, -1])]


def half_floats():
    inputs = normal(5, 7, dtype=np.half), normal(7, 3, dtype=np.half), normal(5, dtype=bfloat16)
    a, b, c = inputs
    return inputs, [np.float32(a) @ np.float32(b), np.tanh(a), c * c, np.float32(c * c)]


def doubles():
    a, x = inputs = normal(4, 4, dtype=np.float64), normal(4, 4)
    return inputs, [a @ a, abs(a) ** -0.5, np.exp(a), x]


def narrow_integers():
    rng = np.random.default_rng(1)
    a, b = (rng.integers(-128, 128, shape, np.int8) for shape in ((3, 7), (7, 2)))
    s = np.int16([-32768, -8, 0, 13, 32767])
    products = [np.int32(a) @ np.int32(b), (np.int32(a) - 3) @ (np.int32(b) + 2), a * a]
    bits = [a.view(np.uint8) // 5, (a << 4) >> 4, a * a < 5]
    return [a, b, s], [*products, *bits, np.fmod(s, 7), s // 7]


def tiles():
    x, y = inputs = normal(6, 8), normal(5, 3, 7)
    whole = x.reshape(3, 2, 2, 4).transpose(0, 2, 1, 3)
    padded = np.pad(y, ((0, 1), (0, 0), (0, 1)), constant_values=-1.5)
    turned = padded.reshape(3, 2, 3, 2, 4).transpose(2, 3, 0, 4, 1)
    return inputs, [whole, turned, turned, x, y, y]


def gather_and_scatter():
    x, ids = normal(4, 5, 3), np.int32([[[3, 0], [1, 2]], [[0, 0], [1, 1]]])
    picked, rows = x[ids[..., 0], :, ids[..., 1]], x[[2, 0]]
    marked, swapped = x.copy(), x.copy()
    marked[ids[..., 0], :, ids[..., 1]] = -picked
    swapped[[2, 0]] = -rows
    return [x, ids], [picked, rows[:, None], marked, swapped]


def parallel_loops():
    x = normal(4, 6)
    corners = x.copy()
    corners[::2, ::3] = 0
    return [x], [x * x, corners]


def two_results():
    x, a = normal(6), np.int64([-(2**63), -1, 0, 3, 2**40 + 5, 2**63 - 1])
    b, small = a[::-1] - 7, np.int8([-128, -1, 0, 3, 100, 127])

    def high(a, b, kind):
        whole = a.view(f"{kind}{a.itemsize}").astype(object) * b.view(f"{kind}{a.itemsize}")
        return np.uint64((whole >> 8 * a.itemsize) % 2**64).astype(a.dtype)

    sums = [a + b, (a + b).view("u8") < a.view("u8")]
    products = [a * b, high(a, b, "i"), high(a, b, "u"), high(small, small[::-1], "i")]
    return [x, a, b, small, small[::-1]], [np.sin(x), np.cos(x), *sums, *products]


def bits():
    x, n = np.float32([-2.5, np.nan, 1e-40, 0, np.inf]), np.int64([0, 1, -1, 96, 3 << 40])

    def zeros(n, side):
        words = (format(int(k) % 256**n.itemsize, f"0{8 * n.itemsize}b") for k in n)
        return np.array([len(word) - len(side(word, "0")) for word in words], n.dtype)

    counts = [zeros(n.astype(t), side) for t in ("i8", "i1") for side in (str.lstrip, str.rstrip)]
    kinds = [x == -2.5, np.isfinite(x), np.isinf(x), np.isnan(x)]
    return [x, n], [x.view(np.int32), *kinds, *counts, np.int32([1, 2, 3, 4, 5])]


@pytest.mark.parametrize("driver", LAVAPIPES)
@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.stem)
def test_feature(tank, tmp_path, path, driver):
    arrays = globals_ if path.stem == "globals" else globals()[path.stem]
    tank("import", "--name", "m", *Sample(path.read_text(), *arrays()).write(tmp_path))
    (result,) = tank.json("run", "m", "--check", "kernels", env=lavapipe(driver))["results"]
    assert result["status"] == "pass"


@pytest.mark.parametrize(
    ("x", "limit", "message"),
    [
        ([1], 5, "x is too short"),
        ([-3, -2], -1, "the limit is not positive"),
        ([1, 6, 2], 5, "an element is past the limit"),
    ],
)
def test_a_failed_assert_is_bad_input_and_gives_its_message(tank, tmp_path, x, limit, message):
    inputs = save_arrays(tmp_path, "input", [np.float32(x), np.float32(limit)])
    done = tank("run", FILES / "asserts.mlir", *inputs, status=2)
    assert message in done.stdout + done.stderr


def test_a_rounding_mode_is_never_ignored(tank, tmp_path):
    compute, x = Compute(tank, tmp_path), np.float32([1.0007])
    cast = "arith.truncf %a {} : !f32 to !f16"
    assert compute.lines([(cast.format("to_nearest_even"), "f16")], x) == [np.float16(x)]
    said = compute.lines([(cast.format("toward_zero"), "f16")], x, status=1)
    assert "arith.truncf at" in said and "only to_nearest_even" in said
