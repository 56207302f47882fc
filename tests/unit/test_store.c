#include <string.h>
#include <sys/mman.h>

#include "store/documents.h"
#include "store/lock.h"
#include "store/packing.h"
#include "store/snapshot.h"
#include "store/store.h"
#include "store/tag.h"
#include "store/version.h"
#include "tank/artifact/folder.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/base/format.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"
#include "tests/unit/check.h"

static Store *new_store(Arena *arena) {
  Store *store = NULL;
  assert_ok(store_open(arena, check_folder(arena), &store));
  return store;
}

static Tensor ramp(Arena *arena, int64_t count, int32_t first) {
  int32_t *data = arena_alloc(arena, (size_t)count, sizeof *data);
  for (int32_t i = 0; i < count; i++) data[i] = first + i;
  return (Tensor){DTYPE_I32, SHAPE(count), data};
}

#define KEEP(type, ...) arena_copy(arena, (type[]){__VA_ARGS__}, 1, sizeof((type[]){__VA_ARGS__}))

static Artifact sample(Arena *arena) {
  Port port = {"ids", DTYPE_I32, SHAPE(DIM_DYNAMIC, DIM_DYNAMIC, 3), {{"batch", 2, 1}}};
  return (Artifact){
      .name = "sample",
      .function = "forward",
      .ir = bytes_of_string("module {}"),
      .inputs = KEEP(Port, port),
      .input_count = 1,
      .outputs = KEEP(Port, port),
      .output_count = 1,
      .weights = KEEP(Weight, {"small", ramp(arena, 5, 1)},
                      {"../large table", ramp(arena, 300000, 2)}, {"nothing", ramp(arena, 0, 0)}),
      .weight_count = 3,
      .cases = KEEP(Case,
                    {"..", KEEP(Tensor, ramp(arena, 4, 3)), KEEP(Tensor, ramp(arena, 2, 4)),
                     KEEP(Tolerance, {1e-5, 2e-3})},
                    {"bare", KEEP(Tensor, ramp(arena, 1, 5))}),
      .case_count = 2,
      .attachments = KEEP(Attachment, {"tokenizer/vocab.txt", bytes_of_string("[PAD]\n")},
                          {"empty", bytes_of_string("")}),
      .attachment_count = 2,
      .labels = json_in_arena(arena, json_pack("[s]", "toy")),
      .provenance = json_in_arena(arena, json_pack("{s:{s:i}}", "lowered", "add", 2)),
  };
}

static void assert_same_bytes(Bytes a, Bytes b) {
  assert_int_equal(a.size, b.size);
  assert_true(!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static void assert_same(Arena *arena, const Artifact *written, const Artifact *read) {
  Bytes a[2], b[2];
  assert_ok(outline_format(arena, written, a));
  assert_ok(outline_format(arena, read, b));
  assert_same_bytes(a[0], b[0]);
  ArtifactFiles ours = {0}, theirs = {0};
  assert_ok(layout_list(arena, written, &ours));
  assert_ok(layout_list(arena, read, &theirs));
  for (size_t i = 0; i < ours.count; i++) {
    layout_contents(arena, &ours.items[i], a);
    layout_contents(arena, &theirs.items[i], b);
    assert_same_bytes(a[1], b[1]);
    if (theirs.items[i].tensor) assert_int_equal((uintptr_t)b[1].data % 64, 0);
  }
}

static void what_is_put_is_loaded(void **state) {
  Store *store = new_store(*state);
  Artifact written = sample(*state), read = {0};
  Entry put, found;
  assert_ok(store_put(store, *state, &written, &put));
  assert_ok(store_resolve_one(store, *state, "sam*", &found));
  assert_ok(store_load(store, *state, &found, &read));
  assert_same(*state, &written, &read);
  assert_true(read.cases[0].tolerances[0].rtol == 2e-3 && !read.cases[1].goldens);
  assert_string_equal(read.inputs[0].rules[0].symbol, "batch");
  // A change to the format would change every digest that users have pinned.
  assert_string_equal(found.digest.hex,
                      "cae50f4ba722667f305c067ed4c82d826bda05e55b0b38e9257eb5d9113909a3");
}

static void any_damaged_blob_is_named_and_a_new_put_mends_it(void **state) {
  Store *store = new_store(*state);
  Artifact artifact = sample(*state), read;
  Entry entry;
  Blobs blobs = {0};
  assert_ok(store_put(store, *state, &artifact, &entry));
  assert_ok(remote_list_blobs(store->files, *state, (Entries){&entry, 1}, &blobs, &blobs));
  assert_int_equal(blobs.count, 10);
  for (const Blob *blob = blobs.items; blob < blobs.items + blobs.count; blob++) {
    const char *path = blob_path(*state, store->root, &blob->digest);
    Bytes bytes = {0};
    assert_ok(file_read(*state, path, SIZE_MAX, &bytes));
    uint8_t *changed = arena_copy(*state, bytes.data, bytes.size + 1, 1);
    changed[bytes.size / 2] ^= 1;
    assert_ok(file_write(path, (Bytes){changed, bytes.size ? bytes.size : 1}));
    assert_error(store_load(store, *state, &entry, &read), ERROR_DAMAGED, blob->digest.hex);
    assert_ok(store_put(store, *state, &artifact, &entry));
    assert_ok(store_load(store, *state, &entry, &read));
    assert_ok(directory_remove(path));
    assert_error(store_load(store, *state, &entry, &read), ERROR_DAMAGED, "is missing");
    assert_ok(store_put(store, *state, &artifact, &entry));
  }
}

static Error *raise_format(void *store, size_t index) {
  return store_raise_format(store, index ? 1 : STORE_FORMAT);
}

static void writers_at_once_never_lower_the_format(void **state) {
  enum { WRITERS = 8 };
  for (size_t round = 0; round < check_rounds(10, 200); round++) {
    Store *store = new_store(*state);
    int64_t version = 0;
    assert_ok(parallel_try(WRITERS, WRITERS, raise_format, store));
    assert_ok(store_read_format(*state, store->root, &version));
    assert_int_equal(version, STORE_FORMAT);
  }
}

static void a_folder_is_read_back(void **state) {
  Artifact written = sample(*state), read = {0};
  const char *folder = check_folder(*state);
  assert_ok(folder_write(&written, folder));
  assert_true(file_exists(path_join(*state, folder, "weights/%2E.%2Flarge%20table.npy")));
  assert_ok(folder_read(*state, folder, &read));
  assert_same(*state, &written, &read);
  assert_ok(directory_remove(path_join(*state, folder, "cases/bare")));
  assert_error(folder_read(*state, folder, &read), ERROR_INPUT,
               "cases/bare/input_0.npy is missing");
}

static void a_folder_that_was_half_replaced_is_no_artifact(void **state) {
  Artifact written = sample(*state);
  const char *folder = check_folder(*state), *cases = path_join(*state, folder, "cases");
  assert_ok(folder_write(&written, folder));
  assert_ok(directory_remove(cases));
  assert_ok(file_write(cases, bytes_of_string("in the way")));
  Error *err = folder_write(&written, folder);
  assert_non_null(err);
  error_free(err);
  assert_false(folder_recognize(folder));
}

static void packs_and_chunks_under_their_titles_are_a_folder_too(void **state) {
  Artifact written = sample(*state), read = {0};
  const char *folder = check_folder(*state);
  PendingLayers layers = {0};
  assert_ok(packing_plan(*state, &written, 4 * (size_t)FILE_JOIN_ALIGNMENT_BYTES, &layers));
  assert_int_equal(layers.count, 13);
  for (const PendingLayer *pending = layers.items + 1; pending < layers.items + layers.count;
       pending++)
    assert_ok(file_write_parts(path_join(*state, folder, pending->layer.blob.title), pending->parts,
                               pending->part_count));
  assert_ok(folder_read(*state, folder, &read));
  assert_same(*state, &written, &read);
}

// Zeros that take no memory.
static Tensor vast(size_t size_bytes) {
  void *zeros = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return (Tensor){DTYPE_U8, SHAPE((int64_t)size_bytes), zeros};
}

static void a_tensor_in_chunks_is_mapped_as_one(void **state) {
  Store *store = new_store(*state);
  Artifact written = sample(*state), read = {0};
  written.weights[0].tensor = vast(MAX_LAYER_BYTES + 1000);
  Entry entry;
  assert_ok(store_put(store, *state, &written, &entry));
  assert_ok(store_load(store, *state, &entry, &read));
  assert_same(*state, &written, &read);
}

static void many_tensors_still_fit_any_registry(void **state) {
  Artifact artifact = sample(*state);
  Tensor tensor = vast(1 << 20);
  artifact.weights = NULL;
  for (artifact.weight_count = 0; artifact.weight_count < 250;) {
    const char *name = arena_printf(*state, "w%zu", artifact.weight_count);
    *ARENA_PUSH(*state, artifact.weights, artifact.weight_count) = (Weight){name, tensor};
  }
  PendingLayers layers = {0};
  assert_ok(packing_plan(*state, &artifact, MAX_LAYER_BYTES, &layers));
  assert_in_range(layers.count, 20, PORTABLE_REFERENCES);
}

static void unsafe_and_clashing_names_are_refused(void **state) {
  static const char *const paths[] = {"../x", "/etc/x",     "a/../../x",         "a//b",
                                      "a/",   "",           ".git/config",       "a\\b",
                                      "a\nb", "model.mlir", "weights/small.npy", "empty"};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    Artifact artifact = sample(*state);
    artifact.attachments[0].path = paths[i];
    assert_error(folder_write(&artifact, check_folder(*state)), ERROR_INPUT, paths[i]);
  }
}

static void a_large_snapshot_is_a_tree_that_finds_one_name_along_one_path(void **state) {
  Store *store = new_store(*state);
  Entries entries = {0};
  json_t *labels = json_in_arena(*state, json_array());
  while (entries.count < 1000) {
    const char *name = arena_printf(*state, "m%04zu", entries.count);
    *ARENA_PUSH(*state, entries.items, entries.count) =
        (Entry){name, digest_of(bytes_of_string(name)), .labels = labels};
  }
  Digest root;
  Snapshot all, one;
  assert_ok(tag_update(store->files, NULL, "night", TAG_MERGE, entries, &root));
  assert_ok(snapshot_read(store->files, NULL, *state, &root, (Names){0}, &all));
  assert_int_equal(all.entries.count, 1000);
  assert_int_equal(all.indexes.count, 65);
  assert_ok(snapshot_read(store->files, NULL, *state, &root, (Names){(const char *[]){"m0777"}, 1},
                          &one));
  assert_int_equal(one.indexes.count, 2);
  assert_non_null(entries_find(one.entries, "m0777"));
}

// Each byte in turn is changed. The sanitizers are the judges; some changes must be refused.
static void parsers_survive_changed_documents(void **state) {
  Store *store = new_store(*state);
  Artifact artifact = sample(*state);
  Entry entry;
  Bytes documents[3];
  assert_ok(store_put(store, *state, &artifact, &entry));
  assert_ok(outline_format(*state, &artifact, &documents[0]));
  assert_ok(file_map(*state, blob_path(*state, store->root, &entry.digest), &documents[1]));
  assert_ok(snapshot_write(store->files, NULL, *state, (Entries){&entry, 1}, &documents[2]));
  for (size_t i = 0; i < COUNT_OF(documents); i++) {
    size_t refused = 0;
    for (size_t at = 0; at < documents[i].size; at++) {
      Arena *arena = arena_create();
      uint8_t *changed = arena_copy(arena, documents[i].data, documents[i].size, 1);
      changed[at] = (uint8_t)"9-x"[at % 3];
      Bytes bytes = {changed, documents[i].size};
      Error *err = i ? index_parse(arena, bytes, 0, (Names){0}, &(Snapshot){0})
                     : outline_parse(arena, bytes, &(Artifact){0});
      refused += error_is(err, ERROR_INPUT);
      error_free(err);
      arena_destroy(arena);
    }
    assert_true(refused > documents[i].size / 3);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(what_is_put_is_loaded),
      ARENA_TEST(any_damaged_blob_is_named_and_a_new_put_mends_it),
      ARENA_TEST(writers_at_once_never_lower_the_format),
      ARENA_TEST(a_folder_is_read_back),
      ARENA_TEST(a_folder_that_was_half_replaced_is_no_artifact),
      ARENA_TEST(packs_and_chunks_under_their_titles_are_a_folder_too),
      ARENA_TEST(a_tensor_in_chunks_is_mapped_as_one),
      ARENA_TEST(many_tensors_still_fit_any_registry),
      ARENA_TEST(unsafe_and_clashing_names_are_refused),
      ARENA_TEST(a_large_snapshot_is_a_tree_that_finds_one_name_along_one_path),
      ARENA_TEST(parsers_survive_changed_documents),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
