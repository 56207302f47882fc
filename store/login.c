#include "store/login.h"

#include <pthread.h>
#include <string.h>

#include "tank/formats/json.h"

enum { MAX_LOGINS = 2 };  // For one request. The first may get a token that is about to expire.

struct Login {
  HttpClient *client;
  const char *origin;
  const char *repository;
  Account account;

  pthread_mutex_t lock;  // Guards the rest.
  bool wants_push;
  Arena *tokens;
  HttpCredentials credentials;
  unsigned generation;
};

static void login_destroy(void *resource) {
  Login *login = resource;
  arena_destroy(login->tokens);
  pthread_mutex_destroy(&login->lock);
}

Login *login_create(Arena *arena, const char *origin, const char *repository, Account account,
                    Progress *progress) {
  Login *login = arena_alloc(arena, 1, sizeof *login);
  *login = (Login){http_client_create(arena, progress), origin, repository, account,
                   .tokens = arena_create()};
  pthread_mutex_init(&login->lock, NULL);
  arena_defer(arena, login_destroy, login);
  return login;
}

// Drops a token that allows only pulling. Some registries refuse a push with such a token without
// sending a new challenge.
void login_want_push(Login *login) {
  pthread_mutex_lock(&login->lock);
  if (!login->wants_push) login->credentials.bearer = NULL;
  login->wants_push = true;
  pthread_mutex_unlock(&login->lock);
}

// A registry may offer several schemes. NULL if Bearer is not among them.
static const char *find_bearer(const char *challenges) {
  for (const char *at = challenges; at; at = strchr(at, ',')) {
    at += strspn(at, ", ");
    if (strncasecmp(at, "Bearer ", strlen("Bearer ")) == 0) return at;
  }
  return NULL;
}

// From `Bearer realm="...",service=...`. NULL if it is not there.
static const char *challenge_parameter(Arena *arena, const char *challenge, const char *wanted) {
  for (const char *at = challenge + strcspn(challenge, " "); *(at += strspn(at, " ,"));) {
    const char *name = at;
    size_t name_length = strcspn(name, "=");
    if (!name[name_length]) break;
    bool is_quoted = name[name_length + 1] == '"';
    const char *value = name + name_length + 1 + is_quoted;
    size_t length = strcspn(value, is_quoted ? "\"" : ", ");
    if (name_length == strlen(wanted) && strncasecmp(name, wanted, name_length) == 0)
      return arena_strndup(arena, value, length);
    at = value + length + (is_quoted && value[length]);
  }
  return NULL;
}

// Our repository, and whatever else the challenge names: a mirror's own name for it, or ECR's
// "aws".
static const char *list_scopes(const Login *login, Arena *arena, const char *challenge) {
  const char *separator = login->account.refresh_token ? "%20" : "&scope=";
  const char *ours = arena_printf(arena, "repository:%s:", login->repository);
  const char *scopes = url_escape(
      arena, arena_printf(arena, "%spull%s", ours, login->wants_push ? ",push" : ""), "");
  char *rest = arena_strdup(arena, challenge_parameter(arena, challenge, "scope") ?: "");
  for (const char *scope; (scope = strsep(&rest, " "));)
    if (*scope && strncmp(scope, ours, strlen(ours)) != 0)
      scopes = arena_printf(arena, "%s%s%s", scopes, separator, url_escape(arena, scope, ""));
  return scopes;
}

static Error *get_token(Login *login, Arena *arena, const char *challenge) {
  const char *realm = challenge_parameter(arena, challenge, "realm");
  const char *service = challenge_parameter(arena, challenge, "service");
  if (!realm) return error_new(ERROR_ENVIRONMENT, "the registry's challenge names no realm");
  if (url_is_downgrade(login->origin, realm))
    return error_new(ERROR_ENVIRONMENT, "the token service %s is not secure",
                     url_redact(arena, realm));

  const char *form = arena_printf(arena, "scope=%s", list_scopes(login, arena, challenge));
  if (service) form = arena_printf(arena, "%s&service=%s", form, url_escape(arena, service, ""));
  const Account *account = &login->account;
  HttpRequest request = {
      .url = arena_printf(arena, "%s%c%s", realm, strchr(realm, '?') ? '&' : '?', form),
      .credentials = {.user = account->user, .password = account->password}};
  static const char *const form_type[] = {"Content-Type: application/x-www-form-urlencoded", NULL};
  if (account->refresh_token) {
    form = arena_printf(arena, "%s&client_id=tank&grant_type=refresh_token&refresh_token=%s", form,
                        url_escape(arena, account->refresh_token, ""));
    // A redirect would carry the body, and the secret in it, to wherever it points.
    request = (HttpRequest){"POST",
                            realm,
                            .headers = form_type,
                            .body = bytes_of_string(form),
                            .credentials.elsewhere = account->refresh_token,
                            .keep_redirect = true};
  }
  HttpResponse response;
  Error *err = http_send(login->client, arena, &request, &response);
  if (err)
    return error_recode(err, ERROR_ENVIRONMENT);  // Its 404 does not mean that a blob is absent.
  json_t *answer = json_in_arena(arena, json_loads((const char *)response.body.data, 0, NULL));
  const char *token = json_string_value(json_object_get(answer, "token"));
  if (!token || !*token) token = json_string_value(json_object_get(answer, "access_token"));
  if (!token || !*token)
    return error_new(ERROR_ENVIRONMENT, "%s gave no token", url_redact(arena, realm));
  login->credentials = (HttpCredentials){.bearer = arena_strdup(login->tokens, token)};
  return NULL;
}

// Answers the challenge, unless another thread has logged in since `generation`.
static Error *log_in(Login *login, Arena *arena, const char *challenges, unsigned generation) {
  Error *err = NULL;
  pthread_mutex_lock(&login->lock);
  if (login->generation == generation) {
    const char *bearer = find_bearer(challenges);
    if (bearer)
      err = get_token(login, arena, bearer);
    else
      login->credentials =
          (HttpCredentials){.user = login->account.user, .password = login->account.password};
    login->generation += !err;
  }
  pthread_mutex_unlock(&login->lock);
  return err;
}

Error *login_send(Login *login, Arena *arena, HttpRequest request, HttpResponse *response) {
  Error *err;
  for (int logins = 0;; logins++) {
    pthread_mutex_lock(&login->lock);
    unsigned generation = login->generation;
    if (url_same_origin(request.url, login->origin)) request.credentials = login->credentials;
    pthread_mutex_unlock(&login->lock);

    err = http_send(login->client, arena, &request, response);
    const char *challenges = http_header_list(arena, response, "WWW-Authenticate");
    bool is_refused = response->status == 401 || response->status == 403;
    if (!is_refused || !url_same_origin(response->url, login->origin)) return err;
    if (response->status == 403 || !*challenges || logins == MAX_LOGINS) break;
    error_free(err);
    if ((err = log_in(login, arena, challenges, generation))) break;
  }
  bool has_account = login->account.user || login->account.refresh_token;
  if (has_account)
    return error_wrap(err, response->status == 403 ? "not allowed for this account" : "logging in");
  return error_wrap(
      err,
      "not logged in; use `docker login`, or set TANK_REGISTRY_USER and TANK_REGISTRY_PASSWORD");
}
