// A failing case as the plain command lines that IREE's developers expect in a report.
#include <inttypes.h>
#include <math.h>

#include "runner/backends/iree.h"
#include "tank/artifact/layout.h"
#include "tank/base/text.h"
#include "tank/base/words.h"

enum { MAX_SPELLED_ELEMENTS = 256 };

typedef struct {
  Arena *arena;
  ArtifactFiles files;
  Text text;
} Writer;

// IREE reads integers as signed.
static bool can_spell(const Tensor *tensor) {
  size_t count = shape_count(&tensor->shape);
  DType dtype = tensor->dtype;
  return count && count <= MAX_SPELLED_ELEMENTS &&
         (dtype_info(dtype)->is_float || dtype == DTYPE_I32 || dtype == DTYPE_I64);
}

// Null for a tensor that is spelled out instead.
static const char *path_of(const Writer *writer, const Tensor *tensor) {
  for (size_t i = 0; !can_spell(tensor) && i < writer->files.count; i++)
    if (writer->files.items[i].tensor == tensor) return writer->files.items[i].path;
  return NULL;
}

static void add_type(Text *text, const Tensor *tensor) {
  for (size_t i = 0; i < tensor->shape.rank; i++)
    text_printf(text, "%" PRId64 "x", tensor->shape.dims[i]);
  text_puts(text, dtype_info(tensor->dtype)->mlir);
}

// "2x2xf32=1 2 3 4", or "@cases/hello/input_0.npy".
static const char *describe_tensor(const Writer *writer, const Tensor *tensor) {
  const char *path = path_of(writer, tensor);
  if (path) return arena_printf(writer->arena, "@%s", path);
  Text text = {0};
  add_type(&text, tensor);
  for (size_t i = 0; i < shape_count(&tensor->shape); i++)
    text_printf(&text, "%c%s", i ? ' ' : '=', compare_element_text(writer->arena, tensor, i));
  return text_finish(&text, writer->arena);
}

// IREE compares types too, and takes a .npy file's integers for signed or unsigned, and its bf16
// for bytes. So for those, this adds a line that cuts the bare elements out of the file.
static const char *describe_golden(Writer *writer, const Tensor *golden) {
  const char *path = path_of(writer, golden);
  if (!path || (dtype_info(golden->dtype)->is_float && golden->dtype != DTYPE_BF16))
    return describe_tensor(writer, golden);
  text_printf(&writer->text, "\ntail -c %zu %s > golden.bin", tensor_size_bytes(golden),
              word_quote(writer->arena, path));
  Text text = {0};
  add_type(&text, golden);
  text_puts(&text, "=@golden.bin");
  return text_finish(&text, writer->arena);
}

static void add_option(Writer *writer, const char *name, const char *value) {
  text_printf(&writer->text, " \\\n  --%s=%s", name, word_quote(writer->arena, value));
}

static void add_flags(Writer *writer, const char *const *flags, size_t count) {
  for (size_t i = 0; i < count; i++)
    text_printf(&writer->text, " %s", word_quote(writer->arena, flags[i]));
}

// IREE's threshold is absolute. It is what the bound allows the largest element, or less if the
// error would pass that.
static double threshold_of(const OutputBound *bound, const Tensor *golden) {
  double largest = 0;
  for (size_t i = 0; i < shape_count(&golden->shape); i++)
    if (isfinite(tensor_f64(golden, i))) largest = fmax(largest, fabs(tensor_f64(golden, i)));
  return fmin(bound->tolerance.atol + bound->tolerance.rtol * largest, bound->max_abs_error / 2);
}

// Only the output that is furthest off is compared, since each dtype has one threshold.
static size_t find_worst_output(const Result *result) {
  size_t worst = 0;
  for (size_t i = 1; i < result->bound_count; i++)
    if (!(result->bounds[i].used <= result->bounds[worst].used)) worst = i;
  return worst;
}

static void add_run(Writer *writer, const Artifact *artifact, const Target *target,
                    const Result *result) {
  const char *device = target->backend == &iree_cpu_backend ? result->platform.driver : "vulkan";
  size_t worst = find_worst_output(result);
  const Tensor *golden = result->bound_count ? &artifact->cases->goldens[worst] : NULL;
  const char *expected = golden ? describe_golden(writer, golden) : NULL;
  if (result->worst.output && isnan(result->worst.got))
    text_puts(&writer->text,
              "\n# Older releases take NaN for a match. Without --expected_output, they print it.");
  text_printf(&writer->text, "\niree-run-module --device=%s --module=model.vmfb --function=%s",
              device ?: "local-task", word_quote(writer->arena, artifact->function));
  add_flags(writer, target->run_flags, target->run_flag_count);
  for (size_t i = 0; i < artifact->input_count; i++)
    add_option(writer, "input", describe_tensor(writer, &artifact->cases->inputs[i]));
  for (size_t i = 0; i < artifact->weight_count; i++)
    add_option(writer, "input", describe_tensor(writer, &artifact->weights[i].tensor));
  for (size_t i = 0; i < result->bound_count; i++)
    add_option(writer, "expected_output", i == worst ? expected : "(ignored)");
  if (golden && dtype_info(golden->dtype)->is_float)
    add_option(
        writer,
        arena_printf(writer->arena, "expected_%s_threshold", dtype_info(golden->dtype)->mlir),
        arena_printf(writer->arena, "%.2g", threshold_of(&result->bounds[worst], golden)));
}

Error *iree_describe_commands(Arena *arena, const Artifact *artifact, const Target *target,
                              const Result *result, const char *ir_path, const char **out_lines) {
  Writer writer = {arena};
  Error *err = layout_list(arena, artifact, &writer.files);
  if (err) return err;
  text_printf(&writer.text, "iree-compile %s -o model.vmfb", ir_path);
  add_flags(&writer, target->flags, target->flag_count);
  text_puts(&writer.text, iree_default_flags(arena, artifact, target, result->platform.device));
  if (result->status != STATUS_COMPILE_ERROR && !target->compiles_only)
    add_run(&writer, artifact, target, result);
  *out_lines = text_finish(&writer.text, arena);
  return NULL;
}
