#include "tank/interpret/nest.h"

#include <string.h>
#include <sys/param.h>

#include "tank/base/simd.h"

Loops loops_over(const Shape *shape) {
  Loops loops = {.count = shape->rank};
  for (size_t i = 0; i < shape->rank; i++) {
    loops.sizes[i] = shape->dims[i];
    loops.is_parallel[i] = true;
  }
  return loops;
}

Error *nest_create(const Loops *loops, bool steps_inside, Nest *out_nest) {
  Nest nest = {loops, .result_count = 1, .step_count = 1};
  double point_count = 1;
  for (int turn = 0; turn < 2; turn++) {
    bool takes_parallel = steps_inside == (turn == 0);
    for (size_t loop = 0; loop < loops->count; loop++) {
      if (loops->is_parallel[loop] != takes_parallel || loops->sizes[loop] == 1) continue;
      nest.order[nest.depth++] = loop;
      *(takes_parallel ? &nest.result_count : &nest.step_count) *= (size_t)loops->sizes[loop];
      point_count *= (double)loops->sizes[loop];
    }
  }
  if (point_count > 0x1p60) return error_new(ERROR_INPUT, "its loops are too long");
  *out_nest = nest;
  return NULL;
}

static int64_t size_at(const Nest *nest, size_t level) {
  return nest->loops->sizes[nest->order[level]];
}

void run_place(Run *run, size_t first, size_t count) {
  const Nest *nest = run->nest;
  size_t depth = nest->depth;
  Row *row = run->rows;
  run->first = first;
  for (size_t level = depth; level--; first /= (size_t)size_at(nest, level))
    row->indices[level] = (int64_t)(first % (size_t)size_at(nest, level));
  for (size_t lane = 0;; row++) {
    size_t room = depth ? (size_t)(size_at(nest, depth - 1) - row->indices[depth - 1]) : 1;
    row->first_lane = lane;
    row->count = MIN(count - lane, room);
    if ((lane += row->count) == count) break;
    bool carries = true;
    for (size_t level = depth; level--;) {
      int64_t next = level == depth - 1 ? size_at(nest, level) : row->indices[level] + carries;
      carries = next == size_at(nest, level);
      row[1].indices[level] = carries ? 0 : next;
    }
  }
  run->count = count;
  run->scan_index = 0;
  run->row_count = (size_t)(row - run->rows) + 1;
}

int64_t run_offset(const Run *run, const Row *row, const Layout *layout) {
  int64_t offset = layout->offset + run->scan_index * layout->strides[run->scan_loop];
  for (size_t level = 0; level < run->nest->depth; level++)
    offset += row->indices[level] * layout->strides[run->nest->order[level]];
  return offset;
}

// How far apart the elements of a row lie.
static int64_t run_stride(const Run *run, const Layout *layout) {
  return run->nest->depth ? layout->strides[run->nest->order[run->nest->depth - 1]] : 0;
}

// Most layouts are plain: point p has the element at `offset + p / repeat % period * stride`. A run
// then takes its elements all at once, however short its rows are.
typedef struct {
  int64_t offset, stride;
  size_t repeat, period;
} PlainLayout;

static bool find_plain(const Run *run, const Layout *layout, PlainLayout *out_plain) {
  const Nest *nest = run->nest;
  PlainLayout plain = {layout->offset + run->scan_index * layout->strides[run->scan_loop], 0, 1, 1};
  bool wraps = false;
  for (size_t level = nest->depth; level--;) {
    int64_t stride = layout->strides[nest->order[level]];
    plain.stride = plain.stride ?: stride;
    if (!plain.stride)
      plain.repeat *= (size_t)size_at(nest, level);
    else if (!stride)
      wraps = true;
    else if (!wraps && stride == plain.stride * (int64_t)plain.period)
      plain.period *= (size_t)size_at(nest, level);
    else
      return false;
  }
  *out_plain = plain;
  return true;
}

// Without `data`, each element is its own offset.
SIMD_FUNCTION static void read_row(DType dtype, const void *data, int64_t offset, int64_t stride,
                                   size_t count, Word *words) {
  typedef int32_t __attribute__((aligned(1))) UnalignedInt32;
  if (!data) {
    SIMD_FOR(i, count) words[i].i = offset + (int64_t)i * stride;
  } else if (dtype_info(dtype)->is_float) {
    dtype_load_run(dtype, data, offset, stride, count, &words->f);
  } else if (dtype == DTYPE_I32 && stride == 1) {
    SIMD_FOR(i, count) words[i].i = ((const UnalignedInt32 *)data + offset)[i];
  } else if (stride == 0) {
    int64_t value = dtype_load_i64(dtype, data, (size_t)offset);
    SIMD_FOR(i, count) words[i].i = value;
  } else if (dtype == DTYPE_BOOL) {
    for (size_t i = 0; i < count; i++)
      words[i].i = ((const uint8_t *)data)[offset + (int64_t)i * stride] != 0;
  } else if (dtype_info(dtype)->size_bytes == 1) {
    for (size_t i = 0; i < count; i++)
      words[i].i = ((const uint8_t *)data)[offset + (int64_t)i * stride];
  } else {
    for (size_t i = 0; i < count; i++)
      words[i].i = dtype_load_i64(dtype, data, (size_t)(offset + (int64_t)i * stride));
  }
}

SIMD_FUNCTION static void repeat_elements(const Run *run, size_t repeat, const Word *elements,
                                          Word *words) {
  for (size_t lane = 0, end = repeat - run->first % repeat; lane < run->count;
       lane = end, end += repeat) {
    int64_t element = elements++->i;
    SIMD_FOR(i, MIN(end, run->count) - lane) words[lane + i].i = element;
  }
}

static void read_plain(const Run *run, DType dtype, const void *data, const PlainLayout *plain,
                       Word *words) {
  Word buffer[MAX_LANES], *elements = plain->repeat > 1 ? buffer : words;
  size_t first = run->first / plain->repeat, start = first % plain->period;
  size_t count = (run->first + run->count - 1) / plain->repeat + 1 - first;
  size_t distinct = MIN(count, plain->period), head = MIN(distinct, plain->period - start);
  read_row(dtype, data, plain->offset + (int64_t)start * plain->stride, plain->stride, head,
           elements);
  read_row(dtype, data, plain->offset, plain->stride, distinct - head, elements + head);
  for (size_t done = distinct; done < count; done *= 2)
    memcpy(elements + done, elements, MIN(done, count - done) * sizeof *elements);
  if (plain->repeat > 1) repeat_elements(run, plain->repeat, elements, words);
}

void run_read(const Run *run, DType dtype, const void *data, const Layout *layout,
              Word *out_words) {
  PlainLayout plain;
  if (find_plain(run, layout, &plain))
    read_plain(run, dtype, data, &plain, out_words);
  else
    for (const Row *row = run->rows; row < run->rows + run->row_count; row++)
      read_row(dtype, data, run_offset(run, row, layout), run_stride(run, layout), row->count,
               out_words + row->first_lane);
  scalar_narrow(dtype, out_words, run->count);
}

void run_find_indices(const Run *run, size_t loop, Word *out_indices) {
  Layout layout = {0};
  layout.strides[loop] = 1;
  run_read(run, DTYPE_I64, NULL, &layout, out_indices);
}

SIMD_FUNCTION static void write_row(DType dtype, void *data, int64_t offset, int64_t stride,
                                    const Word *words, size_t count) {
  if (dtype == DTYPE_F32 && stride == 1) {
    float *floats = (float *)data + offset;
    SIMD_FOR(i, count) floats[i] = (float)words[i].f;
  } else if (dtype == DTYPE_I32 && stride == 1) {
    int32_t *integers = (int32_t *)data + offset;
    SIMD_FOR(i, count) integers[i] = (int32_t)words[i].i;
  } else if (dtype_info(dtype)->size_bytes == sizeof(Word) && stride == 1) {
    memcpy((Word *)data + offset, words, count * sizeof(Word));
  } else if (dtype == DTYPE_BOOL) {
    for (size_t i = 0; i < count; i++)
      ((uint8_t *)data)[offset + (int64_t)i * stride] = words[i].i != 0;
  } else if (dtype_info(dtype)->is_float) {
    for (size_t i = 0; i < count; i++)
      dtype_store_f64(dtype, data, (size_t)(offset + (int64_t)i * stride), words[i].f);
  } else {
    for (size_t i = 0; i < count; i++)
      dtype_store_i64(dtype, data, (size_t)(offset + (int64_t)i * stride), words[i].i);
  }
}

void run_write(const Run *run, DType dtype, void *data, const Layout *layout, const Word *words) {
  PlainLayout plain;
  if (find_plain(run, layout, &plain) && plain.repeat == 1 &&
      run->first % plain.period + run->count <= plain.period)
    write_row(dtype, data, run_offset(run, run->rows, layout), plain.stride, words, run->count);
  else
    for (const Row *row = run->rows; row < run->rows + run->row_count; row++)
      write_row(dtype, data, run_offset(run, row, layout), run_stride(run, layout),
                words + row->first_lane, row->count);
}
