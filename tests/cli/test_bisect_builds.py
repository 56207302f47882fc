"""`tank bisect`, on builds of a runner that are each a line of shell, and on Vulkan drivers."""

import json
import os
import subprocess

import numpy as np
import pytest

from support import BINARY, lavapipe, rounds
from support.faults import WRONG_SQRT
from support.models import add_roots

RUNNER = """#!/bin/sh
model=$1 input=$2 output=$3 timings=$4 here=$(dirname "$0") ms=10
echo "$(basename "$here") $model" >>"$here/../log"
turn=$(grep -c "^$(basename "$here") m_a" "$here/../log")
{line}
cp "$input" "$output"
[ -z "$timings" ] || echo $ms >"$timings"
"""


def on_model(line):
    """The simplest models, which tell whether a build works at all, are spared."""
    return f'[ "$model" != m_a ] || {{ {line}; }}'


BUILDS = {
    ".": "",
    "x": on_model('input="$here/../wrong.npy"'),
    "y": on_model('input="$here/../very-wrong.npy"'),
    "c": on_model('echo "error: out of registers at 0x$$ in $here"; exit 1'),
    "d": on_model('echo "error: no such type"; exit 1'),
    "!": "echo 'error: undefined symbol'; exit 1",
    "-": None,  # The folder is empty.
}
RUN = ["--backend=command", "--run-command=runner {function} {inputs} {outputs}"]
TIMED = ["--backend=command", "--run-command=runner {function} {inputs} {outputs} {timings}"]


class Builds:
    def __init__(self, stage):
        self.tank, self.folder = stage.tank, stage.folder
        np.save(self.folder / "very-wrong.npy", np.float32([1, 7]))

    def write(self, name, line):
        line = BUILDS.get(line, line)
        (folder := self.folder / name).mkdir(exist_ok=True)
        (folder / "runner").unlink(missing_ok=True)
        if line is not None:
            (folder / "runner").write_text(RUNNER.format(line=line))
            (folder / "runner").chmod(0o755)
        return name

    def bisect(self, lines, *options, how=RUN, status=0):
        """Each of `lines` is a build, by its letter or in shell. Its name is its index."""
        (self.folder / "log").write_text("")
        names = [self.write(str(i), line) for i, line in enumerate(lines)]
        words = "bisect", "m_a", *names, *how, *options
        return self.tank.json(*words, cwd=self.folder, status=status)

    def log(self):
        return [line.split()[0] for line in (self.folder / "log").read_text().splitlines()]


@pytest.fixture
def builds(stage):
    return Builds(stage)


def ends(found):
    return found["last_good"], found["first_bad"], found["suspects"]


def verdicts(found):
    return {step["build"]: step["verdict"] for step in found["steps"]}


def test_both_ends_come_first_and_the_steps_are_few(builds):
    found = builds.bisect("." * 41 + "x" * 23)
    assert ends(found) == ("40", "41", [])
    assert [step["build"] for step in found["steps"][:2]] == ["63", "0"]
    assert len(found["steps"]) <= 2 + 6
    assert (found["case"], found["steps"][0]["status"]) == ("sample", "mismatch")

    env = builds.tank.env
    again = subprocess.run(found["command"], shell=True, env=env, capture_output=True, text=True)
    assert again.returncode == 1 and "is 2.5, but the golden is 2" in again.stdout


@pytest.mark.full
@pytest.mark.parametrize("first_bad", range(1, 9))
def test_each_place_is_found(builds, first_bad):
    found = builds.bisect("." * first_bad + "x" * (9 - first_bad))
    assert ends(found) == (str(first_bad - 1), str(first_bad), [])


@pytest.mark.parametrize(
    "history", [".yyyy.xx", "!-d.!.cc!-"] + rounds([], [".dddd.cc", ".cccc.xx", ".!!--.cc"])
)
def test_other_failures_and_broken_builds_are_passed_over(builds, history):
    found = builds.bisect(history)
    assert ends(found) == ("5", "6", [])
    words = {".": "good", "!": "broken", "-": "broken", history[6]: "bad"}
    assert verdicts(found) == {b: words.get(history[int(b)], "other") for b in verdicts(found)}


def test_builds_that_hide_the_boundary_are_named(builds):
    found = builds.bisect("..!y-xx")
    assert ends(found) == ("1", "5", ["2", "3", "4"])
    assert "may also have come with 2, 3, 4, which could not be judged" in found["summary"]


@pytest.mark.full
def test_a_failure_can_be_described(builds):
    assert ends(builds.bisect(".yyxx", "--status=mismatch")) == ("0", "1", [])
    assert ends(builds.bisect("..ddcc", "--message=SUCH type")) == ("1", "2", [])
    assert "no build is bad" in builds.bisect("..xx", "--status=crash", status=2)["error"]


def test_a_fault_that_breaks_every_model_is_found_too(builds):
    found = builds.bisect("..." + "!" * 12)
    assert ends(found) == ("2", "3", [])
    assert "fail on the simplest models too" in found["summary"]


@pytest.mark.parametrize(
    "history, status, why",
    [
        ("xx.", 2, "no build is bad: the newest that works, 2, passed 20 runs"),
        ("x.x", 2, "no build is good, so name older ones too: 0 gives mismatch"),
        ("-yx", 2, "those before it cannot be judged"),
        ("--", 3, "no build works; 1 gives infra: there is no program"),
    ],
)
def test_ends_that_enclose_nothing_give_no_answer(builds, history, status, why):
    found = builds.bisect(history, status=status)
    assert why in found["error"] and ends(found) == (None, None, []) and found["steps"]


@pytest.mark.parametrize("period", rounds([2], [2, 6]))
def test_a_flaky_case_is_repeated_until_the_last_good_build_is_sure(builds, period):
    flaky = f"if [ $((turn % {period})) = 0 ]; then {BUILDS['x']}; fi"
    found = builds.bisect(["."] * 3 + [flaky] * 5)
    assert ends(found) == ("2", "3", [])
    assert "The failure is flaky" in found["summary"]
    assert (1 - 1 / period) ** builds.log().count("2") < 0.001


def test_a_bad_build_that_passed_at_first_does_not_mislead(builds):
    late = f"if [ $turn -gt 2 ]; then {BUILDS['x']}; fi"
    assert ends(builds.bisect([".", ".", late, late, "x"])) == ("1", "2", [])


@pytest.mark.full
def test_a_failure_that_looks_different_each_time_is_still_followed(builds):
    racy = f"if [ $((turn % 2)) = 0 ]; then {BUILDS['x']}; else {BUILDS['y']}; fi"
    assert ends(builds.bisect([".", "x", racy, racy])) == ("0", "1", [])


def test_the_reproducer_is_searched_with_and_the_model_confirms(builds, tmp_path):
    """A runner tells the model from the reproducer by its input's size, and copies the golden."""
    add_roots(builds.tank, tmp_path)
    np.save(tmp_path / "small.npy", x := np.float32([4, 9.5]))
    np.save(tmp_path / "roots.npy", np.sqrt(x))
    (tmp_path / "small.mlir").write_text((tmp_path / "model.mlir").read_text().replace("8x", "2x"))
    files = [f"--input={tmp_path}/small.npy", f"--golden={tmp_path}/roots.npy"]
    builds.tank("import", tmp_path / "small.mlir", "--name=small", *files)
    builds.tank("export", "small", tmp_path / "bug")
    small = (
        f'[ $(wc -c <"$input") -gt 140 ] && input={tmp_path}/y.npy || input={tmp_path}/roots.npy'
    )
    only_model = f'[ $(wc -c <"$input") -gt 140 ] || input={tmp_path}/roots.npy'

    def bisect(lines):
        names = [builds.write(str(i), line) for i, line in enumerate(lines)]
        words = "bisect", "roots", *names, *RUN, "--reproducer", tmp_path / "bug"
        return builds.tank.json(*words, cwd=builds.folder)

    found = bisect([small] * 11 + [""] * 5)
    assert ends(found) == ("10", "11", []) and "the model confirms it" in found["summary"]
    on_the_model = [step["build"] for step in found["steps"] if step["subject"] == "model"]
    assert on_the_model == ["15", "0", "11", "10"]

    found = bisect([small] * 3 + [only_model] * 8 + [""] * 5)
    assert ends(found) == ("2", "3", []) and "does not bear that out" in found["summary"]


# ---- Slowdowns. The runners report made-up times, so nothing here depends on the machine's.


def test_a_slowdown_is_found_though_the_machine_drifts_and_stalls(builds):
    def timed(ms):
        drift = '$((100 + $(wc -l <"$here/../log")))'
        return f"ms=$(({ms} * {drift})); [ $((turn % 7)) != 5 ] || ms=$((5 * ms))"

    lines = [timed(10), timed(11), "x", timed(11), timed(15), "-", timed(16)]
    found = builds.bisect(lines, "--slower=1.3", how=TIMED)
    assert ends(found) == ("3", "4", []) and found["measure"] == "median_ms"
    ratios = {step["build"]: step["ratio"] for step in found["steps"]}
    assert (ratios["3"], ratios["4"]) == (pytest.approx(1.1, 0.02), pytest.approx(1.5, 0.02))
    assert "--profile" in found["command"]
    assert builds.log()[2:10] == ["0", "6", "6", "0", "0", "6", "0", "6"]


@pytest.mark.full
def test_noise_that_drowns_the_slowdown_is_said_to(builds):
    noisy = "ms=$((turn % 2 ? 10 : 20))"
    for lines in ["", noisy], ["", noisy, "ms=30"]:
        found = builds.bisect(lines, "--slower=1.3", how=TIMED, status=3)
        assert "the noise is too large to tell whether 1 is 1.3 times as slow" in found["error"]
        assert found["first_bad"] is None and verdicts(found)["1"] == "unclear"


@pytest.mark.full
def test_a_slowdown_needs_one_and_times(builds):
    found = builds.bisect(["", "ms=11"], "--slower=1.3", how=TIMED, status=2)
    assert "takes 1.10 times as long as the oldest" in found["error"]
    assert "gave no times" in builds.bisect("..", "--slower=1.3", status=2)["error"]


# ---- For git


@pytest.mark.parametrize(
    "line, options, status",
    [
        (".", [], 0),
        ("x", [], 1),
        ("c", [], 1),
        ("c", ["--status=mismatch"], 125),
        ("!", [], 125),
        ("-", [], 125),
        (f"if [ $turn = 3 ]; then {BUILDS['x']}; fi", ["--runs=3"], 1),
        (".", ["--case=absent"], 128),
        (".", ["--no-such-option"], 128),
    ],
)
def test_a_step_exits_as_git_expects(builds, line, options, status):
    builds.bisect([line], "--step", *options, status=status)


@pytest.mark.full
def test_a_step_of_a_slowdown_and_of_a_build_that_is_missing(builds):
    for ms, status in (11, 0), (20, 1):
        builds.bisect(["", f"ms={ms}"], "--step", "--slower=1.3", how=TIMED, status=status)
    builds.bisect(["-", ""], "--step", "--slower=1.3", how=TIMED, status=128)
    builds.tank("bisect", "--step", "m_a", "never-built", *RUN, status=125)
    builds.tank("bisect", "--step", "no-such-model", *RUN, status=128)


def test_git_bisect_run_finds_the_commit(builds):
    def git(*words):
        env = builds.tank.env | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.check_output(command, cwd=builds.folder / "tree", env=env, text=True)

    builds.write("tree", ".")
    git("init", "-q")
    for index, letter in enumerate("...!!d.xxx"):
        builds.write("tree", f"{BUILDS[letter]} # {index}")
        git("add", "runner")
        git("commit", "-qm", f"Change {index}")
    git("bisect", "start", "HEAD", "HEAD~9")
    git("bisect", "run", BINARY, "bisect", "--step", "m_a", ".", "--status=mismatch", *RUN)
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "Change 7\n"


# ---- Drivers


@pytest.mark.full
def test_drivers_are_bisected_by_their_manifests(tank, tmp_path):
    add_roots(tank, tmp_path)
    good = [lavapipe(name)["VK_DRIVER_FILES"] for name in ("debian", "conda")]
    (gone := tmp_path / "gone.json").write_text(
        json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": "/absent.so"}})
    )
    found = tank.json("bisect", "roots", *good, gone, "--runs=1", status=2)
    assert [(step["verdict"], step["build"]) for step in found["steps"]] == [
        ("broken", str(gone)),
        ("good", good[1]),
    ]
    found = tank.json("bisect", "roots", *good, env=WRONG_SQRT, status=2)
    assert [step["verdict"] for step in found["steps"]] == ["bad", "bad"]
    assert len({step["driver"] for step in found["steps"]}) == 2


@pytest.mark.parametrize(
    "words, why",
    [
        (["0"], "at least two builds"),
        (["0", "absent", *RUN], "there is no build absent"),
        (["0", "0"], "the vulkan back end has no tools"),
        (["0", "wrong.npy", *RUN], "neither a folder of tools nor a driver's manifest"),
        (["0", "0", "--tools=0", *RUN], "--tools cannot be given too"),
        (["0", "0", "--reproducer=0", *RUN], "0 is not empty"),
        (["0", "0", "--slower=0.2", *RUN], "a ratio above 1"),
        (["0", "0", "--status=pass", *RUN], "names a failure"),
        (["0", "0", "--slower=2", "--runs=2", *RUN], "--runs does not go with --slower"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(builds, words, why):
    builds.write("0", ".")
    assert why in builds.tank("bisect", "m_a", *words, cwd=builds.folder, status=2).stderr
    assert not (builds.folder / "log").exists()
