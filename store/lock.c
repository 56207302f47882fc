#include "store/lock.h"

#include "store/directory.h"
#include "store/version.h"

// The format is read again under the lock, or one writer could lower what another has just raised.
Error *store_raise_format(const Store *store, int version) {
  Arena *held = arena_create();
  int64_t present;
  Error *err = store_read_format(held, store->root, &present);
  if (!err && present < version)
    err = directory_lock_swaps(held, store->root) ?: store_read_format(held, store->root, &present);
  if (!err && present < version) err = store_write_format(held, store->root, version);
  arena_destroy(held);
  return err;
}

Error *store_lock(const Store *store, Arena *arena, Access access) {
  Error *err = remote_lock(store->files, arena, access);
  // This also detects that a newer release has raised the format since the store was opened.
  return err || access != ACCESS_WRITE ? err : store_raise_format(store, 1);
}
