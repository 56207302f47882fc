"""How time grows with size. MODELS chooses rows, such as "sort loop"."""

import json
import os
import statistics
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from bench._figures import note, number, print_table
from bench._runners import COLD, Failed, measure
from support import BINARY, lavapipe, pt2
from support.foreign import Sample

LIMIT_S = 120
LENGTHS = 10**4, 10**5, 10**6
COLUMNS = 4  # Of the rows that index_add adds.
ROW = 100  # The elements in the row that is written into a large tensor.


def tank(folder, *words, env=None):
    """The cost of a command, and what it prints."""
    env = lavapipe("conda") | (env or {})
    cost = measure(BINARY, *words, "--tank", folder / "tank", "--json", env=env, timeout_s=LIMIT_S)
    return cost, json.loads(cost.stdout)


def add(folder, *words):
    """The cost of an import, which must be calibrated."""
    cost, report = tank(folder, "import", *words, "--name", "m")
    for warning in report["warnings"]:
        if "is fixed" in warning or "disagrees" in warning:
            raise Failed(warning)
    return cost


def run(folder, *options, env=None):
    cost, report = tank(folder, "run", "m", *options, env=env)
    (result,) = report["results"]
    assert result["status"] == "pass", result
    return cost, result


# ---- PyTorch's ops


def indexed(length, *columns):
    """A tensor of `length` elements, an index for each of its rows, and as many updates."""
    rows = length // int(np.prod(columns))
    return torch.randn(rows, *columns), torch.randint(rows, (rows,)), torch.randn(rows, *columns)


OPS = {
    "sort": (lambda x: tuple(x.sort(stable=True)), lambda n: (torch.randn(n),)),
    "topk": (lambda x: tuple(x.topk(100)), lambda n: (torch.randn(n),)),
    "cumsum": (lambda x: x.cumsum(0), lambda n: (torch.randn(n),)),
    "scatter": (lambda x, ids, y: x.scatter_add(0, ids, y), indexed),
    "index_add": (lambda x, ids, y: x.index_add(0, ids, y), lambda n: indexed(n, COLUMNS)),
}


def time_pytorch(function, args):
    def once():
        start = time.perf_counter()
        function(*args)
        return 1e3 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(7))


def measure_op(name, length, folder):
    torch.manual_seed(0)
    function, make_args = OPS[name]
    args = make_args(length)
    archive = pt2.save(pt2.export(pt2.Function(function), args), folder / "model.pt2")
    yield "PyTorch, ms", time_pytorch(function, args)
    yield "Reference (import with --atol), ms", add(folder, archive, "--atol", 1).ms
    yield "Calibrated import, ms", add(folder, archive).ms
    yield "Device, ms", run(folder, "--repeat", 5)[1]["median_ms"]


# ---- Linalg that strains the compiler


def function_of(arguments, kind, body):
    return f"func.func @f({arguments}) -> {kind} {{\n{body}\nreturn %result : {kind}\n}}"


def measure_chain(count, folder):
    kind, x = "tensor<8xf32>", np.arange(8, dtype=np.float32)
    names = [*(f"%x{i}" for i in range(count)), "%result"]
    body = "\n".join(f"{new} = arith.negf {old} : {kind}" for old, new in pairwise(names))
    sample = Sample(function_of(f"%x0: {kind}", kind, body), [x], [x * (-1) ** count])
    yield "Import, ms", add(folder, *sample.write(folder)).ms
    yield "Cold run, ms", run(folder, "--repeat", 0, env=COLD)[0].ms


def measure_loop(count, folder):
    kind, x = "tensor<8xf32>", np.arange(8, dtype=np.float32)
    body = f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %count = arith.constant {count} : index
      %result = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %x) -> {kind} {{
        %next = arith.addf %sum, %x : {kind}
        scf.yield %next : {kind}
      }}"""
    sample = Sample(function_of(f"%x: {kind}", kind, body), [x], [x * (count + 1)])
    yield "Import, ms", add(folder, *sample.write(folder)).ms
    cost, _ = run(folder, "--repeat", 0, env=COLD)
    yield "Cold run, ms", cost.ms
    yield "Peak memory, MB", cost.peak_bytes / 1e6


def measure_row(size, folder):
    """The large tensor is computed, so it is the program's own, and it is not read again."""
    kind, row_kind = f"tensor<{size // ROW}x{ROW}xf32>", f"tensor<{ROW}xf32>"
    x = np.random.default_rng(0).standard_normal((size // ROW, ROW), np.float32)
    row = np.arange(ROW, dtype=np.float32)
    golden = -x
    golden[7] = row
    body = f"""%large = arith.negf %x : {kind}
      %number = tensor.extract %at[] : tensor<i32>
      %index = arith.index_cast %number : i32 to index
      %result = tensor.insert_slice %row into %large[%index, 0] [1, {ROW}] [1, 1]
          : {row_kind} into {kind}"""
    ir = function_of(f"%x: {kind}, %row: {row_kind}, %at: tensor<i32>", kind, body)
    sample = Sample(ir, [x, row, np.int32(7)], [golden])
    yield "Import, ms", add(folder, *sample.write(folder)).ms
    _, result = run(folder, "--repeat", 5, "--profile")
    yield "The last kernel, which writes the row, ms", result["profile"][-1]["duration_ms"]


ROWS = {
    **{name: (partial(measure_op, name), LENGTHS) for name in OPS},
    "chain": (measure_chain, (10_000, 20_000, 40_000)),
    "loop": (measure_loop, (1_000, 10_000, 100_000)),
    "row": (measure_row, (10**5, 10**6, 10**7)),
}


def measure_sizes(name):
    """For each thing measured, its figure at each size. A failure ends the series."""
    figures = {}
    function, sizes = ROWS[name]
    for size in sizes:
        note(f"{name}, {size:,}")
        with tempfile.TemporaryDirectory() as folder:
            try:
                for what, figure in function(size, Path(folder)):
                    figures.setdefault(what, []).append(figure)
            except Failed as failure:
                return figures, f"{name} at {size:,}: {failure}"
    return figures, None


def cells_of(figures, count):
    """Each figure, and how many times the one before it that is."""
    grown = [f"{number(after)} ({after / before:.1f}×)" for before, after in pairwise(figures)]
    return [number(figures[0]), *grown, *["failed"] * (count - len(figures))]


def main():
    rows, failures = [], []
    for name in os.environ.get("MODELS", "").split() or ROWS:
        sizes = ROWS[name][1]
        figures, failure = measure_sizes(name)
        label = ", ".join(f"{size:,}" for size in sizes)
        rows += [[name, label, what, *cells_of(own, len(sizes))] for what, own in figures.items()]
        failures += [failure] if failure else []
    header = ["Row", "Sizes", "Measured", "Smallest", "Middle", "Largest"]
    print_table("Growth with size, on Mesa 26", header, rows)
    if failures:
        raise SystemExit("\n".join(failures))
