"""The fuzz targets without libFuzzer, under ASan and UBSan: their seeds, and the kept cases."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from fuzz import seeds
from support import ROOT

HERE = Path(__file__).parent
TARGETS = sorted(path.stem for path in HERE.glob("targets/*.c"))
SLOW = ("pt2", "onnx")


def replay(target, folder, scratch):
    """Each file's refusal, or None."""
    names = sorted(os.listdir(folder))
    done = subprocess.run(
        [ROOT / "build/fuzz_replay", target, *names],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-6000:]
    refusals = json.loads(done.stdout)
    assert names and list(refusals) == names
    return refusals


@pytest.mark.parametrize(
    "target", [pytest.param(t, marks=pytest.mark.full) if t in SLOW else t for t in TARGETS]
)
def test_seeds_are_accepted(target, tmp_path):
    """Or a fuzzer would never get past the first check."""
    seeds.write(target, tmp_path / "seeds")
    refusals = replay(target, tmp_path / "seeds", tmp_path)
    assert {name: refusal for name, refusal in refusals.items() if refusal} == {}


@pytest.mark.parametrize("target", sorted(os.listdir(HERE / "cases")))
def test_kept_cases_break_nothing(target, tmp_path):
    replay(target, HERE / "cases" / target, tmp_path)
