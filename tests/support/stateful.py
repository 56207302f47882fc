"""A tiny language model with state, as an exported folder with NumPy's goldens.

Each token writes its row of a table into the cache, and the logits are a weighted sum of the whole
cache. A second carried tensor counts the calls.

As a script, it is a runner for the command back end: `stateful.py {inputs} {outputs}`. If $FAULT is
"KIND POSITION", it goes wrong in that way in the step at that position.
"""

import json
import os
import sys

import numpy as np

VOCABULARY, CAPACITY, WIDTH = 7, 12, 4
NAMES = {"float32": "f32", "float16": "f16", "int64": "i64", "int32": "i32", "int8": "i8"}

IR = """
func.func @forward(%tokens: tensor<1x{length}xi64>, %position: tensor<i64>,
    %cache: tensor<12x4x{t}>, %calls: tensor<i32>,
    %table: tensor<7x4x{t}>, %head: tensor<7x12x4xf32>)
    -> (tensor<1x7xf32>, tensor<12x4x{t}>, tensor<i32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.dim %tokens, %c1 : tensor<1x{length}xi64>
  %first = tensor.extract %position[] : tensor<i64>
  %at = arith.index_cast %first : i64 to index
  %empty = tensor.empty(%count) : tensor<?x4x{t}>
  %rows = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}} outs(%empty : tensor<?x4x{t}>) {{
  ^bb0(%unused: {t}):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %token = tensor.extract %tokens[%c0, %i] : tensor<1x{length}xi64>
    %row = arith.index_cast %token : i64 to index
    %element = tensor.extract %table[%row, %j] : tensor<7x4x{t}>
    linalg.yield %element : {t}
  }} -> tensor<?x4x{t}> loc("look_up")
  %next = tensor.insert_slice %rows into %cache[%at, 0] [%count, 4] [1, 1]
      : tensor<?x4x{t}> into tensor<12x4x{t}> loc("append")
  %zeros = arith.constant dense<0.0> : tensor<1x7xf32>
  %logits = linalg.generic {{
      indexing_maps = [affine_map<(b, v, r, d) -> (r, d)>, affine_map<(b, v, r, d) -> (v, r, d)>,
                       affine_map<(b, v, r, d) -> (b, v)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}}
      ins(%next, %head : tensor<12x4x{t}>, tensor<7x12x4xf32>) outs(%zeros : tensor<1x7xf32>) {{
  ^bb0(%x: {t}, %w: f32, %sum: f32):
    %wide = {widen} %x : {t} to f32
    %product = arith.mulf %wide, %w : f32
    %more = arith.addf %sum, %product : f32
    linalg.yield %more : f32
  }} -> tensor<1x7xf32> loc("score")
  %one = arith.constant dense<1> : tensor<i32>
  %counted = arith.addi %calls, %one : tensor<i32> loc("count")
  return %logits, %next, %counted : tensor<1x7xf32>, tensor<12x4x{t}>, tensor<i32>
}}
"""
WIDEN = {"f32": "arith.bitcast", "f16": "arith.extf", "i8": "arith.sitofp"}


def weights(dtype=np.float32):
    rng = np.random.default_rng(3)
    table = rng.uniform(1, 9, (VOCABULARY, WIDTH)) * rng.choice([-1, 1], (VOCABULARY, WIDTH))
    # Late tokens count most, or the same one would follow again and again.
    head = rng.normal(size=(VOCABULARY, CAPACITY, WIDTH)) * np.geomspace(0.01, 2, CAPACITY)[:, None]
    return table.astype(dtype), head.astype(np.float32)


def forward(tokens, position, cache, calls, table, head):
    cache = cache.copy()
    cache[position : position + tokens.size] = table[tokens[0]]
    logits = np.einsum("rd,vrd->v", cache.astype(np.float64), head)
    return np.float32(logits[None]), cache, np.array(calls + 1, np.int32)


def generate(prompt, count):
    """The tokens that greedy decoding adds."""
    tokens = list(prompt)
    for _ in range(count):
        logits, *_ = forward(np.int64([tokens]), 0, np.zeros((CAPACITY, WIDTH)), 0, *weights())
        tokens.append(int(logits.argmax()))
    return tokens[len(prompt) :]


def type_of(array):
    return {"dtype": NAMES[array.dtype.name], "shape": list(array.shape)}


def write_case(folder, name, steps, dtype, filled):
    """`filled` rows of the cache are in use before the first step."""
    (folder := folder / "cases" / name).mkdir(parents=True)

    def save(stem, arrays, extra):
        for k, array in enumerate(arrays):
            if array is not None:
                np.save(folder / f"{stem}_{k}.npy", array)
        return [None if array is None else type_of(array) | extra for array in arrays]

    cache, calls, position, listed = np.zeros((CAPACITY, WIDTH), dtype), np.int32(0), filled, []
    cache[:filled] = -weights(dtype)[0][:filled]
    for k, ids in enumerate(steps):
        inputs = [np.int64([ids]), np.int64(position)]
        first = [cache[:filled] if filled else None, calls] if k == 0 else [None, None]
        logits, cache, calls = forward(*inputs, cache, calls, *weights(dtype))
        position += len(ids)
        last = [cache[:position], calls] if k + 1 == len(steps) else [None, None]
        bound = {"atol": 1e-4, "rtol": 1e-5}
        listed.append(
            {
                "inputs": save(f"step_{k}_input", inputs + first, {}),
                "goldens": save(f"step_{k}_golden", [logits, *last], bound),
            }
        )
    return {"name": name, "steps": listed}


STEPS = [[1, 2, 3], [4], [0], [6]]


def write(folder, cases=None, dtype=np.float32, filled=0, length=None, **keys):
    """`cases` gives each step's tokens, `length` makes their number static, and `keys` replace
    those of artifact.json."""
    (folder / "weights").mkdir(parents=True)
    t = NAMES[np.dtype(dtype).name]
    (folder / "model.mlir").write_text(IR.format(t=t, widen=WIDEN[t], length=length or "?"))
    named = dict(zip(["table", "head"], weights(dtype), strict=True))
    for name, array in named.items():
        np.save(folder / f"weights/{name}.npy", array)
    cache, calls = {"dtype": t, "shape": [CAPACITY, WIDTH]}, {"dtype": "i32", "shape": []}
    outline = {
        "format": 3,
        "name": "tally",
        "function": "forward",
        "inputs": [
            {"name": "tokens", "dtype": "i64", "shape": [1, length]},
            {"name": "position", "dtype": "i64", "shape": []},
            {"name": "past"} | cache,
            {"name": "past_calls"} | calls,
        ],
        "outputs": [
            {"name": "logits", "dtype": "f32", "shape": [1, VOCABULARY]},
            {"name": "cache"} | cache,
            {"name": "calls"} | calls,
        ],
        "carries": [{"output": 1, "input": 2}, {"output": 2, "input": 3}],
        "decoder": {"tokens": 0, "position": 1, "logits": 0, "capacity": CAPACITY, "stop_ids": []},
        "constraints": [{"rule": "range", "input": "tokens", "min": 0, "max": VOCABULARY - 1}],
        "cases": [
            write_case(folder, name, steps, dtype, filled)
            for name, steps in (cases or {"story": STEPS}).items()
        ],
        "weights": [{"name": name} | type_of(array) for name, array in named.items()],
        "attachments": [],
    }
    (folder / "artifact.json").write_text(json.dumps(outline | keys))
    return folder


def add(tank, folder, **options):
    """Imports it as "tally"."""
    tank("import", write(folder, **options))
    return folder


def runner():
    return f"{sys.executable} -P {__file__} {{inputs}} {{outputs}}"


def main():
    inputs = [np.load(path) for path in sys.argv[1:7]]
    logits, cache, calls = forward(*inputs)
    kind, position = os.environ.get("FAULT", "none -1").split()
    match kind if int(position) == inputs[1] else None:
        case "logits":
            logits[0, 5] += 1
        case "nan":
            logits[0, 5] = np.nan
        case "forget":
            cache = inputs[2]
        case "stray":
            cache[-1, 2] = 1
        case "short":
            cache = cache[:-1]
        case "exit":
            sys.exit("the device is lost")
    for path, array in zip(sys.argv[7:10], [logits, cache, calls], strict=True):
        np.save(path, array)
    if timings := sys.argv[10:]:
        with open(timings[0], "w") as file:
            print(10 * inputs[0].size + inputs[1], file=file)


if __name__ == "__main__":
    main()
