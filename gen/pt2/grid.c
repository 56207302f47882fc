// Sampling an image or a volume at a grid of points, and making such a grid. PyTorch does every
// step in the tensor's own dtype, which in f16 and bf16 moves the points by much.
#include "gen/pt2/aten.h"

enum { MAX_SPATIAL = 3 };
enum { GRID_BILINEAR, GRID_NEAREST, GRID_BICUBIC };
enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION };

// Of one axis, for every point.
typedef struct {
  size_t count;
  const Node *positions[4];
  const Node *weights[4];
  const Node *inside[4];  // A tap that is not stands at 0, and reads zeros.
} GridTaps;

static const Node *bring_inside(Call *call, const Node *x, const Node *length) {
  int64_t outside = arg_int(call, "padding_mode", OUTSIDE_ZEROS);
  if (outside == OUTSIDE_REFLECTION) {
    // The mirrors stand on the outermost pixels' centres, or on their far edges.
    const Node *edge =
        graph_scalar(call->graph, x->dtype, arg_int(call, "align_corners", false) ? 0 : 0.5);
    x = FORMULA(
        call,
        "span := max($1 - 1 + 2 * $2, 1); away := abs(stored($0 + $2)); rest := fmod(away, span); "
        "stored(where(floor(stored(away / span)) % 2 == 0, rest, stored(span - rest)) - $2)",
        x, length, edge);
  }
  return outside == OUTSIDE_ZEROS ? x : FORMULA(call, "min(max($0, 0), $1 - 1)", x, length);
}

// Keys's cubic, for the four taps around x.
static const Node *cubic_weight(Call *call, const Node *x, size_t tap) {
  const Node *gap = FORMULA(call, "stored($0 - floor($0))", x);
  if (tap >= 2) gap = FORMULA(call, "stored(1 - $0)", gap);
  if (tap == 1 || tap == 2)
    return FORMULA(call, "stored(stored(stored(stored(stored(1.25 * $0) - 2.25) * $0) * $0) + 1)",
                   gap);
  return FORMULA(call,
                 "x := stored($0 + 1); inner := stored(stored(stored(-0.75 * x) + 3.75) * x); "
                 "stored(stored(stored(inner - 6) * x) + 3)",
                 gap);
}

static GridTaps grid_taps(Call *call, const Node *coordinate, Size size) {
  Graph *graph = call->graph;
  int64_t mode = arg_int(call, "interpolation_mode", GRID_BILINEAR);
  const Node *length = graph_size_as(graph, size, call->dtype);
  const Node *x =
      FORMULA(call,
              arg_int(call, "align_corners", false) ? "stored(stored($0 + 1) / 2 * ($1 - 1))"
                                                    : "stored(stored(stored($0 + 1) * $1) - 1) / 2",
              coordinate, length);
  if (mode != GRID_BICUBIC) x = bring_inside(call, x, length);
  GridTaps taps = {mode == GRID_NEAREST ? 1 : mode == GRID_BICUBIC ? 4 : 2};
  const Node *base = FORMULA(call,
                             mode == GRID_NEAREST   ? "round($0)"
                             : mode == GRID_BICUBIC ? "floor($0) - 1"
                                                    : "floor($0)",
                             x);
  for (size_t k = 0; k < taps.count; k++) {
    const Node *position = graph_binary_number(graph, SCALAR_ADD, base, (double)k);
    const Node *weight =
        mode == GRID_BICUBIC
            ? cubic_weight(call, x, k)
            : FORMULA(call, mode == GRID_NEAREST ? "1" : "stored(1 - abs($0 - $1))", x, position);
    if (mode == GRID_BICUBIC) position = bring_inside(call, position, length);
    const Node *inside = taps.inside[k] = FORMULA(call, "$0 >= 0 & $0 < $1", position, length);
    taps.weights[k] = weight;
    taps.positions[k] =
        graph_cast(graph, FORMULA(call, "where($0, $1, 0)", inside, position), DTYPE_I64);
  }
  return taps;
}

typedef struct {
  const Node *x;
  Shape shape;   // Of the result.
  size_t count;  // Of spatial axes.
  GridTaps taps[MAX_SPATIAL];
} Sampler;

// The elements at one choice of a tap for each axis, the last changing fastest; and their weight.
static const Node *read_corner(Call *call, const Sampler *sampler, size_t corner,
                               const Node **out_weight) {
  Graph *graph = call->graph;
  const Node *indices[2 + MAX_SPATIAL] = {graph_positions(graph, sampler->shape, 0),
                                          graph_positions(graph, sampler->shape, 1)};
  const Node *inside = graph_scalar(graph, DTYPE_BOOL, true);
  *out_weight = graph_scalar(graph, call->dtype, 1);
  for (size_t i = sampler->count; i-- > 0; corner /= sampler->taps[i].count) {
    const GridTaps *taps = &sampler->taps[i];
    size_t k = corner % taps->count;
    indices[2 + i] = taps->positions[k];
    inside = FORMULA(call, "$0 & $1", inside, taps->inside[k]);
    *out_weight = FORMULA(call, "stored($0 * $1)", *out_weight, taps->weights[k]);
  }
  return FORMULA(call, "where($0, $1, 0)", inside,
                 graph_gather(graph, sampler->x, indices, 2 + sampler->count, sampler->shape));
}

static const Node *accumulate(Call *call, const Node *sum, const Node *x, const Node *weight) {
  return FORMULA(call, sum ? "stored($2 + stored($0 * $1))" : "stored($0 * $1)", x, weight, sum);
}

// Along each row, and then down the rows.
static const Node *sample_bicubic(Call *call, const Sampler *sampler) {
  const Node *sum = NULL, *unused;
  for (size_t i = 0; i < 4; i++) {
    const Node *row = NULL;
    for (size_t k = 0; k < 4; k++)
      row = accumulate(call, row, read_corner(call, sampler, 4 * i + k, &unused),
                       sampler->taps[1].weights[k]);
    sum = accumulate(call, sum, row, sampler->taps[0].weights[i]);
  }
  return sum;
}

// The grid's coordinates run from the last axis to the first.
const Node *aten_grid_sample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  const Node *grid = graph_unsqueeze(graph, arg_as(call, "grid", call->dtype), 1);
  Sampler sampler = {x, x->shape, x->shape.rank - 2};
  bool is_cubic = arg_int(call, "interpolation_mode", GRID_BILINEAR) == GRID_BICUBIC;
  if (sampler.count != 2 && (sampler.count != MAX_SPATIAL || is_cubic))
    return graph_fail(graph, "it needs images, or volumes in a mode other than bicubic");
  size_t corner_count = 1;
  for (size_t i = 0; i < sampler.count; i++) {
    const Node *coordinate = graph_pick(graph, grid, x->shape.rank, (Size)(sampler.count - 1 - i));
    sampler.taps[i] = grid_taps(call, coordinate, x->shape.dims[2 + i]);
    sampler.shape.dims[2 + i] = dim(grid, 2 + (int64_t)i);
    corner_count *= sampler.taps[i].count;
  }
  if (is_cubic) return sample_bicubic(call, &sampler);
  const Node *sum = NULL, *weight;
  for (size_t corner = 0; corner < corner_count; corner++) {
    const Node *elements = read_corner(call, &sampler, corner, &weight);
    sum = accumulate(call, sum, elements, weight);
  }
  return sum;
}

// Each matrix is applied to the points (x, y, 1) or (x, y, z, 1), which lie between -1 and 1.
const Node *aten_affine_grid(Call *call) {
  Graph *graph = call->graph;
  Shape size = arg_shape(call, "size"), points = shape_splice(graph, &size, 0, 2, (Shape){0});
  const Node *theta = arg_operand(call);
  for (size_t i = 0; i < points.rank; i++) theta = graph_unsqueeze(graph, theta, 1);
  size_t last = theta->shape.rank - 1;
  const Node *grid = graph_pick(graph, theta, last, (Size)points.rank);
  Shape shape = shape_splice(graph, &points, MAX_RANK, MAX_RANK, SHAPE(1));
  for (size_t i = 0; i < points.rank; i++) {
    size_t axis = points.rank - 1 - i;
    const Node *coordinates =
        FORMULA(call, "stored((2 * $0 + 1 - $1) / max($1 - align_corners, 1))",
                graph_cast(graph, graph_positions(graph, shape, axis), call->dtype),
                graph_size_as(graph, points.dims[axis], call->dtype));
    grid =
        FORMULA(call, "$0 + $1 * $2", grid, coordinates, graph_pick(graph, theta, last, (Size)i));
  }
  return grid;
}
