"""Four faults too slight to see in a transformer's outputs, as edits of its shaders or of its IR.

Layers of one shape share a shader, so each fault is in every layer.
"""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from support import ROOT
from support.faults import LAYER

LAST_MATMUL = r"(down_proj|\d\.output\.dense)\.linear(_\d+)?\.matmul"
NORM = r"(layernorm|LayerNorm)\.(mean|layer_norm)(_\d+)?\.(variance\.)?div"
SCALE = r"scaled_dot_product_attention(_\d+)?\.scores\.mul"


def shader_drops_last_term(glsl):
    """In the last pass of its loop, each sum's last product gets a factor of 0."""
    loop = re.search(r"if \(\((\d+) \+ t\d+\) <= (pass\d+)\)", glsl)
    factor = f"float({loop[2]} + 1 < {loop[1]})"
    return re.sub(r"(sum\d+ = sum\d+ \+ fma\()", rf"\1{factor} * ", glsl)


def shader_divides_by_one_less(glsl):
    last = list(re.finditer(r"tank_divide\(total\d+, (\d+)\.0\)", glsl))[-1]
    return f"{glsl[: last.start(1)]}{int(last[1]) - 1}{glsl[last.end(1) :]}"


def shader_scales_high(glsl):
    return re.sub(r"(= sum\d+ \* 0\.\d+);", r"\1 * 1.02;", glsl)


def shader_truncates(glsl):
    head, main = glsl.split("void main()")
    cut = "float cut(float x, uint bits) { return uintBitsToFloat(floatBitsToUint(x) & bits); }\n"
    cut += "#define tank_round_f16(x) tank_round_f16(cut(x, 0xffffe000u))\n"
    cut += "#define tank_round_bf16(x) tank_round_bf16(cut(x, 0xffff0000u))\n"
    return f"{head}{cut}void main(){main}"


def edit_ops(ir, name, edit):
    """Edits the text of each linalg.generic whose name matches."""
    return re.sub(rf"%\S*{name} = linalg\.generic.*?loc\(", lambda op: edit(op[0]), ir, flags=re.S)


def ir_drops_last_term(ir):
    def edit(op):
        depth = int(re.search(r"ins\(.*? : tensor<(?:\d+x)*(\d+)x\w+>", op)[1])
        loop = op.count('"parallel"')
        return re.sub(
            r"(%\d+) = arith.mulf (.*) : f32",
            rf"""%whole = arith.mulf \2 : f32
            %term = linalg.index {loop} : index
            %last_term = arith.constant {depth - 1} : index
            %is_kept = arith.cmpi ult, %term, %last_term : index
            %nothing = arith.constant 0.0 : f32
            \1 = arith.select %is_kept, %whole, %nothing : f32""",
            op,
        )

    return edit_ops(ir, LAST_MATMUL, edit)


def with_constant(op, change):
    """The op, with the constant of its one arithmetic step changed."""
    return re.sub(
        r"(%\d+ = arith\.\w+ %in0), %c(\S+?)_f32",
        lambda step: (
            f"%wrong = arith.constant {change(float(step[2])):.9f} : f32\n{step[1]}, %wrong"
        ),
        op,
    )


def ir_truncates(ir):
    def edit(step):
        kept = -(1 << 13) if step[3] == "f16" else -(1 << 16)
        name = f"%cut{step[1][1:]}"
        return f"""{name}_bits = arith.bitcast {step[2]} : f32 to i32
            {name}_mask = arith.constant {kept} : i32
            {name}_kept = arith.andi {name}_bits, {name}_mask : i32
            {name} = arith.bitcast {name}_kept : i32 to f32
            {step[1]} = arith.truncf {name} : f32 to {step[3]}"""

    return re.sub(r"(%\d+) = arith.truncf (%\w+) : f32 to (b?f16)", edit, ir)


@dataclass
class Fault:
    op: str  # The shader is the first that computes an op of this name.
    in_shader: Callable[[str], str]
    in_ir: Callable[[str], str]


FAULTS = {
    "last term dropped": Fault(LAST_MATMUL, shader_drops_last_term, ir_drops_last_term),
    "norm over n - 1": Fault(
        NORM,
        shader_divides_by_one_less,
        lambda ir: edit_ops(ir, NORM, lambda op: with_constant(op, lambda n: n - 1)),
    ),
    "scale 2% high": Fault(
        SCALE,
        shader_scales_high,
        lambda ir: edit_ops(ir, SCALE, lambda op: with_constant(op, lambda scale: scale * 1.02)),
    ),
    "truncation": Fault(LAST_MATMUL, shader_truncates, ir_truncates),
}


def plant_in_shader(dump, fault):
    """For a folder from --dump: the faulty driver's environment, and the first wrong dispatch."""
    dispatches = re.split(r"^dispatch \d+: ", (dump / "plan.txt").read_text(), flags=re.M)[1:]
    index = next(i for i, text in enumerate(dispatches) if re.search(rf"{fault.op}\s", text))
    shader = dump / f"shader_{re.search(r'shader ([0-9]+)', dispatches[index])[1]}.comp"
    wrong = fault.in_shader(shader.read_text())
    assert wrong != shader.read_text()
    (dump / "wrong.comp").write_text(wrong)
    program = ROOT / "build/compile_shader"
    subprocess.run([program, dump / "wrong.comp", dump / "wrong.spv"], check=True)
    swap = {"FAULT_SHADER": shader.with_suffix(".spv"), "FAULT_REPLACEMENT": dump / "wrong.spv"}
    return LAYER | {name: str(path) for name, path in swap.items()}, index
