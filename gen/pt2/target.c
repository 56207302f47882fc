#include "gen/pt2/target.h"

#include <string.h>

#include "gen/pt2/aten.h"

#define ATEN_PREFIX "torch.ops.aten."
#define HIGHER_ORDER_PREFIX "torch.ops.higher_order."

OpTarget target_find(Arena *arena, const char *target) {
  const char *full_name = text_after_prefix(target, ATEN_PREFIX);
  if (!full_name) return (OpTarget){strchr(target, '.') ? aten_find(target) : NULL, target};
  size_t length = strcspn(full_name, ".");
  char *name = arena_strndup(arena, full_name, length);
  OpTarget found = {aten_find(name), name};
  if (found.op || length < 2) return found;
  char *suffix = strrchr(name, '_');
  if (suffix && strcmp(suffix, "_copy") == 0) {
    *suffix = '\0';
    return (OpTarget){aten_find(name), name, .copies = true};
  }
  if (name[length - 1] != '_') return found;
  name[length - 1] = '\0';
  if (text_after_prefix(name, "__i")) name = arena_printf(arena, "__%s_", name + 3);  // __iand__
  return (OpTarget){aten_find(name), name, true};
}

bool target_is_higher_order(const char *target, const char *names) {
  const char *name = text_after_prefix(target, HIGHER_ORDER_PREFIX);
  return name && word_index(names, ' ', name) >= 0;
}

bool target_is_ordered_check(Arena *arena, const json_t *node) {
  if (!target_is_higher_order(json_text_at(node, "target"), "with_effects")) return false;
  const char *wrapped = json_text_at(json_array_get(json_at(node, "inputs"), 1), "arg.as_operator");
  const AtenOp *op = target_find(arena, wrapped).op;
  return op && op->translate == aten_ignore;
}

// The stack is "key,path,class;key,path,class", and a path has as many commas as its key.
const char *target_module_of(Arena *arena, const json_t *node) {
  const char *stack = json_text_at(node, "metadata.nn_module_stack");
  const char *path = strrchr(stack, ';') ? strrchr(stack, ';') : stack;
  size_t commas = 0;
  for (const char *c = path; *c; c++) commas += *c == ',';
  if (commas < 2) return "";
  for (size_t i = 0; i < commas / 2; i++) path = strchr(path, ',') + 1;
  return arena_strndup(arena, path, (size_t)(strrchr(path, ',') - path));
}

typedef struct {
  const json_t *first;
  size_t count;
} Uses;

// `unsupported` has the Uses of each target.
static void count_unsupported(Arena *arena, const json_t *body, Map *unsupported) {
  size_t i, k;
  const json_t *node, *input;
  json_array_foreach (json_at(body, "nodes"), i, node) {
    const char *target = json_text_at(node, "target");
    if (!target_is_higher_order(target, GRAPH_WRAPPERS " cond") &&
        !target_is_ordered_check(arena, node) && !target_find(arena, target).op) {
      MapEntry *entry = map_entry(unsupported, target);
      if (!entry->value) entry->value = arena_copy(arena, &(Uses){node}, 1, sizeof(Uses));
      ((Uses *)entry->value)->count++;
    }
    json_array_foreach (json_at(node, "inputs"), k, input) {
      count_unsupported(arena, json_at(input, "arg.as_graph.graph"), unsupported);
    }
  }
}

static bool body_calls(const json_t *body, const char *target) {
  size_t i, k;
  const json_t *node, *input;
  json_array_foreach (json_at(body, "nodes"), i, node) {
    if (strcmp(json_text_at(node, "target"), target) == 0) return true;
    json_array_foreach (json_at(node, "inputs"), k, input) {
      if (body_calls(json_at(input, "arg.as_graph.graph"), target)) return true;
    }
  }
  return false;
}

bool targets_include(const Export *export, const char *target) {
  return body_calls(export->graph, target);
}

Error *targets_check(const Export *export) {
  Map unsupported = {export->arena};
  count_unsupported(export->arena, export->graph, &unsupported);
  if (unsupported.count == 0) return NULL;
  Text list = {0};
  for (size_t i = 0; i < unsupported.count; i++) {
    const char *target = unsupported.entries[i].key;
    const Uses *uses = unsupported.entries[i].value;
    const char *name = text_after_prefix(target, "torch.ops.");
    const char *module = target_module_of(export->arena, uses->first);
    text_printf(&list, "\n  %s: %zu use%s, first in %s", name ? name : target, uses->count,
                uses->count == 1 ? "" : "s", *module ? module : "the top module");
  }
  return error_new(ERROR_INPUT,
                   "the model has ops that tank does not support (run_decompositions() may "
                   "replace some):%s",
                   text_finish(&list, export->arena));
}
