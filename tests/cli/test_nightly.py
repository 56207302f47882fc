"""The job: producing, consuming, targets, resuming and reporting."""

import csv
import gzip
import json
import os
import re
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support import lavapipe
from support.relay import Answer, Relay
from support.stage import DRIFT, outcomes, wait_for

PASS = ("pass", "pass")
IMPATIENT = {"TANK_HTTP_RETRIES": "0"}


def blob_of(home, text):
    blobs = (Path(home) / "blobs/sha256").iterdir()
    return next(blob for blob in blobs if text in blob.read_bytes())


def damage(path):
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().swapcase())


@pytest.mark.full
def test_with_no_configuration_the_default_zoo_goes_all_the_way(tank):
    report = tank.json("nightly")
    assert {"embedding-bag-toy", "dlrm-dot", "minilm-l12"} <= set(outcomes(report))
    assert set(outcomes(report).values()) == {PASS}
    assert (tank.home / "remote/refs/latest").exists()
    assert "minilm-l12" in (tank.home / "report/index.html").read_text()
    again = tank("nightly")
    assert "Generating" not in again.stderr
    assert "report/index.html" in again.stdout


def test_a_model_that_cannot_be_downloaded_is_infra_and_the_others_run(stage):
    target = {"name": "lavapipe", "device": "llvmpipe", "environment": lavapipe("debian")}
    stage.configure(models=["minilm-l12", "embedding-bag-toy"], targets=[target], repeat=2)

    with Relay(lambda request: Answer(503)) as hub:
        offline = {"HF_ENDPOINT": hub.url, "XDG_CACHE_HOME": str(stage.folder), **IMPATIENT}
        report = stage.night("--html", stage.folder / "site", env=offline, status=3)
    assert outcomes(report) == {"embedding-bag-toy": PASS, "minilm-l12": ("infra", "infra")}
    assert len(report["results"][0]["samples_ms"]) == 2
    assert list(stage.published()) == ["embedding-bag-toy"]
    assert "embedding-bag-toy" in (stage.folder / "site/index.html").read_text()


def test_a_spec_is_generated_again_only_when_it_changes(stage):
    spec = stage.folder / "mine.yaml"
    stage.configure(models=["mine.yaml"], targets=[{"name": "cpu", "device": "llvmpipe"}])

    def night(rows):
        spec.write_text(f"family: embedding-bag\nrows: {rows}\ndim: 3\n")
        return "Generating mine" in stage.tank("nightly", stage.config).stderr

    assert [night(10), night(10), night(11)] == [True, False, True]
    stage.tank("rm", "mine")
    assert night(11)


def test_latest_moves_only_after_a_good_night(stage):
    stage.night()
    good = stage.published()
    assert list(good) == ["m_a", "m_b"]

    stage.add("m_a", values=(3, 4))
    stage.direct(m_b=DRIFT)
    report = stage.night(status=1)
    assert outcomes(report) == {"m_a": PASS, "m_b": ("failure", "mismatch")}
    assert stage.published() == good
    assert stage.published(report["started"][:10])["m_a"] != good["m_a"]

    stage.direct(m_b="")
    stage.night("--mode", "produce")
    assert stage.published()["m_a"] != good["m_a"]


def test_a_missing_device_is_never_made_up_for(stage):
    stage.configure(targets=[{"name": "h100", "device": "H100", "environment": lavapipe("debian")}])
    report = stage.night(status=3)
    assert set(outcomes(report).values()) == {("infra", "infra")}
    assert "H100" in report["results"][0]["message"]
    assert stage.published() == {}


def test_a_remote_that_is_down_does_not_stop_the_checks(stage):
    with Relay(lambda request: Answer(503)) as registry:
        stage.configure(remote=f"oci://127.0.0.1:{registry.port}/tank", plain_http=True)
        done = stage.tank("nightly", stage.config, "--json", status=3, env=IMPATIENT)
    assert "publishing to" in done.stderr
    assert outcomes(json.loads(done.stdout)) == {"m_a": PASS, "m_b": PASS}


def test_a_worker_fetches_only_its_selection_and_mends_damage(stage, worker):
    stage.night()
    stage.configure(mode="consume", models="m_b")
    assert outcomes(stage.night(tank=worker)) == {"m_b": PASS}
    assert [entry["name"] for entry in worker.json("ls")["artifacts"]] == ["m_b"]

    blob = blob_of(worker.home, b"func.func @m_b")
    damage(blob)
    assert outcomes(stage.night(tank=worker)) == {"m_b": PASS}

    damage(blob)
    damage(stage.remote / "blobs/sha256" / blob.name)
    report = stage.night(tank=worker, status=1)
    assert outcomes(report) == {"m_b": ("infra", "infra")}
    assert blob.name in report["results"][0]["message"]


def test_models_run_while_others_are_fetched(stage, worker):
    stage.add("m_b", values=range(5000))
    stage.night()
    stage.events()
    slow = blob_of(stage.remote, b"tensor<5000xf32>").name

    def withhold(request):
        if slow in request.path:
            wait_for((stage.folder / "log").exists, seconds=60)
        return Answer(body=(stage.remote / request.path[1:]).read_bytes())

    with Relay(withhold) as server:
        stage.configure(mode="consume", remote=server.url)
        report = stage.night(tank=worker, env=IMPATIENT)
    assert outcomes(report) == {"m_a": PASS, "m_b": PASS}


def test_a_crash_or_a_hang_costs_only_its_own_result(stage):
    stage.add("m_c")
    stage.direct(m_a="echo 'last <words>'; kill -SEGV $$", m_b="sleep 600")
    targets = [stage.target(models="m_[ac]"), stage.target("slow", models="m_b", timeout=1)]
    stage.configure(targets=targets, reports={"records": "records"})
    assert outcomes(stage.night(status=1)) == {
        "m_a": ("failure", "crash"),
        "m_b": ("failure", "timeout"),
        "m_c": PASS,
    }
    (record,) = (stage.folder / "records").iterdir()
    assert b"last <words>" in gzip.decompress(record.read_bytes())


def test_devices_run_side_by_side_and_each_one_model_at_a_time(stage):
    meet = 'cd "$stage"; touch $device; until [ -e one ] && [ -e two ]; do sleep .01; done'
    stage.direct(m_a=meet, m_b="sleep .1")
    targets = [stage.target("one"), stage.target("two"), stage.target("also", device="one")]
    stage.configure(targets=targets, timeout=60)
    assert stage.night()["counts"]["pass"] == 6
    events = stage.events()
    assert [event for event, _, device in events if device == "one"] == ["start", "end"] * 4


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_killed_job_leaves_nothing_running_and_resumes(stage, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    stage.tank.env["TMPDIR"] = str(scratch)
    runner = stage.kill_at("m_b")
    wait_for(lambda: is_gone(runner) and not any(scratch.iterdir()))
    assert stage.started() == ["m_a", "m_b"]
    assert outcomes(stage.night()) == {"m_a": PASS, "m_b": PASS}
    assert stage.started() == ["m_b"]
    stage.night()
    assert stage.started() == ["m_a", "m_b"]


@pytest.mark.parametrize("change", ["--restart", "--label=commit=2", "build"])
def test_an_old_result_does_not_stand_for_something_new(stage, change):
    stage.configure(targets=[stage.target(version_command=["cat", str(stage.folder / "build")])])
    (stage.folder / "build").write_text("1")
    stage.kill_at("m_b")
    stage.events()
    if change == "build":
        (stage.folder / "build").write_text("2")
        stage.night()
    else:
        stage.night(change)
    assert stage.started() == ["m_a", "m_b"]


def test_settings_are_recorded_and_the_command_reproduces_the_result(stage, worker):
    stage.direct(m_a=f'[ "$MOOD" != "it\'s bad; *" ] || {DRIFT}')
    stage.configure(
        targets=[stage.target(environment={"MOOD": "it's bad; *"}, atol=0.25, timeout=90)]
    )
    report = stage.night("--label", "commit=1f0c", "--run-id", "night 1", status=1)
    assert (report["run_id"], report["labels"]) == ("night 1", {"commit": "1f0c"})
    result = report["results"][0]
    assert (result["tolerance"], result["timeout"]) == ("atol 0.25", "90 s")
    assert result["host"] == os.uname().nodename
    assert result["artifact"] == stage.published(report["started"][:10])["m_a"]

    env = worker.env
    again = subprocess.run(result["command"], shell=True, env=env, capture_output=True, text=True)
    assert again.returncode == 1 and result["message"] in again.stdout

    stage.configure(targets=[stage.target(environment={"MOOD": "it's bad; *"}, atol=0.5)])
    stage.night()


def test_a_target_that_checks_kernels_says_so_in_its_facts_and_its_command(stage):
    plain = {"name": "plain", "device": "llvmpipe"}
    targets = [plain, plain | {"name": "strict", "check": "kernels"}]
    stage.configure(models="m_a", targets=targets, repeat=0)
    results = stage.night()["results"]
    assert [r["check"] for r in results] == [None, "kernels"]
    assert ["--check=kernels" in r["command"] for r in results] == [False, True]
    [bound] = results[0]["bounds"]
    assert bound == stage.tank.json("run", "m_a")["results"][0]["bounds"][0]


def test_reports_are_written_on_a_bad_night_too(stage):
    stage.direct(m_b=DRIFT)
    stage.configure(reports={"markdown": "r.md", "csv": "r.csv", "json": "r.json"})
    done = stage.tank("nightly", stage.config, "--junit", stage.folder / "r.xml", status=1)
    assert "is 2.5, but the golden is 2" in done.stdout and "tank run m_b@sha256:" in done.stdout
    cases = xml.parse(stage.folder / "r.xml").findall(".//testcase")
    assert [case.find("failure") is not None for case in cases] == [False, True]
    assert "mismatch" in (stage.folder / "r.md").read_text()
    rows = csv.DictReader((stage.folder / "r.csv").read_text("utf-8-sig").splitlines())
    assert [row["status"] for row in rows] == ["pass", "mismatch"]
    assert json.loads((stage.folder / "r.json").read_text())["verdict"] == "failed"


def test_the_webhook_hears_of_new_regressions_only_and_not_of_pre_merge_runs(stage):
    with Relay(lambda request: Answer(204)) as chat:
        stage.configure(webhook=f"{chat.url}/hook")
        stage.night()
        published = stage.published()
        assert "no run" in stage.tank("nightly", stage.config, "--baseline=x", status=2).stderr
        stage.direct(m_b=DRIFT)
        before_merge = stage.night("--baseline", "latest", status=1)
        assert [change["kind"] for change in before_merge["changes"]] == ["broke"]
        assert chat.requests == [] and before_merge["snapshot"] is None
        stage.night(status=1)
        stage.night(status=1)
    (heard,) = chat.requests
    assert [change["model"] for change in json.loads(heard.body)["regressions"]] == ["m_b"]
    assert stage.published() == published


def test_a_webhook_for_google_chat_or_teams_has_only_what_they_take(stage):
    stage.night()
    with Relay(lambda request: Answer(204)) as chat:
        for form, broken in ("text", {"m_b": DRIFT}), ("teams", {"m_a": DRIFT, "m_b": DRIFT}):
            stage.configure(webhook=chat.url, webhook_format=form)
            stage.direct(**broken)
            stage.night(status=1)
    text, message = (json.loads(request.body) for request in chat.requests)
    assert list(text) == ["text"] and "broke: m_b" in text["text"]
    (card,) = message["attachments"]
    assert card["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert "broke: m_a" in card["content"]["body"][1]["inlines"][0]["text"]


def test_a_webhooks_refusal_does_not_show_its_path(stage):
    with Relay(lambda request: Answer(404, body=b'{"error": "no /hook/s3cr3t"}')) as chat:
        stage.configure(webhook=f"{chat.url}/hook/s3cr3t")
        stage.night()
        stage.direct(m_b=DRIFT)
        done = stage.tank("nightly", stage.config, status=1)
    assert "HTTP 404" in done.stdout + done.stderr and "s3cr3t" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: m_a", 'nightly.yaml:1: .*"targets"'),
        ("targets: []", "nightly.yaml:1: targets must list"),
        ("targets:\n- name: a", "nightly.yaml:2: a target must name its device"),
        ("targets:\n- {name: a, device: '*'}", "must name its device"),
        ("targets:\n- name: a\n  devise: x", 'nightly.yaml:3: .*did you mean "device"'),
        ("targets:\n- {name: a, device: x, backend: iree-gpu}", 'did you mean "iree-cpu"'),
        ("targets:\n- {name: a, device: x}\n- {name: a, device: y}", 'line 2 is called "a" too'),
        (
            "targets:\n- {name: a, device: x, backend: command, run_command: 'r {output}'}",
            'mean "outputs"',
        ),
        ("targets:\n- {name: a, device: x, check: kernel}", 'did you mean "kernels"'),
        (
            "targets:\n- name: a\n  device: x\n  backend: iree-cpu\n  check: kernels",
            "nightly.yaml:5: only the vulkan back end can check kernels",
        ),
        ("targets:\n- {name: a, device: x, atol: -1}", "nightly.yaml:2: atol"),
        ("models: [m_a, m_z*]\ntargets: {name: a, device: x}", 'no model matches "m_z\\*"'),
        ("models: m_a\ntargets: {name: a, device: x, models: m_b}", "target a: no model matches"),
        ("models: m_*\ntargets: {name: a, device: x, models: m_b}", "no target runs m_a"),
        ("mode: consume\ntargets: {name: a, device: x}", "latest"),
        ("expectations: no.yaml\ntargets: {name: a, device: x}", "nightly.yaml:1: .*no.yaml"),
    ],
)
def test_a_wrong_configuration_is_refused_with_its_cause(stage, text, message):
    stage.config.write_text(text)
    done = stage.tank("nightly", stage.config, status=2)
    assert re.search(message, done.stderr), done.stderr
