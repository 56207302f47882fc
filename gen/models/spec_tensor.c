#include "gen/models/spec_tensor.h"

#include <float.h>
#include <math.h>
#include <strings.h>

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
  double real = 0;
  int64_t integer = 0;
  Error *err = info->is_float
                   ? read_real(node, &real)
                   : document_integer(node, info->is_signed ? -max - 1 : 0, max, &integer);
  if (err || !reader->data) return err;
  if (info->is_float)
    dtype_store_f64(dtype, reader->data, reader->next++, real);
  else
    dtype_store_i64(dtype, reader->data, reader->next++, integer);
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

Error *spec_tensor_read(Arena *arena, const DocNode *node, const Port *port, Tensor *out_tensor) {
  Reader reader = {port, port->shape};
  Error *err = read_lists(&reader, node, 0);
  if (err) return err;
  for (size_t i = 0; i < reader.shape.rank; i++)
    if (reader.shape.dims[i] == DIM_DYNAMIC) reader.shape.dims[i] = 0;
  *out_tensor = (Tensor){port->dtype, reader.shape};
  if ((err = tensor_alloc(arena, out_tensor, &reader.data))) return err;
  return read_lists(&reader, node, 0);
}
