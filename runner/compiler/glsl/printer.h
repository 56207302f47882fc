// What the files of the GLSL printer share.
#pragma once

#include "runner/compiler/glsl/bindings.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

typedef struct {
  Arena *arena;  // Ends with the printer.
  const Kernel *kernel;
  bool uses_pointers;
  bool uses_int64;
  bool uses_float64;
  size_t instance_count;
  Map library_names;  // The set of those that main() uses.
} Printer;

const char *glsl_type_name(ValueType type);

// What a view of an operand is called after the operand's name, and the type of its elements.
const char *glsl_view_suffix(View view);
const char *glsl_element_type(ValueType word, View view);

// "in0" or "out1".
const char *glsl_operand_name(const Printer *printer, size_t operand);

// The GLSL for op(args...), where the last argument has type `from`. In it, $0 to $2 are the
// arguments, $N is the operator's name, $T the result's type, $B the bool type of that width, $U
// the unsigned type of the integer argument or result, and $W its width in bits.
const char *glsl_template(const Operator *op, Type from);

// The same for op over a subgroup.
const char *glsl_subgroup_template(const Operator *op);

void glsl_print_matrices(const MatrixShape *shape, Text *text);

// These three make up a shader, in this order. But glsl_print_main must be called first, since it
// finds which of the library's functions are needed.
void glsl_print_declarations(const Printer *printer, Text *text);
void glsl_print_library(Printer *printer, Text *text);
void glsl_print_main(Printer *printer, Text *text);
