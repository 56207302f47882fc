"""tank gen: choosing models, reading specs, and making the same artifact everywhere."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from support import BINARY, Tank, zoo

PINNED = Path(__file__).with_name("zoo_digests.txt")
BAG = "family: embedding-bag\nrows: 10\ndim: 4\n"
DLRM = "family: dlrm\ntables: [300, 4]\nbottom: [3, 4]\ntop: [8, 1]\n"
HSTU = "family: dlrm-hstu\nusers: 2\nitems: 2\n"
BERT = "family: bert\nconfig: {vocab_size: 9, hidden_size: 4, num_attention_heads: 2,\n"
BERT += "  num_hidden_layers: 1, intermediate_size: 4, max_position_embeddings: 6}\n"


def digests(tank, *selectors, **options):
    return {a["name"]: a["digest"] for a in tank.json("gen", *selectors, **options)["artifacts"]}


def listed(tank, *selectors):
    return [model["name"] for model in tank.json("gen", "--list", *selectors)["models"]]


# The second turns off glibc's code for newer processors, which would change any result of libm's.
@pytest.mark.parametrize(
    "env",
    [{"TANK_THREADS": "5"}, {"TANK_THREADS": "1", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2"}],
)
def test_small_models_have_their_pinned_digests(tank, env):
    made = "".join(f"{d} {name}\n" for name, d in digests(tank, *zoo.SMALL, env=env).items())
    assert made == PINNED.read_text(), f"if this is meant, {PINNED.name} should read:\n{made}"


def test_models_are_chosen_by_name_glob_and_label(tank):
    assert sorted(listed(tank)) == sorted(zoo.SPECS)
    assert listed(tank, "label:large") == ["bert-base", "dlrm-kaggle"]
    chosen = listed(tank, "embedding-qr-mult", "embedding-qr-*")
    assert chosen == ["embedding-qr-mult", "embedding-qr-add", "embedding-qr-concat"]
    assert "minilm-l12-h384-uncased" not in listed(tank, "label:default")
    assert 'did you mean "minilm-l12"?' in tank("gen", "minlm-l12", status=2).stderr
    assert 'did you mean "bert"?' in tank("gen", "label:bret", status=2).stderr
    assert "absent.yaml" in tank("gen", "absent.yaml", status=2).stderr


def test_a_failed_download_stops_no_other_model(tank, tmp_path, dead_hub):
    env = {"HF_ENDPOINT": dead_hub, "XDG_CACHE_HOME": str(tmp_path)}
    report = tank.json("gen", "minilm-l12", "dlrm-toy", status=3, env=env)
    assert [artifact["name"] for artifact in report["artifacts"]] == ["dlrm-toy"]
    assert [error["name"] for error in report["failed"]] == ["minilm-l12"]


@pytest.fixture
def dead_hub():
    """A port of our own on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


def test_a_folder_gives_the_same_artifact_as_the_hub(tank, tmp_path):
    from huggingface_hub import snapshot_download

    exported = zoo.generate(tank, "minilm-l6", tmp_path)
    source = exported.outline["provenance"]["source"]
    folder = snapshot_download(
        source["repository"], revision=source["revision"], allow_patterns=list(source["digests"])
    )
    from_hub = tank.json("ls")["artifacts"][0]["digest"]
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert digests(tank, "minilm-l6", "--checkpoint", folder, env=env) == {"minilm-l6": from_hub}
    assert not (tmp_path / "cache").exists()


def test_two_specs_cannot_share_a_name(tank, tmp_path):
    specs = [tmp_path / "mine.yaml", tmp_path / "mine.yml"]
    for spec in specs:
        spec.write_text(BAG)
    assert 'are both named "mine"' in tank("gen", *specs, status=2).stderr


def test_the_seed_changes_everything_and_a_new_case_nothing_else(tank, tmp_path):
    def made(name, **keys):
        spec = zoo.write_spec(tmp_path, name, family="embedding-bag", rows=99, dim=4, **keys)
        exported = zoo.generate(tank, spec, tmp_path)
        return exported.weights["weight"].tolist(), exported.cases[-1].inputs[0].tolist()

    kept = {"name": "kept", "batch": 9}
    first, reseeded = made("a", cases=[kept]), made("b", cases=[kept], seed=1)
    assert made("c", cases=[{"batch": 3}, kept]) == first
    assert first[0] != reseeded[0] and first[1] != reseeded[1]


def test_cases_cover_empty_skewed_and_long_bags(tank, tmp_path):
    cases = {c.name: c.inputs for c in zoo.generate(tank, "embedding-bag-sum", tmp_path).cases}
    assert set(np.diff(cases["ragged"][1])) == set(range(6))
    assert np.median(cases["skewed"][0]) < 1000 < np.median(cases["ragged"][0])
    assert (len(cases["long"][0]), len(cases["long"][1])) == (100_000, 1)
    assert cases["ragged"][0].max() == 99_999


def test_tolerances_are_set_by_spec_then_case_and_by_output(tank, tmp_path):
    spec = tmp_path / "mine.yaml"
    spec.write_text(
        DLRM + "tolerance: {rtol: 0}\ncases:\n- {batch: 9}\n"
        "- {batch: 9, tolerance: {output: logits, atol: 0.001, why: a test}}\n"
    )
    usual, wide = {"atol": 1e-5, "rtol": 0}, {"atol": 0.001, "rtol": 0}
    cases = zoo.generate(tank, spec, tmp_path).cases
    assert [case.tolerances for case in cases] == [[usual, usual], [usual, wide]]


@pytest.mark.parametrize(
    ("text", "output", "constant"),
    [
        (BAG + "scale: 1.0e-7\ntolerance: fixed\n", "pooled", 0),
        (BAG + "cases: {batch: 4, ids_per_bag: 0}\n", "pooled", 0),
        (DLRM + "weights: {top_l.2.bias: [40]}\n", "probability", 1),
    ],
)
def test_an_output_that_a_constant_would_pass_is_refused(tank, tmp_path, text, output, constant):
    spec = tmp_path / "mine.yaml"
    spec.write_text(text)
    message = f"the constant {constant} in place of {output} would pass every case"
    assert message in tank("gen", spec, status=2).stderr
    assert tank.json("ls")["artifacts"] == []
    spec.write_text(text + f"constant_outputs: [{output}]\n")
    tank("gen", spec)


def test_show_counts_each_lowered_op(tank):
    tank("gen", "dlrm-toy")
    shown = json.dumps(tank.json("show", "dlrm-toy"))
    assert '"bag": 3' in shown and '"matmul": 6' in shown and '"sigmoid": 1' in shown


FAULTS = [
    (BAG + "mdoe: sum", 4, 'did you mean "mode"?'),
    (BAG + "mode: summ", 4, 'did you mean "sum"?'),
    ("rows: 3\nfamliy: dlrm", 2, 'did you mean "family"?'),
    ("rows: 3\nfamily: dlmr", 2, 'did you mean "dlrm"?'),
    ("", 1, '"family"'),
    ("- family", 1, "mapping"),
    ("family: embedding\nrows: 3", 1, '"dim"'),
    (BAG + "name: ../up", 4, "../up"),
    (BAG + "padding_idx: 10", 4, "from -10 to 9"),
    (BAG + "mode: mean\nweighted: true", 5, "per-sample weights need the mode sum"),
    (BAG + "mode: max\nweighted: true", 5, "per-sample weights need the mode sum"),
    (BAG + "qr: add\ndtype: f16", 1, "choose one of"),
    (BAG + "demands: {gahter: 1}", 4, 'did you mean "gather"?'),
    (BAG + "constant_outputs: [poled]", 4, 'did you mean "pooled"?'),
    (BAG + "weights: {wieght: [[1]]}", 4, 'did you mean "weight"?'),
    (BAG + "weights: {weight: [[1]]}", 4, "has 1 elements here, but must have 10"),
    (BAG + "cases: []", 4, "at least one case"),
    (BAG + "cases:\n- {name: a}\n- {name: a}", 6, 'already a case "a"'),
    (BAG + "cases:\n- bacth: 1", 5, 'did you mean "batch"?'),
    (BAG + "cases:\n- ids_per_bag: [3, 2]", 5, "must be from 3"),
    (BAG + "cases:\n- inputs: {ids: [1]}", 5, '"offsets"'),
    (BAG + "cases:\n- inputs: {ids: [1.5], offsets: [0]}", 5, "1.5"),
    (
        BAG + "cases:\n- inputs: {ids: [10], offsets: [0]}",
        5,
        "ids[0] is 10, but weight has 10 rows",
    ),
    (BAG + "cases:\n- {batch: 1, inputs: {ids: [1], offsets: [0]}}", 5, "`inputs`"),
    ("family: embedding-collection\ntables:\n- {name: a, rows: 2}", 3, '"dim"'),
    (DLRM + "bag_sizes: [1]", 5, "2 tables, but 1 bag_sizes"),
    (DLRM + "qr: concat", 5, "needs the interaction cat"),
    (DLRM + "collisions: 3", 5, "collisions needs qr"),
    (DLRM.replace("dlrm", "dlrm-torchrec") + "interaction: projection", 1, "needs branch1"),
    (DLRM.replace("dlrm", "dlrm-torchrec") + "cross_rank: 3", 5, "needs the interaction dcn"),
    (DLRM + "quantization: q4", 5, "one of none, int8"),
    (DLRM + "quantization: int8\ndtype: f16", 6, "its dtype must be f32"),
    (DLRM + "quantization: int8\nweighted: true", 1, "weighted and quantization"),
    (HSTU + "cases: {history: [3]}", 4, "needs `history` and `candidates`"),
    (HSTU + "cases: {history: [3], candidates: [1, 1]}", 4, "candidates for 2 users"),
    (HSTU + "cases: {history: [257], candidates: [1]}", 4, "from 0 to 256"),
    ("family: resnet\nconfig: {depths: [1]}", 2, "4 hidden_sizes, but 1 depths"),
    ("family: resnet\nconfig: {layer_type: wide}", 2, "must be bottleneck or basic"),
    ("family: bert", 1, "give either a checkpoint"),
    ("family: bert\nconfig: {hidden_size: 10}", 2, "multiple of num_attention_heads"),
    ("family: bert\nrepository: a/b\ndigests: {config.json: 12}", 3, "12"),
    (BERT + "cases: {length: 7}", 4, "from 1 to 6"),
    (BERT + "cases: {text: hello}", 4, "tokenizer"),
]


@pytest.mark.parametrize(("text", "line", "message"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_fault_in_a_spec_has_its_file_and_line(tank, tmp_path, text, line, message):
    (tmp_path / "mine.yaml").write_text(text)
    stderr = tank("gen", "mine.yaml", status=2, cwd=tmp_path).stderr
    assert f"mine.yaml:{line}: " in stderr and message in stderr


def test_the_manual_lists_every_model():
    manual = (zoo.ROOT / "docs/zoo.md").read_text()
    assert [name for name in zoo.SPECS if f"`{name}`" not in manual] == []


@pytest.mark.full
def test_the_full_kaggle_model_streams(tmp_path):
    tank = Tank(tmp_path / "tank")
    peak_kb = 0
    with subprocess.Popen([BINARY, "gen", "dlrm-kaggle"], env=tank.env) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            if "RssAnon:" in status:
                peak_kb = max(peak_kb, int(status[status.index("RssAnon:") + 1]))
            time.sleep(0.02)
    assert process.returncode == 0
    assert 0 < peak_kb < 1_000_000
    assert 2.16e9 < sum(path.stat().st_size for path in tank.home.rglob("*")) < 2.2e9
    shutil.rmtree(tank.home)
