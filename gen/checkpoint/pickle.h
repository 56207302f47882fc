// Python's pickles, as torch.save writes them, read as data. Nothing in one is ever run: the few
// constructors of containers and tensors are known by name, and any other is refused.
#pragma once

#include "gen/checkpoint/storage.h"

typedef enum {
  PICKLED_NONE,
  PICKLED_INTEGER,  // Also a bool.
  PICKLED_REAL,
  PICKLED_STRING,
  PICKLED_LIST,  // Also a tuple.
  PICKLED_DICT,  // Its items are keys and values in turn.
  PICKLED_NAME,  // Of a class, function or dtype: "torch.float32".
  PICKLED_STORAGE,
  PICKLED_TENSOR,
} PickledKind;

enum { MAX_PICKLED_KEY_BYTES = 1024 };  // Of a key, which a pickle can repeat at no cost.

// Values may be shared, and may contain themselves.
typedef struct Pickled Pickled;
struct Pickled {
  PickledKind kind;
  int64_t integer;
  const char *string;  // Also the key of a storage, and of a tensor's.
  Pickled **items;
  size_t count;
  StorageView *view;  // Of a tensor. A storage's gives only its dtype.
  Tensor *tensor;     // For the reader of the storages to fill in.
};

typedef struct {
  Pickled *root;
  Pickled **tensors;
  size_t tensor_count;
} Pickle;

// Reads one pickle from the start of `*bytes`, and leaves the rest there.
MUST_CHECK Error *pickle_read(Arena *arena, Bytes *bytes, Allowance *allowance, Pickle *out_pickle);
