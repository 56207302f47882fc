// Goes through a SPIR-V module, and writes one. The numbers are from the specification.
#pragma once

#include "tank/base/text.h"

enum { SPIRV_HEADER_WORDS = 5, SPIRV_ID_BOUND = 3, SPIRV_OP_CAPABILITY = 17 };

static inline uint32_t spirv_opcode(const uint32_t *instruction) { return *instruction & 0xffff; }

static inline const uint32_t *spirv_next(const uint32_t *instruction) {
  return instruction + (*instruction >> 16);
}

static inline void spirv_copy(Text *module, const uint32_t *start, const uint32_t *end) {
  text_append(module, start, (size_t)(end - start) * sizeof *start);
}

static inline void spirv_add(Text *module, uint32_t opcode, const void *operands,
                             size_t size_bytes) {
  uint32_t first = (uint32_t)(1 + size_bytes / sizeof first) << 16 | opcode;
  text_append(module, &first, sizeof first);
  text_append(module, operands, size_bytes);
}
