"""How many random models `tank fuzz` runs in a second, and the memory that it needs for them."""

import json
import os
import subprocess
import tempfile
import time

from bench._figures import print_table
from bench._runners import COLD
from support import BINARY, DRIVERS, on_driver

COUNTS = 50, 500


def measure(driver, count, folder):
    """Models a second, and the command's own resident megabytes near its end."""
    command = [BINARY, "fuzz", "--seed=1", f"--count={count}", f"--output={folder}", "--json"]
    env = os.environ | COLD | on_driver(driver)
    start, resident = time.perf_counter(), 0
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            with open(f"/proc/{child.pid}/statm") as file:
                resident = int(file.read().split()[1]) or resident
            time.sleep(0.1)
        done = json.load(child.stdout)
    assert done["models"] == count
    megabytes = resident * os.sysconf("SC_PAGE_SIZE") / 1e6
    rate = count / (time.perf_counter() - start)
    return [driver, count, f"{rate:.1f}", f"{megabytes:.0f}", len(done["findings"])]


def main():
    rows = []
    for driver in DRIVERS:
        for count in COUNTS:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(driver, count, folder))
    columns = ["Driver", "Models", "Models a second", "Resident MB", "Findings"]
    print_table("tank fuzz", columns, rows)
