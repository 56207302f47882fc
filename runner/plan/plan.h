// A plan is all that a device has to do for one inference: dispatches of compute shaders in order,
// the buffers that they use, and the loops around them. It is plain data, with no pointer into the
// compiler or into MLIR. This header needs only libc, since a reproducer carries it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Every shader has one descriptor set. Several kernels with the same shader can be instances of one
// dispatch, told apart by gl_WorkGroupID.z. Each instance has a row of words in the arguments, and
// a PlanFault of its own.
enum { ARGUMENTS_BINDING = 0, FAULTS_BINDING = 1, FIRST_OPERAND_BINDING = 2 };

// What a kernel leaves when one of its checks fails.
typedef struct {
  int32_t site;  // From 1. It stays 0 if all is well.
  int32_t value;
} PlanFault;

// No device needs more for the offset of a storage or texel buffer.
enum { PLAN_ALIGNMENT = 256 };

static inline size_t plan_align(size_t size_bytes) {
  return (size_bytes + PLAN_ALIGNMENT - 1) / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

// Buffers are bound, and allocated, in whole vectors of four words.
static inline size_t plan_pad(size_t size_bytes) {
  return size_bytes ? (size_bytes + 15) / 16 * 16 : 16;
}

typedef struct {
  const char *name;
  size_t size_bytes;  // Before plan_pad.
  bool is_constant;   // A weight, or a constant of the IR. Other buffers lie in the plan's heaps.
  bool is_carried;    // It holds a carried input, and keeps what the plan leaves in it.
  size_t heap;
  size_t offset_bytes;
} PlanBuffer;

typedef struct {
  const char *glsl;
  const uint32_t *spirv;  // For Vulkan 1.1, with the entry point "main".
  size_t spirv_bytes;
  bool needs_full_subgroups;
} PlanShader;

typedef enum {
  ACCESS_STORAGE,  // A storage buffer.
  ACCESS_TEXELS,   // A uniform texel buffer of R32G32B32A32_SINT.
  ACCESS_POINTER,  // A device address among the arguments.
} AccessKind;

// One range of a buffer that a dispatch can reach.
typedef struct {
  AccessKind kind;
  uint32_t binding;
  uint32_t element;     // Of the binding's array.
  size_t address_word;  // Of the arguments, where a pointer's address goes.
  size_t buffer;
  size_t offset_bytes;
  size_t size_bytes;
  bool is_written;
} PlanAccess;

typedef struct {
  size_t shader;
  uint32_t workgroups[3];      // The last is the number of instances.
  const PlanAccess *accesses;  // In order of binding, then element.
  size_t access_count;
  const int32_t *arguments;  // With room for the addresses.
  size_t argument_count;
  bool must_wait;   // A barrier stands before it.
  bool starts_job;  // A *job* is the dispatches that are submitted to the queue together.

  // At least 1. With more, its workgroups are divided along x, and each part is a job of its own.
  // Both this dispatch and the next then have `starts_job`.
  uint32_t part_count;

  const char *name;  // The model's name for its first kernel, and how many more it has.
  const char *kind;  // What it does, such as "matmul".
  const char *form;  // How, such as "matmul.shared".
  const struct PlanKernel *kernels;  // One for each instance: see kernels.h.
} PlanDispatch;

// Dispatches that are repeated. A job starts at `first`, and another at `end`.
typedef struct {
  size_t first, end;
  int64_t steps;     // If negative, it takes a step while the first word of `condition` is not 0.
  size_t condition;  // A buffer.
} PlanLoop;

typedef struct {
  PlanBuffer *buffers;
  size_t buffer_count;
  PlanShader *shaders;
  size_t shader_count;
  PlanDispatch *dispatches;
  size_t dispatch_count;
  PlanLoop *loops;  // By `first`, and each before those inside it.
  size_t loop_count;
  size_t *heap_bytes;
  size_t heap_count;
  // The first heaps hold the carried buffers and no others. They are laid out alike in all plans of
  // one artifact, which can so share them.
  size_t carried_heap_count;

  const struct PlanTensor **inputs, **outputs;
  size_t input_count, output_count;
} Plan;
