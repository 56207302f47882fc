// Writes the recording that standalone.c.in plays.
#include "runner/triage/standalone.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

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

// Each buffer as the first dispatch that binds it found it.
static void put_buffers(Arena *arena, Text *text, const Fault *fault) {
  size_t count = fault->dispatches[fault->dispatch_count - 1].buffer_count;
  Bytes *contents = arena_alloc(arena, count, sizeof *contents);
  for (size_t i = fault->dispatch_count; i--;) {
    const ProbeDispatch *dispatch = &fault->dispatches[i];
    for (size_t k = 0; k < dispatch->binding_count; k++)
      contents[dispatch->bindings[k].buffer] =
          dispatch->buffers[dispatch->bindings[k].buffer].before;
  }
  for (size_t i = 0; i < count; i++) {
    text_printf(text, "static const uint32_t buffer_%zu[] = {", i);
    put_runs(text, contents[i]);
    text_puts(text, "\n    0};\n");
  }
  text_puts(text, "static const Contents contents[] = {");
  for (size_t i = 0; i < count; i++)
    text_printf(text, "\n    {%zu, buffer_%zu},", (contents[i].size + 3) / 4 * 4, i);
  text_puts(text, "\n};\n\n");
}

static void put_bindings(Text *text, const ProbeDispatch *dispatch, size_t number) {
  const ProbeBinding *first = dispatch->bindings, *end = first + dispatch->binding_count;
  const ProbeBinding *holder = first;
  text_printf(text, "static const Descriptor descriptors_%zu[] = {", number);
  for (const ProbeBinding *at = first; at < end; at++) {
    if (at->access == PROBE_POINTER) continue;
    if (at->binding == 0 && at->element == 0) holder = at;
    text_printf(text, "\n    {VK_DESCRIPTOR_TYPE_%s_BUFFER, %u, %u, %zu, %zu, %zu},",
                at->access == PROBE_TEXELS ? "UNIFORM_TEXEL" : "STORAGE", at->binding, at->element,
                at->buffer, at->offset_bytes, at->size_bytes);
  }
  text_printf(text, "\n    {0}};\nstatic const Pointer pointers_%zu[] = {", number);
  for (const ProbeBinding *at = first; at < end; at++)
    if (at->access == PROBE_POINTER)
      text_printf(text, "\n    {%zu, %zu, %zu, %zu},", holder->buffer,
                  holder->offset_bytes + at->address_offset_bytes, at->buffer, at->offset_bytes);
  text_puts(text, "\n    {SIZE_MAX, 0, 0, 0}};\n");
}

static void put_dispatches(Text *text, const Fault *fault) {
  for (size_t i = 0; i < fault->dispatch_count; i++) {
    const ProbeDispatch *dispatch = &fault->dispatches[i];
    text_printf(text, "// shader_%zu.spv, from shader_%zu.comp.\n", i, i);
    text_printf(text, "static const uint32_t spirv_%zu[] = {", i);
    put_words(text, dispatch->spirv, 0, dispatch->spirv.size / 4);
    text_puts(text, "\n};\n");
    put_bindings(text, dispatch, i);
  }
  text_puts(text, "static const Dispatch dispatches[] = {");
  for (size_t i = 0; i < fault->dispatch_count; i++) {
    const uint32_t *groups = fault->dispatches[i].groups;
    text_printf(text,
                "\n    {spirv_%zu, sizeof spirv_%zu, descriptors_%zu, pointers_%zu, {%u, %u, %u}},",
                i, i, i, i, groups[0], groups[1], groups[2]);
  }
  text_puts(text, "\n};\n\n");
}

static void put_device(Text *text, const Fault *fault, const Platform *platform) {
  bool int64 = false, float64 = false, arrays = false, pointers = false;
  for (size_t i = 0; i < fault->dispatch_count; i++) {
    const ProbeDispatch *dispatch = &fault->dispatches[i];
    int64 |= dispatch->needs_int64;
    float64 |= dispatch->needs_float64;
    for (size_t k = 0; k < dispatch->binding_count; k++) {
      arrays |= dispatch->bindings[k].element != 0;
      pointers |= dispatch->bindings[k].access == PROBE_POINTER;
    }
  }
  text_puts(text, "static const char recorded_device[] = \"");
  for (const char *at = platform->device; *at; at++)
    text_printf(text, isalnum((unsigned char)*at) || strchr(" (),.-", *at) ? "%c" : "\\%03o",
                (unsigned char)*at);
  text_printf(text,
              "\";\nstatic const VkPhysicalDeviceFeatures features = {\n"
              "    .shaderInt64 = %d,\n    .shaderFloat64 = %d,\n"
              "    .shaderStorageBufferArrayDynamicIndexing = %d,\n};\n"
              "#define USES_POINTERS %d\n\n",
              int64, float64, arrays, pointers);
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

static void put_element(Text *text, const Fault *fault, size_t number) {
  const ProbeTensor *got = &fault->got;
  size_t index = 0;
  for (size_t i = got->tensor.shape.rank, rest = number; i--;
       rest /= (size_t)got->tensor.shape.dims[i]) {
    int64_t at = (int64_t)rest % got->tensor.shape.dims[i];
    index += (size_t)(at / got->blocks[i] * got->strides[i] + at % got->blocks[i]);
  }
  text_printf(text, "\n    {%zu", index);
  put_number(text, tensor_f64(&fault->judgement.low, number));
  put_number(text, tensor_f64(&fault->judgement.high, number));
  text_puts(text, "},");
}

// The worst element, and then others that were wrong.
static void put_check(Arena *arena, Text *text, const Fault *fault) {
  const Tensor *got = &fault->got.tensor;
  text_printf(text,
              "// The result is %s. Each element's range holds all that rounding can make of it.\n"
              "#define RESULT_BUFFER %zu\n#define RESULT_OFFSET %zu\n"
              "static double read_element(const void *data, size_t index) {\n  return %s;\n}\n"
              "static const Element elements[] = {",
              shape_describe(arena, &got->shape, fault->got.declared), fault->got.buffer,
              fault->got.offset_bytes, reader_of(fault->got.stored));
  put_element(text, fault, fault->judgement.worst);
  for (size_t i = 0, put = 1; i < shape_count(&got->shape) && put < CHECKED_ELEMENTS; i++) {
    if (i == fault->judgement.worst || judgement_admits(&fault->judgement, got, i)) continue;
    put_element(text, fault, i);
    put++;
  }
  text_puts(text, "\n};\n");
}

Error *standalone_write(const Fault *fault, const Platform *platform, const char *directory) {
  static const char marker[] = "@RECORDING@";
  const char *player = embedded_text("runner/triage/standalone.c.in"),
             *gap = strstr(player, marker);
  Arena *arena = arena_create();
  Text text = {0};
  text_append(&text, player, (size_t)(gap - player));
  put_device(&text, fault, platform);
  put_dispatches(&text, fault);
  put_buffers(arena, &text, fault);
  put_check(arena, &text, fault);
  text_puts(&text, gap + strlen(marker));

  Error *err =
      file_write(path_join(arena, directory, STANDALONE_PATH), text_finish_bytes(&text, arena));
  for (size_t i = 0; !err && i < fault->dispatch_count; i++) {
    const ProbeDispatch *dispatch = &fault->dispatches[i];
    err = file_write(arena_printf(arena, "%s/shader_%zu.comp", directory, i),
                     bytes_of_string(dispatch->glsl));
    if (!err)
      err = file_write(arena_printf(arena, "%s/shader_%zu.spv", directory, i), dispatch->spirv);
  }
  arena_destroy(arena);
  return err;
}
