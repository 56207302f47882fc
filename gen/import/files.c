#include "gen/import/files.h"

#include <string.h>

#include "gen/onnx/onnx.h"
#include "tank/formats/npy.h"
#include "tank/os/file.h"

#define NPY_MAGIC "\x93NUMPY"
#define STEP_PREFIX "step_"
#define WEB_PAGE "a web page; download the file itself, by its raw link"

static bool has_magic(Bytes bytes, size_t offset, const char *magic) {
  return bytes.size >= offset + strlen(magic) &&
         strncasecmp((const char *)bytes.data + offset, magic, strlen(magic)) == 0;
}

Error *import_map_file(Arena *arena, const char *path, Bytes *out_bytes) {
  static const struct {
    size_t offset;
    const char *magic;
    const char *what;
  } mistakes[] = {
      {0, "version https://git-lfs", "a Git LFS pointer; `git lfs pull` gets the file itself"},
      {0, "<!doctype html", WEB_PAGE},
      {0, "<html", WEB_PAGE},
      {0, "\x1f\x8b\x08", "compressed with gzip; unpack it"},
      {0, "GGUF", "in GGUF, which tank does not read"},
      {4, "TFL3", "a TensorFlow Lite model, which tank does not read"},
      {4, "ORTM", "in ONNX Runtime's own format; give the .onnx that it was made from"},
  };
  Error *err = file_map(arena, path, out_bytes);
  if (err) return err;
  Bytes start = *out_bytes;
  while (has_magic(start, 0, "\n")) start = (Bytes){start.data + 1, start.size - 1};
  for (size_t i = 0; i < COUNT_OF(mistakes); i++)
    if (has_magic(mistakes[i].offset ? *out_bytes : start, mistakes[i].offset, mistakes[i].magic))
      return error_new(ERROR_INPUT, "%s is %s", path, mistakes[i].what);
  return NULL;
}

// A TensorProto has no magic number, so a file is taken for one unless it claims to be NumPy's.
Error *import_read_tensor(Arena *arena, const char *path, Tensor *out_tensor,
                          const char **out_name) {
  Bytes bytes;
  Error *err = import_map_file(arena, path, &bytes);
  if (err) return err;
  *out_name = "";
  bool is_numpy = has_magic(bytes, 0, NPY_MAGIC) || has_magic(bytes, 0, "PK") ||
                  path_has_extension(path, ".npy");
  return is_numpy ? npy_parse(arena, path, bytes, out_tensor)
                  : onnx_read_tensor(arena, path, out_tensor, out_name);
}

static bool is_tensor_file(const char *name, const char *stem) {
  size_t length = strlen(stem);
  return strncasecmp(name, stem, length) == 0 &&
         (strcasecmp(name + length, ".npy") == 0 || strcasecmp(name + length, ".pb") == 0);
}

// The folder's <stem>_0.npy, <stem>_1.npy and so on, or the same in .pb. A gap is an error.
static Error *find_numbered(Arena *arena, const char *folder, const char *stem,
                            const char *const **out_paths, size_t *out_count) {
  const char **names, **paths = NULL;
  size_t name_count;
  Error *err = directory_list(arena, folder, &names, &name_count);
  for (size_t i = 0; !err && i < name_count; i++) {
    if (strncasecmp(names[i], stem, strlen(stem)) != 0) continue;
    const char *wanted = arena_printf(arena, "%s_%zu", stem, *out_count);
    size_t k = 0;
    while (k < name_count && !is_tensor_file(names[k], wanted)) k++;
    if (k == name_count)
      return error_new(ERROR_INPUT, "%s/%s%s is missing, though the folder has other files like it",
                       folder, wanted, path_has_extension(names[i], ".pb") ? ".pb" : ".npy");
    *ARENA_PUSH(arena, paths, *out_count) = path_join(arena, folder, names[k]);
  }
  *out_paths = paths;
  return err;
}

static Error *find_call(Arena *arena, const char *folder, const char *golden_stem,
                        CallFiles *files) {
  Error *err;
  if ((err = find_numbered(arena, folder, "input", &files->inputs, &files->input_count)) ||
      (err = find_numbered(arena, folder, golden_stem, &files->goldens, &files->golden_count)) ||
      files->input_count || files->golden_count)
    return err;
  return error_new(ERROR_INPUT, "%s has neither input_0.npy nor %s_0.npy, nor such a .pb", folder,
                   golden_stem);
}

Error *import_find_tensors(Arena *arena, const char *folder, const char *golden_stem,
                           CaseFiles *files) {
  const char **names;
  size_t name_count;
  CallFiles *steps = NULL;
  bool has_own_tensors = false;
  Error *err = directory_list(arena, folder, &names, &name_count);
  for (size_t i = 0; !err && i < name_count; i++) {
    has_own_tensors |= is_tensor_file(names[i], "input_0");
    if (strncasecmp(names[i], STEP_PREFIX, strlen(STEP_PREFIX)) != 0) continue;
    const char *step = arena_printf(arena, "%s/" STEP_PREFIX "%zu", folder, files->step_count);
    if (!directory_exists(step))
      return error_new(ERROR_INPUT, "%s is missing, though %s is there", step, names[i]);
    err = find_call(arena, step, golden_stem, ARENA_PUSH(arena, steps, files->step_count));
  }
  files->steps = steps;
  if (err || !steps) return err ?: find_call(arena, folder, golden_stem, &files->call);
  if (!has_own_tensors) return NULL;
  return error_new(ERROR_INPUT, "%s has both steps and inputs of its own", folder);
}

Error *import_find_cases(Arena *arena, const char *directory, ImportRequest *request) {
  const char **names;
  size_t name_count;
  CaseFiles *cases = NULL;
  Error *err = directory_list(arena, directory, &names, &name_count);
  for (size_t i = 0; !err && i < name_count; i++) {
    const char *folder = path_join(arena, directory, names[i]);
    if (names[i][0] == '.' || !directory_exists(folder)) continue;
    CaseFiles *files = ARENA_PUSH(arena, cases, request->case_count);
    *files = (CaseFiles){names[i], .tolerance = request->sample.tolerance};
    err = import_find_tensors(arena, folder, "golden", files);
  }
  request->cases = cases;
  if (err || cases) return err;
  return error_new(ERROR_INPUT, "%s has no folders; each case is one, with input_0.npy and so on",
                   directory);
}

const char *import_folder_name(Arena *arena, const char *directory) {
  return arena_strdup(arena, basename(path_resolve(arena, directory)));
}
