// The kernel IR: what one invocation of a compute shader does, as typed instructions in nested
// blocks. A form builds it, the passes of legalize/ adapt it to a device, and glsl/ prints it.
//
// An instruction is also the value that it gives. It may use the values that stand before it in its
// own block or in one around that. Only a variable ever changes, and each use reads it afresh.
#pragma once

#include "runner/compiler/ir/operator.h"
#include "runner/compiler/ir/target.h"
#include "runner/plan/kernels.h"

// The elements in a quad, which is the widest vector that is loaded or stored.
enum { QUAD = 4 };

// The three matrices of the kernel's cooperative product.
typedef enum { MATRIX_NONE, MATRIX_FIRST, MATRIX_SECOND, MATRIX_SUM } MatrixRole;

typedef struct {
  Type scalar;
  uint8_t width;  // 1 for a scalar, 2 or 4 for a vector, and 0 if there is no value.
  MatrixRole matrix;
} ValueType;

static inline ValueType scalar_type(Type type) { return (ValueType){type, 1}; }

typedef enum {
  // These three stand in no block, and can be used anywhere.
  KERNEL_CONSTANT,   // `integer` or `real`.
  KERNEL_BUILTIN,    // The Builtin `integer`.
  KERNEL_PARAMETER,  // The kernel's parameter `index`.

  KERNEL_APPLY,      // op(args...).
  KERNEL_VECTOR,     // A vector of args.
  KERNEL_COMPONENT,  // Component `integer` of args[0].

  KERNEL_VARIABLE,  // A variable that starts as args[0].
  KERNEL_ASSIGN,    // Sets the variable args[0] to args[1].

  // The place args[0] * `integer` bytes into operand `index`. Its type is that of what lies there.
  KERNEL_ADDRESS,
  KERNEL_LOAD,        // args[0][integer], from an address.
  KERNEL_LOAD_LANES,  // args[0][integer + args[1]]: all lanes share the address, and args[1] is
                      // `index` times the lane.
  KERNEL_STORE,       // args[0][integer] = args[1].

  KERNEL_SHARED_LOAD,   // Element args[0] of shared array `index`.
  KERNEL_SHARED_STORE,  // Sets that element to args[1].
  KERNEL_SHARED_OR,     // Sets the bits of args[1] in it, atomically.
  KERNEL_BARRIER,       // Waits for the workgroup, and for its stores to shared arrays.

  KERNEL_SUBGROUP_REDUCE,  // args[0] of all lanes, combined by `op`.
  KERNEL_SUBGROUP_ELECT,   // True in one lane.

  // In shared array `index`, a matrix starts at args[0] and has a stride of `integer`. Both factors
  // lie along the sum.
  KERNEL_MATRIX_LOAD,
  KERNEL_MATRIX_STORE,  // Of the sums args[1]: row by row, or column by column if args[2] is 1.
  KERNEL_MATRIX_ZERO,
  KERNEL_MATRIX_MULTIPLY,  // args[0] * args[1] + args[2].

  KERNEL_CHECK,  // Unless args[0] holds, the kernel fails at site `index` with the value args[1].
  KERNEL_IF,     // Runs `body` if args[0] holds.
  KERNEL_LOOP,   // Runs `body` while the variable args[0] < args[1], or without args until a break.
  KERNEL_BREAK,
  KERNEL_RETURN,
} Opcode;

typedef enum {
  BUILTIN_WORKGROUP_X,
  BUILTIN_WORKGROUP_Y,
  BUILTIN_INVOCATION,  // In its workgroup, like the next.
  BUILTIN_SUBGROUP,
  BUILTIN_SUBGROUP_COUNT,
  BUILTIN_LANE,  // In its subgroup.
} Builtin;

// The ways to reach an operand. A narrow integer is sign-extended by a load, and cut by a store.
typedef enum {
  VIEW_WORDS = 1 << 0,
  VIEW_QUADS = 1 << 1,  // Four words.
  VIEW_BYTES = 1 << 2,
  VIEW_SHORTS = 1 << 3,
  VIEW_HALVES = 1 << 4,
  VIEW_TEXELS = 1 << 5,  // Quads, through a texel buffer.
} View;

typedef struct Instruction Instruction;

// Start with `Block block = {arena}`.
typedef struct {
  Arena *arena;
  Instruction **items;
  size_t count;
} Block;

struct Instruction {
  Opcode opcode;
  ValueType type;
  Instruction *args[4];  // Those that it lacks are NULL.
  union {
    int64_t integer;
    double real;
  };
  size_t index;
  const Operator *op;
  const char *name;  // A word to print before its number. Optional.

  bool is_exact;      // Of float arithmetic: the driver may neither fuse nor fold it.
  bool may_saturate;  // Of a constant: it stands for its type's extreme, however wide that is.
  View view;          // Of an address.

  Block body;
  double steps;       // Of a loop: the most that it is expected to take.
  bool is_dynamic;    // Of a loop: the data decide on its steps, so it may take more.
  bool takes_a_step;  // Of a loop: it is known to take at least one.
  bool stays_rolled;  // Of a loop: the driver is asked not to unroll it.

  size_t id;  // Set by kernel_number.
};

// A tensor that the kernel reads or writes.
typedef struct {
  size_t slot;  // Which of its fusion's stages it is. Layers of one shape share a kernel that way.
  ValueType word;  // In which it is read. Narrower elements are packed into words.
  size_t size_bytes;
  size_t binding_count;  // More than 1 if it is too large for one.
  size_t binding_bytes;  // Of each but the last of those.
  unsigned views;
  bool is_written;
} Operand;

// A number that comes with the dispatch, so that kernels which differ only in it share a pipeline.
typedef struct {
  const char *name;
  int32_t value;
} Parameter;

typedef struct {
  ValueType type;
  int64_t length;
} SharedArray;

typedef struct {
  Block body;
  int64_t workgroup_size;
  int64_t workgroup_count;
  const MatrixShape *matrix;  // If it has cooperative matrices.

  Operand *operands;
  size_t operand_count;
  Parameter *parameters;
  size_t parameter_count;
  SharedArray *arrays;
  size_t array_count;
  CheckSite *sites;
  size_t site_count;
} Kernel;

// Vulkan promises this many workgroups along each axis. More are folded into rows of that length.
enum { MAX_WORKGROUPS = 65535 };

static inline size_t word_bytes(ValueType word) {
  return (word.scalar == TYPE_LONG || word.scalar == TYPE_DOUBLE ? 8U : 4U) * word.width;
}

// ---- Values that stand in no block

Instruction *kernel_integer(Kernel *kernel, Type type, int64_t value);
Instruction *kernel_builtin(Kernel *kernel, Builtin builtin);
Instruction *kernel_parameter(Kernel *kernel, const char *name, int64_t value);

// A constant that the driver cannot fold, since it is a parameter. All uses of `name` share that.
Instruction *kernel_opaque_constant(Kernel *kernel, const char *name, int32_t value);

static inline Instruction *kernel_index(Kernel *kernel, int64_t value) {
  return kernel_integer(kernel, TYPE_INT, value);
}

size_t kernel_add_array(Kernel *kernel, ValueType type, int64_t length);

// ---- Adding to a block

void block_append(Block *block, Instruction *instruction);

// Appends a copy of `draft`.
Instruction *block_add(Block *block, Instruction draft);

// op(a, b), in the type of `a` unless it is a test. `b` is NULL for an operator of one argument.
Instruction *block_apply(Block *block, OperatorId id, Instruction *a, Instruction *b);
Instruction *block_multiply_add(Block *block, Instruction *a, Instruction *b, Instruction *c);
Instruction *block_convert(Block *block, OperatorId id, Type type, Instruction *a);
Instruction *block_select(Block *block, Instruction *condition, Instruction *if_true,
                          Instruction *if_false);
Instruction *block_component(Block *block, Instruction *vector, int64_t component);
Instruction *block_variable(Block *block, const char *name, Instruction *first);
void block_assign(Block *block, Instruction *variable, Instruction *value);

Instruction *block_load_shared(Block *block, const Kernel *kernel, size_t array,
                               Instruction *index);
void block_store_shared(Block *block, size_t array, Instruction *index, Instruction *value);

// Gives the body of the new branch.
Block *block_if(Block *block, Instruction *condition);

// `value` is what the failure reports. It may be NULL.
void block_check(Block *block, Kernel *kernel, Instruction *holds, Instruction *value,
                 CheckSite site);

// Appends copies of all that `original` holds. They use each other, and what it uses from outside.
void block_add_copy(Block *block, const Block *original);

// ---- Going through a kernel

// Builds each block anew, the inner ones first. `edit` gets each instruction and the new block so
// far. It appends the instruction and whatever is to surround it. An instruction that it changes in
// place keeps its uses.
typedef void KernelEdit(void *context, Block *block, Instruction *instruction);
void kernel_edit(Kernel *kernel, KernelEdit *edit, void *context);

// Calls `visit` for each instruction in order, and for each use of one that stands in no block.
void kernel_visit(const Kernel *kernel, void (*visit)(void *context, Instruction *instruction),
                  void *context);

// Numbers the instructions in blocks from 1, in order, and gives their count.
size_t kernel_number(const Kernel *kernel);

static inline bool instruction_is_in_block(const Instruction *instruction) {
  return instruction->opcode > KERNEL_PARAMETER;
}

static inline bool instruction_applies(const Instruction *instruction, OperatorId id) {
  return instruction->opcode == KERNEL_APPLY && instruction->op == operator_get(id);
}

bool kernel_uses_type(const Kernel *kernel, Type type);

// Roughly the most work that it does: its invocations, and their loops' steps.
double kernel_steps(const Kernel *kernel);
