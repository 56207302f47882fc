// Sampling at a grid of points. PyTorch does every step in the tensor's own dtype, which in f16 and
// bf16 moves the points by much.
#include "gen/nn/grid.h"
#include "gen/pt2/aten.h"

const Node *aten_grid_sample(Call *call) {
  const Node *x = arg_operand(call);
  GridSampling options = {(GridMode)arg_int(call, "interpolation_mode", GRID_BILINEAR),
                          (GridOutside)arg_int(call, "padding_mode", OUTSIDE_ZEROS),
                          arg_int(call, "align_corners", false), call->result_dtype};
  return graph_grid_sample(call->graph, x, arg_as(call, "grid", call->dtype), options);
}

const Node *aten_affine_grid(Call *call) {
  Shape size = arg_shape(call, "size"), points = shape_splice(call->graph, &size, 0, 2, (Shape){0});
  bool aligns_corners = arg_int(call, "align_corners", false);
  return graph_affine_grid(call->graph, arg_operand(call), points, aligns_corners,
                           call->result_dtype);
}
