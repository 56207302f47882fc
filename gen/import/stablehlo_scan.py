"""Rewrites JAX's cumsum, cummax and the like as the scan in blocks that gen/ops/scan.c describes.

JAX writes them as a stablehlo.reduce_window whose window is a whole line, which is quadratic.
"""

from collections.abc import Callable
from typing import Any

from jaxlib.mlir import ir

from stablehlo_editing import (
    SHORT_LINE,
    call_region,
    extract,
    generate,
    in_blocks,
    indices,
    is_static,
    replace_with_code,
)

BLOCK = 32


def numbers_of(op: Any, name: str) -> list[int]:
    return [int(n) for n in op.attributes[name]] if name in op.attributes else []


def find_scan(op: Any) -> tuple[int, bool] | None:
    """The axis of a long scan, and whether that runs backwards. None for any other window."""
    steps = ("window_strides", "base_dilations", "window_dilations")
    if len(op.results) != 1 or any(n != 1 for name in steps for n in numbers_of(op, name)):
        return None
    kind, window = op.operands[0].type, numbers_of(op, "window_dimensions")
    if kind != op.result.type or max(window, default=0) <= SHORT_LINE:
        return None
    axis = window.index(max(window))
    if window != [n if d == axis else 1 for d, n in enumerate(kind.shape)]:
        return None
    for backwards in False, True:
        padding = [0] * 2 * kind.rank
        padding[2 * axis + backwards] = window[axis] - 1
        if numbers_of(op, "padding") == padding:
            return axis, backwards
    return None


def combine(result: str, kind: Any, a: str, b: str) -> str:
    element = kind.element_type
    return call_region(result, element, [(a, element), (b, element)])


def scan(result: str, kind: Any, axis: int, read_term: Callable[[str], str]) -> str:
    """The code for `result`, the scan of the terms that `read_term` reads at a position."""
    length, element = kind.shape[axis], kind.element_type

    def prefixes(own: str, locate: str) -> str:
        return f"""%taken = arith.addi {own}, %one : index
          %element = scf.for %j = %zero to %taken step %one
              iter_args(%running = %initial) -> {element} {{
            {locate}
            %term = {read_term("%at")}
            {combine("%next", kind, "%running", "%term")}
            scf.yield %next : {element}
          }}"""

    if length <= SHORT_LINE:
        return generate(result, kind, prefixes(f"%o{axis}", "%at = arith.addi %j, %zero : index"))

    blocks, blocks_kind = f"{result}_blocks", in_blocks(kind, axis, BLOCK)
    totals = f"{result}_totals"
    totals_kind = ir.RankedTensorType.get(blocks_kind.shape[:-1], element)
    locate = f"""{indices(size=BLOCK, last=length - 1)}
      %start = arith.muli %o{axis}, %size : index
      %unclamped = arith.addi %start, %j : index
      %at = arith.minsi %unclamped, %last : index"""
    join = f"""{indices(size=BLOCK)}
      %block = arith.divui %o{axis}, %size : index
      %offset = arith.remui %o{axis}, %size : index
      %own = {extract(blocks, blocks_kind, axis, "%block", "%offset")}
      %before = arith.subi %block, %one : index
      %previous = arith.maxsi %before, %zero : index
      %total = {extract(totals, totals_kind, axis, "%previous")}
      {combine("%joined", kind, "%total", "%own")}
      %is_first = arith.cmpi eq, %block, %zero : index
      %element = arith.select %is_first, %own, %joined : {element}"""

    def read_total(at: str) -> str:
        return extract(blocks, blocks_kind, axis, at, "%block_end")

    return (
        generate(blocks, blocks_kind, prefixes(f"%o{kind.rank}", locate))
        + scan(totals, totals_kind, axis, read_total)
        + generate(result, kind, join)
    )


def rewrite_scan(op: Any) -> None:
    """StableHLO leaves open how often the initial value is used. Here each block starts with it."""
    found = find_scan(op) if is_static(op) else None
    if not found:
        return
    (axis, backwards), kind = found, op.result.type

    def mirrored(source: str, result: str) -> str:
        code = f"""{indices(last=kind.shape[axis] - 1)}
          %at = arith.subi %last, %o{axis} : index
          %element = {extract(source, kind, axis, "%at")}"""
        return generate(result, kind, code)

    terms, scanned = ("%terms", "%scanned") if backwards else ("%in0", "%out0")
    code = f"""%initial = tensor.extract %in1[] : {op.operands[1].type}
      {indices(block_end=BLOCK - 1)}
      {scan(scanned, kind, axis, lambda at: extract(terms, kind, axis, at))}"""
    if backwards:
        code = mirrored("%in0", terms) + code + mirrored(scanned, "%out0")
    replace_with_code(op, code, list(op.operands))
