// The stack machine of pickle protocols 2 to 5. The first fault stays in the machine, and after it
// every step yields None, so that no opcode has to check its operands twice.
#include "gen/checkpoint/pickle.h"

#include <string.h>

#include "tank/base/text.h"

enum {
  MAX_STEPS = 1 << 22,  // A state dict takes about 30 for each tensor.
  STEP_BYTES = 128,     // About the most memory that one takes.
};

typedef struct {
  Arena *arena;
  Bytes rest;
  Pickled **stack;  // NULL is a mark.
  size_t depth;
  size_t greatest_depth;
  Pickled **memo;
  size_t memo_count;
  Pickle pickle;
  Error *error;
} Machine;

static Pickled *make(Machine *machine, Pickled value) {
  return arena_copy(machine->arena, &value, 1, sizeof value);
}

PRINTF_LIKE(2) static Pickled *fail(Machine *machine, const char *format, ...) {
  Text message = {0};
  va_list args;
  va_start(args, format);
  text_vprintf(&message, format, args);
  va_end(args);
  if (!machine->error) machine->error = error_new(ERROR_INPUT, "%s", text_string(&message));
  text_free(&message);
  return make(machine, (Pickled){PICKLED_NONE});
}

static Pickled *malformed(Machine *machine) { return fail(machine, "its pickle is malformed"); }

// ---- Reading

static Bytes take(Machine *machine, uint64_t size) {
  if (size > machine->rest.size) {
    fail(machine, "its pickle is cut short");
    size = 0;
  }
  Bytes taken = {machine->rest.data, size};
  machine->rest = (Bytes){taken.data + size, machine->rest.size - size};
  return taken;
}

static uint64_t take_unsigned(Machine *machine, size_t size) {
  Bytes bytes = take(machine, size);
  uint64_t value = 0;
  for (size_t i = bytes.size; i-- > 0;) value = value << 8 | bytes.data[i];
  return value;
}

// Of a number that is wider, the low 64 bits.
static int64_t take_signed(Machine *machine, size_t size) {
  uint64_t value = take_unsigned(machine, size);
  if (size > 0 && size < 8 && value >> (8 * size - 1)) value |= UINT64_MAX << 8 * size;
  return (int64_t)value;
}

static const char *take_string(Machine *machine, uint64_t size) {
  Bytes bytes = take(machine, size);
  return arena_strndup(machine->arena, (const char *)bytes.data, bytes.size);
}

static const char *take_line(Machine *machine) {
  const uint8_t *end = memchr(machine->rest.data, '\n', machine->rest.size);
  const char *line = take_string(machine, end ? (size_t)(end - machine->rest.data) : UINT64_MAX);
  take(machine, 1);
  return line;
}

// ---- The stack

static void push(Machine *machine, Pickled *value) {
  if (machine->depth == machine->greatest_depth)
    ARENA_PUSH(machine->arena, machine->stack, machine->greatest_depth);
  machine->stack[machine->depth++] = value;
}

static void push_new(Machine *machine, Pickled value) { push(machine, make(machine, value)); }

static Pickled *top(Machine *machine) {
  bool present = machine->depth > 0 && machine->stack[machine->depth - 1];
  return present ? machine->stack[machine->depth - 1] : malformed(machine);
}

static Pickled *pop(Machine *machine) {
  Pickled *value = top(machine);
  if (!machine->error) machine->depth--;
  return value;
}

static void append(Machine *machine, Pickled *container, Pickled *item) {
  *ARENA_PUSH(machine->arena, container->items, container->count) = item;
}

static Pickled pop_list(Machine *machine, size_t count) {
  Pickled list = {PICKLED_LIST};
  for (size_t i = 0; i < count; i++) append(machine, &list, NULL);
  while (count > 0) list.items[--count] = pop(machine);
  return list;
}

static Pickled pop_to_mark(Machine *machine) {
  size_t count = 0;
  while (count < machine->depth && machine->stack[machine->depth - 1 - count]) count++;
  Pickled list = pop_list(machine, count);
  if (machine->depth == 0)
    malformed(machine);
  else
    machine->depth--;
  return list;
}

static void extend(Machine *machine, PickledKind kind, Pickled items) {
  Pickled *container = top(machine);
  if (container->kind != kind || (kind == PICKLED_DICT && items.count % 2 != 0)) malformed(machine);
  for (size_t i = 0; !machine->error && i < items.count; i++)
    append(machine, container, items.items[i]);
}

// Python numbers its memo in order, from 0, and Python 2 from 1.
static void remember(Machine *machine, uint64_t index) {
  if (index > machine->memo_count + 1) malformed(machine);
  if (machine->error) return;
  while (machine->memo_count <= index)
    *ARENA_PUSH(machine->arena, machine->memo, machine->memo_count) = NULL;
  machine->memo[index] = top(machine);
}

static Pickled *recall(Machine *machine, uint64_t index) {
  bool known = index < machine->memo_count && machine->memo[index];
  return known ? machine->memo[index] : malformed(machine);
}

// ---- Constructors

static Pickled *expect(Machine *machine, Pickled *value, PickledKind kind) {
  return value->kind == kind ? value : malformed(machine);
}

static Pickled *item(Machine *machine, const Pickled *list, size_t index, PickledKind kind) {
  return index < list->count ? expect(machine, list->items[index], kind) : malformed(machine);
}

// A view with only the dtype of "torch.float32" or "torch.FloatStorage".
static StorageView view_named(Machine *machine, const Pickled *name) {
  StorageView bytes = {DTYPE_U8};
  if (machine->error || strcmp(name->string, "torch.storage.UntypedStorage") == 0) return bytes;
  const char *dot = strrchr(name->string, '.');
  for (const TorchDType *row = torch_dtypes; row->name; row++)
    if (strcmp(dot + 1, row->name) == 0 || (row->storage && strcmp(dot + 1, row->storage) == 0))
      return (StorageView){row->dtype, .is_complex = row->is_complex};
  fail(machine, "it holds a tensor of %s, which tank has no dtype for", name->string);
  return bytes;
}

// ("storage", class, key, device, count)
static Pickled *make_storage(Machine *machine, const Pickled *id) {
  StorageView view = view_named(machine, item(machine, id, 1, PICKLED_NAME));
  if (id->count > 5 && id->items[5]->kind != PICKLED_NONE)
    return fail(machine, "it holds a view of a storage; load and save it with a newer PyTorch");
  const char *key = item(machine, id, 2, PICKLED_STRING)->string;
  if (machine->error || strlen(key) > MAX_PICKLED_KEY_BYTES) return malformed(machine);
  return make(machine, (Pickled){PICKLED_STORAGE, .string = key,
                                 .view = arena_copy(machine->arena, &view, 1, sizeof view)});
}

// (storage, offset, sizes, strides, requires_grad, hooks[, dtype][, flags])
static Pickled *make_tensor(Machine *machine, const Pickled *arguments) {
  const Pickled *storage = item(machine, arguments, 0, PICKLED_STORAGE);
  const Pickled *sizes = item(machine, arguments, 2, PICKLED_LIST);
  const Pickled *strides = item(machine, arguments, 3, PICKLED_LIST);
  if (machine->error || sizes->count > MAX_RANK)
    return fail(machine, "it holds a tensor of more than %d dimensions", MAX_RANK);

  StorageView *view = arena_copy(machine->arena, storage->view, 1, sizeof *view);
  if (arguments->count > 6 && arguments->items[6]->kind == PICKLED_NAME)
    *view = view_named(machine, arguments->items[6]);
  const Pickled *flags = arguments->items[arguments->count - 1];
  if (arguments->count > 6 && flags->kind == PICKLED_DICT && flags->count > 0)
    return fail(machine, "it holds a lazy conjugate or negation; call resolve_conj() on it");
  view->offset = item(machine, arguments, 1, PICKLED_INTEGER)->integer;
  view->shape.rank = sizes->count;
  for (size_t i = 0; i < sizes->count; i++) {
    view->shape.dims[i] = item(machine, sizes, i, PICKLED_INTEGER)->integer;
    view->strides[i] = item(machine, strides, i, PICKLED_INTEGER)->integer;
  }
  if (view->is_complex && !storage_view_as_real(view))
    return fail(machine, "it holds a complex tensor of more than %d dimensions", MAX_RANK - 1);
  Pickled *tensor =
      make(machine, (Pickled){PICKLED_TENSOR, .string = storage->string, .view = view});
  *ARENA_PUSH(machine->arena, machine->pickle.tensors, machine->pickle.tensor_count) = tensor;
  return tensor;
}

static Pickled *make_parameter(Machine *machine, const Pickled *arguments) {
  return item(machine, arguments, 0, PICKLED_TENSOR);
}

// A tensor with attributes of its own: (constructor, class, arguments, attributes).
static Pickled *make_annotated(Machine *machine, const Pickled *arguments) {
  return make_tensor(machine, item(machine, arguments, 2, PICKLED_LIST));
}

static Pickled *make_size(Machine *machine, const Pickled *arguments) {
  return item(machine, arguments, 0, PICKLED_LIST);
}

// Python 2 passes a list of pairs; Python 3 sets the items afterwards.
static Pickled *make_dict(Machine *machine, const Pickled *arguments) {
  Pickled *dict = make(machine, (Pickled){PICKLED_DICT});
  Pickled *pairs = arguments->count ? item(machine, arguments, 0, PICKLED_LIST) : NULL;
  for (size_t i = 0; pairs && i < pairs->count; i++) {
    const Pickled *pair = item(machine, pairs, i, PICKLED_LIST);
    if (pair->count != 2) return malformed(machine);
    append(machine, dict, pair->items[0]);
    append(machine, dict, pair->items[1]);
  }
  if (pairs) pairs->kind = PICKLED_NONE;  // Used once, so that memory follows the pickle's size.
  return dict;
}

static const struct {
  const char *name;
  Pickled *(*make)(Machine *machine, const Pickled *arguments);
} constructors[] = {
    {"collections.OrderedDict", make_dict},
    {"torch.Size", make_size},
    {"torch._tensor._rebuild_from_type_v2", make_annotated},
    {"torch._utils._rebuild_parameter", make_parameter},
    {"torch._utils._rebuild_parameter_with_state", make_parameter},
    {"torch._utils._rebuild_tensor", make_tensor},
    {"torch._utils._rebuild_tensor_v2", make_tensor},
    {"torch._utils._rebuild_tensor_v3", make_tensor},
};

static Pickled *construct(Machine *machine) {
  const Pickled *arguments = expect(machine, pop(machine), PICKLED_LIST);
  Pickled *name = expect(machine, pop(machine), PICKLED_NAME);
  if (machine->error) return name;
  for (size_t i = 0; i < COUNT_OF(constructors); i++)
    if (strcmp(constructors[i].name, name->string) == 0)
      return constructors[i].make(machine, arguments);
  return fail(machine, "its pickle calls %s, but tank reads only tensors and plain containers",
              name->string);
}

// ---- Opcodes

static void push_integer(Machine *machine, int64_t value) {
  push_new(machine, (Pickled){PICKLED_INTEGER, .integer = value});
}

static void push_string(Machine *machine, size_t length_bytes) {
  const char *string = take_string(machine, take_unsigned(machine, length_bytes));
  push_new(machine, (Pickled){PICKLED_STRING, .string = string});
}

static void push_name(Machine *machine, bool from_stack) {
  enum { MAX_PART = 200 };
  const char *parts[2];
  for (size_t i = 0; i < 2; i++) {
    if (from_stack)
      parts[1 - i] = expect(machine, pop(machine), PICKLED_STRING)->string;
    else
      parts[i] = take_line(machine);
  }
  if (machine->error) return;
  const char *name =
      arena_printf(machine->arena, "%.*s.%.*s", MAX_PART, parts[0], MAX_PART, parts[1]);
  push_new(machine, (Pickled){PICKLED_NAME, .string = name});
}

// The comments give the opcodes' names in Python's pickletools.
static void step(Machine *m, uint8_t opcode) {
  switch (opcode) {
    case 0x80: take(m, 1); break;                                            // PROTO
    case 0x95: take(m, 8); break;                                            // FRAME
    case '(': push(m, NULL); break;                                          // MARK
    case 'N': push_new(m, (Pickled){PICKLED_NONE}); break;                   // NONE
    case 0x88: push_integer(m, 1); break;                                    // NEWTRUE
    case 0x89: push_integer(m, 0); break;                                    // NEWFALSE
    case 'K': push_integer(m, (int64_t)take_unsigned(m, 1)); break;          // BININT1
    case 'M': push_integer(m, (int64_t)take_unsigned(m, 2)); break;          // BININT2
    case 'J': push_integer(m, take_signed(m, 4)); break;                     // BININT
    case 0x8A: push_integer(m, take_signed(m, take_unsigned(m, 1))); break;  // LONG1
    case 'G': take(m, 8), push_new(m, (Pickled){PICKLED_REAL}); break;       // BINFLOAT
    case 'U':                                                                // SHORT_BINSTRING
    case 0x8C: push_string(m, 1); break;                                     // SHORT_BINUNICODE
    case 'T':                                                                // BINSTRING
    case 'X': push_string(m, 4); break;                                      // BINUNICODE
    case ')':                                                                // EMPTY_TUPLE
    case ']': push_new(m, (Pickled){PICKLED_LIST}); break;                   // EMPTY_LIST
    case '}': push_new(m, (Pickled){PICKLED_DICT}); break;                   // EMPTY_DICT
    case 0x85:                                                               // TUPLE1
    case 0x86:                                                               // TUPLE2
    case 0x87: push_new(m, pop_list(m, opcode - 0x84U)); break;              // TUPLE3
    case 't': push_new(m, pop_to_mark(m)); break;                            // TUPLE
    case 'a': extend(m, PICKLED_LIST, pop_list(m, 1)); break;                // APPEND
    case 'e': extend(m, PICKLED_LIST, pop_to_mark(m)); break;                // APPENDS
    case 's': extend(m, PICKLED_DICT, pop_list(m, 2)); break;                // SETITEM
    case 'u': extend(m, PICKLED_DICT, pop_to_mark(m)); break;                // SETITEMS
    case 'q': remember(m, take_unsigned(m, 1)); break;                       // BINPUT
    case 'r': remember(m, take_unsigned(m, 4)); break;                       // LONG_BINPUT
    case 0x94: remember(m, m->memo_count); break;                            // MEMOIZE
    case 'h': push(m, recall(m, take_unsigned(m, 1))); break;                // BINGET
    case 'j': push(m, recall(m, take_unsigned(m, 4))); break;                // LONG_BINGET
    case 'c': push_name(m, false); break;                                    // GLOBAL
    case 0x93: push_name(m, true); break;                                    // STACK_GLOBAL
    case 'R':                                                                // REDUCE
    case 0x81: push(m, construct(m)); break;                                 // NEWOBJ
    case 'b': pop(m); break;  // BUILD: attributes are of no use here.
    case 'Q': push(m, make_storage(m, expect(m, pop(m), PICKLED_LIST))); break;  // BINPERSID
    default: fail(m, "its pickle has the opcode 0x%02x, which tank does not read", opcode);
  }
}

Error *pickle_read(Arena *arena, Bytes *bytes, Allowance *allowance, Pickle *out_pickle) {
  enum { STOP = '.' };
  Machine machine = {.arena = arena, .rest = *bytes};
  for (size_t count = 0; !machine.error && !machine.pickle.root; count++) {
    if (count == MAX_STEPS)
      return error_new(ERROR_INPUT, "its pickle has more than the limit of %d steps", MAX_STEPS);
    Error *err = allowance_spend(allowance, STEP_BYTES);
    if (err) return err;
    uint8_t opcode = (uint8_t)take_unsigned(&machine, 1);
    if (opcode == STOP)
      machine.pickle.root = pop(&machine);
    else
      step(&machine, opcode);
  }
  if (machine.error) return machine.error;
  *bytes = machine.rest;
  *out_pickle = machine.pickle;
  return NULL;
}
