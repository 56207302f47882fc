"""Runs an exported artifact with upstream MLIR's own lowering and runner."""

import subprocess

import numpy as np

from support import program

PIPELINE = [
    "--generate-runtime-verification=verbose-level=0",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--arith-expand=include-bf16",
    "--convert-math-to-funcs",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def element_type(port):
    return {"bool": "i1", "u8": "i8"}.get(port["dtype"], port["dtype"])


def tensor_type(port, shape=None):
    shape = (
        [n if isinstance(n, int) and n >= 0 else "?" for n in port["shape"]]
        if shape is None
        else shape
    )
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element_type(port)}>"


def constant(name, port, array):
    literal = str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.data.hex()}"'
    static = tensor_type(port, array.shape)
    return (
        f"{name}.0 = arith.constant dense<{literal if array.size else ''}> : {static}\n"
        f"{name} = tensor.cast {name}.0 : {static} to {tensor_type(port)}\n"
    )


def write_out(name, port, golden):
    """Sends a result's bytes to stdout. A result of another shape fails the cast's check."""
    static = tensor_type(port, golden.shape)
    buffer = static.replace("tensor", "memref")
    return f"""
        {name}.0 = tensor.cast {name} : {tensor_type(port)} to {static}
        {name}.1 = memref.alloc() : {buffer}
        bufferization.materialize_in_destination {name}.0 in restrict writable {name}.1
            : ({static}, {buffer}) -> ()
        {name}.2 = memref.extract_aligned_pointer_as_index {name}.1 : {buffer} -> index
        {name}.3 = arith.constant {golden.nbytes} : index
        func.call @write(%stdout, {name}.2, {name}.3) : (i32, index, index) -> ()"""


def driver(exported):
    """A main function that runs every case."""
    outline = exported.outline
    lines = ["%stdout = arith.constant 1 : i32"]
    weights = [f"%weight{k}" for k in range(len(outline["weights"]))]
    lines += map(constant, weights, outline["weights"], exported.weights.values())
    for c, case in enumerate(exported.cases):
        inputs = [f"%case{c}.input{k}" for k in range(len(case.inputs))]
        outputs = [f"%case{c}.output{k}" for k in range(len(case.goldens))]
        lines += map(constant, inputs, outline["inputs"], case.inputs)
        lines.append(
            f"{', '.join(outputs)} = func.call @forward({', '.join(inputs + weights)}) : "
            f"({', '.join(map(tensor_type, outline['inputs'] + outline['weights']))}) -> "
            f"({', '.join(map(tensor_type, outline['outputs']))})"
        )
        lines += map(write_out, outputs, outline["outputs"], case.goldens)
    body = "\n".join(lines)
    return f"func.func private @write(i32, index, index)\nfunc.func @main() {{\n{body}\nreturn\n}}"


def as_numbers(array):
    if array.dtype.kind == "V":  # bf16
        array = (array.view("u2").astype("u4") << 16).view("f4")
    return array.astype("f8")


def run_upstream(exported):
    def run(*command, source):
        done = subprocess.run(command, input=source, capture_output=True)
        assert done.returncode == 0, (done.stderr + done.stdout[-300:]).decode(errors="replace")
        return done.stdout

    libdir = run(program("llvm-config-22"), "--libdir", source=b"").decode().strip()
    source = (exported.ir + driver(exported)).encode()
    lowered = run(program("mlir-opt-22"), *PIPELINE, source=source)
    helpers = f"--shared-libs={libdir}/libmlir_c_runner_utils.so"
    # A failed check prints its message and aborts, so stdout must not be buffered.
    runner = ["stdbuf", "-o0", program("mlir-runner-22")]
    return run(*runner, "--entry-point-result=void", helpers, source=lowered)


def check_upstream(exported):
    written, offset = run_upstream(exported), 0
    for case in exported.cases:
        for golden, tolerance in zip(case.goldens, case.tolerances, strict=True):
            got = np.frombuffer(written, golden.dtype, golden.size, offset).reshape(golden.shape)
            offset += golden.nbytes
            np.testing.assert_allclose(
                as_numbers(got),
                as_numbers(golden),
                **tolerance,
                err_msg=f"{exported.folder.name} {case.name}",
            )
    assert offset == len(written)
