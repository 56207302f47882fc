"""ONNX's own tests of its ops, from the installed package, and a judge that runs them in tank."""

import functools
import json
import re
import warnings
from dataclasses import dataclass

from onnx import TensorProto
from onnx.backend.test.loader import load_model_tests

from support import ROOT
from support.onnx_files import write_folder

SECTIONS = (ROOT / "tests/oracle/onnx_exceptions.txt").read_text().split("\n\n")
CALIBRATED, REFUSED = (set(section.split()) for section in SECTIONS[1::2])
TYPE_NAMES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
TYPES = {getattr(TensorProto, name) for name in TYPE_NAMES.split()}


def edges(model):
    return [*model.graph.input, *model.graph.output]


def is_within_reach(model):
    """Whether it is of the default domain, and takes and gives only tensors of tank's types."""
    return all(node.domain in ("", "ai.onnx") for node in model.graph.node) and all(
        value.type.tensor_type.elem_type in TYPES for value in edges(model)
    )


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {x.name: x for x in load_model_tests(kind="node") if is_within_reach(x.model)}


def op_types(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from op_types(attribute.g)


def tolerance_options(case):
    """The test's own tolerance, which ONNX's runner raises to two last places for bfloat16."""
    if case.name in CALIBRATED:
        return []
    types = {value.type.tensor_type.elem_type for value in case.model.graph.output}
    rtol = max(case.rtol, 2**-6) if TensorProto.BFLOAT16 in types else case.rtol
    return ["--rtol", rtol, "--atol", case.atol]


@dataclass
class Outcome:
    kind: str  # "pass", "refused" or "fault".
    message: str = ""


def judge(tank, folder, case):
    """A refusal must name an op of the model, its opset, or what the device lacks."""
    write_folder(folder, case.model, case.data_sets)
    done = tank("import", folder, "--name", "m", *tolerance_options(case), "--json", status=None)
    if done.returncode:
        message = done.stderr.rpartition("model.onnx: ")[2].strip()
        names = "|".join(["opsets", *op_types(case.model.graph)])
        is_named = done.returncode == 2 and re.search(rf"\b({names})\b[: ]", message)
        return Outcome("refused" if is_named else "fault", message)
    faults = [line for line in json.loads(done.stdout)["warnings"] if "disagrees" in line]
    results = tank.json("run", "m", status=None)["results"]
    assert len(results) == len(case.data_sets)
    failed = [x for x in results if x["status"] != "pass"]
    message = "; ".join(faults + [f"{x['status']}: {x['message']}" for x in failed])
    if faults or any(x["status"] != "unsupported" for x in failed):
        return Outcome("fault", message)
    return Outcome("refused" if failed else "pass", message)
