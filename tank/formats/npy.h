// NumPy's .npy files, versions 1 to 3. bf16 is the two-byte void type, as ml_dtypes saves it.
#pragma once

#include "tank/base/tensor.h"

// The tensor views `bytes` where it can. Fortran order, big-endian and misaligned data are copied
// into the arena. `name` stands for the file in messages. Faults are ERROR_INPUT.
MUST_CHECK Error *npy_parse(Arena *arena, const char *name, Bytes bytes, Tensor *out_tensor);

// Maps the file until the arena is destroyed.
MUST_CHECK Error *npy_read(Arena *arena, const char *path, Tensor *out_tensor);

// What stands before a tensor's elements in its file: a multiple of NPY_ALIGNMENT bytes.
enum { NPY_ALIGNMENT = 64 };
Bytes npy_header(Arena *arena, const Tensor *tensor);

MUST_CHECK Error *npy_write(const char *path, const Tensor *tensor);

// A file that holds one string, as `np.save(path, "forward")` writes it. Ours are UTF-8.
MUST_CHECK Error *npy_parse_string(Arena *arena, const char *name, Bytes bytes,
                                   const char **out_string);
Bytes npy_format_string(Arena *arena, const char *string);
