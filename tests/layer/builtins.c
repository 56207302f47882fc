// A Vulkan layer whose f32 built-in functions have just the error that Vulkan permits, whatever the
// driver's own have. Those that the specification gives a number are computed in f64 and moved by
// it. The others are made of them, by the specification's formulas. The device needs shaderFloat64.
//
//     BUILTINS_ERROR  how many times that error they get, upward or if negative downward (1)
#include <math.h>

#include "tests/layer/rewriter.h"

enum { FLOAT64_CAPABILITY = 10, OP_BITWISE_AND = 199 };

static const Type f32 = {OP_TYPE_FLOAT, 32, 1}, f64 = {OP_TYPE_FLOAT, 64, 1};

// Short names keep the formulas readable. Shaders may be made on several threads.
static _Thread_local Rewriter *out;

static Id like(Id x, double value) { return constant(out, type_of(out, x), value); }
static Id apply(uint32_t opcode, Id a, Id b) {
  return emit(out, opcode, type_of(out, a), WORDS(a, b));
}
static Id add(Id a, Id b) { return apply(OP_F_ADD, a, b); }
static Id subtract(Id a, Id b) { return apply(OP_F_SUB, a, b); }
static Id multiply(Id a, Id b) { return apply(OP_F_MUL, a, b); }
static Id divide(Id a, Id b) { return apply(OP_F_DIV, a, b); }
static Id times(Id x, double factor) { return multiply(x, like(x, factor)); }
static Id plus(Id x, double term) { return add(x, like(x, term)); }
static Id convert(Type type, Id x) { return emit(out, OP_F_CONVERT, type, WORDS(x)); }
static Id wide(Id x) { return convert(f64, x); }

static Id call(enum GLSLstd450 function, Id x) {
  return emit(out, OP_EXT_INST, type_of(out, x), WORDS(out->glsl, function, x));
}

// ---- Exact functions, in f64

// The sum over k of sign^k x^(first + step k) / (first + step k)!, for |x| up to 4.
static Id series(Id x, int first, int step, double sign) {
  Id term = first ? x : like(x, 1), total = term, factor = step == 2 ? multiply(x, x) : x;
  for (int n = first + step; n < 30; n += step) {
    term = times(multiply(term, factor), sign / (step == 2 ? n * (n - 1) : n));
    total = add(total, term);
  }
  return total;
}

static Id exact_sin(Id x) { return series(x, 1, 2, -1); }
static Id exact_cos(Id x) { return series(x, 0, 2, -1); }

static Id exact_exp(Id x) {
  Id power = series(times(x, 1.0 / 32), 0, 1, 1);
  for (int i = 0; i < 5; i++) power = multiply(power, power);
  return power;
}

// This and the next improve the driver's result by a step of Newton's method.
static Id exact_log(Id narrow_x) {
  Id guess = wide(call(GLSLstd450Log, narrow_x));
  return add(guess, plus(divide(wide(narrow_x), exact_exp(guess)), -1));
}

static Id exact_atan2(Id narrow_y, Id narrow_x) {
  Id guess =
      wide(emit(out, OP_EXT_INST, f32, WORDS(out->glsl, GLSLstd450Atan2, narrow_y, narrow_x)));
  Id y = wide(narrow_y), x = wide(narrow_x), sine = exact_sin(guess), cosine = exact_cos(guess);
  return add(guess, divide(subtract(multiply(y, cosine), multiply(x, sine)),
                           add(multiply(x, cosine), multiply(y, sine))));
}

// ---- Errors

// That of f32. Just above a power of two it is the smaller one, which is permitted too.
static Id ulp_of(Id x) {
  const Type word = {OP_TYPE_INT, 32, 1};
  Id bits = emit(out, OP_BITCAST, word, WORDS(convert(f32, times(x, 1 - 0x1p-23))));
  Id binade =
      emit(out, OP_BITCAST, f32, WORDS(apply(OP_BITWISE_AND, bits, like(bits, 0x7f800000))));
  return times(wide(binade), 0x1p-23);
}

// Rounding to f32 then adds up to half an ULP, for which room is left.
static Id off_by(Id exact, Id error) {
  double share = strtod(getenv("BUILTINS_ERROR") ?: "1", NULL);
  Id room = times(ulp_of(add(call(GLSLstd450FAbs, exact), error)), 0.501);
  return convert(f32, add(exact, times(subtract(error, room), share)));
}

static Id off_by_ulps(Id exact, double ulps) { return off_by(exact, times(ulp_of(exact), ulps)); }

// `sign` times the power, which for -1 has it err the other way. `unit` is the natural logarithm of
// the base, here and in the next.
static Id exponential(double sign, Id x, double unit) {
  Id exact = times(exact_exp(times(wide(x), unit)), sign);
  return off_by(exact, multiply(ulp_of(exact), plus(times(wide(call(GLSLstd450FAbs, x)), 2), 3)));
}

static Id logarithm(Id x, double unit) {
  Id exact = times(exact_log(x), 1 / unit), distance = call(GLSLstd450FAbs, plus(wide(x), -1.25));
  Id is_near_one = emit(out, OP_F_ORD_LESS_THAN, (Type){OP_TYPE_BOOL, .lanes = 1},
                        WORDS(distance, like(distance, 0.75)));
  return off_by(exact, emit(out, OP_SELECT, f64,
                            WORDS(is_near_one, like(exact, 0x1p-21), times(ulp_of(exact), 3))));
}

static Id sine(Id x) { return off_by(exact_sin(wide(x)), constant(out, f64, 0x1p-11)); }
static Id cosine(Id x) { return off_by(exact_cos(wide(x)), constant(out, f64, 0x1p-11)); }
static Id angle(Id y, Id x) { return off_by_ulps(exact_atan2(y, x), 4096); }
static Id inverse_root(Id x) { return off_by_ulps(call(GLSLstd450InverseSqrt, wide(x)), 2); }
static Id quotient(Id a, Id b) { return off_by_ulps(divide(wide(a), wide(b)), 2.5); }

// ---- Formulas

// A root that is too small from an inverse that is too large, so that the two errors add up.
static Id root(Id x) { return times(quotient(like(x, -1), inverse_root(x)), -1); }

static Id cathetus(Id x) { return root(subtract(like(x, 1), multiply(x, x))); }

// first e^x + second e^-x.
static Id hyperbolic(Id x, double first, double second) {
  return add(exponential(first, x, 1), exponential(second, times(x, -1), 1));
}

// 0 for a function that stays as it is.
static Id compute(enum GLSLstd450 function, const Id *arguments) {
  Id x = arguments[0];
  switch (function) {
    case GLSLstd450Exp: return exponential(1, x, 1);
    case GLSLstd450Exp2: return exponential(1, x, M_LN2);
    case GLSLstd450Log: return logarithm(x, 1);
    case GLSLstd450Log2: return logarithm(x, M_LN2);
    case GLSLstd450Pow: return exponential(1, multiply(arguments[1], logarithm(x, M_LN2)), M_LN2);
    case GLSLstd450Sqrt: return root(x);
    case GLSLstd450InverseSqrt: return inverse_root(x);
    case GLSLstd450Sin: return sine(x);
    case GLSLstd450Cos: return cosine(x);
    case GLSLstd450Tan: return quotient(sine(x), cosine(x));
    case GLSLstd450Asin: return angle(x, cathetus(x));
    case GLSLstd450Acos: return angle(cathetus(x), x);
    case GLSLstd450Atan: return angle(x, like(x, 1));
    case GLSLstd450Atan2: return angle(x, arguments[1]);
    case GLSLstd450Sinh: return times(hyperbolic(x, 1, -1), 0.5);
    case GLSLstd450Cosh: return times(hyperbolic(x, 1, 1), 0.5);
    case GLSLstd450Tanh: return quotient(hyperbolic(x, 1, -1), times(hyperbolic(x, -1, -1), -1));
    case GLSLstd450Asinh: return logarithm(add(x, root(plus(multiply(x, x), 1))), 1);
    case GLSLstd450Acosh: return logarithm(add(x, root(plus(multiply(x, x), -1))), 1);
    case GLSLstd450Atanh:
      return times(logarithm(quotient(plus(x, 1), subtract(like(x, 1), x)), 1), 0.5);
    default: return 0;
  }
}

// ---- The layer

static bool rewrite(Rewriter *rewriter, Words instruction, void *context) {
  const uint32_t opcode = opcode_of(instruction), *word = instruction.items;
  out = rewriter;
  if (opcode == OP_CAPABILITY && rewriter->head.count == HEADER_WORDS)
    rewriter_add(rewriter, &rewriter->head, OP_CAPABILITY, WORDS(FLOAT64_CAPABILITY), (Words){0});
  if (opcode != OP_EXT_INST || memcmp(&rewriter->ids[word[1]].declared, &f32, sizeof f32) != 0)
    return false;
  Id result = compute(word[4], word + 5);
  if (result)
    rewriter_add(rewriter, &rewriter->code, OP_COPY_OBJECT, WORDS(word[1], word[2]), WORDS(result));
  return result;
}

static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *out_shader) {
  return create_rewritten_shader(device, info, allocator, out_shader, rewrite, NULL);
}

static Hook *layer_hooks(void) {
  static Hook hooks[] = {HOOK(vkCreateShaderModule, create_shader), {0}};
  return hooks;
}
