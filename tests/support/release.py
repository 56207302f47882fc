"""The last release, built from git's history. The build is kept among the installed tools."""

import fcntl
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, Tank, private_mounts, program
from support.make import make

COMMIT = "809ceb64bf24891586981bc7adbfef56852e03d9"  # Release 1.0.0.
FOLDER = Path(sys.prefix).parent / f"release-{COMMIT[:7]}"


def build():
    """Gives the release's source tree, with its command and its tests' Vulkan layers built."""
    archive = subprocess.run([program("git"), "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"these sources lack git's history back to {COMMIT[:7]}")
    FOLDER.mkdir(exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Each of pytest's workers comes here.
        if not (FOLDER / "build").exists():
            subprocess.run(["tar", "-x"], cwd=FOLDER, input=archive.stdout, check=True)
        make("build/tank", "build/faulty_layer.so", "build/modest_layer.so", folder=FOLDER)
    return FOLDER


def old_tank(home):
    """The release's command, on a store."""
    tank = Tank(home)
    tank.command = [FOLDER / "build/tank"]
    return tank


def store_sample(folder):
    """Has the release store one of everything, as the numbered folders of tests/compat hold it."""
    private_mounts()  # keep.py needs a namespace too.
    command = ["env", "PYTHONPATH=tests", sys.executable, "tests/compat/keep.py", folder]
    subprocess.run(command, cwd=build(), check=True)
    return folder
