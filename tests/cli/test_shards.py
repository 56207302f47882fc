"""A run spread over machines, and the recipes that spread it."""

import re
import subprocess

import pytest
import yaml

from support import BINARY, ROOT, Tank, lavapipe, program
from support.dashboard import serve
from support.relay import Answer, Relay, forward
from support.slurm import slurm
from support.stage import outcomes

RECIPES = ROOT / "nightly/recipes"
TOKEN = {"TANK_SERVER_TOKEN": "t0ken"}
MODELS = ["m_a", "m_b", "m_c", "m_d", "m_e"]


@pytest.fixture
def published(stage):
    """Five models on the remote, for consumers."""
    stage.add(*MODELS[2:])
    stage.night()
    stage.events()
    stage.configure(mode="consume")
    return stage


def shell(tank, line, folder, **env):
    """Runs a recipe's own line, with `tank` on the PATH."""
    env = tank.env | env
    return subprocess.run(line, shell=isinstance(line, str), cwd=folder, env=env).returncode


def test_shards_run_each_model_once_from_one_snapshot_and_finish_together(published, tmp_path):
    stage = published
    pinned = stage.tank("nightly", stage.config, "--pin").stdout.strip()
    before = stage.published()
    stage.add("m_late")
    stage.tank("push", stage.remote)

    stage.configure(estimates={"*": 10, "m_c": 40})
    reports = [
        stage.night("--shard", f"{i}/2", "--snapshot", pinned, tank=Tank(tmp_path / str(i)))
        for i in range(2)
    ]
    assert [list(outcomes(report)) for report in reports] == [["m_c"], ["m_a", "m_b", "m_d", "m_e"]]
    assert stage.started() == list(before)
    assert len({(report["run_id"], report["snapshot"]) for report in reports}) == 1
    assert stage.night("--shard", "7/8", "--snapshot", pinned)["results"] == []


def test_no_shard_moves_latest(stage):
    for shard in "0/2", "1/2", "0/1":
        stage.night("--shard", shard)
    assert stage.started() == ["m_a", "m_a", "m_b", "m_b"]
    assert stage.published() == {}


@pytest.mark.parametrize(
    "shard", ["2/2", "1", "-1/2", "0/0", "0/2x", "/2", "0/99999999999999999999"]
)
def test_a_wrong_shard_is_refused(tank, shard):
    assert "write I/N" in tank("nightly", f"--shard={shard}", status=2).stderr


def test_a_server_gathers_shards_and_a_worker_keeps_its_record_while_it_is_down(
    published, tmp_path
):
    stage, worker = published, Tank(tmp_path / "worker", {**TOKEN, "TANK_HTTP_RETRIES": "0"})
    with serve(Tank(tmp_path / "hub"), *TOKEN.values()) as server, Relay(None) as relay:
        stage.configure(mode="consume", server=relay.url)
        tokenless = stage.tank("nightly", stage.config, env={"TANK_SERVER_TOKEN": ""}, status=2)
        assert "TANK_SERVER_TOKEN" in tokenless.stderr

        relay.script = lambda request: Answer(503)
        stage.night("--run-id", "r", "--shard", "0/3", tank=worker, status=3)
        relay.script = lambda request: forward(request, int(server.url.rsplit(":", 1)[1]))
        stage.night("--run-id", "r", "--shard", "2/3", tank=worker)
        run = server.api("runs/r")
        assert (run["verdict"], run["missing_shards"]) == ("incomplete", [1])
        stage.night("--run-id", "r", "--shard", "1/3", tank=worker)
        run = server.api("runs/r")
    assert (run["verdict"], run["counts"]["pass"]) == ("passed", 5)


def test_the_example_configuration_is_sound(published, tmp_path):
    text = (RECIPES / "nightly.yaml").read_text()
    (tmp_path / "nightly.yaml").write_text(re.sub("s3://.*", str(published.remote), text))
    (tmp_path / "known.yaml").write_text((RECIPES / "known.yaml").read_text())
    published.tank("nightly", tmp_path / "nightly.yaml", "--pin")


def test_the_cron_and_systemd_recipes(published, tmp_path):
    stage = published
    line = (RECIPES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[-1]
    assert shell(stage.tank, line, tmp_path, HOME=str(stage.folder)) == 0
    assert "5 passed" in (stage.folder / "nightly.log").read_text()

    for unit in RECIPES.glob("tank-nightly.*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("=tank nightly", f"={BINARY} n"))
    verify = [program("systemd-analyze"), "verify", tmp_path / "tank-nightly.timer"]
    done = subprocess.run(verify, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("base", ["", "main"])
def test_the_github_recipe(published, worker, tmp_path, base):
    stage, jobs = published, yaml.safe_load((RECIPES / "github-actions.yaml").read_text())["jobs"]
    output, summary = tmp_path / "output", tmp_path / "summary"
    assert shell(worker, jobs["pin"]["steps"][1]["run"], stage.folder, GITHUB_OUTPUT=output) == 0
    env = {"GITHUB_RUN_ID": "7", "GITHUB_SHA": "1f0c", "GITHUB_BASE_REF": base}
    env |= {"GITHUB_STEP_SUMMARY": summary, "SNAPSHOT": output.read_text().split("=")[1].strip()}
    for i in jobs["shard"]["strategy"]["matrix"]["shard"]:
        assert (
            shell(worker, jobs["shard"]["steps"][1]["run"], stage.folder, SHARD=f"{i}/4", **env)
            == 0
        )
    assert stage.started() == MODELS and summary.read_text()
    run = worker.json("report", "--run-id", "github-7", "--check")
    assert (run["labels"], bool(run["baseline"])) == ({"commit": "1f0c"}, bool(base))


def test_the_kubernetes_recipe(published, worker):
    stage, text = published, (RECIPES / "kubernetes.yaml").read_text()
    snapshot = stage.tank("nightly", stage.config, "--pin").stdout.strip()
    for name, value in {"SNAPSHOT": snapshot, "RUN_ID": "r", "SHARDS": "2"}.items():
        text = text.replace(f"${{{name}}}", value)
    job = yaml.safe_load(text.replace("/etc/tank", str(stage.folder)))["spec"]
    (container,) = job["template"]["spec"]["containers"]
    for i in range(job["completions"]):
        worker(
            *(word.replace("$(JOB_COMPLETION_INDEX)", str(i)) for word in container["command"][1:])
        )
    assert stage.started() == MODELS
    worker("report", "--run-id", "r", "--check")


@pytest.mark.full
def test_the_slurm_recipe_with_s3_and_one_server(tank, seaweed, tmp_path, tmp_path_factory):
    remote, config = seaweed.remote(), tmp_path / "the team's $job.yaml"
    tank("gen", "embedding-bag-[mst]*", "dlrm-toy", "bert-tiny")
    remote.run(tank, "push")
    cases = sum(len(tank.json("show", e["name"])["cases"]) for e in tank.json("ls")["artifacts"])
    target = {"name": "lavapipe", "device": "llvmpipe", "environment": lavapipe("debian")}
    node = Tank(tmp_path / "node", {**remote.env, **TOKEN})

    with (
        slurm(tmp_path_factory.mktemp("slurm")) as cluster,
        serve(Tank(tmp_path / "hub"), *TOKEN.values()) as server,
    ):
        settings = {"remote": remote.location, "server": server.url, "targets": [target]}
        config.write_text(yaml.safe_dump(settings))
        submit = [RECIPES / "slurm.sh", config, "3"]
        assert shell(node, submit, tmp_path, TANK_RUN_ID="whole", **cluster) == 0
        run = server.api("runs/whole")
        assert (run["verdict"], run["counts"]["pass"]) == ("passed", cases)

        assert shell(node, [*submit, "--array=0,2"], tmp_path, TANK_RUN_ID="short", **cluster) == 0
        run = server.api("runs/short")
        assert (run["verdict"], run["missing_shards"]) == ("incomplete", [1])

        config.write_text(yaml.safe_dump({**settings, "targets": [{**target, "device": "H100"}]}))
        assert shell(node, submit, tmp_path, **cluster) != 0
