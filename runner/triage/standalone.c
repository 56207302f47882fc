// Fills in reproduce.c.in: with the player's own source, and the part of the plan that went wrong.
#include "runner/triage/standalone.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runner/vulkan/spirv.h"
#include "tank/base/embedded.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

enum { WORDS_PER_LINE = 8, LEAST_RUN = 4, LONGEST_RUN = 1 << 30, CHECKED_ELEMENTS = 256 };

static uint32_t word_at(Bytes bytes, size_t index) {
  uint32_t word = 0;
  size_t left = bytes.size - 4 * index;
  memcpy(&word, bytes.data + 4 * index, left < 4 ? left : 4);
  return word;
}

static void put_words(Text *text, Bytes bytes, size_t first, size_t end) {
  for (size_t i = first; i < end; i++)
    text_printf(text, "%s%#x,", (i - first) % WORDS_PER_LINE ? " " : "\n    ", word_at(bytes, i));
}

static size_t run_length(Bytes bytes, size_t first, size_t count) {
  size_t end = first + 1;
  while (end < count && end - first < LONGEST_RUN && word_at(bytes, end) == word_at(bytes, first))
    end++;
  return end - first;
}

static void put_runs(Text *text, Bytes bytes) {
  for (size_t at = 0, count = (bytes.size + 3) / 4; at < count;) {
    size_t first = at, length = 0;
    while (at < count && at - first < LONGEST_RUN &&
           (length = run_length(bytes, at, count)) < LEAST_RUN)
      at++;
    if (at > first) {
      text_printf(text, "\n    %zu,", at - first);
      put_words(text, bytes, first, at);
    } else {
      text_printf(text, "\n    RUN(%zu), %#x,", length, word_at(bytes, at));
      at += length;
    }
  }
}

// The fault's dispatches, as a plan of their own. Its buffers and shaders are numbered anew.
typedef struct {
  const Plan *plan;
  size_t first, end;
  // For each buffer and shader of the whole plan: its number here plus 1, or 0 if it is unused.
  size_t *buffer_numbers;
  size_t *shader_numbers;
  ProbeBuffer *buffers;  // With the contents that each had before its first use.
  size_t buffer_count;
  PlanShader *shaders;
  size_t shader_count;
} Excerpt;

static Bytes bytes_left_by(const ProbeStep *step, size_t buffer) {
  for (size_t i = 0; i < step->buffer_count; i++)
    if (step->buffers[i].index == buffer) return step->buffers[i].after;
  return (Bytes){0};
}

// How many of the fault's steps it takes to make the wrong tensor. 0 if they made it right, and it
// was overwritten later.
static size_t count_steps(Arena *arena, const KernelFault *fault) {
  if (!fault->is_on_arrival) return fault->step_count;
  const PlanTensor *place = fault->got.place;
  size_t count = fault->step_count;
  while (count && !bytes_left_by(&fault->steps[count - 1], place->buffer).size) count--;
  if (!count) return 0;
  Tensor left;
  Error *err =
      plan_tensor_unpack(arena, place, bytes_left_by(&fault->steps[count - 1], place->buffer).data,
                         place->stored, &left);
  bool is_wrong = !err && !judgement_admits(&fault->judgement, &left, fault->judgement.worst);
  error_free(err);
  return is_wrong ? count : 0;
}

static Excerpt excerpt_of(Arena *arena, const Plan *plan, const ProbeStep *steps, size_t count) {
  Excerpt excerpt = {plan, steps[0].first, steps[count - 1].end,
                     arena_alloc(arena, plan->buffer_count, sizeof(size_t)),
                     arena_alloc(arena, plan->shader_count, sizeof(size_t))};
  for (const ProbeStep *step = steps; step < steps + count; step++) {
    for (size_t i = 0; i < step->buffer_count; i++) {
      if (excerpt.buffer_numbers[step->buffers[i].index]) continue;
      *ARENA_PUSH(arena, excerpt.buffers, excerpt.buffer_count) = step->buffers[i];
      excerpt.buffer_numbers[step->buffers[i].index] = excerpt.buffer_count;
    }
  }
  for (size_t i = excerpt.first; i < excerpt.end; i++) {
    size_t shader = plan->dispatches[i].shader;
    if (excerpt.shader_numbers[shader]) continue;
    *ARENA_PUSH(arena, excerpt.shaders, excerpt.shader_count) = plan->shaders[shader];
    excerpt.shader_numbers[shader] = excerpt.shader_count;
  }
  return excerpt;
}

static void put_buffers(Text *text, const Excerpt *excerpt) {
  for (size_t i = 0; i < excerpt->buffer_count; i++) {
    text_printf(text, "static const uint32_t buffer_%zu[] = {", i);
    put_runs(text, excerpt->buffers[i].before);
    text_puts(text, "\n    0};\n");
  }
  text_puts(text, "static const uint32_t *const contents[] = {");
  for (size_t i = 0; i < excerpt->buffer_count; i++) text_printf(text, "\n    buffer_%zu,", i);
  text_puts(text, "\n};\nstatic PlanBuffer buffers[] = {");
  for (size_t i = 0; i < excerpt->buffer_count; i++)
    text_printf(text, "\n    {.size_bytes = %zu},",
                excerpt->plan->buffers[excerpt->buffers[i].index].size_bytes);
  text_puts(text, "\n};\n\n");
}

static void put_shaders(Text *text, const Excerpt *excerpt) {
  for (size_t i = 0; i < excerpt->shader_count; i++) {
    Bytes spirv = {(const uint8_t *)excerpt->shaders[i].spirv, excerpt->shaders[i].spirv_bytes};
    text_printf(text, "// shader_%zu.spv, from shader_%zu.comp.\n", i, i);
    text_printf(text, "static const uint32_t spirv_%zu[] = {", i);
    put_words(text, spirv, 0, spirv.size / 4);
    text_puts(text, "\n};\n");
  }
  text_puts(text, "static PlanShader shaders[] = {");
  for (size_t i = 0; i < excerpt->shader_count; i++)
    text_printf(
        text,
        "\n    {.spirv = spirv_%zu, .spirv_bytes = sizeof spirv_%zu, .needs_full_subgroups = %d},",
        i, i, excerpt->shaders[i].needs_full_subgroups);
  text_puts(text, "\n};\n\n");
}

static void put_operands(Text *text, const Excerpt *excerpt, size_t index) {
  static const char *const kinds[] = {
      [ACCESS_STORAGE] = "STORAGE", [ACCESS_TEXELS] = "TEXELS", [ACCESS_POINTER] = "POINTER"};
  const PlanDispatch *dispatch = &excerpt->plan->dispatches[index];
  text_printf(text, "static const PlanAccess accesses_%zu[] = {", index);
  for (const PlanAccess *at = dispatch->accesses; at < dispatch->accesses + dispatch->access_count;
       at++)
    text_printf(text, "\n    {ACCESS_%s, %u, %u, %zu, %zu, %zu, %zu, %d},", kinds[at->kind],
                at->binding, at->element, at->address_word, excerpt->buffer_numbers[at->buffer] - 1,
                at->offset_bytes, at->size_bytes, at->is_written);
  text_printf(text, "\n};\nstatic const int32_t arguments_%zu[] = {", index);
  for (size_t i = 0; i < dispatch->argument_count; i++)
    text_printf(text, "%" PRId32 ", ", dispatch->arguments[i]);
  text_puts(text, "0};\n");
}

static void put_dispatches(Text *text, const Excerpt *excerpt) {
  for (size_t i = excerpt->first; i < excerpt->end; i++) put_operands(text, excerpt, i);
  text_puts(text, "static PlanDispatch dispatches[] = {");
  for (size_t i = excerpt->first; i < excerpt->end; i++) {
    const PlanDispatch *dispatch = &excerpt->plan->dispatches[i];
    text_printf(
        text,
        "\n    {.shader = %zu, .workgroups = {%u, %u, %u}, .must_wait = %d, .starts_job = %d,"
        "\n     .part_count = %u, .accesses = accesses_%zu, .access_count = %zu,"
        "\n     .arguments = arguments_%zu, .argument_count = %zu},",
        excerpt->shader_numbers[dispatch->shader] - 1, dispatch->workgroups[0],
        dispatch->workgroups[1], dispatch->workgroups[2], dispatch->must_wait, dispatch->starts_job,
        dispatch->part_count, i, dispatch->access_count, i, dispatch->argument_count);
  }
  text_puts(text, "\n};\n\n");
}

static void put_plan(Text *text, const Excerpt *excerpt) {
  size_t loop_count = 0;
  text_puts(text, "static PlanLoop loops[] = {");
  for (size_t i = 0; i < excerpt->plan->loop_count; i++) {
    const PlanLoop *loop = &excerpt->plan->loops[i];
    if (loop->first < excerpt->first || loop->end > excerpt->end) continue;
    text_printf(text, "{%zu, %zu, %" PRId64 ", %zu}, ", loop->first - excerpt->first,
                loop->end - excerpt->first, loop->steps,
                loop->steps < 0 ? excerpt->buffer_numbers[loop->condition] - 1 : 0);
    loop_count++;
  }
  text_printf(text,
              "{0}};\nstatic const Plan recorded_plan = {\n"
              "    .buffers = buffers, .buffer_count = %zu,\n"
              "    .shaders = shaders, .shader_count = %zu,\n"
              "    .dispatches = dispatches, .dispatch_count = %zu,\n"
              "    .loops = loops, .loop_count = %zu,\n};\n\n",
              excerpt->buffer_count, excerpt->shader_count, excerpt->end - excerpt->first,
              loop_count);
}

static void put_device(Text *text, const Device *device, const Platform *platform) {
  text_puts(text, "static const char recorded_device[] = \"");
  for (const char *at = platform->device; *at; at++)
    text_printf(text, isalnum((unsigned char)*at) || strchr(" (),.-", *at) ? "%c" : "\\%03o",
                (unsigned char)*at);
  text_printf(text,
              "\";\nstatic const Device recorded_settings = {\n"
              "    .features.shaderInt64 = %u,\n    .features.shaderFloat64 = %u,\n"
              "    .features.shaderStorageBufferArrayDynamicIndexing = %u,\n"
              "    .more_features = %#x,\n};\n\n",
              device->features.shaderInt64, device->features.shaderFloat64,
              device->features.shaderStorageBufferArrayDynamicIndexing, device->more_features);
}

static const char *reader_of(DType dtype) {
  switch (dtype) {
    case DTYPE_BOOL:
    case DTYPE_U8: return "((const uint8_t *)data)[index]";
    case DTYPE_I8: return "((const int8_t *)data)[index]";
    case DTYPE_I16: return "((const int16_t *)data)[index]";
    case DTYPE_U16: return "((const uint16_t *)data)[index]";
    case DTYPE_I32: return "((const int32_t *)data)[index]";
    case DTYPE_U32: return "((const uint32_t *)data)[index]";
    case DTYPE_I64: return "(double)((const int64_t *)data)[index]";
    case DTYPE_U64: return "(double)((const uint64_t *)data)[index]";
    case DTYPE_F16: return "(double)((const _Float16 *)data)[index]";
    case DTYPE_BF16:
      return "(union { uint32_t bits; float f; }){(uint32_t)((const uint16_t *)data)[index] << "
             "16}.f";
    case DTYPE_F32: return "((const float *)data)[index]";
    case DTYPE_F64: break;
  }
  return "((const double *)data)[index]";
}

static void put_number(Text *text, double value) {
  if (isfinite(value))
    text_printf(text, ", %.17g", value);
  else
    text_puts(text, isnan(value) ? ", NAN" : value > 0 ? ", INFINITY" : ", -INFINITY");
}

static void put_element(Text *text, const KernelFault *fault, size_t number) {
  text_printf(text, "\n    {%zu", plan_tensor_place(fault->got.place, number));
  put_number(text, tensor_f64(&fault->judgement.low, number));
  put_number(text, tensor_f64(&fault->judgement.high, number));
  text_puts(text, "},");
}

// The worst element, and then others that were wrong.
static void put_check(Arena *arena, Text *text, const Excerpt *excerpt, const KernelFault *fault) {
  const PlanTensor *place = fault->got.place;
  const Tensor *got = &fault->got.tensor;
  text_printf(text,
              "// The result is %s. Each element's range holds all that rounding can make of it.\n"
              "#define RESULT_BUFFER %zu\n#define RESULT_OFFSET %zu\n"
              "static double read_element(const void *data, size_t index) {\n  return %s;\n}\n"
              "static const Element elements[] = {",
              shape_describe(arena, &got->shape, fault->got.declared),
              excerpt->buffer_numbers[place->buffer] - 1, place->offset_bytes,
              reader_of(place->stored));
  put_element(text, fault, fault->judgement.worst);
  for (size_t i = 0, put = 1; i < shape_count(&got->shape) && put < CHECKED_ELEMENTS; i++) {
    if (i == fault->judgement.worst || judgement_admits(&fault->judgement, got, i)) continue;
    put_element(text, fault, i);
    put++;
  }
  text_puts(text, "\n};\n");
}

// Concatenates the player's sources, without their `#pragma once` and their includes of each other.
static void put_player(Text *text) {
  static const char *const files[] = {
      "runner/plan/plan.h",     "runner/player/features.h", "runner/player/features.c",
      "runner/player/device.h", "runner/player/player.h",   "runner/player/device.c",
      "runner/player/memory.c", "runner/player/player.c",   "runner/player/recording.c"};
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    text_printf(text, "// ---- %s\n\n", files[i]);
    for (const char *line = embedded_text(files[i]), *end; (end = strchr(line, '\n'));
         line = end + 1)
      if (strncmp(line, "#pragma once", strlen("#pragma once")) != 0 &&
          strncmp(line, "#include \"", strlen("#include \"")) != 0)
        text_append(text, line, (size_t)(end + 1 - line));
    text_puts(text, "\n");
  }
}

// Copies the template up to `marker`, and gives what follows that.
static const char *copy_up_to(Text *text, const char *template, const char *marker) {
  const char *gap = strstr(template, marker);
  text_append(text, template, (size_t)(gap - template));
  return gap + strlen(marker);
}

Error *standalone_write(const Player *player, const KernelFault *fault, const Platform *platform,
                        const char *directory) {
  Arena *arena = arena_create();
  size_t step_count = count_steps(arena, fault);
  if (!step_count) {
    arena_destroy(arena);
    return NULL;
  }
  Excerpt excerpt = excerpt_of(arena, player->plan, fault->steps, step_count);
  Text text = {0};
  const char *rest = copy_up_to(&text, embedded_text("runner/triage/reproduce.c.in"), "@PLAYER@");
  put_player(&text);
  rest = copy_up_to(&text, rest, "@RECORDING@");
  put_device(&text, player->device, platform);
  put_shaders(&text, &excerpt);
  put_buffers(&text, &excerpt);
  put_dispatches(&text, &excerpt);
  put_plan(&text, &excerpt);
  put_check(arena, &text, &excerpt, fault);
  text_puts(&text, rest);

  Error *err =
      file_write(path_join(arena, directory, STANDALONE_PATH), text_finish_bytes(&text, arena));
  if (!err) err = shaders_write(excerpt.shaders, excerpt.shader_count, directory);
  arena_destroy(arena);
  return err;
}
