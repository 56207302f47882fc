// One import under way, and the steps that the readers of all formats share. import.c lists those.
#pragma once

#include "gen/graph/graph.h"
#include "gen/import/request.h"

typedef struct {
  Tensor *items;
  const char **names;  // Optional: what each one's file calls it, or "".
  size_t count;
} GivenTensors;

typedef struct {
  GivenTensors inputs;
  GivenTensors goldens;
} GivenStep;

// One case's tensors, before they are checked against the model.
typedef struct {
  const char *name;
  GivenStep *steps;
  size_t step_count;  // At least 1.
  ToleranceRequest tolerance;
} GivenCase;

typedef struct {
  Arena *arena;
  const ImportRequest *request;
  const char *path;     // The request's, or that of the download.
  Bytes bytes;          // Of a file. A folder has none.
  json_t *hub_digests;  // Of each file that came from the hub.
  GivenCase *cases;
  size_t case_count;
  const Tensor *buffers;  // Optional: for each input, what it starts as if it is carried.
  Import result;
} Importer;

void importer_warn(Importer *importer, const char *format, ...) PRINTF_LIKE(2);

// For a format that has just one function.
MUST_CHECK Error *importer_refuse_function(const Importer *importer);

// Gives the path on this machine of `path`, which is in the request's repository if it has one.
MUST_CHECK Error *importer_find_file(Importer *importer, const char *path, const char **out_path);

// Sets the artifact, still without a case, from linalg, StableHLO or MHLO in `ir`.
MUST_CHECK Error *importer_read_mlir(Importer *importer, const char *path, Bytes ir,
                                     const char *function);

// Reads the tensors of a request's cases.
MUST_CHECK Error *importer_read_cases(Importer *importer, const ImportRequest *request);

// If the tensors have the ports' names, puts them in the ports' order.
void given_sort_by_name(GivenTensors *given, const Port *ports, size_t port_count);

// Gives the artifact the state that is asked for. Then checks the cases against its ports, adds
// them to it, and calibrates them. With a `graph`, its reference makes the goldens that are not
// given, and is compared with those that are.
MUST_CHECK Error *importer_add_cases(Importer *importer, const Graph *graph);
