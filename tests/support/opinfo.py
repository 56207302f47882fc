"""PyTorch's OpInfo, from the installed package, as a judge of tank's reference and of a device.

The samples of one op in one dtype go through one archive and one run. They are split only if that
archive is refused, and some of them might not be.
"""

import copy
import functools
import json
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from support import pt2
from support.foreign import save_arrays

# (atol, rtol). Samples lie between -9 and 9, so a result near 0 may be a sum of terms near 100.
TOLERANCES = {
    torch.float32: (1e-4, 2e-5),
    torch.float16: (2e-3, 2e-3),
    torch.bfloat16: (2e-2, 2e-2),
    torch.int64: (1e-4, 2e-5),  # For the ops that make floats of them.
}
MAX_ELEMENTS = 20_000

# A wrong shape is a fault, though the import notices it.
MISFIT = r"but the archive declares|golden \d+ is|needs \d+ goldens?"

# Eager has no one result for these.
LEFT_OUT = {
    "its result is random": """
        bernoulli cauchy exponential geometric log_normal multinomial normal normal.in_place
        normal.number_mean rand_like randint randint_like randn randn_like uniform
        nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool3d
        nn.functional.rrelu pca_lowrank svd_lowrank
    """,
    "its result is uninitialised": """
        empty empty_like empty_permuted empty_strided new_empty new_empty_strided
    """,
}

# In f16 and bf16, eager keeps the long sums of these in that dtype, in an order of its own, and is
# itself outside the tolerance. It judges them by computing in f32, and rounding once.
JUDGED_IN_F32 = {f"nn.functional.conv_transpose{rank}d" for rank in (1, 2, 3)}


@functools.cache
def ops():
    """By name, those that run on the CPU and have one result."""
    from torch.testing._internal.common_methods_invocations import op_db

    left_out = " ".join(LEFT_OUT.values()).split()
    named = {".".join(filter(None, [op.name, op.variant_test_name])): op for op in op_db}
    return {name: op for name, op in named.items() if name not in left_out}


class WithoutDropout(TorchDispatchMode):
    """Stops a call that drops elements at random."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert "bernoulli" not in str(func)
        return func(*args, **(kwargs or {}))


class Sample:
    """One call of an op, as a function of its tensors."""

    def __init__(self, op, given):
        self.op = op
        self.leaves, self.tree = pytree.tree_flatten(((given.input, *given.args), given.kwargs))
        self.tensors = [x for x in self.leaves if isinstance(x, torch.Tensor)]

    def __call__(self, tensors):
        """Takes as many tensors as it needs from an iterator."""
        leaves = [next(tensors) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.tree)
        if self.op.name not in JUDGED_IN_F32 or torch.compiler.is_exporting():
            return self.op(*args, **kwargs)
        dtype = args[0].dtype
        wide = torch.float32 if dtype.is_floating_point else dtype
        args, kwargs = pytree.tree_map_only(torch.Tensor, lambda x: x.to(wide), (args, kwargs))
        return self.op(*args, **kwargs).to(dtype)

    def is_usable(self):
        """Whether it is small and dense, and eager gives it one result."""
        if any(x.layout != torch.strided or x.numel() > MAX_ELEMENTS for x in self.tensors):
            return False
        try:
            with WithoutDropout():
                return bool(outputs(module_of([self]), self.tensors))
        except (AssertionError, RuntimeError, TypeError):
            return False


def samples(name, dtype, count, seed=0):
    """The op's first sample, and a seeded choice of the others."""
    op = ops()[name]
    if not op.supports_dtype(dtype, "cpu"):
        return []
    given = list(op.sample_inputs("cpu", dtype))
    rest = given[1:]
    random.Random(f"{name} {dtype} {seed}").shuffle(rest)
    chosen = []
    for each in given[:1] + rest:
        if len(chosen) < count and (sample := Sample(op, each)).is_usable():
            chosen.append(sample)
    return chosen


def module_of(batch):
    def compute(*tensors):
        tensors = iter(tensors)
        return {
            f"{i}.{k}": result
            for i, sample in enumerate(batch)
            for k, result in enumerate(pytree.tree_leaves(sample(tensors)))
        }

    return pt2.Function(compute)


def outputs(module, tensors):
    return pt2.outputs_of(module, tuple(map(copy.deepcopy, tensors)))


def save(batch, folder, decompose):
    """Writes the archive and its goldens, and returns the arguments that import them. A decomposed
    program is judged by what it gives itself, since decomposing moves the roundings."""
    module, tensors = module_of(batch), [x for sample in batch for x in sample.tensors]
    try:
        program = pt2.export(module, tuple(map(copy.deepcopy, tensors)))
        if decompose:
            program = program.run_decompositions()
        archive = pt2.save(program, folder / "model.pt2")
        goldens = outputs(program.module() if decompose else module, tensors)
    except Exception:  # PyTorch has many ways to say that it cannot export something.
        return None
    return [archive, *save_arrays(folder, "golden", goldens)]


@dataclass
class Outcome:
    """Of some samples."""

    passed: int = 0
    unexportable: int = 0
    refusals: list = field(default_factory=list)
    faults: list = field(default_factory=list)

    def __add__(self, other):
        return Outcome(*(value + getattr(other, key) for key, value in vars(self).items()))


@dataclass
class Judge:
    """Called on a batch of samples. `run_env` and `run_options` are for `tank run`."""

    tank: object
    folder: Path
    run_env: dict = field(default_factory=dict)
    run_options: tuple = ()

    def __call__(self, batch, dtype, decompose=False):
        arguments = self.save(batch, decompose)
        outcome = self.check(arguments, dtype, batch) if arguments else Outcome(0, len(batch))
        ops_lacked = any("does not support (" in message for message in outcome.refusals)
        is_settled = len(batch) == 1 or (ops_lacked and batch[0].op is batch[-1].op)
        if is_settled or not (outcome.refusals or outcome.unexportable):
            return outcome
        half = len(batch) // 2
        return self(batch[:half], dtype, decompose) + self(batch[half:], dtype, decompose)

    def save(self, batch, decompose):
        return save(batch, self.folder, decompose)

    def check(self, arguments, dtype, batch):
        atol, rtol = TOLERANCES[dtype]
        options = ["--name", "model", "--atol", atol, "--rtol", rtol, "--json"]
        done = self.tank("import", *arguments, *options, status=None)
        if done.returncode not in (0, 2) or re.search(MISFIT, done.stderr):
            return Outcome(faults=[done.stderr.strip()])
        if done.returncode:
            return Outcome(refusals=[done.stderr.strip()] * len(batch))
        faults = [line for line in json.loads(done.stdout)["warnings"] if "disagrees" in line]
        faults += self.run()
        return Outcome(faults=faults) if faults else Outcome(len(batch))

    def run(self):
        report = self.tank.json("run", "model", *self.run_options, env=self.run_env, status=None)
        return [
            f"{x['status']}: {x['message']}" for x in report["results"] if x["status"] != "pass"
        ]
