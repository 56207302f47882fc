// A dimension is written as its size, as null if it is dynamic, or as the rule that ties it to a
// symbol. A carried tensor that has no file is written as null. Readers ignore keys that they do
// not know, so a change that must not be ignored needs a new format number.
#include "tank/artifact/outline.h"

#include <ctype.h>
#include <string.h>

#include "tank/artifact/state.h"
#include "tank/base/format.h"
#include "tank/base/text.h"

enum { MAX_NAME_LENGTH = 100 };

bool name_is_valid(const char *name) {
  size_t length = 0;
  while (isalnum((unsigned char)name[length]) ||
         (length && name[length] && strchr("._-", name[length])))
    length++;
  return length && length <= MAX_NAME_LENGTH && !name[length];
}

Error *artifact_check_name(const char *name) {
  if (name_is_valid(name)) return NULL;
  return error_new(ERROR_INPUT,
                   "\"%.120s\" cannot be a name: use up to %d letters, digits and \"._-\", "
                   "starting with a letter or digit",
                   name, MAX_NAME_LENGTH);
}

// ---- Writing. jansson gives NULL for what JSON cannot hold, and for any value that contains it.

static json_t *append(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0) return array;
  json_decref(array);
  return NULL;
}

static json_t *value_to_json(const char *name, DType dtype, const Shape *shape,
                             const DimRule *rules) {
  json_t *dims = json_array();
  for (size_t i = 0; i < shape->rank; i++) {
    if (shape->dims[i] != DIM_DYNAMIC)
      dims = append(dims, json_integer(shape->dims[i]));
    else if (rules && rules[i].symbol)
      dims = append(dims,
                    json_pack("{s:s,s:I,s:I}", "symbol", rules[i].symbol, "scale",
                              (json_int_t)rules[i].scale, "offset", (json_int_t)rules[i].offset));
    else
      dims = append(dims, json_null());
  }
  return json_pack("{s:s*,s:s,s:o}", "name", name, "dtype", dtype_info(dtype)->name, "shape", dims);
}

static json_t *tensor_to_json(const char *name, const Tensor *tensor) {
  return value_to_json(name, tensor->dtype, &tensor->shape, NULL);
}

static json_t *ports_to_json(const Port *ports, size_t count) {
  json_t *list = json_array();
  for (const Port *port = ports; port < ports + count; port++)
    list = append(list, value_to_json(port->name, port->dtype, &port->shape, port->rules));
  return list;
}

static json_t *golden_to_json(const Tensor *golden, const Tolerance *tolerance) {
  json_t *object = tensor_to_json(NULL, golden);
  if (tolerance_add_to_json(tolerance, object)) return object;
  json_decref(object);
  return NULL;
}

// `name` is optional.
static json_t *step_to_json(const Artifact *artifact, const Case *item, size_t index,
                            const char *name) {
  const Case *step = case_step(item, index);
  json_t *inputs = json_array(), *goldens = step->goldens ? json_array() : json_null();
  for (size_t i = 0; i < artifact->input_count; i++)
    inputs = append(inputs, state_input_is_stored(artifact, item, index, i)
                                ? tensor_to_json(NULL, &step->inputs[i])
                                : json_null());
  for (size_t i = 0; step->goldens && i < artifact->output_count; i++)
    goldens = append(goldens, state_is_compared(artifact, item, index, i)
                                  ? golden_to_json(&step->goldens[i], &step->tolerances[i])
                                  : json_null());
  return json_pack("{s:s*,s:o,s:o}", "name", name, "inputs", inputs, "goldens", goldens);
}

static json_t *case_to_json(const Artifact *artifact, const Case *item) {
  if (!item->step_count) return step_to_json(artifact, item, 0, item->name);
  json_t *steps = json_array();
  for (size_t i = 0; i < item->step_count; i++)
    steps = append(steps, step_to_json(artifact, item, i, NULL));
  return json_pack("{s:s,s:o}", "name", item->name, "steps", steps);
}

static json_t *carries_to_json(const Artifact *artifact) {
  json_t *list = artifact->carry_count ? json_array() : NULL;
  for (size_t i = 0; i < artifact->carry_count; i++)
    list = append(list, json_pack("{s:I,s:I}", "output", (json_int_t)artifact->carries[i].output,
                                  "input", (json_int_t)artifact->carries[i].input));
  return list;
}

static json_t *decoder_to_json(const Decoder *decoder) {
  if (!decoder) return NULL;
  json_t *stop_ids = json_array();
  for (size_t i = 0; i < decoder->stop_id_count; i++)
    stop_ids = append(stop_ids, json_integer(decoder->stop_ids[i]));
  return json_pack("{s:I,s:I,s:I,s:I,s:o}", "tokens", (json_int_t)decoder->tokens, "position",
                   (json_int_t)decoder->position, "logits", (json_int_t)decoder->logits, "capacity",
                   (json_int_t)decoder->capacity, "stop_ids", stop_ids);
}

Error *outline_to_json(Arena *arena, const Artifact *artifact, json_t **out_json) {
  json_t *weights = json_array(), *cases = json_array(), *attachments = json_array();
  for (size_t i = 0; i < artifact->weight_count; i++)
    weights =
        append(weights, tensor_to_json(artifact->weights[i].name, &artifact->weights[i].tensor));
  for (size_t i = 0; i < artifact->case_count; i++)
    cases = append(cases, case_to_json(artifact, &artifact->cases[i]));
  for (size_t i = 0; i < artifact->attachment_count; i++)
    attachments = append(attachments, json_string(artifact->attachments[i].path));
  json_t *document = json_pack(
      "{s:i,s:s,s:O*,s:s?,s:o,s:o,s:o*,s:o*,s:O*,s:O*,s:o,s:o,s:o,s:O*}",                       //
      "format", artifact_format(artifact), "name", artifact->name, "labels", artifact->labels,  //
      "function", artifact->function,                                                           //
      "inputs", ports_to_json(artifact->inputs, artifact->input_count),                         //
      "outputs", ports_to_json(artifact->outputs, artifact->output_count),                      //
      "carries", carries_to_json(artifact), "decoder", decoder_to_json(artifact->decoder),      //
      "constraints", artifact->constraints, "demands", artifact->demands,                       //
      "cases", cases, "weights", weights, "attachments", attachments,                           //
      "provenance", artifact->provenance);
  if (!document)
    return error_new(ERROR_INPUT, "a name is not UTF-8, or a tolerance is not a finite number");
  *out_json = json_in_arena(arena, document);
  return NULL;
}

// Lists of objects get a line for each, so that two outlines diff well and stay small.
static void format_member(Arena *arena, Text *text, const char *key, const json_t *value,
                          size_t flags) {
  text_printf(text, "  \"%s\": ", key);
  if (!json_is_object(json_array_get(value, 0))) {
    text_puts(text, json_format(arena, value, flags));
    return;
  }
  for (size_t i = 0; i < json_array_size(value); i++)
    text_printf(text, "%s\n    %s", i ? "," : "[",
                json_format(arena, json_array_get(value, i), flags));
  text_puts(text, "\n  ]");
}

Error *outline_format(Arena *arena, const Artifact *artifact, Bytes *out_bytes) {
  json_t *document = NULL, *value;
  Error *err = outline_to_json(arena, artifact, &document);
  if (err) return err;
  Text text = {0};
  const char *key;
  json_object_foreach (document, key, value) {
    text_puts(&text, text.size ? ",\n" : "{\n");
    // These may come from a user's file, and the order of its keys must not change the digest.
    bool is_free_form = value == artifact->constraints || value == artifact->demands ||
                        value == artifact->provenance;
    format_member(arena, &text, key, value,
                  JSON_REAL_PRECISION(15) | (is_free_form ? JSON_SORT_KEYS : 0));
  }
  text_puts(&text, "\n}\n");
  *out_bytes = text_finish_bytes(&text, arena);
  Artifact readable;  // Nothing is written that could not be read back.
  return outline_parse(arena, *out_bytes, &readable);
}

// ---- Reading

static Error *parse_dim(json_t *dim, int64_t *size, DimRule *rule) {
  json_int_t scale = 0, offset = 0;
  *size = json_is_integer(dim) ? json_integer_value(dim) : DIM_DYNAMIC;
  if (json_is_integer(dim) && *size >= 0) return NULL;
  if (!rule || (!json_is_null(dim) && json_unpack(dim, "{s:s,s:I,s:I}", "symbol", &rule->symbol,
                                                  "scale", &scale, "offset", &offset) != 0))
    return error_new(ERROR_INPUT, "a dimension is not a size");
  if (rule->symbol && (scale < 1 || scale > INT32_MAX || offset < INT32_MIN || offset > INT32_MAX))
    return error_new(ERROR_INPUT, "the rule for a dimension is out of range");
  rule->scale = scale;
  rule->offset = offset;
  return NULL;
}

// Without `rules`, the shape must be static.
static Error *parse_type(json_t *item, DType *dtype, Shape *shape, DimRule *rules) {
  const char *name;
  json_t *dims;
  Error *err;
  if ((err = json_take(item, "{s:s,s:o}", "dtype", &name, "shape", &dims))) return err;
  if (!dtype_parse(name, dtype)) return error_new(ERROR_INPUT, "no dtype \"%.20s\"", name);
  if (!json_is_array(dims) || json_array_size(dims) > MAX_RANK)
    return error_new(ERROR_INPUT, "a shape is a list of up to %d sizes", MAX_RANK);
  shape->rank = json_array_size(dims);
  for (size_t i = 0; i < shape->rank; i++)
    if ((err = parse_dim(json_array_get(dims, i), &shape->dims[i], rules ? &rules[i] : NULL)))
      return err;
  return shape_check_declared(shape, *dtype);
}

typedef struct {
  Arena *arena;
  const Artifact *artifact;
  bool is_first_step, is_last_step;
} Reader;

typedef Error *ItemParser(const Reader *reader, json_t *item, void *out_item);

static Error *parse_list(const Reader *reader, json_t *parent, const char *key, ItemParser *parse,
                         size_t item_bytes, void *out_items, size_t *out_count) {
  json_t *list = json_object_get(parent, key);
  if (!json_is_array(list)) return error_new(ERROR_INPUT, "\"%s\" must be a list", key);
  // Items are allocated one by one, so that a long list of invalid ones takes no memory.
  for (size_t i = 0; i < json_array_size(list); i++) {
    void *item = arena_push(reader->arena, out_items, out_count, item_bytes);
    Error *err = parse(reader, json_array_get(list, i), item);
    if (err) return error_wrap(err, "%s[%zu]", key, i);
  }
  return NULL;
}

#define PARSE_LIST(reader, parent, key, parse, items, count) \
  parse_list(reader, parent, key, parse, sizeof *(items), &(items), &(count))

static Error *parse_port(const Reader *reader, json_t *item, void *out_item) {
  Port *port = out_item;
  Error *err = json_take(item, "{s:s}", "name", &port->name);
  return err ? err : parse_type(item, &port->dtype, &port->shape, port->rules);
}

static Error *parse_tensor(const Reader *reader, json_t *item, void *out_item) {
  Tensor *tensor = out_item;
  return parse_type(item, &tensor->dtype, &tensor->shape, NULL);
}

static Error *parse_weight(const Reader *reader, json_t *item, void *out_item) {
  Weight *weight = out_item;
  Error *err = json_take(item, "{s:s}", "name", &weight->name);
  return err ? err : parse_tensor(reader, item, &weight->tensor);
}

static Error *parse_port_number(json_t *item, const char *key, size_t count, size_t *out_index) {
  json_t *number = json_object_get(item, key);
  *out_index = (size_t)json_integer_value(number);
  if (json_is_integer(number) && *out_index < count) return NULL;
  return error_new(ERROR_INPUT, "\"%s\" must be a number from 0, and below %zu", key, count);
}

static Error *parse_carry(const Reader *reader, json_t *item, void *out_item) {
  Carry *carry = out_item;
  return parse_port_number(item, "output", reader->artifact->output_count, &carry->output)
             ?: parse_port_number(item, "input", reader->artifact->input_count, &carry->input);
}

static Error *parse_stop_id(const Reader *reader, json_t *item, void *out_item) {
  *(int64_t *)out_item = json_integer_value(item);
  return json_take(item, "I", &(json_int_t){0});
}

static Error *parse_decoder(const Reader *reader, json_t *item, const Decoder **out_decoder) {
  const Artifact *artifact = reader->artifact;
  Decoder *decoder = arena_alloc(reader->arena, 1, sizeof *decoder);
  *out_decoder = decoder;
  json_int_t capacity = 0;
  Error *err = json_take(item, "{s:I}", "capacity", &capacity);
  decoder->capacity = capacity;
  if (err || (err = parse_port_number(item, "tokens", artifact->input_count, &decoder->tokens)) ||
      (err = parse_port_number(item, "position", artifact->input_count, &decoder->position)) ||
      (err = parse_port_number(item, "logits", artifact->output_count, &decoder->logits)))
    return err;
  return PARSE_LIST(reader, item, "stop_ids", parse_stop_id, decoder->stop_ids,
                    decoder->stop_id_count);
}

static Error *parse_state(const Reader *reader, json_t *root, Artifact *artifact) {
  json_t *carries = json_object_get(root, "carries"), *decoder = json_object_get(root, "decoder");
  if (json_array_size(carries) > MAX_CARRIES)
    return error_new(ERROR_INPUT, "there are %zu carries; the limit is %d",
                     json_array_size(carries), MAX_CARRIES);
  Error *err = carries ? PARSE_LIST(reader, root, "carries", parse_carry, artifact->carries,
                                    artifact->carry_count)
                       : NULL;
  if (!err && decoder)
    err = error_wrap(parse_decoder(reader, decoder, &artifact->decoder), "decoder");
  return err ?: state_check(artifact);
}

// A carried tensor is a corner if it `is_stored`, and otherwise must be null.
static Error *parse_carried(const Reader *reader, json_t *item, const Port *port, bool is_stored,
                            Tensor *out_corner) {
  if (is_stored) return parse_tensor(reader, item, out_corner) ?: corner_check(out_corner, port);
  *out_corner = corner_of_zeros(port);
  if (json_is_null(item)) return NULL;
  return error_new(ERROR_INPUT, "%s is carried between these steps, so it must be null here",
                   port->name);
}

static Error *parse_input(const Reader *reader, json_t *item, size_t index, Tensor *out_input) {
  const Artifact *artifact = reader->artifact;
  if (!carry_of_input(artifact, index)) return parse_tensor(reader, item, out_input);
  const Port *port = &artifact->inputs[index];
  // A scalar has no empty corner, so it has a file even if it is zero.
  bool is_stored = reader->is_first_step && (!json_is_null(item) || !port->shape.rank);
  return parse_carried(reader, item, port, is_stored, out_input);
}

static Error *parse_golden(const Reader *reader, json_t *item, size_t index, Tensor *out_golden,
                           Tolerance *out_tolerance) {
  const Artifact *artifact = reader->artifact;
  Error *err =
      carry_of_output(artifact, index)
          ? parse_carried(reader, item, &artifact->outputs[index], reader->is_last_step, out_golden)
          : parse_tensor(reader, item, out_golden);
  if (err || json_is_null(item)) return err;
  return tolerance_parse(reader->arena, item, shape_count(&out_golden->shape), out_tolerance);
}

static Error *check_length(json_t *list, const char *key, size_t count, const char *ports) {
  if (!json_is_array(list)) return error_new(ERROR_INPUT, "\"%s\" must be a list", key);
  if (json_array_size(list) == count) return NULL;
  return error_new(ERROR_INPUT, "it has %zu %s, but the function has %zu%s", json_array_size(list),
                   key, count, ports);
}

static Error *parse_step(const Reader *reader, json_t *item, Case *step) {
  size_t input_count = reader->artifact->input_count, output_count = reader->artifact->output_count;
  json_t *inputs = json_object_get(item, "inputs"), *goldens;
  Error *err = json_take(item, "{s:o}", "goldens", &goldens)
                   ?: check_length(inputs, "inputs", input_count, "");
  if (err) return err;
  Tensor *tensors = arena_alloc(reader->arena, input_count, sizeof *tensors);
  step->inputs = tensors;
  for (size_t i = 0; !err && i < input_count; i++)
    err = error_wrap(parse_input(reader, json_array_get(inputs, i), i, &tensors[i]), "inputs[%zu]",
                     i);
  if (err || json_is_null(goldens) ||
      (err = check_length(goldens, "goldens", output_count, " outputs")) || !output_count)
    return err;
  Tolerance *tolerances = arena_alloc(reader->arena, output_count, sizeof *tolerances);
  step->goldens = tensors = arena_alloc(reader->arena, output_count, sizeof *tensors);
  step->tolerances = tolerances;
  for (size_t i = 0; !err && i < output_count; i++)
    err =
        error_wrap(parse_golden(reader, json_array_get(goldens, i), i, &tensors[i], &tolerances[i]),
                   "goldens[%zu]", i);
  return err;
}

static Error *parse_case(const Reader *reader, json_t *item, void *out_item) {
  Case *parsed = out_item;
  json_t *list = json_object_get(item, "steps");
  size_t count = list ? json_array_size(list) : 1;
  Error *err = json_take(item, "{s:s}", "name", &parsed->name);
  if (err) return err;
  if (count < 1 || count > MAX_CASE_STEPS)
    return error_new(ERROR_INPUT, "\"steps\" must be a list of 1 to %d steps", MAX_CASE_STEPS);
  if (list && (json_object_get(item, "inputs") || json_object_get(item, "goldens")))
    return error_new(ERROR_INPUT, "it has steps, so its inputs and goldens belong in those");
  Case *steps = parsed;
  if (list) {
    parsed->steps = steps = arena_alloc(reader->arena, count, sizeof *steps);
    parsed->step_count = count;
  }
  for (size_t i = 0; !err && i < count; i++) {
    Reader for_step = {reader->arena, reader->artifact, i == 0, i + 1 == count};
    steps[i].name = parsed->name;
    err = parse_step(&for_step, list ? json_array_get(list, i) : item, &steps[i]);
    if (!err && !steps[i].goldens != !steps->goldens)
      err = error_new(ERROR_INPUT, "either all steps have goldens, or none has");
    if (list) err = error_wrap(err, "steps[%zu]", i);
  }
  return err;
}

static Error *parse_attachment(const Reader *reader, json_t *item, void *out_item) {
  return json_take(item, "s", &((Attachment *)out_item)->path);
}

static Error *parse_facts(json_t *document, Artifact *artifact) {
  json_int_t format;
  Error *err;
  if ((err = json_take(document, "{s:I}", "format", &format))) return err;
  if ((err = format_check("it", format, OUTLINE_FORMAT))) return err;
  if ((err = json_take(document, "{s:s,s?o,s?o,s?o,s?o}", "name", &artifact->name, "labels",
                       &artifact->labels, "constraints", &artifact->constraints, "demands",
                       &artifact->demands, "provenance", &artifact->provenance)))
    return err;
  artifact->function = json_string_value(json_object_get(document, "function"));
  if (artifact->labels && !json_is_list_of_strings(artifact->labels))
    return error_new(ERROR_INPUT, "\"labels\" must be a list of strings");
  return artifact_check_name(artifact->name);
}

Error *outline_parse(Arena *arena, Bytes bytes, Artifact *out_artifact) {
  if (bytes.size > MAX_OUTLINE_BYTES)
    return error_new(ERROR_INPUT, OUTLINE_PATH " is larger than the limit of %d MiB",
                     MAX_OUTLINE_BYTES >> 20);
  json_t *root;
  Error *err = json_parse(arena, OUTLINE_PATH, bytes, &root);
  if (err) return err;
  Artifact parsed = {0};
  const Reader *reader = &(Reader){arena, &parsed};
  if ((err = parse_facts(root, &parsed)) ||
      (err = PARSE_LIST(reader, root, "inputs", parse_port, parsed.inputs, parsed.input_count)) ||
      (err =
           PARSE_LIST(reader, root, "outputs", parse_port, parsed.outputs, parsed.output_count)) ||
      (err = parse_state(reader, root, &parsed)) ||
      (err = PARSE_LIST(reader, root, "weights", parse_weight, parsed.weights,
                        parsed.weight_count)) ||
      (err = PARSE_LIST(reader, root, "cases", parse_case, parsed.cases, parsed.case_count)) ||
      (err = PARSE_LIST(reader, root, "attachments", parse_attachment, parsed.attachments,
                        parsed.attachment_count)))
    return error_wrap(err, OUTLINE_PATH);
  *out_artifact = parsed;
  return NULL;
}
