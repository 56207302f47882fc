"""Rewrites stablehlo.sort as the stable merge sort of positions that gen/ops/sort.c describes."""

import itertools
from collections.abc import Callable
from typing import Any

from jaxlib.mlir import ir

from stablehlo_editing import (
    SHORT_LINE,
    call_region,
    create,
    extract,
    generate,
    in_blocks,
    indices,
    is_static,
    replace_with_code,
    terminator,
    with_element,
)

CHUNK_BITS = 4
PASSES_MARK = "tank.merge_passes"  # On the loop of passes, until yield_in_place has seen it.

# Takes the names of two positions in the line of %o0, %o1, ... Gives the code for an i1,
# %precedes, that says whether the element at the first must come before that at the second.
Comparison = Callable[[str, str], str]


class MergeSort:
    """The code that sorts the lines along `axis` of a tensor of type `kind`."""

    def __init__(self, kind: Any, axis: int, precedes: Comparison) -> None:
        self.axis, self.precedes, self.length = axis, precedes, kind.shape[axis]
        self.size = 1 << CHUNK_BITS if self.length > SHORT_LINE else max(self.length, 1)
        self.result = with_element(kind, ir.IntegerType.get_signless(32))
        self.chunks = in_blocks(self.result, axis, self.size)
        self.offset = f"%o{kind.rank}"

    def over_chunks(self, result: str, code: str) -> str:
        """As `generate`, and the code also knows its chunk's %start and %count of elements."""
        return generate(
            result,
            self.chunks,
            f"""{indices(size=self.size, length=self.length, last=self.length - 1)}
              %none = arith.constant 0 : i32
              %start = arith.muli %o{self.axis}, %size : index
              %rest = arith.subi %length, %start : index
              %count = arith.minsi %rest, %size : index
              {code}""",
        )

    def sort_chunks(self) -> str:
        """Defines %runs. An element's rank counts those in its chunk that go before it."""
        rank = f"""%unclamped = arith.addi %start, {self.offset} : index
          %own = arith.minsi %unclamped, %last : index
          %element = scf.for %j = %zero to %count step %one iter_args(%sum = %none) -> i32 {{
            %other = arith.addi %start, %j : index
            %early = arith.minsi %own, %other : index
            %late = arith.maxsi %own, %other : index
            {self.precedes("%late", "%early")}
            %is_early = arith.cmpi slt, %other, %own : index
            %differs = arith.xori %precedes, %is_early : i1
            %is_other = arith.cmpi ne, %other, %own : index
            %goes_first = arith.andi %differs, %is_other : i1
            %term = arith.extui %goes_first : i1 to i32
            %next = arith.addi %sum, %term : i32
            scf.yield %next : i32
          }}"""
        invert = f"""%wanted = arith.index_cast {self.offset} : index to i32
          %element = scf.for %j = %zero to %count step %one iter_args(%found = %none) -> i32 {{
            %rank = {extract("%ranks", self.chunks, self.axis, f"%o{self.axis}", "%j")}
            %is_it = arith.cmpi eq, %rank, %wanted : i32
            %other = arith.addi %start, %j : index
            %position = arith.index_cast %other : index to i32
            %next = arith.select %is_it, %position, %found : i32
            scf.yield %next : i32
          }}"""
        return self.over_chunks("%ranks", rank) + self.over_chunks("%runs", invert)

    def read_slot(self, result: str, source: str, slot: str) -> str:
        where = f"{result}_chunk", f"{result}_offset"
        return f"""{where[0]} = arith.divui {slot}, %size : index
          {where[1]} = arith.remui {slot}, %size : index
          {result} = {extract(source, self.chunks, self.axis, *where)}"""

    def compare_heads(self) -> str:
        """Reads the slots %left and %right of %carried, and says if the right one %precedes."""
        reads = [
            f"""{side}_raised = arith.maxsi {side}, %zero : index
              {side}_slot = arith.minsi {side}_raised, %last : index
              {self.read_slot(f"{side}_head", "%carried", f"{side}_slot")}
              {side}_at = arith.index_cast {side}_head : i32 to index"""
            for side in ("%left", "%right")
        ]
        return " ".join([*reads, self.precedes("%right_at", "%left_at")])

    def merge_runs(self) -> str:
        """Defines %merged, from the runs of %carried in pass number %pass."""
        code = f"""{indices(minus_two=-2, first_steps=CHUNK_BITS + 1)}
          %width = arith.shli %size, %pass : index
          %mask = arith.muli %width, %minus_two : index
          %begin = arith.andi %start, %mask : index
          %full_middle = arith.addi %begin, %width : index
          %middle = arith.minsi %full_middle, %length : index
          %full_end = arith.addi %middle, %width : index
          %end = arith.minsi %full_end, %length : index
          %diagonal = arith.addi %middle, %start : index
          %least = arith.subi %diagonal, %end : index
          %low = arith.maxsi %least, %begin : index
          %high = arith.minsi %start, %middle : index
          %steps = arith.addi %pass, %first_steps : index
          %first = scf.for %j = %zero to %steps step %one iter_args(%known = %low) -> index {{
            %stride = arith.shrui %width, %j : index
            %further = arith.addi %known, %stride : index
            %tried = arith.minsi %further, %high : index
            %left = arith.subi %tried, %one : index
            %right = arith.subi %diagonal, %tried : index
            {self.compare_heads()}
            %next = arith.select %precedes, %known, %tried : index
            scf.yield %next : index
          }}
          %taken = arith.addi {self.offset}, %one : index
          %after, %element = scf.for %j = %zero to %taken step %one
              iter_args(%left = %first, %previous = %none) -> (index, i32) {{
            %both = arith.addi %diagonal, %j : index
            %right = arith.subi %both, %left : index
            {self.compare_heads()}
            %has_right = arith.cmpi slt, %right, %end : index
            %lacks_left = arith.cmpi sge, %left, %middle : index
            %wins = arith.andi %precedes, %has_right : i1
            %takes_right = arith.ori %wins, %lacks_left : i1
            %advanced = arith.addi %left, %one : index
            %next = arith.select %takes_right, %left, %advanced : index
            %head = arith.select %takes_right, %right_head, %left_head : i32
            scf.yield %next, %head : index, i32
          }}"""
        return self.over_chunks("%merged", code)

    def code(self) -> str:
        """Defines %order, of type `result`: the positions in their sorted order."""
        passes = max(self.chunks.shape[self.axis] - 1, 0).bit_length()
        flatten = indices(size=self.size) + " "
        flatten += self.read_slot("%element", "%sorted", f"%o{self.axis}")
        return f"""{self.sort_chunks()}
          {indices(first_pass=0, passes=passes, next_pass=1)}
          %sorted = scf.for %pass = %first_pass to %passes step %next_pass
              iter_args(%carried = %runs) -> {self.chunks} {{
            {self.merge_runs()}
            scf.yield %merged : {self.chunks}
          }} {{{PASSES_MARK}}}
          {generate("%order", self.result, flatten)}"""


def rewrite_sort(op: Any) -> None:
    if not is_static(op):
        return
    kinds = list(op.results.types)
    axis = op.attributes["dimension"].value % kinds[0].rank

    def precedes(*positions: str) -> str:
        loads, keys = [], []
        for (k, kind), position in itertools.product(enumerate(kinds), positions):
            loads.append(f"{position}_{k} = {extract(f'%in{k}', kind, axis, position)}")
            keys.append((f"{position}_{k}", kind.element_type))
        return " ".join([*loads, call_region("%precedes", ir.IntegerType.get_signless(1), keys)])

    sort = MergeSort(kinds[0], axis, precedes)
    code = sort.code()
    for k, kind in enumerate(kinds):
        gather = f"""%origin = {extract("%order", sort.result, axis, f"%o{axis}")}
          %at = arith.index_cast %origin : i32 to index
          %element = {extract(f"%in{k}", kind, axis, "%at")}"""
        code += generate(f"%out{k}", kind, gather)
    replace_with_code(op, code, list(op.operands))


def yield_in_place(loop: Any) -> None:
    """Has the loop of passes insert each result over the tensor that it carries.

    Upstream's bufferization wants a loop to yield the buffer that it was given. Canonicalization
    would remove the insertion, so this comes after it.
    """
    if PASSES_MARK not in loop.attributes:
        return
    del loop.attributes[PASSES_MARK]
    block, kind = loop.regions[0].blocks[0], loop.result.type
    end = terminator(block)
    attributes = {
        "static_offsets": ir.DenseI64ArrayAttr.get([0] * kind.rank),
        "static_sizes": ir.DenseI64ArrayAttr.get(kind.shape),
        "static_strides": ir.DenseI64ArrayAttr.get([1] * kind.rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1, 0, 0, 0]),
    }
    operands = end.operands[0], block.arguments[1]
    with ir.InsertionPoint(end):
        end.operands[0] = create(
            "tensor.insert_slice", operands, [kind], attributes=attributes
        ).result
