"""The zoo's models, and artifacts as `tank export` lays them out."""

import json
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from support import ROOT

SPECS = {path.stem: path for path in sorted((ROOT / "tank/zoo").glob("*.yaml"))}


def labels(name):
    return re.search(r"^labels: \[(.*)\]", SPECS[name].read_text(), re.M)[1].split(", ")


DEFAULT = [name for name in SPECS if "default" in labels(name)]
LARGE = [name for name in SPECS if "large" in labels(name)]
SMALL = [name for name in DEFAULT if not re.match("minilm|dlrm-dot|dlrm-dcn", name)]


def sampled(names, quick):
    """Parameters of which only those in `quick` run under `make test`."""
    assert set(quick) <= set(names)
    return [n if n in quick else pytest.param(n, marks=pytest.mark.full) for n in names]


@dataclass
class Case:
    name: str
    inputs: list
    goldens: list
    tolerances: list  # For each golden, {"atol", "rtol"}.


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
        self.cases = [
            Case(
                case["name"],
                self._load(case, "input"),
                self._load(case, "golden"),
                [{key: golden[key] for key in ("atol", "rtol")} for golden in case["goldens"]],
            )
            for case in self.outline["cases"]
        ]

    def _load(self, case, kind):
        count = len(case[kind + "s"])
        return [np.load(self.folder / f"cases/{case['name']}/{kind}_{k}.npy") for k in range(count)]


def generate(tank, selector, tmp_path):
    """Generates one model and exports it."""
    [artifact] = tank.json("gen", selector)["artifacts"]
    return Exported(tank, artifact["name"], tmp_path / artifact["name"])


def write_spec(folder, /, name="mine", **keys):
    """JSON is YAML, but for how it spells NaN."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(keys).replace("NaN", ".nan"))
    return path


def store_random_graphs(tank, seeds):
    """Stores graph-<seed> for each seed of a range."""
    program = ROOT / "build/random_graphs"
    subprocess.run([program, tank.home, str(seeds.start), str(len(seeds))], check=True)
