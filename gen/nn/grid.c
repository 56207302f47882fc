#include "gen/nn/grid.h"

#include "gen/nn/formula.h"

// The taps along one axis, for every point.
typedef struct {
  size_t count;
  const Node *positions[4];
  const Node *weights[4];
  const Node *inside[4];  // A tap outside the image has position 0, and counts as 0.
} GridTaps;

static const Node *bring_inside(Graph *graph, GridSampling options, const Node *x,
                                const Node *length) {
  GridOutside outside = options.outside;
  if (outside == OUTSIDE_REFLECTION) {
    // The mirrors stand on the outermost pixels' centres, or on their far edges.
    const Node *edge = graph_scalar(graph, x->dtype, options.aligns_corners ? 0 : 0.5);
    x = COMPUTE_STORED(
        graph, options.stored,
        "span := max($1 - 1 + 2 * $2, 1); away := abs(stored($0 + $2)); rest := fmod(away, span); "
        "stored(where(floor(stored(away / span)) % 2 == 0, rest, stored(span - rest)) - $2)",
        x, length, edge);
  }
  return outside == OUTSIDE_ZEROS ? x : COMPUTE(graph, "min(max($0, 0), $1 - 1)", x, length);
}

// Keys's cubic, for the four taps around x.
static const Node *cubic_weight(Graph *graph, GridSampling options, const Node *x, size_t tap) {
  const Node *gap = COMPUTE_STORED(graph, options.stored, "stored($0 - floor($0))", x);
  if (tap >= 2) gap = COMPUTE_STORED(graph, options.stored, "stored(1 - $0)", gap);
  if (tap == 1 || tap == 2)
    return COMPUTE_STORED(graph, options.stored,
                          "stored(stored(stored(stored(stored(1.25 * $0) - 2.25) * $0) * $0) + 1)",
                          gap);
  return COMPUTE_STORED(
      graph, options.stored,
      "x := stored($0 + 1); inner := stored(stored(stored(-0.75 * x) + 3.75) * x); "
      "stored(stored(stored(inner - 6) * x) + 3)",
      gap);
}

static GridTaps grid_taps(Graph *graph, GridSampling options, const Node *coordinate, Size size) {
  GridMode mode = options.mode;
  const Node *length = graph_size_as(graph, size, coordinate->dtype);
  const Node *x =
      COMPUTE_STORED(graph, options.stored,
                     options.aligns_corners ? "stored(stored($0 + 1) / 2 * ($1 - 1))"
                                            : "stored(stored(stored($0 + 1) * $1) - 1) / 2",
                     coordinate, length);
  if (mode != GRID_BICUBIC) x = bring_inside(graph, options, x, length);
  GridTaps taps = {mode == GRID_NEAREST ? 1 : mode == GRID_BICUBIC ? 4 : 2};
  const Node *base = COMPUTE(graph,
                             mode == GRID_NEAREST   ? "round($0)"
                             : mode == GRID_BICUBIC ? "floor($0) - 1"
                                                    : "floor($0)",
                             x);
  for (size_t k = 0; k < taps.count; k++) {
    const Node *position = graph_binary_number(graph, SCALAR_ADD, base, (double)k);
    const Node *weight =
        mode == GRID_BICUBIC
            ? cubic_weight(graph, options, x, k)
            : COMPUTE_STORED(graph, options.stored,
                             mode == GRID_NEAREST ? "1" : "stored(1 - abs($0 - $1))", x, position);
    if (mode == GRID_BICUBIC) position = bring_inside(graph, options, position, length);
    const Node *inside = taps.inside[k] = COMPUTE(graph, "$0 >= 0 & $0 < $1", position, length);
    taps.weights[k] = weight;
    taps.positions[k] =
        graph_cast(graph, COMPUTE(graph, "where($0, $1, 0)", inside, position), DTYPE_I64);
  }
  return taps;
}

typedef struct {
  const Node *x;
  Shape shape;   // Of the result.
  size_t count;  // Of spatial axes.
  GridTaps taps[MAX_SPATIAL];
} GridReader;

// The elements at one choice of a tap for each axis, the last changing fastest; and their weight.
static const Node *read_corner(Graph *graph, GridSampling options, const GridReader *reader,
                               size_t corner, const Node **out_weight) {
  const Node *indices[2 + MAX_SPATIAL] = {graph_positions(graph, reader->shape, 0),
                                          graph_positions(graph, reader->shape, 1)};
  const Node *inside = graph_scalar(graph, DTYPE_BOOL, true);
  *out_weight = graph_scalar(graph, reader->x->dtype, 1);
  for (size_t i = reader->count; i-- > 0; corner /= reader->taps[i].count) {
    const GridTaps *taps = &reader->taps[i];
    size_t k = corner % taps->count;
    indices[2 + i] = taps->positions[k];
    inside = COMPUTE(graph, "$0 & $1", inside, taps->inside[k]);
    *out_weight =
        COMPUTE_STORED(graph, options.stored, "stored($0 * $1)", *out_weight, taps->weights[k]);
  }
  return COMPUTE(graph, "where($0, $1, 0)", inside,
                 graph_gather(graph, reader->x, indices, 2 + reader->count, reader->shape));
}

static const Node *accumulate(Graph *graph, GridSampling options, const Node *sum, const Node *x,
                              const Node *weight) {
  return COMPUTE_STORED(graph, options.stored,
                        sum ? "stored($2 + stored($0 * $1))" : "stored($0 * $1)", x, weight, sum);
}

// Along each row, and then down the rows.
static const Node *sample_bicubic(Graph *graph, GridSampling options, const GridReader *reader) {
  const Node *sum = NULL, *unused;
  for (size_t i = 0; i < 4; i++) {
    const Node *row = NULL;
    for (size_t k = 0; k < 4; k++)
      row = accumulate(graph, options, row, read_corner(graph, options, reader, 4 * i + k, &unused),
                       reader->taps[1].weights[k]);
    sum = accumulate(graph, options, sum, row, reader->taps[0].weights[i]);
  }
  return sum;
}

const Node *graph_grid_sample(Graph *graph, const Node *x, const Node *grid, GridSampling options) {
  grid = graph_unsqueeze(graph, grid, 1);
  GridReader reader = {x, x->shape, x->shape.rank - 2};
  bool is_cubic = options.mode == GRID_BICUBIC;
  if (reader.count != 2 && (reader.count != MAX_SPATIAL || is_cubic))
    return graph_fail(graph, "it needs images, or volumes in a mode other than bicubic");
  size_t corner_count = 1;
  for (size_t i = 0; i < reader.count; i++) {
    const Node *coordinate = graph_pick(graph, grid, x->shape.rank, (Size)(reader.count - 1 - i));
    reader.taps[i] = grid_taps(graph, options, coordinate, x->shape.dims[2 + i]);
    reader.shape.dims[2 + i] = dim(grid, 2 + (int64_t)i);
    corner_count *= reader.taps[i].count;
  }
  if (is_cubic) return sample_bicubic(graph, options, &reader);
  const Node *sum = NULL, *weight;
  for (size_t corner = 0; corner < corner_count; corner++) {
    const Node *elements = read_corner(graph, options, &reader, corner, &weight);
    sum = accumulate(graph, options, sum, elements, weight);
  }
  return sum;
}

const Node *graph_affine_grid(Graph *graph, const Node *theta, Shape points, bool aligns_corners,
                              DType stored) {
  for (size_t i = 0; i < points.rank; i++) theta = graph_unsqueeze(graph, theta, 1);
  size_t last = theta->shape.rank - 1;
  const Node *grid = graph_pick(graph, theta, last, (Size)points.rank);
  Shape shape = shape_splice(graph, &points, MAX_RANK, MAX_RANK, SHAPE(1));
  for (size_t i = 0; i < points.rank; i++) {
    size_t axis = points.rank - 1 - i;
    const Node *coordinates =
        COMPUTE_STORED(graph, stored, "stored((2 * $0 + 1 - $1) / max($1 - $2, 1))",
                       graph_cast(graph, graph_positions(graph, shape, axis), theta->dtype),
                       graph_size_as(graph, points.dims[axis], theta->dtype),
                       graph_scalar(graph, theta->dtype, aligns_corners));
    grid =
        COMPUTE(graph, "$0 + $1 * $2", grid, coordinates, graph_pick(graph, theta, last, (Size)i));
  }
  return grid;
}
