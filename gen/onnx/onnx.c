#include "gen/onnx/onnx.h"

#include "gen/onnx/bounds.h"
#include "tank/os/file.h"

// A model starts with field 1, the version of the format, which takes one byte.
bool onnx_recognize(Bytes bytes) {
  enum { VERSION_TAG = 0x08, MAX_VERSION = 0x7F };
  return bytes.size > 0 && bytes.data[0] == VERSION_TAG &&
         (bytes.size == 1 || bytes.data[1] <= MAX_VERSION);
}

Error *onnx_open(Arena *arena, const char *path, OnnxModel **out_model) {
  *out_model = arena_alloc(arena, 1, sizeof **out_model);
  return model_parse(arena, path, *out_model);
}

const char *const *onnx_external_files(const OnnxModel *model, size_t *out_count) {
  const Map *files = &model->external.files;
  const char **names = arena_alloc(model->arena, files->count, sizeof *names);
  for (size_t i = 0; i < files->count; i++) names[i] = files->entries[i].key;
  *out_count = files->count;
  return names;
}

// A model that lacks ops is refused here already, before anyone looks for inputs to give it.
Error *onnx_inputs(OnnxModel *model, const Port **out_ports, size_t *out_count) {
  Inputs inputs;
  Error *err = program_check_operators(model) ?: inputs_read(model, &inputs);
  if (err) return err;
  *out_ports = inputs.ports;
  *out_count = inputs.count;
  return NULL;
}

Error *onnx_read_tensor(Arena *arena, const char *path, Tensor *out_tensor, const char **out_name) {
  MessageReader reader;
  TensorProto *proto;
  ExternalData external = {path_parent(arena, path), {arena}};
  StoredTensor stored;
  Error *err = message_open(arena, path, &reader);
  if (err) return err;
  if ((err = message_parse(&reader, &tensor_proto__descriptor, reader.file, (void **)&proto)) ||
      (tensor_is_external(proto) && (err = external_note(&external, proto))) ||
      (err = stored_tensor_read(arena, &external, proto, &stored)))
    return error_wrap(err, "%s", path);
  if (stored.type.bits)
    return error_new(ERROR_INPUT, "%s: tank supports %d-bit integers only inside a model", path,
                     stored.type.bits);
  *out_tensor = stored.tensor;
  *out_name = proto->name;
  return NULL;
}

Error *onnx_import(OnnxModel *model, const Tensor *samples, size_t sample_count,
                   OnnxImport *out_import) {
  Program program = {model, .samples = sample_count ? samples : NULL};
  OnnxImport result = {0};
  Error *err;
  if ((err = program_check_operators(model)) || (err = inputs_read(model, &program.inputs)) ||
      (sample_count && (err = inputs_measure(&program.inputs, samples, sample_count))) ||
      (err = bounds_choose(&program, &result.warnings, &result.warning_count)))
    return err;
  Graph *graph = graph_create(model->arena);
  result.graph = graph;
  result.is_fixed = program_translate(&program, graph).is_fixed;
  if ((err = graph_lower(graph, &result.artifact))) return err;
  *out_import = result;
  return NULL;
}
