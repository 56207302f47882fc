// Random names, which no other process, on any machine, will choose.
#pragma once

typedef struct {
  char hex[33];
} Nonce;

Nonce nonce_create(void);
