#include "gen/checkpoint/saved.h"

#include <string.h>

#include "tank/base/map.h"
#include "tank/formats/zip.h"

static Error *fill_tensor(Arena *arena, Pickled *tensor, Bytes storage, Allowance *allowance) {
  tensor->tensor = arena_alloc(arena, 1, sizeof *tensor->tensor);
  return storage_read(arena, storage, tensor->view, allowance, tensor->tensor);
}

// Splits off a 64-bit count and that many items.
static bool take_counted(Bytes *rest, size_t item_size, Bytes *out_items) {
  if (rest->size < sizeof(int64_t)) return false;
  uint64_t count = (uint64_t)dtype_load_i64(DTYPE_I64, rest->data, 0);
  size_t available = rest->size - sizeof count;
  if (count > available / item_size) return false;
  *out_items = (Bytes){rest->data + sizeof count, count * item_size};
  *rest = (Bytes){out_items->data + out_items->size, available - out_items->size};
  return true;
}

// One folder, with data.pkl and a file under data/ for each storage.
static Error *read_zip(Arena *arena, Archive *archive, Allowance *allowance, Pickle *pickle) {
  const char *first = archive->entry_count ? archive->entries[0].path : "";
  const char *root = arena_strndup(arena, first, strcspn(first, "/"));
  const ArchiveEntry *order = archive_find(archive, arena_printf(arena, "%s/byteorder", root));
  Bytes bytes;
  if (order && order->size_bytes != strlen("little"))
    return error_new(ERROR_INPUT, "%s was saved on a big-endian machine", archive->name);
  if (strlen(root) > MAX_PICKLED_KEY_BYTES)
    return error_new(ERROR_INPUT, "%s: torch.save did not write it", archive->name);
  Error *err =
      error_wrap(allowance_spend(allowance, archive->allowance.spent_bytes), "%s", archive->name);
  if (!err) err = archive_read_path(archive, arena_printf(arena, "%s/data.pkl", root), &bytes);
  if (!err) err = error_wrap(pickle_read(arena, &bytes, allowance, pickle), "%s", archive->name);
  for (size_t i = 0; !err && i < pickle->tensor_count; i++) {
    Pickled *tensor = pickle->tensors[i];
    err =
        archive_read_path(archive, arena_printf(arena, "%s/data/%s", root, tensor->string), &bytes);
    if (!err) err = error_wrap(fill_tensor(arena, tensor, bytes, allowance), "%s", archive->name);
  }
  return err;
}

// The tensors that lie in one storage.
typedef struct {
  Pickled **tensors;
  size_t count;
} StorageUses;

// Storages follow one another in the order of `keys`, and only a tensor knows their elements' size.
static Error *read_legacy_storages(Arena *arena, Bytes rest, const Pickled *keys,
                                   Allowance *allowance, Pickle *pickle) {
  Map unread = {arena};  // The StorageUses of each storage, by its key.
  for (size_t i = 0; i < pickle->tensor_count; i++) {
    MapEntry *entry = map_entry(&unread, pickle->tensors[i]->string);
    StorageUses *uses = entry->value = entry->value ?: arena_alloc(arena, 1, sizeof(StorageUses));
    *ARENA_PUSH(arena, uses->tensors, uses->count) = pickle->tensors[i];
  }
  for (size_t i = 0; i < keys->count; i++) {
    const char *key = keys->items[i]->string;
    const StorageUses *uses = key ? map_get(&unread, key) : NULL;
    if (!uses) return error_new(ERROR_INPUT, "it holds a storage that no tensor uses");
    Bytes storage = {0};
    for (size_t k = 0; k < uses->count; k++) {
      Pickled *tensor = uses->tensors[k];
      size_t item_size = dtype_info(tensor->view->dtype)->size_bytes << tensor->view->is_complex;
      if (k == 0 && !take_counted(&rest, item_size, &storage))
        return error_new(ERROR_INPUT, "it is cut short");
      Error *err = fill_tensor(arena, tensor, storage, allowance);
      if (err) return err;
    }
    map_set(&unread, key, NULL);
  }
  return keys->count < unread.count ? error_new(ERROR_INPUT, "a tensor's storage is missing")
                                    : NULL;
}

static Error *read_legacy(Arena *arena, Bytes bytes, Allowance *allowance, Pickle *out_pickle) {
  enum { MAGIC, VERSION, PLATFORM, CONTENTS, STORAGE_KEYS, PICKLE_COUNT };
  static const int64_t magic_low_bits = (int64_t)UINT64_C(0xA86A20F9469CFC6C);
  Pickle pickles[PICKLE_COUNT];
  Error *err = pickle_read(arena, &bytes, allowance, &pickles[MAGIC]);
  if (err || pickles[MAGIC].root->integer != magic_low_bits) {
    error_free(err);
    return error_new(ERROR_INPUT, "torch.save did not write it (is it a Git LFS pointer?)");
  }
  for (size_t i = VERSION; i < PICKLE_COUNT; i++)
    if ((err = pickle_read(arena, &bytes, allowance, &pickles[i]))) return err;
  *out_pickle = pickles[CONTENTS];
  return read_legacy_storages(arena, bytes, pickles[STORAGE_KEYS].root, allowance, out_pickle);
}

Error *saved_read(Arena *arena, const char *name, Bytes bytes, Allowance *allowance,
                  const Pickled **out_root) {
  Pickle pickle = {0};
  Archive *archive;
  Error *err;
  if (!archive_recognize(bytes))
    err = error_wrap(read_legacy(arena, bytes, allowance, &pickle), "%s", name);
  else if (!(err = archive_open(arena, name, bytes, &archive)))
    err = read_zip(arena, archive, allowance, &pickle);
  if (!err) *out_root = pickle.root;
  return err;
}

Error *saved_read_state_dict(Arena *arena, const char *name, Bytes bytes, Weight **weights,
                             size_t *weight_count) {
  const Pickled *root;
  Allowance allowance = allowance_for(bytes.size);
  Error *err = saved_read(arena, name, bytes, &allowance, &root);
  if (err) return err;
  size_t old_count = *weight_count;
  for (size_t i = 0; root->kind == PICKLED_DICT && i < root->count; i += 2) {
    const Pickled *key = root->items[i];
    const Pickled *value = root->items[i + 1];
    if (key->kind != PICKLED_STRING || value->kind != PICKLED_TENSOR) continue;
    if (strlen(key->string) > MAX_PICKLED_KEY_BYTES)
      return error_new(ERROR_INPUT, "%s: a tensor's name is longer than the limit of %d bytes",
                       name, MAX_PICKLED_KEY_BYTES);
    *ARENA_PUSH(arena, *weights, *weight_count) = (Weight){key->string, *value->tensor};
  }
  if (*weight_count > old_count) return NULL;
  return error_new(ERROR_INPUT, "%s: it is not a dictionary of tensors", name);
}

// ---- safetensors: a counted JSON header, then the elements.

static Error *read_entry(Arena *arena, json_t *entry, Bytes data, Allowance *allowance,
                         Tensor *out_tensor) {
  const char *dtype;
  json_t *sizes;
  json_int_t begin, end;
  if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &sizes, "data_offsets",
                  &begin, &end) != 0 ||
      !json_is_array(sizes))
    return error_new(ERROR_INPUT, "its dtype, shape or data_offsets is malformed");
  const TorchDType *row = torch_dtypes;
  while (row->name && (!row->safetensors || strcmp(row->safetensors, dtype) != 0)) row++;
  if (!row->name) return error_new(ERROR_INPUT, "tank has no dtype for %s", dtype);

  Shape shape = {json_array_size(sizes)};
  for (size_t i = 0; i < shape.rank && i < MAX_RANK; i++) {
    const json_t *size = json_array_get(sizes, i);
    shape.dims[i] = json_is_integer(size) ? json_integer_value(size) : -1;
  }
  Error *err = shape_check(&shape, row->dtype);
  if (err) return err;
  if (begin < 0 || end < begin || (size_t)end > data.size)
    return error_new(ERROR_INPUT, "it lies past the end of the file, which may be cut short");
  Bytes elements = {data.data + begin, (size_t)(end - begin)};
  if (elements.size != tensor_size_bytes(&(Tensor){row->dtype, shape}))
    return error_new(ERROR_INPUT, "it has %zu bytes, which is not the size of %s", elements.size,
                     shape_describe(arena, &shape, row->dtype));
  StorageView view = storage_dense_view(row->dtype, shape);
  return storage_read(arena, elements, &view, allowance, out_tensor);
}

Error *saved_read_safetensors(Arena *arena, const char *name, Bytes bytes, Weight **weights,
                              size_t *weight_count) {
  Allowance allowance = allowance_for(bytes.size);
  Bytes header;
  if (!take_counted(&bytes, 1, &header))
    return error_new(ERROR_INPUT, "%s: it has no safetensors header (is it a Git LFS pointer?)",
                     name);
  json_t *entries;
  Error *err = json_parse(arena, name, header, &entries);
  if (err) return err;
  if (!json_is_object(entries))
    return error_new(ERROR_INPUT, "%s: its safetensors header is not an object", name);
  const char *key;
  json_t *entry;
  json_object_foreach (entries, key, entry) {
    if (strcmp(key, "__metadata__") == 0) continue;
    Weight weight = {key};
    if ((err = read_entry(arena, entry, bytes, &allowance, &weight.tensor)))
      return error_wrap(err, "%s: %s", name, key);
    *ARENA_PUSH(arena, *weights, *weight_count) = weight;
  }
  return NULL;
}
