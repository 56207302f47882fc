// A folder or bucket without tags may be another program's, so gc leaves it alone. While a first
// push is under way, or after it has failed, a marker blob shows that the blobs there are tank's.
#pragma once

#include "store/driver.h"

// Writes the marker, unless the remote has `tag` or cannot be swept.
MUST_CHECK Error *first_push_begin(Remote *remote, Arena *arena, const char *tag,
                                   bool *out_is_marked);

// Removes the marker.
MUST_CHECK Error *first_push_end(Remote *remote, Arena *arena);

MUST_CHECK Error *first_push_is_unfinished(Remote *remote, Arena *arena, bool *out_is_unfinished);
