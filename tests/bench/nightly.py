"""The job's overhead on a second night, and how the commands around it grow with its failures."""

import tempfile
import time
from pathlib import Path

from bench._figures import print_table
from support import Tank
from support.dashboard import pack, record, result

FAILURE_COUNTS = 2_000, 20_000


def time_overhead():
    print("| Night | Results | Whole job | Running the models | Outside |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        tank = Tank(folder)
        for night in "first", "second":
            start = time.perf_counter()
            results = tank.json("nightly")["results"]
            whole = time.perf_counter() - start
            running = sum(result["wall_ms"] for result in results) / 1e3
            figures = f"{whole:.1f} s | {running:.1f} s | {1 - running / whole:.1%}"
            print(f"| {night} | {len(results)} | {figures} |", flush=True)


def time_commands(failure_count):
    """The seconds that each command takes, on a run in which every case fails."""
    crash = {"status": "crash", "message": "the device was lost"}
    names = ((f"model-{i // 20}", f"case-{i % 5}", f"target-{i % 4}") for i in range(failure_count))
    with tempfile.TemporaryDirectory() as folder:
        tank, known, run = Tank(folder), Path(folder, "known.yaml"), Path(folder, "run.json.gz")
        run.write_bytes(pack(record(0, [result(*name, **crash) for name in names])))
        commands = {
            "`tank report --import`": ["report", "--import", run],
            "`tank expect`, on a new file": ["expect", known],
            "`tank expect`, on its own output": ["expect", known],
            "`tank report`": ["report"],
        }
        for name, words in commands.items():
            start = time.perf_counter()
            tank(*words)
            yield name, time.perf_counter() - start


def time_growth():
    columns = [dict(time_commands(count)) for count in FAILURE_COUNTS]
    header = ["Command", *(f"{count:,} failures" for count in FAILURE_COUNTS)]
    rows = [[name, *(f"{column[name]:.2f} s" for column in columns)] for name in columns[0]]
    print_table("Growth with the number of failures", header, rows)


def main():
    time_growth()
    time_overhead()
