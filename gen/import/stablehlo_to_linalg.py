"""Converts StableHLO or MHLO to linalg text with jaxlib: run it with SOURCE and TARGET.

tank carries this script and runs it in the user's Python. jaxlib's passes do most of the work.
What they leave alone (control flow, scatter, sort) or get wrong (the sign of a widened operand, a
cast out of range) is rewritten here.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from stablehlo_editing import (
    call_region,
    converted,
    create,
    find,
    generate,
    is_static,
    replace,
    replace_with_code,
    rewrite,
    run_passes,
    scalar,
    with_element,
)
from stablehlo_shapes import rewrite_dynamic_shapes

TO_STABLEHLO = (
    "hlo-legalize-to-stablehlo,func.func(stablehlo-legalize-composite-to-call),inline,"
    "func.func(chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops)"
)
TO_LINALG = "stablehlo-legalize-to-linalg"
TIDY = "stablehlo-convert-to-signless,inline,canonicalize,symbol-dce"


# ---- Control flow


def move_region(source: Any, target: Any, is_condition: bool = False) -> None:
    source.blocks[0].append_to(target)
    block = target.blocks[0]
    end = block.operations[len(block.operations) - 1]
    with ir.InsertionPoint(end):
        if is_condition:
            create("scf.condition", [scalar(end.operands[0]), *block.arguments])
        else:
            create("scf.yield", end.operands)
    end.erase()


def rewrite_while(op: Any) -> None:
    loop = create("scf.while", op.operands, op.results.types, regions=2)
    move_region(op.regions[0], loop.regions[0], is_condition=True)
    move_region(op.regions[1], loop.regions[1])
    replace(op, loop.results)


def choose(selector: Any, branches: list[Any], types: Any, value: int) -> Any:
    """Takes the first branch if `selector` is `value`, the next if it is one more, and so on."""
    attribute = ir.IntegerAttr.get(selector.type, value)
    wanted = create("arith.constant", [], [selector.type], attributes={"value": attribute}).result
    equal = {"predicate": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 0)}
    is_taken = create(
        "arith.cmpi", [selector, wanted], [ir.IntegerType.get_signless(1)], attributes=equal
    )
    choice = create("scf.if", is_taken.results, types, regions=2)
    move_region(branches[0], choice.regions[0])
    if len(branches) == 2:
        move_region(branches[1], choice.regions[1])
    else:
        with ir.InsertionPoint(choice.regions[1].blocks.append()):
            create("scf.yield", choose(selector, branches[1:], types, value + 1))
    return choice.results


def rewrite_branches(op: Any) -> None:
    if len(op.regions) > 1:
        first = 1 if op.name == "stablehlo.if" else 0
        replace(op, choose(scalar(op.operands[0]), list(op.regions), op.results.types, first))


# ---- Scatter and sort


def scatter_match(op: Any) -> tuple[list[str], list[int], str]:
    """The code that tells whether the window at loop position %s<k> covers the element %o<d>.

    Also gives the loops' sizes, and where in the updates that element then is.
    """
    operand, indices, updates = (value.type for value in op.operands)
    dims = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    index_dims = [d for d in range(indices.rank) if d != dims.index_vector_dim]
    position = {d: f"%s{k}" for k, d in enumerate(index_dims)}
    batches = zip(dims.input_batching_dims, dims.scatter_indices_batching_dims, strict=True)
    starts = {d: position[batch] for d, batch in batches}
    lines = ["%hit0 = arith.constant true"]
    for k, d in enumerate(dims.scattered_dims_to_operand_dims):
        where = ", ".join(position.get(i, f"%k{k}") for i in range(indices.rank))
        starts[d] = f"%start{d}"
        lines += [
            f"%k{k} = arith.constant {k} : index",
            f"%id{d} = tensor.extract %in1[{where}] : {indices}",
            f"%start{d} = arith.index_cast %id{d} : {indices.element_type} to index",
        ]
    collapsed = {*dims.inserted_window_dims, *dims.input_batching_dims}
    spans = (d for d in range(operand.rank) if d not in collapsed)
    windows = dict(zip(spans, dims.update_window_dims, strict=True))
    for d, size in enumerate(operand.shape):
        width, start = updates.shape[windows[d]] if d in windows else 1, starts.get(d, "%zero")
        lines += [
            f"%width{d} = arith.constant {width} : index",
            f"%last{d} = arith.constant {size - width} : index",
            f"%w{d} = arith.subi %o{d}, {start} : index",
            f"%covers{d} = arith.cmpi ult, %w{d}, %width{d} : index",
            f"%fits{d} = arith.cmpi ule, {start}, %last{d} : index",
            f"%both{d} = arith.andi %covers{d}, %fits{d} : i1",
            f"%hit{d + 1} = arith.andi %hit{d}, %both{d} : i1",
            f"%at{d} = arith.select %covers{d}, %w{d}, %zero : index",
        ]
    offsets, loops = {u: f"%at{d}" for d, u in windows.items()}, iter(position.values())
    source = ", ".join(offsets.get(u) or next(loops) for u in range(updates.rank))
    return lines, [indices.shape[d] for d in index_dims], source


def rewrite_scatter(op: Any) -> None:
    """Scatter turned round: each element of the result looks through all the windows."""
    if len(op.operands) != 3 or not is_static(op):
        return
    if is_unsigned(op.operands[1].type.element_type):
        op.operands[1] = converted(op.operands[1], ir.IntegerType.get_signless(64))
    operand, _, updates = (value.type for value in op.operands)
    element = operand.element_type
    lines, counts, source = scatter_match(op)
    depth = len(counts)
    lines += [
        f"%update = tensor.extract %in2[{source}] : {updates}",
        call_region("%combined", element, [(f"%old{depth}", element), ("%update", element)]),
        f"%new{depth} = arith.select %hit{operand.rank}, %combined, %old{depth} : {element}",
    ]
    for k in reversed(range(depth)):
        lines = [
            f"%count{k} = arith.constant {counts[k]} : index",
            f"%new{k} = scf.for %s{k} = %zero to %count{k} step %one",
            f"iter_args(%old{k + 1} = %old{k}) -> {element} {{",
            *lines,
            f"scf.yield %new{k + 1} : {element} }}",
        ]
    here = ", ".join(f"%o{d}" for d in range(operand.rank))
    code = " ".join([f"%old0 = tensor.extract %in0[{here}] : {operand}", *lines])
    replace_with_code(
        op, generate("%out0", operand, code.replace("%new0", "%element")), list(op.operands)
    )


def rewrite_sort(op: Any) -> None:
    """An element's place is the number of those that go before it. Equal ones keep their order."""
    if not is_static(op):
        return
    kinds, flag = list(op.results.types), ir.IntegerType.get_signless(1)
    numbers = with_element(kinds[0], ir.IntegerType.get_signless(32))
    axis = op.attributes["dimension"].value % numbers.rank

    def extract(source: str, kind: Any, index: str) -> str:
        where = ", ".join(index if d == axis else f"%o{d}" for d in range(kind.rank))
        return f"tensor.extract {source}[{where}] : {kind}"

    def total(term: str) -> str:
        """The sum of the %term that this gives for each %j along the axis."""
        return f"""%length = arith.constant {numbers.shape[axis]} : index
          %none = arith.constant 0 : i32
          %element = scf.for %j = %zero to %length step %one iter_args(%sum = %none) -> i32 {{
            {term}
            %next = arith.addi %sum, %term : i32
            scf.yield %next : i32
          }}"""

    # Of each pair, the later goes first only if it is less.
    loads, pairs = [], []
    for (k, kind), side in itertools.product(enumerate(kinds), ("%late", "%early")):
        loads.append(f"{side}{k} = {extract(f'%in{k}', kind, side)}")
        pairs.append((f"{side}{k}", kind.element_type))
    place = f"""%early = arith.minsi %j, %o{axis} : index
      %late = arith.maxsi %j, %o{axis} : index
      {" ".join(loads)}
      {call_region("%swaps", flag, pairs)}
      %is_early = arith.cmpi slt, %j, %o{axis} : index
      %is_other = arith.cmpi ne, %j, %o{axis} : index
      %goes_first = arith.xori %swaps, %is_early : i1
      %counts = arith.andi %goes_first, %is_other : i1
      %term = arith.extui %counts : i1 to i32"""
    origin = f"""%place = {extract("%places", numbers, "%j")}
      %here = arith.index_cast %o{axis} : index to i32
      %from = arith.index_cast %j : index to i32
      %lands = arith.cmpi eq, %place, %here : i32
      %term = arith.select %lands, %from, %none : i32"""
    code = generate("%places", numbers, total(place)) + generate("%origins", numbers, total(origin))
    for k, kind in enumerate(kinds):
        gather = f"""%origin = {extract("%origins", numbers, f"%o{axis}")}
          %at = arith.index_cast %origin : i32 to index
          %element = {extract(f"%in{k}", kind, "%at")}"""
        code += generate(f"%out{k}", kind, gather)
    replace_with_code(op, code, list(op.operands))


# ---- Arithmetic


def is_unsigned(element: Any) -> bool:
    return isinstance(element, ir.IntegerType) and (element.is_unsigned or element.width == 1)


def widen_factors(op: Any) -> None:
    """linalg's own widening of a factor would take it to be signed."""
    wide = op.result.type.element_type
    for k, factor in enumerate(op.operands):
        if is_unsigned(factor.type.element_type) and factor.type.element_type != wide:
            op.operands[k] = converted(factor, wide)


def saturate(op: Any) -> None:
    """XLA gives the nearest end of an integer's range for a float outside it, and 0 for NaN."""
    source, target = op.operands[0].type, op.result.type
    integer = target.element_type
    if not isinstance(source.element_type, ir.FloatType) or not isinstance(integer, ir.IntegerType):
        return
    if integer.width == 1:
        return
    # f32 holds both ends, where a narrower float might not.
    wide = source if source.element_type.width > 32 else with_element(source, ir.F32Type.get())
    low = 0 if integer.is_unsigned else -(2 ** (integer.width - 1))
    end = low + 2**integer.width
    flags = with_element(source, ir.IntegerType.get_signless(1))

    def splat(name: str, value: str, kind: Any) -> str:
        return f"""{name} = "chlo.constant_like"(%x) {{value = {value} : {kind.element_type}}}
            : ({wide}) -> {kind}"""

    code = f"""%x = stablehlo.convert %in0 : ({source}) -> {wide}
      {splat("%low", f"{low}.0", wide)} {splat("%end", f"{end}.0", wide)}
      {splat("%zero", "0.0", wide)} {splat("%most", str(end - 1), target)}
      %raised = stablehlo.maximum %x, %low : {wide}
      %fits = stablehlo.compare LT, %x, %end : ({wide}, {wide}) -> {flags}
      %is_over = stablehlo.compare GE, %x, %end : ({wide}, {wide}) -> {flags}
      %safe = stablehlo.select %fits, %raised, %zero : {flags}, {wide}
      %whole = stablehlo.convert %safe : ({wide}) -> {target}
      %out0 = stablehlo.select %is_over, %most, %whole : {flags}, {target}"""
    replace_with_code(op, code, list(op.operands))


def rewrite_idle_reduction(op: Any) -> None:
    """Over no dimensions it gives its inputs, and over no elements its initial values."""
    if not len(op.attributes["dimensions"]):
        replace(op, list(op.operands)[: len(op.results)])
    elif 0 in op.operands[0].type.shape and is_static(op):
        nowhere = {"broadcast_dimensions": ir.DenseI64ArrayAttr.get([])}
        starts = list(op.operands)[len(op.results) :]
        filled = [
            create("stablehlo.broadcast_in_dim", [start], [kind], attributes=nowhere).result
            for start, kind in zip(starts, op.results.types, strict=True)
        ]
        replace(op, filled)


def rewrite_barrier(op: Any) -> None:
    replace(op, op.operands)


# ---- The whole module


def remove_sharding(module: ir.Module) -> None:
    """JAX notes where arrays lie even when there is one device."""
    for op in find(module, "sdy.sharding_constraint", "sdy.mesh"):
        replace(op, op.operands)
    for function in find(module, "func.func"):
        for name in ("arg_attrs", "res_attrs"):
            if name in function.attributes:
                del function.attributes[name]


def make_context() -> ir.Context:
    context, registry = ir.Context(), ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for register in (stablehlo.register_dialect, chlo.register_dialect, sdy.register_dialect):
        register(context)
    mhlo.register_mhlo_dialect(context)
    stablehlo.register_stablehlo_passes()
    mhlo.register_mhlo_passes()
    with context:  # Only a pass that needs them loads linalg and tensor.
        run_passes(ir.Module.parse(""), TO_LINALG)
    return context


def convert(source: bytes) -> str:
    with make_context() as context:
        if source.startswith(b"ML\xefR") and b"StableHLO_v" in source[:32]:
            module = stablehlo.deserialize_portable_artifact(context, source)
        else:
            module = ir.Module.parse(source.removeprefix(b"\xef\xbb\xbf"))
        has_locations = not str(module.operation.location).startswith('loc("-"')
        remove_sharding(module)
        run_passes(module, TO_STABLEHLO)
        rewrite(module, rewrite_barrier, "stablehlo.optimization_barrier")
        rewrite(module, rewrite_idle_reduction, "stablehlo.reduce")
        rewrite(module, widen_factors, "stablehlo.dot_general", "stablehlo.convolution")
        rewrite(module, saturate, "stablehlo.convert")
        rewrite(module, rewrite_scatter, "stablehlo.scatter")
        rewrite(module, rewrite_sort, "stablehlo.sort")
        rewrite_dynamic_shapes(module)
        run_passes(module, f"inline,func.func(chlo-legalize-to-stablehlo),{TO_LINALG}")
        rewrite(module, rewrite_while, "stablehlo.while")
        rewrite(module, rewrite_branches, "stablehlo.case", "stablehlo.if")
        run_passes(module, TIDY)
        return str(module.operation.get_asm(enable_debug_info=has_locations))


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(convert(Path(sys.argv[1]).read_bytes()), encoding="utf-8")
    except (ir.MLIRError, ValueError) as error:
        sys.exit(str(error).replace('"-":', "line "))
