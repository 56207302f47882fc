#include <math.h>

#include "tank/base/dtype.h"
#include "tests/unit/check.h"

static void every_half_survives_a_round_trip(void **state) {
  for (DType dtype = DTYPE_F16; dtype <= DTYPE_BF16; dtype++) {
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; pattern++) {
      uint16_t bits = (uint16_t)pattern, again = 0;
      double value = dtype_load_f64(dtype, &bits, 0);
      dtype_store_f64(dtype, &again, 0, value);
      assert_true(isnan(value) ? isnan(dtype_load_f64(dtype, &again, 0)) : again == bits);
    }
  }
}

static void halves_round_once_to_nearest_even(void **state) {
  assert_true(dtype_round(DTYPE_F16, 2049) == 2048);
  assert_true(dtype_round(DTYPE_F16, 2051) == 2052);
  assert_true(dtype_round(DTYPE_F16, 2049 + 0x1p-30) == 2050);  // Through f32 it would be 2048.
  assert_true(dtype_round(DTYPE_F16, 65519) == 65504);
  assert_true(dtype_round(DTYPE_F16, 65520) == INFINITY);
  assert_true(dtype_round(DTYPE_F16, 0x1p-25) == 0);
  assert_true(dtype_round(DTYPE_F16, 0x1.8p-24) == 0x1p-23);
  assert_true(dtype_round(DTYPE_BF16, -257) == -256);
}

static void every_dtype_has_a_name_and_holds_one(void **state) {
  for (DType dtype = 0; dtype < (DType)DTYPE_COUNT; dtype++) {
    DType parsed;
    assert_true(dtype_parse(dtype_info(dtype)->name, &parsed) && parsed == dtype);
    uint64_t elements[2] = {0};
    dtype_store_i64(dtype, elements, 1, 1);
    assert_true(dtype_load_f64(dtype, elements, 0) == 0 && dtype_load_f64(dtype, elements, 1) == 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_half_survives_a_round_trip),
      cmocka_unit_test(halves_round_once_to_nearest_even),
      cmocka_unit_test(every_dtype_has_a_name_and_holds_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
