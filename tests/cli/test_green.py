"""Ways in which a run could be green without having earned it."""

import os
import resource

from support import Tank, lavapipe
from support.dashboard import pack, record, result, serve
from support.faults import LAYER
from support.stage import DRIFT, outcomes


def test_a_cached_compilation_never_stands_in_for_other_flags(stage):
    """Each flag is the file that the compiled model returns."""
    right, wrong, chosen = (stage.folder / f"{name}.npy" for name in ("x", "wrong", "chosen"))
    compiler = stage.script("compiler", '#!/bin/sh\ncp "${1#@}" "$2"\n')

    def status(flag):
        commands = [
            f"--compile-command=sh -c '{compiler} {{flags}} {{compiled}}'",
            "--run-command=cp {compiled} {outputs}",
            "--version-command=true",
        ]
        run = stage.tank.json("run", "m_a", "--backend=command", *commands, flag, status=None)
        return run["results"][0]["status"]

    assert [status(f"--flag={path}") for path in (right, wrong)] == ["pass", "mismatch"]
    for source, expected in (right, "pass"), (wrong, "mismatch"):
        chosen.write_bytes(source.read_bytes())
        os.utime(chosen, (1, 1))
        assert status(f"--flag=@{chosen}") == expected


def test_a_driver_that_is_right_only_once_fails(tank):
    tank("gen", "embedding-bag-toy")
    run = ["run", "embedding-bag-toy", "--case", "classic"]
    env = {**LAYER, "FAULT_AFTER": str(tank.json(*run)["results"][0]["dispatches"])}
    tank(*run, "--repeat", 0, env=env)
    [found] = tank.json(*run, env=env, status=1)["results"]
    assert found["status"] == "mismatch" and "in a timed one" in found["message"]
    assert tank.json("triage", *run[1:], env=env, status=1)["verdict"] != "healthy"


def test_an_index_never_lands_on_lavapipe(stage):
    """When a GPU's driver fails to load, the devices after it move up."""
    stage.configure(targets=[{"name": "gpu", "device": 0, "environment": lavapipe("debian")}])
    report = stage.night(status=3)
    assert set(outcomes(report).values()) == {("infra", "infra")}
    assert "by name" in report["results"][0]["message"]


def test_a_model_that_never_ran_is_not_promoted(stage):
    stage.expect("- {model: m_a, skip: true, reason: It hangs.}")
    stage.night()
    assert list(stage.published()) == ["m_b"]


def test_no_expectation_excuses_the_generator(stage):
    """It is killed when it writes its table."""
    (stage.folder / "big.yaml").write_text("{family: embedding, rows: 100000, dim: 16}")
    stage.expect("- {model: big, status: fail, reason: Its sums are off.}")
    stage.configure(models="big.yaml", expectations="known.yaml")
    done = stage.tank(
        "nightly",
        stage.config,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20)),
        status=1,
    )
    assert "generating big: killed by signal" in done.stderr


def test_a_run_before_a_merge_resumes_only_by_its_id(stage):
    """The next such run is of another change, whose compiler may give the same version."""
    stage.night()
    stage.kill_at("m_b", "--baseline", "latest")
    stage.direct(m_a=DRIFT)
    assert outcomes(stage.night("--baseline", "latest", status=1))["m_a"][1] == "mismatch"


def test_check_judges_the_run_that_was_imported(tank, tmp_path):
    (tmp_path / "night.json.gz").write_bytes(pack(record(-1, [result()])))
    (tmp_path / "pr.json.gz").write_bytes(
        pack(record(0, [result(status="mismatch")], baseline="latest"))
    )
    tank("report", "--import", tmp_path / "night.json.gz", "--check")
    tank("report", "--import", tmp_path / "pr.json.gz", "--check", status=1)


def test_shards_that_split_the_models_differently_do_not_pass(tmp_path):
    def shard(index, order):
        plan = [{"model": model, "target": "t", "shard": i} for i, model in enumerate(order)]
        return record(0, [result(order[index])], shard=index, shard_count=2, assignments=plan)

    with serve(Tank(tmp_path), "token") as server:
        server.send(shard(0, "ab"))
        assert "lacks b on t" in server.post("records", shard(1, "ac"), status=409)["error"]
        assert server.api("runs/night0")["verdict"] == "incomplete"
