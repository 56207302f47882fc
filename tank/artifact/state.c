#include "tank/artifact/state.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tank/artifact/compare.h"
#include "tank/artifact/constraint.h"

// ---- Corners

Error *corner_check(const Tensor *corner, const Port *port) {
  bool fits = corner->dtype == port->dtype && corner->shape.rank == port->shape.rank;
  for (size_t i = 0; fits && i < port->shape.rank; i++)
    fits = corner->shape.dims[i] <= port->shape.dims[i];
  if (fits) return NULL;
  Arena *arena = arena_create();
  Error *err = error_new(ERROR_INPUT, "%s is %s, but the model carries %s", port->name,
                         shape_describe(arena, &corner->shape, corner->dtype),
                         shape_describe(arena, &port->shape, port->dtype));
  arena_destroy(arena);
  return err;
}

// A scalar has no axis to cut, so it keeps its element.
Tensor corner_of_zeros(const Port *port) {
  static const max_align_t zero;
  return (Tensor){port->dtype, {port->shape.rank}, &zero};
}

static size_t row_length(const Shape *shape) {
  return shape->rank ? (size_t)shape->dims[shape->rank - 1] : 1;
}

// Moves `index` on to the next row of `shape`.
static void next_row(const Shape *shape, int64_t *index) {
  for (size_t axis = MAX(shape->rank, 1) - 1; axis-- > 0;) {
    if (++index[axis] < shape->dims[axis]) return;
    index[axis] = 0;
  }
}

static size_t row_start(const Shape *shape, const int64_t *index) {
  size_t start = 0;
  for (size_t axis = 0; axis < shape->rank; axis++)
    start = start * (size_t)shape->dims[axis] + (size_t)index[axis];
  return start;
}

static Error *copy_resized(Arena *arena, const Tensor *from, const Shape *shape,
                           Tensor *out_tensor) {
  Tensor to = {from->dtype, *shape};
  Shape shared = *shape;
  for (size_t i = 0; i < shared.rank; i++)
    shared.dims[i] = MIN(shape->dims[i], from->shape.dims[i]);
  uint8_t *data;
  Error *err = tensor_alloc(arena, &to, (void **)&data);
  if (err) return err;
  size_t size = dtype_info(to.dtype)->size_bytes, length = row_length(&shared);
  int64_t index[MAX_RANK] = {0};
  for (size_t left = shape_count(&shared); left; left -= length, next_row(&shared, index))
    memcpy(data + row_start(shape, index) * size,
           (const uint8_t *)from->data + row_start(&from->shape, index) * size, length * size);
  *out_tensor = to;
  return NULL;
}

Error *corner_resize(Arena *arena, const Tensor *corner, const Shape *shape, Tensor *out_tensor) {
  if (!shape_equal(&corner->shape, shape)) return copy_resized(arena, corner, shape, out_tensor);
  *out_tensor = *corner;
  return NULL;
}

// How many elements are left of the row at `first` without the zeros at its end.
static size_t used_length(const Tensor *tensor, size_t first, size_t length) {
  size_t size = dtype_info(tensor->dtype)->size_bytes;
  const uint8_t *row = (const uint8_t *)tensor->data + first * size;
  if (!*row && memcmp(row, row + 1, length * size - 1) == 0) return 0;
  while (length && tensor_f64(tensor, first + length - 1) == 0) length--;
  return length;
}

Error *corner_cut(Arena *arena, const Tensor *tensor, Tensor *out_corner) {
  const Shape *shape = &tensor->shape;
  Shape used = {shape->rank};
  int64_t index[MAX_RANK] = {0};
  for (size_t first = 0, count = shape_count(shape), length = row_length(shape); first < count;
       first += length, next_row(shape, index)) {
    int64_t end = (int64_t)used_length(tensor, first, length);
    for (size_t axis = 0; end && axis < used.rank; axis++)
      used.dims[axis] = MAX(used.dims[axis], axis + 1 < used.rank ? index[axis] + 1 : end);
  }
  return copy_resized(arena, tensor, &used, out_corner);
}

// The two parts are compared apart, since the zeros of a large cache would dilute the RMS error.
Error *corner_align(Arena *arena, Tensor *got, Tensor *golden, Tolerance *tolerance) {
  if (got->dtype != golden->dtype || got->shape.rank != golden->shape.rank ||
      shape_equal(&got->shape, &golden->shape))
    return NULL;
  Tensor inside, cleared;
  Tolerance plain = {tolerance->atol, tolerance->rtol, .is_widened = tolerance->is_widened};
  Error *err = corner_resize(arena, got, &golden->shape, &inside)
                   ?: corner_resize(arena, &inside, &got->shape, &cleared);
  if (err) return err;
  if (compare_tensors(got, &cleared, plain).matches) {
    *got = inside;
  } else {
    *golden = cleared;
    *tolerance = plain;
  }
  return NULL;
}

// ---- Cases

const Carry *carry_of_input(const Artifact *artifact, size_t input) {
  for (size_t i = 0; i < artifact->carry_count; i++)
    if (artifact->carries[i].input == input) return &artifact->carries[i];
  return NULL;
}

const Carry *carry_of_output(const Artifact *artifact, size_t output) {
  for (size_t i = 0; i < artifact->carry_count; i++)
    if (artifact->carries[i].output == output) return &artifact->carries[i];
  return NULL;
}

bool state_is_compared(const Artifact *artifact, const Case *item, size_t step, size_t output) {
  return step + 1 == case_step_count(item) || !carry_of_output(artifact, output);
}

bool state_input_is_stored(const Artifact *artifact, const Case *item, size_t step, size_t input) {
  return !carry_of_input(artifact, input) ||
         (step == 0 && shape_count(&case_step(item, 0)->inputs[input].shape));
}

Error *step_wrap(const Case *item, size_t step, Error *err) {
  return item->step_count ? error_wrap(err, "step %zu", step) : err;
}

static Error *trim(Arena *arena, const Port *port, bool is_kept, Tensor *tensor) {
  if (is_kept && tensor->data)
    return corner_check(tensor, port) ?: corner_cut(arena, tensor, tensor);
  *tensor = corner_of_zeros(port);
  return NULL;
}

// A golden with open elements is not cut, since their ranges are positions in its present shape.
static Error *trim_step(Arena *arena, const Artifact *artifact, bool is_first, bool is_last,
                        Case *step) {
  size_t count = step->goldens ? artifact->output_count : 0;
  Tensor *inputs = arena_copy(arena, step->inputs, artifact->input_count, sizeof *inputs);
  Tensor *goldens = count ? arena_copy(arena, step->goldens, count, sizeof *goldens) : NULL;
  Tolerance *tolerances =
      count ? arena_copy(arena, step->tolerances, count, sizeof *tolerances) : NULL;
  *step = (Case){step->name, inputs, goldens, tolerances};
  Error *err = NULL;
  for (const Carry *carry = artifact->carries;
       !err && carry < artifact->carries + artifact->carry_count; carry++) {
    err = trim(arena, &artifact->inputs[carry->input], is_first, &inputs[carry->input]);
    if (err || !count) continue;
    if (!is_last) tolerances[carry->output] = (Tolerance){0};
    if (!tolerances[carry->output].open_range_count)
      err = trim(arena, &artifact->outputs[carry->output], is_last, &goldens[carry->output]);
  }
  return err;
}

Error *state_trim_case(Arena *arena, const Artifact *artifact, Case *item) {
  if (!artifact->carry_count) return NULL;
  size_t count = case_step_count(item);
  Case *steps = item;
  if (item->step_count) item->steps = steps = arena_copy(arena, item->steps, count, sizeof *steps);
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++)
    err = trim_step(arena, artifact, i == 0, i + 1 == count, &steps[i]);
  return err;
}

// Empty caches share one block of zeros. Otherwise each would take as much memory as a full one.
Error *state_whole_inputs(Arena *arena, const Artifact *artifact, const Tensor *inputs,
                          const Tensor *previous, Tensor **out_inputs) {
  Tensor *whole = *out_inputs = arena_copy(arena, inputs, artifact->input_count, sizeof *whole);
  const Tensor *zeros = NULL;
  Error *err = NULL;
  for (const Carry *carry = artifact->carries;
       !err && carry < artifact->carries + artifact->carry_count; carry++) {
    const Tensor *corner = previous ? &previous[carry->output] : &inputs[carry->input];
    Tensor *input = &whole[carry->input];
    *input = (Tensor){corner->dtype, artifact->inputs[carry->input].shape};
    bool is_empty = shape_count(&corner->shape) == 0;
    if (is_empty && zeros && tensor_size_bytes(input) <= tensor_size_bytes(zeros)) {
      input->data = zeros->data;
    } else {
      err = corner_resize(arena, corner, &artifact->inputs[carry->input].shape, input);
      if (is_empty) zeros = input;
    }
  }
  return err;
}

// ---- Checking

static size_t count_dynamic(const Shape *shape) {
  size_t count = 0;
  for (size_t i = 0; i < shape->rank; i++) count += shape->dims[i] == DIM_DYNAMIC;
  return count;
}

static Error *check_carry(Arena *arena, const Artifact *artifact, const Carry *carry) {
  const Port *from = &artifact->outputs[carry->output], *to = &artifact->inputs[carry->input];
  if (carry_of_output(artifact, carry->output) != carry)
    return error_new(ERROR_INPUT, "%s is carried into two inputs", from->name);
  if (carry_of_input(artifact, carry->input) != carry)
    return error_new(ERROR_INPUT, "two outputs are carried into %s", to->name);
  if (from->dtype == to->dtype && shape_equal(&from->shape, &to->shape) &&
      !count_dynamic(&to->shape))
    return NULL;
  return error_new(ERROR_INPUT,
                   "%s is %s and %s is %s, but a carried tensor keeps one dtype and static shape",
                   from->name, shape_describe(arena, &from->shape, from->dtype), to->name,
                   shape_describe(arena, &to->shape, to->dtype));
}

// Whether the port is of integers, with at most one size that is dynamic and all others 1.
static bool is_row_of_integers(const Port *port) {
  bool is_row = !dtype_info(port->dtype)->is_float && count_dynamic(&port->shape) <= 1;
  for (size_t i = 0; is_row && i < port->shape.rank; i++)
    is_row = port->shape.dims[i] == DIM_DYNAMIC || port->shape.dims[i] == 1;
  return is_row;
}

static Error *check_decoder(const Artifact *artifact, const Decoder *decoder) {
  const Port *tokens = &artifact->inputs[decoder->tokens],
             *position = &artifact->inputs[decoder->position],
             *logits = &artifact->outputs[decoder->logits];
  if (!is_row_of_integers(tokens))
    return error_new(ERROR_INPUT, "%s must be one integer, or one row of any length", tokens->name);
  if (!is_row_of_integers(position) || position == tokens)
    return error_new(ERROR_INPUT, "%s must be one integer, or one for each token", position->name);
  if (!dtype_info(logits->dtype)->is_float || !logits->shape.rank ||
      carry_of_output(artifact, decoder->logits))
    return error_new(ERROR_INPUT, "%s must be rows of floats, and not carried", logits->name);
  if (decoder->capacity < 1 || decoder->capacity > INT32_MAX)
    return error_new(ERROR_INPUT, "its capacity must be from 1 to %d tokens", INT32_MAX);
  for (size_t i = 0; i < artifact->input_count; i++) {
    bool is_fed = i == decoder->tokens || i == decoder->position;
    if (is_fed == (carry_of_input(artifact, i) != NULL))
      return error_new(ERROR_INPUT, "%s must %sbe carried", artifact->inputs[i].name,
                       is_fed ? "not " : "");
  }
  return NULL;
}

Error *state_check(const Artifact *artifact) {
  Arena *arena = arena_create();
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->carry_count; i++)
    err = check_carry(arena, artifact, &artifact->carries[i]);
  if (!err && artifact->decoder)
    err = error_wrap(check_decoder(artifact, artifact->decoder), "the decoder");
  arena_destroy(arena);
  return err;
}

static Error *check_capacity(const Decoder *decoder, const Tensor *inputs) {
  const Tensor *position = &inputs[decoder->position];
  int64_t count = (int64_t)shape_count(&inputs[decoder->tokens].shape);
  int64_t first = shape_count(&position->shape) ? tensor_i64(position, 0) : 0;
  if (first >= 0 && first <= decoder->capacity - count) return NULL;
  return error_new(ERROR_INPUT,
                   "%" PRId64 " tokens from position %" PRId64
                   " do not fit the cache, which holds %" PRId64,
                   count, first, decoder->capacity);
}

// A later step's carried inputs are not known yet, so the first step's are checked in their place.
Error *state_check_inputs(const Artifact *artifact, const Case *item) {
  const Tensor *first = case_step(item, 0)->inputs;
  Arena *arena = arena_create();
  Tensor *inputs = NULL;
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->input_count; i++)
    if (carry_of_input(artifact, i)) err = corner_check(&first[i], &artifact->inputs[i]);
  if (!err) err = state_whole_inputs(arena, artifact, first, NULL, &inputs);
  for (size_t step = 0; !err && step < case_step_count(item); step++) {
    for (size_t i = 0; i < artifact->input_count; i++)
      if (!carry_of_input(artifact, i)) inputs[i] = case_step(item, step)->inputs[i];
    err = constraints_check(artifact, inputs, artifact->input_count);
    if (!err && artifact->decoder) err = check_capacity(artifact->decoder, inputs);
    err = step_wrap(item, step, err);
  }
  arena_destroy(arena);
  return err;
}
