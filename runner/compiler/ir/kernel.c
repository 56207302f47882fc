#include "runner/compiler/ir/kernel.h"

#include <string.h>

static Instruction *create(Arena *arena, Instruction draft) {
  draft.body.arena = arena;
  return arena_copy(arena, &draft, 1, sizeof draft);
}

// ---- Values that stand in no block

Instruction *kernel_integer(Kernel *kernel, Type type, int64_t value) {
  Instruction constant = {KERNEL_CONSTANT, scalar_type(type), .integer = value};
  if (type_is_real(type)) constant.real = (double)value;
  return create(kernel->body.arena, constant);
}

Instruction *kernel_builtin(Kernel *kernel, Builtin builtin) {
  return create(kernel->body.arena,
                (Instruction){KERNEL_BUILTIN, scalar_type(TYPE_INT), .integer = builtin});
}

// Adds `parameter` if `index` is past the last.
static Instruction *use_parameter(Kernel *kernel, size_t index, Parameter parameter) {
  Arena *arena = kernel->body.arena;
  if (index == kernel->parameter_count)
    *ARENA_PUSH(arena, kernel->parameters, kernel->parameter_count) = parameter;
  return create(arena, (Instruction){KERNEL_PARAMETER, scalar_type(TYPE_INT), .index = index});
}

Instruction *kernel_parameter(Kernel *kernel, const char *name, int64_t value) {
  size_t index = kernel->parameter_count;
  name = arena_printf(kernel->body.arena, "%s_%zu", name, index);
  return use_parameter(kernel, index, (Parameter){name, (int32_t)value});
}

Instruction *kernel_opaque_constant(Kernel *kernel, const char *name, int32_t value) {
  size_t index = 0;
  while (index < kernel->parameter_count && strcmp(kernel->parameters[index].name, name) != 0)
    index++;
  return use_parameter(kernel, index, (Parameter){name, value});
}

size_t kernel_add_array(Kernel *kernel, ValueType type, int64_t length) {
  *ARENA_PUSH(kernel->body.arena, kernel->arrays, kernel->array_count) =
      (SharedArray){type, length};
  return kernel->array_count - 1;
}

// ---- Adding to a block

void block_append(Block *block, Instruction *instruction) {
  *ARENA_PUSH(block->arena, block->items, block->count) = instruction;
}

Instruction *block_add(Block *block, Instruction draft) {
  Instruction *instruction = create(block->arena, draft);
  block_append(block, instruction);
  return instruction;
}

Instruction *block_apply(Block *block, OperatorId id, Instruction *a, Instruction *b) {
  const Operator *op = operator_get(id);
  ValueType type = op->is_test ? scalar_type(TYPE_BOOL) : a->type;
  return block_add(block, (Instruction){KERNEL_APPLY, type, {a, b}, .op = op});
}

Instruction *block_multiply_add(Block *block, Instruction *a, Instruction *b, Instruction *c) {
  return block_add(
      block, (Instruction){KERNEL_APPLY, a->type, {a, b, c}, .op = operator_get(OP_MULTIPLY_ADD)});
}

Instruction *block_convert(Block *block, OperatorId id, Type type, Instruction *a) {
  return block_add(block,
                   (Instruction){KERNEL_APPLY, scalar_type(type), {a}, .op = operator_get(id)});
}

Instruction *block_select(Block *block, Instruction *condition, Instruction *if_true,
                          Instruction *if_false) {
  Instruction select = {KERNEL_APPLY, if_true->type, {condition, if_true, if_false}};
  select.op = operator_get(OP_SELECT);
  return block_add(block, select);
}

Instruction *block_component(Block *block, Instruction *vector, int64_t component) {
  ValueType type = scalar_type(vector->type.scalar);
  return block_add(block, (Instruction){KERNEL_COMPONENT, type, {vector}, .integer = component});
}

Instruction *block_variable(Block *block, const char *name, Instruction *first) {
  return block_add(block, (Instruction){KERNEL_VARIABLE, first->type, {first}, .name = name});
}

void block_assign(Block *block, Instruction *variable, Instruction *value) {
  block_add(block, (Instruction){KERNEL_ASSIGN, .args = {variable, value}});
}

Instruction *block_load_shared(Block *block, const Kernel *kernel, size_t array,
                               Instruction *index) {
  ValueType type = kernel->arrays[array].type;
  return block_add(block, (Instruction){KERNEL_SHARED_LOAD, type, {index}, .index = array});
}

void block_store_shared(Block *block, size_t array, Instruction *index, Instruction *value) {
  block_add(block, (Instruction){KERNEL_SHARED_STORE, .args = {index, value}, .index = array});
}

Block *block_if(Block *block, Instruction *condition) {
  return &block_add(block, (Instruction){KERNEL_IF, .args = {condition}})->body;
}

void block_check(Block *block, Kernel *kernel, Instruction *holds, Instruction *value,
                 CheckSite site) {
  size_t index = 0;
  while (index < kernel->site_count &&
         (kernel->sites[index].text != site.text || kernel->sites[index].extent != site.extent))
    index++;
  if (index == kernel->site_count)
    *ARENA_PUSH(block->arena, kernel->sites, kernel->site_count) = site;
  if (!value) value = kernel_index(kernel, 0);
  block_add(block, (Instruction){KERNEL_CHECK, .args = {holds, value}, .index = index});
}

static void add_copy(Block *block, const Block *original, PointerMap *copies) {
  for (size_t i = 0; i < original->count; i++) {
    Instruction *copy = block_add(block, *original->items[i]);
    pointer_map_set(copies, original->items[i], copy);
    for (size_t k = 0; k < COUNT_OF(copy->args) && copy->args[k]; k++)
      copy->args[k] = pointer_map_get(copies, copy->args[k]) ?: copy->args[k];
    copy->body = (Block){block->arena};
    add_copy(&copy->body, &original->items[i]->body, copies);
  }
}

void block_add_copy(Block *block, const Block *original) {
  PointerMap copies = {arena_create()};
  add_copy(block, original, &copies);
  arena_destroy(copies.arena);
}

// ---- Going through a kernel

static void edit_block(Block *block, KernelEdit *edit, void *context) {
  Block old = *block;
  *block = (Block){old.arena};
  for (size_t i = 0; i < old.count; i++) {
    edit_block(&old.items[i]->body, edit, context);
    edit(context, block, old.items[i]);
  }
}

void kernel_edit(Kernel *kernel, KernelEdit *edit, void *context) {
  edit_block(&kernel->body, edit, context);
}

static void visit_block(const Block *block, void (*visit)(void *, Instruction *), void *context) {
  for (size_t i = 0; i < block->count; i++) {
    Instruction *instruction = block->items[i];
    for (size_t k = 0; k < COUNT_OF(instruction->args) && instruction->args[k]; k++)
      if (!instruction_is_in_block(instruction->args[k])) visit(context, instruction->args[k]);
    visit(context, instruction);
    visit_block(&instruction->body, visit, context);
  }
}

void kernel_visit(const Kernel *kernel, void (*visit)(void *context, Instruction *instruction),
                  void *context) {
  visit_block(&kernel->body, visit, context);
}

static void give_number(void *count, Instruction *instruction) {
  if (instruction_is_in_block(instruction)) instruction->id = ++*(size_t *)count;
}

size_t kernel_number(const Kernel *kernel) {
  size_t count = 0;
  kernel_visit(kernel, give_number, &count);
  return count;
}

static void note_type(void *types, Instruction *instruction) {
  if (instruction->type.width) *(unsigned *)types |= 1U << instruction->type.scalar;
}

bool kernel_uses_type(const Kernel *kernel, Type type) {
  unsigned types = 0;
  kernel_visit(kernel, note_type, &types);
  return types >> type & 1;
}

static double count_steps(const Block *block) {
  double steps = 0;
  for (size_t i = 0; i < block->count; i++) {
    const Instruction *instruction = block->items[i];
    double inner = count_steps(&instruction->body);
    steps += instruction->opcode == KERNEL_LOOP ? instruction->steps * (1 + inner) : inner;
  }
  return steps;
}

double kernel_steps(const Kernel *kernel) {
  return (double)(kernel->workgroup_count * kernel->workgroup_size) *
         (1 + count_steps(&kernel->body));
}
