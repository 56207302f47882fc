// Plays a plan on a device. Runs, profiles, triage and the stand-alone reproducer all do it here.
#pragma once

#include "runner/plan/plan.h"
#include "runner/player/device.h"

typedef struct {
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline handle;
} Pipeline;

typedef struct {
  VkDescriptorSet set;
  size_t argument_offset_bytes;
  size_t fault_offset_bytes;
} Launch;

typedef struct {
  // The caller sets these, and they outlive the player.
  const Device *device;
  const Plan *plan;
  const Region *buffers;   // One for each of the plan's.
  bool keeps_disassembly;  // For a device with FEATURE_STATISTICS.

  Pipeline *pipelines;  // One for each shader.
  Launch *launches;     // One for each dispatch.
  VkDescriptorPool pool;
  VkBufferView *views;
  size_t view_count;
  Region arguments, faults;
  size_t argument_bytes, fault_bytes;
} Player;

// Only lays out the pipelines, which is enough for player_compile. It needs no buffers, and submits
// nothing.
VkResult player_open_to_compile(Player *player);

// Call this instead to run the plan. It also binds each dispatch's buffers, and uploads its
// arguments.
VkResult player_open(Player *player);
void player_close(Player *player);

// Has the driver compile a shader, which must have its SPIR-V. Threads may call it at once.
VkResult player_compile(const Player *player, size_t shader);

// Runs a dispatch with no workgroups, for a driver that generates code only then.
VkResult player_warm_up(const Player *player, size_t dispatch);

// A NaN in every float type, and no value of a bool or of a narrow integer that is held in 32 bits.
enum { POISON = 0x7ff87ff8 };

// Clears the faults, and fills all of each region's buffer with POISON.
VkResult player_reset(const Player *player, const Region *scratch, size_t scratch_count);

void player_record_dispatch(const Player *player, VkCommandBuffer commands, size_t dispatch,
                            uint32_t part);

// ---- Recordings

typedef enum {
  QUERY_NONE,
  QUERY_INVOCATIONS,  // It needs pipelineStatisticsQuery.
  QUERY_TIME,         // Each dispatch then runs alone.
} QueryKind;

// Some of the plan's dispatches, recorded once to be played any number of times.
typedef struct {
  // The caller sets these. No loop may lie partly among the dispatches.
  const Player *player;
  size_t first, end;
  const Copy *before, *after;
  size_t before_count, after_count;
  QueryKind query_kind;

  uint32_t *parts_before;              // For each dispatch from `first`, and for `end`.
  VkCommandBuffer *jobs;               // For each part of a dispatch that starts one.
  VkCommandBuffer *tests;              // For each loop that has a condition.
  VkCommandBuffer prologue, epilogue;  // For the copies, if they are not in the first and last job.
  Region condition;
  VkQueryPool queries;
  uint64_t *runs;  // For each dispatch from `first`, how often the last play ran it.
} Recording;

VkResult recording_open(Recording *recording);
void recording_close(Recording *recording);

// Returns when the device has done it all.
VkResult recording_play(Recording *recording);

// For the last run of a dispatch that has run: its invocations, or the ticks at its start and end.
// VK_NOT_READY if the driver has no answer. It never waits, since the play has ended and an answer
// that is missing now will never come.
VkResult recording_measure(const Recording *recording, size_t dispatch, uint64_t out_values[2]);
