#include "tank/base/hex.h"

char *hex_encode(Bytes bytes, char *out_hex) {
  static const char digits[] = "0123456789abcdef";
  for (size_t i = 0; i < bytes.size; i++) {
    out_hex[2 * i] = digits[bytes.data[i] >> 4];
    out_hex[2 * i + 1] = digits[bytes.data[i] & 15];
  }
  out_hex[2 * bytes.size] = '\0';
  return out_hex;
}
