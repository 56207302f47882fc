// Prints a kernel, one instruction to a line.
#include <inttypes.h>

#include "runner/compiler/ir/print.h"
#include "tank/base/text.h"

static void print_type(Text *text, ValueType type) {
  static const char *const matrices[] = {
      [MATRIX_FIRST] = "matrix_a", [MATRIX_SECOND] = "matrix_b", [MATRIX_SUM] = "matrix_sums"};
  text_puts(text, matrices[type.matrix] ?: type_name(type.scalar));
  if (type.width > 1) text_printf(text, "x%d", type.width);
}

static void print_value(Text *text, const Kernel *kernel, const Instruction *value) {
  static const char *const builtins[] = {
      [BUILTIN_WORKGROUP_X] = "workgroup_x",       [BUILTIN_WORKGROUP_Y] = "workgroup_y",
      [BUILTIN_INVOCATION] = "invocation",         [BUILTIN_SUBGROUP] = "subgroup",
      [BUILTIN_SUBGROUP_COUNT] = "subgroup_count", [BUILTIN_LANE] = "lane"};
  if (value->opcode == KERNEL_BUILTIN)
    text_puts(text, builtins[value->integer]);
  else if (value->opcode == KERNEL_PARAMETER)
    text_puts(text, kernel->parameters[value->index].name);
  else if (value->opcode != KERNEL_CONSTANT)
    text_printf(text, "%%%s%zu", value->name ?: "", value->id);
  else if (type_is_real(value->type.scalar))
    text_printf(text, "%.9g", value->real);
  else
    text_printf(text, "%" PRId64, value->integer);
}

// $0 to $3 are the arguments and $* all of them, $i is `integer`, $x is `index`, and $o names `op`.
static const char *const formats[] = {
    [KERNEL_APPLY] = "$o $*",
    [KERNEL_VECTOR] = "vector $*",
    [KERNEL_COMPONENT] = "component $i of $0",
    [KERNEL_VARIABLE] = "variable $0",
    [KERNEL_ASSIGN] = "$0 <- $1",
    [KERNEL_ADDRESS] = "address operand$x + $0 * $i",
    [KERNEL_LOAD] = "load $0[$i]",
    [KERNEL_LOAD_LANES] = "load $0[$i + $1]",
    [KERNEL_STORE] = "store $0[$i] <- $1",
    [KERNEL_SHARED_LOAD] = "load shared$x[$0]",
    [KERNEL_SHARED_STORE] = "store shared$x[$0] <- $1",
    [KERNEL_SHARED_OR] = "atomic or shared$x[$0], $1",
    [KERNEL_BARRIER] = "barrier",
    [KERNEL_SUBGROUP_REDUCE] = "subgroup $o $0",
    [KERNEL_SUBGROUP_ELECT] = "elect",
    [KERNEL_MATRIX_LOAD] = "load shared$x[$0], stride $i",
    [KERNEL_MATRIX_STORE] = "store shared$x[$0], stride $i, layout $2 <- $1",
    [KERNEL_MATRIX_ZERO] = "zeros",
    [KERNEL_MATRIX_MULTIPLY] = "multiply_add $*",
    [KERNEL_CHECK] = "check $0, or fail at site $x with $1",
    [KERNEL_IF] = "if $0:",
    [KERNEL_LOOP] = "while $0 < $1:",
    [KERNEL_BREAK] = "break",
    [KERNEL_RETURN] = "return",
};

static void print_operation(Text *text, const Kernel *kernel, const Instruction *instruction) {
  Instruction *const *args = instruction->args;
  bool is_endless = instruction->opcode == KERNEL_LOOP && !args[0];
  for (const char *at = is_endless ? "loop:" : formats[instruction->opcode]; *at; at++) {
    if (*at != '$') {
      text_append(text, at, 1);
    } else if (*++at == 'i') {
      text_printf(text, "%" PRId64, instruction->integer);
    } else if (*at == 'x') {
      text_printf(text, "%zu", instruction->index);
    } else if (*at == 'o') {
      text_printf(text, "%s%s", instruction->is_exact ? "exact " : "", instruction->op->name);
    } else if (*at != '*') {
      print_value(text, kernel, args[*at - '0']);
    } else {
      for (size_t i = 0; i < COUNT_OF(instruction->args) && args[i]; i++) {
        text_puts(text, i ? ", " : "");
        print_value(text, kernel, args[i]);
      }
    }
  }
  if (instruction->stays_rolled) text_puts(text, " (not to be unrolled)");
  if (instruction->view == VIEW_TEXELS) text_puts(text, " as texels");
}

static void print_block(Text *text, const Kernel *kernel, const Block *block, int indent) {
  for (size_t i = 0; i < block->count; i++) {
    const Instruction *instruction = block->items[i];
    text_printf(text, "%*s", indent, "");
    if (instruction->type.width) {
      print_value(text, kernel, instruction);
      text_puts(text, ": ");
      print_type(text, instruction->type);
      text_puts(text, " = ");
    }
    print_operation(text, kernel, instruction);
    text_puts(text, "\n");
    print_block(text, kernel, &instruction->body, indent + 2);
  }
}

const char *kernel_print(Arena *arena, const Kernel *kernel) {
  Text text = {0};
  text_printf(&text, "workgroups: %" PRId64 " of %" PRId64 "\n", kernel->workgroup_count,
              kernel->workgroup_size);
  for (size_t i = 0; i < kernel->operand_count; i++) {
    const Operand *operand = &kernel->operands[i];
    text_printf(&text, "operand%zu: %s %zu bytes of ", i, operand->is_written ? "writes" : "reads",
                operand->size_bytes);
    print_type(&text, operand->word);
    text_puts(&text, "\n");
  }
  for (size_t i = 0; i < kernel->parameter_count; i++)
    text_printf(&text, "%s: %" PRId32 "\n", kernel->parameters[i].name,
                kernel->parameters[i].value);
  for (size_t i = 0; i < kernel->array_count; i++) {
    text_printf(&text, "shared%zu: ", i);
    print_type(&text, kernel->arrays[i].type);
    text_printf(&text, "[%" PRId64 "]\n", kernel->arrays[i].length);
  }
  for (size_t i = 0; i < kernel->site_count; i++)
    text_printf(&text, "site %zu: %s\n", i, kernel->sites[i].text);
  kernel_number(kernel);
  print_block(&text, kernel, &kernel->body, 0);
  return text_finish(&text, arena);
}
