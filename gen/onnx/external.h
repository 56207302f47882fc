// External data: tensors that lie in files beside the model. No path may leave the model's folder.
#pragma once

#include "gen/onnx/message.h"
#include "tank/base/map.h"

typedef struct {
  const char *folder;
  Map files;  // By location: the Bytes of each, once it is mapped.
} ExternalData;

static inline bool tensor_is_external(const TensorProto *tensor) {
  return tensor->data_location == 1;
}

// Checks how the tensor's location is written, and adds it to the files.
MUST_CHECK Error *external_note(ExternalData *external, const TensorProto *tensor);

// The tensor's bytes, which need not be aligned. It must have been noted.
MUST_CHECK Error *external_read(ExternalData *external, const TensorProto *tensor,
                                size_t size_bytes, const void **out_data);

// Gives back the memory of the file that the tensor was read from.
void external_drop_pages(const ExternalData *external, const TensorProto *tensor);
