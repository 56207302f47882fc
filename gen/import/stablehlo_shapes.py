"""Rewrites the operations of jax.export that take their sizes from small tensors of integers."""

from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import stablehlo

from stablehlo_editing import constant, create, find, replace, replace_with_code, rewrite

# What JAX computes sizes with, and the same on scalars.
ARITHMETIC = {
    "stablehlo.add": "arith.addi",
    "stablehlo.subtract": "arith.subi",
    "stablehlo.multiply": "arith.muli",
    "stablehlo.divide": "arith.divsi",
    "stablehlo.remainder": "arith.remsi",
    "stablehlo.maximum": "arith.maxsi",
    "stablehlo.minimum": "arith.minsi",
    "stablehlo.and": "arith.andi",
    "stablehlo.or": "arith.ori",
    "stablehlo.select": "arith.select",
}
MAX_RANK = 8
PREDICATES = ["EQ", "NE", "LT", "LE", "GT", "GE"]
MOVES = ["stablehlo.concatenate", "stablehlo.reshape"]
OTHERS = ["stablehlo.compare", "stablehlo.convert", "stablehlo.sign"]


def maker_of(value: Any) -> str | None:
    return None if isinstance(value.owner, ir.Block) else value.owner.name


def elements_of(value: Any) -> list[Any]:
    if maker_of(value) == "tensor.from_elements":
        return list(value.owner.operands)
    return [constant(value.type.element_type, int(x)) for x in value.owner.attributes["value"]]


def compute_scalar(op: Any, operands: list[Any]) -> Any:
    element = op.result.type.element_type
    if op.name == "stablehlo.compare":
        direction = stablehlo.ComparisonDirectionAttr(op.attributes["comparison_direction"]).value
        predicate = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), PREDICATES.index(direction))
        return create("arith.cmpi", operands, [element], attributes={"predicate": predicate}).result
    if op.name == "stablehlo.sign":
        capped = create("arith.minsi", [operands[0], constant(element, 1)], [element]).result
        return create("arith.maxsi", [capped, constant(element, -1)], [element]).result
    if op.name != "stablehlo.convert":
        return create(ARITHMETIC[op.name], operands, [element]).result
    width = operands[0].type.width
    name = "arith.trunci" if width > element.width else f"arith.ext{'u' if width == 1 else 's'}i"
    return operands[0] if width == element.width else create(name, operands, [element]).result


def rewrite_size_arithmetic(op: Any) -> None:
    """Computes on sizes as scalars, where a compiler can see that they follow from the shapes."""
    type_, makers = op.result.type, {maker_of(value) for value in op.operands}
    element = type_.element_type
    is_size = isinstance(element, ir.IntegerType) and element.is_signless
    is_short = type_.has_static_shape and type_.rank <= 1 and sum(type_.shape) <= MAX_RANK
    if not is_size or not is_short or makers - {"stablehlo.constant", "tensor.from_elements"}:
        return
    operands = [elements_of(value) for value in op.operands]
    if op.name in MOVES:
        elements = [scalar for scalars in operands for scalar in scalars]
    elif len(set(map(len, operands))) == 1:
        elements = [compute_scalar(op, list(scalars)) for scalars in zip(*operands, strict=True)]
    else:
        return
    replace(op, create("tensor.from_elements", elements, [type_]).results)


def read_sizes(name: str, operand: int, type_: Any) -> list[str]:
    """Lines that make %<name>0, %<name>1, ... the elements of that operand, as indices."""
    return [
        f"""%{name}_at{d} = arith.constant {d} : index
        %{name}_int{d} = tensor.extract %in{operand}[%{name}_at{d}] : {type_}
        %{name}{d} = arith.index_cast %{name}_int{d} : {type_.element_type} to index"""
        for d in range(type_.shape[0])
    ]


def read_dims(name: str, operand: int, type_: Any) -> list[str]:
    """The same for the operand's own sizes."""
    return [
        f"""%{name}_at{d} = arith.constant {d} : index
        %{name}{d} = tensor.dim %in{operand}, %{name}_at{d} : {type_}"""
        for d in range(type_.rank)
    ]


def pick_elements(op: Any, sizes: list[str], before: list[str], body: list[str], at: Any) -> None:
    """Makes element %i0, %i1, ... of the result that of the first operand `at` those indices."""
    source, result = op.operands[0].type, op.result.type
    dynamic = ", ".join(size for d, size in enumerate(sizes) if result.is_dynamic_dim(d))
    indices = ", ".join(f"%i{d}: index" for d in range(result.rank))
    lines = [
        "%zero = arith.constant 0 : index",
        *before,
        f"%out0 = tensor.generate {dynamic} {{ ^bb0({indices}):",
        *body,
        f"%element = tensor.extract %in0[{', '.join(at)}] : {source}",
        f"tensor.yield %element : {source.element_type} }} : {result}",
    ]
    replace_with_code(op, "\n".join(lines), list(op.operands))


def numbered(name: str, count: int) -> list[str]:
    return [f"%{name}{d}" for d in range(count)]


def rewrite_size(op: Any) -> None:
    lines = read_dims("size", 0, op.operands[0].type)
    lines.append(f"""%size = arith.index_cast %size{op.attributes["dimension"].value} : index to i32
        %out0 = tensor.from_elements %size : tensor<i32>""")
    replace_with_code(op, "\n".join(lines), list(op.operands))


def rewrite_dynamic_reshape(op: Any) -> None:
    source, sizes = (value.type for value in op.operands)
    code = f"%out0 = tensor.reshape %in0(%in1) : ({source}, {sizes}) -> {op.result.type}"
    replace_with_code(op, code, list(op.operands))


def rewrite_dynamic_broadcast(op: Any) -> None:
    """JAX expands only sizes that it knows to be 1."""
    source, sizes = (value.type for value in op.operands)
    targets = zip(source.shape, op.attributes["broadcast_dimensions"], strict=True)
    at = ["%zero" if size == 1 else f"%i{d}" for size, d in targets]
    pick_elements(op, numbered("size", sizes.shape[0]), read_sizes("size", 1, sizes), [], at)


def rewrite_dynamic_slice(op: Any) -> None:
    rank, sizes = op.result.type.rank, op.operands[1].type
    before = [line for k, name in enumerate("abs", 1) for line in read_sizes(name, k, sizes)]
    before += [
        f"""%span{d} = arith.subi %b{d}, %a{d} : index
        %size{d} = arith.ceildivsi %span{d}, %s{d} : index"""
        for d in range(rank)
    ]
    body = [
        f"""%step{d} = arith.muli %i{d}, %s{d} : index
        %at{d} = arith.addi %a{d}, %step{d} : index"""
        for d in range(rank)
    ]
    pick_elements(op, numbered("size", rank), before, body, numbered("at", rank))


def rewrite_dynamic_gather(op: Any) -> None:
    """Each slice starts where its indices say, moved so that it lies within the operand."""
    source, ids, *widths = (value.type for value in op.operands)
    if not widths and source.has_static_shape and ids.has_static_shape:
        return
    dims = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    before = read_dims("length", 0, source) + read_dims("count", 1, ids)
    if widths:
        before += read_sizes("width", 2, widths[0])
    else:
        constants = enumerate(op.attributes["slice_sizes"])
        before += [f"%width{d} = arith.constant {width} : index" for d, width in constants]

    # Each dimension of the result is one of the slice's or one of the indices'.
    dropped = [*dims.collapsed_slice_dims, *dims.operand_batching_dims]
    kept = (d for d in range(source.rank) if d not in dropped)
    of_slice = dict(zip(kept, dims.offset_dims, strict=True))
    batches = (r for r in range(op.result.type.rank) if r not in dims.offset_dims)
    listed = (d for d in range(ids.rank) if d != dims.index_vector_dim)
    of_ids = dict(zip(listed, batches, strict=True))
    sizes = {r: f"%width{d}" for d, r in of_slice.items()}
    sizes |= {r: f"%count{d}" for d, r in of_ids.items()}

    at = [f"%i{of_slice[d]}" if d in of_slice else "%zero" for d in range(source.rank)]
    for d, paired in zip(dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True):
        at[d] = f"%i{of_ids[paired]}"
    body = []
    for k, d in enumerate(dims.start_index_map):
        place = ", ".join(f"%i{of_ids[e]}" if e in of_ids else f"%k{d}" for e in range(ids.rank))
        body.append(f"""%k{d} = arith.constant {k} : index
            %id{d} = tensor.extract %in1[{place}] : {ids}
            %start{d} = arith.index_cast %id{d} : {ids.element_type} to index
            %room{d} = arith.subi %length{d}, %width{d} : index
            %low{d} = arith.maxsi %start{d}, %zero : index
            %first{d} = arith.minsi %low{d}, %room{d} : index
            %at{d} = arith.addi %first{d}, {at[d]} : index""")
        at[d] = f"%at{d}"
    pick_elements(op, [sizes[r] for r in sorted(sizes)], before, body, at)


def remove_shape_assertion(op: Any) -> None:
    """It calls XLA's runtime, to check the sizes against their symbols."""
    if op.attributes["call_target_name"].value == "shape_assertion":
        op.erase()


def inline_calls(module: ir.Module) -> None:
    """Sizes are passed to functions as tensors, and jaxlib's own inliner leaves those calls."""
    functions = {f.attributes["sym_name"].value: f for f in find(module, "func.func")}

    def inline(op: Any) -> None:
        callee = functions[op.attributes["callee"].value]
        replace(op, _jax_mlir_ext.inlined_func_call(callee, list(op.operands), op.location))

    for _ in functions:  # Calls nest no deeper than that.
        rewrite(module, inline, "func.call")


def rewrite_dynamic_shapes(module: ir.Module) -> None:
    if not find(module, "stablehlo.get_dimension_size"):
        return
    inline_calls(module)
    rewrite(module, remove_shape_assertion, "stablehlo.custom_call")
    rewrite(module, rewrite_size, "stablehlo.get_dimension_size")
    rewrite(module, rewrite_size_arithmetic, *ARITHMETIC, *MOVES, *OTHERS)
    rewrite(module, rewrite_dynamic_reshape, "stablehlo.dynamic_reshape")
    rewrite(module, rewrite_dynamic_broadcast, "stablehlo.dynamic_broadcast_in_dim")
    rewrite(module, rewrite_dynamic_slice, "stablehlo.real_dynamic_slice")
    rewrite(module, rewrite_dynamic_gather, "stablehlo.gather", "stablehlo.dynamic_gather")
