// Tensors that come from a spec: drawn from its seed, or spelt out in it.
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gen/models/model.h"
#include "tank/file.h"
#include "tank/text.h"

// Past the first of these, a model's larger weights live in scratch files, which the kernel can
// write out instead of running short of memory.
enum { HEAP_WEIGHT_BYTES = 256 << 20, LARGE_WEIGHT_BYTES = 1 << 20 };

static void unmap(void *resource) {
  const Bytes *mapping = resource;
  munmap((void *)mapping->data, mapping->size);
}

static Error *map_scratch(Arena *arena, const char *folder, size_t size_bytes, void **out_data) {
  Error *err = directory_make(folder);
  if (err) return err;
  char *path = arena_printf(arena, "%s/.tmp-XXXXXX", folder);
  int fd = mkostemp(path, O_CLOEXEC);
  if (fd < 0) return error_from_errno("making a scratch file in %s", folder);
  unlink(path);
  // Reserving the space now makes a full disk an error here, and not a SIGBUS later.
  errno = posix_fallocate(fd, 0, (off_t)size_bytes);
  void *data =
      errno ? MAP_FAILED : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) {
    err = error_from_errno("reserving %s in %s", text_of_size(arena, size_bytes), folder);
  } else {
    arena_defer(arena, unmap, arena_copy(arena, &(Bytes){data, size_bytes}, 1, sizeof(Bytes)));
    *out_data = data;
  }
  close(fd);
  return err;
}

typedef struct {
  Random random;
  Distribution distribution;
  DType dtype;
  void *data;
} Draw;

static Error *draw_run(const void *context, size_t first, size_t count) {
  const Draw *draw = context;
  for (size_t i = first; i < first + count; i++) {
    Random random = random_numbered(draw->random, i);
    double unit =
        draw->distribution.is_normal ? random_normal(&random) : 2 * random_unit(&random) - 1;
    dtype_store_f64(draw->dtype, draw->data, i,
                    draw->distribution.centre + draw->distribution.spread * unit);
  }
  return NULL;
}

static Error *draw_weight(Model *model, const char *name, Distribution distribution,
                          Tensor *tensor) {
  Error *err = shape_check(&tensor->shape, tensor->dtype);
  if (err) return document_wrap(model->spec, error_prefix(err, "%s", name));
  Draw draw = {random_named(model->random, name), distribution, tensor->dtype};
  size_t size_bytes = tensor_size_bytes(tensor);
  model->weight_bytes += size_bytes;
  err = model->weight_bytes > HEAP_WEIGHT_BYTES && size_bytes > LARGE_WEIGHT_BYTES
            ? map_scratch(model->arena, model->workshop->tank, size_bytes, &draw.data)
            : arena_alloc_large(model->arena, size_bytes, &draw.data);
  tensor->data = draw.data;
  return err ? err : reference_for(shape_count(&tensor->shape), 1, draw_run, &draw);
}

const Node *model_weight(Model *model, const char *name, DType dtype, Shape shape,
                         Distribution distribution) {
  if (model->graph->error) return model_fail(model, NULL);
  name = graph_qualify(model->graph, name);
  const DocNode *given = document_get(document_get(model->spec, "weights"), name);
  Tensor tensor = {dtype, shape};
  Error *err = given ? model_read_tensor(model->arena, given, &(Port){name, dtype, shape}, &tensor)
                     : draw_weight(model, name, distribution, &tensor);
  return err ? model_fail(model, err) : graph_weight(model->graph, name, tensor);
}

typedef struct {
  const Port *port;
  Shape shape;
  void *data;  // NULL while the lists are only being checked.
  size_t next;
} Reader;

// Unlike a setting, an element may be NaN or infinite.
static Error *read_real(const DocNode *node, double *value) {
  static const char *const spellings[] = {".nan", ".inf", "-.inf"};
  for (size_t i = 0; node->kind == DOC_SCALAR && i < COUNT_OF(spellings); i++) {
    if (strcasecmp(node->text, spellings[i]) != 0) continue;
    *value = (double[]){NAN, INFINITY, -INFINITY}[i];
    return NULL;
  }
  return document_number(node, -DBL_MAX, DBL_MAX, value);
}

static Error *read_number(Reader *reader, const DocNode *node) {
  DType dtype = reader->port->dtype;
  const DTypeInfo *info = dtype_info(dtype);
  int64_t max = info->size_bytes == 8
                    ? INT64_MAX
                    : (INT64_C(1) << (8 * info->size_bytes - info->is_signed)) - 1;
  Cell value = {0};
  Error *err = info->is_float
                   ? read_real(node, &value.real)
                   : document_integer(node, info->is_signed ? -max - 1 : 0, max, &value.integer);
  if (err || !reader->data) return err;
  if (info->is_float)
    dtype_store_f64(dtype, reader->data, reader->next++, value.real);
  else
    dtype_store_i64(dtype, reader->data, reader->next++, value.integer);
  return NULL;
}

static Error *read_lists(Reader *reader, const DocNode *node, size_t axis) {
  if (axis == reader->shape.rank) return read_number(reader, node);
  if (node->kind != DOC_LIST)
    return document_error(node, "%s must be lists of numbers, nested %zu deep", reader->port->name,
                          reader->shape.rank);
  int64_t *size = &reader->shape.dims[axis];
  if (*size == DIM_DYNAMIC) *size = (int64_t)node->count;
  if (*size != (int64_t)node->count)
    return document_error(node, "dimension %zu of %s has %zu elements here, but must have %lld",
                          axis, reader->port->name, node->count, (long long)*size);
  Error *err = NULL;
  for (size_t i = 0; !err && i < node->count; i++)
    err = read_lists(reader, &node->items[i], axis + 1);
  return err;
}

Error *model_read_tensor(Arena *arena, const DocNode *node, const Port *port, Tensor *out_tensor) {
  Reader reader = {port, port->shape};
  Error *err = read_lists(&reader, node, 0);
  if (err) return err;
  for (size_t i = 0; i < reader.shape.rank; i++)
    if (reader.shape.dims[i] == DIM_DYNAMIC) reader.shape.dims[i] = 0;
  *out_tensor = (Tensor){port->dtype, reader.shape};
  if ((err = tensor_alloc(arena, out_tensor, &reader.data))) return err;
  return read_lists(&reader, node, 0);
}
