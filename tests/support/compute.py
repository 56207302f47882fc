"""Runs a few lines of MLIR on arrays, on the vulkan back end."""

import re

import numpy as np
from ml_dtypes import bfloat16

from support import on_driver

ELEMENTS = {
    "i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64,
    "f16": np.float16, "bf16": bfloat16, "f32": np.float32, "f64": np.float64,
}  # fmt: skip


def tensor_type(array):
    [element] = (name for name, dtype in ELEMENTS.items() if dtype == array.dtype)
    return f"tensor<{'x'.join([*map(str, array.shape), element])}>"


class Compute:
    def __init__(self, tank, folder, driver="debian", env=None):
        self.tank, self.folder, self.driver, self.env = tank, folder, driver, env or {}

    def __call__(self, body, results, *arrays, driver=None, flags=(), status=0, dump=None):
        """Runs a function with this body on arrays, which are %a, %b and %c. Gives its results, or
        with a `status` what tank said."""
        arguments, options = [], [word for flag in flags for word in ("--flag", flag)]
        for name, array in zip("abc", arrays, strict=False):
            arguments.append(f"%{name}: {tensor_type(array)}")
            np.save(self.folder / name, array)
            options += ["--input", self.folder / f"{name}.npy"]
        model, out = self.folder / "model.mlir", self.folder / "out"
        model.write_text(
            f"func.func @f({', '.join(arguments)}) -> ({', '.join(results)}) {{{body}}}"
        )
        options += ["--output-dir", out, "--repeat", 0]
        options += ["--dump", dump] if dump else []
        env = on_driver(driver or self.driver) | self.env
        done = self.tank("run", model, *options, env=env, status=status)
        if status:
            return done.stdout + done.stderr
        outputs = [np.load(out / f"output_{k}.npy") for k in range(len(results))]
        return [x.view(bfloat16) if x.dtype.kind == "V" else x for x in outputs]

    def lines(self, lines, *arrays, **options):
        """Gives the result of each line, which is an op and the element type of its result. In an
        op, `!f32` and its like stand for tensors of the arrays' length."""
        body = "".join(f"%{k} = {op}\n" for k, (op, _) in enumerate(lines))
        results = [f"tensor<{len(arrays[0])}x{element}>" for _, element in lines]
        for element in ELEMENTS:
            body = re.sub(rf"!{element}\b", f"tensor<{len(arrays[0])}x{element}>", body)
        body += f"return {', '.join(f'%{k}' for k in range(len(lines)))} : {', '.join(results)}"
        return self(body, results, *arrays, **options)

    def each(self, ops, element, *arrays, **options):
        """The same for ops of one type, such as "math.exp %a"."""
        return self.lines([(f"{op} : !{element}", element) for op in ops], *arrays, **options)
