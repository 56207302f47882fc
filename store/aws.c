#include "store/aws.h"

#include <ctype.h>
#include <string.h>

#include "tank/base/map.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

enum { MAX_FILE_BYTES = 16 << 20 };

static char *trim(char *text) {
  while (isspace((unsigned char)*text)) text++;
  for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);) *--end = 0;
  return text;
}

typedef struct {
  const char *prefix;  // "profile " in the file config, except for the default profile.
  const char *name;
} Heading;

// `aws configure` puts a name with spaces in quotes.
static bool is_heading(const char *line, Heading heading) {
  line += strspn(line, "[ \t");
  if (strncmp(line, heading.prefix, strlen(heading.prefix)) != 0) return false;
  line += strlen(heading.prefix);
  line += strspn(line, " \t\"'");
  if (strncmp(line, heading.name, strlen(heading.name)) != 0) return false;
  line += strlen(heading.name);
  return line[strspn(line, " \t\"'")] == ']';
}

// Adds the values of one section of an INI file. A key without a value, such as `s3 =`, opens an
// indented group that is not the section's own.
static void read_section(char *text, Heading heading, Map *values) {
  bool is_inside = false, is_in_group = false;
  for (char *line; (line = strsep(&text, "\r\n"));) {
    if (is_in_group && isblank((unsigned char)*line)) continue;
    char *value = trim(line);
    if (*value == '[') is_inside = is_heading(value, heading);
    if (!is_inside || strchr("[#;", *value)) continue;
    char *key = trim(strsep(&value, "=:"));
    for (char *at = key; *at; at++) *at = (char)tolower((unsigned char)*at);
    is_in_group = !value || !*(value = trim(value));
    if (!is_in_group) map_set(values, key, value);
  }
}

// A file at its usual place need not be there, or be readable.
static Error *read_file(const char *variable, const char *name, Heading heading, Map *values) {
  Arena *arena = values->arena;
  const char *path = environment_get(variable), *home = environment_get("HOME");
  if (!path && !home) return NULL;
  Bytes bytes;
  Error *err = file_read(arena, path ?: arena_printf(arena, "%s/.aws/%s", home, name),
                         MAX_FILE_BYTES, &bytes);
  if (!err)
    read_section(arena_strdup(arena, (const char *)bytes_without_bom(bytes).data), heading, values);
  if (path) return error_wrap(error_unless_absent(err), "%s", variable);
  error_free(err);
  return NULL;
}

static Error *read_profile(const char *name, Map *values) {
  const char *prefix = strcmp(name, "default") == 0 ? "" : "profile ";
  return read_file("AWS_CONFIG_FILE", "config", (Heading){prefix, name}, values)
             ?: read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", (Heading){"", name},
                          values);
}

static bool has_own_keys(const Map *profile) {
  // The keys of a profile with a role only serve to ask for that role's.
  return map_get(profile, "aws_access_key_id") && map_get(profile, "aws_secret_access_key") &&
         !map_get(profile, "role_arn");
}

static Error *fill_from_profile(Arena *arena, const char *name, AwsSettings *settings) {
  Map profile = {arena};
  Error *err = read_profile(name, &profile);
  if (err || !has_own_keys(&profile)) return err;
  settings->access_key = map_get(&profile, "aws_access_key_id");
  settings->secret_key = map_get(&profile, "aws_secret_access_key");
  settings->session_token = map_get(&profile, "aws_session_token");
  if (!settings->region) settings->region = map_get(&profile, "region");
  if (!settings->endpoint) settings->endpoint = map_get(&profile, "endpoint_url");
  if (!settings->certificates) settings->certificates = map_get(&profile, "ca_bundle");
  return NULL;
}

Error *aws_find_settings(Arena *arena, AwsSettings *out_settings) {
  *out_settings = (AwsSettings){
      .access_key = environment_get("AWS_ACCESS_KEY_ID"),
      .secret_key = environment_get("AWS_SECRET_ACCESS_KEY"),
      .session_token = environment_get("AWS_SESSION_TOKEN"),
      .region = environment_get("AWS_REGION") ?: environment_get("AWS_DEFAULT_REGION"),
      .endpoint = environment_get("AWS_ENDPOINT_URL_S3") ?: environment_get("AWS_ENDPOINT_URL"),
      .certificates = environment_get("AWS_CA_BUNDLE"),
  };
  const char *key = out_settings->access_key, *profile = environment_get("AWS_PROFILE");
  if (!key != !out_settings->secret_key)
    return error_new(ERROR_INPUT,
                     "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (key && strpbrk(key, "\r\n"))
    return error_new(ERROR_INPUT, "AWS_ACCESS_KEY_ID holds a line break");
  return !key && profile ? fill_from_profile(arena, profile, out_settings) : NULL;
}

const char *aws_explain_missing_keys(Arena *arena) {
  const char *profile = environment_get("AWS_PROFILE");
  if (!profile)
    return "AWS_ACCESS_KEY_ID is not set, nor AWS_PROFILE (AWS_PROFILE=default takes the keys of "
           "`aws configure`)";
  return arena_printf(arena,
                      "AWS_ACCESS_KEY_ID is not set, and the profile \"%s\" holds no keys (for a "
                      "role or a single sign-on, run: eval \"$(aws configure export-credentials "
                      "--format env)\")",
                      profile);
}
