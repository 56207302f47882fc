"""How much of a second night, with nothing changed, is spent outside running the models."""

import tempfile
import time

from support import Tank


def main():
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
