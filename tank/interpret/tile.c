#include "tank/interpret/tile.h"

#include "tank/simd.h"

typedef double Doubles __attribute__((vector_size(TILE_ROW_BYTES / 2), aligned(8), may_alias));
typedef float Floats __attribute__((vector_size(TILE_ROW_BYTES / 2), aligned(4), may_alias));

#define AS_IT_IS(x) (x)

// Veltkamp's splitting: x rounded to as many bits as `splitter` leaves.
#define SPLIT(x) ((x) * splitter - ((x) * splitter - (x)))

#define DEFINE_MULTIPLY(name, Element, Vector, round)                                              \
  SIMD_FUNCTION static void name(const Tile *tile, Element splitter) {                             \
    const Element *left = tile->left;                                                              \
    const Vector *right = tile->right;                                                             \
    size_t depth = tile->depth;                                                                    \
    Vector sums[2 * TILE_ROWS];                                                                    \
    _Pragma("GCC unroll 12") for (size_t i = 0; i < 2 * TILE_ROWS; i++) sums[i] =                  \
        ((Vector *)tile->sums)[i];                                                                 \
    for (size_t k = 0; k < depth; k++) {                                                           \
      _Pragma("GCC unroll 12") for (size_t i = 0; i < 2 * TILE_ROWS; i++) sums[i] =                \
          round(sums[i] + left[i / 2 * depth + k] * right[2 * k + i % 2]);                         \
    }                                                                                              \
    _Pragma("GCC unroll 12") for (size_t i = 0; i < 2 * TILE_ROWS; i++)((Vector *)tile->sums)[i] = \
        sums[i];                                                                                   \
  }

DEFINE_MULTIPLY(multiply_doubles, double, Doubles, AS_IT_IS)
DEFINE_MULTIPLY(multiply_floats, float, Floats, AS_IT_IS)
DEFINE_MULTIPLY(multiply_halves, float, Floats, SPLIT)

void tile_multiply(DType accumulator, const Tile *tile) {
  if (accumulator == DTYPE_F64)
    multiply_doubles(tile, 0);
  else if (accumulator == DTYPE_F32)
    multiply_floats(tile, 0);
  else
    multiply_halves(tile, (float)(1 + dtype_info(accumulator)->epsilon * 0x1p23));
}
