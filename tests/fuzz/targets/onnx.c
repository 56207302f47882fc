// An ONNX model, which is imported whole: built, lowered, and evaluated on small numbers. The same
// bytes are also read as a TensorProto.
#include "gen/onnx/onnx.h"

#include "tank/os/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/made.h"

enum { DYNAMIC_SIZE = 2 };

static Error *make_sample(Arena *arena, const Port *port, Tensor *sample) {
  *sample = (Tensor){port->dtype, port->shape};
  for (size_t i = 0; i < port->shape.rank; i++)
    if (port->shape.dims[i] == DIM_DYNAMIC) sample->shape.dims[i] = DYNAMIC_SIZE;
  void *data;
  Error *err = tensor_alloc(arena, sample, &data);
  for (size_t i = 0; !err && i < shape_count(&sample->shape); i++)
    dtype_store_i64(port->dtype, data, i, (int64_t)(i + 1) % 2);
  return err;
}

static void read_as_tensor(Arena *arena, const char *path) {
  Tensor tensor;
  const char *name;
  Error *err = onnx_read_tensor(arena, path, &tensor, &name);
  if (!err) fuzz_check_tensor(&tensor);
  error_free(err);
}

Error *fuzz_onnx(Arena *arena, Bytes input) {
  const char *folder;
  REQUIRE_OK(directory_make_temporary(arena, &folder));
  const char *path = path_join(arena, folder, "model.onnx");
  REQUIRE_OK(file_write(path, input));
  read_as_tensor(arena, path);

  OnnxModel *model;
  const Port *ports;
  size_t count;
  Error *err = onnx_open(arena, path, &model) ?: onnx_inputs(model, &ports, &count);
  if (err) return err;
  Tensor *inputs = arena_alloc(arena, count, sizeof *inputs);
  for (size_t i = 0; !err && i < count; i++) err = make_sample(arena, &ports[i], &inputs[i]);
  OnnxImport import;
  if (err || (err = onnx_import(model, inputs, count, &import))) return err;
  return made_check_graph(arena, import.graph, import.artifact, inputs);
}
