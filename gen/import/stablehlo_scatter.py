"""Rewrites stablehlo.scatter so that each element of the result collects its own updates.

With few windows it looks through them all. Otherwise the updates are sorted by where they go, and
it walks its own segment of them. Either way they are combined in their order.
"""

import math
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from stablehlo_editing import (
    SHORT_LINE,
    call_region,
    converted,
    generate,
    indices,
    is_static,
    is_unsigned,
    replace_with_code,
)
from stablehlo_sort import MergeSort


class Scatter:
    """The shapes of a scatter. In its code, %s0, %s1, ... say which window is meant."""

    def __init__(self, op: Any) -> None:
        self.operand, self.ids, self.updates = (value.type for value in op.operands)
        self.element = self.operand.element_type
        dims = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
        index_dims = [d for d in range(self.ids.rank) if d != dims.index_vector_dim]
        self.counts = [self.ids.shape[d] for d in index_dims]
        self.position = {d: f"%s{k}" for k, d in enumerate(index_dims)}
        self.indexed = list(dims.scattered_dims_to_operand_dims)

        # For the operand's dimensions: where a window starts, if not at 0, and how wide it is.
        batches = zip(dims.input_batching_dims, dims.scatter_indices_batching_dims, strict=True)
        self.starts = {d: self.position[batch] for d, batch in batches}
        self.starts |= {d: f"%start{d}" for d in self.indexed}
        collapsed = {*dims.inserted_window_dims, *dims.input_batching_dims}
        spans = (d for d in range(self.operand.rank) if d not in collapsed)
        self.windows = dict(zip(spans, dims.update_window_dims, strict=True))
        self.widths = [
            self.updates.shape[self.windows[d]] if d in self.windows else 1
            for d in range(self.operand.rank)
        ]

    def read_starts(self) -> str:
        """Defines the window's starts, and %fits: a window that sticks out is dropped whole."""
        lines = ["%fits0 = arith.constant true"]
        for k, d in enumerate(self.indexed):
            where = ", ".join(self.position.get(i, f"%k{k}") for i in range(self.ids.rank))
            lines += [
                indices(**{f"k{k}": k, f"last{d}": self.operand.shape[d] - self.widths[d]}),
                f"%id{d} = tensor.extract %in1[{where}] : {self.ids}",
                f"%start{d} = arith.index_cast %id{d} : {self.ids.element_type} to index",
                f"%inside{d} = arith.cmpi ule, %start{d}, %last{d} : index",
                f"%fits{k + 1} = arith.andi %fits{k}, %inside{d} : i1",
            ]
        return " ".join([*lines, f"%fits = arith.andi %fits0, %fits{len(self.indexed)} : i1"])

    def cover(self, starts: dict[int, str], dims: list[int], condition: str) -> str:
        """Defines %hit: `condition`, and the window covers the element %o0, %o1, ... along `dims`.

        %at<d> is where in the window that element lies.
        """
        lines, hit = [], condition
        for d in dims:
            lines += [
                indices(**{f"width{d}": self.widths[d]}),
                f"%w{d} = arith.subi %o{d}, {starts.get(d, '%zero')} : index",
                f"%covers{d} = arith.cmpi ult, %w{d}, %width{d} : index",
                f"%hit{d} = arith.andi {hit}, %covers{d} : i1",
                f"%at{d} = arith.select %covers{d}, %w{d}, %zero : index",
            ]
            hit = f"%hit{d}"
        return " ".join([*lines, f"%hit = arith.andi {hit}, {condition} : i1"])

    def update(self, old: str, new: str) -> str:
        """Defines `new`: if %hit, `old` combined with the window's element at %at<d>."""
        offsets = {u: f"%at{d}" for d, u in self.windows.items()}
        loops, element = iter(self.position.values()), self.element
        source = ", ".join(offsets.get(u) or next(loops) for u in range(self.updates.rank))
        return f"""%update = tensor.extract %in2[{source}] : {self.updates}
          {call_region("%combined", element, [(old, element), ("%update", element)])}
          {new} = arith.select %hit, %combined, {old} : {element}"""

    def collect(self, code: str) -> str:
        """Defines %out0, by `code`, which makes an %element from the operand's, %old0."""
        here = ", ".join(f"%o{d}" for d in range(self.operand.rank))
        return generate(
            "%out0", self.operand, f"%old0 = tensor.extract %in0[{here}] : {self.operand} {code}"
        )

    def by_search(self) -> str:
        def new(k: int) -> str:
            return f"%new{k}" if k else "%element"

        depth = len(self.counts)
        code = f"""{self.read_starts()}
          {self.cover(self.starts, list(range(self.operand.rank)), "%fits")}
          {self.update(f"%old{depth}", new(depth))}"""
        for k in reversed(range(depth)):
            code = f"""{indices(**{f"count{k}": self.counts[k]})}
              {new(k)} = scf.for %s{k} = %zero to %count{k} step %one
                  iter_args(%old{k + 1} = %old{k}) -> {self.element} {{
                {code}
                scf.yield {new(k + 1)} : {self.element}
              }}"""
        return self.collect(code)

    def by_sorting(self) -> str:
        """An item is a window, and an offset in it along each dimension in which windows start.

        Its key is its row-major place in those dimensions of the operand, and one past the last
        place if it is dropped.
        """
        placed = sorted(self.starts)
        others = [d for d in range(self.operand.rank) if d not in placed]
        parts = dict(zip(self.position.values(), self.counts, strict=True))
        parts |= {f"%at{d}": self.widths[d] for d in placed}
        sizes = [self.operand.shape[d] for d in placed]
        item_count, place_count = math.prod(parts.values()), math.prod(sizes)
        i32 = ir.IntegerType.get_signless(32)
        items = ir.RankedTensorType.get([item_count], i32)
        bounds = ir.RankedTensorType.get([place_count + 1], i32)

        sums = [f"%to{d} = arith.addi {self.starts[d]}, %at{d} : index" for d in placed]
        keys = f"""{unravel("%o0", parts)} {self.read_starts()} {" ".join(sums)}
          {ravel("%place", [f"%to{d}" for d in placed], sizes)} {indices(nowhere=place_count)}
          %key = arith.select %fits, %place, %nowhere : index
          %element = arith.index_cast %key : index to i32"""

        def precedes(a: str, b: str) -> str:
            return f"""%key_a = tensor.extract %keys[{a}] : {items}
              %key_b = tensor.extract %keys[{b}] : {items}
              %precedes = arith.cmpi slt, %key_a, %key_b : i32"""

        segment = f"""{ravel("%place", [f"%o{d}" for d in placed], sizes)}
          %next_place = arith.addi %place, %one : index
          {read_index("%from", "%bounds", bounds, "%place")}
          {read_index("%until", "%bounds", bounds, "%next_place")}
          %true = arith.constant true
          {self.cover({}, others, "%true")}
          %element = scf.for %j = %from to %until step %one
              iter_args(%old = %old0) -> {self.element} {{
            {read_index("%item", "%order", items, "%j")}
            {unravel("%item", parts)}
            {self.update("%old", "%new")}
            scf.yield %new : {self.element}
          }}"""
        return (
            generate("%keys", items, keys)
            + MergeSort(items, 0, precedes).code()
            + generate("%bounds", bounds, count_lesser_keys(items))
            + self.collect(segment)
        )


def read_index(result: str, source: str, kind: Any, position: str) -> str:
    return f"""{result}_word = tensor.extract {source}[{position}] : {kind}
      {result} = arith.index_cast {result}_word : i32 to index"""


def ravel(result: str, positions: list[str], sizes: list[int]) -> str:
    """The code for the row-major place of `positions` among `sizes`."""
    lines, total = [], "%zero"
    for k, position in enumerate(positions):
        lines += [
            f"{result}_stride{k} = arith.constant {math.prod(sizes[k + 1 :])} : index",
            f"{result}_term{k} = arith.muli {position}, {result}_stride{k} : index",
            f"{result}_sum{k} = arith.addi {total}, {result}_term{k} : index",
        ]
        total = f"{result}_sum{k}"
    return " ".join([*lines, f"{result} = arith.addi {total}, %zero : index"])


def unravel(place: str, sizes: dict[str, int]) -> str:
    """The code that defines each name as its position, at that row-major place among `sizes`."""
    lines = []
    for name, size in reversed(sizes.items()):
        lines += [
            f"{name}_size = arith.constant {size} : index",
            f"{name} = arith.remui {place}, {name}_size : index",
            f"{name}_rest = arith.divui {place}, {name}_size : index",
        ]
        place = f"{name}_rest"
    return " ".join(lines)


def count_lesser_keys(items: Any) -> str:
    """The code for how many %keys are less than %o0, by a binary search through their %order."""
    length = items.shape[0]
    return f"""{indices(length=length, steps=length.bit_length(), top=1 << length.bit_length() - 1)}
      %lesser = scf.for %j = %zero to %steps step %one iter_args(%known = %zero) -> index {{
        %stride = arith.shrui %top, %j : index
        %further = arith.addi %known, %stride : index
        %tried = arith.minsi %further, %length : index
        %slot = arith.subi %tried, %one : index
        {read_index("%item", "%order", items, "%slot")}
        {read_index("%key", "%keys", items, "%item")}
        %is_less = arith.cmpi slt, %key, %o0 : index
        %next = arith.select %is_less, %tried, %known : index
        scf.yield %next : index
      }}
      %element = arith.index_cast %lesser : index to i32"""


def rewrite_scatter(op: Any) -> None:
    if len(op.operands) != 3 or not is_static(op):
        return
    if is_unsigned(op.operands[1].type.element_type):
        op.operands[1] = converted(op.operands[1], ir.IntegerType.get_signless(64))
    scatter = Scatter(op)
    place_count = math.prod(scatter.operand.shape[d] for d in scatter.starts)
    is_short = min(math.prod(scatter.counts), place_count) <= SHORT_LINE or 0 in scatter.widths
    code = scatter.by_search() if is_short else scatter.by_sorting()
    replace_with_code(op, code, list(op.operands))
