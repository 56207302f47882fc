"""Faults for `tank fuzz` to find: in a driver, through tests/layer, and in an outside compiler."""

import shlex
from dataclasses import dataclass, field

from support import BINARY, lavapipe
from support.faults import damaged_opcode

# Takes the module, the outputs' paths, and then an --input option for each input.
RUN = f"""ir=$1.mlir folder=$(dirname "$2")
cp "$1" "$ir"
while [ "${{1#--input}}" = "$1" ] && [ $# -gt 0 ]; do shift; done
exec {shlex.quote(str(BINARY))} run "$ir" --device llvmpipe --repeat 0 --output-dir "$folder" "$@"
"""


def outside_compiler(folder, compile_script):
    """The options for a back end whose compiler is a shell script from $1 to $2, both linalg."""
    folder.mkdir(exist_ok=True)
    (folder / "compile.sh").write_text(compile_script)
    (folder / "run.sh").write_text(RUN)
    return [
        "--backend=command",
        f"--compile-command=sh {folder}/compile.sh {{ir}} {{compiled}}",
        f"--run-command=sh {folder}/run.sh {{compiled}} {{outputs}} --input={{inputs}}",
    ]


def rewriting(*substitutions):
    """A compile script that applies sed's commands to the module."""
    return f'sed -E {shlex.quote(";".join(substitutions))} "$1" >"$2"'


@dataclass
class Planted:
    cause: str  # A pattern for the cause of its finding.
    rewrite: str = ""  # For sed. Without it, the fault is the driver's.
    damage: dict = field(default_factory=dict)  # For damaged_opcode.

    def options(self, folder):
        return outside_compiler(folder, rewriting(self.rewrite)) if self.rewrite else []

    def env(self):
        return lavapipe("conda") | (damaged_opcode(**self.damage) if self.damage else {})


# The numbers are SPIR-V's opcodes, and those of GLSL.std.450.
FAULTS = {
    "ties round away from zero": Planted("roundeven", r"s/math\.roundeven/math.round/"),
    "floor truncates": Planted("floor", r"s/math\.floor/math.trunc/"),
    "a right shift loses the sign": Planted("shrsi", r"s/arith\.shrsi/arith.shrui/"),
    "a quotient rounds down": Planted("divsi", r"s/arith\.divsi/arith.floordivsi/"),
    "bytes widen without their sign": Planted("extsi", r"/: i8 to/s/arith\.extsi/arith.extui/"),
    "a comparison misses equal integers": Planted("cmpi", r"s/cmpi sge/cmpi sgt/"),
    "a constant of GELU is slightly off": Planted(
        "tanh", r"s/ (0\.044715|4\.471500e-02) / 0.044 /"
    ),
    "a maximum starts from zero": Planted("maximumf", r"s/0xFF800000 : f32/0.0 : f32/"),
    "a strided window loses its stride": Planted("^mismatch", r"s/(d[0-9]) \* 2 \+ /\1 + /"),
    "erf is tanh in f64": Planted("erf.*f64", r"/: f64/s/math\.erf /math.tanh /"),
    "OpCooperativeMatrixMulAddKHR": Planted("mul", damage={"opcode": 4459}),
    "OpSDot": Planted("muli", damage={"opcode": 4450}),
    "OpGroupNonUniformFAdd": Planted("addf", damage={"opcode": 350}),
    "OpFMul in f16": Planted("f16", damage={"opcode": 133, "width": 16}),
    "OpFAdd in f64": Planted("f64", damage={"opcode": 129, "width": 64}),
    # tank's own functions use these two, so an op of another type may be the first to show them.
    "OpIMul in 64 bits": Planted("^mismatch", damage={"opcode": 132, "width": 64}),
    "OpConvertUToF": Planted("^mismatch", damage={"opcode": 112}),
    "Floor": Planted("floor|ceil|trunc|round", damage={"opcode": 12, "extended": 8}),
    "a crash on OpGroupNonUniformIAdd": Planted("crash", damage={"opcode": 349, "effect": "crash"}),
    "a refusal of OpUDiv in 64 bits": Planted(
        "^compile-error", damage={"opcode": 134, "width": 64, "effect": "refuse"}
    ),
}
