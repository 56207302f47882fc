#include "gen/checkpoint/checkpoint.h"

#include <string.h>

#include "gen/checkpoint/saved.h"
#include "gen/text/files.h"
#include "tank/os/file.h"

typedef struct {
  Arena *arena;
  const HubSource *source;
  Progress *progress;
  Checkpoint checkpoint;
} Reader;

typedef struct {
  const char *file;
  bool sharded;  // The file is an index that names the shards.
  Error *(*read)(Arena *arena, const char *name, Bytes bytes, Weight **weights, size_t *count);
} WeightFormat;

static const WeightFormat formats[] = {
    {"model.safetensors", false, saved_read_safetensors},
    {"model.safetensors.index.json", true, saved_read_safetensors},
    {"pytorch_model.bin", false, saved_read_state_dict},
    {"pytorch_model.bin.index.json", true, saved_read_state_dict},
};

static Error *map_file(Reader *reader, const char *name, Bytes *out_bytes) {
  return hub_map_file(reader->arena, reader->source, name, reader->progress,
                      reader->checkpoint.digests, out_bytes);
}

// Leaves `out_bytes->data` NULL if there is no such file.
static Error *map_optional(Reader *reader, const char *name, Bytes *out_bytes) {
  *out_bytes = (Bytes){0};
  return error_unless_absent(map_file(reader, name, out_bytes));
}

static bool is_pinned(const Reader *reader, const char *name) {
  return json_object_get(reader->source->pins, name) != NULL;
}

static Error *read_weight_file(Reader *reader, const WeightFormat *format, const char *name,
                               Bytes bytes) {
  Checkpoint *checkpoint = &reader->checkpoint;
  *ARENA_PUSH(reader->arena, checkpoint->mappings, checkpoint->mapping_count) = bytes;
  file_drop_pages(bytes);  // Hashing it touched them all.
  return format->read(reader->arena, name, bytes, &checkpoint->weights, &checkpoint->weight_count);
}

static Error *read_shards(Reader *reader, const WeightFormat *format, Bytes bytes) {
  Checkpoint *checkpoint = &reader->checkpoint;
  json_t *index;
  Error *err = json_parse(reader->arena, format->file, bytes, &index);
  if (err) return err;
  json_t *shards = json_object_get(index, "weight_map");
  if (!json_object_size(shards))
    return error_new(ERROR_INPUT, "%s has no weight_map", format->file);
  const char *weight;
  const json_t *value;
  json_object_foreach (shards, weight, value) {
    const char *shard = json_string_value(value);
    if (!shard) return error_new(ERROR_INPUT, "%s names no file for %s", format->file, weight);
    if (json_object_get(checkpoint->digests, shard)) continue;
    size_t first = checkpoint->weight_count;
    if ((err = map_file(reader, shard, &bytes) ?: read_weight_file(reader, format, shard, bytes)))
      return err;
    // Of two copies, transformers takes the later and the index may name the earlier.
    for (size_t i = first; i < checkpoint->weight_count; i++) {
      const char *name = checkpoint->weights[i].name;
      const char *home = json_string_value(json_object_get(shards, name));
      if (home && strcmp(home, shard) != 0)
        return error_new(ERROR_INPUT, "%s holds %s, which %s puts in %s", shard, name, format->file,
                         home);
    }
  }
  return NULL;
}

// Takes the first format that is there, unless a later one is pinned.
static Error *read_weights(Reader *reader) {
  const WeightFormat *end = formats + COUNT_OF(formats);
  const WeightFormat *format = formats;
  while (format < end && !is_pinned(reader, format->file)) format++;
  for (format = format < end ? format : formats; format < end; format++) {
    Bytes bytes;
    Error *err = map_optional(reader, format->file, &bytes);
    if (err) return err;
    if (!bytes.data) continue;
    return format->sharded ? read_shards(reader, format, bytes)
                           : read_weight_file(reader, format, format->file, bytes);
  }
  return error_new(ERROR_INPUT,
                   "it has no model.safetensors or pytorch_model.bin, whole or sharded");
}

static const char *modern_name(Arena *arena, const char *name, const char *model_type) {
  static const char *const renamed[][2] = {{".gamma", ".weight"}, {".beta", ".bias"}};
  size_t prefix = strlen(model_type);
  if (strncmp(name, model_type, prefix) == 0 && name[prefix] == '.') name += prefix + 1;
  const char *last = strrchr(name, '.');
  for (size_t i = 0; last && i < COUNT_OF(renamed); i++)
    if (strcmp(last, renamed[i][0]) == 0)
      return arena_printf(arena, "%.*s%s", (int)(last - name), name, renamed[i][1]);
  return name;
}

static Error *attach(Reader *reader, const char *path) {
  Checkpoint *checkpoint = &reader->checkpoint;
  Attachment file = {path};
  Error *err = map_optional(reader, path + strlen(TOKENIZER_FOLDER), &file.bytes);
  if (file.bytes.data)
    *ARENA_PUSH(reader->arena, checkpoint->tokenizer_files, checkpoint->tokenizer_file_count) =
        file;
  return err;
}

static Error *read_tokenizer(Reader *reader) {
  const size_t *count = &reader->checkpoint.tokenizer_file_count;
  Error *err = attach(reader, TOKENIZER_JSON);
  if (!err && (*count == 0 || is_pinned(reader, "vocab.txt")))
    err = attach(reader, TOKENIZER_VOCAB);
  return err || *count == 0 ? err : attach(reader, TOKENIZER_CONFIG);
}

static Error *read_generation_config(Reader *reader) {
  static const char name[] = "generation_config.json";
  Checkpoint *checkpoint = &reader->checkpoint;
  const json_t *architectures = json_object_get(checkpoint->config, "architectures");
  if (!strstr(json_string_value(json_array_get(architectures, 0)) ?: "", "ForCausalLM"))
    return NULL;
  Bytes bytes;
  Error *err = map_optional(reader, name, &bytes);
  if (err || !bytes.data) return err;
  return json_parse(reader->arena, name, bytes, &checkpoint->generation_config);
}

static Error *read_checkpoint(Reader *reader) {
  Checkpoint *checkpoint = &reader->checkpoint;
  if (reader->source->folder && !directory_exists(reader->source->folder))
    return error_new(ERROR_INPUT, "there is no such folder");
  Bytes config;
  Error *err;
  if ((err = map_file(reader, "config.json", &config)) ||
      (err = json_parse(reader->arena, "config.json", config, &checkpoint->config)) ||
      (err = read_generation_config(reader)) || (err = read_tokenizer(reader)) ||
      (err = read_weights(reader)))
    return err;
  const char *type = json_string_value(json_object_get(checkpoint->config, "model_type"));
  for (size_t i = 0; i < checkpoint->weight_count; i++) {
    Weight *weight = &checkpoint->weights[i];
    weight->name = modern_name(reader->arena, weight->name, type ? type : "bert");
  }
  return hub_check_pins_used(reader->source, checkpoint->digests);
}

Error *checkpoint_open(Arena *arena, const HubSource *source, Progress *progress,
                       Checkpoint *out_checkpoint) {
  const char *name = source->folder ? source->folder : source->repository;
  Reader reader = {arena, source, progress, {name, .digests = json_in_arena(arena, json_object())}};
  Error *err = read_checkpoint(&reader);
  if (error_is(err, ERROR_NOT_FOUND)) err = error_recode(err, ERROR_INPUT);
  if (err) return error_wrap(err, "checkpoint %s", name);
  *out_checkpoint = reader.checkpoint;
  return NULL;
}

void checkpoint_drop_pages(const Checkpoint *checkpoint) {
  for (size_t i = 0; i < checkpoint->mapping_count; i++) file_drop_pages(checkpoint->mappings[i]);
}

const Tensor *checkpoint_find(const Checkpoint *checkpoint, const char *name) {
  for (size_t i = 0; i < checkpoint->weight_count; i++)
    if (strcmp(checkpoint->weights[i].name, name) == 0) return &checkpoint->weights[i].tensor;
  return NULL;
}

Error *checkpoint_get(Arena *arena, const Checkpoint *checkpoint, const char *name,
                      Tensor *tensor) {
  const Tensor *saved = checkpoint_find(checkpoint, name);
  Shape shape = tensor->shape;
  if (!saved)
    return error_new(ERROR_INPUT, "checkpoint %s has no weight %s", checkpoint->name, name);
  if (!shape_equal(&saved->shape, &shape) || !dtype_info(saved->dtype)->is_float)
    return error_new(ERROR_INPUT, "checkpoint %s: %s is %s, but its config.json implies %s",
                     checkpoint->name, name, shape_describe(arena, &saved->shape, saved->dtype),
                     shape_describe(arena, &shape, DTYPE_F32));
  *tensor = *saved;
  return NULL;
}
