// Each server has a folder in the outbox, so that a record never goes to the wrong one.
#include "nightly/outbox.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tank/base/digest.h"
#include "tank/net/http.h"
#include "tank/os/file.h"

typedef struct {
  Arena *arena;
  HttpClient *client;
  const char *url;
  const char *token;
  const char *directory;
} Sender;

// Moves a record that the server rejects to refused/, so that it neither blocks the others nor is
// lost.
static Error *move_to_refused(const Sender *sender, const char *path, Error *refusal) {
  const char *folder = path_join(sender->arena, sender->directory, "refused");
  const char *kept = path_join(sender->arena, folder, basename(path));
  Error *err = directory_make(folder);
  if (!err && rename(path, kept) != 0) err = error_from_errno("moving %s", path);
  if (!err) return error_prefix(refusal, "the record in %s was refused", kept);
  error_free(refusal);
  return err;
}

// `out_is_refused` says that the fault lies with this record.
static Error *deliver(const Sender *sender, const char *path, json_t **out_answer,
                      bool *out_is_refused) {
  Arena *arena = sender->arena;
  HttpRequest request = {
      .method = "POST",
      .url = sender->url,
      .headers = (const char *const[]){"Content-Type: application/gzip", NULL},
      .credentials = {.bearer = sender->token},
      .limit_bytes = MAX_RECORD_BYTES,
  };
  HttpResponse response = {0};
  Error *err =
      file_map(arena, path, &request.body) ?: http_send(sender->client, arena, &request, &response);
  *out_is_refused = response.status == 400 || response.status == 409 || response.status == 413;
  if (*out_is_refused) return move_to_refused(sender, path, err);
  if (err) return err;

  // A login page or a proxy may answer 200 too.
  error_free(json_parse(arena, "", response.body, out_answer));
  if (!json_is_array(json_object_get(*out_answer, "changes")))
    return error_new(ERROR_ENVIRONMENT, "%s did not answer as `tank serve` does",
                     url_redact(arena, sender->url));
  return unlink(path) == 0 || errno == ENOENT ? NULL : error_from_errno("removing %s", path);
}

static Error *deliver_all(const Sender *sender, const char *own_name, Changes *out_changes) {
  const char **paths = NULL;
  size_t count = 0;
  Error *first_refusal = NULL, *err = record_list(sender->arena, sender->directory, &paths, &count);
  for (size_t i = 0; !err && i < count; i++) {
    json_t *answer = NULL;
    bool is_refused;
    err = deliver(sender, paths[i], &answer, &is_refused);
    if (!err && strcmp(basename(paths[i]), own_name) == 0)
      err = changes_from_json(sender->arena, json_object_get(answer, "changes"), out_changes);
    // Another job on this tank may have sent the record first.
    if (!is_refused && !(error_is(err, ERROR_NOT_FOUND) && !file_exists(paths[i]))) continue;
    if (is_refused && !first_refusal)
      first_refusal = err;
    else
      error_free(err);
    err = NULL;
  }
  if (!err) return first_refusal;
  error_free(first_refusal);
  return error_prefix(err, "records are kept in %s until they can be sent", sender->directory);
}

Error *outbox_send(Arena *arena, const Outbox *outbox, const Record *record, Changes *out_changes) {
  size_t length = strlen(outbox->url);
  while (length && outbox->url[length - 1] == '/') length--;
  const char *url = arena_printf(arena, "%.*s/api/v1/records", (int)length, outbox->url);
  Sender sender = {
      .arena = arena,
      .client = http_client_create(arena, NULL),
      .url = url,
      .token = outbox->token,
      .directory =
          arena_printf(arena, "%s/outbox/%.12s", outbox->tank, digest_of(bytes_of_string(url)).hex),
  };
  Error *err = record_save(arena, record, sender.directory);
  if (err) return err;
  err = deliver_all(&sender, record_file_name(arena, record), out_changes);
  return error_recode(err, ERROR_ENVIRONMENT);
}
