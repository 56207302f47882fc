// The table of what drivers do that Vulkan does not lead one to expect. The passes run in its
// order.
#include <limits.h>
#include <string.h>

#include "runner/compiler/legalize/legalize.h"

const QuirkRow quirk_rows[] = {
    // A product with a constant zero becomes zero, even if it is marked as exact.
    {QUIRK_FOLDS_ZERO_PRODUCTS, "hide_zero_factors", "lavapipe", 0, LONG_MAX,
     "test_vulkan.py: test_the_driver_may_not_fold_floats", kernel_hide_zero_factors},

    // An i32 that was widened to i64 is never less than a constant. This was seen in version 22,
    // and not in 26.
    {QUIRK_MISCOMPARES_WIDENINGS, "hide_widenings", "lavapipe", 0, 25,
     "test_vulkan.py: test_a_widened_integer_keeps_its_sign", kernel_hide_widenings},

    // An invocation's loops silently end after 65,535 steps in all.
    {QUIRK_ENDS_LONG_LOOPS, "guard_long_loops", "lavapipe", 0, 25,
     "test_vulkan.py: test_a_loop_that_the_driver_cuts_short_never_passes",
     kernel_guard_long_loops},

    // Through a device address, what all lanes share is loaded once, and the rest lane by lane.
    // So addresses are the default, and intermediates are laid out for the lanes that read them.
    {QUIRK_GATHERS_LANE_LOADS, "join_lane_loads", "lavapipe", 26, LONG_MAX,
     "make bench BENCH=models", kernel_join_lane_loads},

    // unpackHalf2x16 keeps denormals, infinity and NaN, and is the processor's own instruction.
    {QUIRK_UNPACKS_HALVES_EXACTLY, "unpack_halves", "lavapipe", 0, LONG_MAX,
     "make bench BENCH=language", kernel_unpack_halves},

    // Everything but a texel fetch is loaded lane by lane. So texels are the default. On
    // version 25.0, addresses are ten times as slow, and some shaders take minutes to compile.
    {QUIRK_VECTORISES_ONLY_TEXELS, "read_texels", "lavapipe", 0, 25, "make bench BENCH=models"},

    // A pipeline's code is generated at its first dispatch. So each gets an empty one at once.
    {QUIRK_COMPILES_AT_FIRST_DISPATCH, "warm_up", "lavapipe", 0, LONG_MAX,
     "make bench BENCH=models"},

    // An invocation has 128 registers, which a tile of 8 x 4 sums overflows. So tiles stay at
    // 4 x 4, and at 4 x 2 for packed dot products. Three or four vectors take 8 steps of a sum at
    // a time, not 16.
    {QUIRK_SPILLS_LARGE_TILES, "small_tiles", "honeykrisp", 0, LONG_MAX, "test_compile_only.py"},
    {0},
};

unsigned quirks_of_driver(const char *driver, long major_version) {
  unsigned quirks = 0;
  for (const QuirkRow *row = quirk_rows; row->name; row++)
    if (strcmp(row->driver, driver) == 0 && row->first_version <= major_version &&
        major_version <= row->last_version)
      quirks |= row->quirk;
  return quirks;
}
