"""Each op in MLIR's own lists for linalg, tensor, arith and math runs, or the manual excepts it.

Most are written here from a pattern, and judged by upstream MLIR. The rest are in tests/cli/linalg.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, lavapipe, program, zoo
from support.compute import ELEMENTS, tensor_type
from support.foreign import save_arrays
from support.upstream import check_upstream


def ops_of_mlir():
    folder = subprocess.check_output([program("llvm-config-22"), "--includedir"], text=True).strip()
    return {
        name
        for dialect in ("Linalg", "Tensor", "Arith", "Math")
        for header in Path(folder, "mlir/Dialect", dialect, "IR").glob("*Ops.h.inc")
        for name in re.findall(rf'StringLiteral\("({dialect.lower()}\.\w+)"', header.read_text())
    }


class Function:
    """A function that applies ops, each to arguments of its own, and returns all their results."""

    def __init__(self):
        self.inputs, self.lines, self.results = [], [], []
        self.random = np.random.default_rng(1)

    def argument(self, kind):
        """Takes a type such as "2x3xf32". No number is zero, and floats are between -1 and 1."""
        *shape, element = kind.split("x")
        size = [int(n) for n in shape]
        values = self.random.integers(1, 8, size) * self.random.choice([-1, 1], size)
        values = values > 0 if element == "i1" else values / 8 if "f" in element else values
        self.inputs.append(np.asarray(values, ELEMENTS[element]))
        return f"%in{len(self.inputs) - 1}", f"tensor<{kind}>"

    def add(self, text, result):
        self.lines.append(f"%{len(self.results)} = {text}")
        self.results.append(f"tensor<{result}>")

    def structured(self, op, kinds, attributes=""):
        """The last of `kinds` is the output. One without a shape is a scalar."""
        operands = []
        for kind in kinds.split():
            if kind in ELEMENTS:
                operands.append((f"%scalar{len(self.lines)}", kind))
                self.lines.append(
                    f"{operands[-1][0]} = arith.constant 3{'.0' * ('f' in kind)} : {kind}"
                )
            else:
                operands.append(self.argument(kind.lstrip("x")))
        *ins, (out, out_type) = operands
        names, types = (", ".join(column) for column in zip(*ins, strict=True))
        text = f"{op} {attributes} ins({names} : {types}) outs({out} : {out_type}) -> {out_type}"
        self.add(text, out_type[7:-1])

    def __str__(self):
        arguments = ", ".join(f"%in{k}: {tensor_type(x)}" for k, x in enumerate(self.inputs))
        values, types = (
            ", ".join(f"%{k}" for k in range(len(self.results))),
            ", ".join(self.results),
        )
        body = "\n".join([*self.lines, f"return {values} : {types}"])
        return f"func.func @forward({arguments}) -> ({types}) {{\n{body}\n}}\n"


# ---- arith and math, by the types of their operands and result

ELEMENTWISE = {
    "f32 f32": """arith.negf math.absf math.acos math.asin math.asinh math.atan math.atanh math.cbrt
        math.ceil math.cos math.cosh math.erf math.erfc math.exp math.exp2 math.expm1 math.floor
        math.log math.log10 math.log1p math.log2 math.round math.roundeven math.rsqrt math.sin
        math.sinh math.sqrt math.tan math.tanh math.trunc""",
    "f32 f32 f32": """arith.addf arith.divf arith.maximumf arith.maxnumf arith.minimumf
        arith.minnumf arith.mulf arith.remf arith.subf math.atan2 math.copysign math.powf""",
    "f32 f32 f32 f32": "math.fma",
    "i32 i32": "math.absi math.ctlz math.ctpop math.cttz",
    "i32 i32 i32": """arith.addi arith.andi arith.ceildivsi arith.ceildivui arith.divsi arith.divui
        arith.floordivsi arith.maxsi arith.maxui arith.minsi arith.minui arith.muli arith.ori
        arith.remsi arith.remui arith.subi arith.xori math.ipowi""",
}
CASTS = {
    "f32 i32": "arith.bitcast", "f16 f32": "arith.extf", "f32 f16": "arith.truncf",
    "i8 i32": "arith.extsi arith.extui", "i32 i8": "arith.trunci",
    "i8 f32": "arith.sitofp arith.uitofp",
}  # fmt: skip
# These need operands from a range. %x is from -7 to 7, and %n is its size, as is the float %f.
RANGED = {
    "arith.shli %x, %n : !i": "i32", "arith.shrsi %x, %n : !i": "i32",
    "arith.shrui %x, %n : !i": "i32", "math.acosh %f : !f": "f32",
    "arith.fptosi %f : !f to !i": "i32", "arith.fptoui %f : !f to !i": "i32",
    "math.fpowi %f, %x : !f, !i": "f32",
    "arith.cmpi ult, %x, %n : !i": "i1", "arith.cmpf olt, %f, %five : !f": "i1",
}  # fmt: skip


def scalar_ops():
    function = Function()
    for table in ELEMENTWISE, CASTS:
        for kinds, ops in table.items():
            *operands, result = (f"24x{element}" for element in kinds.split())
            for op in ops.split():
                names = ", ".join(function.argument(kind)[0] for kind in operands)
                target = f" to tensor<{result}>" if table is CASTS else ""
                function.add(f"{op} {names} : tensor<{operands[0]}>{target}", result)

    def typed(text):
        text = text.replace("!i", "tensor<24xi32>").replace("!f", "tensor<24xf32>")
        return text.replace("%x", x)

    x, _ = function.argument("24xi32")
    function.lines += [
        typed("%n = math.absi %x : !i  %f = arith.sitofp %n : !i to !f"),
        typed("%five = arith.constant dense<5.0> : !f"),
    ]
    for text, result in RANGED.items():
        function.add(typed(text), f"24x{result}")
    return function


# ---- linalg's named ops, by the shapes of their operands

NAMED = {
    "5xf32 5xf32": "abs ceil copy erf exp floor log negf reciprocal round rsqrt sqrt square tanh",
    "5xf32 5xf32 5xf32": "add div max min mul powf sub",
    "5xi32 5xi32 5xi32": "div_unsigned",
    "5xi1 5xf32 5xf32 5xf32": "select",
    "f32 5xf32": "fill",
    "f64 f64 i32 2x3xf32": "fill_rng_2d",
    "5xf32 5xf32 xf32": "dot",
    "2x3xf32 3xf32 2xf32": "matvec",
    "3xf32 3x2xf32 2xf32": "vecmat",
    "2x3xf32 3x4xf32 2x4xf32": "matmul",
    "2x3xi8 3x4xi8 i32 i32 2x4xi32": "quantized_matmul",
    "5x2x3xf32 5x3xf32 5x2xf32": "batch_matvec",
    "5x3xf32 5x3x2xf32 5x2xf32": "batch_vecmat",
    "5x2x3xf32 5x3x4xf32 5x2x4xf32": "batch_matmul",
    "5x2x3xf32 5x3x4xf32 2x4xf32": "batch_reduce_matmul",
    "5x2x3xi8 5x3x4xi8 i32 i32 5x2x4xi32": "quantized_batch_matmul",
    "2x3x4x2xf32 3x3x5x2xf32 2x3x4x5xf32": "mmt4d",
    "2x2x3x4x2xf32 2x3x3x5x2xf32 2x2x3x4x5xf32": "batch_mmt4d",
    "5xf32 2xf32 4xf32": "conv_1d",
    "5x4xf32 2x2xf32 4x3xf32": "conv_2d",
    "5x4x3xf32 2x2x2xf32 4x3x2xf32": "conv_3d",
}


def named_ops():
    function = Function()
    for kinds, ops in NAMED.items():
        for op in ops.split():
            function.structured(f"linalg.{op}", kinds)
    return function


def windowed_ops():
    """The names of convolutions and poolings spell their layouts."""
    function = Function()
    sizes = {"n": 2, "c": 3, "f": 4, "g": 2, "m": 2}
    for op in sorted(ops_of_mlir()):
        if found := re.fullmatch(r"linalg\.(?:depthwise_)?conv_\dd_(n[a-z]+)_([a-z]+)(_q)?", op):
            image, window, quantized = found.groups()
            result = image.replace("c", "f") if "f" in window else image + "m" * ("m" in window)
            elements = ["i8", "i8", "i32"] if quantized else ["f32"] * 3
        elif found := re.fullmatch(r"linalg\.pooling_(n[a-z]+)_[a-z]+(_unsigned)?", op):
            image = result = found[1]
            window, quantized = re.sub("[nc]", "", image), False
            elements = ["i32" if found[2] else "f32"] * 3
        else:
            continue
        # Two windows of two elements fit in six, with a stride of 2 and a dilation of 3.
        kinds = [
            "".join(f"{sizes.get(axis, extent)}x" for axis in layout) + element
            for layout, extent, element in zip(
                (image, window, result), (6, 2, 2), elements, strict=True
            )
        ]
        kinds[2:2] = ["i32", "i32"] if quantized else []
        each = f"tensor<{len(re.findall('[dhw]', image))}xi64>"
        steps = f"{{strides = dense<2> : {each}, dilations = dense<3> : {each}}}"
        function.structured(op, " ".join(kinds), steps)
    return function


WRITTEN = [scalar_ops, named_ops, windowed_ops]


@pytest.mark.parametrize("write", WRITTEN)
def test_the_device_and_the_interpreter_agree_with_upstream(tank, tmp_path, write):
    function, model, env = write(), tmp_path / "model.mlir", lavapipe("conda")
    model.write_text(str(function))
    inputs = save_arrays(tmp_path, "input", function.inputs)
    tank(
        "run",
        model,
        *inputs,
        "--check",
        "kernels",
        "--repeat",
        0,
        "--output-dir",
        tmp_path,
        env=env,
    )
    outputs = [np.load(tmp_path / f"output_{k}.npy") for k in range(len(function.results))]
    tank("import", model, *inputs, *save_arrays(tmp_path, "golden", outputs), "--name", "m")
    check_upstream(zoo.Exported(tank, "m", tmp_path / "exported"))


def test_each_op_is_tested_or_else_excepted_by_the_manual():
    texts = [str(write()) for write in WRITTEN]
    texts += [path.read_text() for path in (ROOT / "tests/cli/linalg").iterdir()]
    tested = set(re.findall(r"\b\w+\.\w+", "\n".join(texts)))
    manual = (ROOT / "docs/linalg.md").read_text()
    [table] = re.findall(r"^\| Op that does not run.*?\n\n", manual, re.M | re.S)
    assert ops_of_mlir() - tested == set(re.findall(r"`(\w+\.\w+)`", table))
