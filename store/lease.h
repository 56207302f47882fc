// Keeps gc and publishers apart on a bucket, which has no locks.
//
// Without it, a publisher could find that an old blob is there, skip it, and move a tag to it just
// as gc deletes it. So each writes an object under `leases/` and only then looks for the other
// kind's. Listings are consistent, so at least one sees the other. A publisher then deletes its
// lease and waits, while gc keeps its own and waits. A lease is renewed while it is held, and that
// of a killed process lapses in a minute.
#pragma once

#include "store/s3.h"

typedef struct Lease Lease;

// Waits until no lease of the other kind is held. The lease is held until the arena is destroyed.
MUST_CHECK Error *lease_take(const S3 *s3, Arena *arena, Access access, Progress *progress,
                             Lease **out_lease);

// Fails if the lease may have lapsed. Call it before each step that relies on it.
MUST_CHECK Error *lease_check(const Lease *lease);
