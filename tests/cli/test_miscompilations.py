"""Each of these faults, planted in a model's IR, turns that model red."""

import re

import pytest

from support import zoo

TANH_GELU = """%square = arith.mulf %in0, %in0 : f32
    %k = arith.constant 0.044715 : f32
    %root = arith.constant 0.7978845608 : f32
    %one = arith.constant 1.0 : f32
    %term = math.fma %k, %square, %one : f32
    %cubic = arith.mulf %term, %in0 : f32
    %inner = arith.mulf %cubic, %root : f32
    \\1 = math.tanh %inner"""

THROUGH_F32 = """%float = arith.sitofp %in0 : i64 to f32
    %divisor = arith.constant 1021.0 : f32
    %quotient = arith.divf %float, %divisor : f32
    \\1 = arith.fptosi %quotient : f32 to i64"""


def other_triangle(ir):
    """The same products, in the order in which the upper triangle has them."""
    lists = [re.findall(r"\d+", found) for found in re.findall(r"dense<\[(.*?)\]>", ir)]
    pairs = sorted((int(j), int(i)) for i, j in zip(*lists, strict=True))
    columns = iter(zip(*pairs, strict=True))
    return re.sub(r"dense<\[.*?\]>", lambda _: f"dense<{list(next(columns))}>", ir)


def swap(pattern, replacement):
    return lambda ir: re.sub(pattern, replacement, ir)


FAULTS = {
    "wrong triangle": ("dlrm-itself", other_triangle),
    "last id dropped": (
        "embedding-bag-toy",
        swap(r"(%\d+ = scf.for \S+ = \S+ to) (\S+)", r"%end = arith.subi \2, %c1 : index\n\1 %end"),
    ),
    "last bag ends at its own offset": (
        "embedding-bag-toy",
        swap(r"(arith.select %\d+, (%\d+)), %id_count", r"\1, \2"),
    ),
    "long loops cut short": (
        "embedding-bag-sum",
        swap(
            r"(%\d+ = scf.for \S+ = \S+ to) (\S+)",
            r"%cap = arith.constant 65535 : index\n%end = arith.minsi \2, %cap : index\n\1 %end",
        ),
    ),
    "maximum starts at zero": ("embedding-bag-max", swap("constant 0xFF800000", "constant 0.0")),
    "empty mean divides by zero": (
        "embedding-bag-mean",
        swap("constant 1 : i32", "constant 0 : i32"),
    ),
    "padding counted": (
        "embedding-bag-padding",
        swap(r"(arith.select %\d+, (%\d+)), %\d+ : i32", r"\1, \2 : i32"),
    ),
    "per-sample weights ignored": ("dlrm-weighted", swap(r"mulf (%\d+), %\d+", r"maximumf \1, \1")),
    "bytes read as signed": ("embedding-bag-int8", swap("extui", "extsi")),
    "halves of a byte swapped": (
        "embedding-bag-int4",
        swap(r"(%\d+ = arith.remui) (%\d+)", r"%next = arith.addi \2, %c1 : index\n\1 %next"),
    ),
    "remainder of the absolute value": (
        "embedding-hashed",
        swap(r"(%\d+) = arith.addi (%\d+), %c1009_i64", r"\1 = math.absi \2"),
    ),
    "truncating remainder": (
        "embedding-hashed",
        swap(r"addi (%\d+), %c1009_i64", r"addi \1, %c0_i64"),
    ),
    "ids divided in f32": ("embedding-qr-add", swap(r"(%\d+) = arith.divsi .*", THROUGH_F32)),
    "mask ignored": ("bert-tiny", swap(r"constant -3.4028235e\+38", "constant 0.0")),
    "tanh GELU for erf": ("bert-tiny", swap(r"(%\d+) = math.erf %\d+", TANH_GELU)),
    "unbiased variance": ("bert-tiny", swap(r"constant 64.0", "constant 63.0")),
    "pooler reads the last token": (
        "bert-tiny",
        swap(
            r"(%pooler.slice = tensor.extract_slice \S+)\[0, 0, 0\]",
            r"%last = arith.subi %length, %c1 : index\n\1[0, %last, 0]",
        ),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_a_mismatch(tank, tmp_path, fault):
    name, plant = FAULTS[fault]
    exported = zoo.generate(tank, name, tmp_path)
    planted = plant(exported.ir)
    assert planted != exported.ir
    (exported.folder / "model.mlir").write_text(planted)
    tank("import", exported.folder, "--name", "planted")
    if fault == "truncating remainder":  # Its negative rows are caught on the device.
        assert "embedding.gather" in tank("run", "planted", status=2).stderr
        return
    results = tank.json("run", "planted", "--repeat", 0, status=1)["results"]
    assert {result["status"] for result in results} - {"pass"} == {"mismatch"}
