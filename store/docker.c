// No message here quotes config.json or a helper's output, since either holds secrets.
#include "store/docker.h"

#include <openssl/evp.h>
#include <string.h>

#include "tank/formats/json.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

enum { MAX_CONFIG_BYTES = 4 << 20, HELPER_TIMEOUT_MS = 60000 };

static const char *text_of(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text && *text ? text : NULL;
}

// Keys are hosts, or in older files URLs.
static json_t *find_host(json_t *by_host, const char *host) {
  const char *key;
  json_t *value = json_object_get(by_host, host);
  if (value) return value;
  json_object_foreach (by_host, key, value) {
    const char *separator = strstr(key, "://"), *start = separator ? separator + 3 : key;
    if (strcspn(start, "/") == strlen(host) && strncasecmp(start, host, strlen(host)) == 0)
      return value;
  }
  return NULL;
}

static void ask_helper(Arena *arena, const char *helper, const char *server, Progress *progress,
                       Account *account) {
  const char *argv[] = {arena_printf(arena, "docker-credential-%s", helper), "get", NULL};
  ProcessReport report;
  Error *err =
      process_run(arena, &(ProcessOptions){HELPER_TIMEOUT_MS, .input = server}, argv, &report);
  const char *start = err ? NULL : strchr(report.log, '{');
  // Exit status 1 is how a helper says that it has nothing for this server.
  if (err && report.exit_status != 1)
    progress_note(progress, "%s failed; going on without it", argv[0]);
  error_free(err);
  if (!start) return;
  json_t *answer = json_in_arena(arena, json_loads(start, JSON_DISABLE_EOF_CHECK, NULL));
  const char *user = text_of(answer, "Username"), *secret = text_of(answer, "Secret");
  if (user && secret)
    *account =
        strcmp(user, "<token>") ? (Account){user, secret} : (Account){.refresh_token = secret};
}

static Error *read_auth(Arena *arena, const json_t *auth, Account *account) {
  *account = (Account){text_of(auth, "username"), text_of(auth, "password"),
                       text_of(auth, "identitytoken")};
  const char *encoded = text_of(auth, "auth");
  if (!encoded) return NULL;
  char *pair = arena_alloc(arena, strlen(encoded) + 1, 1), *colon;
  if (EVP_DecodeBlock((uint8_t *)pair, (const uint8_t *)encoded, (int)strlen(encoded)) < 0 ||
      !(colon = strchr(pair, ':')))
    return error_new(ERROR_INPUT, "an \"auth\" is not the base64 of USER:PASSWORD");
  *colon = '\0';
  account->user = pair;
  account->password = colon + 1;
  return NULL;
}

static Error *read_config(Arena *arena, const char *path, json_t **out_config) {
  Bytes bytes;
  Error *err = file_read(arena, path, MAX_CONFIG_BYTES, &bytes);
  if (err || !bytes.size) return error_unless_absent(err);
  if (!(err = json_parse(arena, path, bytes, out_config))) return NULL;
  error_free(err);
  return error_new(ERROR_INPUT, "%s is not valid JSON in UTF-8", path);
}

bool docker_is_hub(const char *host) {
  return strcasecmp(host, "docker.io") == 0 || strcasecmp(host, "index.docker.io") == 0 ||
         strcasecmp(host, DOCKER_HUB_HOST) == 0;
}

Error *docker_find_account(Arena *arena, const char *host, Progress *progress,
                           Account *out_account) {
  *out_account =
      (Account){environment_get("TANK_REGISTRY_USER"), environment_get("TANK_REGISTRY_PASSWORD")};
  if (out_account->user) return NULL;
  const char *folder = environment_get("DOCKER_CONFIG"), *home = environment_get("HOME");
  if (!folder && !home) return NULL;
  const char *path =
      path_join(arena, folder ? folder : path_join(arena, home, ".docker"), "config.json");
  json_t *config = NULL;
  Error *err = read_config(arena, path, &config);
  if (err) return err;

  bool is_hub = docker_is_hub(host);
  if (is_hub) host = "index.docker.io";
  const char *helper = json_string_value(find_host(json_object_get(config, "credHelpers"), host));
  if (helper || (helper = text_of(config, "credsStore")))
    ask_helper(arena, helper, is_hub ? "https://index.docker.io/v1/" : host, progress, out_account);
  if (out_account->user || out_account->refresh_token) return NULL;
  return error_wrap(
      read_auth(arena, find_host(json_object_get(config, "auths"), host), out_account), "%s", path);
}
