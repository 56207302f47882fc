// An artifact's manifest, which is an OCI image manifest, and the descriptors that point at blobs.
// Parsers take untrusted bytes, and their results keep nothing of them.
#pragma once

#include "store/blob.h"
#include "store/entry.h"

#define MANIFEST_MEDIA_TYPE "application/vnd.oci.image.manifest.v1+json"
#define INDEX_MEDIA_TYPE "application/vnd.oci.image.index.v1+json"
#define EMPTY_CONFIG "{}"

enum {
  MAX_OCI_DOCUMENT_BYTES = 4 << 20,  // A manifest or an index.
  MAX_LAYER_BYTES = 256 << 20,
  MAX_LAYERS = 8192,
  PORTABLE_REFERENCES = 200,  // What every registry accepts in one document.
};

typedef enum {
  LAYER_CONFIG,  // The empty one that OCI asks for.
  LAYER_FILE,
  LAYER_PACK,
  LAYER_CHUNK,
} LayerRole;

typedef struct {
  Blob blob;
  LayerRole role;
  const char *whole;  // The path of the file that a chunk is of. Its chunks stand in order.
} Layer;

typedef struct {
  Entry entry;
  int format;     // That of its artifact.json.
  Layer *layers;  // The config is the first.
  size_t layer_count;
} Manifest;

// Reads the entry's name and labels, and sets the rest of it.
Bytes manifest_format(Arena *arena, Manifest *manifest);
MUST_CHECK Error *manifest_parse(Arena *arena, Bytes bytes, Manifest *out_manifest);

// Adds the blobs of its layers to `blobs`.
void manifest_add_blobs(Arena *arena, const Manifest *manifest, Blobs *blobs);

// The blob of an entry's manifest.
Blob entry_blob(const Entry *entry);

// An entry as an index or a store's name holds it. The caller owns the reference.
json_t *entry_to_descriptor(const Entry *entry);
MUST_CHECK Error *entry_from_descriptor(Arena *arena, json_t *descriptor, Entry *out_entry);

// Both take over the reference to `annotations`, and give the caller one to their result. An OCI
// document is a manifest or an index, and carries the format number.
json_t *descriptor_create(const char *media_type, const Blob *blob, json_t *annotations);
json_t *oci_document_create(const char *media_type, const char *artifact_type, int format,
                            json_t *annotations);

// Sets the digest and size of `blob`.
MUST_CHECK Error *descriptor_parse(json_t *descriptor, uint64_t limit_bytes, Blob *blob);

// NULL if the document or descriptor has no such annotation.
const char *annotation_of(const json_t *object, const char *key);

// A manifest or index of a newer format is ERROR_NEWER. `out_format` may be NULL.
MUST_CHECK Error *oci_document_check_format(const json_t *document, int *out_format);
