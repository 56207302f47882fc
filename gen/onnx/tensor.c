#include "gen/onnx/tensor.h"

#include <inttypes.h>
#include <string.h>

static const struct {
  const char *name;
  bool is_supported;
  ElementType type;
} element_types[] = {
    [1] = {"float", true, {DTYPE_F32}},
    [2] = {"uint8", true, {DTYPE_U8}},
    [3] = {"int8", true, {DTYPE_I8}},
    [4] = {"uint16", true, {DTYPE_U16}},
    [5] = {"int16", true, {DTYPE_I16}},
    [6] = {"int32", true, {DTYPE_I32}},
    [7] = {"int64", true, {DTYPE_I64}},
    [8] = {"string"},
    [9] = {"bool", true, {DTYPE_BOOL}},
    [10] = {"float16", true, {DTYPE_F16}},
    [11] = {"double", true, {DTYPE_F64}},
    [12] = {"uint32", true, {DTYPE_U32}},
    [13] = {"uint64", true, {DTYPE_U64}},
    [14] = {"complex64"},
    [15] = {"complex128"},
    [16] = {"bfloat16", true, {DTYPE_BF16}},
    [17] = {"float8e4m3fn"},
    [18] = {"float8e4m3fnuz"},
    [19] = {"float8e5m2"},
    [20] = {"float8e5m2fnuz"},
    [21] = {"uint4", true, {DTYPE_U8, 4}},
    [22] = {"int4", true, {DTYPE_I8, 4}},
    [23] = {"float4e2m1"},
    [24] = {"float8e8m0"},
    [25] = {"uint2", true, {DTYPE_U8, 2}},
    [26] = {"int2", true, {DTYPE_I8, 2}},
    [27] = {"float6e2m3"},
    [28] = {"float6e3m2"},
};

Error *element_type_of(int64_t code, ElementType *out_type) {
  if (code < 1 || (size_t)code >= COUNT_OF(element_types))
    return error_new(ERROR_INPUT, "%" PRId64 " is no element type that tank knows", code);
  if (!element_types[code].is_supported)
    return error_new(ERROR_INPUT, "tank does not support the type %s", element_types[code].name);
  *out_type = element_types[code].type;
  return NULL;
}

// Elements where they lie. Each is the low bytes of its cell, which may be wider.
typedef struct {
  const void *data;
  size_t count;
  size_t cell_bytes;
} Cells;

#define CELLS_OF(proto, list) ((Cells){(proto)->list, (proto)->n_##list, sizeof *(proto)->list})

static Cells typed_list(const TensorProto *proto, DType dtype) {
  switch (dtype) {
    case DTYPE_F32: return CELLS_OF(proto, float_data);
    case DTYPE_F64: return CELLS_OF(proto, double_data);
    case DTYPE_I64: return CELLS_OF(proto, int64_data);
    case DTYPE_U32:
    case DTYPE_U64: return CELLS_OF(proto, uint64_data);
    default: return CELLS_OF(proto, int32_data);
  }
}

static Error *find_cells(ExternalData *external, const TensorProto *proto, const Tensor *tensor,
                         Cells *out_cells) {
  size_t count = shape_count(&tensor->shape), size_bytes = tensor_size_bytes(tensor);
  *out_cells = (Cells){proto->raw_data.data, count, dtype_info(tensor->dtype)->size_bytes};
  if (tensor_is_external(proto))
    return external_read(external, proto, size_bytes, &out_cells->data);
  if (proto->raw_data.len && proto->raw_data.len != size_bytes)
    return error_new(ERROR_INPUT, "it needs %zu bytes, but has %zu", size_bytes,
                     proto->raw_data.len);
  if (!proto->raw_data.len) *out_cells = typed_list(proto, tensor->dtype);
  if (out_cells->count == count) return NULL;
  return error_new(ERROR_INPUT, "it needs %zu elements, but has %zu", count, out_cells->count);
}

static Error *take_cells(Arena *arena, Cells cells, Tensor *tensor) {
  size_t size_bytes = dtype_info(tensor->dtype)->size_bytes;
  bool is_bool = tensor->dtype == DTYPE_BOOL;
  tensor->data = cells.data;
  if (cells.count && !is_bool && cells.cell_bytes == size_bytes &&
      (uintptr_t)cells.data % size_bytes == 0)
    return NULL;
  uint8_t *elements;
  Error *err = tensor_alloc(arena, tensor, (void **)&elements);
  for (size_t i = 0; !err && i < cells.count; i++) {
    memcpy(elements + i * size_bytes, (const uint8_t *)cells.data + i * cells.cell_bytes,
           size_bytes);
    if (is_bool) elements[i] = elements[i] != 0;
  }
  return err;
}

Error *stored_tensor_read(Arena *arena, ExternalData *external, const TensorProto *proto,
                          StoredTensor *out_stored) {
  StoredTensor stored = {.shape = {proto->n_dims}};
  if (proto->n_dims > MAX_RANK)
    return error_new(ERROR_INPUT, "it has %zu dimensions; the limit is %d", proto->n_dims,
                     MAX_RANK);
  for (size_t i = 0; i < proto->n_dims; i++) stored.shape.dims[i] = proto->dims[i];
  Error *err = element_type_of(proto->data_type, &stored.type)
                   ?: shape_check(&stored.shape, stored.type.dtype);
  if (err) return err;

  int64_t bit_count = (int64_t)shape_count(&stored.shape) * stored.type.bits;
  stored.tensor = stored.type.bits ? (Tensor){DTYPE_U8, SHAPE((bit_count + 7) / 8)}
                                   : (Tensor){stored.type.dtype, stored.shape};
  Cells cells;
  err = find_cells(external, proto, &stored.tensor, &cells)
            ?: take_cells(arena, cells, &stored.tensor);
  *out_stored = stored;
  return err;
}

// A band of rows at a time, so that the lines that are read and written both stay in the cache.
static void transpose(const Tensor *matrix, uint8_t *out_elements) {
  enum { BAND = 16 };
  size_t rows = (size_t)matrix->shape.dims[0], columns = (size_t)matrix->shape.dims[1];
  size_t size_bytes = dtype_info(matrix->dtype)->size_bytes;
  for (size_t first = 0; first < rows; first += BAND)
    for (size_t column = 0; column < columns; column++)
      for (size_t row = first; row < rows && row < first + BAND; row++)
        memcpy(out_elements + (column * rows + row) * size_bytes,
               (const uint8_t *)matrix->data + (row * columns + column) * size_bytes, size_bytes);
}

// Memory holds the elements only once: the result replaces the parsed bytes, or the mapped pages.
Error *stored_tensor_transpose(Arena *arena, ExternalData *external, const TensorProto *proto,
                               StoredTensor *stored) {
  Tensor result = {stored->tensor.dtype, SHAPE(stored->shape.dims[1], stored->shape.dims[0])};
  bool is_in_place = stored->tensor.data == proto->raw_data.data;
  Arena *scratch = arena_create();
  uint8_t *elements;
  Error *err = tensor_alloc(is_in_place ? scratch : arena, &result, (void **)&elements);
  if (!err) {
    transpose(&stored->tensor, elements);
    if (is_in_place) result.data = memcpy(proto->raw_data.data, elements, proto->raw_data.len);
    if (tensor_is_external(proto)) external_drop_pages(external, proto);
    stored->tensor = result;
    stored->is_transposed = true;
  }
  arena_destroy(scratch);
  return err;
}
