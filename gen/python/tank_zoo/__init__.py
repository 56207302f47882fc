"""Adds PyTorch and JAX models to a tank, and loads and runs them as numpy arrays.

Each function drives the `tank` command: the one that TANK_BINARY names, or else the one on PATH.
TANK_HOME chooses the store. Neither framework is imported until its function is called.
"""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import torch
    import transformers

__all__ = [
    "Call",
    "Model",
    "TankError",
    "TankWarning",
    "add_causal_lm",
    "add_jax",
    "add_torch",
    "load",
    "run",
]


class TankError(RuntimeError):
    """The command failed. The message is the command's own."""


class TankWarning(UserWarning):
    """A model was stored, but something about it is doubtful."""


class Model(NamedTuple):
    """Linalg with its weights inside, and one case, in the order of the function's signature."""

    ir: str
    function: str
    inputs: list[NDArray[Any]]
    goldens: list[NDArray[Any]]


class Call(NamedTuple):
    """The arguments of one case, for a model that takes some of them by keyword."""

    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] | None = None


# Each case is a tuple of arguments, a dictionary of keywords or a Call. A dictionary names them.
_Case = Call | Sequence[Any] | Mapping[str, Any]
_Cases = Sequence[_Case] | Mapping[str, _Case]

# The name of the case that a function's own `args` and `kwargs` make.
_SAMPLE = "sample"


def add_torch(
    name: str,
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    cases: _Cases = (),
    steps: Sequence[_Case] = (),
    atol: float | None = None,
    rtol: float | None = None,
) -> str:
    """Stores `module(*args, **kwargs)`, in eval mode, with PyTorch's outputs as its goldens.

    `dynamic_shapes` is torch.export's. `cases` are further calls to check, which may have other
    sizes where those are dynamic. `steps` are calls that follow the sample, and with them the
    buffers that the module writes are carried. Returns the artifact's digest.
    """
    import torch
    from torch.utils import _pytree as pytree

    from tank_zoo._torch import arrays_of, evaluating, restoring_buffers, save

    def copies(call: Call) -> Any:  # The module may write to its arguments.
        return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), tuple(call))

    def record(call: Call) -> _Recorded:
        positional, keywords = copies(call)
        goldens = arrays_of(module(*positional, **keywords))
        # The archive holds the sample's inputs.
        return _Recorded([] if call is sample else arrays_of(call), goldens)

    def constants_of(call: Call) -> Any:
        return pytree.tree_map_only(torch.Tensor, lambda _: "a tensor", tuple(call))

    calls = {case: [call] for case, call in _list_calls(args, kwargs, cases).items()}
    calls[_SAMPLE] = list(_list_calls(args, kwargs, list(steps)).values())
    sample = calls[_SAMPLE][0]
    for case in calls:
        if others := [c for c in map(constants_of, calls[case]) if c != constants_of(sample)]:
            raise ValueError(
                f"the case {case} passes {others[0]}, but export fixes everything except "
                f"tensors at the sample's {constants_of(sample)}"
            )
    with TemporaryDirectory() as folder, evaluating(module):
        path, recorded = Path(folder, "model.pt2"), {}
        program = torch.export.export(module, *copies(sample), dynamic_shapes=dynamic_shapes)
        written = save(program, path).graph_signature.buffers_to_mutate.values()
        if steps and not written:
            raise ValueError("the module writes to no buffer, so its steps would carry nothing")
        for case in calls:
            with restoring_buffers(module, written):
                recorded[case] = [record(call) for call in calls[case]]
        options = _options({"atol": atol, "rtol": rtol})
        options += [f"--carry={glob.escape(buffer)}" for buffer in written if steps]
        return _add(name, path, recorded, options)


def add_causal_lm(
    name: str,
    model: str | os.PathLike[str] | transformers.PreTrainedModel,
    tokenizer: transformers.PreTrainedTokenizerBase | None = None,
    *,
    prompts: Sequence[str | Sequence[int]] = (),
    steps: int = 3,
    capacity: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
) -> str:
    """Stores a language model of transformers with its cache, so that tank can continue a text.

    `model` may be a repository or folder, which is loaded with its tokenizer. Each prompt, as text
    or ids, makes a case of `steps` steps: the prompt, and then each next token. The goldens are the
    model's own logits. The cache holds `capacity` tokens. Returns the artifact's digest.
    """
    from tank_zoo import _causal_lm
    from tank_zoo._torch import arrays_of, evaluating, save

    if isinstance(model, str | os.PathLike):
        model, tokenizer = _causal_lm.load(model, tokenizer)
    capacity = _causal_lm.choose_capacity(model, capacity)
    encoded = _causal_lm.encode(model, tokenizer, prompts, steps, capacity)
    with TemporaryDirectory() as folder, evaluating(model):
        path = Path(folder, "model.pt2")
        program, continuations = _causal_lm.convert(model, capacity, encoded, steps)
        recorded = {
            case: [_Recorded(arrays_of(inputs), arrays_of(logits)) for inputs, logits in taken]
            for case, taken in _number("prompt", continuations).items()
        }
        # The cache follows the logits, and the tokens and their position.
        output_count = len(save(program, path).graph_signature.user_outputs)
        options = _options({"capacity": capacity, "atol": atol, "rtol": rtol})
        options += [f"--carry={k}={k + 1}" for k in range(1, output_count)]
        options += [f"--stop-id={token}" for token in _causal_lm.stop_ids(model)]
        if backend := getattr(tokenizer, "backend_tokenizer", None):
            backend.save(str(path.with_name("tokenizer.json")), pretty=False)
            options.append(f"--tokenizer={path.with_name('tokenizer.json')}")
        elif tokenizer:
            message = f"{name}: the tokenizer is left out, since it has no tokenizer.json"
            warnings.warn(message, TankWarning, stacklevel=2)
        return _add(name, path, recorded, options)


def add_jax(
    name: str,
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    cases: _Cases = (),
    atol: float | None = None,
    rtol: float | None = None,
) -> str:
    """Stores `fn(*args, **kwargs)`, with JAX's outputs on the CPU as its goldens.

    Arrays that `fn` closes over become weights. `cases` are further calls to check, and the sizes
    in which they differ become dynamic. Returns the artifact's digest.
    """
    import jax

    function, cpu = jax.jit(fn, keep_unused=True), jax.devices("cpu")[0]
    calls = {
        case: jax.device_put(call, cpu) for case, call in _list_calls(args, kwargs, cases).items()
    }
    recorded = {
        case: [_Recorded(jax.tree.leaves(call), jax.tree.leaves(function(*call[0], **call[1])))]
        for case, call in calls.items()
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.mlir")
        path.write_text(_lower_jax(function, list(calls.values())), encoding="utf-8")
        return _add(name, path, recorded, _options({"atol": atol, "rtol": rtol}))


def _lower_jax(function: Any, calls: Sequence[Any]) -> str:
    """StableHLO for all the calls. Sizes that are equal in each of them share a symbol."""
    import jax

    def sizes_of(arrays: Iterable[Any]) -> Iterable[tuple[int, ...]]:
        return zip(*(array.shape for array in arrays), strict=True)

    leaves = zip(*map(jax.tree.leaves, calls), strict=True)
    varying = {sizes for arrays in leaves for sizes in sizes_of(arrays) if len(set(sizes)) > 1}
    if not varying:
        return str(function.lower(*calls[0][0], **calls[0][1]).as_text())
    symbols = {sizes: f"n{k}" for k, sizes in enumerate(sorted(varying))}
    # Without its range, JAX cannot tell that a size fits a table of positions or the like.
    scope = jax.export.SymbolicScope(
        [f"{n} >= {min(sizes)}" for sizes, n in symbols.items()]
        + [f"{n} <= {max(sizes)}" for sizes, n in symbols.items()]
    )

    def describe(*arrays: Any) -> Any:
        dims = ",".join(symbols.get(sizes, str(sizes[0])) for sizes in sizes_of(arrays))
        shape = jax.export.symbolic_shape(dims, scope=scope) if dims else ()
        return jax.ShapeDtypeStruct(shape, arrays[0].dtype, weak_type=arrays[0].weak_type)

    args, kwargs = jax.tree.map(describe, *calls)
    return str(jax.export.export(function, platforms=["cpu"])(*args, **kwargs).mlir_module())


def load(name: str, case: str | None = None) -> Model:
    """A stored model with its first case; or with `case`, and that case's static shapes."""
    with TemporaryDirectory() as folder:
        _tank("export", "--format=inline", *_options({"case": case}), "--", name, folder)
        outline = json.loads(Path(folder, "artifact.json").read_bytes())
        if outline.get("carries") or "steps" in outline["cases"][0]:
            raise TankError(f"{name} has state, so one call is no case of it; use `tank export`")
        first = outline["cases"][0]["name"]
        arrays = next(p for p in Path(folder, "cases").iterdir() if unquote(p.name) == first)
        ir = Path(folder, "model.mlir").read_text(encoding="utf-8")
        return Model(ir, outline["function"], _read(arrays, "input"), _read(arrays, "golden"))


def run(
    name: str, inputs: Sequence[ArrayLike], device: str | int | None = None
) -> list[NDArray[Any]]:
    """Runs a stored model on a Vulkan device. Inputs and outputs are in the function's order."""
    with TemporaryDirectory() as folder:
        options = _options({"device": device, "output-dir": folder})
        _tank("run", *options, *_write(Path(folder), "input", _as_tuple(inputs)), "--", name)
        return _read(Path(folder), "output")


def _as_tuple(values: Sequence[Any]) -> tuple[Any, ...]:
    # A lone array would otherwise be taken apart into its rows.
    if not isinstance(values, tuple | list):
        raise TypeError(f"expected a tuple or list, such as (x,), not {type(values).__name__}")
    return tuple(values)


class _Recorded(NamedTuple):
    inputs: Sequence[ArrayLike]
    goldens: Sequence[ArrayLike]


def _number(stem: str, items: Sequence[Any]) -> dict[str, Any]:
    """Names that sort in the items' order."""
    return {f"{stem}-{k:0{len(str(len(items)))}}": item for k, item in enumerate(items, 1)}


def _list_calls(
    args: Sequence[Any], kwargs: Mapping[str, Any] | None, cases: _Cases
) -> dict[str, Call]:
    """Each case by its name, the sample first. Keywords that a case lacks are the sample's."""
    keywords = dict(kwargs or {})
    calls = {_SAMPLE: Call(_as_tuple(args), keywords)}
    if not isinstance(cases, Mapping):
        cases = _number("case", cases)
    for name, case in cases.items():
        if name in calls or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
            raise ValueError(f'a case cannot be called {name!r}: use letters, digits and "._-"')
        if isinstance(case, Mapping):
            case = Call(args, case)
        call = case if isinstance(case, Call) else Call(case)
        # The keywords stay in the sample's order, which is that of the model's inputs.
        calls[name] = Call(_as_tuple(call.args), {**keywords, **(call.kwargs or {})})
    return calls


def _options(values: Mapping[str, object]) -> list[str]:
    return [f"--{option}={value}" for option, value in values.items() if value is not None]


def _write(folder: Path, kind: str, arrays: Iterable[ArrayLike]) -> list[str]:
    options = []
    for k, array in enumerate(arrays):
        np.save(folder / f"{kind}_{k}.npy", array, allow_pickle=False)
        options.append(f"--{kind}={folder / f'{kind}_{k}.npy'}")
    return options


def _read(folder: Path, kind: str) -> list[NDArray[Any]]:
    count = len(list(folder.glob(f"{kind}_*.npy")))
    arrays = (np.load(folder / f"{kind}_{k}.npy") for k in range(count))
    return [_as_bfloat16(array) if array.dtype.kind == "V" else array for array in arrays]


def _as_bfloat16(array: NDArray[Any]) -> NDArray[Any]:
    import ml_dtypes

    return np.asarray(array.view(ml_dtypes.bfloat16))


def _add(
    name: str, path: Path, cases: Mapping[str, Sequence[_Recorded]], options: Sequence[str]
) -> str:
    words = [f"--name={name}", *options]
    for case, steps in cases.items():
        # Given on the command line, the sample comes first whatever the others are called.
        is_listed = case == _SAMPLE and len(steps) == 1
        for k, (inputs, goldens) in enumerate(steps):
            folder = path.parent if is_listed else path.parent / "cases" / case / f"step_{k}"
            folder.mkdir(parents=True, exist_ok=True)
            files = *_write(folder, "input", inputs), *_write(folder, "golden", goldens)
            words += files if is_listed else ()
    if path.with_name("cases").exists():
        words.append(f"--cases={path.with_name('cases')}")
    report = _tank("import", str(path), *words)
    for warning in report["warnings"]:
        warnings.warn(f"{name}: {warning}", TankWarning, stacklevel=3)
    return str(report["digest"])


def _relay_progress(lines: Iterable[str]) -> str:
    """Prints the command's progress as it comes. Returns the warnings and errors that end it."""
    for line in lines:
        if line.startswith("tank: "):
            return line + "".join(lines)
        print(line, end="", file=sys.stderr, flush=True)
    return ""


def _tank(command: str, *words: str) -> Any:
    binary = os.environ.get("TANK_BINARY") or "tank"
    environment = {**os.environ, "TANK_PYTHON": sys.executable}
    if torch := sys.modules.get("torch"):  # This says how it packs int4 weights.
        environment["ATEN_CPU_CAPABILITY"] = torch.backends.cpu.get_cpu_capability().lower()
    with TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [binary, command, "--json", *words],
                env=environment,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            advice = "put tank on PATH, or name it in TANK_BINARY"
            raise TankError(f"cannot run {binary}: {error.strerror}; {advice}") from None
        with process:
            try:
                complaints = _relay_progress(process.stderr or ())
            except BaseException:  # A notebook's interrupt reaches only this process.
                process.terminate()
                raise
        output.seek(0)
        report = json.loads(output.read() or "{}")
    if process.returncode:
        faults = [f"{r['model']}: {r['status']}: {r['message']}" for r in report.get("results", [])]
        ending = complaints.strip() or f"{binary} ended with status {process.returncode}"
        raise TankError(report.get("error") or "\n".join(faults) or ending)
    return report
