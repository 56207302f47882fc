"""Seeded faults in the shaders of a real run, through the layer in tests/layer."""

import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

LAYER = {"VK_LAYER_PATH": str(ROOT / "tests/layer"), "VK_INSTANCE_LAYERS": "VK_LAYER_TANK_faulty"}
WRONG_ABS = {**LAYER, "FAULT_FUNCTION": "4"}
WRONG_EXP = {**LAYER, "FAULT_FUNCTION": "27"}
WRONG_SQRT = {**LAYER, "FAULT_FUNCTION": "31"}


def damaged_opcode(opcode, width=0, extended=0, effect=None):
    """The environment in which that SPIR-V instruction is wrong in every shader, or with an
    `effect` makes the driver `crash` or `refuse`. `extended` picks one of GLSL.std.450."""
    settings = {"OPCODE": opcode, "WIDTH": width, "EXTENDED": extended, "EFFECT": effect}
    return LAYER | {f"FAULT_{key}": str(value) for key, value in settings.items() if value}


@dataclass
class Shader:
    """One shader of a plan, and the first dispatch that uses it."""

    path: Path
    dispatch: int
    kind: str

    def damaged(self, site):
        """The environment in which the driver gets one of its instructions wrong."""
        return {**LAYER, "FAULT_SHADER": str(self.path), "FAULT_SITE": str(site)}


def shaders_of(tank, model, case, folder):
    """The shaders of a healthy run, in the order of their first use."""
    tank("run", model, "--case", case, "--repeat", 0, "--dump", folder)
    first = {}
    plan = (folder / "plan.txt").read_text()
    for index, kind, shader in re.findall(r"^dispatch (\d+): (\w+), shader (\d+)", plan, re.M):
        first.setdefault(shader, Shader(folder / f"shader_{shader}.spv", int(index), kind))
    return list(first.values())


def is_red(tank, model, case, env):
    return tank("run", model, "--case", case, "--repeat", 0, env=env, status=None).returncode != 0


def red_faults(tank, model, case, shaders, seed):
    """Faults that turn the run red, as (shader, environment). Shaders take turns."""
    rng = random.Random(seed)
    for _ in range(100):
        for shader in rng.sample(shaders, len(shaders)):
            env = shader.damaged(rng.randrange(1 << 16))
            if is_red(tank, model, case, env):
                yield shader, env
    raise AssertionError("too few faults turn the run red")


def build_standalone(folder):
    """Compiles a reproducer's C file, strictly and with nothing but the Vulkan loader."""
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-lvulkan", "-lm"]
    program = folder.with_name(f"{folder.name}-program")
    subprocess.run(["cc", folder / "reproduce.c", *flags, "-o", program], check=True)
    return program


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
