"""The commands and files that the README, the manual, the recipes and --help show.

Each page's commands are run in order, in a folder that has the files which they name. Under
`make test`, small models go by the names of the large ones.
"""

import json
import os
import re
import shlex
import shutil
from unittest import mock

import numpy as np
import onnx
import pytest
import torch
import yaml

from support import FULL, ROOT, Tank, checkpoint, manual, onnx_cases
from support.dashboard import record, result
from support.faults import WRONG_SQRT
from support.models import write_roots
from support.zoo import write_spec

# Commands that only the parser sees, if they are tank's, and why.
NOT_RUN = {
    r"^make ": "it builds or tests the checkout, as tests/install does in a clean root",
    r"^(sudo|pip) ": "it installs; tests/install and test_python.py install the same elsewhere",
    r"^oras ": "it names other people's registries; test_remotes.py runs oras on ours",
    r"--iree-vulkan-target=ada": "it needs that GPU",
    r"^tank bisect": "it needs the reader's builds; test_bisect_builds.py has its own",
    r"^tank fuzz --minutes 60": "it takes an hour",
    r"my_compiler": "it needs the reader's compiler",
}
# And those that only `make test-full` runs.
SLOW = r"^tank gen +(#|.*label:)|iree-c(ompile|pu)|^tank triage minilm|reproduce\b|\bgpt2|smollm2"

# Pages that have tests of their own.
FOLLOWED = ["tutorial.md", *manual.GUIDES]

# What a reader would replace too.
STAND_INS = {
    r"--device ('RTX 4090'|nvidia)": "--device llvmpipe",
    r"tank serve( --listen \S+)?": "tank serve --listen 127.0.0.1:0",
    r"--acknowledge 12,13": "--acknowledge 1,2",
}


def why_not_run(step):
    return next((why for pattern, why in NOT_RUN.items() if re.search(pattern, step.text)), None)


def runnable(page):
    steps = [step for step in manual.steps(page) if step.language in ("sh", "python")]
    return [s for s in steps if not why_not_run(s) and (FULL or not re.search(SLOW, s.text))]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with a reader's files, and a tank with models, two nights and two regressions."""
    folder = tmp_path_factory.mktemp("desk")
    tank = Tank(folder / "tank")
    if FULL:
        tank("gen", "minilm-l12", "minilm-reranker", "dlrm-dot")
    else:
        checkpoint.save(folder / "bert", checkpoint.tiny_bert())
        for name, text in ("minilm-l12", "Hello, World!"), ("minilm-reranker", "hello [SEP] world"):
            keys = {"folder": "bert", "pairs": "SEP" in text}
            cases = [{"name": "hello", "text": text}]
            tank("gen", write_spec(folder, name, family="bert", cases=cases, **keys))
        layers = {"tables": [4], "bottom": [4, 2], "top": [1]}
        tank("gen", write_spec(folder, "dlrm-dot", family="dlrm", cases={"name": "one"}, **layers))
    for night in "2026-12-24", "2026-12-25":
        tank("push", tank.home, "--tag", night)
    for night, status in (-2, "pass"), (-1, "crash"):
        results = [result(model, status=status) for model in "ab"]
        (folder / "record.json").write_text(json.dumps(record(night, results)))
        tank("report", "--import", folder / "record.json")

    write_roots(folder)
    write_spec(folder, "my", family="embedding", rows=9, dim=4)
    job = "{models: embedding-bag-toy, targets: {name: cpu, device: llvmpipe}}"
    (folder / "nightly.yaml").write_text(job)
    (folder / "all_models.csv").write_text("m,linalg,torch,1,1,default,None,True,False,False,Why,")
    (folder / "build").symlink_to(ROOT / "build")
    return folder


def prepare(page, shell, bucket, names):
    """What a page takes for granted, beyond the desk."""
    if page == "README.md":
        torch.export.save(torch.export.export(names["model"], (names["x"],)), "model.pt2")
    if page in ("remotes.md", "running.md"):
        shell.run(f"for tag in 2026-12-2{{4,5}}; do tank push {bucket} --tag $tag; done")
    if page == "vulkan-compiler.md":
        [model] = (step.text for step in manual.steps(page) if step.language == "mlir")
        (shell.folder / "squares.mlir").write_text(model)
        np.save("columns.npy", np.ones((64, 2), np.float32))
    if page == "onnx.md":
        onnx.save(onnx_cases.parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), "model.onnx")
        np.save("x.npy", np.float32([1, 2]))
        np.save("y.npy", np.float32([-1, -2]))
    if page == "triage.md":
        shell.env |= WRONG_SQRT


@pytest.mark.parametrize("page", [p for p in manual.PAGES if p not in FOLLOWED and runnable(p)])
def test_a_pages_commands_run(page, desk, seaweed, tmp_path, monkeypatch):
    folder = shutil.copytree(desk, tmp_path / "desk", symlinks=True)
    monkeypatch.chdir(folder)
    bucket = seaweed.remote()
    names = {"torch": torch, "np": np, "model": torch.nn.Linear(3, 2), "x": torch.randn(2, 3)}
    with manual.Shell(Tank(folder / "tank"), folder, bucket.env | {"SHA": "1f0c"}) as shell:
        prepare(page, shell, bucket.location, names)
        for step in runnable(page):
            text = step.text
            for pattern, ours in (STAND_INS | {r"s3://\S+": bucket.location}).items():
                text = re.sub(pattern, ours, text)
            assert "://" not in text.partition("#")[0].replace(bucket.location, "")
            if step.language == "sh":
                shell.run(text, step.status)
                continue
            with mock.patch.dict(os.environ, shell.env):
                exec(text, names)
    if page == "vulkan-compiler.md":
        dumps = [path.read_text() for path in folder.glob("out/*") if path.suffix != ".spv"]
        for step in manual.steps(page):
            assert step.language != "text" or any(step.text in dump for dump in dumps), step.text


def assert_parses(tank, line):
    """With --help at its end, a command is parsed and not run. Without, it may be only begun."""
    for command in re.findall(r"(?:^|[ (])tank ([a-z][^|&;>)\n]*)", line.replace("\\\n", "")):
        words = shlex.split(command, comments=True)
        assert "Usage: tank" in tank(*words, *["x"] * words[-1].startswith("--"), "--help").stdout


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_page_names_only_commands_and_options_that_exist(tank, page):
    run = runnable(page)
    for step in manual.steps(page):
        if step.language == "sh" and step not in run:
            assert_parses(tank, step.text.partition("#")[0])
    for span in set(manual.spans(page)) - {"tank store 1"}:
        if re.match(r"tank \w+ ", span):
            assert_parses(tank, span)


def test_so_do_the_examples_of_help_and_the_recipes(tank):
    helps = [tank(name, "-h").stdout for name in re.findall(r"(?m)^  (\w+) ", tank("-h").stdout)]
    lines = [text.partition("Example:")[2] for text in helps]
    assert lines and all("tank " in line for line in lines)
    for recipe in (ROOT / "nightly/recipes").iterdir():
        lines += re.findall(r"tank nightly (?:\\\n|[^`\n])*", recipe.read_text())
    for line in lines:
        assert_parses(tank, line)
    options = set(re.findall(r"--[a-z-]+", "".join(helps)))
    for page in set(manual.PAGES) - {"install.md", "gpu-check.md"}:  # Other programs' options.
        for span in manual.spans(page):
            option = re.match(r"--(?!iree-)[a-z-]+", span)
            assert not option or option[0] in options, f"{page}: {span}"


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_pages_files_are_taken(tank, tmp_path, page):
    path = tmp_path / "file.yaml"
    (tmp_path / "known.yaml").touch()
    for step in manual.steps(page):
        if step.language not in ("yaml", "json"):
            continue
        path.write_text(step.text)
        data = yaml.safe_load(step.text)
        if "family" in data:
            is_seeded = data["family"] != "import" and not {"repository", "folder"} & set(data)
            tank("gen", path, *([] if is_seeded else ["--list"]))
        elif "results" in data:
            tank("report", "--import", path, "--check")
        else:
            if isinstance(data, list):
                known = {"expectations": "list.yaml", "targets": {"name": "t", "device": "cpu"}}
                shutil.copy(path, tmp_path / "list.yaml")
                data = known if "reason" in data[0] else {"targets": data}
            path.write_text(json.dumps(data | {"remote": "absent"}))
            assert "latest" in tank("nightly", path, "--pin", status=2).stderr  # It got that far.


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_pages_links_lead_somewhere(page):
    source = manual.PAGES[page]
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text()):
        path = source.parent / target if target else source
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]
