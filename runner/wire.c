// A reply is a sequence of parts, each padded so that the next is aligned for any type.
#include "runner/wire.h"

#include <stdalign.h>
#include <string.h>

static size_t padding_after(size_t size_bytes) { return -size_bytes % alignof(max_align_t); }

typedef struct {
  Arena *arena;
  Bytes *parts;
  size_t part_count;
} Writer;

static void put(Writer *writer, const void *items, size_t count, size_t size) {
  static const uint8_t zeros[alignof(max_align_t)];
  *ARENA_PUSH(writer->arena, writer->parts, writer->part_count) = (Bytes){items, count * size};
  *ARENA_PUSH(writer->arena, writer->parts, writer->part_count) =
      (Bytes){zeros, padding_after(count * size)};
}

static void put_string(Writer *writer, const char *string) {
  if (!string) string = "";
  put(writer, string, strlen(string) + 1, 1);
}

static void put_tensors(Writer *writer, const Tensor *tensors, size_t count) {
  put(writer, tensors, count, sizeof *tensors);
  for (size_t i = 0; i < count; i++)
    put(writer, tensors[i].data, tensor_size_bytes(&tensors[i]), 1);
}

static void put_counts(Writer *writer, KernelCounts counts) {
  put(writer, counts.items, counts.count, sizeof(KernelCount));
  for (size_t i = 0; i < counts.count; i++) put_string(writer, counts.items[i].name);
}

static void put_shaders(Writer *writer, const ShaderReport *shaders, size_t count) {
  put(writer, shaders, count, sizeof *shaders);
  for (const ShaderReport *shader = shaders; shader < shaders + count; shader++) {
    put_string(writer, shader->name);
    put_string(writer, shader->form);
    put_string(writer, shader->features);
    put_string(writer, json_format(writer->arena, shader->statistics, JSON_COMPACT));
  }
}

static Error *send_all(Writer *writer, Channel *channel) {
  Error *err = channel_send(channel, writer->parts, writer->part_count);
  arena_destroy(writer->arena);
  return err;
}

Error *wire_send_platform(Channel *channel, const Platform *platform) {
  Writer writer = {.arena = arena_create()};
  put(&writer, &platform->is_cpu, 1, 1);
  put_string(&writer, platform->device);
  put_string(&writer, platform->driver);
  put_string(&writer, platform->build);
  put_string(&writer, platform->features);
  put_string(&writer, platform->off_flags);
  return send_all(&writer, channel);
}

static void put_execution(Writer *writer, const Execution *execution) {
  put(writer, execution, 1, sizeof *execution);
  put(writer, execution->samples_ms, execution->sample_count, sizeof(double));
  put_counts(writer, execution->kinds);
  put_counts(writer, execution->forms);
  put(writer, execution->profile, execution->profile_count, sizeof(KernelTime));
  for (size_t i = 0; i < execution->profile_count; i++) {
    put_string(writer, execution->profile[i].name);
    put_string(writer, execution->profile[i].kind);
  }
  put_shaders(writer, execution->shaders, execution->shader_count);
  put_string(writer, execution->kernel_check.culprit);
  put_string(writer, execution->kernel_check.message);
  put_tensors(writer, execution->outputs, execution->output_count);
  if (execution->timed_outputs)
    put_tensors(writer, execution->timed_outputs, execution->output_count);
}

Error *wire_send_executions(Channel *channel, const Execution *executions, size_t count) {
  Writer writer = {.arena = arena_create()};
  for (size_t i = 0; i < count; i++) put_execution(&writer, &executions[i]);
  return send_all(&writer, channel);
}

typedef struct {
  Arena *arena;
  Bytes rest;
  bool is_broken;  // From then on, nothing more is taken.
} Reader;

static const void *take(Reader *reader, size_t count, size_t size) {
  if (count > reader->rest.size / size) reader->is_broken = true;
  size_t padded_bytes = reader->is_broken ? 0 : count * size + padding_after(count * size);
  if (padded_bytes > reader->rest.size) reader->is_broken = true;
  if (reader->is_broken) return NULL;
  const void *items = reader->rest.data;
  reader->rest = (Bytes){reader->rest.data + padded_bytes, reader->rest.size - padded_bytes};
  return items;
}

static void *take_copy(Reader *reader, size_t count, size_t size) {
  const void *items = take(reader, count, size);
  return items ? arena_copy(reader->arena, items, count, size) : NULL;
}

static const char *take_string(Reader *reader) {
  size_t length = 0;
  while (length < reader->rest.size && reader->rest.data[length]) length++;
  return take_copy(reader, length + 1, 1);
}

static const char *take_optional_string(Reader *reader) {
  const char *string = take_string(reader);
  return string && *string ? string : NULL;
}

static void take_elements(Reader *reader, Tensor *tensor) {
  if ((unsigned)tensor->dtype >= DTYPE_COUNT || tensor->shape.rank > MAX_RANK) {
    reader->is_broken = true;
    return;
  }
  Error *err = shape_check(&tensor->shape, tensor->dtype);
  if (err)
    reader->is_broken = true;
  else
    tensor->data = take(reader, tensor_size_bytes(tensor), 1);
  error_free(err);
}

static Tensor *take_tensors(Reader *reader, size_t count) {
  Tensor *tensors = take_copy(reader, count, sizeof *tensors);
  for (size_t i = 0; !reader->is_broken && i < count; i++) take_elements(reader, &tensors[i]);
  return tensors;
}

static void take_counts(Reader *reader, KernelCounts *counts) {
  counts->items = take_copy(reader, counts->count, sizeof(KernelCount));
  for (size_t i = 0; !reader->is_broken && i < counts->count; i++)
    counts->items[i].name = take_string(reader);
}

static json_t *take_object(Reader *reader) {
  const char *text = take_string(reader);
  json_t *object = NULL;
  if (text) error_free(json_parse(reader->arena, "reply", bytes_of_string(text), &object));
  reader->is_broken |= !json_is_object(object);
  return object;
}

static ShaderReport *take_shaders(Reader *reader, size_t count) {
  ShaderReport *shaders = take_copy(reader, count, sizeof *shaders);
  for (size_t i = 0; !reader->is_broken && i < count; i++) {
    shaders[i].name = take_string(reader);
    shaders[i].form = take_string(reader);
    shaders[i].features = take_string(reader);
    shaders[i].statistics = take_object(reader);
  }
  return shaders;
}

static Error *finish(const Reader *reader) {
  if (!reader->is_broken && reader->rest.size == 0) return NULL;
  return error_new(ERROR_CRASH, "the back end's reply is garbled");
}

Error *wire_read_platform(Arena *arena, Bytes reply, Platform *out_platform) {
  Reader reader = {arena, reply};
  const uint8_t *is_cpu = take(&reader, 1, 1);
  Platform platform = {.is_cpu = is_cpu && *is_cpu};
  platform.device = take_string(&reader);
  platform.driver = take_string(&reader);
  platform.build = take_string(&reader);
  platform.features = take_optional_string(&reader);
  platform.off_flags = take_string(&reader);
  Error *err = finish(&reader);
  if (!err) *out_platform = platform;
  return err;
}

static void take_execution(Reader *reader, Execution *execution) {
  const Execution *sent = take(reader, 1, sizeof *sent);
  if (!sent) return;
  *execution = *sent;
  execution->samples_ms = take_copy(reader, execution->sample_count, sizeof(double));
  take_counts(reader, &execution->kinds);
  take_counts(reader, &execution->forms);
  execution->profile = take_copy(reader, execution->profile_count, sizeof(KernelTime));
  for (size_t i = 0; !reader->is_broken && i < execution->profile_count; i++) {
    execution->profile[i].name = take_string(reader);
    execution->profile[i].kind = take_string(reader);
  }
  execution->shaders = take_shaders(reader, execution->shader_count);
  execution->kernel_check.culprit = take_optional_string(reader);
  execution->kernel_check.message = take_optional_string(reader);
  execution->outputs = take_tensors(reader, execution->output_count);
  if (execution->timed_outputs)
    execution->timed_outputs = take_tensors(reader, execution->output_count);
}

Error *wire_read_executions(Arena *arena, Bytes reply, Execution **out_executions,
                            size_t *out_count) {
  Reader reader = {arena, reply};
  *out_executions = NULL;
  *out_count = 0;
  do take_execution(&reader, ARENA_PUSH(arena, *out_executions, *out_count));
  while (!reader.is_broken && reader.rest.size);
  return finish(&reader);
}

Error *wire_copy_execution(Arena *arena, Execution *execution) {
  Writer writer = {.arena = arena_create()};
  put_execution(&writer, execution);
  size_t size_bytes = 0, at = 0;
  for (size_t i = 0; i < writer.part_count; i++) size_bytes += writer.parts[i].size;
  uint8_t *joined;
  Error *err = arena_alloc_large(arena, size_bytes, (void **)&joined);
  for (size_t i = 0; !err && i < writer.part_count; at += writer.parts[i++].size)
    if (writer.parts[i].size) memcpy(joined + at, writer.parts[i].data, writer.parts[i].size);
  arena_destroy(writer.arena);
  if (err) return err;
  Reader reader = {arena, {joined, size_bytes}};
  take_execution(&reader, execution);
  return finish(&reader);
}
