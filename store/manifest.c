#include "store/manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/base/format.h"

#define ARTIFACT_TYPE "application/vnd.tank.artifact"
#define TITLE "org.opencontainers.image.title"

static const char *const media_types[] = {
    [LAYER_CONFIG] = "application/vnd.oci.empty.v1+json",
    [LAYER_FILE] = "application/vnd.tank.file",
    [LAYER_PACK] = "application/vnd.tank.pack+zip",
    [LAYER_CHUNK] = "application/vnd.tank.chunk",
};

json_t *descriptor_create(const char *media_type, const Blob *blob, json_t *annotations) {
  return json_pack("{s:s,s:s,s:I,s:o*}", "mediaType", media_type, "digest",
                   digest_text(&blob->digest).text, "size", (json_int_t)blob->size_bytes,
                   "annotations", annotations);
}

Error *descriptor_parse(json_t *descriptor, uint64_t limit_bytes, Blob *blob) {
  const char *digest;
  json_int_t size;
  Error *err;
  if ((err = json_take(descriptor, "{s:s,s:I}", "digest", &digest, "size", &size))) return err;
  if ((err = digest_parse(digest, &blob->digest))) return err;
  if (size < 0 || (uint64_t)size > limit_bytes)
    return error_new(ERROR_INPUT, "%s claims %lld bytes; the limit is %" PRIu64 " MiB", digest,
                     size, limit_bytes >> 20);
  blob->size_bytes = (uint64_t)size;
  return NULL;
}

const char *annotation_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(json_object_get(object, "annotations"), key));
}

json_t *oci_document_create(const char *media_type, const char *artifact_type, int format,
                            json_t *annotations) {
  json_object_set_new(annotations, "tank.format", json_sprintf("%d", format));
  return json_pack("{s:i,s:s,s:s,s:o}", "schemaVersion", 2, "mediaType", media_type, "artifactType",
                   artifact_type, "annotations", annotations);
}

Error *oci_document_check_format(const json_t *document, int *out_format) {
  const char *format = annotation_of(document, "tank.format");
  if (!format) return error_new(ERROR_INPUT, "it was not made by tank");
  int64_t version = strtoll(format, NULL, 10);
  if (out_format) *out_format = (int)version;
  return format_check("it", version, MANIFEST_FORMAT);
}

// ---- Entries

Blob entry_blob(const Entry *entry) {
  return (Blob){entry->digest, entry->manifest_bytes, BLOB_MANIFEST, entry->name};
}

static json_t *entry_annotations(const Entry *entry) {
  char *labels = json_dumps(entry->labels, JSON_COMPACT);
  json_t *annotations = json_pack("{s:s,s:s}", "tank.name", entry->name, "tank.labels", labels);
  free(labels);
  return annotations;
}

static Error *parse_entry_annotations(Arena *arena, const json_t *object, Entry *entry) {
  const char *name = annotation_of(object, "tank.name");
  const char *labels = annotation_of(object, "tank.labels");
  if (!name || !labels) return error_new(ERROR_INPUT, "a manifest has no tank.name or tank.labels");
  entry->name = arena_strdup(arena, name);
  entry->labels = json_in_arena(arena, json_loads(labels, 0, NULL));
  if (!json_is_list_of_strings(entry->labels))
    return error_new(ERROR_INPUT, "tank.labels is not a list of strings");
  return artifact_check_name(name);
}

json_t *entry_to_descriptor(const Entry *entry) {
  json_t *annotations = entry_annotations(entry);
  json_object_set_new(annotations, "tank.size", json_sprintf("%" PRIu64, entry->size_bytes));
  Blob blob = entry_blob(entry);
  return descriptor_create(MANIFEST_MEDIA_TYPE, &blob, annotations);
}

Error *entry_from_descriptor(Arena *arena, json_t *descriptor, Entry *out_entry) {
  Blob blob = {0};
  Error *err = descriptor_parse(descriptor, MAX_OCI_DOCUMENT_BYTES, &blob);
  if (err) return err;
  const char *size = annotation_of(descriptor, "tank.size");
  Entry entry = {.digest = blob.digest, .manifest_bytes = blob.size_bytes};
  entry.size_bytes = size ? strtoull(size, NULL, 10) : 0;
  if (entry.size_bytes > (uint64_t)MAX_LAYERS * MAX_LAYER_BYTES)
    return error_new(ERROR_INPUT, "tank.size is out of range");
  if ((err = parse_entry_annotations(arena, descriptor, &entry))) return err;
  *out_entry = entry;
  return NULL;
}

// ---- Manifests

static void complete_entry(Manifest *manifest, Bytes bytes) {
  manifest->entry.digest = digest_of(bytes);
  manifest->entry.manifest_bytes = bytes.size;
  manifest->entry.size_bytes = 0;
  for (size_t i = 1; i < manifest->layer_count; i++)
    manifest->entry.size_bytes += manifest->layers[i].blob.size_bytes;
}

static json_t *layer_to_descriptor(const Layer *layer) {
  json_t *annotations =
      layer->role == LAYER_CONFIG
          ? NULL
          : json_pack("{s:s,s:s*}", TITLE, layer->blob.title, "tank.whole", layer->whole);
  return descriptor_create(media_types[layer->role], &layer->blob, annotations);
}

Bytes manifest_format(Arena *arena, Manifest *manifest) {
  json_t *document =
      json_in_arena(arena, oci_document_create(MANIFEST_MEDIA_TYPE, ARTIFACT_TYPE, manifest->format,
                                               entry_annotations(&manifest->entry)));
  json_t *layers = json_array();
  for (size_t i = 1; i < manifest->layer_count; i++)
    json_array_append_new(layers, layer_to_descriptor(&manifest->layers[i]));
  json_object_set_new(document, "config", layer_to_descriptor(&manifest->layers[0]));
  json_object_set_new(document, "layers", layers);
  Bytes bytes = bytes_of_string(json_format(arena, document, JSON_COMPACT));
  complete_entry(manifest, bytes);
  return bytes;
}

static Error *parse_layer(Arena *arena, json_t *descriptor, Layer *layer) {
  const char *type, *title;
  Error *err;
  if ((err = descriptor_parse(descriptor, MAX_LAYER_BYTES, &layer->blob))) return err;
  if ((err = json_take(descriptor, "{s:s,s:{s:s}}", "mediaType", &type, "annotations", TITLE,
                       &title)))
    return err;
  layer->blob.title = arena_strdup(arena, title);
  for (layer->role = LAYER_FILE; strcmp(media_types[layer->role], type) != 0; layer->role++)
    if (layer->role == LAYER_CHUNK)
      return error_new(ERROR_INPUT, "no kind of layer \"%.80s\"", type);
  if (layer->role == LAYER_CHUNK) {
    const char *whole = annotation_of(descriptor, "tank.whole");
    if (!whole) return error_new(ERROR_INPUT, "a chunk has no tank.whole");
    layer->whole = arena_strdup(arena, whole);
  }
  return layout_check_path(title);
}

static Error *parse_document(Arena *arena, json_t *document, Manifest *manifest) {
  json_t *config, *layers;
  Error *err;
  if ((err = oci_document_check_format(document, &manifest->format))) return err;
  if ((err = parse_entry_annotations(arena, document, &manifest->entry))) return err;
  if ((err = json_take(document, "{s:o,s:o}", "config", &config, "layers", &layers))) return err;
  if (json_array_size(layers) < 1 || json_array_size(layers) > MAX_LAYERS)
    return error_new(ERROR_INPUT, "it must have from 1 to %d layers", MAX_LAYERS);
  manifest->layer_count = json_array_size(layers) + 1;
  manifest->layers = arena_alloc(arena, manifest->layer_count, sizeof(Layer));
  err = descriptor_parse(config, MAX_OCI_DOCUMENT_BYTES, &manifest->layers[0].blob);
  for (size_t i = 1; !err && i < manifest->layer_count; i++)
    err = parse_layer(arena, json_array_get(layers, i - 1), &manifest->layers[i]);
  return err;
}

Error *manifest_parse(Arena *arena, Bytes bytes, Manifest *out_manifest) {
  Arena *scratch = arena_create();
  Manifest manifest = {0};
  json_t *document;
  Error *err = json_parse(scratch, "manifest", bytes, &document);
  if (!err) err = parse_document(arena, document, &manifest);
  arena_destroy(scratch);
  if (err) return err;
  complete_entry(&manifest, bytes);
  *out_manifest = manifest;
  return NULL;
}

void manifest_add_blobs(Arena *arena, const Manifest *manifest, Blobs *blobs) {
  for (size_t i = 0; i < manifest->layer_count; i++)
    *ARENA_PUSH(arena, blobs->items, blobs->count) = manifest->layers[i].blob;
}
