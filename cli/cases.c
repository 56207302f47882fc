#include "cli/cases.h"

#include <string.h>

#include "cli/prompt.h"
#include "gen/text/inputs.h"
#include "tank/artifact/state.h"
#include "tank/base/text.h"
#include "tank/formats/npy.h"
#include "tank/mlir/ir_file.h"

Error *cases_find(Arena *arena, const Artifact *artifact, const char *name, const Case **out_case) {
  for (size_t i = 0; i < artifact->case_count; i++) {
    if (strcmp(artifact->cases[i].name, name) != 0) continue;
    *out_case = &artifact->cases[i];
    return NULL;
  }
  Text names = {0};
  for (size_t i = 0; i < artifact->case_count; i++)
    text_printf(&names, "%s%s", i ? ", " : "; expected one of ", artifact->cases[i].name);
  return error_new(ERROR_INPUT, "no case \"%s\"%s", name, text_finish(&names, arena));
}

Error *cases_choose_named(const Invocation *call, const Artifact *artifact, RunRequest *request) {
  const char *name = option_value(call, "case");
  request->artifact = artifact;
  request->case_count = name != NULL;
  return name ? cases_find(call->arena, artifact, name, &request->cases) : NULL;
}

bool cases_are_given(const Invocation *call) {
  return option_given(call, "input") || option_given(call, "text");
}

// A compiler needs only the shapes. False if some of those are left to the inputs.
static bool make_blank_inputs(Arena *arena, const Artifact *artifact, const Tensor **out_inputs) {
  Tensor *inputs = arena_alloc(arena, artifact->input_count, sizeof *inputs);
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    void *zeros = NULL;
    inputs[i] = (Tensor){port->dtype, port->shape};
    Error *err = shape_check(&port->shape, port->dtype)
                     ?: arena_alloc_large(arena, tensor_size_bytes(&inputs[i]), &zeros);
    error_free(err);
    if (err) return false;
    inputs[i].data = zeros;
  }
  *out_inputs = inputs;
  return true;
}

static Error *refuse_input_count(Arena *arena, const Artifact *artifact, size_t given_count) {
  const char *ports = "";
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    if (carry_of_input(artifact, i)) continue;
    ports = arena_printf(arena, "%s%s %s %s", ports, *ports ? "," : ":", port->name,
                         shape_describe(arena, &port->shape, port->dtype));
  }
  if (artifact->carry_count)
    ports = arena_printf(arena, "%s; or %zu with the carried ones", ports, artifact->input_count);
  return error_new(ERROR_INPUT, "--input was given %zu times, but the function takes %zu%s",
                   given_count, artifact->input_count - artifact->carry_count, ports);
}

// The carried inputs may all be left out, and are then zeros.
static Error *read_inputs(const Invocation *call, Artifact *artifact, const Tensor **out_inputs) {
  Words texts = option_values(call, "text"), paths = option_values(call, "input");
  if (texts.count)
    return text_make_inputs(call->arena, artifact, texts.items, texts.count, out_inputs);
  if (!paths.count && option_given(call, "compile-only") &&
      make_blank_inputs(call->arena, artifact, out_inputs))
    return NULL;
  bool has_all = paths.count == artifact->input_count;
  if (!has_all && paths.count != artifact->input_count - artifact->carry_count)
    return refuse_input_count(call->arena, artifact, paths.count);
  Tensor *inputs = arena_alloc(call->arena, artifact->input_count, sizeof *inputs);
  Error *err = NULL;
  for (size_t i = 0, next = 0; !err && i < artifact->input_count; i++) {
    if (has_all || !carry_of_input(artifact, i))
      err = npy_read(call->arena, paths.items[next++], &inputs[i]);
    else
      inputs[i] = corner_of_zeros(&artifact->inputs[i]);
  }
  if (!err && artifact->case_count == 0)
    ir_file_adopt_signs(artifact->inputs, inputs, artifact->input_count);
  *out_inputs = inputs;
  return err;
}

Error *cases_choose(const Invocation *call, Artifact *artifact, RunRequest *request) {
  const char *name = option_value(call, "case");
  request->case_count = 1;
  if (request->new_tokens && !artifact->decoder)
    return error_new(ERROR_INPUT,
                     "--generate needs a language model with a cache, and this is none");
  if (name) return cases_find(call->arena, artifact, name, &request->cases);
  if (!cases_are_given(call) && artifact->case_count) {
    request->cases = artifact->cases;
    request->case_count = artifact->case_count;
    return NULL;
  }
  Case *own = arena_alloc(call->arena, 1, sizeof *own);
  own->name = option_given(call, "text") ? "text" : "input";
  request->cases = own;
  if (artifact->decoder && option_given(call, "text"))
    return prompt_make_case(call->arena, artifact, option_values(call, "text"), request->new_tokens,
                            own);
  return read_inputs(call, artifact, &own->inputs);
}
