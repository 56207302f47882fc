#!/usr/bin/env python3
"""Checks each kernel form and feature on a GPU, benchmarks it, and leaves one JSON file.

It needs Python 3.9 and tank, and no network. docs/gpu-check.md has the rest.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gpu_models

HERE = Path(__file__).resolve().parent
MINILM_GOAL_MS = 1.0  # On an H100.
BAGS_GOAL = 0.7  # Of a copy's bandwidth.

# The shares of the budget by which each stage must end. Time that one leaves goes to the next.
CHECKS_END, BENCHMARKS_END = 0.65, 0.85
CASE_LIMIT_S = 120  # So that one hang leaves time for the rest.

Json = dict[str, Any]


class Stop(Exception):
    """Nothing more can be done on this machine."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def call_for_json(command: Sequence[object], env: dict[str, str], deadline: float) -> Json:
    """What a program printed. If that is no JSON, or it ran out of time, the result has `error`."""
    if time.monotonic() >= deadline:
        return {"error": "no time was left", "is_late": True}
    try:
        done = subprocess.run(
            [str(word) for word in command],
            env=os.environ | env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=deadline - time.monotonic(),
        )
    except subprocess.TimeoutExpired:
        return {"error": "the time ran out while it ran", "is_late": True}
    except OSError as error:
        return {"error": str(error)}
    try:
        return {**json.loads(done.stdout), "stderr": done.stderr}
    except ValueError:
        return {"error": f"exit status {done.returncode}: {done.stderr[-2000:].strip()}"}


def describe_error(document: Json) -> str:
    error = document.get("error") or document.get("stderr")
    return str(error.get("message", error) if isinstance(error, dict) else error)


# ---- Starting tank, and finding the GPU


@dataclasses.dataclass
class Tank:
    command: list[str]
    env: dict[str, str]
    deadline: float
    libraries: str = "host"  # How much of the bundle's it needs.

    def __call__(self, *words: object, env: dict[str, str] | None = None) -> Json:
        command = [*self.command, *words, "--json"]
        return call_for_json(command, self.env | (env or {}), self.deadline)


def library_path(*folders: Path) -> str:
    return os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders)]))


def ways_to_start(program: str, deadline: float) -> Iterator[Tank]:
    """The GPU's driver is built for the host's libraries, so as few as possible are replaced."""
    libraries, runtime = Path(program).parent / "lib", Path(program).parent / "runtime"
    yield Tank([program], {}, deadline)
    if libraries.is_dir():
        yield Tank([program], {"LD_LIBRARY_PATH": library_path(libraries)}, deadline, "bundled")
    for loader in runtime.glob("ld-linux*"):
        env = {"LD_LIBRARY_PATH": f"{runtime}{os.pathsep}{library_path(libraries)}"}
        yield Tank([str(loader), program], env, deadline, "bundled, with the C library")


def start_tank(program: str | None, deadline: float) -> Tank:
    nearby = (str(path) for path in (HERE / "tank", HERE / "../../build/tank") if path.is_file())
    program = shutil.which(program or next(nearby, "tank"))
    if not program:
        raise Stop("there is no tank program; name it with --program")
    for tank in ways_to_start(program, deadline):
        answer = tank("gen", "--list")
        if "error" not in answer:
            return tank
    raise Stop(f"{program} does not start: {describe_error(answer)}")


def nvidia_settings(tank: Tank, folder: Path) -> Iterator[dict[str, str]]:
    """A container may have NVIDIA's libraries without the manifests that name them, or without the
    EGL and X libraries that they load."""
    egl = folder / "nvidia_egl.json"
    named = {"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}
    egl.write_text(json.dumps(named))
    usual = tank.env.get("LD_LIBRARY_PATH", library_path())
    for extra in [], [str(HERE / "graphics")]:
        folders = [usual, "/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", *extra]
        for library in "libGLX_nvidia.so.0", "libEGL_nvidia.so.0":
            manifest = folder / f"{library}.json"
            driver = {"library_path": library, "api_version": "1.3.0"}
            manifest.write_text(json.dumps(named | {"ICD": driver}))
            yield {
                "VK_DRIVER_FILES": str(manifest),
                "VK_ICD_FILENAMES": str(manifest),  # For loaders before 1.3.207.
                "__EGL_VENDOR_LIBRARY_FILENAMES": str(egl),
                "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
            }


def find_devices(tank: Tank, folder: Path, is_named: bool) -> Json:
    """What `tank devices` says. If it needs settings to find a GPU, `tank` keeps them."""
    listing = tank("devices")
    devices = listing.get("devices", [])
    if any(is_named or device["type"] != "cpu" for device in devices):
        return listing
    for settings in nvidia_settings(tank, folder):
        other = tank("devices", env=settings)
        if other.get("devices"):
            tank.env |= settings
            return other | {"stderr": "NVIDIA's driver had no manifest, so one was written."}
    if not devices:
        raise Stop(describe_error(listing))
    return listing


def is_wanted(device: Json, wanted: str | None) -> bool:
    """As in tank, a short number is an index, and a longer one such as 4090 is part of a name."""
    if wanted is None:
        return bool(device["default"])
    if wanted.isdecimal() and len(wanted) <= 2:
        return bool(int(wanted) == device["index"])
    return bool(wanted) and wanted.lower() in f"{device['name']} {device['driver']}".lower()


def choose_device(listing: Json, wanted: str | None) -> Json:
    for device in listing["devices"]:
        if is_wanted(device, wanted):
            return dict(device)
    raise Stop(f'no device matches "{wanted}"')


# ---- The session


@dataclasses.dataclass
class Session:
    tank: Tank
    folder: Path
    options: argparse.Namespace
    report: Json

    @property
    def sizes(self) -> gpu_models.Sizes:
        return gpu_models.QUICK if self.options.quick else gpu_models.Sizes()

    @property
    def is_cpu(self) -> bool:
        return bool(self.report["device"]["type"] == "cpu")

    def run(self, model: object, flags: Sequence[str], *options: object) -> list[Json]:
        """One result for each case. One that ran out of time has the status `skipped`."""
        words = [f"--flag={flag}" for flag in flags]
        device = self.report["device"]["index"]
        answer = self.tank(
            "run", model, f"--device={device}", f"--timeout={CASE_LIMIT_S}", *words, *options
        )
        status = "skipped" if answer.get("is_late") else "infra"
        blank = {
            "model": Path(str(model)).stem,
            "status": status,
            "message": describe_error(answer),
        }
        return [result | {"flags": list(flags)} for result in answer.get("results") or [blank]]


def is_right(result: Json) -> bool:
    """`ran` is a run without goldens, in which a wrong kernel would still be a mismatch."""
    return result["status"] in ("pass", "ran")


def keep(session: Session, results: list[Json]) -> None:
    keys = "model case flags status message max_ratio kernel_check forms shaders compile_ms log"
    for result in results:
        session.report["checks"].append({key: result.get(key) for key in keys.split()})
        if not is_right(result) and result["status"] != "skipped":
            title = " ".join([result["model"], *result["flags"]])
            say(f"  {title}: {result['status']}: {result['message']}")


def generate(session: Session, specs: list[Path]) -> list[str]:
    answer = session.tank("gen", *specs)
    if answer.get("error"):
        raise Stop(f"generating the models: {describe_error(answer)}")
    return [spec.stem for spec in specs]


# ---- Checks


def probe_features(session: Session, flags: list[str], model: str) -> list[str]:
    """Gives those that the device has. Each flag that can be on and off is a feature."""
    for name in (flag[: -len("=on")] for flag in flags if flag.endswith("=on")):
        results = session.run(model, [f"{name}=on"], "--check=kernels")
        lacks = (
            results[0]["status"] == "unsupported" and f"{name}=on needs" in results[0]["message"]
        )
        session.report["features"][name] = not lacks
        if not lacks:
            keep(session, results)
    return [name for name, is_there in session.report["features"].items() if is_there]


def plan_checks(
    session: Session, flags: list[str], small: list[str], large: list[str]
) -> list[tuple[str, list[str]]]:
    """Models with their flags, the most telling first."""
    features = probe_features(session, flags, "small-bags")
    all_on = ["tiling=gpu", *(f"{name}=on" for name in features)]
    switches = [all_on, *([*all_on, f"{name}=off"] for name in features)]
    switches += [[*all_on, "math=builtin"]]
    forms = [[*all_on, flag] for flag in flags if flag.startswith("form=")]
    if session.options.quick:
        plan = [(model, all_on) for model in small]
        return plan + [("small-bags", chosen) for chosen in switches[1:] + forms]
    plan = [(model, []) for model in large + small]
    plan += [(model, chosen) for chosen in switches + forms for model in small]
    return plan + [(model, chosen) for chosen in switches for model in large]


def check(session: Session, flags: list[str], small: list[str], large: list[str]) -> None:
    plan = plan_checks(session, flags, small, large)
    say(f"Checking each kernel of {len(plan)} runs")
    with ThreadPoolExecutor(session.options.jobs) as pool:
        runs = [pool.submit(session.run, *item, "--check=kernels") for item in plan]
        try:
            for run in runs:
                keep(session, run.result())
        finally:
            pool.shutdown(cancel_futures=True)
    for form in (flag[len("form=") :] for flag in flags if flag.startswith("form=")):
        used = [result for result in session.report["checks"] if form in (result["forms"] or {})]
        session.report["forms"][form] = {"runs": len(used), "passed": sum(map(is_right, used))}


# ---- Benchmarks. Each is checked too, and a wrong result has no figure.


def time_model(session: Session, model: str) -> float | None:
    repeat = 2 if session.options.quick else 10 if session.is_cpu else 200
    [result] = session.run(model, [], f"--repeat={repeat}")
    keep(session, [result])
    return float(result["median_ms"]) if is_right(result) else None


def time_kernels(session: Session, model: object, inputs: Sequence[Path]) -> float | None:
    """By the device's own clock, which leaves out the transfers to and from the host."""
    options = [*(f"--input={path}" for path in inputs), "--profile"]
    options += [f"--repeat={1 if session.is_cpu else 10}"]
    samples = []
    for is_first in [True] if session.options.quick else [True, False, False]:
        [result] = session.run(model, [], *options, *["--check=kernels"] * is_first)
        if is_first or not is_right(result):
            keep(session, [result])
        if not is_right(result):
            return None
        samples.append(sum(kernel["duration_ms"] for kernel in result["profile"]))
    return float(statistics.median(samples))


def benchmark(session: Session) -> None:
    say("Benchmarking")
    figures, folder, sizes = session.report["benchmarks"], session.folder, session.sizes
    for model in "minilm", "dlrm":
        figures[model] = {"ms": time_model(session, model)}
    copy, words = gpu_models.write_copy(folder, sizes)
    figures["copy"] = {"ms": time_kernels(session, copy, [words])}
    figures["bags"] = {
        kind: {"ms": time_kernels(session, "bags", gpu_models.write_bags(folder, kind, sizes))}
        for kind in gpu_models.BAG_DRAWS
    }


def run_torch(session: Session, deadline: float) -> Json:
    device = session.options.torch or ("off" if session.is_cpu else "cuda")
    if device == "off":
        return {"error": "it was not asked for"}
    say(f"Benchmarking PyTorch on {device}")
    command = [sys.executable, HERE / "gpu_torch.py", device, *["--quick"] * session.options.quick]
    return call_for_json(command, {}, deadline)


def rate(size_bytes: int, ms: float | None) -> float | None:
    return size_bytes / ms / 1e6 if ms else None


def derive_figures(session: Session) -> None:
    """Goals are for a GPU at the real sizes. The bags' is a share of the faster of two copies."""
    figures, sizes, torch = session.report["benchmarks"], session.sizes, session.report["pytorch"]
    has_goals = not session.is_cpu and not session.options.quick
    ms = figures["minilm"]["ms"]
    figures["minilm"]["goal_met"] = ms < MINILM_GOAL_MS if has_goals and ms else None

    copy, copy_bytes = figures["copy"], 2 * 4 * gpu_models.copy_words(sizes)
    copy["gb_per_s"] = rate(copy_bytes, copy["ms"])
    copy["pytorch_gb_per_s"] = rate(copy_bytes, torch.get("copy_ms"))
    is_same_device = torch.get("device") == session.report["device"]["name"]
    best = max(copy["gb_per_s"] or 0, is_same_device and copy["pytorch_gb_per_s"] or 0)
    for kind, bags in figures["bags"].items():
        size_bytes = gpu_models.bag_bytes(sizes)
        bags["gb_per_s"] = rate(size_bytes, bags["ms"])
        bags["pytorch_gb_per_s"] = rate(size_bytes, torch.get("bags_ms", {}).get(kind))
        share = bags["gb_per_s"] / best if bags["gb_per_s"] and best else None
        bags |= {
            "share_of_copy": share,
            "goal_met": share >= BAGS_GOAL if has_goals and share else None,
        }


# ---- The whole


def examine(options: argparse.Namespace, folder: Path, report: Json) -> None:
    start = time.monotonic()
    tank = start_tank(options.program, start + CHECKS_END * options.budget)
    tank.env |= {"TANK_HOME": str(folder / "tank")}
    listing = find_devices(tank, folder, options.device is not None)
    report |= {"advice": listing["stderr"].strip(), "libraries": tank.libraries}
    device = report["device"] = choose_device(listing, options.device)
    session = Session(tank, folder, options, report)
    report["label"] = "CPU driver: these figures say nothing of a GPU" if session.is_cpu else "GPU"
    report["sizes"] = dataclasses.asdict(session.sizes)
    say("\n".join(filter(None, [report["advice"], f"{device['name']} ({report['label']})"])))

    say("Generating the models")
    small = generate(session, gpu_models.write_small_models(folder, options.quick))
    large = generate(session, gpu_models.write_large_models(folder, session.sizes))
    check(session, listing["flags"], small, large)
    tank.deadline = start + BENCHMARKS_END * options.budget
    benchmark(session)
    report["pytorch"] = run_torch(session, start + options.budget)
    derive_figures(session)
    report["complete"] = not any(result["status"] == "skipped" for result in report["checks"])


def show(value: float | None, unit: str, factor: float = 1) -> str:
    return "none" if value is None else f"{value * factor:.4g}{unit}"


def print_figures(report: Json) -> None:
    figures, torch = report["benchmarks"], report["pytorch"]
    goals = {None: "", True: "; goal met", False: "; goal missed"}
    peer = torch.get("minilm", {})
    rows = [
        (
            "MiniLM",
            show(figures["minilm"]["ms"], " ms") + goals[figures["minilm"]["goal_met"]],
            f"{show(peer.get('eager_ms'), ' ms')}; as a graph, {show(peer.get('graph_ms'), ' ms')}",
        ),
        ("DLRM", show(figures["dlrm"]["ms"], " ms"), "none"),
    ]
    for name, item in ("Copy", figures["copy"]), *figures["bags"].items():
        ours = show(item["gb_per_s"], " GB/s")
        if "share_of_copy" in item:
            name = f"Bags, {name}"
            ours += f", {show(item['share_of_copy'], '%', 100)} of a copy{goals[item['goal_met']]}"
        rows.append((name, ours, show(item["pytorch_gb_per_s"], " GB/s")))
    print(f"{'':22}{'tank':46}PyTorch")
    for name, ours, theirs in rows:
        print(f"{name:22}{ours:46}{theirs}")
    if "error" in torch:
        print(f"PyTorch has no figures: {torch['error'].splitlines()[-1]}")


def print_summary(report: Json) -> None:
    if report["device"]:
        size = ", at toy sizes" if report["quick"] else ""
        print(f"{report['device']['name']}, {report['device']['driver']} ({report['label']}{size})")
    counts = ", ".join(f"{count} {status}" for status, count in report["statuses"].items())
    print(f"Results: {counts or 'none'}")
    for title, names in [
        ("Features that the device lacks", [x for x, has in report["features"].items() if not has]),
        ("Forms that no run reached", [x for x, use in report["forms"].items() if not use["runs"]]),
    ]:
        if names:
            print(f"{title}: {', '.join(names)}")
    if report["error"]:
        print(f"Stopped: {report['error']}")
    else:
        print_figures(report)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--output", type=Path, default=Path("gpu-check.json"), help="the file to write")
    add("--device", help="an index, or part of a name (default: the best device)")
    add("--budget", type=float, default=480, metavar="SECONDS", help="for all of it (default: 480)")
    add("--quick", action="store_true", help="toy sizes and fewer runs, to see that it works")
    add("--jobs", type=int, default=min(4, os.cpu_count() or 1), help="checks that run at once")
    add("--torch", choices=["cuda", "cpu", "off"], help="for PyTorch (default: cuda beside a GPU)")
    add("--program", help="the tank program (default: the one beside this script, or on PATH)")
    options = parser.parse_args()
    if not 0 < options.budget < 1e6 or options.jobs < 1:
        parser.error("--budget and --jobs must be positive")
    try:
        options.output.write_text("")  # Better to fail now than after the work.
    except OSError as error:
        parser.error(str(error))
    return options


def main() -> int:
    options, start = parse_options(), time.monotonic()
    report: Json = {"date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    report |= {"quick": options.quick, "complete": False, "error": None, "device": None}
    report |= {"features": {}, "forms": {}, "benchmarks": {}, "pytorch": {}, "checks": []}
    try:
        with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
            examine(options, Path(folder), report)
    except (Stop, OSError, KeyboardInterrupt) as error:
        report["error"] = str(error) or "interrupted"
    statuses = [result["status"] for result in report["checks"]]
    report["statuses"] = {status: statuses.count(status) for status in sorted(set(statuses))}
    report["seconds"] = round(time.monotonic() - start, 1)
    options.output.write_text(json.dumps(report, indent=1) + "\n")
    print_summary(report)
    print(f"Wrote {options.output} after {report['seconds']} s")
    if set(statuses) - {"pass", "ran", "skipped", "infra"}:
        return 1
    return 0 if report["complete"] and "infra" not in statuses else 3


if __name__ == "__main__":
    sys.exit(main())
