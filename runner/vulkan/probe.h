// Steps through the very plan that the vulkan back end runs, one dispatch at a time, and shows what
// each dispatch read and wrote. Like a back end, a probe belongs in a child process.
#pragma once

#include "runner/backend.h"
#include "tank/mlir/module.h"

// A tensor as the device held it.
typedef struct {
  MlirValue value;  // Null for what only the compiler knows of, such as partial sums.
  const char *name;
  Tensor tensor;      // Integers are signless, so they come as the signed dtype.
  DType declared;     // A kernel writes f16 and bf16 as f32, and the tensor then has that dtype.
  bool is_last_read;  // No later dispatch reads it, and it is not an output.

  // Where it lies: from `offset_bytes`, index i of an axis is i / block * stride + i % block on.
  size_t buffer;
  size_t offset_bytes;
  int64_t strides[MAX_RANK];
  int64_t blocks[MAX_RANK];
  DType stored;  // Kernels write narrow elements as 32 bits.
} ProbeTensor;

// Fused ops that compute one tensor. Between `reads` and `written` the IR may have more ops than
// `ops` lists: views and constants are folded into indexing.
typedef struct {
  const char *name;
  MlirOperation *ops;
  size_t op_count;
  ProbeTensor *reads;
  size_t read_count;
  ProbeTensor written;
} ProbeKernel;

typedef enum {
  PROBE_STORAGE,  // A storage buffer, at `binding` and array `element` of set 0.
  PROBE_TEXELS,   // A uniform texel buffer of R32G32B32A32_SFLOAT, likewise.
  PROBE_POINTER,  // Its device address stands at `address_offset_bytes` in binding 0.
} ProbeAccess;

// One way in which the shader reaches memory: `size_bytes` from `offset_bytes` of a ProbeBuffer.
typedef struct {
  ProbeAccess access;
  uint32_t binding;
  uint32_t element;
  size_t address_offset_bytes;
  size_t buffer;
  size_t offset_bytes;
  size_t size_bytes;
} ProbeBinding;

typedef struct {
  Bytes before;
  Bytes after;  // Empty unless the shader writes the buffer.
} ProbeBuffer;

// Kernels with the same code and no order among them share a dispatch. There are no push constants.
typedef struct {
  const char *kind;
  ProbeKernel *kernels;
  size_t kernel_count;

  const char *glsl;
  Bytes spirv;  // For Vulkan 1.1, with the entry point "main".
  uint32_t groups[3];
  bool needs_int64;      // shaderInt64.
  bool needs_float64;    // shaderFloat64.
  ProbeBuffer *buffers;  // A buffer has the same index in every dispatch. Those unused are empty.
  size_t buffer_count;
  ProbeBinding *bindings;  // Any with an `element` need shaderStorageBufferArrayDynamicIndexing.
  size_t binding_count;
} ProbeDispatch;

typedef struct Probe Probe;
struct VulkanSession;
struct Executable;

// Compiles for `inputs`, which must outlive the probe, as must the artifact and the target.
MUST_CHECK Error *probe_open(const Artifact *artifact, const Target *target, const Tensor *inputs,
                             Probe **out_probe);

// The same for what a session has compiled already. Both must outlive the probe.
MUST_CHECK Error *probe_attach(struct VulkanSession *session, struct Executable *executable,
                               const Tensor *inputs, Probe **out_probe);
void probe_close(Probe *probe);

// The artifact, and its inputs and weights.
const Artifact *probe_artifact(const Probe *probe);
const Tensor *probe_arguments(const Probe *probe);

// The module that the values and ops belong to, after the back end's passes, and its entry
// function.
Module *probe_module(const Probe *probe);
MlirOperation probe_function(const Probe *probe);

size_t probe_dispatch_count(const Probe *probe);

// Runs the next dispatch, which for a new probe is the first, on poisoned buffers. What it gives
// belongs to `arena`, or to the probe.
MUST_CHECK Error *probe_step(Probe *probe, Arena *arena, ProbeDispatch *out_dispatch);

// After the last dispatch: one tensor for each of the artifact's outputs.
MUST_CHECK Error *probe_outputs(Probe *probe, Arena *arena, Tensor **out_outputs);
