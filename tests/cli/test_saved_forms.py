"""A file gives the same result however an editor saved it, or an error that says how to save it."""

import codecs
import json
import re

import numpy as np
import pytest

from support import small_bert
from support.foreign import Sample
from support.stage import DRIFT, outcomes

FORMS = {
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "loose": lambda text: ("\n\n" + text.replace("\n", " \t\n\n").rstrip()).encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}

BAG = """\
family: embedding-bag
rows: 1000
dim: 4
mode: sum
weighted: true
scale: 1
demands: {gather: 1, dispatches: {max: 2}}
cases: [{name: "007", batch: 9, distribution: zipf}]
"""
BAG_RESPELT = """\
cases:
  - distribution: Zipf
    batch: "9"
    name: 007
demands: {dispatches: {max: 2.0}, gather: '1'}
scale: 1.0
weighted: Yes
mode: SUM
dim: &four +4
rows: 1e3
"family": Embedding-Bag
"""
BERT = """\
family: bert
config: {vocab_size: 9, hidden_size: 4, num_attention_heads: 2, num_hidden_layers: 1,
  intermediate_size: 4, max_position_embeddings: 6, hidden_act: relu}
"""


def digest_of_spec(tank, path, saved):
    path.write_bytes(saved)
    return tank.json("gen", path)["artifacts"][0]["digest"]


@pytest.mark.parametrize("form", FORMS)
def test_a_spec(tank, tmp_path, form):
    clean = digest_of_spec(tank, tmp_path / "m.yaml", BAG.encode())
    assert digest_of_spec(tank, tmp_path / "m.YML", FORMS[form](BAG)) == clean


@pytest.mark.parametrize(
    ("clean", "respelt"),
    [(BAG, BAG_RESPELT), (BERT, BERT.replace("4", '"4"').replace("relu", "ReLU"))],
    ids=["bag", "bert"],
)
def test_a_spec_in_other_spellings(tank, tmp_path, clean, respelt):
    path = tmp_path / "m.yaml"
    digest = digest_of_spec(tank, path, clean.encode())
    assert digest_of_spec(tank, path, respelt.encode()) == digest
    assert digest_of_spec(tank, path, clean.replace("9", "8").encode()) != digest


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"family: embedding\ntolerance:\n\tatol: 1", ":3: .*not tabs"),
        ("family:\xa0embedding\nrows: 1".encode(), ":2: .*no-break space"),
        ("family: embedding\n# Café au lait\n".encode("cp1252"), ":2: .*as UTF-8"),
        (BAG.replace("scale: 1", "scale: 0,5").encode(), ':6: scale must be a number, not "0,5"'),
    ],
    ids=["tab", "no-break space", "windows-1252", "decimal comma"],
)
def test_a_spec_that_cannot_be_read_says_why(tank, tmp_path, saved, message):
    (tmp_path / "m.yaml").write_bytes(saved)
    assert re.search(message, tank("gen", tmp_path / "m.yaml", status=2).stderr)


JOB = """\
mode: Both
remote: remote
models: m_*
expectations: known.yaml
triage_budget: 0
targets:
  - name: gpu
    backend: command
    device: gpu
    run_command: >
      ACTOR {function} {device}
      {inputs} {outputs}
"""
KNOWN = """\
- model: M_A
  status: MISMATCH
  reason: Bug 7, in the café
"""


@pytest.mark.parametrize("form", FORMS)
def test_a_job_and_its_expectations(stage, form):
    stage.config.write_bytes(FORMS[form](JOB.replace("ACTOR", str(stage.folder / "actor"))))
    (stage.folder / "known.yaml").write_bytes(FORMS[form](KNOWN))
    stage.direct(m_a=DRIFT)
    report = stage.night()
    assert outcomes(report) == {"m_a": ("known-failure", "mismatch"), "m_b": ("pass", "pass")}
    assert report["results"][0]["reason"] == "Bug 7, in the café"


SHARK = "bert,linalg,torch,1e-2,1e-3,default,None,TRUE,false,False,Trop élevé,\n,,,,,,,,,,,\n"


def test_sharks_csv(tank, tmp_path):
    csv, known = tmp_path / "all.csv", tmp_path / "known.yaml"
    for form in ("windows", "loose"):
        csv.write_bytes(FORMS[form](SHARK))
        (entry,) = tank.json("expect", known, "--shark", csv)["added"]
        assert (entry["backend"], entry["reason"]) == ("iree-cpu", "Trop élevé")
        known.unlink()
    for saved, message in [
        (FORMS["utf-16"](SHARK), "as UTF-8"),
        (SHARK.encode("cp1252"), "as UTF-8"),
        (SHARK.replace(",", ";").encode(), "with commas between"),
    ]:
        csv.write_bytes(saved)
        assert message in tank("expect", known, "--shark", csv, status=2).stderr
        assert not known.exists()


def test_mlir_and_arrays(tank, tmp_path):
    """PowerShell's `>` writes UTF-16. The input is in Fortran order, and the golden big-endian."""
    ir = "func.func @f(%x: T) -> T {\n  %y = arith.addf %x, %x : T\n  return %y : T\n}\n"
    ir, x = ir.replace("T", "tensor<3x2xf32>"), np.float32([[1, 2, 3], [4, 5, 6]]).T
    for form, save in FORMS.items():
        files = Sample(save(ir), [x], [np.array(x + x, ">f4", order="C")]).write(tmp_path)
        if form == "utf-16":
            assert "as UTF-8" in tank("import", *files, "--name", form, status=2).stderr
        else:
            tank("import", *files, "--name", form)
            assert tank.json("run", form)["results"][0]["status"] == "pass"


@pytest.mark.parametrize(
    "name", ["config.json", "vocab.txt", "tokenizer_config.json", "tokenizer.json"]
)
def test_a_checkpoints_files(tank, tmp_path, name):
    spec, path = small_bert.save(tmp_path), tmp_path / name
    tank("gen", spec)
    clean = small_bert.stored_case(tank, tmp_path / "clean")
    assert clean["input_0"] == [[2, 5, 6, 7, 3]]
    text = path.read_text() if path.exists() else json.dumps(small_bert.TOKENIZER, indent=2)
    path.write_bytes(FORMS["windows"](text.replace("\n", " \n") + "\n\n"))
    tank("gen", spec)
    assert small_bert.stored_case(tank, tmp_path / "windows") == clean
    path.write_bytes(FORMS["utf-16"](text))
    assert re.search(f"{name}.*as UTF-8", tank("gen", spec, status=2).stderr)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("tokenizer.json", '"Hello": 5', '"Hello": 5.0', 'the id of "Hello"'),
        ("tokenizer.json", '"Hello": 5', '"Hello": "5"', 'the id of "Hello"'),
        ("tokenizer.json", "false", '"false"', "lowercase must be true or false"),
        ("tokenizer_config.json", "false", '"False"', "do_lower_case must be true or false"),
        ("config.json", "0.001", '"0.001"', "layer_norm_eps"),
    ],
)
def test_a_value_of_another_type_is_not_taken_for_a_default(
    tank, tmp_path, name, old, new, message
):
    spec, path = small_bert.save(tmp_path), tmp_path / name
    text = path.read_text() if path.exists() else json.dumps(small_bert.TOKENIZER)
    path.write_text(text.replace(old, new))
    assert message in tank("gen", spec, status=2).stderr


def test_text_taken_from_a_windows_file(tank, tmp_path):
    tank("gen", small_bert.save(tmp_path))
    golden = small_bert.stored_case(tank, tmp_path / "clean")["golden_0"]
    tank("run", "m", "--text", "\ufeffHello\xa0cafés\r", "--output-dir", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), golden, rtol=1e-5, atol=1e-5)
