// Settings in the JSON files of a checkpoint: its config.json, and its tokenizer's files. One that
// is null counts as missing. Faults are ERROR_INPUT, and name the key.
#pragma once

#include "tank/formats/json.h"

// NULL if it is missing.
json_t *setting_get(const json_t *object, const char *key);

// The fallback also stands for a setting that is no string.
const char *setting_string(const json_t *object, const char *key, const char *fallback);

MUST_CHECK Error *setting_flag(const json_t *object, const char *key, bool fallback,
                               bool *out_flag);

// A whole number from 1 to `max`, and any number above 0. For a missing setting these leave
// `*value` as it is, so a 0 there makes the setting required.
MUST_CHECK Error *setting_size(const json_t *object, const char *key, int64_t max, int64_t *value);
MUST_CHECK Error *setting_positive(const json_t *object, const char *key, double *value);
