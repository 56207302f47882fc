#include "tank/mlir/module_hint.h"

#include <ctype.h>
#include <llvm/Config/llvm-config.h>
#include <stdlib.h>
#include <string.h>

#include "tank/mlir/module.h"

typedef struct {
  const char *names;  // Each between spaces.
  const char *hint;
} ForeignDialect;

static const ForeignDialect foreign_dialects[] = {
    {" stablehlo mhlo chlo vhlo ",
     "`tank import` converts StableHLO and MHLO to linalg, through jaxlib or IREE"},
    {" torch torch_c ",
     "import the model's .pt2 archive, or lower this with torch-mlir's "
     "torch-backend-to-linalg-on-tensors-backend-pipeline"},
    {" util flow stream hal iree_linalg_ext iree_tensor_ext iree_input tm_tensor ",
     "only IREE and torch-mlir have it; import the model's .pt2 archive or its StableHLO, or make "
     "linalg with the weights as constants"},
    {" tosa ",
     "lower it with mlir-opt's --tosa-to-linalg-pipeline, --tosa-to-arith and --tosa-to-tensor"},
    {" memref bufferization ",
     "tank reads linalg on tensors, so save the IR before it is bufferized"},
};

typedef struct {
  const char *old;  // As it stands in a line that MLIR refuses.
  const char *now;
} OldForm;

static const OldForm old_forms[] = {
    {"linalg.init_tensor", "tensor.empty"},
    {"linalg.pad_tensor", "tensor.pad"},
    {"linalg.tensor_expand_shape", "tensor.expand_shape"},
    {"linalg.tensor_collapse_shape", "tensor.collapse_shape"},
    {"linalg.elemwise_", "linalg.elementwise"},
    {"matmul_transpose_", "a matmul with indexing_maps"},
    {"arith.maxf", "arith.maximumf"},
    {"arith.minf", "arith.minimumf"},
    {"math.abs ", "math.absf"},
    {"math.abs\"", "math.absf"},
    {"builtin.func", "func.func"},
    {" func @", "func.func"},
};

static const char *line_text(Arena *arena, Bytes ir, size_t line) {
  const uint8_t *at = ir.data, *end = ir.data + ir.size;
  for (size_t i = 1; i < line && at; i++)
    if ((at = memchr(at, '\n', (size_t)(end - at)))) at++;
  if (!line || !at) return "";
  size_t length = 0;
  while (length < 400 && at + length < end && at[length] != '\n') length++;
  return arena_printf(arena, " %.*s", (int)length, (const char *)at);
}

// The word that follows `lead` in `text`, or NULL.
static const char *word_after(Arena *arena, const char *text, const char *lead) {
  const char *start = strstr(text, lead), *end;
  if (!start) return NULL;
  start += strlen(lead);
  for (end = start; isalnum((unsigned char)*end) || *end == '_';) end++;
  return end > start ? arena_strndup(arena, start, (size_t)(end - start)) : NULL;
}

// MLIR words this differently for operations, generic operations, types, attributes and bytecode.
static const char *missing_dialect(Arena *arena, const char *diagnostic, const char *line) {
  const char *name = word_after(arena, diagnostic, "Dialect `");
  if (!name && strstr(diagnostic, "' is unknown. If"))
    name = word_after(arena, diagnostic, "dialect '");
  if (name || !strstr(diagnostic, "unregistered dialect")) return name;
  name = word_after(arena, diagnostic, "\"");
  return name ? name : word_after(arena, line, "\"");
}

static const char *dialect_hint(Arena *arena, const char *name) {
  const char *hint = "lower it to linalg, tensor, arith, math and scf first";
  for (size_t i = 0; i < COUNT_OF(foreign_dialects); i++)
    if (strstr(foreign_dialects[i].names, arena_printf(arena, " %s ", name)))
      hint = foreign_dialects[i].hint;
  return arena_printf(arena, "tank's MLIR lacks the %s dialect: %s", name, hint);
}

// The magic and a one-byte version come before the producer's name, such as "MLIR24.0.0git".
static const char *bytecode_hint(Arena *arena, Bytes ir) {
  const char *producer = ir.size > 5
                             ? arena_printf(arena, "%.*s", ir.size < 45 ? (int)ir.size - 5 : 40,
                                            (const char *)ir.data + 5)
                             : "";
  long version = strncmp(producer, "MLIR", 4) == 0 ? strtol(producer + 4, NULL, 10) : 0;
  if (version == LLVM_VERSION_MAJOR) return "the bytecode is damaged, or its IR is not valid";
  const char *age = !version ? "" : version > LLVM_VERSION_MAJOR ? ", too new" : ", too old";
  return arena_printf(arena,
                      "this bytecode is from %s%s for tank's MLIR %d to read; have its producer "
                      "write text, as with `iree-opt model.mlirbc -o model.mlir`",
                      version ? producer : "a producer that is too different", age,
                      LLVM_VERSION_MAJOR);
}

static const char *old_syntax_hint(Arena *arena, const char *now) {
  return arena_printf(
      arena,
      "this IR is too old for tank's MLIR %d, which wants %s here; export the model again with a "
      "current producer, or edit the IR",
      LLVM_VERSION_MAJOR, now);
}

const char *module_hint(Arena *arena, Bytes ir, const char *diagnostic, size_t line) {
  if (ir.size >= 2 && (!memcmp(ir.data, "\xFF\xFE", 2) || !memcmp(ir.data, "\xFE\xFF", 2)))
    return "this text is UTF-16; save the file as UTF-8";
  const char *text = line_text(arena, ir, line);
  const char *dialect = missing_dialect(arena, diagnostic, text);
  if (dialect) return dialect_hint(arena, dialect);
  if (module_is_bytecode(ir)) return bytecode_hint(arena, ir);
  for (size_t i = 0; i < COUNT_OF(old_forms); i++)
    if (strstr(text, old_forms[i].old)) return old_syntax_hint(arena, old_forms[i].now);
  if (strstr(text, "tensor.expand_shape") && !strstr(text, "output_shape"))
    return old_syntax_hint(arena, "an output_shape");
  if (strstr(diagnostic, "is unknown") || strstr(diagnostic, "unregistered operation"))
    return arena_printf(arena,
                        "unless that is a misspelling, this IR is too old or too new for tank's "
                        "MLIR %d; export the model with a producer nearer to that version, or "
                        "replace the operation",
                        LLVM_VERSION_MAJOR);
  return NULL;
}
