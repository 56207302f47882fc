"""Models with state: how they are stored, and what their outlines may say."""

import json

import numpy as np
import pytest

from support import stateful
from support.kept import read_export


def outline_of(folder):
    return json.loads((folder / "artifact.json").read_text())


def test_an_export_holds_what_was_imported(tank, worker, tmp_path):
    source = stateful.add(tank, tmp_path / "source", filled=2)
    tank("export", "tally", tmp_path / "copy")
    assert read_export(tmp_path / "copy") == read_export(source)
    worker("import", tmp_path / "copy")
    assert worker.json("ls")["artifacts"] == tank.json("ls")["artifacts"]
    tank("fsck")


def test_only_state_raises_the_format(tank, tmp_path):
    tank("gen", "embedding-bag-toy")
    assert tank.json("show", "embedding-bag-toy")["format"] < 3
    assert (tank.home / "format").read_text() < "tank store 3"
    stateful.add(tank, tmp_path / "source")
    shown = tank.json("show", "tally")
    manifest = json.loads((tank.home / "blobs" / shown["digest"].replace(":", "/")).read_text())
    assert (shown["format"], manifest["annotations"]["tank.format"]) == (3, "3")
    assert (tank.home / "format").read_text() == "tank store 3\n"
    titles = [
        layer["annotations"]["org.opencontainers.image.title"] for layer in manifest["layers"]
    ]
    assert [title for title in titles if title.startswith("cases")] == ["cases/story/pack-0.npz"]


@pytest.mark.parametrize("options", [["--format", "inline"], ["--case", "story"]])
def test_other_exports_still_run(tank, worker, tmp_path, options):
    stateful.add(tank, tmp_path / "source", cases={"story": stateful.STEPS, "word": [[1]]})
    tank("export", "tally", tmp_path / "copy", *options)
    worker("import", tmp_path / "copy")
    results = worker.json("run", "tally")["results"]
    assert [(r["status"], r["steps"]) for r in results][0] == ("pass", 4)
    assert len(results) == (1 if "--case" in options else 2)


def test_a_shark_folder_cannot_hold_state(tank, tmp_path):
    stateful.add(tank, tmp_path / "source")
    done = tank("export", "tally", tmp_path / "shark", "--format", "shark", status=2)
    assert "it has state" in done.stderr and not (tmp_path / "shark").exists()


def test_diff_names_the_step(tank, tmp_path):
    stateful.add(tank, tmp_path / "a")
    decoder = outline_of(tmp_path / "a")["decoder"] | {"stop_ids": [2]}
    stateful.add(tank, tmp_path / "b", cases={"story": [[1, 2, 3], [5]]}, name="b", decoder=decoder)
    lines = [" ".join(line.split()) for line in tank("diff", "tally", "b").stdout.splitlines()]
    assert "signature decoder.stop_ids [] -> [2]" in lines and "cases story 4 -> 2 steps" in lines
    assert "inputs story/step 1/tokens 1 of 1 elements, most at [0][0]: 4 -> 5" in lines
    assert not any("step 0" in line for line in lines)


def test_show_describes_the_state_and_the_quantization(tank, tmp_path):
    drift = {"scheme": "q4", "tokens": 40, "top_token_agreement": 0.875, "kl_divergence": 0.0625}
    stateful.add(tank, tmp_path / "source", provenance={"quantization": drift})
    lines = [" ".join(line.split()) for line in tank("show", "tally").stdout.splitlines()]
    assert {
        "carried cache -> past: f32[12,4]",
        "calls -> past_calls: i32[]",
        "decoder logits scores the token after tokens; the cache holds 12 tokens",
        "top-token agreement 87.5%, KL divergence 0.0625, over 40 tokens",
        "cases story: i64[1,3] i64[], then i64[1,1] i64[] and so on; 4 steps",
    } <= set(lines)


GOLDEN = {"dtype": "f32", "shape": [6, 4], "atol": 0, "rtol": 0}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("carries", {}, '"carries" must be a list'),
        ("carries", [{"output": 1, "input": 2}] * 1025, "the limit is 1024"),
        ("carries 0 output", 3, 'carries[0]: "output" must be a number from 0, and below 3'),
        ("carries 0 input", -1, '"input" must be a number'),
        ("carries 0 input", "past", '"input" must be a number'),
        ("carries 1 output", 1, "cache is carried into two inputs"),
        ("carries 1 input", 2, "two outputs are carried into past"),
        ("outputs 1 dtype", "f16", "keeps one dtype and static shape"),
        ("inputs 2 shape", [None, 4], "keeps one dtype and static shape"),
        ("decoder", [], "decoder: "),
        ("decoder tokens", 2, "past must be one integer, or one row"),
        ("decoder position", 0, "tokens must be one integer, or one for each token"),
        ("decoder position", 3, "position must be carried"),
        ("decoder logits", 1, "cache must be rows of floats, and not carried"),
        ("decoder capacity", 0, "its capacity must be from 1"),
        ("decoder stop_ids", ["</s>"], "stop_ids[0]"),
        ("cases 0 steps", [], '"steps" must be a list of 1 to 65536 steps'),
        ("cases 0 inputs", [], "its inputs and goldens belong in those"),
        ("cases 0 steps 2 goldens", None, "steps[2]: either all steps have goldens, or none"),
        ("cases 0 steps 2 inputs", [], "it has 0 inputs, but the function has 4"),
        ("cases 0 steps 1 inputs 0", None, "steps[1]: inputs[0]"),
        ("cases 0 steps 1 inputs 2", GOLDEN, "past is carried between these steps"),
        ("cases 0 steps 1 goldens 1", GOLDEN, "cache is carried between these steps"),
        ("cases 0 steps 3 goldens 1", None, "steps[3]: goldens[1]"),
        ("cases 0 steps 3 goldens 1 shape", [13, 4], "cache is f32[13,4], but the model carries"),
        ("cases 0 steps 3 goldens 1 shape", [24], "cache is f32[24], but the model carries"),
        ("cases 0 steps 0 inputs 2", GOLDEN, "step_0_input_2.npy is missing"),
    ],
)
def test_a_bad_outline_is_refused(tank, tmp_path, path, value, message):
    outline = place = outline_of(folder := stateful.write(tmp_path / "source"))
    *parents, last = (int(key) if key.isdigit() else key for key in path.split())
    for key in parents:
        place = place[key]
    place[last] = value
    (folder / "artifact.json").write_text(json.dumps(outline))
    assert message in tank("import", folder, status=2).stderr


def test_a_bad_input_names_its_step(tank, tmp_path):
    folder = stateful.write(tmp_path / "source")
    for file, array, message in [
        ("step_2_input_1", np.int64(12), "step 2: 1 tokens from position 12 do not fit"),
        ("step_1_input_0", np.int64([[7]]), "case story: step 1: tokens[0][0] is 7"),
    ]:
        np.save(folder / f"cases/story/{file}.npy", array)
        tank("import", folder)
        assert message in tank("run", "tally", status=2).stderr


def test_the_function_must_return_what_is_carried(tank, tmp_path):
    folder = stateful.write(tmp_path / "source")
    ir = (folder / "model.mlir").read_text().replace("%next, %counted", "%counted, %next")
    ir = ir.replace("tensor<12x4xf32>, tensor<i32>", "tensor<i32>, tensor<12x4xf32>")
    (folder / "model.mlir").write_text(ir)
    tank("import", folder)
    assert "does not return cache with the type" in tank("run", "tally", status=2).stderr


def test_a_later_step_beyond_32_bits_is_not_cut_short(tank, tmp_path):
    source = stateful.add(tank, tmp_path / "source", cases={"story": [[1], [2], [3]]})
    np.save(source / "cases/story/step_2_input_0.npy", np.int64([[2**32 + 3]]))
    outline = outline_of(source)
    outline.pop("constraints", None)
    (source / "artifact.json").write_text(json.dumps(outline))
    tank("import", source)
    [result] = tank.json("run", "tally", "--flag", "int64=off", status=1)["results"]
    assert result["status"] == "unsupported" and "step 2: tokens[0][0] is" in result["message"]
