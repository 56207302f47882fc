"""What the model benchmark runs, and how each model gets into its store."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench._runners import CACHE, HOME, Form
from support import ROOT, Tank

BAG_DRAWS = 3


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    cases: tuple  # The rounds take these in turn.
    ours: str | None = None  # For another producer's IR: the workload with our IR of that model.
    rivals: tuple = ()  # Other producers' models, whose IR IREE may have in place of ours.

    def forms(self, device):
        models = [(self.model, self.cases), *((rival, ("sample",)) for rival in self.rivals)]
        flags = [""] if device == "vulkan" else ["", "--iree-opt-level=O3"]
        layouts = ["files", "inline"] if device == "vulkan" else ["inline"]
        return [
            Form(*model, layout, flag) for model in models for layout in layouts for flag in flags
        ]


def minilm(shape, *producers):
    rivals = tuple(f"{producer}-minilm-{shape}" for producer in producers)
    return Workload(f"minilm-{shape}", "minilm", (shape,), rivals=rivals)


def foreign(name, ours=None):
    return Workload(name, name, ("sample",), ours)


DRAWS = tuple(f"draw-{k}" for k in range(BAG_DRAWS))
WORKLOADS = [
    minilm("1x8", "torch"),
    minilm("1x128", "torch", "jax"),
    minilm("8x128", "torch"),
    Workload("dlrm-dot-1", "dlrm-dot", ("batch-1",)),
    Workload("dlrm-dot-2048", "dlrm-dot", ("batch-2048",)),
    Workload("dlrm-dcn-1", "dlrm-dcn", ("batch-1",)),
    Workload("dlrm-dcn-2048", "dlrm-dcn", ("batch-2048",)),
    Workload("bag-1mx16", "bag-1mx16", DRAWS),
    Workload("bag-100kx128", "bag-100kx128", DRAWS),
    Workload("resnet-18", "resnet-18", ("sample",), rivals=("torch-resnet-18",)),
    Workload("gpt2", "gpt2", ("sample",), rivals=("torch-gpt2",)),
    foreign("torch-minilm-1x128", ours="minilm-1x128"),
    foreign("jax-minilm-1x128", ours="minilm-1x128"),
]


def zoo_spec(name, **changes):
    return {**yaml.safe_load((ROOT / f"tank/zoo/{name}.yaml").read_text()), **changes}


def bag_spec(rows, dim, ids_per_bag=32, cases=DRAWS):
    draws = [{"name": name, "batch": 2048, "ids_per_bag": ids_per_bag} for name in cases]
    return {"family": "embedding-bag", "rows": rows, "dim": dim, "mode": "sum", "cases": draws}


MINILM_CASES = [
    {"name": f"{batch}x{length}", "batch": batch, "length": length}
    for batch, length in ((1, 8), (1, 128), (8, 128))
]
SPECS = {
    "minilm": zoo_spec("minilm-l12", cases=MINILM_CASES),
    "dlrm-dot": zoo_spec("dlrm-dot"),
    "dlrm-dcn": zoo_spec("dlrm-dcn"),
    "bag-1mx16": bag_spec(1_000_000, 16),
    "bag-100kx128": bag_spec(100_000, 128),
}


def write_spec(folder, name, spec):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.yaml").write_text(json.dumps(spec))
    return folder / f"{name}.yaml"


def frameworks(*words):
    """The command for a job of _frameworks.py."""
    return [sys.executable, "-W", "ignore", Path(__file__).with_name("_frameworks.py"), *words]


def spec_files(models):
    """The spec of each model. What frameworks export for it is kept."""
    sources = CACHE / "sources"
    specs = {
        name: write_spec(sources, name, SPECS[name])
        if name in SPECS
        else sources / name / f"{name}.yaml"
        for name in models
    }
    if unexported := [path.parent for path in specs.values() if not path.exists()]:
        subprocess.run(frameworks("export", *unexported), check=True)
    return specs


def prepare(models):
    """Puts these models into the store, with this build of tank."""
    Tank(HOME)("gen", *spec_files(models).values())
