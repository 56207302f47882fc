"""Jobs whose models do as a test tells them.

Each model returns its input, so the command back end can run it with `cp`. A line of shell, given
to `Stage.direct`, runs first: it can crash, hang, or put another file in `$input`.
"""

import json
import subprocess
import time

import numpy as np

from support import BINARY
from support.published import digests

ACTOR = """#!/bin/sh
model=$1 device=$2 input=$3 output=$4 stage=$(dirname "$0")
echo "start $model $device" >>"$stage/log"
[ ! -e "$stage/$model.sh" ] || . "$stage/$model.sh"
echo "end $model $device" >>"$stage/log"
cp "$input" "$output"
"""
DRIFT = 'input="$stage/wrong.npy"'


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Stage:
    def __init__(self, tank, folder):
        self.tank, self.folder = tank, folder
        self.config = folder / "nightly.yaml"
        self.remote = folder / "remote"
        folder.mkdir()
        self.script("actor", ACTOR)
        np.save(folder / "wrong.npy", np.float32([1, 2.5]))

    def script(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def add(self, *names, values=(1, 2)):
        """Imports a model of each name."""
        tensor, ir = self.folder / "x.npy", self.folder / "model.mlir"
        np.save(tensor, np.float32(values))
        kind = f"tensor<{len(values)}xf32>"
        for name in names:
            ir.write_text(f"func.func @{name}(%x: {kind}) -> {kind} {{ return %x : {kind} }}")
            self.tank("import", ir, "--name", name, "--input", tensor, "--golden", tensor)

    def direct(self, **lines):
        for model, line in lines.items():
            (self.folder / f"{model}.sh").write_text(line)

    def target(self, name="gpu", **settings):
        run = [str(self.folder / "actor"), "{function}", "{device}", "{inputs}", "{outputs}"]
        return {"name": name, "backend": "command", "device": name, "run_command": run, **settings}

    def configure(self, **settings):
        """JSON is YAML too."""
        defaults = {
            "remote": "remote",
            "models": "m_*",
            "targets": [self.target()],
            "triage_budget": 0,
        }
        self.config.write_text(json.dumps({**defaults, **settings}, indent=1))

    def expect(self, text):
        (self.folder / "known.yaml").write_text(text)
        self.configure(expectations="known.yaml")

    def night(self, *args, tank=None, **options):
        return (tank or self.tank).json("nightly", self.config, *args, **options)

    def kill_at(self, model, *args):
        """Starts the job, and kills it while `model` runs. Gives the process id of its runner."""
        mark = self.folder / "pid"
        self.direct(**{model: f'echo $$ >"{mark}.new"; mv "{mark}.new" "{mark}"; exec sleep 600'})
        command = [BINARY, "nightly", self.config, *args]
        with subprocess.Popen(command, env=self.tank.env, stderr=subprocess.DEVNULL) as job:
            try:
                wait_for(lambda: mark.exists() or job.poll() is not None)
            finally:
                job.kill()
        self.direct(**{model: ""})
        pid = int(mark.read_text())
        mark.unlink()
        return pid

    def events(self):
        """What the actor has logged since the last call, as (event, model, device)."""
        log = self.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [tuple(line.split()) for line in lines]

    def started(self):
        return sorted(model for event, model, _ in self.events() if event == "start")

    def published(self, tag="latest"):
        """The digest of each model that the remote has under `tag`."""
        if not (self.remote / "refs" / tag).exists():
            return {}
        return digests(self.tank.json("ls", self.remote, "--tag", tag))


def outcomes(report):
    """Of a job with one target and one case for each model."""
    return {r["model"]: (r["outcome"], r["status"]) for r in report["results"]}
