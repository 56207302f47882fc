#include "runner/compiler/schedule/forms.h"

#include <inttypes.h>
#include <string.h>

#include "runner/compiler/schedule/builder.h"
#include "tank/base/text.h"

// Each is defined as `<name>_form`.
// clang-format off
#define FORMS(X) \
  X(attention) X(matmul_lanes) X(matmul_registers) X(matmul_cooperative) X(matmul_split) \
  X(matmul_shared) X(matmul_vector) X(matmul_elements) X(scan) X(bags) X(rows_strided) \
  X(rows_subgroup) X(rows_workgroup) X(rows_invocation) X(elements_lanes) X(elements)
// clang-format on

#define DECLARE(name) extern const Form name##_form;
FORMS(DECLARE)

#define ROW(name) &name##_form,
const Form *const forms[] = {FORMS(ROW) NULL};

static Problem problem_of(ExprPool *pool, const Fusion *fusion, const CompileTarget *target,
                          Contraction *product) {
  return (Problem){pool, fusion, target,
                   contraction_find(fusion->stage, fusion->body, product) ? product : NULL};
}

static const Form *choose_form(const Problem *problem) {
  const Choices *choices = &problem->target->choices;
  for (const Form *const *form = forms; choices->form && *form; form++)
    if (strcmp((*form)->name, choices->form) == 0 && (*form)->applies(problem)) return *form;
  for (const Form *const *form = forms; *form; form++)
    if ((*form)->tilings & choices->tiling && (*form)->applies(problem)) return *form;
  return &elements_form;
}

Schedule schedule_choose(ExprPool *pool, const Fusion *fusion, const CompileTarget *target) {
  Contraction product;
  Problem problem = problem_of(pool, fusion, target, &product);
  const Form *form = choose_form(&problem);
  Schedule schedule = form->choose(&problem);
  schedule.form = form;
  return schedule;
}

Kernel *schedule_build(ExprPool *pool, const Fusion *fusion, const CompileTarget *target,
                       const Schedule *schedule) {
  Contraction product;
  Builder builder = builder_open(problem_of(pool, fusion, target, &product));
  builder.kernel->workgroup_size = schedule->workgroup_size;
  schedule->form->build(&builder, schedule);
  return builder_finish(&builder);
}

const char *schedule_print(Arena *arena, const Schedule *schedule) {
  Text text = {0};
  text_printf(&text,
              "%s, workgroups of %" PRId64 ", tiles of %" PRId64 " x %" PRId64
              ", unrolled by %" PRId64,
              schedule->form->name, schedule->workgroup_size, schedule->rows, schedule->columns,
              schedule->unroll);
  if (schedule->teams > 1) text_printf(&text, ", %" PRId64 " teams", schedule->teams);
  if (schedule->lane_factor) text_puts(&text, ", lanes along the second factor");
  if (schedule->has_quads) text_puts(&text, ", in quads");
  if (schedule->matrix)
    text_printf(&text, ", matrices of %" PRId64 " x %" PRId64 " x %" PRId64,
                schedule->matrix->sides[0], schedule->matrix->sides[1], schedule->matrix->depth);
  return text_finish(&text, arena);
}
