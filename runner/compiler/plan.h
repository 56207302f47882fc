// The compiler's product: dispatches in order, and a place in scratch memory for what they pass on.
#pragma once

#include "runner/compiler/preamble.h"

// No device needs more for the offset of a storage or texel buffer.
enum { PLAN_ALIGNMENT = 256 };

static inline size_t plan_align(size_t size_bytes) {
  return (size_bytes + PLAN_ALIGNMENT - 1) / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

typedef struct {
  const Shader **instances;
  size_t instance_count;
  size_t source;  // In the plan's list.
  uint32_t groups[3];
  Interface interface;
  size_t level;     // Dispatches of one level do not read each other's results.
  bool must_wait;   // For all before it.
  bool starts_job;  // It and those after it are submitted apart from those before.
} Dispatch;

typedef struct {
  size_t heap;
  size_t offset_bytes;
} Place;

typedef struct {
  Program *program;
  Dispatch *dispatches;
  size_t dispatch_count;
  const char **sources;  // Distinct GLSL.
  size_t source_count;
  StageList residents;  // That some dispatch reads.
  size_t *heap_bytes;
  size_t heap_count;
  PointerMap places;  // Of every other stage in memory.
} Plan;

// The plan lives in the program's arena.
MUST_CHECK Error *plan_create(Program *program, const Tuning *tuning, Plan **out_plan);

// Gives each input and intermediate a place. Those that are never needed at one level may share.
MUST_CHECK Error *plan_allocate(Plan *plan, const Tuning *tuning);

// The model's name for a dispatch: its first kernel's, and how many more it has.
const char *dispatch_name(Arena *arena, const Dispatch *dispatch);

// For people: each dispatch with its ops, operands and places.
const char *plan_describe(Arena *arena, const Plan *plan);
