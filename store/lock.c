#include "store/lock.h"

#include "store/version.h"

Error *store_lock(const Store *store, Arena *arena, Access access) {
  Error *err = remote_lock(store->files, arena, access);
  // This also detects that a newer release has raised the format since the store was opened.
  return err || access != ACCESS_WRITE ? err : store_raise_format(store, arena, 1);
}
