"""The zoo's models, and artifacts as `tank export` lays them out."""

import json
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from support import ROOT, rounds

SPECS = {path.stem: path for path in sorted((ROOT / "tank/zoo").glob("*.yaml"))}


def labels(name):
    return re.search(r"^labels: \[(.*)\]", SPECS[name].read_text(), re.M)[1].split(", ")


PINNED = [name for name in SPECS if "unpinned" not in labels(name)]
DEFAULT = [name for name in SPECS if "default" in labels(name)]
LARGE = [name for name in SPECS if "large" in labels(name)]
LANGUAGE = [name for name in SPECS if "language" in labels(name)]
VISION = [name for name in SPECS if "vision" in labels(name)]
LLAMAS = [name for name in SPECS if "llama" in labels(name)]
SMALL = [name for name in DEFAULT if not re.match("minilm|dlrm-(dot|dcn|int8|hstu)", name)]

# Each form of llama-tiny takes seconds to compile, so `make test` runs two of them on a device.
SMALL_TO_RUN = rounds([n for n in SMALL if not re.fullmatch("llama-tiny(-bf16|-q8)?", n)], SMALL)


def sampled(names, quick):
    """Parameters of which only those in `quick` run under `make test`."""
    assert set(quick) <= set(names)
    return [n if n in quick else pytest.param(n, marks=pytest.mark.full) for n in names]


@dataclass
class Case:
    """One call. In a step, an input that is carried and a golden that is not compared are None."""

    name: str
    inputs: list
    goldens: list
    tolerances: list  # For each golden, {"atol", "rtol"}.
    bounds: list  # For each golden, the bound on its errors' RMS, or None.

    @property
    def steps(self):
        return [self]


@dataclass
class CaseOfSteps:
    name: str
    steps: list


class Exported:
    """A stored artifact, written out to `folder`."""

    def __init__(self, tank, name, folder):
        tank("export", name, folder)
        self.folder = folder
        self.outline = json.loads((folder / "artifact.json").read_text())
        self.ir = (folder / "model.mlir").read_text()
        self.weights = {
            weight["name"]: np.load(folder / f"weights/{weight['name']}.npy", mmap_mode="c")
            for weight in self.outline["weights"]
        }
        self.cases = [self._case(case) for case in self.outline["cases"]]

    def _case(self, case):
        name = case["name"]
        if "steps" not in case:
            return self._call(name, f"{name}/", case)
        calls = enumerate(case["steps"])
        return CaseOfSteps(
            name, [self._call(f"{name}, step {k}", f"{name}/step_{k}_", call) for k, call in calls]
        )

    def _call(self, name, prefix, call):
        def load(kind):
            return [
                entry and np.load(self.folder / f"cases/{prefix}{kind}_{k}.npy")
                for k, entry in enumerate(call[kind + "s"])
            ]

        tolerances = [g and {key: g[key] for key in ("atol", "rtol")} for g in call["goldens"]]
        bounds = [g and g.get("rms") for g in call["goldens"]]
        return Case(name, load("input"), load("golden"), tolerances, bounds)


def generate(tank, selector, tmp_path):
    """Generates one model and exports it."""
    [artifact] = tank.json("gen", selector)["artifacts"]
    return Exported(tank, artifact["name"], tmp_path / artifact["name"])


def write_spec(folder, /, name="mine", **keys):
    """JSON is YAML, but for how it spells NaN."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(keys).replace("NaN", ".nan"))
    return path


def store_random_models(tank, numbers):
    """Stores a range of the models of `tank fuzz --seed 0`, and gives their names."""
    program = ROOT / "build/random_models"
    subprocess.run([program, tank.home, str(numbers.start), str(len(numbers))], check=True)
    return [f"fuzz-0-{number}" for number in numbers]
