"""The forms of a GPU, with each feature that a driver has, under the validation layer.

Small whole numbers make most results exact, whatever the order of their sums.
"""

import itertools
import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import on_driver, random, rounds, zoo
from support.compute import ELEMENTS, Compute, tensor_type
from support.layers import Validation

FEATURES = {
    "conda": ["matrices", "half", "dot", "subgroups"],
    "debian": ["half", "dot", "subgroups"],
    "swiftshader": ["dot", "subgroups"],
}
MODES = [
    ("conda", True, []),
    ("swiftshader", True, []),
    pytest.param(("debian", True, []), marks=pytest.mark.full),
    pytest.param(("conda", True, ["addressing=pointers"]), marks=pytest.mark.full),
    pytest.param(("conda", False, []), marks=pytest.mark.full),
    pytest.param(("swiftshader", False, []), marks=pytest.mark.full),
]


class Gpu:
    """A CPU driver that stands in for a GPU."""

    def __init__(self, tank, folder, driver, uses_features, flags):
        self.validation, self.dump = Validation(folder), folder / "dump"
        self.compute = Compute(tank, folder, driver, self.validation.env)
        self.features = FEATURES[driver] if uses_features else []
        self.flags = ["tiling=gpu", *flags, *(f"{name}=on" for name in self.features)]

    def __call__(self, body, results, *arrays):
        outputs = self.compute(body, results, *arrays, flags=self.flags, dump=self.dump)
        self.validation.check()
        self.plan = (self.dump / "plan.txt").read_text()
        self.forms = re.findall(r"form (\S+)", self.plan)
        self.glsl = (self.dump / "shader_0.comp").read_text()
        return outputs

    def check(self, model):
        """The result of a stored model's only case, with each kernel checked."""
        options = [word for flag in self.flags for word in ("--flag", flag)]
        env = on_driver(self.compute.driver) | self.validation.env
        report = self.compute.tank.json("run", model, "--check", "kernels", *options, env=env)
        self.validation.check()
        return report["results"][0]


@pytest.fixture(params=MODES, ids=str)
def gpu(request, tank, tmp_path):
    return Gpu(tank, tmp_path, *request.param)


# ---- Matmuls

# The widening of each factor, and the types of the factors and of the sum.
PRODUCTS = {
    "f32": (None, None, "f32", "f32"),
    "f16": ("extf", "extf", "f16", "f32"),
    "bf16": ("extf", "extf", "bf16", "f32"),
    "i8": ("extsi", "extsi", "i8", "i32"),
    "u8": ("extui", "extui", "i8", "i32"),
    "u8 by i8": ("extui", "extsi", "i8", "i32"),
    "f64": (None, None, "f64", "f64"),
}
LAYOUTS = list(itertools.product(["i, k", "k, i"], ["j, k", "k, j"], ["i, j", "j, i"]))


TILED = [(64, 128, 32), (37, 70, 45)]


def check_matmul(gpu, product, sizes, layout):
    *widenings, element, total = PRODUCTS[product]
    extent = dict(zip("ikj", sizes, strict=True))
    a, b, c = ([extent[axis] for axis in axes.split(", ")] for axes in layout)
    limit = 128 if element == "i8" else 3
    arrays = [random.integers(-limit, limit, shape).astype(ELEMENTS[element]) for shape in (a, b)]
    kind, kinds = f"tensor<{c[0]}x{c[1]}x{total}>", ", ".join(map(tensor_type, arrays))
    names, scalars = ["%x0", "%x1"], ""
    for side, widening in enumerate(widenings):
        if widening:
            scalars += f"%w{side} = arith.{widening} %x{side} : {element} to {total}\n"
            names[side] = f"%w{side}"
    maps = ", ".join(f"affine_map<(i, j, k) -> ({axes})>" for axes in layout)
    body = f"""%ones = arith.constant dense<{"1" if total == "i32" else "1.0"}> : {kind}
        %r = linalg.generic {{indexing_maps = [{maps}],
            iterator_types = ["parallel", "parallel", "reduction"]}}
            ins(%a, %b : {kinds}) outs(%ones : {kind}) {{
        ^bb0(%x0: {element}, %x1: {element}, %sum: {total}):
          {scalars} %term = arith.mul{total[0]} {", ".join(names)} : {total}
          %next = arith.add{total[0]} %sum, %term : {total}
          linalg.yield %next : {total}
        }} -> {kind}
        return %r : {kind}"""
    [got] = gpu(body, [kind], *arrays)
    numbers = (x.view("u1") if w == "extui" else x for x, w in zip(arrays, widenings, strict=True))
    formula = "{},{}->{}".format(*layout).replace(", ", "")
    wanted = np.einsum(formula, *(np.float64(x) for x in numbers), optimize=True) + 1
    np.testing.assert_array_equal(got, wanted, f"{sizes} {layout}")


def some_layouts():
    return [LAYOUTS[i] for i in random.permutation(len(LAYOUTS))[: rounds(1, len(LAYOUTS))]]


@pytest.mark.parametrize("product", PRODUCTS)
def test_tiled_matmuls(gpu, product):
    if product == "f64" and gpu.compute.driver == "swiftshader":
        product = "f32"  # It has no f64.
    for sizes in rounds([TILED[list(PRODUCTS).index(product) % 2]], TILED):
        for layout in some_layouts():
            check_matmul(gpu, product, sizes, layout)
            if "matrices" in gpu.features and product in ("f16", "i8", "u8"):
                assert gpu.forms == ["matmul.cooperative"]
            else:
                assert gpu.forms == ["matmul.shared"]
                assert ("_dot(" in gpu.glsl) == ("dot" in gpu.features and "8" in product)


@pytest.mark.parametrize(
    ("product", "sizes"),
    [("f32", (1024, 20, 1024)), ("f32", (520, 9, 1000)), ("f16", (512, 8, 256))],
)
def test_large_tiles(gpu, product, sizes):
    for layout in some_layouts():
        check_matmul(gpu, product, sizes, layout)


def test_a_matmul_with_few_results_is_split_along_its_sum(gpu):
    check_matmul(gpu, "f32", (40, 1024, 24), LAYOUTS[0])
    assert gpu.forms == ["matmul.split", "elements"]


@pytest.mark.parametrize("product", ["f32", "f16", "u8 by i8"])
@pytest.mark.parametrize("weights", ["j, k", "k, j"])
def test_matrix_times_vectors(gpu, product, weights):
    for sizes in (1, 1024, 64), (6, 77, 35):
        check_matmul(gpu, product, sizes, ("i, k", weights, "i, j"))
        assert gpu.forms == ["matmul.vector"]


# ---- Reductions

REDUCTIONS = {
    "addf": ("f32", 0.0, np.sum),
    "mulf": ("f32", 1.0, np.prod),
    "maximumf": ("f32", -9.0, np.max),
    "minimumf": ("f32", 9.0, np.min),
    "addi": ("i32", 0, np.sum),
    "minsi": ("i32", 9, np.min),
    "andi": ("i1", "true", np.all),
}


@pytest.mark.parametrize(("shape", "axis"), [((5, 333), 1), ((70, 45), 0)], ids=str)
def test_reductions_along_and_across_memory(gpu, shape, axis):
    x = np.float32(random.choice([-2, -1, 1, 0.5], shape))
    x[0, 0] = np.nan
    inputs = {"f32": ("%a", x), "i32": ("%b", np.int32(x > 0)), "i1": ("%c", ~np.isnan(x))}
    body, kinds, wanted = "", [], []
    for n, (op, (element, start, function)) in enumerate(REDUCTIONS.items()):
        (name, array), kind = inputs[element], f"tensor<{shape[1 - axis]}x{element}>"
        body += f"""%s{n} = arith.constant dense<{start}> : {kind}
            %{n} = linalg.reduce {{arith.{op}}} ins({name} : {tensor_type(array)})
                outs(%s{n} : {kind}) dimensions = [{axis}]\n"""
        kinds.append(kind)
        wanted.append(function(array, axis))
    body += f"return {', '.join(f'%{n}' for n in range(len(kinds)))} : {', '.join(kinds)}"
    got = gpu(body, kinds, *(array for _, array in inputs.values()))
    np.testing.assert_array_equal(got, wanted)
    along = "rows.subgroup" if "subgroups" in gpu.features else "rows.workgroup"
    assert set(gpu.forms) == {along if axis else "rows.strided"}


# ---- Narrow types


@np.errstate(all="ignore")
def test_every_f16_goes_through_arithmetic_and_memory(gpu):
    x = np.arange(2**16 - 1, dtype=np.uint16).view(np.float16)
    y, kind = random.permutation(x), tensor_type(x)
    body = f"""%0 = arith.mulf %a, %b : {kind}
               %1 = arith.subf %0, %b : {kind}
               %2 = arith.divf %a, %b : {kind}
               return %0, %1, %2 : {kind}, {kind}, {kind}"""
    np.testing.assert_array_equal(gpu(body, [kind] * 3, x, y), [x * y, x * y - y, x / y])
    assert ("precise float16_t" in gpu.glsl) == ("half" in gpu.features)


@pytest.mark.parametrize("element", ["i8", "i16", "bf16"])
def test_narrow_results_take_only_their_own_bytes(gpu, element):
    x = random.integers(-100, 100, 4001).astype(ELEMENTS[element])
    op, kind = "arith.mulf" if x.dtype == bfloat16 else "arith.muli", tensor_type(x)
    body = f"""%0 = {op} %a, %a : {kind}
               %1 = tensor.concat dim(0) %0, %a : ({kind}, {kind}) -> tensor<8002x{element}>
               return %0, %1 : {kind}, tensor<8002x{element}>"""
    squares, both = gpu(body, [kind, f"tensor<8002x{element}>"], x)
    assert (
        squares.tobytes() == (x * x).tobytes() and both.tobytes() == squares.tobytes() + x.tobytes()
    )
    assert bool(re.search(r"(8|16)_t at\[", gpu.glsl)) == ("half" in gpu.features)


# ---- Attention


def attention_of(q, k, v, is_causal):
    """Query head h has key head h / groups."""
    heads, queries, _ = q.shape
    groups, scores = heads // len(k), f"tensor<{heads}x{queries}x{k.shape[1]}xf32>"
    result = f"tensor<{heads}x{queries}x{v.shape[2]}xf32>"

    def product(name, operands, indices, kind):
        maps = ", ".join(f"affine_map<(h, i, j, d) -> ({own})>" for own in indices)
        last = ", ".join('"parallel"' if x in indices[2] else '"reduction"' for x in "jd")
        return f"""{name}_zeros = arith.constant dense<0.0> : {kind}
          {name} = linalg.generic {{indexing_maps = [{maps}],
              iterator_types = ["parallel", "parallel", {last}]}}
              ins({operands}) outs({name}_zeros : {kind}) {{
          ^bb0(%x: f32, %y: f32, %sum: f32):
            %term = arith.mulf %x, %y : f32
            %next = arith.addf %sum, %term : f32
            linalg.yield %next : f32
          }} -> {kind}\n"""

    keys = f"h floordiv {groups}, j, d"
    operands = f"%a, %b : {tensor_type(q)}, {tensor_type(k)}"
    body = product("%scores", operands, ["h, i, d", keys, "h, i, j"], scores)
    body += f"""%mask = tensor.generate {{
          ^bb0(%h: index, %i: index, %j: index):
            %sees = arith.cmpi {"ule, %j, %i" if is_causal else "eq, %j, %j"} : index
            %zero = arith.constant 0.0 : f32
            %hidden = arith.constant 0xFF800000 : f32
            %bias = arith.select %sees, %zero, %hidden : f32
            tensor.yield %bias : f32
          }} : {scores}
        %masked = arith.addf %scores, %mask : {scores}
        %weights = linalg.softmax dimension(2) ins(%masked : {scores}) outs(%masked : {scores})
            -> {scores}\n"""
    operands = f"%weights, %c : {scores}, {tensor_type(v)}"
    body += product("%r", operands, ["h, i, j", keys, "h, i, d"], result)
    return f"{body} return %r : {result}", [result]


@pytest.mark.parametrize(
    ("heads", "key_heads", "queries", "keys", "depth", "width", "is_causal"),
    [(4, 2, 32, 32, 16, 32, True), (3, 3, 1, 77, 6, 5, False), (1, 1, 601, 601, 4, 300, True)],
)
def test_attention_is_one_kernel(gpu, heads, key_heads, queries, keys, depth, width, is_causal):
    shapes = (heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, width)
    q, k, v = (random.standard_normal(shape, np.float32) for shape in shapes)
    [got] = gpu(*attention_of(q, k, v, is_causal), q, k, v)
    k, v = (np.float64(x).repeat(heads // key_heads, 0) for x in (k, v))
    weights = np.exp(q @ k.transpose(0, 2, 1)) * (np.tri(queries, keys) if is_causal else 1)
    np.testing.assert_allclose(got, weights / weights.sum(2, keepdims=True) @ v, atol=1e-5)
    assert gpu.forms == ["attention"]


# ---- Bags


def forms_of_bags(gpu, tank, folder, lengths, **table):
    ids = random.integers(0, table["rows"], sum(lengths))
    inputs = {"ids": ids.tolist(), "offsets": np.cumsum([0, *lengths[:-1]]).tolist()}
    cases = [{"name": "only", "inputs": inputs}]
    tank("gen", zoo.write_spec(folder, "m", family="embedding-bag", cases=cases, **table))
    return list(gpu.check("m")["forms"])


@pytest.mark.parametrize(
    "table",
    [
        {"mode": "sum", "dim": 128, "padding_idx": 3},
        {"mode": "mean", "dim": 6, "padding_idx": 3},
        {"mode": "max", "dim": 16, "padding_idx": 3},
        {"mode": "max", "dim": 6},
        {"mode": "sum", "dim": 200, "padding_idx": 3},
    ],
    ids=str,
)
def test_bags_of_very_different_lengths(gpu, tank, tmp_path, table):
    lengths = [3, 0, 5000, 1, 127, 128, 129, *random.integers(0, 9, 40), 700]
    assert forms_of_bags(gpu, tank, tmp_path, lengths, rows=50, **table) == ["bags"]


@pytest.mark.parametrize("mode", ["sum", "max"])
def test_a_batch_of_one_long_bag_is_shared_too(gpu, tank, tmp_path, mode):
    assert forms_of_bags(gpu, tank, tmp_path, [3000], rows=5000, dim=8, mode=mode) == ["bags"]


# ---- Whole models


@pytest.mark.parametrize("dtype", ["float16", pytest.param("bfloat16", marks=pytest.mark.full)])
def test_a_decoder_passes_with_each_kernel_checked(gpu, tank, tmp_path, dtype):
    import torch

    from support import pt2, trained

    module, args = trained.tiny_llama(getattr(torch, dtype))
    archive = pt2.save(pt2.export(module, args), tmp_path / "model.pt2")
    pt2.import_with_goldens(tank, archive, pt2.outputs_of(module, args))
    result = gpu.check("model")
    assert "attention" in result["forms"] and result["kernel_check"]["coverage"] > 0.999
    if "matrices" in gpu.features and dtype == "float16":
        used = {feature for shader in result["shaders"] for feature in shader["features"]}
        assert used >= {"CooperativeMatrixKHR", "Float16", "GroupNonUniformArithmetic"}


# ---- Switches


@pytest.mark.parametrize("feature", ["matrices", "half"])
def test_a_feature_that_the_device_lacks_is_unsupported(tank, tmp_path, feature):
    compute = Compute(tank, tmp_path, "swiftshader")
    said = compute.each(["math.absf %a"], "f32", np.float32([1]), flags=[f"{feature}=on"], status=1)
    assert "unsupported" in said and f"{feature}=on needs" in said
