"""The accuracy that docs/vulkan.md promises, on each lavapipe and on a driver that is as inexact as
Vulkan allows."""

import ctypes
import math

import ml_dtypes
import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import rounds
from support.compute import ELEMENTS, Compute
from support.faults import damaged_opcode
from support.layers import INEXACT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of NaN and overflow.

DEVICES = {
    "inexact": ("conda", INEXACT),
    "conda": ("conda", {}),
    "debian": ("debian", {}),
    "inexact-debian": ("debian", INEXACT),
}


@pytest.fixture(
    params=["inexact", *(pytest.param(name, marks=pytest.mark.full) for name in list(DEVICES)[1:])]
)
def compute(request, tank, tmp_path):
    return Compute(tank, tmp_path, *DEVICES[request.param])


both_floats = pytest.mark.parametrize("element", ["f32", "f64"])


def special(dtype):
    info = np.finfo(dtype)
    sizes = [0, 0.5, 1, 2, 2.5, 3, 41, 1e-20, 1e-6, 11, 21, 88, 89.4, 100, 710.4, 740, 1000]
    sizes += [info.smallest_subnormal, info.tiny / 3, info.tiny, info.max / 3, info.max, np.inf]
    return dtype([*sizes, *(-dtype(size) for size in sizes), np.nan])


def samples(dtype, seed):
    """Numbers near 0, near 1, of ordinary sizes, and with any bits at all."""
    random, count = np.random.default_rng(seed), rounds(2000, 20000)
    anything = random.integers(256, size=count * dtype().itemsize, dtype=np.uint8).view(dtype)
    near = [random.normal(mean, spread, count) for mean, spread in [(0, 1), (1, 0.01), (0, 40)]]
    return np.concatenate([special(dtype), anything, *dtype(near)])


def pairs(dtype):
    grid = np.meshgrid(special(dtype), special(dtype))
    wide = [samples(dtype, seed) for seed in (1, 2)]
    wide[1] = np.roll(wide[1], len(wide[1]) // 8)
    return [np.concatenate([side.ravel(), rest]) for side, rest in zip(grid, wide, strict=True)]


def assert_within(ulps, name, got, exact, *inputs):
    """`exact` has more digits than `got`. With 0 ulps, `got` must be the nearest."""
    nearest = exact.astype(got.dtype)
    unit = np.spacing(np.minimum(abs(nearest), np.finfo(got.dtype).max / 1.5))
    is_same = (got == nearest) & (np.signbit(got) == np.signbit(nearest))
    errors = np.where(is_same | np.isnan(got) & np.isnan(nearest), 0, abs(got - exact) / unit)
    errors[np.isnan(errors) | ~is_same & (got == nearest) & (ulps == 0)] = np.inf
    at = errors.argmax()
    assert errors[at] <= ulps, (name, [x[at] for x in inputs], got[at], nearest[at], errors[at])


def assert_same(name, got, wanted):
    """Bit for bit, but for which NaN."""
    assert got.dtype == wanted.dtype
    if wanted.dtype.kind in "bi":
        np.testing.assert_array_equal(got, wanted, err_msg=name)
    else:
        assert_within(0, name, np.float64(got), np.float64(wanted))


# ---- Functions


def by_libm(name):
    """A function on long doubles that NumPy lacks."""
    function = getattr(ctypes.CDLL("libm.so.6"), f"{name}l")

    class Wide(ctypes.c_longdouble):  # ctypes would round the plain type to a Python float.
        pass

    function.restype = Wide
    return np.vectorize(lambda x: np.frombuffer(function(Wide(x)), np.longdouble)[0])


# Each with the units in the last place that it may be off.
UNARY = {
    "exp": (np.exp, 2), "exp2": (np.exp2, 2), "expm1": (np.expm1, 4),
    "log": (np.log, 1), "log2": (np.log2, 1), "log10": (np.log10, 1), "log1p": (np.log1p, 2),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2), "cbrt": (np.cbrt, 1),
    "erf": (by_libm("erf"), 6), "erfc": (by_libm("erfc"), 6),
    "sinh": (np.sinh, 4), "cosh": (np.cosh, 4), "tanh": (np.tanh, 6),
    "asinh": (np.arcsinh, 4), "acosh": (np.arccosh, 4), "atanh": (np.arctanh, 4),
    "sin": (np.sin, 4), "cos": (np.cos, 4), "tan": (np.tan, 6),
    "asin": (np.arcsin, 4), "acos": (np.arccos, 4), "atan": (np.arctan, 4),
}  # fmt: skip


def hard_angles(dtype):
    """Those of each type that lie nearest to a multiple of pi / 2, and others that lie near."""
    worst = 16367173 * 2.0**72 if dtype == np.float32 else 6381956970095103 * 2.0**797
    return dtype([worst, 131113, 1e9, 1e22, *(np.arange(1, 400) ** 2 * (np.pi / 2))])


@both_floats
def test_functions_are_within_a_few_units_in_the_last_place(compute, element):
    x = np.concatenate([samples(ELEMENTS[element], 1), hard_angles(ELEMENTS[element])])
    outputs = compute.each([f"math.{name} %a" for name in UNARY], element, x)
    for (name, (exact, ulps)), got in zip(UNARY.items(), outputs, strict=True):
        kept = ~(abs(x) < 2 * np.finfo(x.dtype).tiny) | (name != "erf")  # There it may be zero.
        assert_within(ulps, name, got[kept], exact(np.longdouble(x[kept])), x[kept])

    a, b = pairs(ELEMENTS[element])
    power, angle = compute.each(["math.powf %a, %b", "math.atan2 %a, %b"], element, a, b)
    assert_within({"f32": 8, "f64": 40}[element], "pow", power, np.longdouble(a) ** b, a, b)
    assert_within(4, "atan2", angle, np.arctan2(np.longdouble(a), b), a, b)


def signed_maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def skipping_nan(function):
    return lambda a, b: function(np.where(np.isnan(a), b, a), np.where(np.isnan(b), a, b))


def signed_minimum(a, b):
    return -signed_maximum(-a, -b)


def round_away(a, _):
    return np.where(abs(a - np.trunc(a)) == 0.5, np.trunc(a) + np.sign(a), np.rint(a))


EXACT = {
    "arith.remf %a, %b": np.fmod,
    "arith.maximumf %a, %b": signed_maximum,
    "arith.minimumf %a, %b": signed_minimum,
    "arith.maxnumf %a, %b": skipping_nan(signed_maximum),
    "arith.minnumf %a, %b": skipping_nan(signed_minimum),
    "math.copysign %a, %b": np.copysign,
    "arith.negf %a": lambda a, _: -a,
    "math.absf %a": lambda a, _: abs(a),
    "math.sqrt %a": lambda a, _: np.sqrt(a),
    "math.floor %a": lambda a, _: np.floor(a),
    "math.ceil %a": lambda a, _: np.ceil(a),
    "math.trunc %a": lambda a, _: np.trunc(a),
    "math.roundeven %a": lambda a, _: np.rint(a),
    "math.round %a": round_away,
}
TESTS = {
    "arith.cmpf oeq, %a, %b": np.equal,
    "arith.cmpf une, %a, %b": np.not_equal,
    "arith.cmpf olt, %a, %b": np.less,
    "arith.cmpf oge, %a, %b": np.greater_equal,
    "math.isnormal %a": lambda a, _: np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny),
}


@both_floats
def test_what_ieee_754_defines_is_exact_even_for_denormals(compute, element):
    a, b = pairs(ELEMENTS[element])
    lines = [(f"{op} : !{element}", element) for op in ["arith.divf %a, %b", *EXACT]]
    lines += [(f"{op} : !{element}", "i1") for op in TESTS]
    quotient, *outputs = compute.lines(lines, a, b)
    for (name, exact), got in zip((EXACT | TESTS).items(), outputs, strict=True):
        assert_same(name, got, exact(a, b))

    is_denormal = abs(a / b) < np.finfo(a.dtype).tiny  # These are rounded twice.
    assert_same("divf", quotient[~is_denormal], (a / b)[~is_denormal])
    assert_within(1, "divf", quotient, np.longdouble(a) / b, a, b)


@both_floats
def test_a_whole_result_is_whole(compute, element):
    """Otherwise a floor or a cast after it would be off by one."""
    dtype = ELEMENTS[element]
    n = np.arange(1, 2501, dtype=dtype)
    small, base = n % 11, n % 4 + 2
    cases = [
        ("arith.divf %a, %a", [n], n**0),
        ("arith.divf %a, %b", [n * n[::-1], n[::-1]], n),
        ("math.sqrt %a", [n * n], n),
        ("math.cbrt %a", [(n % 250) ** 3], n % 250),
        ("math.log10 %a", [dtype(10 ** np.int64(small))], small),
        ("math.log2 %a", [2 ** (n % 200 - 100)], n % 200 - 100),
        ("math.exp2 %a", [n % 200 - 100], 2 ** (n % 200 - 100)),
        ("math.powf %a, %b", [base, small], dtype(np.int64(base) ** np.int64(small))),
    ]
    for op, inputs, wanted in cases:
        assert_same(op, *compute.each([op], element, *inputs), wanted)


def test_a_softmax_without_its_maximum_takes_totals_of_any_size(compute):
    x = np.float32(
        [[88.5, 80], [87.9, 87.9], [0, -87.2], [-86, -87], [3.7, -np.inf], [-200, -200], [99, 1]]
    )
    body = """%powers = math.exp %a : !x
        %zeros = arith.constant dense<0.0> : tensor<7xf32>
        %sums = linalg.reduce {arith.addf} ins(%powers : !x) outs(%zeros : tensor<7xf32>)
            dimensions = [1]
        %totals = linalg.broadcast ins(%sums : tensor<7xf32>) outs(%a : !x) dimensions = [1]
        %shares = arith.divf %powers, %totals : !x
        return %shares : !x"""
    [got] = compute(body.replace("!x", "tensor<7x2xf32>"), ["tensor<7x2xf32>"], x)
    powers = np.float32(np.exp(np.float64(x)))
    assert_within(4, "softmax", got.ravel(), (powers / np.float64(powers).sum(1)[:, None]).ravel())
    assert got[4, 0] == 1


def test_fma_rounds_once(compute):
    a, b = np.random.default_rng(3).standard_normal((2, 1000), np.float32)
    [got] = compute.each(["math.fma %a, %b, %c"], "f32", a, b, -(a * b))
    assert_same("fma", got, np.float32(np.float64(a) * b - a * b))


# ---- Conversions


def rounded(values, dtype):
    """Each rounded once, to nearest even. NumPy would go by way of another type."""
    info = ml_dtypes.finfo(dtype)
    values = np.longdouble(values)
    unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(values)[1] - 1, info.minexp) - info.nmant)
    return np.float64(np.rint(values / unit) * unit).astype(dtype)


def test_floats_are_narrowed_to_nearest_even_in_one_step(compute):
    halves = [np.arange(0, 2**16, 7, dtype=np.uint16).view(t) for t in (np.float16, bfloat16)]
    ties = np.concatenate(
        [(np.float64(x) + np.float64(np.nextafter(x, x * 2))) / 2 for x in halves]
    )
    x = np.concatenate([samples(np.float64, 1), samples(np.float32, 2), ties])
    x = np.concatenate([x, ties * (1 + 2**-40), ties * (1 - 2**-40)])
    narrow = ["f32", "f16", "bf16"]
    lines = [(f"arith.truncf %a : !f64 to !{name}", name) for name in narrow]
    lines += [("arith.extf %0 : !f32 to !f64", "f64"), ("arith.bitcast %1 : !f16 to !i16", "i16")]
    *outputs, wide, bits = compute.lines(lines, x)
    for name, got in zip(narrow, outputs, strict=True):
        assert_same(name, got, rounded(x, ELEMENTS[name]))
    assert_same("extf", wide, np.float64(outputs[0]))
    assert_same("bitcast", bits.view(np.float16), outputs[1])


@pytest.mark.parametrize("element", ["i32", "i64"])
def test_integers_become_the_nearest_float(compute, element):
    dtype, random = ELEMENTS[element], np.random.default_rng(4)
    info = np.iinfo(dtype)
    ties = (2 * random.integers(128, 256, 500) + 1) << random.integers(info.bits - 10, size=500)
    x = random.integers(info.min, info.max, 2000) >> random.integers(info.bits, size=2000)
    x = dtype([*x, *ties, *(ties + 1), *(1 - ties), info.min, info.max, 0])
    casts = [(op, to) for op in ("sitofp", "uitofp") for to in ("bf16", "f32", "f64")]
    outputs = compute.lines([(f"arith.{op} %a : !{element} to !{to}", to) for op, to in casts], x)
    for (op, to), got in zip(casts, outputs, strict=True):
        values = x if op == "sitofp" else x.view(f"u{x.itemsize}")
        assert_same(f"{op} to {to}", got, rounded(values, ELEMENTS[to]))


@both_floats
def test_any_float_becomes_one_integer(compute, element):
    edges = [
        sign * 2.0**n * near
        for sign in (1, -1)
        for n in (7, 31, 32, 63, 64)
        for near in (0.9999999, 1, 1.0000002)
    ]
    x = np.concatenate([samples(ELEMENTS[element], 5), ELEMENTS[element](edges)])
    casts = [(op, to) for op in ("fptosi", "fptoui") for to in ("i8", "i32", "i64")]
    outputs = compute.lines([(f"arith.{op} %a : !{element} to !{to}", to) for op, to in casts], x)
    for (op, to), got in zip(casts, outputs, strict=True):
        most = 2**63 - 1 if op == "fptosi" else 2**64 - 1
        whole = [0 if math.isnan(v) else int(max(-(2**63), min(float(v), most))) for v in x]
        assert_same(f"{op} to {to}", got, np.uint64([n % 2**64 for n in whole]).astype(got.dtype))


# ---- What the device offers, and that the layer does take its liberties


@pytest.mark.parametrize(("cast", "element"), [("sitofp", "i32"), ("truncf", "f64")])
def test_rounding_to_nearest_is_asked_for(tank, tmp_path, cast, element):
    lines, x = [(f"arith.{cast} %a : !{element} to !f32", "f32")], ELEMENTS[element]([2**24 + 3])
    assert Compute(tank, tmp_path, "conda", INEXACT).lines(lines, x) == [2**24 + 4]
    without = INEXACT | {"INEXACT_NO_RTE": "1"}
    assert Compute(tank, tmp_path, "conda", without).lines(lines, x) == [2**24 + 2]


@both_floats
def test_denormals_are_asked_for(tank, tmp_path, element):
    x = ELEMENTS[element]([np.finfo(ELEMENTS[element]).tiny / 4])
    assert Compute(tank, tmp_path, env=INEXACT).each(["arith.addf %a, %a"], element, x) == [0]
    offered = INEXACT | {"INEXACT_DENORMALS": "1"}
    assert Compute(tank, tmp_path, env=offered).each(["arith.addf %a, %a"], element, x) == [2 * x]


@pytest.mark.parametrize("opcode", [129, 131, 133], ids=["OpFAdd", "OpFSub", "OpFMul"])
def test_an_f64_that_is_plainly_wrong_is_not_excused_as_imprecise(tank, tmp_path, opcode):
    compute = Compute(tank, tmp_path, env=damaged_opcode(opcode, width=64))
    ops = ["arith.addf %a, %b", "arith.subf %a, %b", "arith.mulf %a, %b"]
    got = compute.each(ops, "f64", np.float64([5]), np.float64([3]))
    assert np.ravel(got).tolist() != [8, 2, 15]


def test_an_f64_that_is_no_better_than_f32_is_unsupported(tank, tmp_path):
    compute = Compute(tank, tmp_path, env=INEXACT | {"INEXACT_F64": "1"})
    said = compute.each(["arith.addf %a, %a"], "f64", np.float64([0.1]), status=1)
    assert "unsupported" in said and "less than f64's precision" in said
