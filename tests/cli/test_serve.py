"""`tank serve`: who may write, what it refuses, and the tank as a remote."""

import gzip
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Tank
from support.dashboard import pack, record, result, serve

GOOD = record(0, [result()])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """No test leaves a run in this one."""
    with serve(Tank(tmp_path_factory.mktemp("tank")), "secret") as running:
        yield running
        assert running.api("runs") == {"runs": []}


@pytest.mark.parametrize("path", ["/api/v1/records", "/api/v1/acknowledgements", "/acknowledge"])
def test_no_token_no_writes(tank, server, path):
    for offered in ["", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"]:
        assert server.request("POST", path, pack(GOOD), {"Authorization": offered}).status == 401
    with serve(tank) as read_only:
        headers = {"Authorization": "Bearer "}
        assert read_only.request("POST", path, pack(GOOD), headers).status == 403
        assert read_only.api("runs") == {"runs": []}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "the record:1:0"),
        (pack(GOOD)[:-9], "damaged gzip data"),
        (GOOD | {"format": None}, "not a run record"),
        (GOOD | {"shard": 1}, "no shard 1/1"),
        (GOOD | {"run_id": "latest"}, "cannot be an id"),
        (GOOD | {"run_id": "a\nb"}, "without control characters"),
        (GOOD | {"started": "yesterday"}, '"started" must be a time'),
        (GOOD | {"labels": {"commit": 7}}, 'label "commit" must be a string'),
        (record(9, []), "check the clock"),
        (record(0, [result(), 7]), "results[1]: expected an object"),
        (record(0, [result(status="fine")]), 'unknown status "fine"'),
        (record(0, [result(status="crash", outcome="pass")]), "but the status is crash"),
        (record(0, [result(reproducer="!")]), "must be base64"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(server, body, cause):
    assert cause in server.post("records", body, status=400)["error"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/", 200),
        ("HEAD", "/zoo.html", 200),
        ("GET", "/runs.html", 200),
        ("GET", "/metrics", 200),
        ("GET", "/results.db", 404),
        ("GET", "/blobs/sha256/../../results.db", 404),
        ("GET", "/refs/../results.db", 400),
        ("GET", "/model/nothing.html", 404),
        ("GET", "/result/-1.html", 404),
        ("GET", "/api/v1/runs/nothing", 404),
        ("GET", "/api/v1/runs?limit=1e9", 400),
        ("GET", "/api/v1/changes?state=old", 400),
        ("GET", "/api/v1/changes?run=night0", 400),
        ("GET", "/api/v1/models?limit=1", 400),
        ("GET", "/api/v1/compare", 400),
        ("GET", "/api/v1/records", 405),
        ("POST", "/health", 405),
        ("PUT", "/refs/latest", 405),
    ],
)
def test_statuses(server, method, path, status):
    assert server.request(method, path).status == status


def test_health_and_compression(server):
    assert json.loads(server.text("/health"))["status"] == "ok"
    packed = server.request("GET", "/zoo.html", headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(packed.body).decode() == server.text("/zoo.html")


def test_a_bad_or_busy_address(tank, server):
    assert "HOST:PORT" in tank("serve", "--listen", "8080", status=2).stderr
    taken = server.url.removeprefix("http://")
    assert "in use" in tank("serve", "--listen", taken, status=3).stderr


def test_32_workers_at_once_lose_nothing(tank):
    def shard(index):
        results = [result(f"m{index}", f"c{case}", 'a "b"') for case in range(10)]
        return record(0, results, shard=index, shard_count=32)

    with serve(tank, "secret") as server, ThreadPoolExecutor(32) as workers:
        list(workers.map(server.send, [shard(i % 32) for i in range(64)]))
        assert server.api("runs/night0")["missing_shards"] == []
        pages = [server.api("results", limit=200, offset=offset)["results"] for offset in (0, 200)]
        assert len({(row["model"], row["case"]) for page in pages for row in page}) == 320

        metrics = server.text("/metrics")
        assert 'tank_results{target="a \\"b\\"",outcome="pass"} 320\n' in metrics
        line = r'# (HELP|TYPE) \w+ .+|\w+(\{(\w+="([^"\\]|\\.)*",?)+\})? \d+'
        assert all(re.fullmatch(line, each) for each in metrics.splitlines())


def test_records_left_in_a_folder_are_imported(tank, tmp_path):
    folder = tmp_path / "records"
    with serve(tank, options=["--import", folder]) as server:
        (folder / "a.json").write_text("not a record")
        (folder / "b.json.gz").write_bytes(pack(GOOD))
        deadline = time.monotonic() + 60
        while not server.api("runs")["runs"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_the_server_is_a_remote_and_shows_the_ir(tank, tmp_path):
    tank("gen", "embedding-bag-toy")
    tank("export", "embedding-bag-toy", tmp_path / "files")
    (artifact,) = tank.json("ls")["artifacts"]
    with serve(tank) as server:
        worker = Tank(tmp_path / "worker")
        worker("fetch", server.url)
        assert worker.json("ls")["artifacts"][0]["digest"] == artifact["digest"]

        blob = "/blobs/" + artifact["digest"].replace(":", "/")
        whole = server.request("GET", blob).body
        for wanted, status, body in [("5-", 206, whole[5:]), ("2-3", 206, whole[2:4])]:
            answer = server.request("GET", blob, headers={"Range": f"bytes={wanted}"})
            assert (answer.status, answer.body) == (status, body)
        assert server.request("GET", blob, headers={"Range": f"bytes={len(whole)}-"}).status == 416

        ir = (tmp_path / "files/model.mlir").read_text()
        assert server.text("/ir/embedding-bag-toy.mlir") == ir
        assert "func.func" in server.text("/model/embedding-bag-toy.html")
        listed = {model["name"]: model["digest"] for model in server.api("models")["models"]}
        assert (listed["embedding-bag-toy"], listed["dlrm-dot"]) == (artifact["digest"], None)
