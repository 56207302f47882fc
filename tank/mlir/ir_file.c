// The child verifies the IR and sends back what the artifact needs, as one reply: a Header, then
// the parts that it counts, each padded so that the next is aligned.
#include "tank/mlir/ir_file.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "tank/mlir/module_types.h"
#include "tank/os/process.h"

enum {
  ALIGNMENT = 16,
  VERBATIM_BYTES = 1000 * 1000,  // Smaller text is kept as it came.
  MIN_WEIGHT_BYTES = 1024,       // Smaller constants stay in the IR, where they can be folded.
};

typedef struct {
  size_t input_count;
  size_t output_count;
  size_t weight_count;
  size_t function_size;
  size_t ir_size;  // 0 if the IR is as it was.
} Header;

// ---- In the child

typedef struct {
  Module *module;
  MlirOperation function;
  Header header;
  Port *ports;
  Tensor *weights;
  Bytes *parts;
  size_t part_count;
} Reader;

static Error *read_ports(Reader *reader) {
  MlirType type = mlirTypeAttrGetValue(module_op_attribute(reader->function, "function_type"));
  intptr_t inputs = mlirFunctionTypeGetNumInputs(type),
           outputs = mlirFunctionTypeGetNumResults(type);
  if (!outputs) return error_new(ERROR_INPUT, "it returns nothing, so there is nothing to check");
  reader->header.input_count = (size_t)inputs;
  reader->header.output_count = (size_t)outputs;
  reader->ports = arena_alloc(reader->module->arena, (size_t)(inputs + outputs), sizeof(Port));
  for (intptr_t i = 0; i < inputs + outputs; i++) {
    Port *port = &reader->ports[i];
    bool is_input = i < inputs;
    const char *role = arena_printf(reader->module->arena, "%s %td",
                                    is_input ? "argument" : "result", is_input ? i : i - inputs);
    MlirType own =
        is_input ? mlirFunctionTypeGetInput(type, i) : mlirFunctionTypeGetResult(type, i - inputs);
    if (!module_read_type(own, &port->dtype, &port->shape))
      return error_new(ERROR_INPUT,
                       "%s must be a tensor of known rank, at most %d, whose elements are i1, "
                       "integers of 8 to 64 bits, f16, bf16, f32 or f64",
                       role, MAX_RANK);
    Error *err = shape_check_declared(&port->shape, port->dtype);
    if (err) return error_wrap(err, "%s", role);
  }
  return NULL;
}

// Boolean constants stay in the IR, since MLIR packs them.
static bool read_weight(MlirAttribute value, Tensor *out_tensor) {
  bool is_resource = mlirAttributeIsADenseResourceElements(value);
  if (!is_resource &&
      (!mlirAttributeIsADenseElements(value) || mlirDenseElementsAttrIsSplat(value)))
    return false;
  if (!module_read_type(mlirAttributeGetType(value), &out_tensor->dtype, &out_tensor->shape))
    return false;
  Bytes blob = {0};
  out_tensor->data = is_resource && module_resource_bytes(value, &blob)
                         ? blob.data
                         : mlirDenseElementsAttrGetRawData(value);
  return out_tensor->dtype != DTYPE_BOOL && tensor_size_bytes(out_tensor) >= MIN_WEIGHT_BYTES;
}

static bool is_called(const Reader *reader) {
  MlirAttribute name = module_op_attribute(reader->function, "sym_name");
  size_t count;
  MlirOperation *calls = module_find_ops(
      reader->module, mlirModuleGetOperation(reader->module->module), "func.call", &count);
  for (size_t i = 0; i < count; i++)
    if (mlirStringRefEqual(mlirFlatSymbolRefAttrGetValue(module_op_attribute(calls[i], "callee")),
                           mlirStringAttrGetValue(name)))
      return true;
  return false;
}

// The data belongs to the context, so it outlives the constants.
static void extract_weights(Reader *reader) {
  if (is_called(reader)) return;
  size_t count;
  MlirOperation *constants =
      module_find_ops(reader->module, reader->function, "arith.constant", &count);
  for (size_t i = 0; i < count; i++) {
    Tensor tensor;
    if (!read_weight(module_op_attribute(constants[i], "value"), &tensor)) continue;
    *ARENA_PUSH(reader->module->arena, reader->weights, reader->header.weight_count) = tensor;
    MlirValue result = mlirOperationGetResult(constants[i], 0);
    MlirValue argument =
        mlirBlockAddArgument(module_function_body(reader->function), mlirValueGetType(result),
                             mlirValueGetLocation(result));
    mlirValueReplaceAllUsesOfWith(result, argument);
    mlirOperationDestroy(constants[i]);
  }
  module_update_signature(reader->module, reader->function);
}

static size_t padding(size_t size) { return -size % ALIGNMENT; }

static void add_part(Reader *reader, const void *data, size_t size) {
  static const uint8_t zeros[ALIGNMENT];
  *ARENA_PUSH(reader->module->arena, reader->parts, reader->part_count) = (Bytes){data, size};
  *ARENA_PUSH(reader->module->arena, reader->parts, reader->part_count) =
      (Bytes){zeros, padding(size)};
}

static Error *reply(Reader *reader, const IrFile *ir_file, Channel *channel) {
  MlirStringRef name = mlirStringAttrGetValue(module_op_attribute(reader->function, "sym_name"));
  Error *err = read_ports(reader);
  if (err)
    return error_wrap(err, "%s: the function %.*s", ir_file->path, (int)name.length, name.data);

  Header *header = &reader->header;
  Bytes ir = {0};
  if (ir_file->is_for_import && ir_file->ir.size >= VERBATIM_BYTES) extract_weights(reader);
  if (ir_file->is_for_import && (header->weight_count || module_is_bytecode(ir_file->ir)))
    ir = module_print(reader->module, reader->module->arena);
  header->function_size = name.length;
  header->ir_size = ir.size;

  add_part(reader, header, sizeof *header);
  add_part(reader, name.data, name.length);
  add_part(reader, ir.data, ir.size);
  add_part(reader, reader->ports, (header->input_count + header->output_count) * sizeof(Port));
  for (size_t i = 0; i < header->weight_count; i++) {
    add_part(reader, &reader->weights[i], sizeof(Tensor));
    add_part(reader, reader->weights[i].data, tensor_size_bytes(&reader->weights[i]));
  }
  return channel_send(channel, reader->parts, reader->part_count);
}

static Error *read_in_child(void *context, Channel *channel) {
  const IrFile *ir_file = context;
  Reader reader = {0};
  Error *err = module_open(ir_file->path, ir_file->ir, &reader.module);
  if (!err)
    err = error_wrap(module_find_function(reader.module, ir_file->function, &reader.function), "%s",
                     ir_file->path);
  if (!err) err = reply(&reader, ir_file, channel);
  module_close(reader.module);
  return err;
}

// ---- In the parent

static const void *take_part(const uint8_t **cursor, size_t size) {
  const void *part = *cursor;
  *cursor += size + padding(size);
  return part;
}

static void unpack(Arena *arena, const uint8_t *cursor, Artifact *artifact) {
  const Header *header = take_part(&cursor, sizeof *header);
  artifact->function =
      arena_strndup(arena, take_part(&cursor, header->function_size), header->function_size);
  if (header->ir_size) artifact->ir = (Bytes){take_part(&cursor, header->ir_size), header->ir_size};

  size_t port_count = header->input_count + header->output_count;
  artifact->inputs =
      arena_copy(arena, take_part(&cursor, port_count * sizeof(Port)), port_count, sizeof(Port));
  artifact->input_count = header->input_count;
  artifact->outputs = artifact->inputs + header->input_count;
  artifact->output_count = header->output_count;
  for (size_t i = 0; i < artifact->input_count; i++)
    artifact->inputs[i].name = arena_printf(arena, "input_%zu", i);
  for (size_t i = 0; i < artifact->output_count; i++)
    artifact->outputs[i].name = arena_printf(arena, "output_%zu", i);

  for (size_t i = 0; i < header->weight_count; i++) {
    Weight *weight = ARENA_PUSH(arena, artifact->weights, artifact->weight_count);
    weight->name = arena_printf(arena, "constant_%zu", i);
    weight->tensor = *(const Tensor *)take_part(&cursor, sizeof(Tensor));
    weight->tensor.data = take_part(&cursor, tensor_size_bytes(&weight->tensor));
  }
}

// Text parses at about 250 MB/s, so this leaves room for a machine a hundred times as slow.
static Error *call_child(Arena *arena, const IrFile *ir_file, ProcessReport *out_report) {
  ProcessOptions options = {.timeout_ms = 60e3 + (double)ir_file->ir.size / 2.5e3};
  return process_call(arena, &options, read_in_child, (void *)ir_file, out_report);
}

// Bisects for the shortest start of the text that crashes the parser. A shorter one only gives a
// syntax error.
static const char *locate_crash(Arena *arena, const IrFile *ir_file) {
  size_t safe = 0, fatal = ir_file->ir.size;
  while (fatal - safe > 1) {
    IrFile start = {.path = ir_file->path, .ir = {ir_file->ir.data, safe + (fatal - safe) / 2}};
    Error *err = call_child(arena, &start, NULL);
    *(error_is(err, ERROR_CRASH) ? &fatal : &safe) = start.ir.size;
    error_free(err);
  }
  size_t line = 1, column = 1;
  for (size_t i = 0; i < safe; i++) {
    line += ir_file->ir.data[i] == '\n';
    column = ir_file->ir.data[i] == '\n' ? 1 : column + 1;
  }
  return arena_printf(arena, "%s:%zu:%zu", ir_file->path, line, column);
}

Error *ir_file_read(Arena *arena, const IrFile *ir_file, Artifact *out_artifact) {
  ProcessReport report;
  Error *err = call_child(arena, ir_file, &report);
  if (error_is(err, ERROR_CRASH) || error_is(err, ERROR_TIMEOUT)) {
    bool has_place = err->code == ERROR_CRASH && !module_is_bytecode(ir_file->ir);
    error_free(err);
    if (has_place)
      return error_new(ERROR_INPUT,
                       "%s: the IR is malformed at or before this place, or nested too deeply, in "
                       "a way that stops MLIR's parser",
                       locate_crash(arena, ir_file));
    return error_new(ERROR_INPUT,
                     "%s stops MLIR's parser: it is damaged, or from another version of MLIR",
                     ir_file->path);
  }
  if (err) return err;
  *out_artifact = (Artifact){.name = ir_file->path, .ir = bytes_without_bom(ir_file->ir)};
  unpack(arena, report.reply.data, out_artifact);
  return NULL;
}

void ir_file_adopt_signs(Port *ports, const Tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (dtype_is_alike(ports[i].dtype, tensors[i].dtype)) ports[i].dtype = tensors[i].dtype;
}
