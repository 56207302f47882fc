"""Converts StableHLO or MHLO to linalg text with jaxlib: `python3 - SOURCE TARGET`.

tank carries this script and runs it in the user's Python. jaxlib's passes do most of the work.
They leave control flow and scatter alone, so those are rewritten here.
"""

import sys
from pathlib import Path
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

TO_STABLEHLO = (
    "hlo-legalize-to-stablehlo,func.func(stablehlo-legalize-composite-to-call),inline,"
    "func.func(chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops)"
)
TO_LINALG = "stablehlo-legalize-to-linalg"
TIDY = "stablehlo-convert-to-signless,inline,canonicalize,symbol-dce"

# What a scatter may combine with, for integers and for floats.
COMBINERS = {
    "stablehlo.add": ("arith.addi", "arith.addf"),
    "stablehlo.subtract": ("arith.subi", "arith.subf"),
    "stablehlo.multiply": ("arith.muli", "arith.mulf"),
    "stablehlo.maximum": ("arith.maxsi", "arith.maximumf"),
    "stablehlo.minimum": ("arith.minsi", "arith.minimumf"),
}


def run_passes(module: ir.Module, pipeline: str) -> None:
    passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def find(module: ir.Module, *names: str) -> list[Any]:
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name in names:
            found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def create(name: str, operands: Any = (), results: Any = (), **options: Any) -> Any:
    return ir.Operation.create(name, list(results), list(operands), **options)


def scalar(tensor: Any) -> Any:
    return create("tensor.extract", [tensor], [tensor.type.element_type]).result


def replace(old: Any, results: Any) -> None:
    for before, after in zip(old.results, results, strict=True):
        before.replace_all_uses_with(after)
    old.erase()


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
            f"%id{d} = tensor.extract %indices[{where}] : {indices}",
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


def scatter_function(op: Any, combiner: str | None) -> str:
    """Scatter turned round: each element of the result looks through all the windows."""
    operand, indices, updates = (value.type for value in op.operands)
    element = operand.element_type
    lines, counts, source = scatter_match(op)
    depth = len(counts)
    lines.append(f"%update = tensor.extract %updates[{source}] : {updates}")
    if combiner:
        lines.append(f"%combined = {combiner} %old{depth}, %update : {element}")
    new = "%combined" if combiner else "%update"
    lines.append(f"%new{depth} = arith.select %hit{operand.rank}, {new}, %old{depth} : {element}")
    for k in reversed(range(depth)):
        lines = [
            f"%count{k} = arith.constant {counts[k]} : index",
            f"%new{k} = scf.for %s{k} = %zero to %count{k} step %one",
            f"iter_args(%old{k + 1} = %old{k}) -> {element} {{",
            *lines,
            f"scf.yield %new{k + 1} : {element} }}",
        ]
    lines = [*(f"%o{d} = linalg.index {d} : index" for d in range(operand.rank)), *lines]
    identity = f"affine_map<{ir.AffineMap.get_identity(operand.rank)}>"
    iterators = ", ".join(['"parallel"'] * operand.rank)
    return f"""func.func private @scatter(%operand: {operand}, %indices: {indices},
                                          %updates: {updates}) -> {operand} {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %empty = tensor.empty() : {operand}
      %result = linalg.generic {{indexing_maps = [{identity}, {identity}],
                                 iterator_types = [{iterators}]}}
          ins(%operand : {operand}) outs(%empty : {operand}) {{
      ^bb0(%old0: {element}, %unused: {element}):
        {" ".join(lines)}
        linalg.yield %new0 : {element}
      }} -> {operand}
      return %result : {operand}
    }}"""


def rewrite_scatter(op: Any) -> None:
    """Covers what `x.at[i].set(y)`, `.add(y)` and their like give. Other forms are left."""
    block = op.regions[0].blocks[0]
    first, *rest = block.operations
    old, new = block.arguments[0], block.arguments[1]
    combiners = COMBINERS.get(first.name) if rest else (None, None)
    is_simple = len(rest) <= 1 and list(first.operands) == ([old, new] if rest else [new])
    is_static = all(value.type.has_static_shape for value in op.operands)
    is_signed = not str(old.type).startswith(("tensor<ui", "tensor<i1>"))
    if combiners and (is_signed or not rest) and is_simple and is_static and len(op.operands) == 3:
        is_float = isinstance(op.result.type.element_type, ir.FloatType)
        holder = ir.Module.parse(scatter_function(op, combiners[is_float]))
        function = holder.body.operations[0].operation
        replace(op, _jax_mlir_ext.inlined_func_call(function, list(op.operands), op.location))


def rewrite(module: ir.Module, how: Any, *names: str) -> None:
    for op in find(module, *names):
        with ir.InsertionPoint(op), op.location:
            how(op)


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
        rewrite(module, rewrite_scatter, "stablehlo.scatter")
        run_passes(module, TO_LINALG)
        rewrite(module, rewrite_while, "stablehlo.while")
        rewrite(module, rewrite_branches, "stablehlo.case", "stablehlo.if")
        run_passes(module, TIDY)
        return str(module.operation.get_asm(enable_debug_info=has_locations))


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(convert(Path(sys.argv[1]).read_bytes()), encoding="utf-8")
    except (ir.MLIRError, ValueError) as error:
        sys.exit(str(error).replace('"-":', "line "))
