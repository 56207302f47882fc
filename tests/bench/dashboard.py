"""The dashboard with a year of nights: 32 workers report at once, and then pages are timed."""

import hashlib
import os
import random
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from support import Tank
from support.dashboard import pack, record, result, serve

NIGHTS, WORKERS, REQUESTS = 365, 32, 100
MODELS = [f"model-{i:03}" for i in range(100)]
CASES = [f"case-{i}" for i in range(5)]
TARGETS = [f"target-{i:02}" for i in range(11)]
WORK = [(model, target) for model in MODELS for target in TARGETS]
ASSIGNMENTS = [{"model": m, "target": t, "shard": i % WORKERS} for i, (m, t) in enumerate(WORK)]
RESULTS = NIGHTS * len(WORK) * len(CASES)
PROFILE = [{"name": f"layer.{i}.matmul", "duration_ms": i / 100} for i in range(40)]


def simulate_shard(night, shard):
    """Each model and target slows once a year and fails for a week. Tonight, one target broke."""
    rng = random.Random(night * WORKERS + shard)
    for index in range(shard, len(WORK), WORKERS):
        model, target = WORK[index]
        level = (1 + index % 50) * (1.2 if -night < index % NIGHTS else 1)
        fails = 0 <= -night - index * 7 % NIGHTS < 7 or (night, target) == (0, TARGETS[3])
        artifact = "sha256:" + hashlib.sha256(f"{model}{night // 30}".encode()).hexdigest()
        facts = {
            "artifact": artifact,
            "backend": "vulkan",
            "build": f"build of night {night}",
            "device": f"device of {target}",
            "driver": f"driver {night // 60}",
            "host": f"worker-{shard}",
            "max_abs_error": 0.5 if fails else 1e-6,
            "profile": PROFILE if night > -7 else None,
        }
        if fails:
            facts |= {"status": "mismatch", "message": "output[0] is 1", "log": "a line\n" * 200}
        for case in CASES:
            time_ms = round(level * rng.gauss(1, 0.03) * (2 if rng.random() < 0.02 else 1), 4)
            command = f"tank run {model}@{artifact} --case {case} --device {target}"
            times = {"median_ms": time_ms, "samples_ms": [time_ms] * 5}
            yield result(model, case, target, command=command, **times, **facts)


def shard_record(night, shard):
    shards = {"shard": shard, "shard_count": WORKERS, "assignments": ASSIGNMENTS}
    results = list(simulate_shard(night, shard))
    return pack(record(night, results, labels={"commit": f"{night:x}"}, **shards))


def fill(server):
    """The seconds that each night's records took, sent all at once."""
    with ThreadPoolExecutor(WORKERS) as workers:
        for night in range(1 - NIGHTS, 1):
            bodies = [shard_record(night, shard) for shard in range(WORKERS)]
            start = time.perf_counter()
            list(workers.map(lambda body: server.post("records", body), bodies))
            yield time.perf_counter() - start


def routes(rng):
    def run():
        return f"night{-rng.randrange(NIGHTS)}"

    offset = rng.randrange(4500)
    return {
        "front page": "/",
        "model page": f"/model/{rng.choice(MODELS)}.html",
        "run page": f"/run/{run()}.html",
        "result page": f"/result/{rng.randrange(RESULTS) + 1}.html",
        "comparison": f"/compare/{run()},{run()}.html",
        "list of runs": "/runs.html",
        "zoo": "/zoo.html",
        "API: runs": "/api/v1/runs",
        "API: 1,000 results": f"/api/v1/results?run_id={run()}&limit=1000&offset={offset}",
        "API: model": f"/api/v1/models/{rng.choice(MODELS)}",
        "API: open regressions": "/api/v1/changes?state=open",
        "API: comparison": f"/api/v1/compare?before={run()}&after={run()}",
        "metrics": "/metrics",
    }


def processor_ms(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]
    return (int(user) + int(system)) * 1e3 / os.sysconf("SC_CLK_TCK")


def time_routes(server):
    rng = random.Random(1)
    print("| Request | Median | 95th percentile | Server's processor time |\n|---|---|---|---|")
    for name in routes(rng):
        times_ms, used_ms = [], processor_ms(server.pid)
        for _ in range(REQUESTS):
            path, start = routes(rng)[name], time.perf_counter()
            answer = server.request("GET", path, headers={"Accept-Encoding": "gzip"})
            times_ms.append((time.perf_counter() - start) * 1e3)
            assert answer.status == 200, path
        cuts = statistics.quantiles(times_ms, n=20)
        mean_ms = (processor_ms(server.pid) - used_ms) / REQUESTS
        print(f"| {name} | {cuts[9]:.0f} ms | {cuts[18]:.0f} ms | {mean_ms:.0f} ms |")


def main():
    with tempfile.TemporaryDirectory() as home, serve(tank := Tank(home), "token") as server:
        seconds = statistics.median(fill(server))
        database = tank.home / "results.db"
        with closing(sqlite3.connect(database)) as connection:
            stored = connection.execute("SELECT count(*) FROM results").fetchone()[0]
        assert stored == RESULTS
        print(
            f"{stored:,} of {RESULTS:,} results stored, in {database.stat().st_size / 1e6:.0f} MB"
        )
        print(f"A night from {WORKERS} workers at once takes {seconds:.2f} s\n")
        time_routes(server)
