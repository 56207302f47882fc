#include "runner/vulkan/matrix_types.h"

#include <string.h>

#include "runner/vulkan/spirv_words.h"
#include "tank/base/dtype.h"

enum { OP_TYPE_INT = 21, OP_TYPE_FLOAT = 22, OP_TYPE_MATRIX = 4456, ENCODING_BFLOAT16 = 0 };

// A scalar type's declaration. A module may have only one for each type.
typedef struct {
  uint32_t words[4];
  bool is_written;
} Scalar;

static Scalar scalar_of(DType dtype) {
  uint32_t bits = 8 * (uint32_t)dtype_info(dtype)->size_bytes;
  if (dtype == DTYPE_BF16) return (Scalar){{4U << 16 | OP_TYPE_FLOAT, 0, bits, ENCODING_BFLOAT16}};
  if (dtype_info(dtype)->is_float) return (Scalar){{3U << 16 | OP_TYPE_FLOAT, 0, bits}};
  return (Scalar){{4U << 16 | OP_TYPE_INT, 0, bits, dtype == DTYPE_I8 || dtype == DTYPE_I32}};
}

static bool declares(const uint32_t *instruction, const Scalar *scalar) {
  return *instruction == scalar->words[0] &&
         memcmp(instruction + 2, scalar->words + 2,
                ((*instruction >> 16) - 2) * sizeof *instruction) == 0;
}

typedef struct {
  Text module;
  Scalar scalars[DTYPE_COUNT];
  uint32_t id_bound;
} Writer;

static uint32_t declare(Writer *writer, Scalar *scalar) {
  if (!scalar->words[1]) scalar->words[1] = writer->id_bound++;
  if (!scalar->is_written) spirv_copy(&writer->module, scalar->words, spirv_next(scalar->words));
  scalar->is_written = true;
  return scalar->words[1];
}

static Scalar *find_scalar(Writer *writer, const uint32_t *instruction) {
  for (size_t i = 0; i < DTYPE_COUNT; i++)
    if (declares(instruction, &writer->scalars[i])) return &writer->scalars[i];
  return NULL;
}

// A component's type that glslang declares after the matrix moves up before it.
Bytes matrix_types_complete(Arena *arena, Bytes spirv) {
  const uint32_t *start = (const uint32_t *)spirv.data;
  const uint32_t *end = (const uint32_t *)(spirv.data + spirv.size);
  Writer writer = {.id_bound = start[SPIRV_ID_BOUND]};
  bool has_matrices = false;
  for (size_t i = 0; i < DTYPE_COUNT; i++) writer.scalars[i] = scalar_of((DType)i);
  for (const uint32_t *at = start + SPIRV_HEADER_WORDS; at < end; at = spirv_next(at)) {
    Scalar *scalar = spirv_opcode(at) <= OP_TYPE_FLOAT ? find_scalar(&writer, at) : NULL;
    if (scalar) scalar->words[1] = at[1];
    has_matrices |= spirv_opcode(at) == OP_TYPE_MATRIX;
  }
  if (!has_matrices) return spirv;

  spirv_copy(&writer.module, start, start + SPIRV_HEADER_WORDS);
  for (const uint32_t *at = start + SPIRV_HEADER_WORDS; at < end; at = spirv_next(at)) {
    Scalar *scalar = find_scalar(&writer, at);
    if (scalar) {
      declare(&writer, scalar);
    } else if (spirv_opcode(at) == OP_TYPE_MATRIX) {
      uint32_t operands[] = {at[1], declare(&writer, &writer.scalars[at[2]]), at[3], at[4], at[5],
                             at[6]};
      spirv_add(&writer.module, OP_TYPE_MATRIX, operands, sizeof operands);
    } else {
      spirv_copy(&writer.module, at, spirv_next(at));
    }
  }
  memcpy(writer.module.data + SPIRV_ID_BOUND * sizeof *start, &writer.id_bound, sizeof *start);
  return text_finish_bytes(&writer.module, arena);
}
