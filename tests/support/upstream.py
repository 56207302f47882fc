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
    return "i1" if port["dtype"] == "bool" else port["dtype"].replace("u", "i")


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


def whole(port, corner):
    """A carried tensor is stored without the zeros at its ends, and not at all if it is zeros."""
    if corner is None:
        bits = int(port["dtype"].lstrip("bfiu"))
        return np.zeros(port["shape"], f"u{bits // 8}")
    array = np.zeros(port["shape"], corner.dtype)
    array[tuple(map(slice, corner.shape))] = corner
    return array


def carries(exported):
    """The output that each carried input takes."""
    return {carry["input"]: carry["output"] for carry in exported.outline.get("carries", [])}


def goldens_of(exported, step):
    """Each golden that is compared, with its output's number."""
    carried = carries(exported).values()
    return {
        k: whole(exported.outline["outputs"][k], golden) if k in carried else golden
        for k, golden in enumerate(step.goldens)
        if golden is not None
    }


def driver(exported):
    """A main function that runs every case."""
    outline = exported.outline
    lines = ["%stdout = arith.constant 1 : i32"]
    weights = [f"%weight{k}" for k in range(len(outline["weights"]))]
    lines += map(constant, weights, outline["weights"], exported.weights.values())
    carried = carries(exported)
    for c, case in enumerate(exported.cases):
        outputs = []
        for s, step in enumerate(case.steps):
            inputs = [f"%case{c}.step{s}.input{k}" for k in range(len(step.inputs))]
            for k, (port, array) in enumerate(zip(outline["inputs"], step.inputs, strict=True)):
                if k not in carried:
                    lines.append(constant(inputs[k], port, array))
                elif outputs:
                    inputs[k] = outputs[carried[k]]
                else:
                    lines.append(constant(inputs[k], port, whole(port, array)))
            outputs = [f"%case{c}.step{s}.output{k}" for k in range(len(step.goldens))]
            lines.append(
                f"{', '.join(outputs)} = func.call @forward({', '.join(inputs + weights)}) : "
                f"({', '.join(map(tensor_type, outline['inputs'] + outline['weights']))}) -> "
                f"({', '.join(map(tensor_type, outline['outputs']))})"
            )
            for k, golden in goldens_of(exported, step).items():
                lines.append(write_out(outputs[k], outline["outputs"][k], golden))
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
    for step in (step for case in exported.cases for step in case.steps):
        for k, golden in goldens_of(exported, step).items():
            got = np.frombuffer(written, golden.dtype, golden.size, offset).reshape(golden.shape)
            offset += golden.nbytes
            where = f"{exported.folder.name} {step.name}"
            got, golden = as_numbers(got), as_numbers(golden)
            np.testing.assert_allclose(got, golden, **step.tolerances[k], err_msg=where)
    assert offset == len(written)
