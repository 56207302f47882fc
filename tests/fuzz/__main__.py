"""python -m fuzz TARGET SECONDS [FLAG]...: runs one target under libFuzzer, and prints its totals.

The corpus grows in build/fuzz/TARGET/corpus from run to run, and findings land beside it.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz import seeds
from support import ROOT

# The code that a target tests. Its short string literals are the target's dictionary.
SOURCES = {
    "npy": "tank/formats/npy.c tank/base/dtype.c",
    "npz": "tank/formats/np[yz].c tank/formats/zip.c tank/base/dtype.c",
    "safetensors": "gen/checkpoint/s*.c",
    "pickle": "gen/checkpoint/[ps]*.c",
    "pt2": "gen/pt2/*.c",
    "onnx": "gen/onnx/*.c",
    "manifest": "store/manifest.[ch] store/snapshot.c tank/artifact/outline.c "
    "tank/artifact/constraint.c",
    "spec": "gen/spec.c gen/models/*.[ch] tank/formats/document*.c",
    "expectations": "nightly/job/config.c nightly/job/expectation*.c runner/status.c",
    "vocabulary": "gen/text/*.[ch]",
    "bpe": "gen/text/[abs]*.c",
    "record": "nightly/record.c nightly/trial.c runner/status.c",
    "http": "nightly/dashboard/s*.c nightly/dashboard/api.c nightly/dashboard/connection_limiter.c",
}
SYNTAX = ["<fuzz>", "\ufeff", "\r\n", "&a ", "*a", "<<: ", "\n- ", "\n---\n", "%00", "~2F", "/../"]


def dictionary(target):
    words = set(SYNTAX)
    for pattern in SOURCES[target].split():
        for path in ROOT.glob(pattern):
            words.update(re.findall(r'"([^"\\%\s]{2,40})"', path.read_text()))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in sorted(words))
    return "".join(f'"{word}"\n' for word in escaped)


def run(target, folder, seconds, flags):
    """Runs until the time is up or something is found. Returns the log."""
    command = [ROOT / "build/fuzzer", f"--target={target}", f"-max_total_time={seconds}"]
    command += ["-dict=words", "-artifact_prefix=findings/", "-max_len=16384", "-timeout=60"]
    command += ["-print_final_stats=1", "-print_funcs=0", "-report_slow_units=60", *flags]
    if target == "http":
        command.append("-detect_leaks=0")  # Its threads outlive an input, so leaks show at the end.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        env = {**os.environ, "TMPDIR": scratch, "TANK_THREADS": "1"}
        env["UBSAN_OPTIONS"] = "print_stacktrace=1"
        with (folder / "log").open("wb") as log:
            done = subprocess.run([*command, "corpus", "seeds"], cwd=folder, env=env, stderr=log)
    text = (folder / "log").read_text(errors="replace")
    if done.returncode:
        (folder / "findings" / f"log-{time.time_ns()}").write_text(text[-20000:])
    if "INITED" not in text:
        sys.exit(f"{target} fails before it starts to mutate: see {folder / 'log'}")
    return text


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(target, seconds, *flags):
    folder = ROOT / "build/fuzz" / target
    for name in ("corpus", "findings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / "seeds").exists():
        seeds.write(target, folder / "seeds")
    (folder / "words").write_text(dictionary(target))

    known = set((folder / "findings").iterdir())
    start, start_cpu, logs = time.monotonic(), cpu_seconds(), ""
    while (left := int(seconds) - int(time.monotonic() - start)) > 0:
        logs += run(target, folder, left, flags)
    executions = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", logs)))
    edges = re.findall(r"^#\d+\s+(?:INITED|NEW|DONE)\s+cov: (\d+)", logs, re.M)
    found = set((folder / "findings").iterdir()) - known
    print(
        f"{target}: {time.monotonic() - start:.0f} s, {cpu_seconds() - start_cpu:.0f} s of CPU, "
        f"{executions} executions, from {edges[0]} edges to {edges[-1]}",
        *sorted(map(Path.as_posix, found)),
        sep="\n  ",
    )
    return bool(found)


sys.exit(main(*sys.argv[1:]))
