// Builds a changed copy of a SPIR-V module, for a layer that puts several instructions in the place
// of one.
#pragma once

#include <spirv/unified1/GLSL.std.450.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/memory.h"
#include "tests/layer/chain.h"

// From the SPIR-V specification.
enum {
  HEADER_WORDS = 5,
  HEADER_BOUND = 3,
  NO_CONTRACTION = 42,

  OP_EXT_INST_IMPORT = 11,
  OP_EXT_INST = 12,
  OP_EXECUTION_MODE = 16,
  OP_CAPABILITY = 17,
  OP_TYPE_VOID = 19,
  OP_TYPE_BOOL = 20,
  OP_TYPE_INT = 21,
  OP_TYPE_FLOAT = 22,
  OP_TYPE_VECTOR = 23,
  OP_TYPE_FORWARD_POINTER = 39,
  OP_CONSTANT = 43,
  OP_CONSTANT_COMPOSITE = 44,
  OP_FUNCTION = 54,
  OP_DECORATE = 71,
  OP_COPY_OBJECT = 83,
  OP_CONVERT_F_TO_U = 109,
  OP_CONVERT_F_TO_S = 110,
  OP_CONVERT_S_TO_F = 111,
  OP_CONVERT_U_TO_F = 112,
  OP_F_CONVERT = 115,
  OP_BITCAST = 124,
  OP_F_NEGATE = 127,
  OP_I_ADD = 128,
  OP_F_ADD = 129,
  OP_I_SUB = 130,
  OP_F_SUB = 131,
  OP_F_MUL = 133,
  OP_F_DIV = 136,
  OP_F_REM = 140,
  OP_DOT = 148,
  OP_LOGICAL_AND = 167,
  OP_SELECT = 169,
  OP_F_ORD_EQUAL = 180,
  OP_F_ORD_LESS_THAN = 184,
  OP_F_UNORD_GREATER_THAN_EQUAL = 191,
  OP_BITWISE_XOR = 198,
};

typedef uint32_t Id;

typedef struct {
  uint32_t *items;
  size_t count;
} Words;

#define WORDS(...) ((Words){(uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__}))})

// A scalar or a vector.
typedef struct {
  uint32_t kind;  // OP_TYPE_BOOL, OP_TYPE_INT or OP_TYPE_FLOAT.
  uint32_t width;
  uint32_t lanes;
  uint32_t is_signed;
} Type;

typedef struct {
  Type declared;  // If the id names a scalar or vector type.
  Id type;        // If it names a value of one.
} IdInfo;

// The new module is `head`, `types` and `code`. An instruction may be added at the end of each.
typedef struct {
  Words head;  // Up to the last decoration.
  Words types;
  Words code;
  IdInfo *ids;
  Id bound;
  Id glsl;  // GLSL.std.450.
} Rewriter;

static inline uint32_t opcode_of(Words instruction) { return instruction.items[0] & 0xffff; }

static inline Words instruction_at(Words words, size_t at) {
  return (Words){words.items + at, words.items[at] >> 16};
}

static inline Words words_from(Words words, size_t first) {
  return (Words){words.items + first, words.count - first};
}

static void *resize(void *items, size_t count, size_t size_bytes) {
  void *resized = realloc(items, count * size_bytes);
  if (!resized) abort();
  return resized;
}

static void words_append(Words *words, Words more) {
  words->items = resize(words->items, words->count + more.count + 1, sizeof(uint32_t));
  if (more.count) memcpy(words->items + words->count, more.items, more.count * sizeof(uint32_t));
  words->count += more.count;
}

static Id rewriter_new_id(Rewriter *rewriter) {
  rewriter->ids = resize(rewriter->ids, rewriter->bound + 1, sizeof(IdInfo));
  rewriter->ids[rewriter->bound] = (IdInfo){0};
  return rewriter->bound++;
}

// Learns the type that `instruction` declares, or the type of its result.
static void rewriter_note(Rewriter *rewriter, Words instruction) {
  const uint32_t *word = instruction.items;
  uint32_t opcode = opcode_of(instruction);
  IdInfo *ids = rewriter->ids;
  if (opcode == OP_TYPE_BOOL) {
    ids[word[1]].declared = (Type){opcode, .lanes = 1};
  } else if (opcode == OP_TYPE_INT || opcode == OP_TYPE_FLOAT) {
    ids[word[1]].declared = (Type){opcode, word[2], 1, opcode == OP_TYPE_INT && word[3]};
  } else if (opcode == OP_TYPE_VECTOR) {
    ids[word[1]].declared = ids[word[2]].declared;
    ids[word[1]].declared.lanes = word[3];
  } else if (instruction.count > 2 && word[1] < rewriter->bound && ids[word[1]].declared.kind) {
    ids[word[2]].type = word[1];
  }
}

// Adds an instruction whose operands are `first` and then `rest`.
static void rewriter_add(Rewriter *rewriter, Words *section, uint32_t opcode, Words first,
                         Words rest) {
  size_t at = section->count;
  words_append(section, WORDS((uint32_t)(1 + first.count + rest.count) << 16 | opcode));
  words_append(section, first);
  words_append(section, rest);
  if (section != &rewriter->head) rewriter_note(rewriter, instruction_at(*section, at));
}

static inline Type type_of(const Rewriter *rewriter, Id value) {
  return rewriter->ids[rewriter->ids[value].type].declared;
}

// SPIR-V allows one declaration of each such type.
static Id type_id(Rewriter *rewriter, Type type) {
  for (size_t at = 0; at < rewriter->types.count; at += rewriter->types.items[at] >> 16) {
    Id known = rewriter->types.items[at + 1];
    if (!memcmp(&rewriter->ids[known].declared, &type, sizeof type)) return known;
  }
  Id id = rewriter_new_id(rewriter);
  if (type.lanes > 1) {
    Id scalar = type_id(rewriter, (Type){type.kind, type.width, 1, type.is_signed});
    rewriter_add(rewriter, &rewriter->types, OP_TYPE_VECTOR, WORDS(id), WORDS(scalar, type.lanes));
  } else {
    Words operands = WORDS(type.width, type.is_signed);
    operands.count = type.kind == OP_TYPE_BOOL ? 0 : type.kind == OP_TYPE_FLOAT ? 1 : 2;
    rewriter_add(rewriter, &rewriter->types, type.kind, WORDS(id), operands);
  }
  return id;
}

static Id declare(Rewriter *rewriter, uint32_t opcode, Type type, Words operands) {
  Id declared = type_id(rewriter, type), id = rewriter_new_id(rewriter);
  rewriter_add(rewriter, &rewriter->types, opcode, WORDS(declared, id), operands);
  return id;
}

// `value` in each lane of a float type, or of an unsigned one of 32 bits.
static Id constant(Rewriter *rewriter, Type type, double value) {
  union {
    uint32_t words[2];
    float narrow;
    double wide;
  } bits = {.wide = value};
  if (type.kind == OP_TYPE_INT) bits.words[0] = (uint32_t)value;
  if (type.kind == OP_TYPE_FLOAT && type.width == 32) bits.narrow = (float)value;
  Id scalar = declare(rewriter, OP_CONSTANT, (Type){type.kind, type.width, 1},
                      (Words){bits.words, type.width / 32});
  if (type.lanes == 1) return scalar;
  return declare(rewriter, OP_CONSTANT_COMPOSITE, type,
                 (Words){(Id[]){scalar, scalar, scalar, scalar}, type.lanes});
}

// Adds an instruction to the code, and gives its result. The driver may not rearrange it.
static Id emit(Rewriter *rewriter, uint32_t opcode, Type type, Words operands) {
  Id declared = type_id(rewriter, type), id = rewriter_new_id(rewriter);
  rewriter_add(rewriter, &rewriter->code, opcode, WORDS(declared, id), operands);
  if (type.kind == OP_TYPE_FLOAT && opcode >= OP_CONVERT_S_TO_F && opcode <= OP_DOT)
    rewriter_add(rewriter, &rewriter->head, OP_DECORATE, WORDS(id), WORDS(NO_CONTRACTION));
  return id;
}

// Gets each instruction in turn, and says whether it has dealt with it. The others are copied.
typedef bool Rewrite(Rewriter *rewriter, Words instruction, void *context);

// The caller frees the result's items.
static Words rewrite_module(Words module, Rewrite *rewrite, void *context) {
  Rewriter rewriter = {.bound = module.items[HEADER_BOUND]};
  rewriter.ids = calloc(rewriter.bound, sizeof(IdInfo));
  Words *section = &rewriter.head;
  words_append(section, (Words){module.items, HEADER_WORDS});
  for (size_t at = HEADER_WORDS; at < module.count; at += module.items[at] >> 16) {
    Words instruction = instruction_at(module, at);
    uint32_t opcode = opcode_of(instruction);
    if (opcode == OP_EXT_INST_IMPORT) rewriter.glsl = instruction.items[1];
    if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER) section = &rewriter.types;
    if (opcode == OP_FUNCTION) section = &rewriter.code;
    if (!rewrite(&rewriter, instruction, context))
      rewriter_add(&rewriter, section, opcode, words_from(instruction, 1), (Words){0});
  }
  rewriter.head.items[HEADER_BOUND] = rewriter.bound;
  words_append(&rewriter.head, rewriter.types);
  words_append(&rewriter.head, rewriter.code);
  free(rewriter.types.items);
  free(rewriter.code.items);
  free(rewriter.ids);
  return rewriter.head;
}

static VkResult create_rewritten_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                                        const VkAllocationCallbacks *allocator,
                                        VkShaderModule *out_shader, Rewrite *rewrite,
                                        void *context) {
  Words module = {(uint32_t *)info->pCode, info->codeSize / sizeof(uint32_t)};
  module = rewrite_module(module, rewrite, context);
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = module.items;
  changed.codeSize = module.count * sizeof(uint32_t);
  VkResult result = NEXT(vkCreateShaderModule)(device, &changed, allocator, out_shader);
  free(module.items);
  return result;
}
