"""What calibrating adds to an import, and what `--check kernels` adds to a cold run."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from bench._figures import alternate, note, print_table, ratio, spread
from bench._runners import COLD
from support import Tank, lavapipe, pt2, trained
from support.foreign import save_arrays


def timed(tank, *words, env=None, before=None):
    def side(turn):
        if before:
            before()
        start = time.perf_counter()
        tank(*words, env=env)
        return time.perf_counter() - start

    return side


def compare(plain, checked):
    below, above = alternate(plain, checked, budget_s=30)
    return [spread(below), f"{spread(above)} ({ratio(above, below):.1f}×)"]


def measure(name, folder):
    module, args = trained.TRAINED[name]()
    archive = pt2.save(pt2.export(module, args), folder / "model.pt2")
    words = ["import", archive, "--name", name]
    words += save_arrays(folder, "golden", pt2.outputs_of(module, args))
    del module
    tank = Tank(folder / "tank")

    def empty():
        shutil.rmtree(tank.home, ignore_errors=True)

    cells = compare(
        timed(tank, *words, "--atol", 1, before=empty), timed(tank, *words, before=empty)
    )
    run, env = ["run", name, "--repeat", 0], lavapipe("conda") | COLD
    return cells + compare(
        timed(tank, *run, env=env), timed(tank, *run, "--check=kernels", env=env)
    )


def main():
    rows = []
    for name in os.environ.get("MODELS", "").split() or trained.TRAINED:
        note(name)
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *measure(name, Path(folder))])
    header = ["Model", "Import with --atol, s", "Calibrated, s", "Cold run, s", "Checked, s"]
    print_table("Calibrating, and checking kernels on Mesa 26", header, rows)
