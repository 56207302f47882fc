#include "gen/import/shark.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "gen/import/files.h"
#include "tank/base/hex.h"
#include "tank/formats/npy.h"
#include "tank/formats/npz.h"
#include "tank/os/file.h"

bool shark_recognize(Arena *arena, const char *directory) {
  return file_exists(path_join(arena, directory, "inputs.npz"));
}

static const char *hash_of(Arena *arena, Bytes ir) {
  uint8_t hash[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (!EVP_Digest(ir.data, ir.size, hash, &size, EVP_blake2b512(), NULL)) abort();
  return hex_encode((Bytes){hash, size}, arena_alloc(arena, 2 * size + 1, 1));
}

// A folder called <model>_<frontend>[_BS<n>].
typedef struct {
  const char *whole;
  const char *model;  // NULL for a folder that is not named so.
  const char *frontend;
} FolderName;

static FolderName folder_name(Arena *arena, const char *directory) {
  static const char *const frontends[] = {"torch", "tflite", "tf"};
  FolderName name = {.whole = import_folder_name(arena, directory)};
  for (size_t i = 0; i < COUNT_OF(frontends); i++) {
    const char *mark = arena_printf(arena, "_%s", frontends[i]);
    for (const char *at = name.whole; (at = strstr(at, mark)); at++) {
      const char *rest = at + strlen(mark);
      if (*rest && strncmp(rest, "_BS", 3) != 0) continue;
      name.model = arena_strndup(arena, name.whole, (size_t)(at - name.whole));
      name.frontend = frontends[i];
    }
  }
  return name;
}

// ---- Reading

// Leaves `*value` as it is if there is no such file.
static Error *read_string(Arena *arena, const char *directory, const char *file,
                          const char **value) {
  const char *path = path_join(arena, directory, file);
  Bytes bytes;
  if (!file_exists(path)) return NULL;
  Error *err = file_map(arena, path, &bytes);
  return err ? err : npy_parse_string(arena, path, bytes, value);
}

// Of several forms of one model, static shapes go before dynamic ones, and linalg before StableHLO.
static int rank_of_form(const char *file) {
  return (strstr(file, "_dynamic") ? 0 : 2) + (strstr(file, "hlo.mlir") ? 0 : 1);
}

static Error *find_ir(Arena *arena, const char *directory, const char **out_path) {
  const char **files, *best = NULL, *rival = NULL;
  size_t count;
  Error *err = directory_list(arena, directory, &files, &count);
  if (err) return err;
  for (size_t i = 0; i < count; i++) {
    if (files[i][0] == '.' || !path_has_extension(files[i], ".mlir")) continue;
    int lead = best ? rank_of_form(files[i]) - rank_of_form(best) : 1;
    if (lead >= 0) rival = lead ? NULL : files[i];
    if (lead > 0) best = files[i];
  }
  if (!best) return error_new(ERROR_INPUT, "%s holds no .mlir file", directory);
  if (rival)
    return error_new(ERROR_INPUT, "%s holds both %s and %s; keep the one to import", directory,
                     best, rival);
  *out_path = path_join(arena, directory, best);
  return NULL;
}

// SHARK takes the arrays in the archive's order, whatever their keys.
static Error *read_arrays(Arena *arena, const char *path, Tensor **out_arrays, size_t *out_count) {
  NpzEntry *entries;
  Error *err = npz_read(arena, path, &entries, out_count);
  if (err) return err;
  *out_arrays = arena_alloc(arena, *out_count, sizeof(Tensor));
  for (size_t i = 0; i < *out_count; i++) (*out_arrays)[i] = entries[i].tensor;
  return NULL;
}

static Error *join_rows(Arena *arena, GivenStep *given) {
  const Tensor *rows = given->goldens.items;
  Tensor whole = {.dtype = rows->dtype,
                  .shape = {rows->shape.rank + 1, {(int64_t)given->goldens.count}}};
  memcpy(whole.shape.dims + 1, rows->shape.dims, rows->shape.rank * sizeof(int64_t));
  for (size_t i = 0; i < given->goldens.count; i++)
    if (rows[i].dtype != rows->dtype || !shape_equal(&rows[i].shape, &rows->shape))
      return error_new(ERROR_INPUT,
                       "the function has one result, but the arrays of golden_out.npz differ in "
                       "type, so they are not its rows");
  void *data;
  Error *err = tensor_alloc(arena, &whole, &data);
  if (err) return err;
  size_t row_bytes = tensor_size_bytes(rows);
  for (size_t i = 0; i < given->goldens.count && row_bytes; i++)
    memcpy((uint8_t *)data + i * row_bytes, rows[i].data, row_bytes);
  given->goldens.items[0] = whole;
  given->goldens.count = 1;
  return NULL;
}

Error *shark_read(Importer *importer) {
  Arena *arena = importer->arena;
  const char *directory = importer->path, *path = NULL, *function = NULL, *hash = NULL;
  GivenStep *given = arena_alloc(arena, 1, sizeof *given);
  *ARENA_PUSH(arena, importer->cases, importer->case_count) =
      (GivenCase){"sample", given, 1, importer->request->sample.tolerance};
  Bytes ir;
  Error *err;
  if ((err = find_ir(arena, directory, &path)) || (err = import_map_file(arena, path, &ir)) ||
      (err = read_string(arena, directory, "function_name.npy", &function)) ||
      (err = read_string(arena, directory, "hash.npy", &hash)) ||
      (err = read_arrays(arena, path_join(arena, directory, "inputs.npz"), &given->inputs.items,
                         &given->inputs.count)) ||
      (err = read_arrays(arena, path_join(arena, directory, "golden_out.npz"),
                         &given->goldens.items, &given->goldens.count)) ||
      (err = importer_read_mlir(importer, path, ir, function)))
    return err;
  if (hash && strcasecmp(hash, hash_of(arena, ir)) != 0)
    importer_warn(importer,
                  "hash.npy is not the hash of %s, so the IR may not be what the goldens came from",
                  path);

  Artifact *artifact = &importer->result.artifact;
  artifact->name = folder_name(arena, directory).whole;
  bool is_split = artifact->output_count == 1 && given->goldens.count &&
                  given->goldens.items->shape.rank + 1 == artifact->outputs->shape.rank;
  if (is_split) err = join_rows(arena, given);
  return error_wrap(err ? err : importer_add_cases(importer, NULL), "%s", directory);
}

// ---- Writing

static Error *write_arrays(Arena *arena, const char *path, const Tensor *arrays, size_t count) {
  NpzEntry *entries = arena_alloc(arena, count, sizeof *entries);
  for (size_t i = 0; i < count; i++)
    entries[i] = (NpzEntry){arena_printf(arena, "arr_%zu", i), arrays[i]};
  return npz_write(path, entries, count);
}

static Error *write_goldens(Arena *arena, const char *path, const Tensor *goldens, size_t count) {
  size_t row_count = count == 1 && goldens->shape.rank ? (size_t)goldens->shape.dims[0] : 0;
  if (!row_count || row_count >= UINT16_MAX) return write_arrays(arena, path, goldens, count);
  Tensor row = {.dtype = goldens->dtype, .shape.rank = goldens->shape.rank - 1};
  memcpy(row.shape.dims, goldens->shape.dims + 1, row.shape.rank * sizeof(int64_t));
  Tensor *rows = arena_alloc(arena, row_count, sizeof *rows);
  for (size_t i = 0; i < row_count; i++) {
    rows[i] = row;
    rows[i].data = (const uint8_t *)goldens->data + i * tensor_size_bytes(&row);
  }
  return write_arrays(arena, path, rows, row_count);
}

Error *shark_write(Arena *arena, const Artifact *artifact, const char *directory,
                   Progress *progress) {
  const Case *only = artifact->cases;
  if (!only->goldens)
    return error_new(ERROR_INPUT, "the case %s has no goldens, which a SHARK folder needs",
                     only->name);
  Error *err = directory_make(directory);
  if (err) return err;
  FolderName name = folder_name(arena, directory);
  if (!name.model) {
    name = (FolderName){.model = artifact->name, .frontend = "torch"};
    progress_note(progress, "SHARK's loader looks for these files in a folder called %s_torch",
                  name.model);
  }
  const char *ir_path = arena_printf(arena, "%s/%s_%s.mlir", directory, name.model, name.frontend);
  if ((err = file_write(ir_path, artifact->ir)) ||
      (err = file_write(path_join(arena, directory, "function_name.npy"),
                        npy_format_string(arena, artifact->function))) ||
      (err = file_write(path_join(arena, directory, "hash.npy"),
                        npy_format_string(arena, hash_of(arena, artifact->ir)))) ||
      (err = write_goldens(arena, path_join(arena, directory, "golden_out.npz"), only->goldens,
                           artifact->output_count)))
    return err;
  return write_arrays(arena, path_join(arena, directory, "inputs.npz"), only->inputs,
                      artifact->input_count);
}
