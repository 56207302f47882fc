// Strided views: how the reference reads tensors of any dtype and layout without copying them.
#include <string.h>

#include "gen/graph/reference.h"

View view_of_tensor(const Tensor *tensor) {
  View view = {tensor->dtype, tensor->shape, .data = tensor->data};
  int64_t stride = 1;
  for (size_t i = view.shape.rank; i--; stride *= view.shape.dims[i]) view.strides[i] = stride;
  return view;
}

View view_transpose(const View *view, const size_t *order) {
  View result = *view;
  for (size_t i = 0; i < view->shape.rank; i++) {
    result.shape.dims[i] = view->shape.dims[order[i]];
    result.strides[i] = view->strides[order[i]];
  }
  return result;
}

bool view_is_dense(const View *view) {
  int64_t stride = 1;
  for (size_t i = view->shape.rank; i--; stride *= view->shape.dims[i])
    if (view->shape.dims[i] > 1 && view->strides[i] != stride) return false;
  return true;
}

Cell view_load(const View *view, int64_t offset) {
  if (dtype_info(view->dtype)->is_float)
    return (Cell){.real = dtype_load_f64(view->dtype, view->data, (size_t)offset)};
  return (Cell){.integer = dtype_load_i64(view->dtype, view->data, (size_t)offset)};
}

static void read_row(const View *view, int64_t offset, int64_t stride, int64_t count, Cell *cells) {
  if (view->dtype == DTYPE_F64 || view->dtype == DTYPE_I64) {
    const Cell *source = (const Cell *)view->data + offset;
    if (stride == 1)
      memcpy(cells, source, (size_t)count * sizeof *cells);
    else
      for (int64_t i = 0; i < count; i++) cells[i] = source[i * stride];
  } else if (dtype_info(view->dtype)->is_float) {
    dtype_load_run(view->dtype, view->data, offset, stride, (size_t)count, &cells->real);
  } else if (view->dtype == DTYPE_I8) {
    const int8_t *source = (const int8_t *)view->data + offset;
    for (int64_t i = 0; i < count; i++) cells[i].integer = (int64_t)source[i * stride];
  } else {
    for (int64_t i = 0; i < count; i++) cells[i] = view_load(view, offset + i * stride);
  }
}

void view_read(const View *view, size_t first, size_t count, Cell *out_cells) {
  if (!count) return;
  // The last dimensions are one row for as long as a single stride walks through them.
  const int64_t *dims = view->shape.dims;
  size_t rank = view->shape.rank;
  int64_t length = 1, stride = 0;
  for (; rank && (length == 1 || view->strides[rank - 1] == stride * length); rank--) {
    if (length == 1) stride = view->strides[rank - 1];
    length *= dims[rank - 1];
  }

  int64_t column = (int64_t)first % length, row = (int64_t)first / length;
  int64_t position[MAX_RANK], offset = 0;
  for (size_t i = rank; i--; row /= dims[i]) {
    position[i] = row % dims[i];
    offset += position[i] * view->strides[i];
  }
  for (int64_t left = (int64_t)count; left; column = 0) {
    int64_t run = length - column < left ? length - column : left;
    read_row(view, offset + column * stride, stride, run, out_cells);
    out_cells += run;
    left -= run;
    for (size_t i = rank; i--; position[i] = 0) {
      offset += view->strides[i];
      if (++position[i] < dims[i]) break;
      offset -= dims[i] * view->strides[i];
    }
  }
}

int64_t cell_wrap(DType dtype, int64_t value) {
  if (dtype == DTYPE_BOOL) return value & 1;
  return dtype_load_i64(dtype, &value, 0);
}
