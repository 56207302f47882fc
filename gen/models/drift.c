#include "gen/models/drift.h"

#include <math.h>

#include "tank/base/rms.h"

typedef struct {
  Rms differences, values;
} Drift;

static Error *add_case(const Model *baseline, const Case *item, Drift *drifts) {
  Arena *scratch = arena_create();
  Tensor *outputs;
  Error *err = graph_evaluate(baseline->graph, item->inputs, scratch, &outputs);
  for (size_t k = 0; !err && k < baseline->graph->output_count; k++) {
    for (size_t i = 0, count = shape_count(&outputs[k].shape); i < count; i++) {
      double value = tensor_f64(&outputs[k], i);
      rms_add(&drifts[k].differences, tensor_f64(&item->goldens[k], i) - value);
      rms_add(&drifts[k].values, value);
    }
  }
  arena_destroy(scratch);
  return err;
}

Error *drift_record(const Model *model, GraphBuilder *build, void *context) {
  if (!model->quantization) return NULL;
  const Artifact *artifact = model->artifact;
  Arena *scratch = arena_create();
  Model baseline = model_baseline(model, scratch);
  Drift *drifts = arena_alloc(scratch, artifact->output_count, sizeof *drifts);
  Error *err = build(&baseline, context) ?: model_fill_weights(&baseline);
  for (size_t i = 0; !err && i < artifact->case_count; i++)
    err = add_case(&baseline, &artifact->cases[i], drifts);

  json_t *shares = json_object();
  for (size_t k = 0; k < artifact->output_count; k++) {
    double share = rms_value(&drifts[k].differences) / rms_value(&drifts[k].values);
    if (isfinite(share))
      json_object_set_new(shares, artifact->outputs[k].name, json_real(rint(share * 1e5) / 1e5));
  }
  json_object_set_new(artifact->provenance, "quantization",
                      json_pack("{ss so}", "scheme", quantization_names[model->quantization],
                                "relative_rms", shares));
  arena_destroy(scratch);
  return err;
}
