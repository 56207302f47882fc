// Prints a kernel's instructions as main(). A value that is used once is printed where it is used,
// since glslang makes a variable, a store and a load of each that has a name.
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/glsl/printer.h"

enum { MAX_NESTING = 40 };

typedef struct {
  size_t count;  // More than 1 also if its one use needs it by name.
  size_t run;    // It stands in this run of instructions that have no effect.
  size_t nesting;
  bool is_inline;
} Uses;

typedef struct {
  Printer *printer;
  Text *text;
  Uses *uses;  // By id.
  size_t run;
} Writer;

static const char *template_of(const Instruction *apply) {
  return glsl_template(apply->op, apply->args[apply->op->arity - 1]->type.scalar);
}

// ---- Which values get names

static bool is_arithmetic(const Instruction *instruction) {
  return instruction->opcode == KERNEL_APPLY || instruction->opcode == KERNEL_VECTOR ||
         instruction->opcode == KERNEL_COMPONENT;
}

// Whether argument `index` would be evaluated exactly once, and without a branch, if it stood
// there.
static bool evaluates_once(const Instruction *user, size_t index) {
  if (user->opcode != KERNEL_APPLY)
    return user->opcode != KERNEL_LOOP && user->opcode != KERNEL_ADDRESS;
  const char *template = template_of(user), mention[] = {'$', (char)('0' + index), 0};
  return !strstr(strstr(template, mention) + 1, mention) && !strchr(template, '?') &&
         !strstr(template, "&&") && !strstr(template, "||");
}

static void count_uses(Writer *writer, const Block *block) {
  writer->run++;
  for (size_t i = 0; i < block->count; i++) {
    const Instruction *user = block->items[i];
    for (size_t k = 0; k < COUNT_OF(user->args) && user->args[k]; k++) {
      Uses *uses = &writer->uses[user->args[k]->id];
      uses->count += uses->run == writer->run && evaluates_once(user, k) ? 1 : 2;
    }
    writer->uses[user->id].run = writer->run;
    if (!user->type.width) count_uses(writer, &user->body);
  }
  writer->run++;
}

static void choose_inline(void *context, Instruction *instruction) {
  Writer *writer = context;
  Uses *uses = &writer->uses[instruction->id];
  if (!is_arithmetic(instruction) || instruction->is_exact || uses->count != 1) return;
  size_t nesting = 0;
  for (size_t k = 0; k < COUNT_OF(instruction->args) && instruction->args[k]; k++)
    nesting = MAX(nesting, writer->uses[instruction->args[k]->id].nesting);
  uses->is_inline = nesting < MAX_NESTING;
  uses->nesting = uses->is_inline ? nesting + 1 : 0;
}

// ---- Expressions

static void call_library(Writer *writer, const char *name) {
  map_add(&writer->printer->library_names, name);
  text_puts(writer->text, name);
}

static void print_real(Writer *writer, double value, ValueType type) {
  Arena *arena = writer->printer->arena;
  if (isinf(value) && value < 0) {
    call_library(writer, "tank_negate");
    text_puts(writer->text, "(");
    print_real(writer, -value, type);
    text_puts(writer->text, ")");
  } else if (!isfinite(value)) {
    call_library(writer, arena_printf(arena, "tank_%s_%s", glsl_type_name(type),
                                      isnan(value) ? "nan" : "infinity"));
    text_puts(writer->text, "()");
  } else {
    bool is_float = type.scalar == TYPE_FLOAT;
    const char *digits =
        arena_printf(arena, "%.*g", is_float ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
    text_printf(writer->text, signbit(value) ? "(%s%s%s)" : "%s%s%s", digits,
                strpbrk(digits, ".e") ? "" : ".0", is_float ? "" : "lf");
  }
}

static void print_constant(Writer *writer, const Instruction *constant) {
  Type type = constant->type.scalar;
  int64_t value = constant->integer;
  const char *suffix = type == TYPE_LONG ? "l" : "";
  if (type_is_real(type))
    print_real(writer, constant->real, constant->type);
  else if (type == TYPE_BOOL)
    text_puts(writer->text, value ? "true" : "false");
  else if (value == (type == TYPE_LONG ? INT64_MIN : INT32_MIN))
    text_printf(writer->text, "(%" PRId64 "%s - 1)", value + 1, suffix);
  else
    text_printf(writer->text, value < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s", value, suffix);
}

static void print_expression(Writer *writer, const Instruction *instruction);

// Whether a template has an operator outside all its parentheses.
static bool needs_parentheses(const char *template) {
  for (int depth = 0; *template; template++) {
    depth += (*template == '(') - (*template == ')');
    if (!depth && (*template == ' ' || *template == '!')) return true;
  }
  return false;
}

// `is_enclosed` if it stands between brackets or commas already.
static void print_value(Writer *writer, const Instruction *value, bool is_enclosed) {
  static const char *const builtins[] = {
      [BUILTIN_WORKGROUP_X] = "gl_WorkGroupID.x",      [BUILTIN_WORKGROUP_Y] = "gl_WorkGroupID.y",
      [BUILTIN_INVOCATION] = "gl_LocalInvocationID.x", [BUILTIN_SUBGROUP] = "gl_SubgroupID",
      [BUILTIN_SUBGROUP_COUNT] = "gl_NumSubgroups",    [BUILTIN_LANE] = "gl_SubgroupInvocationID"};
  Text *text = writer->text;
  if (value->opcode == KERNEL_CONSTANT) {
    print_constant(writer, value);
  } else if (value->opcode == KERNEL_BUILTIN) {
    text_printf(text, "int(%s)", builtins[value->integer]);
  } else if (value->opcode == KERNEL_PARAMETER) {
    text_puts(text, writer->printer->kernel->parameters[value->index].name);
  } else if (!writer->uses[value->id].is_inline) {
    text_printf(text, "%s%zu", value->name ?: "t", value->id);
  } else {
    bool wraps =
        !is_enclosed && value->opcode == KERNEL_APPLY && needs_parentheses(template_of(value));
    text_puts(text, wraps ? "(" : "");
    print_expression(writer, value);
    text_puts(text, wraps ? ")" : "");
  }
}

// What $N, $T, $B, $U and $W stand for: see glsl_template.
static const char *placeholder_text(char letter, const Instruction *instruction) {
  if (letter == 'T') return glsl_type_name(instruction->type);
  if (letter == 'B') return glsl_type_name((ValueType){TYPE_BOOL, instruction->type.width});
  if (letter == 'N') return instruction->op->name;
  Type from = instruction->args[instruction->op->arity - 1]->type.scalar;
  bool is_long = (type_is_real(from) ? instruction->type.scalar : from) == TYPE_LONG;
  if (letter == 'W') return is_long ? "64" : "32";
  return is_long ? "uint64_t" : "uint";
}

// Prints the library's name that starts at `at`, and gives its last character.
static const char *print_library_name(Writer *writer, const char *at,
                                      const Instruction *instruction) {
  Text name = {0};
  for (; *at != '('; at++)
    if (*at == '$')
      text_puts(&name, placeholder_text(*++at, instruction));
    else
      text_append(&name, at, 1);
  call_library(writer, text_string(&name));
  text_free(&name);
  return at - 1;
}

// Whether the placeholder at `at` is a whole argument, index or assigned value.
static bool is_enclosed_in(const char *format, const char *at) {
  const char *before = at - 1 - (at - format > 1 && at[-1] == ' ');
  return at > format && at[2] && (at[2] == ';' || (strchr("([,", *before) && strchr("),]", at[2])));
}

// Besides what a template may have, $i is the instruction's `integer` and $x its `index`.
static void print_format(Writer *writer, const char *format, const Instruction *instruction) {
  for (const char *at = format; *at; at++) {
    if (*at == 't' && strncmp(at, "tank_", strlen("tank_")) == 0) {
      at = print_library_name(writer, at, instruction);
    } else if (*at != '$') {
      text_append(writer->text, at, 1);
    } else if (isdigit(*++at)) {
      print_value(writer, instruction->args[*at - '0'], is_enclosed_in(format, at - 1));
    } else if (*at == 'i') {
      text_printf(writer->text, "%" PRId64, instruction->integer);
    } else if (*at == 'x') {
      text_printf(writer->text, "%zu", instruction->index);
    } else {
      text_puts(writer->text, placeholder_text(*at, instruction));
    }
  }
}

// ---- Memory

static const char *pointer_type(Writer *writer, const Instruction *address) {
  return arena_printf(writer->printer->arena, "tank_%ss",
                      glsl_element_type(address->type, address->view));
}

// Without pointers an address is only an index, which each access prints anew.
static void print_index(Writer *writer, const Instruction *access) {
  Text *text = writer->text;
  if (writer->printer->uses_pointers) {
    text_printf(text, "%" PRId64, access->integer);
  } else {
    print_value(writer, access->args[0]->args[0], false);
    if (access->integer) text_printf(text, " + %" PRId64, access->integer);
  }
  if (access->opcode == KERNEL_LOAD_LANES) print_format(writer, " + $1", access);
}

static void print_access(Writer *writer, const Instruction *access) {
  const Instruction *address = access->args[0];
  const char *name = glsl_operand_name(writer->printer, address->index);
  bool is_store = access->opcode == KERNEL_STORE;
  const char *end = is_store ? "] = $1;" : "]";
  if (address->view & (VIEW_BYTES | VIEW_SHORTS)) {
    text_puts(writer->text, is_store ? "" : "int(");
    end = !is_store ? "])" : address->view == VIEW_BYTES ? "] = int8_t($1);" : "] = int16_t($1);";
  }
  if (writer->printer->uses_pointers) {
    print_format(writer, "$0.at[", access);
  } else if (writer->printer->kernel->operands[address->index].binding_count > 1) {
    text_printf(writer->text, is_store ? "%s_put(" : "%s_get(", name);
    end = is_store ? ", $1);" : ")";
  } else if (address->view == VIEW_TEXELS) {
    bool is_float = access->type.scalar == TYPE_FLOAT;
    text_printf(writer->text, "%stexelFetch(%s_texels, ", is_float ? "intBitsToFloat(" : "", name);
    end = is_float ? "))" : ")";
  } else {
    text_printf(writer->text, "%s%s[", name, glsl_view_suffix(address->view));
  }
  print_index(writer, access);
  print_format(writer, end, access);
}

static void print_expression(Writer *writer, const Instruction *instruction) {
  switch (instruction->opcode) {
    case KERNEL_APPLY: print_format(writer, template_of(instruction), instruction); break;
    case KERNEL_VECTOR:
      print_format(writer, instruction->args[2] ? "$T($0, $1, $2, $3)" : "$T($0, $1)", instruction);
      break;
    case KERNEL_COMPONENT:
      print_value(writer, instruction->args[0], false);
      text_printf(writer->text, ".%c", "xyzw"[instruction->integer]);
      break;
    case KERNEL_VARIABLE: print_value(writer, instruction->args[0], true); break;
    case KERNEL_SHARED_LOAD: print_format(writer, "array$x[$0]", instruction); break;
    case KERNEL_SUBGROUP_REDUCE:
      print_format(writer, glsl_subgroup_template(instruction->op), instruction);
      break;
    case KERNEL_SUBGROUP_ELECT: text_puts(writer->text, "subgroupElect()"); break;
    case KERNEL_MATRIX_LOAD: print_format(writer, "load_$T(array$x[$0], $i)", instruction); break;
    case KERNEL_MATRIX_ZERO: text_puts(writer->text, "fill_sums(SUM_COMPONENT(0))"); break;
    case KERNEL_MATRIX_MULTIPLY:
      print_format(writer, "multiply_add($0, $1, $2, SIGNS)", instruction);
      break;
    case KERNEL_ADDRESS:
      call_library(writer, pointer_type(writer, instruction));
      text_printf(writer->text, "(uint64_t(%s",
                  glsl_operand_name(writer->printer, instruction->index));
      print_format(writer, " + int64_t($0) * $i))", instruction);
      break;
    default: print_access(writer, instruction);
  }
}

// ---- Statements

static void print_definition(Writer *writer, const Instruction *value) {
  text_printf(
      writer->text, "%s%s ", value->is_exact ? "precise " : "",
      value->opcode == KERNEL_ADDRESS ? pointer_type(writer, value) : glsl_type_name(value->type));
  print_value(writer, value, true);
  text_puts(writer->text, " = ");
  print_expression(writer, value);
  text_puts(writer->text, ";");
}

static void print_statement(Writer *writer, const Instruction *statement) {
  static const char *const formats[] = {
      [KERNEL_ASSIGN] = "$0 = $1;",
      [KERNEL_SHARED_STORE] = "array$x[$0] = $1;",
      [KERNEL_SHARED_OR] = "atomicOr(array$x[$0], $1);",
      [KERNEL_MATRIX_STORE] = "store_matrix(array$x[$0], $1, $2, $i);",
      [KERNEL_BARRIER] = "barrier();",
      [KERNEL_CHECK] = "tank_check($0, $1, $x);",
      [KERNEL_IF] = "if ($0) {",
      [KERNEL_LOOP] = "while ($0 < $1) {",
      [KERNEL_BREAK] = "break;",
      [KERNEL_RETURN] = "return;",
  };
  if (statement->stays_rolled) text_puts(writer->text, "[[dont_unroll]] ");
  if (statement->opcode == KERNEL_STORE)
    print_access(writer, statement);
  else if (statement->opcode == KERNEL_LOOP && !statement->args[0])
    text_puts(writer->text, "for (;;) {");
  else
    print_format(writer, formats[statement->opcode], statement);
}

static bool needs_line(const Writer *writer, const Instruction *instruction) {
  const Uses *uses = &writer->uses[instruction->id];
  if (instruction->opcode == KERNEL_ADDRESS && !writer->printer->uses_pointers) return false;
  return !instruction->type.width || (uses->count && !uses->is_inline);
}

static void print_block(Writer *writer, const Block *block, int indent) {
  for (size_t i = 0; i < block->count; i++) {
    const Instruction *instruction = block->items[i];
    if (!needs_line(writer, instruction)) continue;
    text_printf(writer->text, "%*s", indent, "");
    if (instruction->type.width)
      print_definition(writer, instruction);
    else
      print_statement(writer, instruction);
    text_puts(writer->text, "\n");
    if (instruction->opcode != KERNEL_IF && instruction->opcode != KERNEL_LOOP) continue;
    print_block(writer, &instruction->body, indent + 2);
    text_printf(writer->text, "%*s}\n", indent, "");
  }
}

void glsl_print_main(Printer *printer, Text *text) {
  const Kernel *kernel = printer->kernel;
  Writer writer = {printer, text,
                   arena_alloc(printer->arena, kernel_number(kernel) + 1, sizeof(Uses))};
  count_uses(&writer, &kernel->body);
  kernel_visit(kernel, choose_inline, &writer);
  text_puts(text, "void main() {\n");
  print_block(&writer, &kernel->body, 2);
  if (kernel->site_count) print_format(&writer, "  tank_report();\n", NULL);
  text_puts(text, "}\n");
}
