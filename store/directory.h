// A remote that is a folder, on this machine or shared among many. Every store is one too.
#pragma once

#include "store/driver.h"

extern const Driver directory_driver;

// The folder at `root`, whatever its name looks like.
Remote *directory_remote(Arena *arena, const char *root, Progress *progress);

// Lets one process at a time read a small file of the folder and replace it. The lock is held until
// the arena is destroyed.
MUST_CHECK Error *directory_lock_swaps(Arena *arena, const char *root);
