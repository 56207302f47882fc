#include "tank/interpret/machine.h"

#include <string.h>
#include <sys/param.h>

#include "tank/base/simd.h"
#include "tank/interpret/interval.h"
#include "tank/os/parallel.h"

enum { MAX_PARTS = 16, INSTRUCTIONS_PER_PART = 200000 };

// An instruction on fewer lanes than this takes about as long as one on this many.
enum { LEAST_WORK = 16 };

// Lanes whose loop has ended wait for the others. After this many steps in which fewer than one
// lane in SPARSE_RATIO is at work, the run is split instead.
enum { MAX_SPARSE_STEPS = 32, SPARSE_RATIO = 8 };

// The most instructions on elements in one nest, which take about ten seconds. IR that needs more
// is usually meant to be rewritten by a compiler first, like torch-mlir's loop over all ids for
// each bag.
#define MAX_WORK 1e10

static const char too_long[] = "it takes more than 10^10 steps";
static const char undefined[] = "it reads outside a tensor, or divides an integer by zero";

// These two are not errors in the IR. `diverged` makes run_points retry with fewer lanes, and
// `undecided` makes the point's results unbounded.
static const char diverged[] = "its lanes take different branches";
static const char undecided[] = "rounding decides one of its branches";

typedef struct {
  Lanes lanes;
  bool *poison;  // Counts only if `has_poison`.
  bool has_poison;
} Value;

// One thread's state.
typedef struct {
  const Machine *machine;
  Value *values;  // By register.
  Run run;
  uint64_t work, max_work;

  // The terms so far of the reduction that is being taken.
  double *terms;
  size_t term_count;
  Sum sum;
} Worker;

static bool has_intervals(const Worker *worker) {
  return worker->machine->arithmetic.precision == PRECISION_INTERVAL;
}

// ---- Poison

static bool is_poison(const Value *value, size_t lane) {
  return value->has_poison && value->poison[lane];
}

static void add_poison(Value *value, size_t count, size_t lane) {
  if (!value->has_poison) memset(value->poison, 0, count);
  value->has_poison = value->poison[lane] = true;
}

static void spread_poison(const Value *from, size_t count, Value *to) {
  for (size_t i = 0; from->has_poison && i < count; i++)
    if (from->poison[i]) add_poison(to, count, i);
}

// ---- Instructions with a result

static void apply(const Worker *worker, const Instruction *at, Value *result) {
  const Operation *operation = &at->operation;
  size_t count = worker->run.count;
  const Value *a = &worker->values[at->a], *b = &worker->values[at->b], *c = &worker->values[at->c];
  Lanes second = b->lanes;
  Word divisors[MAX_LANES];
  if (operation->op->monotonicity == MONOTONICITY_DIVISION) {
    second.low = divisors;
    for (size_t i = 0; i < count; i++) {
      bool is_known = lane_is_known(&b->lanes, i);
      divisors[i].i = b->lanes.low[i].i ? b->lanes.low[i].i : 1;
      if (!b->lanes.low[i].i && is_known) add_poison(result, count, i);
    }
  }
  if (has_intervals(worker)) {
    interval_apply(operation, (const Lanes *[]){&a->lanes, &second, &c->lanes}, count,
                   &result->lanes);
  } else {
    Word *words = result->lanes.low;
    operation->op->run(a->lanes.low, second.low, c->lanes.low, count, &operation->form, words);
    if (operation->builtin)
      builtin_perturb(operation->builtin, worker->machine->arithmetic.seed, a->lanes.low,
                      second.low, count, words);
    rounding_apply(&worker->machine->arithmetic, operation, a->lanes.low, count, words);
  }
  spread_poison(a, count, result);
  spread_poison(b, count, result);
  spread_poison(c, count, result);
}

SIMD_FUNCTION static void choose(const Worker *worker, const Instruction *at, Value *result) {
  size_t count = worker->run.count;
  const Value *a = &worker->values[at->a], *b = &worker->values[at->b], *c = &worker->values[at->c];
  if (a->lanes.is_interval || b->lanes.is_interval || c->lanes.is_interval) {
    interval_select(at->operation.form.to, (const Lanes *[]){&a->lanes, &b->lanes, &c->lanes},
                    count, &result->lanes);
  } else {
    const Word *conditions = a->lanes.low, *if_true = b->lanes.low, *if_false = c->lanes.low;
    Word *chosen = result->lanes.low;
    SIMD_FOR(i, count)
    chosen[i].i = (conditions[i].i & if_true[i].i) | (~conditions[i].i & if_false[i].i);
  }
  spread_poison(a, count, result);
  for (size_t i = 0; (b->has_poison || c->has_poison) && i < count; i++) {
    if (!lane_is_known(&a->lanes, i) && (is_poison(b, i) || is_poison(c, i)))
      interval_set_unbounded(&result->lanes, count, i, at->operation.form.to);
    else if (is_poison(a->lanes.low[i].i ? b : c, i))
      add_poison(result, count, i);
  }
}

static void move(const Value *from, size_t count, Value *to) {
  memcpy(to->lanes.low, from->lanes.low, count * sizeof(Word));
  if (from->lanes.is_interval) memcpy(to->lanes.high, from->lanes.high, count * sizeof(Word));
  to->lanes.is_interval = from->lanes.is_interval;
  spread_poison(from, count, to);
}

static void read_lanes(const Worker *worker, const Instruction *at, Lanes *result) {
  const Run *run = &worker->run;
  const Array *array = at->array;
  run_read(run, array->tensor.dtype, array->tensor.data, &at->layout, result->low);
  if (!has_intervals(worker)) return;
  if (array->high) run_read(run, array->tensor.dtype, array->high, &at->layout, result->high);
  result->is_interval =
      array->high && memcmp(result->low, result->high, run->count * sizeof(Word)) != 0;
  interval_admit_flushing(result, run->count, at->operation.form.to);
}

// Each lane's row-major offset in the array, or -1 where an index lies outside it.
SIMD_FUNCTION static void find_offsets(const Worker *worker, const Instruction *at,
                                       int64_t *out_offsets) {
  const Shape *shape = &at->array->tensor.shape;
  size_t count = worker->run.count;
  SIMD_FOR(lane, count) out_offsets[lane] = 0;
  for (size_t i = 0; i < shape->rank; i++) {
    const Value *index = &worker->values[at->indices[i]];
    const Word *positions = index->lanes.low;
    uint64_t size = (uint64_t)shape->dims[i];
    SIMD_FOR(lane, count) {
      uint64_t position = (uint64_t)positions[lane].i,
               offset = (uint64_t)out_offsets[lane] * size + position;
      out_offsets[lane] = position < size && out_offsets[lane] >= 0 ? (int64_t)offset : -1;
    }
    for (size_t lane = 0; index->has_poison && lane < count; lane++)
      if (index->poison[lane]) out_offsets[lane] = -1;
  }
}

// A negative offset gives zero.
static void gather(DType dtype, const void *data, const int64_t *offsets, size_t count,
                   Word *out_words) {
#define GATHER(field, element) \
  for (size_t i = 0; i < count; i++) out_words[i].field = offsets[i] < 0 ? 0 : (element)
  if (dtype == DTYPE_F32)
    GATHER(f, ((const float *)data)[offsets[i]]);
  else if (dtype == DTYPE_I32)
    GATHER(i, ((const int32_t *)data)[offsets[i]]);
  else if (dtype_info(dtype)->size_bytes == sizeof(Word))
    GATHER(i, ((const Word *)data)[offsets[i]].i);
  else if (dtype_info(dtype)->is_float)
    GATHER(f, dtype_load_f64(dtype, data, (size_t)offsets[i]));
  else
    GATHER(i, dtype_load_i64(dtype, data, (size_t)offsets[i]));
#undef GATHER
  scalar_narrow(dtype, out_words, count);
}

static bool has_known_indices(const Worker *worker, const Instruction *at, size_t lane) {
  for (size_t i = 0; i < at->array->tensor.shape.rank; i++)
    if (!lane_is_known(&worker->values[at->indices[i]].lanes, lane)) return false;
  return true;
}

static void load(const Worker *worker, const Instruction *at, Value *result) {
  const Tensor *tensor = &at->array->tensor;
  size_t count = worker->run.count;
  Lanes *lanes = &result->lanes;
  int64_t offsets[MAX_LANES];
  find_offsets(worker, at, offsets);
  gather(tensor->dtype, tensor->data, offsets, count, lanes->low);
  lanes->is_interval = has_intervals(worker);
  if (lanes->is_interval)
    gather(tensor->dtype, at->array->high ?: tensor->data, offsets, count, lanes->high);
  for (size_t lane = 0; lane < count; lane++) {
    if (lanes->is_interval && !has_known_indices(worker, at, lane))
      interval_set_unbounded(lanes, count, lane, tensor->dtype);
    else if (offsets[lane] < 0)
      add_poison(result, count, lane);
  }
  if (!lanes->is_interval) return;
  lanes->is_interval = memcmp(lanes->low, lanes->high, count * sizeof(Word)) != 0;
  interval_admit_flushing(lanes, count, at->operation.form.to);
}

static void read_dim(const Worker *worker, const Instruction *at, Value *result) {
  const Shape *shape = &at->array->tensor.shape;
  for (size_t i = 0; i < worker->run.count; i++) {
    uint64_t dim = (uint64_t)worker->values[at->a].lanes.low[i].i;
    result->lanes.low[i].i = dim < shape->rank ? shape->dims[dim] : 0;
    if (dim >= shape->rank) add_poison(result, worker->run.count, i);
  }
}

// ---- Storing

static void write_lanes(const Worker *worker, const Instruction *at, const Lanes *lanes) {
  const Array *array = at->array;
  run_write(&worker->run, array->tensor.dtype, array_elements(array), &at->layout, lanes->low);
  if (array->high)
    run_write(&worker->run, array->tensor.dtype, (void *)array->high, &at->layout,
              lanes_high(lanes));
}

// Folds the terms in halves, so that the operation's own loop does the work.
static double fold(const Operation *operation, double start, double *terms, size_t count) {
  Word *words = (Word *)terms;
  words[count++].f = start;
  for (; count > 1; count -= count / 2)
    operation->op->run(words, words + count - count / 2, words, count / 2, &operation->form, words);
  return words->f;
}

static void finish_reduction(Worker *worker, const Instruction *at, size_t offset) {
  const Array *array = at->array;
  DType dtype = at->operation.form.to;
  if (has_intervals(worker)) {
    double *low = (double *)array_elements(array) + offset, *high = (double *)array->high + offset;
    sum_add_terms(&worker->sum, low, high, 1);
    sum_bound(&worker->sum, dtype, low, high);
  } else {
    double start = tensor_f64(&array->tensor, offset);
    double sum = at->operation.op->accuracy == ACCURACY_EXACT
                     ? fold(&at->operation, start, worker->terms, worker->term_count)
                     : rounding_sum(&worker->machine->arithmetic, dtype, start, worker->terms,
                                    worker->term_count);
    dtype_store_f64(array->tensor.dtype, array_elements(array), offset, sum);
  }
  worker->sum = (Sum){0};
  worker->term_count = 0;
}

// All the terms of one reduction come one after another, and no row holds those of two.
static void add_terms(Worker *worker, const Instruction *at, const Lanes *lanes) {
  const Run *run = &worker->run;
  for (const Row *row = run->rows; row < run->rows + run->row_count; row++) {
    const double *lows = &lanes->low[row->first_lane].f;
    if (has_intervals(worker))
      sum_add_terms(&worker->sum, lows, &lanes_high(lanes)[row->first_lane].f, row->count);
    else
      memcpy(worker->terms + worker->term_count, lows, row->count * sizeof *lows);
    worker->term_count += row->count;
    if (worker->term_count == run->nest->step_count)
      finish_reduction(worker, at, (size_t)run_offset(run, row, &at->layout));
  }
}

// Stores "any value" as each result of a point whose branches could not be followed.
static void store_unknown(Worker *worker) {
  const Machine *machine = worker->machine;
  do {
    for (const Instruction *at = machine->instructions;
         at < machine->instructions + machine->instruction_count; at++) {
      Lanes unknown = {&(Word){0}, &(Word){0}};
      interval_set_unbounded(&unknown, 1, 0, at->operation.form.to);
      if (at->code == CODE_WRITE) write_lanes(worker, at, &unknown);
      if (at->code == CODE_REDUCE) add_terms(worker, at, &unknown);
    }
  } while (++worker->run.scan_index < machine->scan_length);
}

// ---- Running

static const char *check_branch(const Value *condition, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!lane_is_known(&condition->lanes, i)) return count > 1 ? diverged : undecided;
    if (condition->lanes.low[i].i != condition->lanes.low[0].i) return diverged;
  }
  return NULL;
}

// Counts the lanes in which a loop goes on.
static const char *count_active(const Value *condition, size_t count, size_t *out_active) {
  *out_active = 0;
  for (size_t i = 0; i < count; i++) {
    if (!lane_is_known(&condition->lanes, i)) return count > 1 ? diverged : undecided;
    *out_active += condition->lanes.low[i].i != 0;
  }
  return NULL;
}

static bool fails_assertion(const Value *condition, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!condition->lanes.low[i].i && lane_is_known(&condition->lanes, i)) return true;
  return false;
}

// Gives the fault, or NULL.
static const char *run_instructions(Worker *worker) {
  const Machine *machine = worker->machine;
  size_t count = worker->run.count, active, sparse_steps = 0;
  for (size_t next = 0; next < machine->instruction_count;) {
    const Instruction *at = &machine->instructions[next++];
    if ((worker->work += MAX(count, LEAST_WORK)) > worker->max_work) return too_long;
    const Value *a = &worker->values[at->a];
    Value *result = &worker->values[at->result];
    if (at->code == CODE_MOVE && result == a) continue;
    if (at->code >= CODE_JUMP_UNLESS && a->has_poison) return undefined;
    result->has_poison = result->lanes.is_interval = false;
    const char *fault;
    switch (at->code) {
      case CODE_APPLY: apply(worker, at, result); break;
      case CODE_SELECT: choose(worker, at, result); break;
      case CODE_MOVE: move(a, count, result); break;
      case CODE_INDEX: run_find_indices(&worker->run, at->target, result->lanes.low); break;
      case CODE_READ: read_lanes(worker, at, &result->lanes); break;
      case CODE_LOAD: load(worker, at, result); break;
      case CODE_DIM: read_dim(worker, at, result); break;
      case CODE_JUMP_UNLESS:
        if ((fault = check_branch(a, count))) return fault;
        if (!a->lanes.low[0].i) next = at->target;
        break;
      case CODE_JUMP_IF_NONE:
        if ((fault = count_active(a, count, &active))) return fault;
        if (!active)
          next = at->target;
        else if (active * SPARSE_RATIO < count && count > LEAST_WORK &&
                 ++sparse_steps > MAX_SPARSE_STEPS)
          return diverged;
        break;
      case CODE_SCAN_NEXT:
        if (++worker->run.scan_index < machine->scan_length) next = at->target;
        break;
      case CODE_ASSERT:
        if (fails_assertion(a, count)) return at->message;
        break;
      case CODE_WRITE: write_lanes(worker, at, &a->lanes); break;
      case CODE_REDUCE: add_terms(worker, at, &a->lanes); break;
    }
  }
  return NULL;
}

// A run that diverges can be done again in halves. It has stored nothing yet, unless it is a scan,
// which never reads what it stores.
static const char *run_points(Worker *worker, size_t first, size_t count) {
  run_place(&worker->run, first, count);
  const char *fault = run_instructions(worker);
  if (fault == undecided) store_unknown(worker);
  if (fault != diverged) return fault == undecided ? NULL : fault;
  fault = run_points(worker, first, count / 2);
  return fault ? fault : run_points(worker, first + count / 2, count - count / 2);
}

// The nest, in parts that each compute some of its results.
typedef struct {
  const Machine *machine;
  Nest nest;
  bool reduces;
  size_t part_count;
  _Atomic uint64_t work;
} Job;

// Aligned, so that no vector lies across two cache lines.
static Word *alloc_lanes(Arena *arena, size_t count) {
  enum { LINE_BYTES = 64 };
  uint8_t *bytes = arena_alloc(arena, count + LINE_BYTES / sizeof(Word), sizeof(Word));
  return (Word *)(bytes + -(uintptr_t)bytes % LINE_BYTES);
}

static Error *worker_create(Arena *arena, const Job *job, size_t width, Worker *out_worker) {
  const Machine *machine = job->machine;
  Worker worker = {
      machine,
      arena_alloc(arena, machine->register_count, sizeof(Value)),
      {&job->nest, .rows = arena_alloc(arena, width, sizeof(Row)), machine->scan_loop}};
  for (size_t i = 0; i < machine->register_count; i++) {
    Word *words = alloc_lanes(arena, width * (has_intervals(&worker) ? 2 : 1));
    for (size_t lane = 0; lane < width; lane++) words[lane] = machine->registers[i];
    worker.values[i] = (Value){{words, words + width}, arena_alloc(arena, width, sizeof(bool))};
  }
  worker.max_work = (uint64_t)MAX_WORK / job->part_count;
  *out_worker = worker;
  if (!job->reduces || has_intervals(&worker)) return NULL;
  return arena_alloc_large(arena, (job->nest.step_count + 1) * sizeof(double),
                           (void **)&out_worker->terms);
}

static Error *run_part(void *context, size_t part) {
  Job *job = context;
  size_t results = job->nest.result_count, steps = job->nest.step_count;
  size_t share = (results + job->part_count - 1) / job->part_count,
         scale = job->reduces ? steps : 1;
  size_t begin = MIN(part * share, results) * scale, end = MIN((part + 1) * share, results) * scale;
  Arena *arena = arena_create();
  Worker worker;
  Error *err = worker_create(arena, job, MIN(end - begin, MAX_LANES), &worker);
  const char *fault = NULL;
  for (size_t first = begin; !err && !fault && first < end; first += MAX_LANES)
    for (size_t step = 0; !fault && step < steps / scale; step++)
      fault = run_points(&worker, step * results + first, MIN(end - first, MAX_LANES));
  job->work += worker.work;
  arena_destroy(arena);
  return fault ? error_new(fault == too_long ? ERROR_UNSUPPORTED : ERROR_INPUT, "%s", fault) : err;
}

Error *machine_run(const Machine *machine, const Loops *loops) {
  size_t length = machine->instruction_count;
  Job job = {machine, .reduces = length && machine->instructions[length - 1].code == CODE_REDUCE};
  Error *err = nest_create(loops, job.reduces, &job.nest);
  double points = (double)job.nest.result_count * (double)job.nest.step_count *
                  (double)MAX(machine->scan_length, 1);
  if (err || points == 0) return err;
  if (points * (double)length > MAX_WORK) return error_new(ERROR_UNSUPPORTED, "%s", too_long);
  job.part_count = (size_t)fmin(1 + points * (double)length / INSTRUCTIONS_PER_PART, MAX_PARTS);
  job.part_count = MIN(job.part_count, job.nest.result_count);
  err = parallel_try(job.part_count > 1 ? parallel_thread_count() : 1, job.part_count, run_part,
                     &job);
  if (machine->arithmetic.work) *machine->arithmetic.work += (double)job.work;
  return err;
}
