// Completes a shader for a dispatch: declares its buffers and parameters, and says what to bind.
//
// Shaders with the same source can run as instances of one dispatch, told apart by
// gl_WorkGroupID.z. Binding 0 holds each instance's parameters and addresses, binding 1 receives
// its fault, and the operands follow.
#pragma once

#include "runner/compiler/shader.h"

enum { ARGUMENTS_BINDING = 0, FAULTS_BINDING = 1, FIRST_OPERAND_BINDING = 2 };

typedef enum { ACCESS_STORAGE, ACCESS_TEXELS, ACCESS_POINTER } AccessKind;

// One range of a stage that a dispatch can reach.
typedef struct {
  AccessKind kind;
  uint32_t binding;
  uint32_t element;     // Of the binding's array.
  size_t address_word;  // Of the arguments, where a pointer's address goes.
  Stage *stage;
  size_t offset_bytes;
  size_t size_bytes;
  bool is_written;
} Access;

typedef struct {
  Access *accesses;  // In order of binding, then element.
  size_t access_count;
  int32_t *arguments;  // With room for the addresses.
  size_t argument_count;
} Interface;

// The whole GLSL, for `instance_count` instances.
const char *preamble_complete(Arena *arena, const Shader *shader, size_t instance_count,
                              const Tuning *tuning);

Interface preamble_interface(Arena *arena, const Shader *const *instances, size_t count,
                             const Tuning *tuning);

// How many instances of `shader` fit in the device's bindings. 0 if not even one does.
size_t preamble_max_instances(const Shader *shader, const Tuning *tuning);

// Buffers are bound, and allocated, in whole quads.
static inline size_t padded_size(size_t size_bytes) {
  return size_bytes ? (size_bytes + 15) / 16 * 16 : 16;
}
