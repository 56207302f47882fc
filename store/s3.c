// A URL is signed as it is written, so each is written in its canonical form: escaped, and with its
// query sorted.
#include "store/s3.h"

#include <curl/curl.h>
#include <string.h>

#include "store/aws.h"
#include "tank/formats/xml.h"

#define GOOGLE_ENDPOINT "https://storage.googleapis.com"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PLAIN_CHARACTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789._-"

// Google ignores If-Match on a PUT. It has conditions of its own, for requests signed its own way.
typedef struct {
  HttpSigning signing;  // Its scope lacks the region.
  const char *version_header;
  const char *if_version;
  const char *if_absent;
} Dialect;

static const Dialect amazon = {
    {"AWS4", "x-amz-", "s3/aws4_request"}, "ETag", "If-Match", "If-None-Match: *"};
static const Dialect google = {{"GOOG4", "x-goog-", "storage/goog4_request"},
                               "x-goog-generation",
                               "x-goog-if-generation-match",
                               "x-goog-if-generation-match: 0"};

struct S3 {
  HttpClient *client;
  const Dialect *dialect;
  const char *region;
  const char *bucket_url;
  const char *prefix;  // Empty, or ending in a slash.
  const char *certificates;
  HttpCredentials credentials;
};

static HttpCredentials credentials_of(const S3 *s3, Arena *arena, const AwsSettings *settings) {
  HttpCredentials keys = {.user = settings->access_key, .password = settings->secret_key};
  if (!keys.user) return keys;
  HttpSigning signing = s3->dialect->signing;
  signing.scope = arena_printf(arena, "%s/%s", s3->region, signing.scope);
  keys.signing = arena_copy(arena, &signing, 1, sizeof signing);
  if (settings->session_token && s3->dialect == &amazon)
    keys.header = arena_printf(arena, "x-amz-security-token: %s", settings->session_token);
  return keys;
}

static const char *bucket_url(Arena *arena, const char *endpoint, const char *region,
                              const char *bucket) {
  if (endpoint) {
    size_t length = strlen(endpoint);
    return arena_printf(arena, "%.*s/%s", (int)(length - (endpoint[length - 1] == '/')), endpoint,
                        bucket);
  }
  const char *host =
      arena_printf(arena, "s3.%s.amazonaws.com%s", region, strncmp(region, "cn-", 3) ? "" : ".cn");
  // Such a bucket goes in the path. Amazon's wildcard certificate does not cover a name with dots,
  // and old buckets have names that are not valid in a host name.
  return strpbrk(bucket, "._" CAPITALS) ? arena_printf(arena, "https://%s/%s", host, bucket)
                                        : arena_printf(arena, "https://%s.%s", bucket, host);
}

Error *s3_open(Arena *arena, const char *location, Progress *progress, S3 **out_s3) {
  const char *path = location + strlen("s3://");
  size_t length = strspn(path, PLAIN_CHARACTERS);
  if (!length || (path[length] && path[length] != '/'))
    return error_new(ERROR_INPUT,
                     "a bucket is written s3://BUCKET/PREFIX, with its keys in AWS_* variables");
  // These are refused because a URL's path is normalised and a listing's prefix is not, so the two
  // would disagree.
  const char *folders = arena_printf(arena, "/%s/", path);
  if (strstr(folders, "//") || strstr(folders, "/./") || strstr(folders, "/../"))
    return error_new(ERROR_INPUT, "a bucket's prefix cannot have \".\", \"..\" or \"//\" in it");

  bool is_google = strncasecmp(location, "gs:", 3) == 0;
  AwsSettings settings;
  Error *err = aws_find_settings(arena, &settings);
  if (err) return err;
  const char *endpoint = settings.endpoint ?: (is_google ? GOOGLE_ENDPOINT : NULL);
  is_google |= endpoint && url_same_origin(endpoint, GOOGLE_ENDPOINT);
  const char *region = is_google ? "auto" : settings.region ?: "us-east-1";
  if (region[strspn(region, PLAIN_CHARACTERS)])
    return error_new(ERROR_INPUT, "\"%s\" is not a region", region);

  S3 *s3 = arena_alloc(arena, 1, sizeof *s3);
  s3->dialect = is_google ? &google : &amazon;
  s3->bucket_url = bucket_url(arena, endpoint, region, arena_strndup(arena, path, length));
  s3->prefix = path[length] ? arena_printf(arena, "%s/", path + length + 1) : "";
  s3->region = region;
  s3->client = http_client_create(arena, progress);
  s3->certificates = settings.certificates;
  s3->credentials = credentials_of(s3, arena, &settings);
  *out_s3 = s3;
  return NULL;
}

static const char *object_url(const S3 *s3, Arena *arena, S3Key key) {
  const char *path = arena_printf(arena, "%s%s/%s", s3->prefix, key.folder, key.name);
  return arena_printf(arena, "%s/%s", s3->bucket_url, url_escape(arena, path, "/"));
}

typedef struct {
  HttpRequest request;
  const Digest *payload;  // Of the request's source.
  const char *condition;
  bool may_change;  // The object may be overwritten later, so it must not be cached.
  bool may_be_absent;
  HttpResponse response;
} Call;

// Adds what to do, where the service's own reason does not say.
static Error *explain(const S3 *s3, Arena *arena, const Call *call, Error *err) {
  int status = call->response.status;
  const char *code = xml_text(xml_parse(arena, call->response.body, "Error"), "Code");
  const char *region = http_header(&call->response, "x-amz-bucket-region");
  if (region && strcmp(region, s3->region) != 0 && (status == 301 || status == 400))
    return error_wrap(err, "set AWS_REGION=%.40s", region);
  if (status == 501 && call->condition)
    return error_wrap(err, "the service has no conditional writes, so a tag cannot move safely");
  if (strcmp(code, "RequestTimeTooSkewed") == 0) return error_wrap(err, "set this machine's clock");
  if (strcmp(code, "NoSuchBucket") == 0) return error_recode(err, ERROR_INPUT);
  if (status != 403) return err;
  if (call->may_be_absent && (!*code || strcmp(code, "AccessDenied") == 0))
    err = error_wrap(err, "forbidden or absent (without ListBucket, S3 does not say which)");
  return s3->credentials.user ? err : error_wrap(err, "%s", aws_explain_missing_keys(arena));
}

static Error *s3_call(const S3 *s3, Arena *arena, Call *call) {
  Digest payload = call->payload ? *call->payload : digest_of(call->request.body);
  const char *headers[4] = {
      arena_printf(arena, "%scontent-sha256: %s", s3->dialect->signing.header_prefix, payload.hex)};
  size_t count = 1;
  if (call->condition) headers[count++] = call->condition;
  // Unless told so, Google serves a public object from its caches for an hour, and a CDN longer.
  if (call->may_change) headers[count] = "Cache-Control: no-cache";
  HttpRequest request = call->request;
  request.headers = headers;
  request.credentials = s3->credentials;
  request.certificates = s3->certificates;
  Error *err = http_send(s3->client, arena, &request, &call->response);
  return err ? explain(s3, arena, call, err) : NULL;
}

Error *s3_get(const S3 *s3, Arena *arena, S3Key key, Sink *sink) {
  return s3_call(s3, arena,
                 &(Call){{.url = object_url(s3, arena, key), .sink = sink}, .may_be_absent = true});
}

Error *s3_size(const S3 *s3, Arena *arena, S3Key key, uint64_t *out_size_bytes) {
  Call call = {{"HEAD", object_url(s3, arena, key)}, .may_be_absent = true};
  Error *err = s3_call(s3, arena, &call);
  if (!err)
    *out_size_bytes = strtoull(http_header(&call.response, "Content-Length") ?: "", NULL, 10);
  return err;
}

Error *s3_read(const S3 *s3, Arena *arena, S3Key key, TagState *out_state) {
  Call call = {{.url = object_url(s3, arena, key), .limit_bytes = MAX_TAG_BYTES},
               .may_be_absent = true};
  Error *err = s3_call(s3, arena, &call);
  if (err) return err;
  *out_state = (TagState){(const char *)call.response.body.data,
                          http_header(&call.response, s3->dialect->version_header)};
  return NULL;
}

Error *s3_put(const S3 *s3, Arena *arena, S3Key key, const Digest *digest, Source *source) {
  return s3_call(s3, arena, &(Call){{"PUT", object_url(s3, arena, key), .source = source}, digest});
}

static Error *write_text(const S3 *s3, Arena *arena, S3Key key, const char *text,
                         const TagState *expected) {
  Call call = {{"PUT", object_url(s3, arena, key), .body = bytes_of_string(text)},
               .may_change = true};
  if (expected && expected->text && !expected->version)
    return error_new(ERROR_ENVIRONMENT, "the service gave no %s, so a swap would not be safe",
                     s3->dialect->version_header);
  if (expected)
    call.condition = expected->text
                         ? arena_printf(arena, "%s: %s", s3->dialect->if_version, expected->version)
                         : s3->dialect->if_absent;
  Error *err = s3_call(s3, arena, &call);
  // If-Match on an object that has gone meanwhile gives 404.
  return expected && error_is(err, ERROR_NOT_FOUND) ? error_recode(err, ERROR_CONFLICT) : err;
}

// Ceph and DigitalOcean's Spaces refuse an ETag in the quotes that HTTP asks for. So if the object
// has not changed after all, the condition is sent again without them.
Error *s3_write(const S3 *s3, Arena *arena, S3Key key, const char *text, const TagState *expected) {
  Error *err = write_text(s3, arena, key, text, expected);
  if (!error_is(err, ERROR_CONFLICT) || !expected || !expected->version ||
      *expected->version != '"')
    return err;
  TagState now = {0};
  error_free(s3_read(s3, arena, key, &now));
  if (!now.version || strcmp(now.version, expected->version) != 0) return err;
  error_free(err);
  now.version = arena_strndup(arena, now.version + 1, strcspn(now.version + 1, "\""));
  return write_text(s3, arena, key, text, &now);
}

Error *s3_delete(const S3 *s3, Arena *arena, S3Key key) {
  return error_unless_absent(s3_call(s3, arena, &(Call){{"DELETE", object_url(s3, arena, key)}}));
}

// Adds the objects that lie right under `prefix`, and gives the page's last key. NULL if one lacks
// its name or its time, by which a lease is judged.
static const char *read_page(Arena *arena, const XmlElement *page, const char *prefix,
                             Listing *listing) {
  const char *key = "";
  for (const XmlElement *item = page->first_child; item; item = item->next_sibling) {
    if (strcmp(item->name, "Contents") != 0) continue;
    key = xml_text(item, "Key");
    struct tm modified = {0};
    if (!*key || !strptime(xml_text(item, "LastModified"), "%Y-%m-%dT%H:%M:%S", &modified))
      return NULL;
    // A console that makes a folder leaves an object with the prefix as its key.
    const char *name = strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : "";
    if (*name && !strchr(name, '/'))
      *ARENA_PUSH(arena, listing->items, listing->count) =
          (Listed){name, strtoull(xml_text(item, "Size"), NULL, 10), timegm(&modified)};
  }
  return key;
}

// The first version of ListObjects, which every compatible store has.
Error *s3_list(const S3 *s3, Arena *arena, const char *folder, Listing *out_listing,
               time_t *out_now) {
  const char *prefix = arena_printf(arena, "%s%s/", s3->prefix, folder), *marker = "";
  Listing listing = {0};
  for (bool has_more = true; has_more;) {
    const char *start =
        *marker ? arena_printf(arena, "marker=%s&", url_escape(arena, marker, "")) : "";
    Call call = {{.url = arena_printf(arena, "%s/?%sprefix=%s", s3->bucket_url, start,
                                      url_escape(arena, prefix, ""))}};
    Error *err = s3_call(s3, arena, &call);
    if (err) return err;
    const XmlElement *page = xml_parse(arena, call.response.body, "ListBucketResult");
    const char *last = page ? read_page(arena, page, prefix, &listing) : NULL;
    // Amazon gives no NextMarker, so the last key is used. Services that do give one may send a
    // page with no keys.
    const char *next = xml_text(page, "NextMarker");
    has_more = strcmp(xml_text(page, "IsTruncated"), "true") == 0;
    // A listing that silently lacked a tag would have gc delete that tag's blobs.
    if (!last || (has_more && (*next ? strcmp(next, marker) == 0 : strcmp(last, marker) <= 0)))
      return error_new(ERROR_ENVIRONMENT, "the listing of %s is not whole", prefix);
    marker = *next ? next : last;
    const char *date = http_header(&call.response, "Date");
    time_t now = date ? curl_getdate(date, NULL) : -1;
    if (out_now) *out_now = now < 0 ? time(NULL) : now;
  }
  *out_listing = listing;
  return NULL;
}
