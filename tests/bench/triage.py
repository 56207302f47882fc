"""Triage of MiniLM on "Hello, World!", with every cache cold, against one cold run."""

import shutil
import tempfile
import time
from pathlib import Path

from bench._figures import alternate, print_table, ratio, spread
from bench._runners import COLD, HOME
from support import Tank
from support.faults import WRONG_SQRT, red_faults, shaders_of, size_of

MODEL, CASE = "minilm-l12", "hello"


def measure(tank, env, folder):
    """The cells of a row, for the fault that `env` brings about."""

    def side(command, *options, status=1):
        def timed(turn):
            for stale in HOME / "cache", folder:
                shutil.rmtree(stale, ignore_errors=True)
            start = time.perf_counter()
            tank(command, MODEL, "--case", CASE, *options, env={**env, **COLD}, status=status)
            return time.perf_counter() - start

        return timed

    run, plain, whole = alternate(
        side("run", "--repeat", 0),
        side("triage"),
        side("triage", "--reproducer", folder),
        budget_s=30,
    )
    assert (folder / "reproduce.c").exists()
    cells = [f"{spread(times)} ({ratio(times, run):.1f}×)" for times in (plain, whole)]
    return [spread(run), *cells, f"{size_of(folder) / 1e3:.0f}"]


def main():
    tank = Tank(HOME)
    tank("gen", MODEL)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        shaders = shaders_of(tank, MODEL, CASE, Path(scratch) / "dump")
        matmuls = [shader for shader in shaders if shader.kind == "matmul"]
        chosen = {
            "The embeddings' shader": shaders[0],
            "The first matmul's shader": matmuls[0],
            "A feed-forward matmul's shader": matmuls[-2],
        }
        faults = {
            name: next(red_faults(tank, MODEL, CASE, [shader], 0))[1]
            for name, shader in chosen.items()
        }
        for name, env in {**faults, "Every square root": WRONG_SQRT}.items():
            rows.append([name, *measure(tank, env, Path(scratch) / "bug")])
    header = ["Fault in", "Run, s", "Triage, s", "With the reproducer, s", "Reproducer, kB"]
    print_table("Triage of MiniLM, cold", header, rows)
