#include "store/lease.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "tank/os/clock.h"
#include "tank/os/nonce.h"

#define LEASES_FOLDER "leases"

enum {
  RENEW_SECONDS = 10,
  TRUST_SECONDS = 40,  // The holder relies on its lease for this long after a renewal.
  LAPSE_SECONDS = 60,  // Other processes respect it for this long.
  FIRST_PAUSE_MS = 100,
  MAX_PAUSE_MS = 3000,
};

struct Lease {
  const S3 *s3;
  S3Key key;
  bool is_sweeping;
  bool is_written;
  _Atomic time_t renewed_at;  // On the wall clock, which runs on while a machine sleeps.
  bool has_renewer;
  pthread_t renewer;
  sem_t ended;
};

static Error *write_lease(Lease *lease) {
  Arena *arena = arena_create();
  lease->is_written = true;
  Error *err = s3_write(lease->s3, arena, lease->key, "tank\n", NULL);
  arena_destroy(arena);
  return err;
}

// A lease that cannot be deleted expires by itself.
static void delete_lease(Lease *lease) {
  Arena *arena = arena_create();
  if (lease->is_written) error_free(s3_delete(lease->s3, arena, lease->key));
  lease->is_written = false;
  arena_destroy(arena);
}

static bool is_fresh(const Lease *lease) { return time(NULL) - lease->renewed_at <= TRUST_SECONDS; }

static void *renew_until_ended(void *context) {
  Lease *lease = context;
  while (is_fresh(lease) &&
         sem_timedwait(&lease->ended, &(struct timespec){time(NULL) + RENEW_SECONDS}) != 0) {
    time_t started_at = time(NULL);
    Error *err = write_lease(lease);
    if (!err && is_fresh(lease)) lease->renewed_at = started_at;
    error_free(err);
  }
  return NULL;
}

static void release(void *resource) {
  Lease *lease = resource;
  sem_post(&lease->ended);
  if (lease->has_renewer) pthread_join(lease->renewer, NULL);
  sem_destroy(&lease->ended);
  delete_lease(lease);
}

// gc also clears away the leases that have lapsed.
static Error *find_conflict(const Lease *lease, bool *out_has_conflict) {
  Arena *arena = arena_create();
  Listing listing = {0};
  time_t now = 0;
  Error *err = s3_list(lease->s3, arena, LEASES_FOLDER, &listing, &now);
  *out_has_conflict = false;
  for (size_t i = 0; !err && i < listing.count; i++) {
    const Listed *other = &listing.items[i];
    if (now - other->modified <= LAPSE_SECONDS)
      *out_has_conflict |= (strncmp(other->name, "gc-", 3) == 0) != lease->is_sweeping;
    else if (lease->is_sweeping)
      err = s3_delete(lease->s3, arena, (S3Key){LEASES_FOLDER, other->name});
  }
  arena_destroy(arena);
  return err;
}

static Error *acquire(Lease *lease, Progress *progress) {
  bool has_conflict = false;
  for (int waits = 1;; waits++) {
    lease->renewed_at = time(NULL);
    Error *err = lease->is_sweeping || !has_conflict ? write_lease(lease) : NULL;
    if (err || (err = find_conflict(lease, &has_conflict))) return err;
    if (!has_conflict && lease->is_written) return NULL;
    if (!lease->is_sweeping) delete_lease(lease);
    if (waits == 1)
      progress_note(progress, "waiting for a %s to finish", lease->is_sweeping ? "push" : "gc");
    clock_sleep_ms(clock_back_off_ms(FIRST_PAUSE_MS, MAX_PAUSE_MS, waits));
  }
}

Error *lease_take(const S3 *s3, Arena *arena, Access access, Progress *progress,
                  Lease **out_lease) {
  Lease *lease = arena_alloc(arena, 1, sizeof *lease);
  lease->s3 = s3;
  lease->is_sweeping = access == ACCESS_SWEEP;
  lease->key =
      (S3Key){LEASES_FOLDER,
              arena_printf(arena, "%s-%s", lease->is_sweeping ? "gc" : "push", nonce_create().hex)};
  sem_init(&lease->ended, 0, 0);
  arena_defer(arena, release, lease);
  Error *err = acquire(lease, progress);
  if (err) {
    lease->is_written = false;  // The service is not answering, so it is left to lapse.
    return err;
  }
  if ((errno = pthread_create(&lease->renewer, NULL, renew_until_ended, lease)))
    return error_from_errno("starting a thread");
  lease->has_renewer = true;
  *out_lease = lease;
  return NULL;
}

Error *lease_check(const Lease *lease) {
  if (is_fresh(lease)) return NULL;
  return error_new(ERROR_TRANSIENT,
                   "the lease on the bucket could not be renewed for %d s; run this again",
                   TRUST_SECONDS);
}
