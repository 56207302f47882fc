// Evaluates the live nodes in order. A result's cells are freed once the last node that reads them,
// directly or through views, has run.
#include "gen/graph/reference.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tank/os/parallel.h"

enum { WORK_PER_RUN = 1 << 14, WORK_FOR_THREADS = 1 << 15 };

typedef struct NodeResult NodeResult;
struct NodeResult {
  View view;
  Cell *allocation;
  NodeResult *base;  // What this is a view of, and keeps alive.
  size_t reader_count;
};

typedef struct {
  RunBody *body;
  const void *context;
  size_t count, run;
  pthread_mutex_t lock;
  Error *err;
  size_t failed_index;
} Runs;

static void do_run(void *context, size_t index) {
  Runs *runs = context;
  size_t first = index * runs->run, left = runs->count - first;
  Error *err = runs->body(runs->context, first, left < runs->run ? left : runs->run);
  if (!err) return;
  pthread_mutex_lock(&runs->lock);
  bool is_earliest = index < runs->failed_index;
  error_free(is_earliest ? runs->err : err);
  if (is_earliest) {
    runs->err = err;
    runs->failed_index = index;
  }
  pthread_mutex_unlock(&runs->lock);
}

Error *reference_for(size_t count, size_t cost, RunBody *body, const void *context) {
  size_t run = cost > WORK_PER_RUN / REFERENCE_RUN ? WORK_PER_RUN / cost + 1 : REFERENCE_RUN;
  Runs runs = {body, context, count, run, PTHREAD_MUTEX_INITIALIZER, .failed_index = SIZE_MAX};
  size_t run_count = (count + run - 1) / run;
  if (count * cost >= WORK_FOR_THREADS)
    parallel_for(run_count, do_run, &runs);
  else
    for (size_t i = 0; i < run_count; i++) do_run(&runs, i);
  return runs.err;
}

int64_t evaluation_size(const Evaluation *evaluation, Size size) {
  return size_value(evaluation->sizes, size);
}

static DType cell_dtype(DType dtype) { return dtype_info(dtype)->is_float ? DTYPE_F64 : DTYPE_I64; }

Error *evaluation_allocate(Evaluation *evaluation, Cell **out_cells) {
  size_t size_bytes = shape_count(&evaluation->shape) * sizeof(Cell);
  Cell *cells = malloc(size_bytes + 1);
  if (!cells) return error_new(ERROR_ENVIRONMENT, "not enough memory for %zu bytes", size_bytes);
  evaluation->result =
      view_of_tensor(&(Tensor){cell_dtype(evaluation->node->dtype), evaluation->shape, cells});
  *out_cells = evaluation->allocation = cells;
  return NULL;
}

Error *evaluation_read(Evaluation *evaluation, const View *view, const Cell **out_cells) {
  if (view->dtype == cell_dtype(view->dtype) && view_is_dense(view)) {
    *out_cells = view->data;
    return NULL;
  }
  size_t count = shape_count(&view->shape);
  void *cells;
  Error *err = arena_alloc_large(evaluation->scratch, count * sizeof(Cell), &cells);
  if (err) return err;
  view_read(view, 0, count, cells);
  *out_cells = cells;
  return NULL;
}

static void result_release(NodeResult *value) {
  for (; value && --value->reader_count == 0; value = value->base) {
    free(value->allocation);
    value->allocation = NULL;
  }
}

static Shape bound_shape(const Node *node, const int64_t *sizes) {
  Shape shape = node->shape;
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = size_value(sizes, shape.dims[i]);
  return shape;
}

// A value that is too large for f16 is infinite on every device, however exact it is otherwise.
static void overflow_as_f16(Cell *cells, size_t count) {
  double greatest = dtype_info(DTYPE_F16)->greatest;
  for (size_t i = 0; i < count; i++)
    if (fabs(cells[i].real) > greatest) cells[i].real = dtype_round(DTYPE_F16, cells[i].real);
}

static Error *evaluate_node(const Graph *graph, const Node *node, const int64_t *sizes,
                            Choices *choices, NodeResult *values) {
  Arena *scratch = arena_create();
  View *operands = arena_alloc(scratch, node->operand_count, sizeof *operands);
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = values[node->operands[i]->index].view;
  Evaluation evaluation = {graph,   node,    operands,      bound_shape(node, sizes),
                           scratch, choices, .sizes = sizes};
  Error *err = node->op->evaluate(&evaluation);
  arena_destroy(scratch);
  Cell *cells = evaluation.allocation;
  if (!err && node->rounds && cells)
    for (size_t i = shape_count(&evaluation.shape); i-- > 0;)
      cells[i].real = dtype_round(node->dtype, cells[i].real);
  if (!err && graph->casts_keep_f64 && node->dtype == DTYPE_F16 && cells)
    overflow_as_f16(cells, shape_count(&evaluation.shape));

  NodeResult *value = &values[node->index];
  value->view = evaluation.result;
  value->allocation = evaluation.allocation;
  if (!value->allocation && node->operand_count) {
    value->base = &values[node->operands[0]->index];
    value->base->reader_count++;
  }
  for (size_t i = 0; i < node->operand_count; i++)
    result_release(&values[node->operands[i]->index]);
  return error_wrap(err, "%s", node->name);
}

static Error *round_output(Arena *arena, const View *view, DType dtype, Tensor *out_tensor) {
  *out_tensor = (Tensor){dtype, view->shape};
  void *data;
  Error *err = tensor_alloc(arena, out_tensor, &data);
  if (err) return err;
  bool is_float = dtype_info(dtype)->is_float;
  Cell cells[REFERENCE_RUN];
  for (size_t first = 0, count = shape_count(&view->shape); first < count; first += REFERENCE_RUN) {
    size_t run = count - first < REFERENCE_RUN ? count - first : REFERENCE_RUN;
    view_read(view, first, run, cells);
    for (size_t i = 0; i < run; i++) {
      // Processors disagree on the sign and payload of a NaN.
      if (is_float)
        dtype_store_f64(dtype, data, first + i, isnan(cells[i].real) ? NAN : cells[i].real);
      else
        dtype_store_i64(dtype, data, first + i, cells[i].integer);
    }
  }
  return NULL;
}

static Error *evaluate_nodes(const Graph *graph, const Tensor *inputs, Choices *choices,
                             Arena *scratch, NodeResult *values) {
  const int64_t *sizes;
  Error *err = sizes_bind(graph, inputs, scratch, &sizes);
  if (err) return err;
  const bool *live = graph_find_live(graph, scratch);
  for (size_t i = 0; i < graph->output_count; i++)
    values[graph->outputs[i].node->index].reader_count++;
  for (size_t i = 0; i < graph->node_count; i++) {
    const Node *node = graph->nodes[i];
    if (!live[i]) continue;
    // Before any work, so that a case which is too large costs nothing to refuse.
    Shape shape = bound_shape(node, sizes);
    if ((err = shape_check(&shape, node->dtype))) return error_wrap(err, "%s", node->name);
    for (size_t k = 0; k < node->operand_count; k++)
      values[node->operands[k]->index].reader_count++;
  }
  for (size_t i = 0; !err && i < graph->node_count; i++) {
    const Node *node = graph->nodes[i];
    if (node->op == &input_op)
      values[i].view = view_of_tensor(&inputs[*(const size_t *)node->attributes]);
    else if (node->op == &weight_op)
      values[i].view = view_of_tensor(node->attributes);
    else if (live[i])
      err = evaluate_node(graph, node, sizes, choices, values);
  }
  return err;
}

static Error *evaluate(const Graph *graph, const Tensor *inputs, Choices *choices, Arena *arena,
                       Tensor **out_outputs) {
  Error *err = graph_check(graph);
  if (err) return err;
  Arena *scratch = arena_create();
  NodeResult *values = arena_alloc(scratch, graph->node_count, sizeof *values);
  Tensor *outputs = arena_alloc(arena, graph->output_count, sizeof *outputs);
  err = evaluate_nodes(graph, inputs, choices, scratch, values);
  for (size_t i = 0; !err && i < graph->output_count; i++) {
    const Node *node = graph->outputs[i].node;
    err = round_output(arena, &values[node->index].view, node->dtype, &outputs[i]);
  }
  for (size_t i = 0; i < graph->node_count; i++) free(values[i].allocation);
  arena_destroy(scratch);
  if (!err) *out_outputs = outputs;
  return err;
}

Error *graph_evaluate(const Graph *graph, const Tensor *inputs, Arena *arena,
                      Tensor **out_outputs) {
  return evaluate(graph, inputs, NULL, arena, out_outputs);
}

Error *graph_evaluate_choices(const Graph *graph, const Tensor *inputs, Arena *arena,
                              Tensor **out_outputs, Tensor **out_others) {
  Choices choices = {0};
  *out_others = NULL;
  Error *err = evaluate(graph, inputs, &choices, arena, out_outputs);
  if (err || !choices.was_met) return err;
  choices.takes_other = true;
  err = evaluate(graph, inputs, &choices, arena, out_others);
  if (!err || err->code != ERROR_INPUT) return err;
  error_free(err);
  return NULL;
}
