#include "tank/os/nonce.h"

#include <stdlib.h>
#include <unistd.h>

#include "tank/base/hex.h"

Nonce nonce_create(void) {
  Nonce nonce;
  uint8_t random[sizeof nonce.hex / 2];
  if (getentropy(random, sizeof random) != 0) abort();
  hex_encode((Bytes){random, sizeof random}, nonce.hex);
  return nonce;
}
