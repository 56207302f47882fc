#include "runner/compiler/schedule/forms.h"

#include <inttypes.h>
#include <string.h>

#include "runner/compiler/schedule/builder.h"

// Each is defined as `<name>_form`.
// clang-format off
#define FORMS(X) \
  X(matmul_registers) X(matmul_shared) X(matmul_dots) X(matmul_elements) \
  X(scan) X(rows_workgroup) X(rows_invocation) X(elements_lanes) X(elements)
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
  const Form *const *form;
  for (form = forms; choices->form && *form; form++)
    if (strcmp((*form)->name, choices->form) == 0 && (*form)->applies(problem)) return *form;
  for (form = forms; !((*form)->tilings & choices->tiling && (*form)->applies(problem));) form++;
  return *form;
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
  return arena_printf(arena,
                      "%s, workgroups of %" PRId64 ", tiles of %" PRId64 " x %" PRId64
                      ", unrolled by %" PRId64 "%s%s",
                      schedule->form->name, schedule->workgroup_size, schedule->rows,
                      schedule->columns, schedule->unroll,
                      schedule->lane_factor ? ", lanes along the second factor" : "",
                      schedule->has_quads ? ", in quads" : "");
}
