"""The seeded models of gpu_check.py: specs for `tank gen`, and small ones in hand-written linalg.

The small ones' goldens are computed here, in Python's f64. Nothing needs NumPy.
"""

from __future__ import annotations

import itertools
import json
import math
import operator
import random
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# ---- Tensors

# Each element type's name in a .npy file, and its letter for `struct`.
FORMATS = {
    "f32": ("<f4", "f"),
    "f16": ("<f2", "e"),
    "bf16": ("<V2", "H"),
    "i8": ("|i1", "b"),
    "i32": ("<i4", "i"),
    "i64": ("<i8", "q"),
}


def write_npy(path: Path, element: str, shape: Sequence[int], chunks: Iterable[bytes]) -> Path:
    header = repr({"descr": FORMATS[element][0], "fortran_order": False, "shape": tuple(shape)})
    header += " " * (-(len(header) + 11) % 64) + "\n"
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode())
        file.writelines(chunks)
    return path


@dataclass
class Array:
    element: str
    shape: tuple[int, ...]
    values: list[Any]

    @property
    def type(self) -> str:
        return tensor(self.element, *self.shape)

    def rows(self) -> list[list[Any]]:
        step = self.shape[-1]
        return [self.values[at : at + step] for at in range(0, len(self.values), step)]

    def columns(self) -> list[list[Any]]:
        return [self.values[at :: self.shape[-1]] for at in range(self.shape[-1])]

    def save(self, path: Path) -> Path:
        values = self.values
        if self.element == "bf16":  # Only inputs have this type, and `draw` makes them exact.
            values = [struct.unpack("<I", struct.pack("<f", value))[0] >> 16 for value in values]
        data = struct.pack(f"<{len(values)}{FORMATS[self.element][1]}", *values)
        return write_npy(path, self.element, self.shape, [data])


def tensor(element: str, *shape: int) -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def draw(rng: random.Random, element: str, *shape: int) -> Array:
    """Floats are in [-1, 1), and use all the digits that their type has."""
    steps = {"f32": 2**24, "f16": 2**11, "bf16": 2**8, "i8": 2**7}[element]
    whole = [rng.randrange(-steps, steps) for _ in range(math.prod(shape))]
    return Array(element, shape, whole if element == "i8" else [n / steps for n in whole])


def dot(a: Iterable[Any], b: Iterable[Any]) -> Any:
    return sum(map(operator.mul, a, b))


def softmax_of(row: Sequence[float]) -> list[float]:
    powers = [math.exp(x) for x in row]
    total = sum(powers)
    return [power / total for power in powers]


# ---- Small models


@dataclass
class Part:
    """One computation. Its body makes %r, of the type !R, from %a, %b and %c, of !A, !B and !C."""

    name: str
    inputs: list[Array]
    golden: Array
    body: str

    def function(self) -> str:
        body = self.body.replace("!R", self.golden.type)
        parameters = []
        for i, array in enumerate(self.inputs):
            body = body.replace(f"!{'ABC'[i]}", array.type)
            parameters.append(f"%{'abc'[i]}: {array.type}")
        zero = "0" if self.golden.element == "i32" else "0.0"
        return f"""func.func private @{self.name}({", ".join(parameters)}) -> {self.golden.type} {{
  %zeros = arith.constant dense<{zero}> : {self.golden.type}
  {body} loc("{self.name}")
  return %r : {self.golden.type}
}}
"""


def product(op: str, a: Array, b: Array, shape: tuple[int, ...], values: list[Any]) -> Part:
    golden = Array("i32" if a.element == "i8" else "f32", shape, values)
    name = "_".join([op, a.element, *map(str, shape), str(b.shape[0])])
    return Part(
        name, [a, b], golden, f"%r = linalg.{op} ins(%a, %b : !A, !B) outs(%zeros : !R) -> !R"
    )


def matmul(rng: random.Random, element: str, rows: int, depth: int, columns: int) -> Part:
    a, b = draw(rng, element, rows, depth), draw(rng, element, depth, columns)
    values = list(itertools.starmap(dot, itertools.product(a.rows(), b.columns())))
    return product("matmul", a, b, (rows, columns), values)


def matvec(rng: random.Random, element: str, rows: int, depth: int) -> Part:
    a, x = draw(rng, element, rows, depth), draw(rng, element, depth)
    return product("matvec", a, x, (rows,), [dot(row, x.values) for row in a.rows()])


def vecmat(rng: random.Random, element: str, depth: int, columns: int) -> Part:
    x, b = draw(rng, element, depth), draw(rng, element, depth, columns)
    return product("vecmat", x, b, (columns,), [dot(x.values, line) for line in b.columns()])


def sums(rng: random.Random, axis: int, *shape: int) -> Part:
    a = draw(rng, "f32", *shape)
    totals = [sum(line) for line in (a.rows() if axis else a.columns())]
    body = f"%r = linalg.reduce {{arith.addf}} ins(%a : !A) outs(%zeros : !R) dimensions = [{axis}]"
    return Part(f"sums_along_{axis}", [a], Array("f32", (len(totals),), totals), body)


def softmax(rng: random.Random, element: str, *shape: int) -> Part:
    a = draw(rng, element, *shape)
    golden = Array(element, shape, [share for row in a.rows() for share in softmax_of(row)])
    body = "%r = linalg.softmax dimension(1) ins(%a : !A) outs(%zeros : !R) -> !R"
    return Part(f"softmax_{element}", [a], golden, body)


def half_arithmetic(rng: random.Random, *shape: int) -> Part:
    a, b = draw(rng, "f16", *shape), draw(rng, "f16", *shape)
    golden = Array("f16", shape, list(map(lambda x, y: x * y + x, a.values, b.values)))
    body = "%p = arith.mulf %a, %b : !R\n  %r = arith.addf %p, %a : !R"
    return Part("half_arithmetic", [a, b], golden, body)


def running_sums(rng: random.Random, length: int) -> Part:
    a = draw(rng, "f32", length)
    body = """%r = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%a : !A) outs(%zeros : !R) {
  ^bb0(%term: f32, %total: f32):
    %i = linalg.index 0 : index
    %k = linalg.index 1 : index
    %counts = arith.cmpi ule, %k, %i : index
    %sum = arith.addf %total, %term : f32
    %next = arith.select %counts, %sum, %total : f32
    linalg.yield %next : f32
  } -> !R"""
    golden = Array("f32", a.shape, list(itertools.accumulate(a.values)))
    return Part("running_sums", [a], golden, body)


def attention(rng: random.Random, element: str, heads: int, length: int, width: int) -> Part:
    """Causal, with two heads of queries for each of keys and values."""
    q = draw(rng, element, heads, 2, length, width)
    k, v = (draw(rng, element, heads, length, width) for _ in range(2))
    keys, values, scale, golden = k.rows(), v.rows(), 0.25, []
    for row, query in enumerate(q.rows()):
        first = row // (2 * length) * length
        seen = slice(first, first + row % length + 1)
        weights = softmax_of([scale * dot(query, key) for key in keys[seen]])
        golden += [dot(weights, (line[i] for line in values[seen])) for i in range(width)]
    scores = tensor("f32", heads, 2, length, length)
    maps = "affine_map<(g, h, i, j, k) -> "
    body = f"""%none = arith.constant dense<0.0> : {scores}
  %dots = linalg.contract indexing_maps = [{maps}(g, h, i, k)>, {maps}(g, j, k)>,
      {maps}(g, h, i, j)>] ins(%a, %b : !A, !B) outs(%none : {scores}) -> {scores}
  %masked = linalg.generic {{indexing_maps = [affine_map<(g, h, i, j) -> (g, h, i, j)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}} outs(%dots : {scores}) {{
  ^bb0(%dot: f32):
    %scale = arith.constant {scale} : f32
    %hidden = arith.constant 0xFF800000 : f32
    %i = linalg.index 2 : index
    %j = linalg.index 3 : index
    %is_seen = arith.cmpi ule, %j, %i : index
    %scaled = arith.mulf %dot, %scale : f32
    %score = arith.select %is_seen, %scaled, %hidden : f32
    linalg.yield %score : f32
  }} -> {scores}
  %weights = linalg.softmax dimension(3) ins(%masked : {scores}) outs(%none : {scores}) -> {scores}
  %r = linalg.contract indexing_maps = [{maps}(g, h, i, k)>, {maps}(g, k, j)>,
      {maps}(g, h, i, j)>] ins(%weights, %c : {scores}, !C) outs(%zeros : !R) -> !R"""
    return Part(f"attention_{element}", [q, k, v], Array("f32", q.shape, golden), body)


def write_parts(folder: Path, name: str, parts: Sequence[Part]) -> Path:
    """Writes one model with an output for each part, and gives the path of its spec."""
    inputs: list[Array] = []
    calls = []
    for part in parts:
        names = ", ".join(f"%in{len(inputs) + i}" for i in range(len(part.inputs)))
        types = ", ".join(array.type for array in part.inputs)
        calls.append(f"%{part.name} = call @{part.name}({names}) : ({types}) -> {part.golden.type}")
        inputs += part.inputs
    parameters = ", ".join(f"%in{i}: {array.type}" for i, array in enumerate(inputs))
    results = ", ".join(part.golden.type for part in parts)
    calls.append(f"return {', '.join(f'%{part.name}' for part in parts)} : {results}")
    entry = "\n  ".join([f"func.func @forward({parameters}) -> ({results}) {{", *calls]) + "\n}\n"
    (folder / f"{name}.mlir").write_text("".join(part.function() for part in parts) + entry)

    spec: dict[str, Any] = {"family": "import", "source": f"{name}.mlir"}
    for key, arrays in ("inputs", inputs), ("goldens", [part.golden for part in parts]):
        spec[key] = [x.save(folder / f"{name}-{key}-{i}.npy").name for i, x in enumerate(arrays)]
    return write_spec(folder, name, spec)


def write_spec(folder: Path, name: str, spec: dict[str, Any]) -> Path:
    (folder / f"{name}.yaml").write_text(json.dumps(spec))
    return folder / f"{name}.yaml"


def write_small_models(folder: Path, is_quick: bool) -> list[Path]:
    """Between them, they have a kernel for each form and a use for each feature. Sizes that are no
    multiple of a tile reach its edges."""
    rng, n = random.Random(0), 1 if is_quick else 3
    elements = ["f32", "f16", "bf16", "i8"]
    products = [matmul(rng, element, 32 * n, 32 * n, 48 * n) for element in elements]
    products += [matmul(rng, "f32", 16, 512 * n, 12)]
    products += [matmul(rng, element, 37, 70, 51) for element in ([] if is_quick else elements)]
    vectors = [
        make(rng, element, 64 * n, 96 * n)
        for element in (["i8"] if is_quick else elements)
        for make in (matvec, vecmat)
    ]
    rows = [sums(rng, axis, 100 * n, 111 * n) for axis in (0, 1)]
    rows += [softmax(rng, "f16", 9, 130 * n), half_arithmetic(rng, 16 * n, 64)]
    rows += [running_sums(rng, 100 * n * n)]
    heads = [attention(rng, x, 2, 33 * n, 16 * n) for x in (["f16"] if is_quick else elements[:3])]
    cases = [{"name": "ragged", "batch": 100 * n, "ids_per_bag": [0, 70], "distribution": "zipf"}]
    bags = {"family": "embedding-bag", "rows": 5000, "dim": 64, "mode": "sum", "cases": cases}
    groups = {"matmul": products, "matvec": vectors, "rows": rows, "attention": heads}
    specs = [write_parts(folder, f"small-{name}", parts) for name, parts in groups.items()]
    return [*specs, write_spec(folder, "small-bags", bags)]


# ---- Models of the real sizes

KAGGLE_TABLES = [
    1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194, 27, 14992,
    5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572,
]  # fmt: skip


@dataclass(frozen=True)
class Sizes:
    """As given, MiniLM-L12, the Kaggle DLRM, and a table that is ten times an H100's cache."""

    layers: int = 12
    hidden: int = 384
    heads: int = 12
    vocabulary: int = 30522
    tokens: int = 128
    dlrm_tables: int = len(KAGGLE_TABLES)
    dlrm_rows: int = 100_000
    dlrm_batch: int = 2048
    rows: int = 1_000_000
    dim: int = 128
    bags: int = 16384
    ids_per_bag: int = 32


QUICK = Sizes(1, 32, 2, 100, 16, 2, 100, 8, 2000, 16, 64, 8)


def write_large_models(folder: Path, sizes: Sizes) -> list[Path]:
    config = {
        "vocab_size": sizes.vocabulary,
        "max_position_embeddings": 512,
        "hidden_size": sizes.hidden,
        "num_hidden_layers": sizes.layers,
        "num_attention_heads": sizes.heads,
        "intermediate_size": 4 * sizes.hidden,
    }
    draws = [
        {"name": name, "batch": sizes.bags // 8, "ids_per_bag": counts, "distribution": name}
        for name, counts in (("uniform", sizes.ids_per_bag), ("zipf", [0, 2 * sizes.ids_per_bag]))
    ]
    specs: dict[str, dict[str, Any]] = {
        "minilm": {
            "family": "bert",
            "config": config,
            "head": "pooler",
            "cases": {"name": f"1x{sizes.tokens}", "length": sizes.tokens},
        },
        "dlrm": {
            "family": "dlrm",
            "tables": KAGGLE_TABLES[: sizes.dlrm_tables],
            "max_rows": sizes.dlrm_rows,
            "bottom": [13, 512, 256, 64, 16],
            "top": [512, 256, 1],
            "cases": {"name": "batch", "batch": sizes.dlrm_batch, "ids_per_bag": [0, 3]},
        },
        "bags": {
            "family": "embedding-bag",
            "rows": sizes.rows,
            "dim": sizes.dim,
            "mode": "sum",
            "cases": draws,
        },
    }
    return [write_spec(folder, name, spec) for name, spec in specs.items()]


# ---- What the bandwidth is measured on

BAG_DRAWS = "uniform", "skewed-ids", "skewed-lengths"


def draw_bags(kind: str, sizes: Sizes) -> tuple[list[int], list[int]]:
    """The ids and the offsets. Each kind has as many ids, and skews follow Zipf's law."""
    rng, count = random.Random(kind), sizes.bags * sizes.ids_per_bag
    if kind == "skewed-ids":  # The factor scatters the popular rows over the table.
        ids = [int(sizes.rows ** rng.random()) * 2654435761 % sizes.rows for _ in range(count)]
    else:
        ids = [rng.randrange(sizes.rows) for _ in range(count)]
    shares = [1 / (rank + 10) if kind == "skewed-lengths" else 1 for rank in range(sizes.bags)]
    rng.shuffle(shares)
    *starts, total = itertools.accumulate([0, *shares])
    return ids, [int(start * count / total) for start in starts]


def write_bags(folder: Path, kind: str, sizes: Sizes) -> list[Path]:
    ids, offsets = draw_bags(kind, sizes)
    return [
        Array("i64", (len(values),), values).save(folder / f"{kind}-{name}.npy")
        for name, values in (("ids", ids), ("offsets", offsets))
    ]


def bag_bytes(sizes: Sizes) -> int:
    """What is read and written: each id with its row, and each bag's offset and result."""
    return sizes.bags * (sizes.ids_per_bag + 1) * (8 + 4 * sizes.dim)


def copy_words(sizes: Sizes) -> int:
    """A copy of this many reads as much as the bags do."""
    return sizes.bags * sizes.ids_per_bag * sizes.dim


def write_copy(folder: Path, sizes: Sizes) -> tuple[Path, Path]:
    """The model and its input. It flips each bit, since a mere copy would need no kernel."""
    words, rng = copy_words(sizes), random.Random(0)
    kind, chunks = tensor("i32", words), sizes.ids_per_bag * sizes.dim
    (folder / "copy.mlir").write_text(f"""func.func @forward(%x: {kind}) -> {kind} {{
  %ones = arith.constant dense<-1> : {kind}
  %y = arith.xori %x, %ones : {kind}
  return %y : {kind}
}}
""")
    data = (rng.randbytes(4 * sizes.bags) for _ in range(chunks))
    return folder / "copy.mlir", write_npy(folder / "copy.npy", "i32", [words], data)
