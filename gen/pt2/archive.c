#include "gen/pt2/archive.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "gen/checkpoint/saved.h"
#include "tank/base/map.h"

enum { SCHEMA_MAJOR = 8, MAX_SAMPLE_DEPTH = 64, MAX_SAMPLE_VALUES = 1 << 20 };

json_t *json_at(const json_t *value, const char *path) {
  size_t length = strcspn(path, ".");
  json_t *member = json_object_getn(value, path, length);
  return path[length] ? json_at(member, path + length + 1) : member;
}

const char *json_text_at(const json_t *value, const char *path) {
  const char *text = json_string_value(json_at(value, path));
  return text ? text : "";
}

const json_t *declared_tensor(const json_t *graph, const char *name) {
  return json_object_get(json_at(graph, "tensor_values"), name);
}

// -1 for a size that depends on the data.
static int64_t size_at_export(const json_t *size) {
  const json_t *number = json_at(size, json_at(size, "as_int") ? "as_int" : "as_expr.hint.as_int");
  return json_is_integer(number) && json_integer_value(number) >= 0 ? json_integer_value(number)
                                                                    : -1;
}

Error *declared_view(const json_t *declared, StorageView *out_view) {
  const json_t *sizes = json_at(declared, "sizes");
  if (!json_is_array(sizes)) return error_new(ERROR_INPUT, "its shape is not declared");
  if (json_array_size(sizes) > MAX_RANK)
    return error_new(ERROR_INPUT, "it has more than %d dimensions", MAX_RANK);
  json_int_t code = json_integer_value(json_at(declared, "dtype"));
  const TorchDType *row = torch_dtypes;
  while (row->name && row->code != code) row++;
  if (!row->name)
    return error_new(ERROR_INPUT, "its dtype (number %lld) is complex32, float8 or unknown", code);

  StorageView view = {row->dtype, {json_array_size(sizes)}};
  view.offset = size_at_export(json_at(declared, "storage_offset"));
  for (size_t i = 0; i < view.shape.rank; i++) {
    view.shape.dims[i] = size_at_export(json_array_get(sizes, i));
    view.strides[i] = size_at_export(json_array_get(json_at(declared, "strides"), i));
  }
  if (row->is_complex && !storage_view_as_real(&view))
    return error_new(ERROR_INPUT, "it is complex, and has more than %d dimensions", MAX_RANK - 1);
  *out_view = view;
  return NULL;
}

static const ArchiveEntry *find_file(const Export *export, const char *path) {
  char whole[PATH_MAX];
  bool fits = snprintf(whole, sizeof whole, "%s/%s", export->root, path) < PATH_MAX;
  return fits ? archive_find(export->zip, whole) : NULL;
}

static Error *read_file(const Export *export, const char *path, Bytes *out_bytes) {
  const ArchiveEntry *entry = find_file(export, path);
  if (entry) return archive_read(export->zip, entry, out_bytes);
  return error_new(ERROR_INPUT, "the archive lacks %s", path);
}

static Error *read_json(const Export *export, const char *path, json_t **out_value) {
  Bytes bytes = {0};
  Error *err = read_file(export, path, &bytes);
  return err ? err : json_parse(export->arena, path, bytes, out_value);
}

// ---- Weights

// A folder of tensors: a file for each and an index, or in PyTorch 2.8 one file from torch.save.
typedef struct {
  const char *path;
  const json_t *index;
  Map pickled;  // Each tensor of that one file, by name.
} TensorFolder;

static Error *open_folder(const Export *export, const char *kind, TensorFolder *out_folder) {
  Arena *arena = export->arena;
  TensorFolder folder = {arena_printf(arena, "data/%s", kind), .pickled = {arena}};
  const char *path = arena_printf(arena, "%s/model.pt", folder.path);
  json_t *config = NULL;
  Bytes bytes = {0};
  Error *err =
      find_file(export, path)
          ? read_file(export, path, &bytes)
          : read_json(export, arena_printf(arena, "%s/model_%s_config.json", folder.path, kind),
                      &config);
  const Pickled *root = &(Pickled){PICKLED_DICT};
  if (!err && bytes.size > 0) err = saved_read(arena, path, bytes, &export->zip->allowance, &root);
  if (err) return err;
  for (size_t i = 0; root->kind == PICKLED_DICT && i < root->count; i += 2) {
    const Pickled *key = root->items[i];
    if (key->kind == PICKLED_STRING &&
        strnlen(key->string, MAX_PICKLED_KEY_BYTES) < MAX_PICKLED_KEY_BYTES)
      map_set(&folder.pickled, key->string, root->items[i + 1]->tensor);
  }
  folder.index = json_at(config, "config");
  *out_folder = folder;
  return NULL;
}

static Error *read_payload(const Export *export, const char *path, const json_t *entry,
                           Tensor *out_tensor) {
  Bytes bytes = {0};
  Error *err = read_file(export, path, &bytes);
  if (err) return err;
  if (!json_is_true(json_at(entry, "use_pickle"))) {
    StorageView view;
    err = declared_view(json_at(entry, "tensor_meta"), &view);
    return err ? err
               : storage_read(export->arena, bytes, &view, &export->zip->allowance, out_tensor);
  }
  const Pickled *root;
  if ((err = saved_read(export->arena, path, bytes, &export->zip->allowance, &root))) return err;
  if (root->kind != PICKLED_TENSOR) return error_new(ERROR_INPUT, "it is not a plain tensor");
  *out_tensor = *root->tensor;
  return NULL;
}

// `seen` maps each key to the slot that had it first, whose weight any later one shares.
static bool is_repeat(Map *seen, const char *key, Slot *slot) {
  const Slot *first = map_get(seen, key);
  if (first)
    slot->weight = first->weight;
  else
    map_set(seen, key, slot);
  return first;
}

static Error *read_weight(const Export *export, const TensorFolder folders[2], Map *seen,
                          Slot *slot) {
  Arena *arena = export->arena;
  const char *name = slot->weight.name;
  if (is_repeat(seen, arena_printf(arena, "name %s", name), slot)) return NULL;
  for (const TensorFolder *folder = folders; folder < folders + 2; folder++) {
    const Tensor *tensor = map_get(&folder->pickled, name);
    if (tensor) {
      const char *type = shape_describe(arena, &tensor->shape, tensor->dtype);
      if (!is_repeat(seen, arena_printf(arena, "%p %s", tensor->data, type), slot))
        slot->weight.tensor = *tensor;
      return NULL;
    }
    const json_t *entry = json_object_get(folder->index, name);
    if (!entry) continue;
    const char *path = arena_printf(arena, "%s/%s", folder->path, json_text_at(entry, "path_name"));
    const json_t *view =
        json_at(entry, "tensor_meta") ? json_at(entry, "tensor_meta") : json_null();
    if (is_repeat(seen, arena_printf(arena, "%s %s", path, json_format(arena, view, 0)), slot))
      return NULL;
    return read_payload(export, path, entry, &slot->weight.tensor);
  }
  return error_new(ERROR_INPUT, "the archive lacks it");
}

static Error *classify_slot(const json_t *spec, Slot *slot) {
  static const struct {
    const char *member;
    const char *name;
  } stored[] = {
      {"parameter", "parameter_name"},
      {"buffer", "buffer_name"},
      {"tensor_constant", "tensor_constant_name"},
  };
  for (size_t i = 0; i < COUNT_OF(stored); i++) {
    const json_t *member = json_at(spec, stored[i].member);
    if (!member) continue;
    *slot = (Slot){json_at(spec, "tensor_constant") ? SLOT_CONSTANT : SLOT_WEIGHT,
                   json_text_at(member, "arg.name"),
                   {json_text_at(member, stored[i].name)}};
    return NULL;
  }
  if (json_at(spec, "user_input.arg.as_sym_int"))
    return error_new(ERROR_INPUT, "the input %s is a dynamic integer; make it static, or a tensor",
                     json_text_at(spec, "user_input.arg.as_sym_int.as_name"));
  // Any other input was baked in at export, or belongs to an op that will be refused by name.
  const char *name = json_text_at(spec, "user_input.arg.as_tensor.name");
  *slot = (Slot){*name ? SLOT_INPUT : SLOT_UNUSED, name};
  return NULL;
}

static Error *read_slots(Export *export) {
  TensorFolder folders[2];
  Error *err;
  if ((err = open_folder(export, "weights", &folders[0])) ||
      (err = open_folder(export, "constants", &folders[1])))
    return err;
  const json_t *specs = json_at(export->signature, "input_specs");
  Map seen = {export->arena};
  export->slot_count = json_array_size(specs);
  export->slots = arena_alloc(export->arena, export->slot_count, sizeof *export->slots);
  for (size_t i = 0; i < export->slot_count; i++) {
    Slot *slot = &export->slots[i];
    if ((err = classify_slot(json_array_get(specs, i), slot))) return err;
    export->input_count += slot->kind == SLOT_INPUT;
    if (slot->weight.name && (err = read_weight(export, folders, &seen, slot)))
      return error_wrap(err, "the weight %s", slot->weight.name);
  }
  return NULL;
}

// ---- The archive

static Error *check_form(const Export *export) {
  if (find_file(export, "data.pkl"))
    return error_new(ERROR_INPUT,
                     "it comes from torch.save or TorchScript; make the archive with "
                     "torch.export.save(torch.export.export(model, args), path)");
  if (archive_find(export->zip, "serialized_exported_program.json"))
    return error_new(ERROR_INPUT,
                     "it is from a PyTorch before 2.8; export it again with a newer one");
  return NULL;
}

Error *export_open(Arena *arena, Bytes bytes, Export *out_export) {
  Export export = {arena};
  Error *err = archive_open(arena, "the archive", bytes, &export.zip);
  if (err) return err;
  const char *first = export.zip->entry_count ? export.zip->entries[0].path : "";
  export.root = arena_strndup(arena, first, strcspn(first, "/"));
  json_t *program;
  if ((err = check_form(&export)) || (err = read_json(&export, "models/model.json", &program)))
    return err;
  json_int_t major = json_integer_value(json_at(program, "schema_version.major"));
  if (major != SCHEMA_MAJOR)
    return error_new(ERROR_INPUT, "its schema has version %lld, but this tank reads version %d",
                     major, SCHEMA_MAJOR);
  export.program = program;
  export.graph = json_at(program, "graph_module.graph");
  export.signature = json_at(program, "graph_module.signature");
  if ((err = read_slots(&export))) return err;
  *out_export = export;
  return NULL;
}

// ---- Sample inputs

typedef struct {
  Arena *arena;
  Tensor *tensors;
  size_t count;
  size_t visits;
} Samples;

// PyTorch flattens lists and dictionaries in the order in which they were filled.
static bool collect(Samples *samples, const Pickled *value, size_t depth) {
  if (depth > MAX_SAMPLE_DEPTH || ++samples->visits > MAX_SAMPLE_VALUES) return false;
  if (value->kind == PICKLED_TENSOR)
    *ARENA_PUSH(samples->arena, samples->tensors, samples->count) = *value->tensor;
  for (size_t i = 0; i < value->count; i++)
    if (!collect(samples, value->items[i], depth + 1)) return false;
  return true;
}

static Error *read_samples(const Export *export, Samples *samples) {
  const char *path = "data/sample_inputs/model.pt";
  Bytes bytes = {0};
  const Pickled *root;
  Error *err = read_file(export, path, &bytes);
  if (err) return err;
  if (bytes.size > 0) {
    if ((err = saved_read(export->arena, path, bytes, &export->zip->allowance, &root))) return err;
    if (!collect(samples, root, 0)) return error_new(ERROR_INPUT, "%s nests too deeply", path);
  }
  if (samples->count == export->input_count) return NULL;
  return error_new(ERROR_INPUT, "the archive has %zu sample tensors for %zu inputs", samples->count,
                   export->input_count);
}

Error *export_read_samples(const Export *export, const Tensor **out_samples) {
  Samples samples = {export->arena};
  Error *err = read_samples(export, &samples);
  if (err) return error_wrap(err, "give each input with --input, since the samples are of no use");
  *out_samples = samples.tensors;
  return NULL;
}
