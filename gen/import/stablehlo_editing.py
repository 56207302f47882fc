"""Finds and replaces operations of a module, through jaxlib's bindings of MLIR."""

import itertools
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import stablehlo

SERIALS = itertools.count()

# On lines of at most this length, the work may grow with the square of it.
SHORT_LINE = 64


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


def constant(type_: Any, number: int) -> Any:
    value = ir.IntegerAttr.get(type_, number)
    return create("arith.constant", [], [type_], attributes={"value": value}).result


def terminator(block: Any) -> Any:
    return block.operations[len(block.operations) - 1]


def scalar(tensor: Any) -> Any:
    return create("tensor.extract", [tensor], [tensor.type.element_type]).result


def replace(old: Any, results: Any) -> None:
    for before, after in zip(old.results, results, strict=True):
        before.replace_all_uses_with(after)
    old.erase()


def replace_with_code(op: Any, code: str, operands: list[Any]) -> None:
    """In `code`, the operands are %in0, %in1, ... and the results %out0, %out1, ...

    If `op` has a region, then @region is a function that does the same.
    """
    arguments = ", ".join(f"%in{k}: {value.type}" for k, value in enumerate(operands))
    types = ", ".join(map(str, op.results.types))
    text = f"""func.func private @code({arguments}) -> ({types}) {{
      {code}
      return {", ".join(f"%out{k}" for k in range(len(op.results)))} : {types}
    }}"""
    if op.regions:
        name, signature = outline_region(op)
        text = f"{text} func.func private @region{signature}".replace("@region", f"@{name}")
    holder = ir.Module.parse(text)
    function = holder.body.operations[0].operation
    replace(op, _jax_mlir_ext.inlined_func_call(function, operands, op.location))


def outline_region(op: Any) -> tuple[str, Any]:
    """Makes a function of the region, and gives its name and its type."""
    block, function = op.regions[0].blocks[0], op
    while function.name != "func.func":
        function = function.parent
    end = terminator(block)
    with ir.InsertionPoint.at_block_begin(block):  # JAX has moved its constants out.
        for inner in list(block.operations):
            for k, value in enumerate(inner.operands):
                if isinstance(value.owner, stablehlo.ConstantOp):
                    inner.operands[k] = value.owner.operation.clone().result
    name = f"tank_region_{next(SERIALS)}"
    signature = ir.FunctionType.get(block.arguments.types, [v.type for v in end.operands])
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "function_type": ir.TypeAttr.get(signature),
    }
    outlined = create("func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(function))
    block.append_to(outlined.regions[0])
    create("func.return", end.operands, ip=ir.InsertionPoint(end))
    end.erase()
    return name, signature


def call_region(result: str, element: Any, arguments: list[tuple[str, Any]]) -> str:
    """The code that gives `result` from scalars. A region takes and gives tensors of rank 0."""
    lines = [
        f"{result}_{k} = tensor.from_elements {name} : tensor<{kind}>"
        for k, (name, kind) in enumerate(arguments)
    ]
    names = ", ".join(f"{result}_{k}" for k in range(len(arguments)))
    types = ", ".join(f"tensor<{kind}>" for _, kind in arguments)
    return f"""{" ".join(lines)}
      {result}_all = func.call @region({names}) : ({types}) -> tensor<{element}>
      {result} = tensor.extract {result}_all[] : tensor<{element}>"""


def generate(result: str, kind: Any, code: str) -> str:
    """The code for a tensor whose element at %o0, %o1, ... is the %element that `code` gives."""
    identity = f"affine_map<{ir.AffineMap.get_identity(kind.rank)}>"
    iterators = ", ".join(['"parallel"'] * kind.rank)
    return f"""{result}_empty = tensor.empty() : {kind}
      {result} = linalg.generic {{indexing_maps = [{identity}], iterator_types = [{iterators}]}}
          outs({result}_empty : {kind}) {{
      ^bb0(%unused: {kind.element_type}):
        %zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        {" ".join(f"%o{d} = linalg.index {d} : index" for d in range(kind.rank))}
        {code}
        linalg.yield %element : {kind.element_type}
      }} -> {kind}
    """


def indices(**numbers: int) -> str:
    """The code that defines each name as an index with that value."""
    return " ".join(f"%{name} = arith.constant {n} : index" for name, n in numbers.items())


def extract(source: str, kind: Any, axis: int, position: str, *more: str) -> str:
    """The code that reads `source` at `position` along `axis`, in the line of %o0, %o1, ...

    `more` are the positions in its last dimensions.
    """
    where = [position if d == axis else f"%o{d}" for d in range(kind.rank - len(more))]
    return f"tensor.extract {source}[{', '.join([*where, *more])}] : {kind}"


def in_blocks(kind: Any, axis: int, size: int) -> Any:
    """The type whose `axis` counts blocks of `size`, and whose new last axis runs within one."""
    shape = [-(-n // size) if d == axis else n for d, n in enumerate(kind.shape)]
    return ir.RankedTensorType.get([*shape, size], kind.element_type)


def is_static(op: Any) -> bool:
    return all(value.type.has_static_shape for value in [*op.operands, *op.results])


def is_unsigned(element: Any) -> bool:
    return isinstance(element, ir.IntegerType) and (element.is_unsigned or element.width == 1)


def with_element(kind: Any, element: Any) -> Any:
    return ir.RankedTensorType.get(kind.shape, element)


def converted(value: Any, element: Any) -> Any:
    return create("stablehlo.convert", [value], [with_element(value.type, element)]).result


def rewrite(module: ir.Module, how: Any, *names: str) -> None:
    for op in find(module, *names):
        with ir.InsertionPoint(op), op.location:
            how(op)
