// A Vulkan layer that rewrites each shader to be as inexact as Vulkan allows (see "Precision and
// Operation of SPIR-V Instructions" in its specification):
//
// - a quotient is a product with a reciprocal, and then another unit in the last place off;
// - fma rounds twice, and the other built-in functions use the error that they are allowed;
// - f64 division and built-in functions have only f32's precision;
// - denormals are flushed, going in and coming out, unless the shader asks to keep them;
// - conversions round toward zero, unless the shader asks for the nearest.
//
// The environment may make it another device:
//
//     INEXACT_NO_RTE     no rounding mode can be asked for
//     INEXACT_DENORMALS  denormals can be kept; the driver below must keep them unasked
//     INEXACT_F64        f64 sums and products have only f32's precision too
#include <float.h>
#include <math.h>

#include "tests/layer/rewriter.h"

enum { DENORM_PRESERVE = 4459, ROUNDING_MODE_RTE = 4462, DENORM_PRESERVE_CAPABILITY = 4464 };

// What the shader has asked for. Each is a set of widths: 32, 64 or both.
typedef struct {
  uint32_t keeps_denormals;
  uint32_t rounds_to_nearest;
} Modes;

// ---- Exact instructions

static Id apply(Rewriter *rewriter, uint32_t opcode, Id a, Id b) {
  return emit(rewriter, opcode, type_of(rewriter, a), WORDS(a, b));
}

static Id like(Rewriter *rewriter, Id x, double value) {
  return constant(rewriter, type_of(rewriter, x), value);
}

static Id times(Rewriter *rewriter, Id x, double factor) {
  return apply(rewriter, OP_F_MUL, x, like(rewriter, x, factor));
}

static Id call(Rewriter *rewriter, enum GLSLstd450 function, Id x) {
  return emit(rewriter, OP_EXT_INST, type_of(rewriter, x), WORDS(rewriter->glsl, function, x));
}

static Id less(Rewriter *rewriter, Id a, Id b) {
  Type test = {OP_TYPE_BOOL, .lanes = type_of(rewriter, a).lanes};
  return emit(rewriter, OP_F_ORD_LESS_THAN, test, WORDS(a, b));
}

static Id choose(Rewriter *rewriter, Id condition, Id a, Id b) {
  return emit(rewriter, OP_SELECT, type_of(rewriter, a), WORDS(condition, a, b));
}

// ---- Errors

// A product, so that the zero keeps the sign.
static Id flush(Rewriter *rewriter, const Modes *modes, Id x) {
  Type type = type_of(rewriter, x);
  if (type.kind != OP_TYPE_FLOAT || modes->keeps_denormals & type.width) return x;
  Id least = like(rewriter, x, type.width == 32 ? FLT_MIN : DBL_MIN);
  Id is_denormal = less(rewriter, call(rewriter, GLSLstd450FAbs, x), least);
  Id zero = like(rewriter, x, 0), one = like(rewriter, x, 1);
  return apply(rewriter, OP_F_MUL, x, choose(rewriter, is_denormal, zero, one));
}

// Moves `x` by one of f32's units in the last place. Zero and infinity stay.
static Id nudge(Rewriter *rewriter, Id x) {
  Type type = type_of(rewriter, x), word = {OP_TYPE_INT, 32, type.lanes};
  if (type.width == 64) return times(rewriter, x, 1 - 0x1p-24);
  Id bits = emit(rewriter, OP_BITCAST, word, WORDS(x));
  bits = apply(rewriter, OP_BITWISE_XOR, bits, like(rewriter, bits, 1));
  Id moved = emit(rewriter, OP_BITCAST, type, WORDS(bits));
  Id size = call(rewriter, GLSLstd450FAbs, x);
  Id is_finite = less(rewriter, size, like(rewriter, x, INFINITY));
  Id is_nonzero = less(rewriter, like(rewriter, x, 0), size);
  return choose(rewriter, apply(rewriter, OP_LOGICAL_AND, is_finite, is_nonzero), moved, x);
}

static Id divide(Rewriter *rewriter, const Modes *modes, Id a, Id b) {
  Id reciprocal = flush(rewriter, modes, apply(rewriter, OP_F_DIV, like(rewriter, b, 1), b));
  return nudge(rewriter, apply(rewriter, OP_F_MUL, a, reciprocal));
}

// `nearest` is `source` converted to a float. Where that rounded away from zero, takes a step back.
static Id round_toward_zero(Rewriter *rewriter, uint32_t opcode, Id source, Id nearest) {
  Type from = type_of(rewriter, source), to = type_of(rewriter, nearest);
  Id went_away;
  if (opcode == OP_F_CONVERT) {
    Id back = call(rewriter, GLSLstd450FAbs, emit(rewriter, opcode, from, WORDS(nearest)));
    went_away = less(rewriter, call(rewriter, GLSLstd450FAbs, source), back);
  } else {
    // The way back is in halves, since the whole may be past the integer's range.
    Id half = emit(rewriter, opcode == OP_CONVERT_S_TO_F ? OP_CONVERT_F_TO_S : OP_CONVERT_F_TO_U,
                   from, WORDS(times(rewriter, nearest, 0.5)));
    Id excess = apply(rewriter, OP_I_SUB, apply(rewriter, OP_I_ADD, half, half), source);
    Id outward =
        apply(rewriter, OP_F_MUL, emit(rewriter, OP_CONVERT_S_TO_F, to, WORDS(excess)), nearest);
    went_away = less(rewriter, like(rewriter, outward, 0), outward);
  }
  Id inner = times(rewriter, nearest, 1 - (to.width == 32 ? 0x1p-24 : 0x1p-53));
  return choose(rewriter, went_away, inner, nearest);
}

// What is added to the driver's own error. lavapipe's exp, log, pow, asin and acos leave no room
// for more; builtins.c puts each function exactly at its limit. The rest must be exact.
static const struct {
  double relative, absolute;
} allowances[GLSLstd450Count] = {
    [GLSLstd450Sin] = {0, 0x1p-12},   [GLSLstd450Cos] = {0, 0x1p-12},
    [GLSLstd450Tan] = {0, 0x1p-12},   [GLSLstd450Atan] = {0x1p-13},
    [GLSLstd450Atan2] = {0x1p-13},    [GLSLstd450Sinh] = {0, 0x1p-23},
    [GLSLstd450Cosh] = {0x1p-23},     [GLSLstd450Tanh] = {0, 0x1p-23},
    [GLSLstd450Asinh] = {0, 0x1p-22}, [GLSLstd450Acosh] = {0, 0x1p-22},
    [GLSLstd450Atanh] = {0, 0x1p-23},
};

// `operands` are the set, the function and its arguments.
static Id built_in(Rewriter *rewriter, const Modes *modes, Type type, Words operands) {
  const Id function = operands.items[1], *x = operands.items + 2;
  if (function == GLSLstd450Fma) {
    Id product = flush(rewriter, modes, apply(rewriter, OP_F_MUL, x[0], x[1]));
    return apply(rewriter, OP_F_ADD, product, x[2]);
  }
  if (function == GLSLstd450Sqrt || function == GLSLstd450InverseSqrt) {
    Id inverse = call(rewriter, GLSLstd450InverseSqrt, x[0]);
    if (function == GLSLstd450Sqrt) return divide(rewriter, modes, like(rewriter, *x, 1), inverse);
    return type.width == 64 ? nudge(rewriter, inverse) : inverse;
  }
  Id result = emit(rewriter, OP_EXT_INST, type, operands);
  if (allowances[function].relative)
    return times(rewriter, result, 1 + allowances[function].relative);
  if (!allowances[function].absolute) return result;
  return apply(rewriter, OP_F_ADD, result, like(rewriter, result, allowances[function].absolute));
}

static Id compute(Rewriter *rewriter, const Modes *modes, uint32_t opcode, Type type,
                  Words operands) {
  if (opcode == OP_EXT_INST) return built_in(rewriter, modes, type, operands);
  if (opcode == OP_F_DIV) return divide(rewriter, modes, operands.items[0], operands.items[1]);
  Id result = emit(rewriter, opcode, type, operands);
  bool converts = opcode >= OP_CONVERT_S_TO_F && opcode <= OP_F_CONVERT;
  if (converts && !(modes->rounds_to_nearest & type.width))
    return round_toward_zero(rewriter, opcode, operands.items[0], result);
  bool is_arithmetic = opcode >= OP_F_ADD && opcode <= OP_F_MUL;
  if (!is_arithmetic || type.width != 64 || !getenv("INEXACT_F64")) return result;
  Id narrow = emit(rewriter, OP_F_CONVERT, (Type){OP_TYPE_FLOAT, 32, type.lanes}, WORDS(result));
  return emit(rewriter, OP_F_CONVERT, type, WORDS(narrow));
}

// ---- The layer

static bool computes_with_floats(uint32_t opcode) {
  switch (opcode) {
    case OP_EXT_INST:
    case OP_CONVERT_F_TO_U ... OP_CONVERT_U_TO_F:
    case OP_F_CONVERT:
    case OP_F_NEGATE:
    case OP_F_ADD:
    case OP_F_SUB:
    case OP_F_MUL:
    case OP_F_DIV:
    case OP_F_REM ... OP_DOT:
    case OP_F_ORD_EQUAL ... OP_F_UNORD_GREATER_THAN_EQUAL: return true;
    default: return false;
  }
}

static bool rewrite(Rewriter *rewriter, Words instruction, void *context) {
  Modes *modes = context;
  const uint32_t opcode = opcode_of(instruction), *word = instruction.items;
  if (opcode == OP_EXECUTION_MODE) {
    if (word[2] == ROUNDING_MODE_RTE) modes->rounds_to_nearest |= word[3];
    if (word[2] == DENORM_PRESERVE) modes->keeps_denormals |= word[3];
    return word[2] == DENORM_PRESERVE;  // The driver below has not offered it.
  }
  if (opcode == OP_CAPABILITY) return word[1] == DENORM_PRESERVE_CAPABILITY;
  if (opcode == OP_DECORATE) return word[2] == NO_CONTRACTION;  // What replaces its target has it.
  if (!computes_with_floats(opcode) || !rewriter->ids[word[1]].declared.kind) return false;

  Id copy[8];
  Words operands = {copy, instruction.count - 3};
  for (size_t i = 0; i < operands.count; i++)
    copy[i] = opcode == OP_EXT_INST && i < 2 ? word[3 + i] : flush(rewriter, modes, word[3 + i]);
  Id result = compute(rewriter, modes, opcode, rewriter->ids[word[1]].declared, operands);
  result = flush(rewriter, modes, result);
  rewriter_add(rewriter, &rewriter->code, OP_COPY_OBJECT, WORDS(word[1], word[2]), WORDS(result));
  return true;
}

static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *out_shader) {
  return create_rewritten_shader(device, info, allocator, out_shader, rewrite, &(Modes){0});
}

static void get_properties_2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out) {
  NEXT_OF_INSTANCE(vkGetPhysicalDeviceProperties2)(physical, out);
  for (VkBaseOutStructure *part = out->pNext; part; part = part->pNext) {
    if (part->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES) continue;
    VkPhysicalDeviceFloatControlsProperties *controls = (void *)part;
    controls->shaderRoundingModeRTEFloat32 &= !getenv("INEXACT_NO_RTE");
    controls->shaderRoundingModeRTEFloat64 &= !getenv("INEXACT_NO_RTE");
    controls->shaderDenormPreserveFloat32 = getenv("INEXACT_DENORMALS") != NULL;
    controls->shaderDenormPreserveFloat64 = getenv("INEXACT_DENORMALS") != NULL;
  }
}

static Hook *layer_hooks(void) {
  static Hook hooks[] = {HOOK(vkCreateShaderModule, create_shader),
                         HOOK(vkGetPhysicalDeviceProperties2, get_properties_2),
                         {0}};
  return hooks;
}
