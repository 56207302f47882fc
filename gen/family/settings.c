#include "gen/family/settings.h"

json_t *setting_get(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

const char *setting_string(const json_t *object, const char *key, const char *fallback) {
  return json_string_value(setting_get(object, key)) ?: fallback;
}

Error *setting_flag(const json_t *object, const char *key, bool fallback, bool *out_flag) {
  const json_t *given = setting_get(object, key);
  if (given && !json_is_boolean(given))
    return error_new(ERROR_INPUT, "%s must be true or false, without quotes", key);
  *out_flag = given ? json_is_true(given) : fallback;
  return NULL;
}

Error *setting_size(const json_t *object, const char *key, int64_t max, int64_t *value) {
  const json_t *given = setting_get(object, key);
  if (given) *value = json_integer_value(given);
  if (*value >= 1 && *value <= max) return NULL;
  return error_new(ERROR_INPUT, "%s must be a whole number from 1 to %lld", key, (long long)max);
}

Error *setting_positive(const json_t *object, const char *key, double *value) {
  const json_t *given = setting_get(object, key);
  if (given) *value = json_number_value(given);
  return *value > 0 ? NULL : error_new(ERROR_INPUT, "%s must be a number above 0", key);
}
