"""This build beside that of an earlier commit, on the workloads of models.py.

    make bench BENCH=baseline                       # beside release 1.0
    make bench BENCH=baseline COMMIT=HEAD~3 MODELS='bag-*'

Each build makes its own artifacts from the same specs. It needs the git history.
"""

import json
import os
import statistics
import subprocess
from fnmatch import fnmatch

from bench._figures import alternate, note, print_table, ratio, repeats, spread
from bench._runners import CACHE, COLD, measure
from bench._workloads import WORKLOADS, spec_files
from support import BINARY, LAVAPIPES, ROOT, lavapipe

ROUNDS = 5


class Build:
    def __init__(self, binary, home):
        self.binary, self.home = binary, home

    def __call__(self, *words, env=None):
        return measure(self.binary, *words, "--tank", self.home, "--json", env=env)

    def run(self, workload, repeat, env):
        """The whole command's time, and that of one inference."""
        words = "run", workload.model, "--case", workload.cases[0], "--repeat", repeat
        cost = self(*words, env=env)
        (result,) = json.loads(cost.stdout)["results"]
        assert result["status"] == "pass", result
        return cost.ms, result["median_ms"]


def build_commit(name):
    git = ["git", "-C", ROOT]
    commit = subprocess.check_output([*git, "rev-parse", "--short", name], text=True).strip()
    folder = CACHE / "commits" / commit
    if not (folder / "build/tank").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources = subprocess.check_output([*git, "archive", commit])
        subprocess.run(["tar", "-xC", folder], input=sources, check=True)
        subprocess.run(["make", "-sC", folder, "build/tank"], stdout=subprocess.DEVNULL, check=True)
    return Build(folder / "build/tank", folder / "store")


def for_any_release(path):
    """A copy of the spec without `tolerance: fixed`, which release 1.0 does not know."""
    spec = json.loads(path.read_text())
    if spec.get("tolerance") == "fixed":
        del spec["tolerance"]
    copy = path.with_suffix(".yml")
    copy.write_text(json.dumps(spec))
    return copy


def compare(builds, workload, driver):
    env = lavapipe(driver)
    count = repeats(builds[0].run(workload, 1, env)[1])
    sides = [
        *(lambda _, build=build: build.run(workload, 0, env | COLD)[0] for build in builds),
        *(lambda _, build=build: build.run(workload, count, env)[1] for build in builds),
    ]
    return alternate(*sides, budget_s=20, rounds=ROUNDS)


def main():
    patterns, commit = os.environ.get("MODELS", "*").split(), os.environ.get("COMMIT", "809ceb6")
    workloads = [w for w in WORKLOADS if any(fnmatch(w.name, pattern) for pattern in patterns)]
    if not workloads:
        raise SystemExit(f"no workload matches {' '.join(patterns)}")
    builds = build_commit(commit), Build(BINARY, CACHE / "own-store")
    specs = spec_files(dict.fromkeys(workload.model for workload in workloads))
    for build in builds:
        build("gen", *map(for_any_release, specs.values()))
    for driver in LAVAPIPES:
        rows, ratios = [], []
        for workload in workloads:
            note(f"{workload.name} on {driver}'s lavapipe")
            times = compare(builds, workload, driver)
            ratios.append([ratio(times[1], times[0]), ratio(times[3], times[2])])
            cold, steady = (f"{own:.2f}" for own in ratios[-1])
            cells = list(map(spread, times))
            rows.append([workload.name, *cells[:2], cold, *cells[2:], steady])
        cold, steady = (f"{statistics.geometric_mean(x):.2f}" for x in zip(*ratios, strict=True))
        rows.append(["Geometric mean", "", "", cold, "", "", steady])
        header = [
            "Workload",
            f"Cold, {commit}",
            "Now",
            "Ratio",
            f"Steady, {commit}",
            "Now",
            "Ratio",
        ]
        print_table(f"On {driver}'s lavapipe (ms)", header, rows)
