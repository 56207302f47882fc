"""A file gives the same result however an editor saved it, or an error that says how to save it."""

import codecs

import pytest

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
