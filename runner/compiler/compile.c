#include "runner/compiler/compile.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/assemble.h"
#include "runner/compiler/glsl/glsl.h"
#include "runner/compiler/ir/print.h"
#include "runner/compiler/ir/verify.h"
#include "runner/compiler/legalize/legalize.h"
#include "runner/compiler/passes/passes.h"
#include "runner/compiler/schedule/forms.h"
#include "tank/base/text.h"

enum { MAX_OPERANDS = 12 };  // That fusing gives a kernel.

typedef struct {
  Arena *arena;  // For what the compilation keeps. The program has one of its own.
  const CompileTarget *target;
  bool lists_passes;
  Compilation *compilation;
  Program *program;
} Compiler;

static void add_listing(const Compiler *compiler, const char *pass, const char *text) {
  Compilation *compilation = compiler->compilation;
  const char *name =
      arena_printf(compiler->arena, "%02zu_%s.txt", compilation->listing_count + 1, pass);
  *ARENA_PUSH(compiler->arena, compilation->listings, compilation->listing_count) =
      (PassListing){name, text};
}

// ---- From a program to fusions

static Error *list_program(const Compiler *compiler, const char *pass) {
  if (!compiler->lists_passes) return NULL;
  add_listing(compiler, pass, program_print(compiler->arena, compiler->program));
  return error_wrap(program_verify(compiler->program), "a bug in tank, after %s", pass);
}

static Error *list_fusions(const Compiler *compiler, const char *pass, Fusions fusions) {
  if (!compiler->lists_passes) return NULL;
  add_listing(compiler, pass, fusions_print(compiler->arena, fusions));
  return error_wrap(fusions_verify(compiler->program, fusions), "a bug in tank, after %s", pass);
}

static const struct {
  const char *name;
  void (*run)(Program *program);
  void (*run_for_target)(Program *program, const CompileTarget *target);  // If `run` is NULL.
} passes[] = {
    {"remove_dead", program_remove_dead},
    {"find_top_k", program_find_top_k},
    {"find_sorts", program_find_sorts},
    {"find_scatters", program_find_scatters},
    {"find_scans", program_find_scans},
    {"find_updates", program_find_updates},
    {"reuse_memory", program_reuse_memory},
    {"write_back_carries", program_write_back_carries},
    {"find_attention", .run_for_target = program_find_attention},
    {"find_ends", program_find_ends},
    {"split_matmuls", .run_for_target = program_split_matmuls},
    {"split_reductions", program_split_reductions},
};

bool compile_is_listing_name(const char *file_name) {
  if (fnmatch("[0-9][0-9]_@(read|fuse|trim|lay_out).txt", file_name, FNM_EXTMATCH) == 0)
    return true;
  for (size_t i = 0; i < COUNT_OF(passes); i++) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "[0-9][0-9]_%s.txt", passes[i].name);
    if (fnmatch(pattern, file_name, 0) == 0) return true;
  }
  return false;
}

static Error *run_passes(const Compiler *compiler, Fusions *out_fusions) {
  const Capabilities *device = &compiler->target->device;
  Program *program = compiler->program;
  Error *err = list_program(compiler, "read");
  for (size_t i = 0; !err && i < COUNT_OF(passes); i++) {
    if (passes[i].run)
      passes[i].run(program);
    else
      passes[i].run_for_target(program, compiler->target);
    err = list_program(compiler, passes[i].name);
  }
  if (err) return err;

  size_t max_operands = MIN(MAX_OPERANDS, device->max_bindings - FIRST_OPERAND_BINDING - 1);
  *out_fusions = program_fuse(program, max_operands);
  if ((err = list_fusions(compiler, "fuse", *out_fusions))) return err;
  fusions_trim(&program->pool, *out_fusions, max_operands);
  if ((err = list_fusions(compiler, "trim", *out_fusions))) return err;
  if (target_joins_lane_loads(compiler->target))
    fusions_choose_layouts(&program->pool, *out_fusions, device->lanes);
  fusions_find_repeats(program->pool.arena, *out_fusions);
  return list_fusions(compiler, "lay_out", *out_fusions);
}

// ---- From a fusion to a kernel

// A kernel's listing has a section for each pass.
typedef struct {
  Text text;
  const char *latest;  // The kernel, as it was last printed.
} KernelListing;

static Error *list_kernel(const Compiler *compiler, const char *pass, const Kernel *kernel,
                          KernelListing *listing) {
  if (!compiler->lists_passes) return NULL;
  const char *printed = kernel_print(compiler->arena, kernel);
  bool is_changed = strcmp(printed, listing->latest) != 0;
  text_printf(&listing->text, "\n== %s\n%s", pass, is_changed ? printed : "no change\n");
  listing->latest = printed;
  return error_wrap(kernel_verify(kernel), "a bug in tank, after %s", pass);
}

static Error *legalize(const Compiler *compiler, Kernel *kernel, KernelListing *listing) {
  const CompileTarget *target = compiler->target;
  Error *err = NULL;
  if (target->choices.half) {
    kernel_use_half(kernel);
    err = list_kernel(compiler, "use_half", kernel, listing);
  }
  if (!err && !target->device.has_int64)
    err = kernel_narrow_longs(kernel) ?: list_kernel(compiler, "narrow_longs", kernel, listing);
  if (!err && kernel_uses_type(kernel, TYPE_DOUBLE))
    err = kernel_check_doubles(kernel, &target->device)
              ?: list_kernel(compiler, "check_doubles", kernel, listing);
  if (!err && target->choices.builtin_math) {
    kernel_use_builtin_math(kernel);
    err = list_kernel(compiler, "use_builtin_math", kernel, listing);
  }
  for (const QuirkRow *row = quirk_rows; !err && row->name; row++) {
    if (!row->pass || !(target->quirks & row->quirk)) continue;
    row->pass(kernel, target);
    err = list_kernel(compiler, row->name, kernel, listing);
  }
  return err;
}

static Error *build_kernel(const Compiler *compiler, const Fusion *fusion, BuiltKernel *out_built) {
  ExprPool *pool = &compiler->program->pool;
  Schedule schedule = schedule_choose(pool, fusion, compiler->target);
  Kernel *kernel = schedule_build(pool, fusion, compiler->target, &schedule);
  KernelListing listing = {.latest = ""};
  if (compiler->lists_passes)
    text_printf(&listing.text, "== choose\n%s\n", schedule_print(compiler->arena, &schedule));
  Error *err =
      list_kernel(compiler, "build", kernel, &listing) ?: legalize(compiler, kernel, &listing);
  *out_built = (BuiltKernel){fusion, schedule.form, kernel};
  if (compiler->lists_passes) out_built->listing = text_finish(&listing.text, compiler->arena);
  if (err && compiler->lists_passes) add_listing(compiler, "failed_kernel", out_built->listing);
  if (err) return error_prefix(err, "%s", fusion->name);
  out_built->glsl = glsl_print(compiler->arena, kernel, target_uses_pointers(compiler->target), 1);
  out_built->digest = digest_of(bytes_of_string(out_built->glsl));
  return NULL;
}

// A kernel serves its fusion's repeats too, unless one of its weights became a constant in it.
static Error *build_kernels(const Compiler *compiler, Fusions fusions, BuiltKernel *out_kernels) {
  const ExprPool *pool = &compiler->program->pool;
  bool *serves_repeats = arena_alloc(compiler->arena, fusions.count, sizeof *serves_repeats);
  Error *err = NULL;
  for (size_t i = 0; !err && i < fusions.count; i++) {
    const Fusion *fusion = fusions.items[i];
    size_t folded_loads = pool->folded_loads;
    if (serves_repeats[fusion->first_repeat]) {
      out_kernels[i] = out_kernels[fusion->first_repeat];
      out_kernels[i].fusion = fusion;
    } else {
      err = build_kernel(compiler, fusion, &out_kernels[i]);
      serves_repeats[i] = pool->folded_loads == folded_loads;
    }
  }
  return err;
}

// ---- The whole

Error *compile_check_upload(Arena *arena, const CompileTarget *target, const char *name,
                            const Tensor *tensor) {
  if (target->device.has_int64 || tensor->dtype != DTYPE_I64 || !tensor->data) return NULL;
  for (size_t i = 0; i < shape_count(&tensor->shape); i++) {
    int64_t value = tensor_i64(tensor, i);
    if (value != (int32_t)value)
      return error_new(ERROR_UNSUPPORTED,
                       "%s%s is %" PRId64
                       ", which needs more than 32 bits, and the device lacks shaderInt64",
                       name, shape_describe_index(arena, &tensor->shape, i), value);
  }
  return NULL;
}

static ReadRequest with_storage(ReadRequest request, const CompileTarget *target) {
  if (!target->choices.half) return request;
  request.narrow_dtypes = 1U << DTYPE_F16 | 1U << DTYPE_BF16 | 1U << DTYPE_I16 |
                          (unsigned)target->device.has_byte_storage << DTYPE_I8;
  request.max_narrow_bytes =
      target_uses_pointers(target) ? SIZE_MAX : target->device.max_binding_bytes;
  return request;
}

static Error *compile_program(const Compiler *compiler) {
  Program *program = compiler->program;
  Arena *scratch = program->pool.arena;
  Fusions fusions;
  Error *err = run_passes(compiler, &fusions);
  if (err) return err;
  BuiltKernel *kernels = arena_alloc(scratch, fusions.count, sizeof *kernels);
  err = build_kernels(compiler, fusions, kernels);
  for (size_t i = 0; !err && i < program->stages.count; i++) {
    const Stage *stage = program->stages.items[i];
    if (stage_is_uploaded(stage))
      err = compile_check_upload(scratch, compiler->target, stage->label,
                                 &(Tensor){stage->dtype, stage->shape, stage->data});
  }
  return err
             ?: assemble(compiler->arena, program, kernels, fusions.count, compiler->target,
                         compiler->compilation);
}

Error *compile(Arena *arena, const ReadRequest *request, const CompileTarget *target,
               bool lists_passes, Compilation *out_compilation) {
  *out_compilation = (Compilation){0};
  Compiler compiler = {arena, target, lists_passes, out_compilation};
  ReadRequest reading = with_storage(*request, target);
  Arena *scratch = arena_create();
  Error *err = program_read(scratch, &reading, &compiler.program) ?: compile_program(&compiler);
  arena_destroy(scratch);
  return err;
}
