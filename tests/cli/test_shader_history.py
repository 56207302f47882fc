"""Shaders in history: which features a night used, and what two drivers made of them."""

import html
import re
import sqlite3
from contextlib import closing

import pytest

from support import lavapipe
from support.dashboard import record, result, serve

OFFERED = ["Float16", "Int64", "CooperativeMatrixKHR"]

# Registers, spills and instructions, as RADV, NVK, Turnip and Honeykrisp name them.
NAMES = [
    ["VGPRs", "Spilled VGPRs", "Instructions"],
    ["Number of GPRs", "Spills to memory", "Instruction count"],
    ["Registers used", "STP Count", "Instruction Count"],
    ["GPRs", "Spills", "Instructions"],
]


def shader(name, *costs, features=("Shader",), names=NAMES[0]):
    statistics = dict(zip(names, costs, strict=False))
    return {"name": name, "form": "elements", "features": list(features), "statistics": statistics}


def having(*shaders, driver="Mesa 1", **keys):
    platform = {"device": "GPU", "driver": driver, "device_features": OFFERED}
    return result(**platform, shaders=list(shaders), **keys)


def words_of(server, path):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", server.text(path))).split())


@pytest.fixture
def server(tank):
    with serve(tank, "token") as running:
        yield running


def test_a_nights_shaders_reach_the_api_as_a_run_gives_them(tank, tmp_path):
    (job := tmp_path / "job.yaml").write_text(
        "{models: dlrm-toy, targets: {name: t, device: llvm}}"
    )
    tank("nightly", job, env=lavapipe("debian"))
    with serve(tank) as server:
        stored = server.api(f"results/{server.api('results')['results'][0]['id']}")
    words = "run", "dlrm-toy", "--case", stored["case"]
    [ran] = tank.json(*words, env=lavapipe("debian"))["results"]
    assert ran["shaders"] and stored["shaders"] == ran["shaders"]
    assert stored["device_features"] == ran["device_features"]


def test_a_feature_is_exercised_only_by_a_shader_that_ran(server):
    half, wide = shader("a", features=["Shader", "Float16"]), shader("b", features=["Int64"])
    compiled = {"status": "compiled", "outcome": "compiled"}
    results = [having(half, wide), having(wide, case="d"), having(half, target="u", **compiled)]
    server.send(record(0, [*results, result(target="outside")], format=2))
    assert {
        target["target"]: [(use["ran"], use["compiled"]) for use in target["features"]]
        for target in server.api("runs/latest")["coverage"]
    } == {"t": [(1, 0), (2, 0), (0, 0)], "u": [(0, 1), (0, 0), (0, 0)]}
    for page in "/index.html", "/run/night0.html":
        words = words_of(server, page)
        assert "✓ Float16 ✓ Int64 1 in no shader – CooperativeMatrixKHR" in words
        assert "none ◐ Float16 2 in no shader – Int64 – CooperativeMatrixKHR" in words


@pytest.mark.parametrize("names", NAMES, ids=lambda names: names[0])
def test_two_drivers_are_compared_shader_by_shader(server, names):
    nights = {
        -1: ("Mesa 1", [("a", 32, 0, 100), ("a", 8, 0, 10), ("b", 16, 0, 50), ("gone", 1, 1, 1)]),
        0: ("Mesa 2", [("b", 16, 0, 40), ("a", 64, 3, 120), ("a", 8, 0, 10)]),
    }
    for night, (driver, rows) in nights.items():
        shaders = [shader(*row, names=names) for row in rows]
        server.send(record(night, [having(*shaders, driver=driver, case=c) for c in "cd"]))
    [target] = server.api("compare", before="night-1", after="night0")["targets"]
    assert target["shaders"] == {
        "compared": 3,
        "changed": 2,
        "spills": {"before": 0, "after": 3, "helped": 0, "hurt": 1},
        "registers": {"before": 32, "after": 64, "helped": 0, "hurt": 1},
        "instructions": {"before": 150, "after": 160, "helped": 1, "hurt": 1},
    }
    for page in "/compare.html?before=night-1&after=night0", "/run/night0.html":
        words = words_of(server, page)
        assert "Mesa 1 → Mesa 2" in words and "2 of 3 shaders changed" in words
        assert "a elements 0 → 3 ▲ new 32 → 64 ▲ +100.0% 100 → 120 ▲ +20.0%" in words


def test_two_targets_with_one_device_are_compared_in_their_run(server):
    stable = having(shader("a", 32, 0, 100), target="a-stable")
    main = having(shader("a", 24, 0, 100), target="b-main", driver="Mesa 2")
    server.send(record(0, [stable, main]))
    words = words_of(server, "/run/night0.html")
    assert "b-main, against a-stable" in words and "32 → 24 ▼ -25.0%" in words


def test_shaders_that_repeat_are_stored_once_and_old_ones_are_pruned(tank, server):
    def count_lists():
        with closing(sqlite3.connect(tank.home / "results.db")) as connection:
            return connection.execute("SELECT count(*) FROM shader_lists").fetchone()[0]

    for night, registers in (-40, 8), (-39, 8), (-38, 16), (-1, 16), (0, 16):
        server.send(record(night, [having(shader("a", registers, features=["Int64"]))]))
    assert count_lists() == 2
    tank("gc", "--keep-logs", 30)
    assert count_lists() == 1
    assert [len(server.api(f"results/{number}")["shaders"]) for number in (1, 5)] == [0, 1]
    assert "✓ Int64" in words_of(server, "/run/night-40.html")
    server.text("/compare.html?before=night-40&after=night0")


@pytest.mark.parametrize("wrong", [{"features": "Int64"}, {"features": [1]}, {"statistics": []}])
def test_a_malformed_shader_is_refused(server, wrong):
    refusal = server.post("records", record(0, [having(shader("a") | wrong)]), status=400)
    assert "shaders[0]" in refusal["error"]
