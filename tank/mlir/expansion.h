// What the files of this folder share. An operation's replacement is written as MLIR text, in which
// its operands are %in0, %in1, ... and its results %out0, %out1, ...
#pragma once

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "tank/base/text.h"
#include "tank/mlir/module_types.h"

typedef struct {
  Module *module;
  MlirOperation op;
  Text code;
  size_t name_count;
} Expansion;

// An expander writes the replacement into `code`. If it writes nothing, the operation is kept.
typedef void Expander(Expansion *expansion);
Expander expand_pack, expand_unpack, expand_gather, expand_scatter;
Expander expand_sincos, expand_wide_sum, expand_wide_product;
Expander expand_forall;

// Moves the body of an scf.forall into the loops that expand_forall wrote, of which `loop` is the
// outermost.
void expand_forall_body(MlirOperation forall, MlirOperation loop);

void expansion_line(Expansion *expansion, const char *format, ...) PRINTF_LIKE(2);

// Writes an operation with one result, and gives that a name.
const char *expansion_value(Expansion *expansion, const char *format, ...) PRINTF_LIKE(2);
const char *expansion_index(Expansion *expansion, int64_t value);

// The entries of an array attribute as indices. The dynamic ones are the operands from `*next` on.
const char **expansion_mixed(Expansion *expansion, const char *attribute, size_t *next);

// The sizes of a ranked operand.
const char **expansion_sizes(Expansion *expansion, size_t operand);

// Those of `sizes` that the ranked `type` leaves dynamic, as tensor.empty takes them.
const char *expansion_open_sizes(Expansion *expansion, MlirType type, const char *const *sizes);

// "a, b, c".
const char *expansion_list(Expansion *expansion, const char *const *items, size_t count);
const char **expansion_new_list(Expansion *expansion, size_t count);

static inline MlirType expansion_operand(const Expansion *expansion, size_t index) {
  return mlirValueGetType(mlirOperationGetOperand(expansion->op, (intptr_t)index));
}

static inline MlirType expansion_result(const Expansion *expansion, size_t index) {
  return mlirValueGetType(mlirOperationGetResult(expansion->op, (intptr_t)index));
}

static inline const char *expansion_type(const Expansion *expansion, MlirType type) {
  return module_type_text(expansion->module->arena, type);
}

static inline size_t rank_of(MlirType type) { return (size_t)mlirShapedTypeGetRank(type); }
