"""The vulkan back end: each form of kernel under the validation layer, and the drivers' traps."""

import math
import re

import numpy as np
import pytest

from support import DRIVERS, LAVAPIPES, lavapipe, on_driver, rounds, zoo
from support.compute import ELEMENTS, Compute
from support.layers import Validation

both_drivers = pytest.mark.parametrize("driver", LAVAPIPES)


@pytest.fixture
def compute(tank, tmp_path):
    return Compute(tank, tmp_path)


# ---- The validation layer

MODES = [
    ("debian", []),
    ("debian", ["tiling=gpu"]),
    ("debian", ["tiling=gpu", "int64=off"]),
    ("conda", []),
    ("conda", ["tiling=gpu", "addressing=pointers"]),
    ("conda", ["bindings=small"]),
    ("swiftshader", ["tiling=gpu"]),
    ("swiftshader", []),
]


@pytest.mark.parametrize(("driver", "flags"), MODES, ids=str)
@pytest.mark.usefixtures("with_zoo")
def test_the_validation_layer_has_nothing_to_say(tank, tmp_path, driver, flags):
    validation = Validation(tmp_path)
    env = on_driver(driver) | validation.env
    # The table takes three of the small bindings.
    tank("gen", zoo.write_spec(tmp_path, family="embedding-bag", rows=20000, dim=32))
    if "int64=off" not in flags:  # Some of these hold integers beyond 32 bits.
        first = 1000 * (2 + MODES.index((driver, flags)))
        zoo.store_random_models(tank, range(first, first + rounds(3, 100)))

    options = [word for flag in flags for word in ("--flag", flag)]
    for artifact in tank.json("ls")["artifacts"]:
        done = tank.json("run", artifact["name"], "--profile", *options, env=env, status=None)
        may_lack_types = driver == "swiftshader" and artifact["name"].startswith("fuzz-")
        assert done["results"]
        for result in done["results"]:
            assert result["status"] in ["pass"] + ["unsupported"] * may_lack_types, result
        validation.check()


def test_the_validation_layer_sees_a_missing_barrier(tank, tmp_path):
    """Nothing else does: lavapipe gives the right outputs without any."""
    validation = Validation(tmp_path, "faulty")
    layers = ":".join(reversed(validation.env["VK_INSTANCE_LAYERS"].split(":")))
    path = ":".join(reversed(validation.env["VK_LAYER_PATH"].split(":")))
    above = {"VK_INSTANCE_LAYERS": layers, "VK_LAYER_PATH": path, "FAULT_BARRIERS": "1"}
    tank("gen", "dlrm-toy")
    tank("run", "dlrm-toy", "--case", "single", env=lavapipe("debian") | validation.env | above)
    with pytest.raises(AssertionError, match=r"SYNC-HAZARD[^\n]*\nvkCmdDispatch"):
        validation.check()


# ---- Arithmetic


@both_drivers
@pytest.mark.parametrize("element", ["f32", "f64"])
@np.errstate(all="ignore")
def test_the_driver_may_not_fold_floats(compute, driver, element):
    x = ELEMENTS[element]([math.inf, math.nan, 1e-17, 3])
    ops = ["arith.constant dense<0.0>", "arith.constant dense<1.0>", "arith.mulf %a, %0"]
    ops += ["arith.subf %a, %a", "arith.addf %a, %1", "arith.subf %4, %1"]
    ops += ["arith.constant dense<-0.0>", "arith.mulf %a, %6"]
    outputs = compute.each(ops, element, x, driver=driver)
    np.testing.assert_array_equal(outputs[2:], [x * 0, x - x, x + 1, (x + 1) - 1, [0] * 4, x * 0])


@both_drivers
def test_a_widened_integer_keeps_its_sign(compute, driver):
    """Each result's kernel widens an i32 of its own, and then compares that with a constant."""
    kind, narrow, wide = "tensor<4xi64>", np.int32([-4, -8, 0, 5]), np.int64([7, 7, 7, -7])
    body = "".join(f"%w{k} = arith.extsi %a : tensor<4xi32> to !T\n" for k in range(4))
    body += """%0 = arith.floordivsi %w0, %b : !T
        %1 = arith.ceildivsi %w1, %b : !T
        %2 = math.ipowi %b, %w2 : !T
        %half = arith.sitofp %w3 : !T to tensor<4xbf16>
        %3 = arith.fptosi %half : tensor<4xbf16> to !T
        %ones = math.ctpop %b : !T
        %five = arith.constant dense<5> : !T
        %are_few = arith.cmpi slt, %ones, %five : !T
        %4 = arith.extui %are_few : tensor<4xi1> to !T
        return %0, %1, %2, %3, %4 : !T, !T, !T, !T, !T"""
    found = compute(body.replace("!T", kind), [kind] * 5, narrow, wide, driver=driver)
    expected = narrow // wide, -(-narrow // wide), [0, 0, 1, -(7**5)], narrow, [1, 1, 1, 0]
    np.testing.assert_array_equal(found, expected)


@both_drivers
def test_erf_of_gelu_keeps_its_digits(compute, driver):
    """On AVX-512, LLVM miscompiles a choice between x and a value with x's sign in some kernels.
    Debian 12's lavapipe does so in this one, where an invocation has one element."""
    kind, x = "tensor<4x4x2xf32>", np.linspace(-2, 2, 32, dtype=np.float32).reshape(4, 4, 2)
    body = """%result = linalg.map ins(%a : !T) outs(%a : !T) (%x: f32, %unused: f32) {
          %half = arith.constant 0.5 : f32
          %root = arith.constant 0.707106769 : f32
          %one = arith.constant 1.0 : f32
          %0 = arith.mulf %x, %root : f32
          %1 = math.erf %0 : f32
          %2 = arith.addf %1, %one : f32
          %3 = arith.mulf %x, %half : f32
          %4 = arith.mulf %3, %2 : f32
          %5 = math.erf %4 : f32
          linalg.yield %5 : f32
        }
        return %result : !T"""
    [found] = compute(body.replace("!T", kind), [kind], x, driver=driver)
    erf = np.vectorize(math.erf)
    np.testing.assert_allclose(found, erf(x / 2 * (1 + erf(x / math.sqrt(2)))), rtol=1e-5)


@both_drivers
def test_the_driver_may_not_fold_conversions(compute, driver):
    body = """%0 = arith.sitofp %a : tensor<1xi32> to tensor<1xf32>
              %1 = arith.fptosi %0 : tensor<1xf32> to tensor<1xi32>
              return %1 : tensor<1xi32>"""
    assert compute(body, ["tensor<1xi32>"], np.int32([2**24 + 1]), driver=driver)[0] == 2**24


@both_drivers
@pytest.mark.parametrize("flags", [[], ["int64=off"]], ids=str)
def test_division_of_negative_integers(compute, driver, flags):
    a, b = np.int64([-7, 7, -6, 7]), np.int64([3, -3, 3, 2])
    ops = [f"arith.{name} %a, %b" for name in ("remsi", "divsi", "floordivsi", "ceildivsi")]
    outputs = compute.each(ops, "i64", a, b, driver=driver, flags=flags)
    np.testing.assert_array_equal(
        outputs, [[-1, 1, 0, 1], [-2, -2, -2, 3], [-3, -3, -2, 3], [-2, -2, -2, 4]]
    )


@pytest.mark.parametrize("element", ["i8", "i32", "i64"])
def test_a_shift_by_the_width_or_more_has_one_value(compute, element):
    width = int(element[1:])
    a, b = ELEMENTS[element]([[-5, 5, -5, -128], [width, width + 33, -1, 7]])
    outputs = compute.each(
        [f"arith.{op} %a, %b" for op in ("shli", "shrsi", "shrui")], element, a, b
    )
    wanted = [
        [0, 0, 0, ELEMENTS[element](-128) << 7],
        [-1, 0, -1, -1],
        [0, 0, 0, 2 ** (width - 7) - 1],
    ]
    np.testing.assert_array_equal(outputs, wanted)


@np.errstate(all="ignore")
def test_every_f16_is_read_exactly_and_rounded_to_even(compute):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    y = np.random.default_rng(2).permutation(x)
    outputs = compute.each(["arith.mulf %a, %b", "arith.addf %a, %b"], "f16", x, y)
    np.testing.assert_array_equal(outputs, [x * y, x + y])


def test_without_int64_a_right_shift_keeps_the_sign(compute):
    a, b = np.int64([[-5, 5, -5, 2**31 - 1, -(2**31), 7], [1, 32, 40, 30, 31, 64]])
    [shifted] = compute.each(["arith.shrsi %a, %b"], "i64", a, b, flags=["int64=off"])
    np.testing.assert_array_equal(shifted, [-3, 0, -1, 1, -1, 0])


def test_without_int64_what_does_not_fit_is_unsupported(compute):
    options = {"flags": ["int64=off"], "status": 1}
    said = compute.each(["arith.addi %a, %a"], "i64", np.int64([1, 2**40]), **options)
    assert "unsupported" in said and f"input_0[1] is {2**40}" in said
    said = compute.each(["arith.muli %a, %a"], "i64", np.int64([1, 2**20]), **options)
    assert "unsupported" in said and "shaderInt64" in said


# ---- Indices and loops


def generic(result, scalars):
    """A function body that computes %r from the index %i, for each element of a vector."""
    return f"""
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {result}
      %all = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]}} outs(%empty : {result}) {{
      ^bb0(%out: f32):
        %i = linalg.index 0 : index
        {scalars}
        linalg.yield %r : f32
      }} -> {result}
      return %all : {result}"""


@both_drivers
@pytest.mark.parametrize("index", [-1, 5, 2**30, 2**32])
def test_an_index_out_of_range_is_bad_input(compute, driver, index):
    lookup = """%id = tensor.extract %b[%i] : tensor<2xi64>
                %at = arith.index_cast %id : i64 to index
                %r = tensor.extract %a[%at] : tensor<5xf32>"""
    arrays = np.ones(5, np.float32), np.int64([4, index])
    said = compute(
        generic("tensor<2xf32>", lookup), ["tensor<2xf32>"], *arrays, driver=driver, status=2
    )
    assert f"index {min(index, 2**31 - 1)} " in said and "input_0, which has size 5" in said


@pytest.mark.parametrize("driver", DRIVERS)
def test_of_many_faults_at_once_one_is_reported_whole(compute, driver):
    """Even elements fail one check with an even index, and odd ones another with an odd index.
    Plain stores would let two invocations each leave one word."""
    size = 1 << 14
    lookups = f"""%id = tensor.extract %b[%i] : tensor<{size}xi32>
                  %at = arith.index_cast %id : i32 to index
                  %odd = arith.trunci %id : i32 to i1
                  %r = scf.if %odd -> f32 {{
                    %x = tensor.extract %a[%at] : tensor<5xf32>
                    scf.yield %x : f32
                  }} else {{
                    %y = tensor.extract %c[%at] : tensor<6xf32>
                    scf.yield %y : f32
                  }}"""
    kind, ids = f"tensor<{size}xf32>", np.arange(10, 10 + size, dtype=np.int32)
    arrays = np.ones(5, np.float32), ids, np.ones(6, np.float32)
    options = {"driver": driver, "flags": ["tiling=gpu"], "dump": compute.folder / "dump"}
    said = compute(generic(kind, lookups), [kind], *arrays, status=2, **options)
    index, extent = map(int, re.search(r"index (\d+) .* size (\d)", said).groups())
    assert index % 2 == extent % 2
    assert "atomicCompSwap" in (compute.folder / "dump/shader_0.comp").read_text()


ID = """%id = tensor.extract %b[%i] : tensor<4xi64>
        %at = arith.index_cast %id : i64 to index
"""


@pytest.mark.parametrize("size", [0, 1])
def test_an_index_into_one_element_or_none_is_checked(compute, size):
    lookup = ID + f"%r = tensor.extract %a[%at] : tensor<{size}xf32>"
    arrays = np.ones(size, np.float32), np.int64([5] * 4)
    said = compute(generic("tensor<4xf32>", lookup), ["tensor<4xf32>"], *arrays, status=2)
    assert "index 5 " in said and f"which has size {size}" in said


def test_a_slice_that_is_longer_than_its_tensor_is_bad_input(compute):
    body = f"""%i = arith.constant 0 : index
               {ID}
               %any = tensor.cast %a : tensor<4xf32> to tensor<?xf32>
               %r = tensor.extract_slice %any[%at] [8] [1] : tensor<?xf32> to tensor<8xf32>
               return %r : tensor<8xf32>"""
    said = compute(body, ["tensor<8xf32>"], np.ones(4, np.float32), np.int64([0] * 4), status=2)
    assert "the slice leaves dimension 0" in said


def test_an_id_beyond_32_bits_can_be_hashed_as_an_index(compute):
    lookup = f"""{ID} %buckets = arith.constant 5 : index
                 %bucket = arith.remui %at, %buckets : index
                 %r = tensor.extract %a[%bucket] : tensor<5xf32>"""
    table, ids = np.arange(5, dtype=np.float32), np.int64([3, 2**31, 2**40, 2**62 + 1])
    (got,) = compute(generic("tensor<4xf32>", lookup), ["tensor<4xf32>"], table, ids)
    np.testing.assert_array_equal(got, ids % 5)


@pytest.mark.parametrize(("tiling", "steps"), [("cpu", 2), ("gpu", 40), ("cpu", 9000)])
def test_a_loop_in_a_branch_that_is_not_taken_checks_nothing(compute, tiling, steps):
    masked = f"""{ID} %steps = arith.constant {steps} : index
                 %is_id = arith.cmpi sge, %at, %c0 : index
                 %r = scf.if %is_id -> f32 {{
                   %total = scf.for %k = %c0 to %steps step %c1 iter_args(%sum = %zero) -> f32 {{
                     %place = arith.addi %at, %k : index
                     %term = tensor.extract %a[%place] : tensor<{steps + 2}xf32>
                     %next = arith.addf %sum, %term : f32
                     scf.yield %next : f32
                   }}
                   scf.yield %total : f32
                 }} else {{
                   scf.yield %zero : f32
                 }}"""
    arrays = np.ones(steps + 2, np.float32), np.int64([0, -1, 1, 2])
    kind = "tensor<4xf32>"
    (got,) = compute(generic(kind, masked), [kind], *arrays, flags=[f"tiling={tiling}"])
    np.testing.assert_array_equal(got, [steps, 0, steps, steps])


def test_a_chain_of_choices_after_a_checked_index_compiles(compute):
    body = f"""%i = arith.constant 0 : index
               %c1 = arith.constant 1 : index
               {ID}
               %first = tensor.extract_slice %a[%at] [2] [1] : tensor<32xf32> to tensor<2xf32>
               %r = scf.for %k = %i to %at step %c1 iter_args(%x = %first) -> tensor<2xf32> {{
                 %twice = arith.addf %x, %x : tensor<2xf32>
                 scf.yield %twice : tensor<2xf32>
               }}
               return %r : tensor<2xf32>"""
    (got,) = compute(body, ["tensor<2xf32>"], np.arange(32, dtype=np.float32), np.int64([30] * 4))
    np.testing.assert_array_equal(got, [30 * 2.0**30, 31 * 2.0**30])


def test_many_reductions_in_one_kernel_fit_any_shared_memory(compute, tmp_path):
    body = "%t0 = arith.constant dense<0.0> : tensor<f32>\n"
    for k in range(20):
        body += f"""%s{k} = tensor.extract_slice %a[{k}] [512] [1]
                      : tensor<600xf32> to tensor<512xf32>
                    %t{k + 1} = linalg.reduce {{arith.addf}} ins(%s{k} : tensor<512xf32>)
                      outs(%t{k} : tensor<f32>) dimensions = [0]
                 """
    x = np.arange(600, dtype=np.float32)
    body += "return %t20 : tensor<f32>"
    (got,) = compute(body, ["tensor<f32>"], x, flags=["tiling=gpu"], dump=tmp_path / "dump")
    assert got == sum(x[k : k + 512].sum() for k in range(20))
    source = (tmp_path / "dump" / "shader_0.comp").read_text()
    assert source.count("float total") == 20 and source.count("shared ") == 1


def test_a_resource_of_indices_has_64_bits_for_each(tank, tmp_path):
    blob = "0x08000000" + np.int64([3, 1, 2]).tobytes().hex()
    (tmp_path / "model.mlir").write_text(f"""func.func @f() -> tensor<3xi32> {{
          %ids = arith.constant dense_resource<ids> : tensor<3xindex>
          %r = arith.index_cast %ids : tensor<3xindex> to tensor<3xi32>
          return %r : tensor<3xi32>
        }}
        {{-# dialect_resources: {{builtin: {{ids: "{blob}"}}}} #-}}""")
    tank("run", tmp_path / "model.mlir", "--output-dir", tmp_path)
    assert np.load(tmp_path / "output_0.npy").tolist() == [3, 1, 2]


def test_a_loop_in_the_library_that_the_driver_cuts_short_never_passes(tank, compute):
    body = """%zero = arith.constant dense<0.0> : tensor<f32>
              %seven = arith.constant dense<7.0> : tensor<4096xf32>
              %rest = arith.remf %a, %seven : tensor<4096xf32>
              %r = linalg.reduce {arith.addf} ins(%rest : tensor<4096xf32>)
                outs(%zero : tensor<f32>) dimensions = [0]
              return %r : tensor<f32>"""
    assert compute(body, ["tensor<f32>"], np.full(4096, 13, np.float32))[0] == 6 * 4096
    arguments = body, ["tensor<f32>"], np.full(4096, 1e9, np.float32)
    if "Mesa 22." in tank("devices", env=lavapipe("debian")).stdout:
        assert "the driver ended a long loop early" in compute(*arguments, status=1)
    else:  # Debian 13's lavapipe finishes it.
        assert compute(*arguments)[0] == 6 * 4096


def test_a_loop_that_the_driver_cuts_short_never_passes(compute):
    count = """%n = tensor.extract %a[%i] : tensor<1xi32>
               %end = arith.index_cast %n : i32 to index
               %one = arith.constant 1.0 : f32
               %r = scf.for %k = %c0 to %end step %c1 iter_args(%sum = %zero) -> f32 {
                 %next = arith.addf %sum, %one : f32
                 scf.yield %next : f32
               }"""
    arguments = generic("tensor<1xf32>", count), ["tensor<1xf32>"]
    assert compute(*arguments, np.int32([60_000]))[0] == 60_000
    assert compute(*arguments, np.int32([70_000]), driver="conda")[0] == 70_000
    said = compute(*arguments, np.int32([70_000]), status=1)
    assert "unsupported" in said and "the driver ended a long loop early" in said


@both_drivers
@pytest.mark.parametrize("tiling", ["cpu", "gpu"])
def test_long_reductions_and_many_workgroups(compute, driver, tiling):
    size = 65535 * 64 + 77  # More workgroups than one axis of a dispatch holds.
    kind = f"tensor<{size}xi32>"
    body = f"""%twice = arith.addi %a, %a : {kind}
               %zero = arith.constant dense<0> : tensor<i32>
               %sum = linalg.reduce {{arith.addi}} ins(%a : {kind}) outs(%zero : tensor<i32>)
                   dimensions = [0]
               return %twice, %sum : {kind}, tensor<i32>"""
    x = np.random.default_rng(3).integers(-99, 100, size, np.int32)
    twice, total = compute(
        body, [kind, "tensor<i32>"], x, driver=driver, flags=[f"tiling={tiling}"]
    )
    assert (twice == 2 * x).all() and total == x.sum()


SHAPES = [
    (1, 7, 5),
    (16, 40, 24),
    (13, 67, 30),
    (64, 128, 3),
    (3, 70000, 2),
    (520, 20, 520),
    (1030, 5, 520),
    (48, 256, 128),
    (40, 130, 100),
]


@pytest.mark.parametrize(("driver", "flags"), [MODES[0], MODES[1], MODES[3]], ids=str)
def test_matmuls_of_every_tile(compute, driver, flags):
    """Two in a row, so that the second reads an intermediate. Small integers make them exact."""
    random = np.random.default_rng(4)
    for m, k, n in SHAPES:
        a, b, c = (np.float32(random.integers(-1, 2, shape)) for shape in [(m, k), (k, n), (n, n)])
        kind = f"tensor<{m}x{n}xf32>"
        body = f"""%zero = arith.constant dense<0.0> : {kind}
            %0 = linalg.matmul ins(%a, %b : tensor<{m}x{k}xf32>, tensor<{k}x{n}xf32>)
                outs(%zero : {kind}) -> {kind}
            %1 = linalg.matmul ins(%0, %c : {kind}, tensor<{n}x{n}xf32>) outs(%0 : {kind}) -> {kind}
            return %1 : {kind}"""
        [got] = compute(body, [kind], a, b, c, driver=driver, flags=flags)
        np.testing.assert_array_equal(got, a @ b @ c + a @ b)


@pytest.mark.parametrize(("driver", "flags"), [MODES[0], MODES[1], MODES[3]], ids=str)
@pytest.mark.parametrize("width", [1, 3, 32])
def test_layers_that_look_alike_keep_their_own_numbers(compute, tmp_path, driver, flags, width):
    """They differ in weights, in a scalar, in an op or in a layout. A narrow one's weights fold."""
    random = np.random.default_rng(width)
    x = np.float32(random.integers(-1, 2, (8, width)))
    kind, square = f"tensor<8x{width}xf32>", f"tensor<{width}x{width}xf32>"
    layers = [("addf", 1, "k, j"), ("addf", 1, "k, j"), ("addf", 2, "k, j"), ("subf", 1, "k, j")]
    layers += [("addf", 1, "j, k"), ("addf", 1, "k, j")]
    body, expected = f"%zero = arith.constant dense<0.0> : {kind}\n", []
    for n, (op, scalar, axes) in enumerate(layers):
        weight = np.float32(random.permutation(width * width).reshape(width, width) + n + 2)
        maps = ", ".join(f"affine_map<(i, j, k) -> ({own})>" for own in ("i, k", axes, "i, j"))
        body += f"""%w{n} = arith.constant dense<{weight.tolist()}> : {square}
            %s{n} = arith.constant dense<{scalar}.0> : {kind}
            %p{n} = linalg.contract indexing_maps = [{maps}]
                ins(%a, %w{n} : {kind}, {square}) outs(%zero : {kind}) -> {kind}
            %{n} = arith.{op} %p{n}, %s{n} : {kind}\n"""
        product = x @ (weight if axes == "k, j" else weight.T)
        expected.append(product + scalar if op == "addf" else product - scalar)
    kinds = [kind] * len(layers)
    body += f"return {', '.join(f'%{n}' for n in range(len(layers)))} : {', '.join(kinds)}"
    got = compute(body, kinds, x, driver=driver, flags=flags, dump=tmp_path / "dump")
    np.testing.assert_array_equal(got, expected)
    if width == 32:
        assert len(list(tmp_path.glob("dump/*.comp"))) <= 4


@pytest.mark.parametrize("other", ["tiling=gpu", "bindings=small"])
def test_flags_mean_the_same_in_any_order(compute, tmp_path, other):
    for step in 1, -1:
        flags, dump = ["addressing=pointers", other][::step], tmp_path / f"dump{step}"
        compute.each(
            ["math.absf %a"],
            "f32",
            np.float32([1, 2]),
            driver="conda",
            flags=flags,
            dump=dump,
        )
        assert "buffer_reference" in (dump / "shader_0.comp").read_text()


# ---- Devices


def test_a_model_larger_than_the_device_is_unsupported_with_both_sizes(compute):
    kind = "tensor<300000000xf32>"
    body = f"""%0 = arith.constant dense<1.0> : {kind}
               %1 = arith.constant dense<2.0> : {kind}
               return %0, %1 : {kind}, {kind}"""
    said = compute(body, [kind, kind], np.float32([0]), status=1)
    assert "unsupported" in said and re.search(r"needs 2.4 GB.*(has|at most) 2.1 GB", said)


def test_devices(tank, tmp_path):
    [device] = tank.json("devices", env=lavapipe("debian"))["devices"]
    assert (device["index"], device["type"], device["default"]) == (0, "cpu", True)
    assert device["name"] in tank("devices", env=lavapipe("debian")).stdout
    said = tank("devices", env={"VK_DRIVER_FILES": str(tmp_path / "none.json")}, status=3).stderr
    assert "VK_DRIVER_FILES" in said


def test_an_unknown_flag_is_bad_usage(tank):
    tank("gen", "embedding-bag-toy")
    said = tank("run", "embedding-bag-toy", "--flag", "tiling=gpus", status=2).stderr
    assert 'did you mean "tiling=gpu"?' in said
