#include "tank/base/embedded.h"

#include <assert.h>
#include <string.h>

const char *embedded_text(const char *path) {
  const Embedded *file = embedded_files;
  while (file->path && strcmp(file->path, path) != 0) file++;
  assert(file->path);
  return file->text;
}
