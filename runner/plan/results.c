// Turns the bytes of a plan's buffers into tensors and errors, and tensors into such bytes.
#include <inttypes.h>
#include <string.h>

#include "runner/plan/kernels.h"

Error *plan_explain_fault(const PlanKernel *kernel, PlanFault fault) {
  if ((uint32_t)fault.site > kernel->site_count)
    return error_new(ERROR_CRASH, "%s: the device left its fault word damaged (%#x)", kernel->name,
                     (unsigned)fault.site);
  const CheckSite *site = &kernel->sites[fault.site - 1];
  if (site->extent < 0) return error_new(site->code, "%s: %s", kernel->name, site->text);
  bool is_saturated = fault.value == INT32_MAX || fault.value == INT32_MIN;
  return error_new(
      site->code, "%s: index %" PRId32 "%s is out of range for %s, which has size %" PRId64,
      kernel->name, fault.value, is_saturated ? " or beyond" : "", site->text, site->extent);
}

static size_t place_on_axis(const PlanTensor *tensor, size_t axis, size_t index) {
  size_t block = (size_t)tensor->blocks[axis];
  return index / block * (size_t)tensor->strides[axis] + index % block;
}

size_t plan_tensor_place(const PlanTensor *tensor, size_t element) {
  size_t place = 0;
  for (size_t axis = tensor->shape.rank; axis-- > 0; element /= (size_t)tensor->shape.dims[axis])
    place += place_on_axis(tensor, axis, element % (size_t)tensor->shape.dims[axis]);
  return place;
}

static bool is_row_major(const PlanTensor *tensor) {
  int64_t stride = 1;
  for (size_t i = tensor->shape.rank; i-- > 0; stride *= tensor->shape.dims[i])
    if (tensor->shape.dims[i] > 1 && tensor->strides[i] != stride) return false;
  return true;
}

// Copies the stored elements into row-major order.
static void gather_elements(const PlanTensor *tensor, const uint8_t *from, uint8_t *to) {
  size_t count = shape_count(&tensor->shape), size = dtype_info(tensor->stored)->size_bytes;
  if (!count || is_row_major(tensor)) {
    memcpy(to, from, count * size);
    return;
  }
  Arena *arena = arena_create();
  size_t last = tensor->shape.rank - 1, length = (size_t)tensor->shape.dims[last];
  size_t *places = arena_alloc(arena, length, sizeof *places);
  for (size_t i = 0; i < length; i++) places[i] = place_on_axis(tensor, last, i);
  for (size_t first = 0; first < count; first += length) {
    const uint8_t *row = from + plan_tensor_place(tensor, first) * size;
    for (size_t i = 0; i < length; i++, to += size)
      if (size == sizeof(uint32_t))  // The usual size gets a copy without a call.
        memcpy(to, row + places[i] * size, sizeof(uint32_t));
      else
        memcpy(to, row + places[i] * size, size);
  }
  arena_destroy(arena);
}

Error *plan_tensor_unpack(Arena *arena, const PlanTensor *tensor, const uint8_t *buffer,
                          DType dtype, Tensor *out_tensor) {
  size_t count = shape_count(&tensor->shape);
  void *data;
  Error *err = arena_alloc_large(arena, count * dtype_info(tensor->stored)->size_bytes, &data);
  if (err) return err;
  gather_elements(tensor, buffer + tensor->offset_bytes, data);
  // Narrowing in place is safe, since each element is read before anything is written over it.
  for (size_t i = 0; dtype != tensor->stored && i < count; i++) {
    double value = dtype_load_f64(tensor->stored, data, i);
    dtype_store_f64(dtype, data, i, value);
    // Narrowing would turn poison into a value that might be right.
    if (!dtype_info(dtype)->is_float && dtype_load_f64(dtype, data, i) != value)
      return error_new(ERROR_CRASH, "%s%s was not written, or holds %.0f, which is no %s",
                       tensor->name, shape_describe_index(arena, &tensor->shape, i), value,
                       dtype_info(dtype)->name);
  }
  *out_tensor = (Tensor){dtype, tensor->shape, data};
  return NULL;
}

void plan_tensor_pack(const PlanTensor *tensor, const Tensor *dense, uint8_t *buffer) {
  size_t size = dtype_info(tensor->stored)->size_bytes;
  uint8_t *to = buffer + tensor->offset_bytes;
  bool is_dense = is_row_major(tensor);
  for (size_t i = 0, count = shape_count(&tensor->shape); i < count; i++) {
    size_t place = is_dense ? i : plan_tensor_place(tensor, i);
    if (tensor->stored == tensor->dtype)
      memcpy(to + place * size, (const uint8_t *)dense->data + i * size, size);
    else
      dtype_store_f64(tensor->stored, to, place, dtype_load_f64(tensor->dtype, dense->data, i));
  }
}
