"""Names, reasons and logs full of markup, from a real failure to each place that shows them."""

import csv
import json
import re
import shutil
import subprocess
from collections import OrderedDict
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
import torch
import yaml
from markdown_it import MarkdownIt

import tank_zoo
from support import BINARY, ROOT, Tank
from support.browser import chromium
from support.faults import WRONG_SQRT, build_standalone
from support.models import add_roots

NAME = "=1+1 <img src=x>]]> \"'$(touch gotcha)`touch gotcha` */ %s%n {a,b} | *é* ../../x"
TEXT = f"{NAME}\n#error out\r\x1b[2J\x9b2J\x07 ??/\n\\"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def shown(tank, *words, status=0, **env):
    """What a terminal is sent, which must be UTF-8 without control characters."""
    done = subprocess.run([BINARY, *words], env=tank.env | env, capture_output=True)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode == status and not CONTROL.search(text), text
    return text


def rendered(markdown):
    html = MarkdownIt("commonmark", {"xhtmlOut": True}).enable("table").render(markdown)
    page = ElementTree.fromstring(f"<page>{CONTROL.sub('', html)}</page>")
    assert not {"img", "em", "a"} & {element.tag for element in page.iter()}
    return "".join(page.itertext())


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A job in which an op called TEXT is wrong, and a runner crashes with TEXT in its log."""
    folder = tmp_path_factory.mktemp("night")
    tank = Tank(folder / "tank")
    add_roots(tank, folder, TEXT)
    (folder / "log").write_bytes(TEXT.encode() + b"\xff\x00")
    crash = ["sh", "-c", 'cat "$0"; exit 1', str(folder / "log"), "{outputs}"]
    loud = {"backend": "command", "device": NAME, "run_command": crash}
    targets = [
        {"name": NAME, "device": "llvmpipe", "environment": WRONG_SQRT | {"NOTE": NAME}},
        {"name": "known", **loud},
        {"name": "loud", **loud},
    ]
    job = {"models": "roots", "targets": targets, "expectations": "known.yaml"}
    (folder / "job.yaml").write_text(json.dumps(job))
    known = [{"target": "known", "status": "crash", "reason": TEXT}]
    (folder / "known.yaml").write_text(yaml.safe_dump(known))
    reports = [f"--{kind}={folder / kind}" for kind in ("junit", "csv", "markdown", "html")]
    words = "nightly", folder / "job.yaml", "--label", f"note={TEXT}", "--run-id", NAME, *reports
    assert "2 failed, 1 known to fail" in (printed := shown(tank, *words, status=1)), printed
    return tank, folder


def test_in_the_terminal(night):
    tank, _ = night
    report = shown(tank, "report")
    assert f"The first wrong kernel is {NAME}" in report and f"on {NAME}" in report
    assert NAME in shown(tank, "run", "roots", "--profile")
    assert NAME in shown(tank, "show", TEXT.encode() + b"\x9b", status=2)


def test_in_junit_csv_and_markdown(night):
    _, folder = night
    cases = {x.get("classname"): x for x in ElementTree.parse(folder / "junit").iter("testcase")}
    assert NAME in cases[f"{NAME}.roots"].find("failure").text
    assert NAME in cases["known.roots"].find("skipped").get("message")
    assert NAME in cases["loud.roots"].find("system-err").text
    with open(folder / "csv", newline="") as file:
        rows = {row["target"]: row for row in csv.DictReader(file)}
    assert rows["known"]["reason"] == f"'{TEXT}"
    assert not [cell for row in rows.values() for cell in row.values() if cell.startswith("=")]
    assert rendered((folder / "markdown").read_text()).count(NAME) >= 5


def test_in_a_browser(night):
    _, folder = night
    with chromium() as browser:
        page = browser.new_page()
        paths = set((folder / "html").rglob("*.html")) - {folder / "html/zoo.html"}
        assert len(paths) >= 7
        for path in paths:
            page.goto(path.as_uri(), timeout=120_000)
            assert page.locator("img").count() == 0
            assert NAME in page.text_content("main")


def test_in_the_command_that_reproduces_it_and_in_known_failures(night):
    tank, folder = night
    for result in tank.json("report")["results"]:
        line = f"{result['command']} --json"
        done = subprocess.run(["bash", "-c", line], env=tank.env, cwd=folder, capture_output=True)
        (again,) = json.loads(done.stdout)["results"]
        assert (again["status"], again["device"]) == (result["status"], result["device"])
    assert not (folder / "gotcha").exists()

    assert "<img src=x>" in shown(tank, "expect", folder / "known.yaml", "--reason", TEXT)
    entries = yaml.safe_load((folder / "known.yaml").read_text())
    assert [entry["reason"] for entry in entries] == [TEXT] * 3
    assert tank.json("expect", folder / "known.yaml") == {"removed": [], "added": []}


def test_in_a_reproducer(night, worker, tmp_path):
    tank, _ = night
    bug = tmp_path / "bug"
    assert NAME in shown(tank, "triage", "roots", "--reproducer", bug, status=1, **WRONG_SQRT)
    assert NAME in rendered((bug / "README.md").read_text())
    assert subprocess.run([build_standalone(bug)], env=tank.env | WRONG_SQRT).returncode == 1
    assert not re.search("^#error", (bug / "shader_0.comp").read_text(), re.MULTILINE)
    worker("import", bug, "--name", "bug")
    assert worker.json("triage", "bug", env=WRONG_SQRT, status=1)["culprit"]["name"] == TEXT


def test_the_name_of_a_case_is_no_path(tank, tmp_path, monkeypatch):
    folder, names = tmp_path / "folder", ["../../escaped", NAME]
    add_roots(tank, tmp_path)
    tank("export", "roots", folder)
    outline = json.loads((folder / "artifact.json").read_text())
    outline["cases"] = [outline["cases"][0] | {"name": name} for name in names]
    (folder / "artifact.json").write_text(json.dumps(outline))
    for name in names:
        escaped = re.sub(r"^\.", "%2E", quote(name, safe=""))
        shutil.copytree(folder / "cases/sample", folder / "cases" / escaped)
    tank("import", folder)

    out = tmp_path / "a/b/c/out"
    tank("export", "roots", out / "export")
    assert [
        r["case"] for r in tank.json("run", "roots", "--dump", out / "dump")["results"]
    ] == names
    assert len(list(out.glob("dump/*/plan.txt"))) == 2
    tank("triage", "roots", "--reproducer", out / "bug", env=WRONG_SQRT, status=1)
    assert list(tmp_path.rglob("escaped")) == list(tmp_path.rglob("x")) == []

    monkeypatch.setenv("TANK_HOME", str(tank.home))
    monkeypatch.setenv("TANK_BINARY", str(BINARY))
    assert len(tank_zoo.load("roots", NAME).inputs) == 1


def test_in_the_ir_of_a_spec_it_is_refused(tank, tmp_path):
    spec = {"family": "embedding-collection", "tables": [{"name": TEXT, "rows": 3, "dim": 2}]}
    (tmp_path / "m.yaml").write_text(yaml.safe_dump(spec))
    assert "cannot be a name" in shown(tank, "gen", tmp_path / "m.yaml", status=2)


def test_in_the_ir_of_a_pytorch_model(tank, tmp_path):
    name = 'a") <b> %s é // \\x'
    model = torch.nn.Sequential(OrderedDict({name: torch.nn.Linear(3, 2)}))
    torch.export.save(torch.export.export(model, (torch.randn(2, 3),)), tmp_path / "m.pt2")
    tank("import", tmp_path / "m.pt2", "--name", "m")
    (result,) = tank.json("run", "m", "--profile")["results"]
    assert result["status"] == "pass" and name in result["profile"][-1]["name"]


def test_in_the_slurm_recipe(stage):
    """Here sbatch runs the one shard itself; test_shards.py has a real Slurm."""
    stage.script("sbatch", "#!/bin/sh\nSLURM_ARRAY_TASK_ID=0 exec sh\n")
    config = stage.config.rename(stage.folder / NAME.replace("/", ""))
    path = f"{stage.folder}:{stage.tank.env['PATH']}"
    stage.tank("push", stage.remote)
    recipe = [ROOT / "nightly/recipes/slurm.sh", config, "1"]
    env = stage.tank.env | {"PATH": path, "TANK_RUN_ID": NAME}
    subprocess.run(recipe, env=env, cwd=stage.folder, check=True)
    assert stage.tank.json("report", "--check")["run_id"] == NAME
    assert not (stage.folder / "gotcha").exists()
