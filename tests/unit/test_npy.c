#include <string.h>
#include <zip.h>

#include "tank/base/text.h"
#include "tank/formats/npy.h"
#include "tank/formats/npz.h"
#include "tank/formats/zip.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

static Bytes join(Arena *arena, const Bytes *parts, size_t count) {
  Text text = {0};
  for (size_t i = 0; i < count; i++) text_append(&text, parts[i].data, parts[i].size);
  return text_finish_bytes(&text, arena);
}

static Bytes file_of(Arena *arena, const char *dictionary, const void *elements, size_t size) {
  uint16_t length = (uint16_t)strlen(dictionary);
  Bytes parts[] = {{(const uint8_t *)"\x93NUMPY\1\0", 8},
                   {(const uint8_t *)&length, 2},
                   bytes_of_string(dictionary),
                   {elements, size}};
  return join(arena, parts, COUNT_OF(parts));
}

static void every_dtype_survives_a_pack(void **state) {
  static const uint8_t elements[48] = {1, 0, 1, 1, 0, 1, 7, 8, 9};
  NpzEntry written[DTYPE_COUNT + 1] = {[DTYPE_COUNT] = {"empty", {DTYPE_F32, SHAPE(0, 3)}}};
  for (DType dtype = 0; dtype < (DType)DTYPE_COUNT; dtype++)
    written[dtype] = (NpzEntry){dtype_info(dtype)->name, {dtype, SHAPE(2, 3), elements}};
  Bytes *parts = NULL;
  NpzEntry *read = NULL;
  size_t count = 0;
  assert_ok(npz_format(*state, written, COUNT_OF(written), &parts, &count));
  Bytes file = join(*state, parts, count);
  assert_ok(npz_parse(*state, "a.npz", file, &read, &count));
  assert_int_equal(count, COUNT_OF(written));
  for (size_t i = 0; i < count; i++) {
    assert_string_equal(read[i].key, written[i].key);
    assert_int_equal(read[i].tensor.dtype, written[i].tensor.dtype);
    assert_true(shape_equal(&read[i].tensor.shape, &written[i].tensor.shape));
    assert_memory_equal(read[i].tensor.data, elements, tensor_size_bytes(&read[i].tensor));
    size_t offset = (size_t)((const uint8_t *)read[i].tensor.data - file.data);
    assert_true(offset < file.size && offset % NPY_ALIGNMENT == 0);
  }
}

static void fortran_order_and_big_endian_are_put_right(void **state) {
  const uint8_t columns[] = {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6};
  Bytes file =
      file_of(*state, "{\"shape\":(2L,3L),'fortran_order':True,'descr':'>i2'}", columns, 12);
  Tensor tensor;
  assert_ok(npy_parse(*state, "a.npy", file, &tensor));
  assert_memory_equal(tensor.data, ((int16_t[]){1, 2, 3, 4, 5, 6}), 12);
}

static void faults_name_their_cause(void **state) {
  static const struct {
    const char *descr, *shape, *fragment;
  } rows[] = {
      {"'<f4'", "(3,)", "a.npy: f32[3] takes 12 bytes, but 8 follow"},
      {"'<f4'", "(1,)", "f32[1] takes 4 bytes, but 8 follow"},
      {"'<f4'", "(4294967296, 4294967296)", "larger than the limit"},
      {"'<f4'", "(99999999999999999999,)", "larger than the limit"},
      {"'<f4'", "(-2,)", "malformed"},
      {"'<f4'", "(1,1,1,1,1,1,1,1,2)", "limit of 8 dimensions"},
      {"'|O'", "(1,)", "Python objects"},
      {"'<c8'", "(1,)", "complex numbers"},
      {"[('a', '<f4')]", "(2,)", "records"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const char *dictionary = arena_printf(
        *state, "{'descr': %s, 'fortran_order': False, 'shape': %s}", rows[i].descr, rows[i].shape);
    assert_error(
        npy_parse(*state, "a.npy", file_of(*state, dictionary, "12345678", 8), &(Tensor){0}),
        ERROR_INPUT, rows[i].fragment);
  }
}

static void strings_come_back(void **state) {
  static const char *const strings[] = {"forward", "", "h\u00e9\U0001F600"};
  for (size_t i = 0; i < COUNT_OF(strings); i++) {
    const char *read = NULL;
    assert_ok(npy_parse_string(*state, "a.npy", npy_format_string(*state, strings[i]), &read));
    assert_string_equal(read, strings[i]);
  }
}

static Bytes small_pack(Arena *arena) {
  NpzEntry entry = {"x", {DTYPE_I32, SHAPE(2), (int32_t[]){1234567, 7654321}}};
  Bytes *parts = NULL;
  size_t count = 0;
  assert_ok(npz_format(arena, &entry, 1, &parts, &count));
  return join(arena, parts, count);
}

static void no_changed_byte_gives_other_elements(void **state) {
  Bytes file = small_pack(*state);
  for (size_t at = 0; at < file.size; at++) {
    uint8_t *changed = arena_copy(*state, file.data, file.size, 1);
    changed[at] ^= 0x55;
    NpzEntry *read = NULL;
    size_t count = 0;
    assert_error(npz_parse(*state, "a.npz", (Bytes){file.data, at}, &read, &count), ERROR_INPUT,
                 "a.npz");
    error_free(npz_parse(*state, "a.npz", (Bytes){changed, file.size}, &read, &count));
    if (count) assert_memory_equal(read->tensor.data, ((int32_t[]){1234567, 7654321}), 8);
  }
}

static void a_deflated_entry_is_inflated(void **state) {
  const char *path = path_join(*state, check_folder(*state), "a.npz");
  static const int32_t elements[1000] = {[999] = 7};
  Bytes file = file_of(*state, "{'descr':'<i4','fortran_order':False,'shape':(1000,)}", elements,
                       sizeof elements);
  zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
  zip_dir_add(zip, "folder", 0);
  zip_file_add(zip, "arr_0.npy", zip_source_buffer(zip, file.data, file.size, 0), 0);
  assert_int_equal(zip_close(zip), 0);
  NpzEntry *read = NULL;
  size_t count = 0;
  assert_ok(file_map(*state, path, &file));
  assert_true(file.size < sizeof elements);
  assert_ok(npz_parse(*state, path, file, &read, &count));
  assert_int_equal(count, 1);
  assert_memory_equal(read->tensor.data, elements, sizeof elements);
}

static void a_bomb_is_refused_unopened(void **state) {
  Bytes file = small_pack(*state);
  uint8_t *record = memmem(file.data, file.size, "PK\1\2", 4);
  dtype_store_i64(DTYPE_U32, record + 24, 0, 1 << 30);  // The size once inflated.
  assert_error(archive_open(*state, "a.npz", file, &(Archive *){0}), ERROR_INPUT,
               "expand past the limit");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(every_dtype_survives_a_pack),
      ARENA_TEST(fortran_order_and_big_endian_are_put_right),
      ARENA_TEST(faults_name_their_cause),
      ARENA_TEST(strings_come_back),
      ARENA_TEST(no_changed_byte_gives_other_elements),
      ARENA_TEST(a_deflated_entry_is_inflated),
      ARENA_TEST(a_bomb_is_refused_unopened),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
