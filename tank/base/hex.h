// Bytes as hexadecimal text.
#pragma once

#include "tank/base/memory.h"

// Writes two lower-case digits for each byte, and a terminator. Returns `out_hex`.
char *hex_encode(Bytes bytes, char *out_hex);
