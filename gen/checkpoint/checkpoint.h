// A Hugging Face checkpoint: config.json, the tokenizer's files, and weights in model.safetensors
// or pytorch_model.bin, whole or sharded. All of it belongs to the arena that it was opened in.
#pragma once

#include "gen/checkpoint/hub.h"
#include "tank/artifact/artifact.h"

typedef struct {
  const char *name;  // The repository or folder, for messages.
  json_t *config;
  json_t *generation_config;  // Of a causal language model that has one.
  json_t *digests;            // Of every file read, in the form of HubSource's pins.

  // Named as transformers names them today, without the base model's prefix: what was saved as
  // "bert.embeddings.LayerNorm.gamma" is "embeddings.LayerNorm.weight". Dtypes are as saved.
  Weight *weights;
  size_t weight_count;
  Bytes *mappings;  // Of the files that hold them.
  size_t mapping_count;

  // Under "tokenizer/", ready to be an artifact's attachments. There may be none.
  Attachment *tokenizer_files;
  size_t tokenizer_file_count;
} Checkpoint;

// Fails as hub_map_file does, except that a missing or malformed file is ERROR_INPUT.
MUST_CHECK Error *checkpoint_open(Arena *arena, const HubSource *source, Progress *progress,
                                  Checkpoint *out_checkpoint);

// Gives back the memory that reading weights took. They stay valid.
void checkpoint_drop_pages(const Checkpoint *checkpoint);

// NULL if the checkpoint has no such weight.
const Tensor *checkpoint_find(const Checkpoint *checkpoint, const char *name);

// Replaces `*tensor` with the weight called `name`, which must be there, and be floats of its
// shape.
MUST_CHECK Error *checkpoint_get(Arena *arena, const Checkpoint *checkpoint, const char *name,
                                 Tensor *tensor);
