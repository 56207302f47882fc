"""Converts StableHLO or MHLO to linalg text with jaxlib: run it with SOURCE and TARGET.

tank carries this script and runs it in the user's Python. jaxlib's passes do most of the work.
What they leave alone (control flow, scatter, sort), get wrong (the sign of a widened operand, a
cast out of range) or make quadratic (cumsum) is rewritten here and in the modules beside this one.
"""

import sys
from pathlib import Path
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from stablehlo_editing import (
    constant,
    converted,
    create,
    find,
    is_static,
    is_unsigned,
    replace,
    replace_with_code,
    rewrite,
    run_passes,
    scalar,
    terminator,
    with_element,
)
from stablehlo_scan import rewrite_scan
from stablehlo_scatter import rewrite_scatter
from stablehlo_shapes import rewrite_dynamic_shapes
from stablehlo_sort import rewrite_sort, yield_in_place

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
    end = terminator(block)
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
    wanted = constant(selector.type, value)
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


# ---- Arithmetic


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
        rewrite(module, rewrite_scan, "stablehlo.reduce_window")
        rewrite_dynamic_shapes(module)
        run_passes(module, f"inline,func.func(chlo-legalize-to-stablehlo),{TO_LINALG}")
        rewrite(module, rewrite_while, "stablehlo.while")
        rewrite(module, rewrite_branches, "stablehlo.case", "stablehlo.if")
        run_passes(module, TIDY)
        rewrite(module, yield_in_place, "scf.for")
        return str(module.operation.get_asm(enable_debug_info=has_locations))


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(convert(Path(sys.argv[1]).read_bytes()), encoding="utf-8")
    except (ir.MLIRError, ValueError) as error:
        sys.exit(str(error).replace('"-":', "line "))
