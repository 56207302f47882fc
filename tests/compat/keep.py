"""Has this build store one of everything in a new folder, for later releases to read.

    PYTHONPATH=tests python tests/compat/keep.py tests/compat/5

It needs `make test-programs`, lavapipe and user namespaces. A folder that has been released is
never written again.
"""

import gzip
import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np

from support import ROOT, Tank, kept, stateful
from support.faults import WRONG_ABS

SOURCES = {
    "magnitude.mlir": """\
func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = math.absf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
""",
    "tables.yaml": """\
family: embedding-collection
labels: [small]
tables: [{name: users, rows: 5, dim: 2}, {name: items, rows: 3, dim: 2, mode: mean}]
cases: [{name: pair, batch: 2}]
""",
    "known.yaml": """\
- target: broken
  status: crash
  message: the device is lost
  reason: It always loses the device.
- model: tally
  target: broken
  status: crash
  step: 0
  reason: It loses the device in the prompt.
- model: tables
  target: broken
  skip: true
  reason: Once is enough.
""",
    "nightly.yaml": """\
remote: remote
models: [embedding-bag-toy, magnitude, tables.yaml, tally]
expectations: known.yaml
repeat: 2
labels: {branch: main}
reports: {records: records}
targets:
  - {name: lavapipe, device: llvmpipe, check: kernels}
  - {name: compiler, device: llvmpipe, compile_only: true, models: magnitude}
  - name: broken
    backend: command
    device: npu
    run_command: sh -c 'echo the device is lost; exit 1' {outputs}
    models: [magnitude, tables, tally]
""",
}


def import_magnitude(tank, values):
    np.save("x.npy", np.float32(values))
    np.save("y.npy", np.abs(np.float32(values)))
    tank("import", "magnitude.mlir", "--name", "magnitude", "--input=x.npy", "--golden=y.npy")
    for name in "x.npy", "y.npy":
        os.remove(name)


def faulty_driver(folder):
    """Records hold the layer's path, which should not be that of somebody's checkout."""
    for path in "tests/layer", "build":
        (folder / path).mkdir(parents=True)
    for path in "tests/layer/faulty.json", "build/faulty_layer.so":
        shutil.copy(ROOT / path, folder / path)
    return WRONG_ABS | {"VK_LAYER_PATH": str(folder / "tests/layer")}


def store_everything(tank, faulty):
    """Two nights, of which the second has a new artifact and a faulty driver."""
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    shutil.rmtree(stateful.add(tank, Path("tally"), filled=2))
    import_magnitude(tank, [-1.5, 2.25, -3, 0])
    tank("nightly", "nightly.yaml", "--run-id", "good")
    tank("push", "remote", "--tag", "first")
    import_magnitude(tank, [-1.5, 2.25, -3, 8])
    tank("nightly", "nightly.yaml", "--run-id", "bad", env=faulty, status=1)
    [regression] = tank.json("report")["open_regressions"]
    tank("report", "--acknowledge", regression["id"], "--note", "Reported to the driver's team")
    tank("export", "embedding-bag-toy", "export")
    tank("gc")
    tank("gc", "remote")

    database = tank.home / "results.db"
    assert not Path(f"{database}-wal").stat().st_size
    Path(f"{database}.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))
    for suffix in "", "-wal", "-shm":
        os.remove(f"{database}{suffix}")


def describe(folder):
    tank = Tank(folder / "tank")
    tags = {
        tag: kept.read_tag(tank, tag) for tag in ["latest", *sorted(os.listdir(tank.home / "refs"))]
    }
    refs = sorted({f"{name}@{digest}" for tag in tags.values() for name, digest in tag.items()})
    remote = {}
    for tag in sorted(os.listdir(folder / "remote/refs")):
        listing = tank.json("ls", folder / "remote", "--tag", tag)["artifacts"]
        remote[tag] = {entry["name"]: entry["digest"] for entry in listing}
    return {
        "tags": tags,
        "remote": remote,
        "artifacts": {ref: kept.read_artifact(tank, ref, folder / ref) for ref in refs},
        "history": kept.read_history(tank.home),
    }


def main():
    if os.environ.get("TANK_KEEP") is None:  # Again, under a host name of its own.
        command = ["unshare", "--map-root-user", "--uts", sys.executable, *sys.argv]
        os.execvpe("unshare", command, {**os.environ, "TANK_KEEP": "", "TMPDIR": "/tmp"})
    socket.sethostname("worker")
    release = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        (work := Path(scratch, "work")).mkdir()
        os.chdir(work)
        store_everything(Tank("tank"), faulty_driver(Path(scratch, "layer")))
        expected = describe(kept.unpack(work, Path(scratch, "copy")))
        (work / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        shutil.copytree(work, release)


if __name__ == "__main__":
    main()
