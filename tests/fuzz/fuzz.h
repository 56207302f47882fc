// What the fuzz targets share. A target gives untrusted bytes to a parser, uses what comes out as
// tank would, and aborts if a promise is broken. docs/fuzzing.md has the method.
#pragma once

#include "tank/base/tensor.h"

// Returns the parser's refusal, if there is one.
typedef Error *FuzzTarget(Arena *arena, Bytes input);

// Each is defined in targets/<name>.c, as `fuzz_<name>`.
// clang-format off
#define FUZZ_TARGETS(X) \
  X(npy) X(npz) X(safetensors) X(pickle) X(pt2) X(onnx) X(manifest) \
  X(spec) X(expectations) X(vocabulary) X(bpe) X(record) X(http)
// clang-format on

#define FUZZ_DECLARE(name) FuzzTarget fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)

// Exits if there is none of that name.
FuzzTarget *fuzz_find(const char *name);

// Runs one input in an arena of its own.
MUST_CHECK Error *fuzz_run(FuzzTarget *target, Bytes input);

// These hold whatever the build's flags.
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call)                                        \
  do {                                                          \
    Error *fault_ = (call);                                     \
    if (fault_) fuzz_fail(__FILE__, __LINE__, fault_->message); \
  } while (0)
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

// The parts as one, with no slack after them, so that the sanitizer sees a read past the end.
Bytes fuzz_join(Arena *arena, const Bytes *parts, size_t count);

bool fuzz_same_bytes(Bytes a, Bytes b);
bool fuzz_same_tensor(const Tensor *a, const Tensor *b);

// Its shape is within the limits, and its elements are aligned and can all be read.
void fuzz_check_tensor(const Tensor *tensor);

// Seeds put "<fuzz>" in their texts. It must never reach a page or a report as markup.
void fuzz_check_markup(Bytes page);
