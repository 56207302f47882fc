// One kernel as GLSL. Its code names no buffer and no size that differs between layers of one
// shape, so that those share a pipeline.
#pragma once

#include "runner/compiler/fuse.h"
#include "runner/compiler/tuning.h"

// How the code reaches an operand called `name`.
typedef enum {
  VIEW_WORDS = 1,   // name[i], or name_get(i) and name_put(i, value) if it is split.
  VIEW_QUADS = 2,   // name_quads[i], four floats.
  VIEW_TEXELS = 4,  // The same, through the texel buffer name_texels.
} View;

typedef struct {
  Stage *stage;
  const char *name;
  unsigned views;     // With ADDRESSING_POINTERS there are none: `name` is its address.
  size_t part_count;  // Of bindings that it takes.
  bool is_written;
} Operand;

typedef struct {
  const char *name;
  int32_t value;
} Parameter;

// A check in the code. The device reports its position in the list, from 1, and a value.
typedef struct {
  ErrorCode code;
  const char *text;
  int64_t extent;  // If it is a check of an index, and otherwise -1.
} FaultSite;

typedef struct {
  const Fusion *fusion;
  const char *kind;  // "matmul", "gather", "reduce" or "generic".
  const char *code;  // Its shared memory and its main(). preamble.h adds the rest.
  int64_t local_size;
  int64_t group_count;
  double steps;  // Roughly the most work that it does: its invocations, and their loops' steps.
  Operand *operands;
  size_t operand_count;
  Parameter *parameters;
  size_t parameter_count;
  FaultSite *sites;
  size_t site_count;
  bool needs_int64;
  bool needs_float64;
} Shader;

// Vulkan promises this many workgroups along each axis. More are folded into rows of that length.
enum { MAX_GROUPS = 65535 };

// ERROR_UNSUPPORTED: the device lacks something that the kernel needs.
MUST_CHECK Error *shader_write(ExprPool *pool, const Fusion *fusion, const Tuning *tuning,
                               Shader *out_shader);

// The GLSL type in which an operand's memory is read.
const char *operand_word_type(const Operand *operand, const Tuning *tuning);
