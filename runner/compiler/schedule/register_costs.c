// The costs are in processor cycles, and were fitted to lavapipe 22 and 26 on AVX2.
#include "runner/compiler/schedule/register_costs.h"

#include <math.h>
#include <sys/param.h>

#include "runner/compiler/ir/lanes.h"
#include "runner/compiler/schedule/tile.h"

// What it costs to load one element of a factor.
typedef struct {
  double cycles;
  double quad_cycles;  // If the tile takes whole quads along the factor's own axes.
  double code;         // For the driver to compile, in products.
} Load;

static const Load scalar_load = {0.3, 0.3, 0.5};  // Through an address that all lanes share.
static const Load joined_load = {0.5, 0.5, 3};    // Of neighbours, through an address.
static const Load gathered_load = {15, 15, 3};    // Through an address for each lane.
static const Load bound_word = {24, 24};          // Through a binding, as are the next two.
static const Load bound_quad_along_sum = {7, 7};
static const Load bound_quad_along_tile = {24, 7};

// What a loop over a tile costs, and how large its tile may be before it spills.
typedef struct {
  double carry_cycles;  // For each sum, from one pass to the next.
  double pass_cycles;
  int64_t max_products;  // In one pass.
  int64_t max_sums;
  int64_t max_unspilled_products;  // If all of the tile stays in registers.
  double spill_cycles;             // For each product, if it does not.
} Pass;

static const Pass joined_pass = {1.5, 40, 128, 16, 384, 0.3};
static const Pass gathered_pass = {1.5, 40, 288, 72};
static const Pass bound_pass = {3, 20, 512, 128};

static const double product_cycles = 0.5, store_cycles = 40, workgroup_cycles = 200;
static const double min_step_cycles = 4;  // The latency of one multiplication and addition.
static const double lane_arithmetic_cycles = 8,
                    shared_arithmetic_cycles = 4;  // Fused into a factor.
static const double unpack_cycles = 1.25;          // Of a narrow weight.
static const double overhang_slowdown =
    2;  // Clamped indices make loads of neighbours into gathers.

// A kernel is compiled once, in about 0.1 ms for each product. A case then runs about this often:
// once to be checked, and again for each timing sample.
static const double compile_cycles = 3e5, runs_per_compilation = 10;

enum { MAX_UNROLL = 32, MAX_COLUMNS = 8, MAX_WINDOW_ROW = 16, FREE_REGISTERS = 14 };

typedef struct {
  Load lane;    // The factor that differs from lane to lane.
  Load shared;  // The other.
  Pass pass;
  bool loads_neighbours;
} Costs;

static Load find_bound_load(const Problem *problem, size_t side) {
  const Factor *factor = &problem->product->factors[side];
  if (tile_steps_in_word(problem, side) > 1 ||
      lanes_load_neighbours(problem->pool, factor->value, problem->product->counter, QUAD))
    return bound_quad_along_sum;
  Expr *own = axis_group_innermost(&factor->own);
  return lanes_load_neighbours(problem->pool, factor->value, own, QUAD) ? bound_quad_along_tile
                                                                        : bound_word;
}

// A word of narrow elements is loaded once for all of them.
static void add_arithmetic(const Problem *problem, size_t side, double cycles, Load *load) {
  int64_t steps = tile_steps_in_word(problem, side);
  int64_t positions = tile_positions_in_word(problem, side);
  if (steps > 1) {
    double each = load->cycles / (double)steps + unpack_cycles;
    *load = (Load){each, each, load->code};
  } else if (positions > 1) {
    load->quad_cycles = load->cycles / (double)positions + unpack_cycles;
    load->cycles += cycles;
  } else if (problem->product->factors[side].value->kind != EXPR_LOAD) {
    load->cycles += cycles;
    load->quad_cycles += cycles;
  }
}

static Costs find_costs(const Problem *problem, size_t lane_factor) {
  const CompileTarget *target = problem->target;
  const Factor *lane = &problem->product->factors[lane_factor];
  Costs costs = {gathered_load, scalar_load, gathered_pass};
  if (!target_uses_pointers(target))
    costs = (Costs){find_bound_load(problem, lane_factor), find_bound_load(problem, !lane_factor),
                    bound_pass};
  else if (target_joins_lane_loads(target) &&
           lanes_load_neighbours(problem->pool, lane->value, axis_group_innermost(&lane->own),
                                 target->device.lanes))
    costs = (Costs){joined_load, scalar_load, joined_pass, lane->value->kind == EXPR_LOAD};
  else if (tile_steps_in_word(problem, lane_factor) > 1)
    costs.pass = joined_pass;
  add_arithmetic(problem, lane_factor, lane_arithmetic_cycles, &costs.lane);
  add_arithmetic(problem, !lane_factor, shared_arithmetic_cycles, &costs.shared);
  return costs;
}

static double load_cycles(const Load *load, int64_t count) {
  return (double)count * (count % QUAD ? load->cycles : load->quad_cycles);
}

static bool stays_in_registers(const Schedule *tile) {
  return (tile->rows + 1) * tile->columns <= FREE_REGISTERS;
}

static double total_cycles(const Problem *problem, const Schedule *tile, const Costs *costs) {
  const Contraction *product = problem->product;
  const Capabilities *device = &problem->target->device;
  int64_t rows = product->factors[!tile->lane_factor].own.size,
          columns = product->factors[tile->lane_factor].own.size;
  int64_t width = tile->columns * device->lanes;
  int64_t workgroups =
      product->batch.size * divide_up(rows, tile->rows) * divide_up(columns, width);
  double sums = (double)(tile->rows * tile->columns);
  double step = load_cycles(&costs->lane, tile->columns) + load_cycles(&costs->shared, tile->rows) +
                MAX(sums * product_cycles, min_step_cycles) +
                (sums * costs->pass.carry_cycles + costs->pass.pass_cycles) / (double)tile->unroll;
  if (!stays_in_registers(tile)) step += sums * costs->pass.spill_cycles;
  double run = (double)divide_up(workgroups, device->threads) *
               ((double)product->depth * step + sums * store_cycles + workgroup_cycles);
  if (rows % tile->rows || (columns % width && (costs->loads_neighbours || tile->has_quads)))
    run *= overhang_slowdown;
  double code =
      (double)(tile->unroll + product->depth % tile->unroll) *
      (sums + (double)tile->columns * costs->lane.code + (double)tile->rows * costs->shared.code);
  return run * runs_per_compilation * (double)problem->fusion->repeat_count + code * compile_cycles;
}

// A pass takes whole quads and words, or whole rows of a convolution's window, whose divisions then
// fold.
static int64_t shortest_pass(const Problem *problem) {
  const Contraction *product = problem->product;
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, product->sum);
  int64_t period = QUAD;
  int64_t words = target_uses_pointers(problem->target) ? 1 : QUAD;
  for (size_t side = 0; side < 2; side++)
    period = MAX(period, words * tile_steps_in_word(problem, side));
  for (size_t i = 0; target_uses_pointers(problem->target) && i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (operator_is(node, OP_INDEX_DIVIDE) && node->args[0] == product->counter &&
        node->args[1]->integer < MAX_WINDOW_ROW)
      period = MAX(period, node->args[1]->integer);
  }
  arena_destroy(arena);
  return period;
}

static bool fits(const Schedule *tile, const Pass *pass) {
  int64_t sums = tile->rows * tile->columns, products = sums * tile->unroll;
  return (sums <= pass->max_sums && products <= pass->max_products) ||
         (stays_in_registers(tile) && products <= pass->max_unspilled_products);
}

Schedule register_tile_choose(const Problem *problem) {
  Schedule best = {0}, tile = {.workgroup_size = problem->target->device.lanes};
  double best_cycles = INFINITY;
  int64_t longest_pass =
      MIN(problem->product->depth, loop_end_of(problem->product->sum) ? END_MULTIPLE : MAX_UNROLL);
  for (tile.lane_factor = 2; tile.lane_factor-- > 0;) {
    Costs costs = find_costs(problem, tile.lane_factor);
    for (tile.unroll = MIN(shortest_pass(problem), longest_pass); tile.unroll <= longest_pass;
         tile.unroll *= 2) {
      for (tile.columns = 1; tile.columns <= MAX_COLUMNS; tile.columns++) {
        tile.has_quads = tile.columns % QUAD == 0 && costs.lane.quad_cycles < costs.lane.cycles;
        for (tile.rows = 1; fits(&tile, &costs.pass); tile.rows++) {
          double cycles = total_cycles(problem, &tile, &costs);
          if (cycles < best_cycles) best = tile;
          best_cycles = MIN(best_cycles, cycles);
        }
      }
    }
  }
  return best;
}
