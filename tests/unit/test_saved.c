#include <stdlib.h>
#include <string.h>

#include "gen/checkpoint/saved.h"
#include "tests/unit/check.h"

#define BYTES(literal) ((Bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

// {"w": u8[2,2]}: the transpose of the last four of five bytes, in torch.save's older form.
static const char legacy[] =
    "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
    "\x80\x02M\xe9\x03."
    "\x80\x02}."
    "\x80\x02"
    "ccollections\nOrderedDict\nq\x00)RU\x01w"
    "ctorch._utils\n_rebuild_tensor_v2\n("
    "(U\x07storagectorch\nByteStorage\nU\x01kU\x03"
    "cpuK\x05NtQ"
    "K\x01K\x02K\x02\x86K\x01K\x02\x86\x89h\x00)RtRs."
    "\x80\x02]U\x01ka."
    "\x05\0\0\0\0\0\0\0\x09\x01\x03\x02\x04";

static const char safetensors[] =
    "\x37\0\0\0\0\0\0\0"
    "{\"w\":{\"dtype\":\"U8\",\"shape\":[2,2],\"data_offsets\":[0,4]}}"
    "\x01\x02\x03\x04";

typedef Error *Read(Arena *arena, const char *name, Bytes bytes, Weight **weights, size_t *count);

// The copy has no slack, so that the sanitizer sees any read past its end.
static bool survives(Read *read, Bytes bytes, size_t position, uint8_t byte) {
  Arena *arena = arena_create();
  uint8_t *copy = memcpy(malloc(bytes.size), bytes.data, bytes.size);
  arena_defer(arena, free, copy);
  if (position < bytes.size) copy[position] = byte;
  Weight *weights = NULL;
  size_t count = 0;
  Error *err = read(arena, "file", (Bytes){copy, bytes.size}, &weights, &count);
  assert_true(!err || err->code == ERROR_INPUT);
  bool is_right = !err && count == 1 && shape_equal(&weights->tensor.shape, &SHAPE(2, 2)) &&
                  memcmp(weights->tensor.data, "\x01\x02\x03\x04", 4) == 0;
  error_free(err);
  arena_destroy(arena);
  return is_right;
}

static void check_reader(Read *read, Bytes bytes) {
  assert_true(survives(read, bytes, SIZE_MAX, 0));
  for (size_t size = 1; size < bytes.size; size++)
    assert_false(survives(read, (Bytes){bytes.data, size}, SIZE_MAX, 0));
  for (size_t position = 0; position < bytes.size; position++)
    for (size_t byte = position % check_rounds(16, 1); byte < 256; byte += check_rounds(16, 1))
      survives(read, bytes, position, (uint8_t)byte);
}

static void any_damage_to_a_pickle_is_survived(void **state) {
  check_reader(saved_read_state_dict, BYTES(legacy));
}

static void any_damage_to_safetensors_is_survived(void **state) {
  check_reader(saved_read_safetensors, BYTES(safetensors));
}

static void views_stay_inside_their_storage(void **state) {
  Tensor tensor;
  Allowance allowance = allowance_for(0);
  const StorageView outside[] = {
      {DTYPE_U8, SHAPE(2), {1}, 3},         {DTYPE_U8, SHAPE(2), {-1}, 1},
      {DTYPE_U8, SHAPE(1), {1}, -1},        {DTYPE_I32, SHAPE(2), {1}, 0},
      {DTYPE_U8, SHAPE(3), {INT64_MAX}, 2},
  };
  for (size_t i = 0; i < COUNT_OF(outside); i++)
    assert_error(storage_read(*state, BYTES("abcd"), &outside[i], &allowance, &tensor), ERROR_INPUT,
                 "outside");
  assert_ok(storage_read(*state, BYTES("abcd"), &(StorageView){DTYPE_U8, SHAPE(2, 2), {0, 2}, 1},
                         &allowance, &tensor));
  assert_memory_equal(tensor.data, "bdbd", 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(any_damage_to_a_pickle_is_survived),
      ARENA_TEST(any_damage_to_safetensors_is_survived),
      ARENA_TEST(views_stay_inside_their_storage),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
