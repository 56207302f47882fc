// What a plan says about its kernels and tensors. Playing it needs none of this. Reading its
// results, judging them and explaining them does.
#pragma once

#include "runner/plan/plan.h"
#include "tank/base/tensor.h"

typedef struct PlanTensor {
  const char *name;
  size_t id;     // The compiler's number for it.
  DType dtype;   // Signless integers have the signed dtype, and `index` is DTYPE_I32.
  DType stored;  // Kernels may write narrow elements as 32 bits.
  Shape shape;
  bool is_written;  // By kernels. Otherwise it lies on the device as it does on the host.
  bool is_kept;     // It may be needed after the last kernel that reads it.

  // Where it lies. From `offset_bytes`, index i of an axis adds i / block * stride + i % block
  // elements.
  size_t buffer;
  size_t offset_bytes;
  int64_t strides[MAX_RANK];
  int64_t blocks[MAX_RANK];
} PlanTensor;

typedef struct {
  const PlanTensor **items;
  size_t count;
} PlanTensors;

// What it means if one of a kernel's checks fails.
typedef struct {
  ErrorCode code;
  const char *text;
  int64_t extent;  // If it is a check of an index, and otherwise -1.
} CheckSite;

typedef struct PlanKernel {
  const char *name;
  PlanTensors computed;  // The results of the ops that it stands for, whether stored or not.
  PlanTensors reads;
  PlanTensors writes;
  const CheckSite *sites;
  size_t site_count;
} PlanKernel;

// Where the element with this row-major number lies, in elements from `offset_bytes`.
size_t plan_tensor_place(const PlanTensor *tensor, size_t element);

// A tensor that kernels wrote, as a dense one, from the bytes of its buffer. `dtype` is its own, or
// that in which it is stored. ERROR_CRASH if an integer does not fit.
MUST_CHECK Error *plan_tensor_unpack(Arena *arena, const PlanTensor *tensor, const uint8_t *buffer,
                                     DType dtype, Tensor *out_tensor);

// The other way: writes a dense tensor of its shape into the bytes of its buffer.
void plan_tensor_pack(const PlanTensor *tensor, const Tensor *dense, uint8_t *buffer);

// The error for a check that failed.
MUST_CHECK Error *plan_explain_fault(const PlanKernel *kernel, PlanFault fault);

// Gives each buffer but the constants a place in a heap. Those never needed at once may share one.
MUST_CHECK Error *plan_allocate(Arena *arena, Plan *plan, size_t max_heap_bytes);

// For people: each dispatch with its ops, operands and places.
const char *plan_print(Arena *arena, const Plan *plan);
