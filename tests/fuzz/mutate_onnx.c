// Changes one field of an ONNX model, and leaves it a sound protobuf.
#include <math.h>
#include <string.h>

#include "gen/onnx/operators.h"
#include "tests/fuzz/mutate.h"

// A field of one message, as a list of its values.
typedef struct {
  ProtobufCMessage *message;
  const ProtobufCFieldDescriptor *field;
  char *items;
  size_t count;
} Slot;

typedef struct {
  Arena *arena;
  Random *random;
  Slot *slots;
  size_t slot_count;
} Mutation;

static bool mutate_message(Arena *arena, Random *random, const ProtobufCMessageDescriptor *type,
                           Bytes *bytes);

static bool is_repeated(Slot slot) { return slot.field->label == PROTOBUF_C_LABEL_REPEATED; }

static size_t item_bytes(Slot slot) {
  ProtobufCType type = slot.field->type;
  if (type == PROTOBUF_C_TYPE_BYTES) return sizeof(ProtobufCBinaryData);
  return type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8;
}

static void *any_item(Random *random, Slot slot) {
  return slot.items + pick(random, slot.count) * item_bytes(slot);
}

// Lists the fields that are set. Names are left alone, since a changed one only breaks a link.
static void list_slots(Mutation *mutation, ProtobufCMessage *message) {
  for (size_t i = 0; message && i < message->descriptor->n_fields; i++) {
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
    Slot slot = {message, field, (char *)message + field->offset, 1};
    const char *quantifier = (char *)message + field->quantifier_offset;
    if (is_repeated(slot)) {
      slot.items = *(char **)slot.items;
      slot.count = *(const size_t *)quantifier;
    }
    if (!slot.count || strcmp(field->name, "name") == 0 ||
        (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id))
      continue;
    bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (is_repeated(slot) || !is_message)
      *ARENA_PUSH(mutation->arena, mutation->slots, mutation->slot_count) = slot;
    for (size_t k = 0; is_message && k < slot.count; k++)
      list_slots(mutation, ((ProtobufCMessage **)slot.items)[k]);
  }
}

// Repeats an item at the end, or puts the last in its place.
static void change_length(Mutation *mutation, Slot slot) {
  size_t size = item_bytes(slot),
         *count = (size_t *)((char *)slot.message + slot.field->quantifier_offset);
  char *items =
      memcpy(arena_alloc(mutation->arena, slot.count + 1, size), slot.items, slot.count * size);
  *(char **)((char *)slot.message + slot.field->offset) = items;
  char *chosen = items + pick(mutation->random, slot.count) * size;
  if (pick(mutation->random, 2))
    memcpy(items + (*count)++ * size, chosen, size);
  else
    memmove(chosen, items + --*count * size, size);
}

static const char *any_op(Mutation *mutation) {
  size_t count = 0;
  while (onnx_operators[count].names) count++;
  const char *names = onnx_operators[pick(mutation->random, count)].names;
  return arena_strndup(mutation->arena, names, strcspn(names, " "));
}

// Another string of the same field, or none.
static const char *any_string(Mutation *mutation, Slot slot) {
  if (strcmp(slot.field->name, "op_type") == 0) return any_op(mutation);
  for (size_t tries = 0; tries < mutation->slot_count; tries++) {
    Slot other = mutation->slots[pick(mutation->random, mutation->slot_count)];
    if (other.field == slot.field) return *(const char **)any_item(mutation->random, other);
  }
  return "";
}

static void change_bytes(Mutation *mutation, Slot slot, ProtobufCBinaryData *data) {
  enum { WORD = sizeof(int64_t) };
  Bytes bytes = {data->data, data->len};
  if (strcmp(slot.field->name, "g") == 0) {
    mutate_message(mutation->arena, mutation->random, &graph_proto__descriptor, &bytes);
    *data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
  } else if (data->len >= WORD) {
    int64_t number = any_integer(mutation->random);
    memcpy(data->data + pick(mutation->random, data->len / WORD) * WORD, &number, WORD);
  }
}

static void change_item(Mutation *mutation, Slot slot) {
  static const float reals[] = {0, -1, 0.5F, 2.5F, 1e-30F, 1e30F, INFINITY, NAN};
  Random *random = mutation->random;
  void *item = any_item(random, slot);
  switch (slot.field->type) {
    case PROTOBUF_C_TYPE_INT32: *(int32_t *)item = (int32_t)pick(random, 27); break;
    case PROTOBUF_C_TYPE_INT64: *(int64_t *)item = any_integer(random); break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)item = reals[pick(random, COUNT_OF(reals))]; break;
    case PROTOBUF_C_TYPE_STRING: *(const char **)item = any_string(mutation, slot); break;
    case PROTOBUF_C_TYPE_BYTES: change_bytes(mutation, slot, item); break;
    default: break;
  }
}

// So that a tensor with a new shape or type is still read.
static void refit_elements(Arena *arena, TensorProto *tensor) {
  enum { MAX_BYTES = 2048 };
  ElementType type;
  Error *err = element_type_of(tensor->data_type, &type);
  size_t size = err ? 0 : dtype_info(type.dtype)->size_bytes;
  error_free(err);
  for (size_t i = 0; i < tensor->n_dims; i++)
    size *=
        size <= MAX_BYTES && (uint64_t)tensor->dims[i] <= MAX_BYTES ? (size_t)tensor->dims[i] : 0;
  if (!tensor->raw_data.len || size > MAX_BYTES) return;
  uint8_t *data = arena_alloc(arena, size, 1);
  for (size_t i = 0; i < size; i++) data[i] = tensor->raw_data.data[i % tensor->raw_data.len];
  tensor->raw_data = (ProtobufCBinaryData){size, data};
}

static bool mutate_message(Arena *arena, Random *random, const ProtobufCMessageDescriptor *type,
                           Bytes *bytes) {
  ProtobufCMessage *message;
  Error *err = message_parse(&(MessageReader){arena, .left_bytes = SIZE_MAX}, type, *bytes,
                             (void **)&message);
  Mutation mutation = {arena, random};
  if (!err) list_slots(&mutation, message);
  error_free(err);
  if (!mutation.slot_count) return false;
  Slot slot = mutation.slots[pick(random, mutation.slot_count)];
  if (is_repeated(slot) && (slot.field->type == PROTOBUF_C_TYPE_MESSAGE || pick(random, 2)))
    change_length(&mutation, slot);
  else
    change_item(&mutation, slot);
  if (slot.message->descriptor == &tensor_proto__descriptor)
    refit_elements(arena, (TensorProto *)slot.message);
  uint8_t *packed = arena_alloc(arena, protobuf_c_message_get_packed_size(message), 1);
  *bytes = (Bytes){packed, protobuf_c_message_pack(message, packed)};
  return true;
}

bool mutate_onnx(Arena *arena, Random *random, Bytes *bytes) {
  return pick(random, 8) && mutate_message(arena, random, &model_proto__descriptor, bytes);
}
