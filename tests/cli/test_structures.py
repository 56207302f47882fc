"""Sorts, scatters, scans, updates and loops, as linalg from any producer would write them.

The sizes are ones at which the quadratic work that the IR describes would not end in time.
"""

import re
import subprocess

import numpy as np
import pytest

from support import random, rounds, zoo
from support.compute import Compute, tensor_type
from support.faults import WRONG_ABS, build_standalone
from support.foreign import Sample
from support.layers import Validation

MODES = [("debian", []), ("conda", []), ("conda", ["tiling=gpu"])]
LONG = rounds(70_001, 1_000_003)


@pytest.fixture(params=MODES, ids=str)
def compute(request, tank, tmp_path):
    """Runs under the validation layer, and with each stage verified."""
    driver, flags = request.param
    validation = Validation(tmp_path)
    run = Compute(tank, tmp_path, driver, validation.env)

    def call(body, results, *arrays):
        outputs = run(body, results, *arrays, flags=flags, dump=tmp_path / "dump")
        validation.check()
        return outputs

    return call


def fold(result, inputs, start, scalars):
    """A generic over lines, in which position %i of the result goes through each position %k of
    the inputs. `inputs` maps each operand to its type and to the letter that indexes it. Its
    scalars are %x0, %x1 and so on, and %next is to follow from %total."""
    name, kind = result
    element = re.search(r"x(\w\d+)>", kind)[1]
    maps = [f"affine_map<(l, i, k) -> (l, {letter})>" for _, _, letter in [*inputs, (0, 0, "i")]]
    elements = (re.search(r"x(\w\d+)>", own)[1] for _, own, _ in inputs)
    return f"""{name} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
          iterator_types = ["parallel", "parallel", "reduction"]}}
          ins({", ".join(x[0] for x in inputs)} : {", ".join(x[1] for x in inputs)})
          outs({start} : {kind}) {{
        ^bb0({"".join(f"%x{n}: {own}, " for n, own in enumerate(elements))}%total: {element}):
          %i = linalg.index 1 : index
          %k = linalg.index 2 : index
          %position = arith.index_cast %i : index to i32
          {scalars}
          linalg.yield %next : {element}
        }} -> {kind}
        """


def kind_of(lines, length, element):
    return f"tensor<{lines}x{length}x{element}>"


def ranking(x):
    """%ranks, for a stable sort with NaN last."""
    keys, ranks = tensor_type(x), kind_of(*x.shape, "i32")
    return f"%zeros = arith.constant dense<0> : {ranks}\n" + fold(
        ("%ranks", ranks),
        [("%a", keys, "i"), ("%a", keys, "k")],
        "%zeros",
        """%may_be_less = arith.cmpf ult, %x1, %x0 : f32
           %is_number = arith.cmpf ord, %x1, %x1 : f32
           %is_less = arith.andi %may_be_less, %is_number : i1
           %may_be_at_most = arith.cmpf ole, %x1, %x0 : f32
           %is_last = arith.cmpf uno, %x0, %x0 : f32
           %is_at_most = arith.ori %may_be_at_most, %is_last : i1
           %is_earlier = arith.cmpi ult, %k, %i : index
           %is_before = arith.select %is_earlier, %is_at_most, %is_less : i1
           %one = arith.extui %is_before : i1 to i32
           %next = arith.addi %total, %one : i32""",
    )


def keys_with_ties(lines, length):
    x = np.float32(random.integers(-length // 4, length // 4, (lines, length)))
    x[random.random(x.shape) < 0.01] = np.nan
    return x


@pytest.mark.parametrize("shape", [(3, 257), (1, LONG)], ids=str)
def test_a_ranking(compute, shape):
    x, kind = keys_with_ties(*shape), kind_of(*shape, "i32")
    [got] = compute(f"{ranking(x)} return %ranks : {kind}", [kind], x)
    np.testing.assert_array_equal(got, x.argsort(kind="stable").argsort())


@pytest.mark.parametrize(("shape", "count"), [((2, 1000), 1000), ((1, LONG), 50)], ids=str)
def test_the_first_elements_in_order(compute, shape, count):
    x, kind = keys_with_ties(*shape), kind_of(shape[0], count, "i32")
    lookup = fold(
        ("%r", kind),
        [("%ranks", kind_of(*shape, "i32"), "k")],
        "%none",
        """%is_it = arith.cmpi eq, %x0, %position : i32
           %source = arith.index_cast %k : index to i32
           %next = arith.select %is_it, %source, %total : i32""",
    )
    body = f"{ranking(x)} %none = arith.constant dense<-1> : {kind}\n{lookup} return %r : {kind}"
    [got] = compute(body, [kind], x)
    np.testing.assert_array_equal(got, x.argsort(kind="stable")[:, :count])


@pytest.mark.parametrize("combined", ["arith.addf %total, %x1", "arith.addf %x1, %x1"])
def test_a_scatter_applies_its_updates_in_order(compute, combined):
    """So a sum of floats has the same bits in every run. Some indices name no position."""
    base, updates = (random.standard_normal((2, n), np.float32) for n in (LONG // 3, LONG))
    ids = random.integers(-5, base.shape[1] + 5, updates.shape, np.int32)
    ids[0, ::50] = 7
    kind = tensor_type(base)
    body = fold(
        ("%r", kind),
        [("%b", tensor_type(ids), "k"), ("%c", tensor_type(updates), "k")],
        "%a",
        f"""%hits = arith.cmpi eq, %x0, %position : i32
            %new = {combined} : f32
            %next = arith.select %hits, %new, %total : f32""",
    )
    [got] = compute(f"{body} return %r : {kind}", [kind], base, ids, updates)
    for line, at, values in zip(base, ids, updates, strict=True):
        is_inside = (at >= 0) & (at < len(line))
        if "total" in combined:
            np.add.at(line, at[is_inside], values[is_inside])
        else:
            line[at[is_inside]] = 2 * values[is_inside]
    np.testing.assert_array_equal(got, base)


SCANS = {
    ("ule", "addi"): lambda x: x.cumsum(1),
    ("ult", "addi"): lambda x: x.cumsum(1) - x,
    ("uge", "maxsi"): lambda x: np.maximum.accumulate(x[:, ::-1], 1)[:, ::-1].clip(0),
}


@pytest.mark.parametrize(("test", "op"), SCANS)
def test_a_scan(compute, test, op):
    x = random.integers(-1000, 1000, (2, LONG), np.int32)
    kind = tensor_type(x)
    body = f"%zeros = arith.constant dense<0> : {kind}\n" + fold(
        ("%r", kind),
        [("%a", kind, "k")],
        "%zeros",
        f"""%counts = arith.cmpi {test}, %k, %i : index
            %new = arith.{op} %total, %x0 : i32
            %next = arith.select %counts, %new, %total : i32""",
    )
    [got] = compute(f"{body} return %r : {kind}", [kind], x)
    np.testing.assert_array_equal(got, SCANS[test, op](x))


GRID, ROW = "tensor<200x64xf32>", "tensor<64xf32>"
COUNTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 7, 200))


def row_of(grid, at):
    return f"tensor.extract_slice {grid}[{at}, 0] [1, 64] [1, 1] : {GRID} to {ROW}"


def with_row(grid, at, row):
    return f"tensor.insert_slice {row} into {grid}[{at}, 0] [1, 64] [1, 1] : {ROW} into {GRID}"


RUNNING_ROWS = f"""{COUNTS}
    %r = scf.for %i = %c1 to %c200 step %c1 iter_args(%grid = %a) -> {GRID} {{
      %before = arith.subi %i, %c1 : index
      %above = {row_of("%grid", "%before")}
      %own = {row_of("%grid", "%i")}
      %size = math.absf %own : {ROW}
      %sum = arith.addf %above, %size : {ROW}
      %next = {with_row("%grid", "%i", "%sum")}
      scf.yield %next : {GRID}
    }}"""


def running_rows(x):
    return np.vstack([x[:1], abs(x[1:])]).cumsum(0, np.float32)


def test_a_loop_updates_its_tensor_in_place_and_leaves_the_original(compute, tmp_path):
    x = random.standard_normal((200, 64), np.float32)
    body = f"{RUNNING_ROWS} %same = arith.negf %a : {GRID}\n return %r, %same : {GRID}, {GRID}"
    got, same = compute(body, [GRID, GRID], x)
    np.testing.assert_array_equal(got, running_rows(x))
    np.testing.assert_array_equal(same, -x)
    plan = (tmp_path / "dump/plan.txt").read_text()
    first, last = map(int, re.search(r"repeat dispatches (\d+) to (\d+) 199 times", plan).groups())
    groups = [int(count) for count in re.findall(r"shader \d+, (\d+) x", plan)]
    assert max(groups[first : last + 1]) <= 8 < max(groups)


def test_loops_within_loops_that_end_by_the_data_and_swap_their_values(compute):
    body = f"""{COUNTS}
      %limit = arith.constant 1000.0 : f32
      %r:2 = scf.while (%x = %a, %y = %b) : ({ROW}, {ROW}) -> ({ROW}, {ROW}) {{
        %first = tensor.extract %x[%c0] : {ROW}
        %goes_on = arith.cmpf olt, %first, %limit : f32
        scf.condition(%goes_on) %x, %y : {ROW}, {ROW}
      }} do {{
      ^bb0(%x: {ROW}, %y: {ROW}):
        %inner:2 = scf.for %i = %c0 to %c7 step %c1 iter_args(%p = %x, %q = %y) -> ({ROW}, {ROW}) {{
          %sum = arith.addf %p, %q : {ROW}
          scf.yield %sum, %p : {ROW}, {ROW}
        }}
        scf.yield %inner#1, %inner#0 : {ROW}, {ROW}
      }}
      return %r#0, %r#1 : {ROW}, {ROW}"""
    for start in 1, 2000:
        x, y = np.full(64, start, np.float32), np.arange(64, dtype=np.float32)
        got = compute(body, [ROW, ROW], x, y)
        while x[0] < 1000:
            for _ in range(7):
                x, y = x + y, x
            x, y = y, x
        np.testing.assert_array_equal(got, [x, y])


def test_a_fault_in_a_loop_is_found_and_its_reproducer_plays_the_loop(tank, tmp_path):
    x = random.standard_normal((200, 64), np.float32)
    ir = f"func.func @f(%a: {GRID}) -> {GRID} {{ {RUNNING_ROWS} return %r : {GRID} }}"
    tank("import", *Sample(ir, [x], [running_rows(x)]).write(tmp_path), "--name", "m")
    [healthy] = tank.json("run", "m", "--check", "kernels", "--profile")["results"]
    assert healthy["dispatches"] > 199 > len(healthy["profile"])

    found = tank.json("triage", "m", "--reproducer", tmp_path / "bug", env=WRONG_ABS, status=1)
    assert found["verdict"] == "kernel"
    program = build_standalone(tmp_path / "bug")
    for env, status in (WRONG_ABS, 1), ({}, 0):
        assert subprocess.run([program], env=tank.env | env).returncode == status


def test_a_matmul_that_loses_its_tiles_fails_a_demand_for_them(tank, tmp_path):
    layers = {"tables": [4], "bottom": [32, 32], "top": [1], "cases": {"name": "c", "batch": 16}}
    spec = zoo.write_spec(tmp_path, "m", family="dlrm", demands={"matmul.shared": 1}, **layers)
    tank("gen", spec)
    gpu = ["--flag", "tiling=gpu"]
    [result] = tank.json("run", "m", *gpu)["results"]
    assert result["forms"]["matmul.shared"]["dispatches"] >= 1
    [result] = tank.json("run", "m", *gpu, "--flag", "form=elements", status=1)["results"]
    assert "matmul.shared" in result["message"] and "matmul" in result["counters"]
