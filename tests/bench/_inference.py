"""One workload on tank and on IREE: cold, and steady on each lavapipe."""

import json
import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

from bench._figures import alternate, note, repeats
from bench._runners import (
    CACHE,
    Failed,
    Iree,
    digest_of,
    run_tank,
    run_tank_cold,
    weight_bytes_of,
)
from support import LAVAPIPES, lavapipe

NEWER = "conda"
CPU = "cpu"
PLACES = [NEWER] if os.environ.get("MESA") == "newer" else list(LAVAPIPES)


def device_of(place):
    return "local-task" if place == CPU else "vulkan"


def environment(place):
    return {} if place == CPU else lavapipe(place)


class Peer:
    """IREE on one workload, in whichever form did best when each was tried.

    The trials are kept, and made again for another IREE or another artifact.
    """

    def __init__(self, workload, scratch):
        self.workload = workload
        self.compiled = cache(lambda form, device: Iree(form, device, scratch))
        self.path = CACHE / "trials" / f"{workload.name}.json"
        stamp = [version("iree-base-compiler"), *map(digest_of, (workload.model, *workload.rivals))]
        kept = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.trials = kept if kept.get("stamp") == stamp else {"stamp": stamp}

    def trial(self, form, measure, place):
        """The time in ms, or why there is none."""
        key = f"{measure} on {place}: {form}"
        if key not in self.trials:
            note(f"  trying IREE once, {key}")
            try:
                iree, env = self.compiled(form, device_of(place)), environment(place)
                repeat = 20 if place == CPU else 1
                self.trials[key] = (
                    iree.cold(0, env) if measure == "cold" else iree.steady(0, repeat, env)
                )
            except Failed as failure:
                self.trials[key] = str(failure)
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_text(json.dumps(self.trials, indent=1))
        return self.trials[key]

    def best(self, measure, place):
        """The quickest form. Where none runs on Vulkan, IREE's CPU back end stands in."""
        trials = {
            form: self.trial(form, measure, place) for form in self.workload.forms(device_of(place))
        }
        working = {form: ms for form, ms in trials.items() if not isinstance(ms, str)}
        if working:
            form = min(working, key=working.get)
            return Choice(self.compiled(form, device_of(place)), place, working[form], str(form))
        reason = next(iter(trials.values()))
        if place == CPU:
            raise Failed(f"IREE cannot run {self.workload.name} at all: {reason}")
        choice = self.best(measure, CPU)
        choice.words = f"**on the CPU**, since on Vulkan {reason}"
        return choice


@dataclass
class Choice:
    iree: Iree
    place: str
    trial_ms: float
    words: str

    def cold(self, turn):
        return self.iree.cold(turn, environment(self.place))

    def steady(self, turn):
        return self.iree.steady(turn, repeats(self.trial_ms), environment(self.place))


@dataclass
class Pair:
    """Each round's time in ms."""

    tank: list
    iree: list
    choice: Choice


@dataclass
class Measured:
    cold: Pair
    steady: dict  # A Pair for each lavapipe.
    results: dict  # What `tank run --json` says, on each.
    peak_bytes: int
    weight_bytes: int


def tank_steady(workload, place):
    """A side for `alternate`, and the result of the run that tells it how often to repeat."""
    _, first = run_tank(workload.model, workload.cases[0], 1, lavapipe(place))

    def side(turn):
        case, repeat = workload.cases[turn % len(workload.cases)], repeats(first["median_ms"])
        return run_tank(workload.model, case, repeat, lavapipe(place))[1]["median_ms"]

    return side, first


def measure_workload(workload, peer):
    def tank_cold(turn):
        case = workload.cases[turn % len(workload.cases)]
        return run_tank_cold(workload.model, case, lavapipe(NEWER))[0]

    choice = peer.best("cold", NEWER)
    costs, theirs = alternate(tank_cold, choice.cold)
    cold = Pair([cost.ms for cost in costs], theirs, choice)
    steady, results = {}, {}
    for place in PLACES:
        choice = peer.best("steady", place)
        side, results[place] = tank_steady(workload, place)
        steady[place] = Pair(*alternate(side, choice.steady), choice)
    weight_bytes = weight_bytes_of(workload.model)
    return Measured(cold, steady, results, max(cost.peak_bytes for cost in costs), weight_bytes)
