"""Neither the cache of compilations nor a resumed job lets an old tool answer for a new one.

The compilers here write the array that the model is to return, and the runner copies it.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import lavapipe, lavapipe_library, program
from support.stage import DRIFT, outcomes

PYTHON_COMPILER = f"""#!{sys.executable} -S
import shutil, sys
if sys.argv[1] != "--version":
    import passes
    shutil.copy(passes.RESULT, sys.argv[1])
"""
# It is linked statically, so no trick of the dynamic linker's can see what it opens.
COPY_IN_C = """
#include <stdio.h>
#ifndef OPEN
#define OPEN fopen
#endif
int main(int count, char **words) {
  FILE *from = OPEN(FROM, "r"), *to = fopen(words[1], "w");
  for (int c; (c = getc(from)) != EOF;) putc(c, to);
  return fclose(from) || fclose(to);
}
"""


class Toolchain:
    def __init__(self, stage):
        self.stage, self.folder = stage, stage.folder / "tools"
        for name, source in ("right", "x.npy"), ("wrong", "wrong.npy"):
            (self.folder / name).mkdir(parents=True)
            shutil.copy(stage.folder / source, self.folder / name / "y.npy")
        self.compiler = self.folder / "cc"
        self.settings = {
            "compile_command": f"{self.compiler} {{compiled}}",
            "run_command": "cp {compiled} {outputs}",
            "version_command": "true",
        }

    def write(self, script):
        self.stage.script("tools/cc", f'#!/bin/sh\ncd "{self.folder}"\n{script}\n')

    def build(self, *flags):
        source = f'-DFROM="{self.folder}/right/y.npy"'
        command = ["cc", "-xc", "-", source, "-o", self.compiler, *flags]
        subprocess.run(command, input=COPY_IN_C, text=True, check=True)

    def shell(self, line):
        subprocess.run(line, shell=True, cwd=self.folder, check=True)

    def run(self, *args, **options):
        words = [f"--{key.replace('_', '-')}={value}" for key, value in self.settings.items()]
        command = ["run", "m_a", "--backend=command", *words, *args]
        [self.result] = self.stage.tank.json(*command, status=None, **options)["results"]
        return self.result["status"], self.result["cached"]

    def check_that_the_cache_sees(self, change):
        assert [self.run(), self.run()] == [("pass", False), ("pass", True)], self.result["log"]
        self.shell(change)
        assert [self.run(), self.run()] == [("mismatch", False), ("mismatch", True)]


@pytest.fixture
def tools(stage):
    return Toolchain(stage)


SWAP_UNDER_THE_SAME_TIME = (
    "touch -r right/y.npy was; cp wrong/y.npy right; touch -r was right/y.npy"
)


@pytest.mark.parametrize(
    ("script", "change"),
    [
        ('cat right/y.npy >"$1"', SWAP_UNDER_THE_SAME_TIME),
        ('cp current/y.npy "$1"', "ln -sfn wrong current"),
        ('cp patch.npy "$1" || cp right/y.npy "$1"', "cp wrong/y.npy patch.npy"),
        ('for last in right/*; do cp "$last" "$1"; done', "cp wrong/y.npy right/z.npy"),
        ('ln -s "$PWD/current/y.npy" "$1"', "ln -sfn wrong current"),
        ('ln -s "$PWD" "$TMPDIR/t"; cp "$TMPDIR/t/right/y.npy" "$1"', "cp wrong/y.npy right"),
        ('echo >>log; cp right/y.npy own; cat own >"$1"; rm own', "cp wrong/y.npy right"),
    ],
)
def test_the_cache_sees_any_file_that_the_compiler_looks_at(tools, script, change):
    tools.write(script)
    tools.shell("ln -s right current")
    tools.check_that_the_cache_sees(change)


def test_the_cache_sees_a_python_module(tools):
    tools.stage.script("tools/cc", PYTHON_COMPILER)
    tools.settings["version_command"] = f"{tools.compiler} --version"
    (tools.folder / "passes.py").write_text(f"RESULT = '{tools.folder}/right/y.npy'")
    tools.check_that_the_cache_sees("sed -i 's|right/|./wrong/|' passes.py")


def test_the_cache_sees_what_a_static_program_reads(tools):
    tools.build("-static")
    tools.check_that_the_cache_sees("cp wrong/y.npy right")


def test_the_cache_sees_a_missing_file_that_was_to_be_opened_for_update(tools):
    tuned = f'fopen("{tools.folder}/tuned.npy", "r+") ?: fopen(path, mode)'
    tools.build(f"-DOPEN(path, mode)={tuned}")
    tools.check_that_the_cache_sees("cp wrong/y.npy tuned.npy")


def test_the_cache_sees_a_scripts_interpreter(tools):
    tools.stage.script("tools/cc", f"#!{tools.folder}/sh\ncp {tools.folder}/right/y.npy $1\n")
    tools.shell("ln -s /bin/sh sh")
    assert [tools.run(), tools.run()] == [("pass", False), ("pass", True)]
    tools.shell("ln -sf /bin/false sh")
    assert tools.run() == ("compile-error", False)


def test_the_cache_sees_inherited_variables(tools):
    tools.write('cp "$KIND/y.npy" "$1"')
    assert tools.run(env={"KIND": "right", "SLURM_JOB_ID": "1"}) == ("pass", False)
    assert tools.run(env={"KIND": "right", "SLURM_JOB_ID": "2"}) == ("pass", True)
    assert tools.run(env={"KIND": "wrong"}) == ("mismatch", False)


@pytest.mark.parametrize("kind", ["server", "side file", "sanitizer"])
def test_what_cannot_be_seen_whole_runs_well_and_is_not_cached(tools, kind):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask = f"bash -c ': >/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        tools.write(f'{ask if kind == "server" else "echo $$ >kernels.so"}; cp right/y.npy "$1"')
        if kind == "sanitizer":
            tools.build("-fsanitize=address")
        assert [tools.run(), tools.run()] == [("pass", False)] * 2
    why = {"server": "connects to a server", "side file": "writes /", "sanitizer": "traces itself"}
    assert f"was not cached: it {why[kind]}" in tools.result["log"]


def test_a_job_shows_what_was_cached_and_can_do_without(tools):
    stage = tools.stage
    tools.write('cp right/y.npy "$1"')
    target = stage.target(**tools.settings, environment={"TMPDIR": str(stage.folder)})
    stage.configure(models="m_a", targets=[target])
    nights = [stage.night(*args)["results"][0] for args in ([], ["--no-cache"], [])]
    assert [r["cached"] for r in nights] == [False, False, True]
    assert [r["compile_ms"] is None for r in nights] == [False, False, True]
    assert "--no-cache" in nights[1]["command"]
    assert stage.tank.json("report")["results"][0]["cached"]
    assert " cached" in stage.tank("nightly", stage.config).stdout


@pytest.mark.parametrize(
    "tool",
    ["runner", "timed runner", "cached compiler", pytest.param("compiler", marks=pytest.mark.full)],
)
def test_a_resumed_job_keeps_no_pass_of_a_replaced_tool(tools, tool):
    stage, target = tools.stage, tools.stage.target()
    if tool == "timed runner":
        target["run_command"].append("{timings}")
        stage.script("actor", (stage.folder / "actor").read_text() + 'echo 1 >"$5"\n')
    if "compiler" in tool:
        tools.write('cp right/y.npy "$1"')
        target = stage.target(**tools.settings)
        target["run_command"] = f"{stage.folder}/actor {{function}} gpu {{compiled}} {{outputs}}"
    stage.configure(targets=[target])
    if tool == "cached compiler":
        stage.night("--baseline", "latest")

    stage.kill_at("m_b")
    stage.events()
    stage.kill_at("m_b")
    assert "m_a" not in stage.started()
    if "compiler" in tool:
        tools.shell("cp wrong/y.npy right")
    else:
        stage.direct(m_a=DRIFT)
    done = stage.tank("nightly", stage.config, "--json", status=1)
    assert outcomes(json.loads(done.stdout))["m_a"] == ("failure", "mismatch")
    assert "m_a on gpu runs again, since /" in done.stderr
    assert stage.published() == {}


@pytest.mark.full
@pytest.mark.parametrize(("backend", "device"), [("iree-cpu", "cpu"), ("iree-vulkan", "llvmpipe")])
def test_a_resumed_job_keeps_what_the_same_iree_found(stage, backend, device):
    program("iree-compile")
    iree = {"name": "iree", "backend": backend, "device": device, "models": "m_a"}
    iree["environment"] = lavapipe("debian")
    stage.configure(targets=[iree, stage.target(device="cpu", models="m_b")], repeat=1)
    stage.kill_at("m_b")
    assert "with 1 of 2 done" in stage.tank("nightly", stage.config).stderr


def test_a_resumed_job_keeps_no_pass_from_other_variables(stage):
    stage.direct(m_a=f'[ -z "$BROKEN" ] || {DRIFT}')
    stage.kill_at("m_b")
    assert outcomes(stage.night(env={"BROKEN": "1"}, status=1))["m_a"][1] == "mismatch"


def test_a_resumed_job_keeps_nothing_of_tools_that_ran_untraced(stage):
    stage.kill_at("m_b", "--no-cache")
    stage.direct(m_a=DRIFT)
    assert outcomes(stage.night("--no-cache", status=1))["m_a"][1] == "mismatch"


def test_a_resumed_job_keeps_no_pass_of_a_driver_rebuilt_under_the_same_version(tools):
    stage, driver = tools.stage, tools.folder / "driver.so"
    manifest = json.loads(Path(lavapipe("debian")["VK_DRIVER_FILES"]).read_text())
    shutil.copy(lavapipe_library(), driver)
    manifest["ICD"]["library_path"] = str(driver)
    (tools.folder / "icd.json").write_text(json.dumps(manifest))
    environment = {"VK_DRIVER_FILES": str(tools.folder / "icd.json")}
    mesa = {"name": "mesa", "device": "llvmpipe", "environment": environment, "models": "m_a"}
    stage.configure(targets=[mesa, stage.target(device="cpu", models="m_b")], repeat=0)

    stage.kill_at("m_b")
    assert "with 1 of 2 done" in stage.tank("nightly", stage.config).stderr
    stage.kill_at("m_b")
    os.utime(driver)
    said = stage.tank("nightly", stage.config).stderr
    assert f"since {driver} has changed" in said and "with 0 of 2 done" in said
