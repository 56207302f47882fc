"""tank beside IREE and PyTorch on whole models. Every output is checked.

    make bench BENCH=models
    make bench BENCH=models MODELS='bag-* dlrm-dot-1 scaling'

MODELS holds globs over the workloads of _workloads.py and the sections memory and
scaling. The first run also exports the peers' IR and tries each of IREE's forms, and keeps both
under build/bench. The way from a checkpoint to an artifact is timed by generate.py, and a
second night by nightly.py.

MESA=newer leaves out Debian's lavapipe, on which IREE takes hours over the largest workloads.
"""

import os
import shutil
import statistics
import tempfile
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from bench._figures import alternate, megabytes, note, number, print_table, ratio, spread
from bench._inference import CPU, NEWER, PLACES, Peer, measure_workload, tank_steady
from bench._runners import (
    CACHE,
    Export,
    Failed,
    measure,
    measure_tank,
    run_tank,
    run_tank_cold,
    weight_bytes_of,
)
from bench._workloads import WORKLOADS, bag_spec, frameworks, prepare, write_spec, zoo_spec
from support import lavapipe

BY_NAME = {workload.name: workload for workload in WORKLOADS}
HEADLINES = "minilm-1x128", "dlrm-dot-2048"
COLD_GOALS = dict(zip(HEADLINES, (20, 10), strict=True))
STEADY_GOALS = dict(zip(HEADLINES, (12, 8), strict=True))

# Twelve layers on 128 tokens: four projections, two feed-forward layers, and attention.
MINILM_GFLOP = 2e-9 * 12 * 128 * (4 * 384**2 + 2 * 384 * 1536 + 2 * 128 * 384)


class Goals:
    def __init__(self):
        self.rows = []
        self.failures = []

    @contextmanager
    def attempt(self, name):
        """A part that fails is listed, and costs the others nothing."""
        note(name)
        try:
            yield
        except Failed as failure:
            self.failures.append(name)
            self.rows.append([name, str(failure), "runs and passes", "**no**"])

    def add(self, measure, value, *, least=None, most=None, unit="×"):
        goal = f"at least {number(least)}" if most is None else f"at most {number(most)}"
        is_met = value >= least if most is None else value <= most
        self.rows.append(
            [measure, number(value) + unit, goal + unit, "yes" if is_met else "**no**"]
        )


def driver_of(measured, place):
    return next(iter(measured.values())).results[place]["driver"]


def print_pairs(title, pairs):
    rows = [
        [
            name,
            spread(pair.tank),
            spread(pair.iree),
            f"{number(ratio(pair.iree, pair.tank))}×",
            pair.choice.words,
        ]
        for name, pair in pairs.items()
    ]
    print_table(title, ["Workload", "tank", "IREE", "IREE / tank", "IREE's best form"], rows)


def report_cold(measured, goals):
    pairs = {name: figures.cold for name, figures in measured.items()}
    print_pairs(f"Artifact to verdict, caches cold, on {driver_of(measured, NEWER)} (ms)", pairs)
    gains = {name: ratio(pair.iree, pair.tank) for name, pair in pairs.items()}
    for name in HEADLINES:
        if name in gains:
            goals.add(f"Cold, against IREE: {name}", gains.pop(name), least=COLD_GOALS[name])
    if gains:
        worst = min(gains, key=gains.get)
        goals.add(f"Cold, against IREE: the worst of the rest, {worst}", gains[worst], least=3)


def report_steady(measured, place, goals):
    driver = driver_of(measured, place)
    pairs = {name: figures.steady[place] for name, figures in measured.items()}
    print_pairs(f"One inference, steady, on {driver} (ms)", pairs)
    gains = {name: ratio(p.iree, p.tank) for name, p in pairs.items() if p.choice.place == place}
    if not gains:
        return
    worst, title = min(gains, key=gains.get), f"Steady, against IREE on {driver}"
    mean = statistics.geometric_mean(gains.values())
    goals.add(f"{title}: geometric mean of {len(gains)}", mean, least=5)
    goals.add(f"{title}: the worst, {worst}", gains[worst], least=1)
    for name in HEADLINES:
        if place == NEWER and name in gains:
            goals.add(f"{title}: {name}", gains[name], least=STEADY_GOALS[name])


def report_memory(measured, goals):
    """Activations are left out of the allowance, which makes it stricter."""
    rows, shares = [], {}
    for name, figures in measured.items():
        allowed, result = 1.3 * figures.weight_bytes + 150e6, figures.results[NEWER]
        shares[name] = figures.peak_bytes / allowed
        sizes = figures.weight_bytes, result["device_bytes"], figures.peak_bytes, allowed
        rows.append([name, result["dispatches"], *map(megabytes, sizes)])
    header = ["Workload", "Dispatches", "Weights", "On the device", "Peak", "1.3 × weights + 150"]
    print_table("Memory of a cold run (MB)", header, rows)
    worst = max(shares, key=shares.get)
    goals.add(f"Peak memory over that allowance: the worst, {worst}", shares[worst], most=1)


def compare_with_cpus(peer, figures, goals):
    workload = peer.workload
    export = Export(workload.model, workload.cases[0])
    case = export.inputs[0].parent

    def pytorch(_):
        cost = measure(*frameworks("eager", case, 20), env={"OMP_PROC_BIND": "true"})
        export.check([np.load(case / f"output_{k}.npy") for k in range(len(export.goldens))])
        return float(cost.stdout)

    choice = peer.best("steady", CPU)
    sides = {
        "tank": tank_steady(workload, NEWER)[0],
        "PyTorch, eager": pytorch,
        f"IREE's CPU back end: {choice.words}": choice.steady,
    }
    times = alternate(*sides.values(), budget_s=30)
    rows = [[name, spread(own)] for name, own in zip(sides, times, strict=True)]
    print_table("MiniLM 1×128 on the newer lavapipe, and on the CPU", ["", "ms"], rows)
    slowdown = max(ratio(times[0], other) for other in times[1:])
    goals.add("MiniLM 1×128: time over the faster of those two", slowdown, most=2)

    if "debian" not in PLACES:
        return
    rate = 1e3 * MINILM_GFLOP / statistics.median(figures.steady["debian"].tank)
    goals.add("MiniLM 1×128 on Debian's lavapipe", rate, least=10, unit=" GFLOP/s")
    goals.add(
        "MiniLM 1×128: dispatches", figures.results["debian"]["dispatches"], most=140, unit=""
    )


def compare_producers(workloads, goals):
    rows = []
    for workload in (workload for workload in workloads if workload.ours):
        for place in PLACES:
            (theirs, result), (ours, _) = (
                tank_steady(w, place) for w in (workload, BY_NAME[workload.ours])
            )
            theirs, ours = alternate(theirs, ours)
            rows.append([workload.name, result["driver"], spread(theirs), spread(ours)])
            title = f"{workload.name} over our own IR, on {result['driver']}"
            goals.add(title, ratio(theirs, ours), most=1.25)
    header = ["Workload", "Driver", "Its IR", "Our IR"]
    print_table("Other producers' linalg on tank, steady (ms)", header, rows)


def run_workloads(workloads, scratch, goals):
    names = (n for w in workloads for n in (w.model, *w.rivals, BY_NAME[w.ours or w.name].model))
    prepare(dict.fromkeys(names))
    measured = {}
    for workload in workloads:
        with goals.attempt(workload.name), tempfile.TemporaryDirectory(dir=scratch) as compiled:
            peer = Peer(workload, compiled)
            measured[workload.name] = measure_workload(workload, peer)
            if workload.name == HEADLINES[0]:
                compare_with_cpus(peer, measured[workload.name], goals)
    if not measured:
        return
    report_cold(measured, goals)
    for place in PLACES:
        report_steady(measured, place, goals)
    with goals.attempt("other producers"):
        compare_producers([BY_NAME[name] for name in measured], goals)
    report_memory(measured, goals)


def generate_afresh(scratch, *words):
    shutil.rmtree(scratch / "fresh", ignore_errors=True)
    return measure_tank(scratch / "fresh", "gen", *words)


def section_memory(scratch, goals):
    for name in "minilm-l12", "dlrm-dot":
        peak = generate_afresh(scratch, name).peak_bytes
        weight_bytes = weight_bytes_of(name, scratch / "fresh")
        run = measure_tank(scratch / "fresh", "run", name, env=lavapipe("debian"))
        for command, size in ("gen", peak), ("run", run.peak_bytes):
            allowed = 3 * weight_bytes + 200e6
            goals.add(
                f"Peak memory of `tank {command} {name}`",
                size / 1e6,
                most=allowed / 1e6,
                unit=" MB",
            )


def bert_spec(layers):
    sizes = {"vocab_size": 1000, "hidden_size": 256, "num_attention_heads": 4}
    config = {**sizes, "intermediate_size": 1024, "num_hidden_layers": layers}
    return {"family": "bert", "config": config, "cases": [{"name": "only", "length": 32}]}


def dlrm_spec(tables=26, batch=256):
    cases = [{"name": "only", "batch": batch, "ids_per_bag": [1, 3]}]
    return zoo_spec("dlrm-dot", tables=[10_000] * tables, interaction="cat", cases=cases)


# `cat` stands in for DLRM's dot interaction, whose own work is quadratic in the tables.
SCALINGS = {
    "BERT, 4 and 40 layers": lambda n: bert_spec(4 * n),
    "DLRM, 10 and 100 tables": lambda n: dlrm_spec(tables=10 * n),
    "DLRM, batches of 512 and 5,120": lambda n: dlrm_spec(batch=512 * n),
    "2,048 bags of 32 and 320 ids": lambda n: bag_spec(100_000, 64, 32 * n, ["only"]),
}


def section_scaling(scratch, goals):
    def side(spec):
        def once(_):
            made = generate_afresh(scratch, write_spec(scratch, "scaled", spec))
            where = lavapipe(NEWER), scratch / "fresh"
            cold, _ = run_tank_cold("scaled", "only", *where)
            steady = run_tank("scaled", "only", 9, *where)[1]["median_ms"]
            return made.ms, made.peak_bytes, cold.ms, cold.peak_bytes, steady

        return once

    growths = {}
    for name, spec in SCALINGS.items():
        small, large = alternate(side(spec(1)), side(spec(10)), budget_s=6)
        growths[name] = np.median(large, axis=0) / np.median(small, axis=0)
    header = ["", "gen, time", "gen, memory", "Cold run, time", "Run, memory", "Steady inference"]
    rows = [[name, *(f"{number(x)}×" for x in own)] for name, own in growths.items()]
    print_table("What ten times the size costs", header, rows)
    goals.add("Ten times the size: the worst growth", max(map(max, growths.values())), most=12)


SECTIONS = {"memory": section_memory, "scaling": section_scaling}


def main():
    patterns, names = os.environ.get("MODELS", "*").split(), [*BY_NAME, *SECTIONS]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            raise SystemExit(f"MODELS: {pattern} matches none of {', '.join(names)}")
    chosen = [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]

    goals = Goals()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        if workloads := [BY_NAME[name] for name in chosen if name in BY_NAME]:
            run_workloads(workloads, Path(scratch), goals)
        for name in (name for name in chosen if name in SECTIONS):
            with goals.attempt(name):
                SECTIONS[name](Path(scratch), goals)
    print_table("Goals", ["Measure", "Measured", "Goal", "Met"], goals.rows)
    if goals.failures:
        raise SystemExit(f"Failed: {', '.join(goals.failures)}")
