"""Ways in which a run could be green without having earned it."""

import itertools
import json
import os
import resource
import xml.etree.ElementTree as xml

import pytest

from support import Tank, lavapipe
from support.dashboard import pack, record, result, serve
from support.faults import LAYER, WRONG_SQRT
from support.models import add_roots
from support.stage import DRIFT, outcomes

FICKLE_IREE = """#!/bin/sh
for word; do case $word in --input=@*) from=${word#*@};; --output=@*) to=${word#*@};; esac; done
[ -z "$to" ] || exec cp "$from" "$to"
echo "# --device=vulkan://0"
if mkdir "$0.asked" 2>/dev/null; then echo "name: H100"; else echo "name: llvmpipe"; fi
"""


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
    """It is killed at its limit of processor time, with a teraflop of goldens still to compute."""
    sizes = "hidden_size: 256, num_attention_heads: 4, intermediate_size: 4096"
    config = f"{{vocab_size: 99, num_hidden_layers: 24, {sizes}}}"
    (stage.folder / "big.yaml").write_text(
        f"{{family: bert, config: {config}, cases: {{name: c, batch: 64, length: 128}}}}"
    )
    stage.expect("- {model: big, status: fail, reason: Its sums are off.}")
    stage.configure(models="big.yaml", expectations="known.yaml")
    done = stage.tank(
        "nightly",
        stage.config,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (2, 2)),
        status=1,
    )
    assert "generating big: killed by signal" in done.stderr
    stage.tank("report", "--check", status=3)


def test_an_entry_for_wrong_outputs_does_not_excuse_a_wrong_kernel(stage):
    """The outputs' tolerance is so wide that only the kernel check can see the fault."""
    add_roots(stage.tank, stage.folder)
    target = {"name": "t", "device": "llvmpipe", "environment": WRONG_SQRT, "atol": 1000}
    stage.expect("- {model: roots, status: mismatch, reason: From before}\n")
    stage.configure(
        models="roots", targets=[target | {"check": "kernels"}], expectations="known.yaml"
    )
    [found] = stage.night(status=1)["results"]
    assert "not for a failed kernel check" in found["reason"] and "zeros" in found["warning"]
    [added] = stage.tank.json("expect", stage.folder / "known.yaml")["added"]
    assert added["kernel"] == found["kernel_check"]["culprit"] is not None
    stage.night()


def test_no_expectation_excuses_a_target_that_did_not_open(stage):
    hang = stage.target(version_command="sleep 600", timeout=0.05)
    stage.expect("- {target: gpu, flaky: true, reason: It loses the device now and then.}")
    stage.configure(targets=[hang], expectations="known.yaml")
    assert set(outcomes(stage.night(status=3)).values()) == {("infra", "infra")}
    assert stage.published() == {}


def test_a_device_that_takes_the_place_of_another_during_the_night_is_infra(stage):
    """This IREE's first device is a GPU when the job begins, and lavapipe from then on."""
    stage.script("iree-compile", '#!/bin/sh\n[ $# = 1 ] || cp "$1" "$3"\n')
    stage.script("iree-run-module", FICKLE_IREE)
    target = {"name": "gpu", "backend": "iree-vulkan", "device": 0, "tools": str(stage.folder)}
    stage.configure(targets=[target], repeat=0)
    report = stage.night(status=3)
    assert set(outcomes(report).values()) == {("infra", "infra")}
    assert "was H100 when the job began, and is now llvmpipe" in report["results"][0]["message"]


def test_a_job_that_skips_everything_does_not_pass(stage):
    stage.expect("- {target: gpu, skip: true, reason: It hangs.}")
    report = stage.night("--junit", stage.folder / "r.xml", status=3)
    assert report["verdict"] == "incomplete" and "nothing ran" in report["error"]
    assert xml.parse(stage.folder / "r.xml").find("testsuite").get("errors") == "1"
    stage.tank("report", "--check", status=3)
    stage.night("--shard", "0/2", status=3)

    stage.expect("- {model: m_a, skip: true, reason: It hangs.}")
    for shard in "0/2", "1/2":
        stage.night("--shard", shard, "--run-id", "half")
    stage.tank("report", "--check", "--run-id", "half")


def test_a_job_that_does_not_end_leaves_no_earlier_report(stage):
    reports = {"junit": "r.xml", "markdown": "r.md", "csv": "r.csv", "json": "r.json"}
    stage.configure(reports=reports)
    stage.night()
    assert len(list(stage.folder.glob("r.*"))) == 4
    stage.configure(reports=reports, mode="consume", tag="absent")
    stage.night(status=2)
    assert list(stage.folder.glob("r.*")) == []


@pytest.mark.parametrize(
    "claim",
    [
        {"status": "infra", "outcome": "known-failure"},
        {"status": "infra", "outcome": "known-flake"},
        {"status": None, "outcome": "known-failure"},
        {"kernel_check": {"dispatches": 2, "culprit": "norm"}},
    ],
)
def test_a_record_that_contradicts_itself_is_refused(tank, tmp_path, claim):
    (path := tmp_path / "r.json").write_text(json.dumps(record(0, [result() | claim])))
    assert "results[0]: the " in tank("report", "--import", path, "--check", status=2).stderr


def test_a_failure_is_not_dropped_as_a_repeat_of_a_pass(tank, tmp_path):
    for status, exit_status in ("pass", 0), ("pass", 0), ("crash", 2):
        (path := tmp_path / "r.json").write_text(json.dumps(record(0, [result(status=status)])))
        tank("report", "--import", path, "--check", status=exit_status)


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


def shard_of(index, split, models=None):
    """`split` gives the models of each shard, a letter each."""
    plan = [{"model": m, "target": "t", "shard": i} for i, part in enumerate(split) for m in part]
    results = [result(model) for model in (split[index] if models is None else models)]
    return record(0, results, shard=index, shard_count=2, assignments=plan)


@pytest.mark.parametrize(
    "shards",
    [
        [shard_of(0, ["a", "b"]), shard_of(1, ["ac", "b"])],
        [shard_of(0, [], "a"), shard_of(1, ["ac", "b"])],
        [shard_of(0, ["a", "b"]), shard_of(1, ["a", "b"], "")],
    ],
)
def test_no_order_of_arrival_hides_a_model_that_never_ran(tmp_path, shards):
    for index, (first, second) in enumerate(itertools.permutations(shards)):
        tank = Tank(tmp_path / str(index))
        for name, each in ("1.json", first), ("2.json", second):
            (tmp_path / name).write_text(json.dumps(each))
        imports = [f"--import={tmp_path}/{name}" for name in ("1.json", "2.json")]
        report = tank.json("report", *imports, status=2)
        assert report["verdict"] == "incomplete" and "split" in report["error"]
