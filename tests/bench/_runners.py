"""tank and IREE, each measured from outside and checked against the goldens."""

import json
import math
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import BINARY, ROOT, Tank, program

CACHE = ROOT / "build" / "bench"
HOME = CACHE / "tank"
COLD = {"MESA_SHADER_CACHE_DISABLE": "true"}

IREE_TARGETS = {
    "vulkan": ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=llvmpipe"],
    "local-task": [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
    ],
}


class Failed(Exception):
    """A program gave an error, or a wrong output."""


@dataclass
class Cost:
    ms: float
    peak_bytes: int
    stdout: str


def measure(*command, env=None, timeout_s=None):
    """Runs a program. Its peak is the resident memory of its largest process."""
    with tempfile.NamedTemporaryFile("r") as peak:
        limit = ["timeout", timeout_s] if timeout_s else []
        words = program("time"), "-q", "-f", "%M", "-o", peak.name, *limit, *command
        start = time.perf_counter()
        done = subprocess.run(
            list(map(str, words)), env={**os.environ, **(env or {})}, capture_output=True, text=True
        )
        ms = 1e3 * (time.perf_counter() - start)
        if timeout_s and done.returncode == 124:
            raise Failed(f"{Path(command[0]).name} takes more than {timeout_s} s")
        if done.returncode:
            lines = (done.stdout + done.stderr).splitlines()
            telling = [line for line in lines if re.search(r'"message": "|error|^tank: ', line)]
            said = next(
                iter([line for line in telling if "_error" not in line] or lines), ""
            ).strip()[:300]
            raise Failed(f"{Path(command[0]).name} exits with {done.returncode}: {said}")
        return Cost(ms, 1024 * int(peak.read()), done.stdout)


def measure_tank(home, *words, env=None):
    return measure(BINARY, *words, "--tank", home, "--json", env=env)


def run_tank(name, case, repeat, env, home=HOME):
    """The cost of the whole command, and its result. Anything but a pass is a failure."""
    words = "run", name, "--case", case, "--repeat", repeat
    cost = measure_tank(home, *words, env=env)
    (result,) = json.loads(cost.stdout)["results"]
    assert result["status"] == "pass", result
    return cost, result


def run_tank_cold(name, case, env, home=HOME):
    shutil.rmtree(home / "cache", ignore_errors=True)
    return run_tank(name, case, 0, {**env, **COLD}, home)


def digest_of(name):
    return Tank(HOME).json("show", name)["digest"]


def size_bytes(tensors):
    return sum(math.prod(x["shape"]) * int(x["dtype"].lstrip("bfiu")) // 8 for x in tensors)


def weight_bytes_of(name, home=HOME):
    return size_bytes(Tank(home).json("show", name)["weights"])


class Export:
    """One case of a stored model as files, kept from one benchmark to the next."""

    def __init__(self, name, case, layout="files"):
        digest = digest_of(name)
        self.folder = CACHE / "exports" / f"{name}-{case}-{layout}"
        stamp = self.folder / "digest"
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(self.folder, ignore_errors=True)
            Tank(HOME)("export", name, self.folder, "--case", case, "--format", layout)
            stamp.write_text(digest)
        self.outline = outline = json.loads((self.folder / "artifact.json").read_text())
        arrays = self.folder / "cases" / case
        self.inputs = [arrays / f"input_{k}.npy" for k in range(len(outline["inputs"]))]
        self.goldens = [arrays / f"golden_{k}.npy" for k in range(len(outline["outputs"]))]
        self.weights = [self.folder / "weights" / f"{w['name']}.npy" for w in outline["weights"]]

    def check(self, outputs):
        """A peer gets ten times the tolerance, so that rounding never shuts it out."""
        tolerances = self.outline["cases"][0]["goldens"]
        for got, path, bound in zip(outputs, self.goldens, tolerances, strict=True):
            golden = np.load(path)
            close = np.isclose(got, golden, atol=10 * bound["atol"], rtol=10 * bound["rtol"])
            if got.shape != golden.shape or not close.all():
                raise Failed(
                    f"its output differs from {path.name} by {abs(got - golden).max():.1e}"
                )


@dataclass(frozen=True)
class Form:
    """One way to give a workload to IREE."""

    model: str  # The stored model whose IR it gets: ours, torch-mlir's or JAX's.
    cases: tuple  # All of one shape.
    layout: str  # "files" has the weights as arguments, and "inline" as constants.
    flags: str = ""

    def __str__(self):
        producer = {"torch": "torch-mlir's", "jax": "JAX's"}.get(self.model.split("-")[0], "our")
        weights = "arguments" if self.layout == "files" else "constants"
        return f"{producer} IR, weights as {weights}" + (f", `{self.flags}`" if self.flags else "")


class Iree:
    """A form, compiled. iree-benchmark-module times neither upload nor readback."""

    LIMIT_S = 300

    def __init__(self, form, device, scratch):
        self.exports = [Export(form.model, case, form.layout) for case in form.cases]
        self.folder, self.device = Path(tempfile.mkdtemp(dir=scratch)), device
        self.flags = [*IREE_TARGETS[device], *form.flags.split()]
        self.compile_ms = self.compile()

    def compile(self):
        files = self.exports[0].folder / "model.mlir", "-o", self.folder / "model.vmfb"
        return measure(program("iree-compile"), *self.flags, *files, timeout_s=self.LIMIT_S).ms

    def call(self, tool, turn, env, *options):
        export = self.exports[turn % len(self.exports)]
        outputs = [self.folder / f"output_{k}.npy" for k in range(len(export.goldens))]
        cost = measure(
            program(tool),
            f"--device={self.device}",
            f"--module={self.folder / 'model.vmfb'}",
            f"--function={export.outline['function']}",
            *(f"--input=@{path}" for path in export.inputs + export.weights),
            *(f"--output=@{path}" for path in outputs),
            *options,
            env=env,
            timeout_s=self.LIMIT_S,
        )
        export.check([np.load(path) for path in outputs])
        for path in outputs:
            path.unlink()
        return cost

    def cold(self, turn, env):
        """Compiles, unless that has only just been done, and runs once."""
        compile_ms, self.compile_ms = self.compile_ms or self.compile(), None
        return compile_ms + self.call("iree-run-module", turn, {**env, **COLD}).ms

    def steady(self, turn, repeat, env):
        """The median of `repeat` inferences, after one in which the driver compiles."""
        report = self.folder / "times.json"
        options = f"--benchmark_repetitions={repeat + 1}", "--benchmark_min_time=1x"
        outputs = "--enable_output_processing", f"--benchmark_out={report}", "--time_unit=ms"
        self.call("iree-benchmark-module", turn, env, *options, *outputs)
        rows = json.loads(report.read_text())["benchmarks"]
        return statistics.median(row["real_time"] for row in rows if row.get("repetition_index"))
