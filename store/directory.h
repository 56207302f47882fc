// A remote that is a folder, on this machine or shared among many. Every store is one too.
#pragma once

#include "store/driver.h"

extern const Driver directory_driver;

// The folder at `root`, whatever its name looks like.
Remote *directory_remote(Arena *arena, const char *root, Progress *progress);
