// What the forms without tiles share.
#pragma once

#include "runner/compiler/schedule/builder.h"

// A schedule for `count` invocations that have nothing to do with each other.
Schedule untiled_schedule(const Problem *problem, int64_t count, bool are_long);

// `body` with the group's element number `position` in place of its axes.
Expr *untiled_bind(Builder *builder, Expr *body, const AxisGroup *group, Expr *position);
