// Each model has an arena of its own, which is kept only if the model becomes a finding.
#include "runner/fuzz/campaign.h"

#include <math.h>

#include "runner/fuzz/attempt.h"
#include "runner/target_text.h"
#include "runner/triage/findings.h"
#include "runner/vulkan/backend.h"
#include "runner/vulkan/spirv.h"
#include "tank/os/clock.h"

#define PROGRESS_EVERY_MS 10e3

Error *campaign_open(Arena *arena, const CampaignRequest *request, Campaign *out_campaign) {
  const RunRequest *run = &request->run;
  Campaign campaign = {
      arena,
      *request,
      request->budget_ms > 0 ? clock_now_ms() + request->budget_ms : INFINITY,
      .triaged = json_in_arena(arena, json_array()),
      .unconfirmed = json_in_arena(arena, json_array()),
      .findings = {arena},
  };
  // Each model's child then inherits glslang's tables, instead of building them again.
  if (run->target->backend == &vulkan_backend) spirv_prepare();
  Error *err = run_identify(arena, run->target, run->timeout_ms, &campaign.platform);
  if (err) return err;
  campaign.flags = flag_pool_create(arena, run);
  *out_campaign = campaign;
  return NULL;
}

Error *campaign_replay(Campaign *campaign, uint64_t seed, uint64_t number, const char *cause,
                       Result *out_result) {
  Attempt attempt;
  Error *err = attempt_run(campaign->arena, campaign, seed, number, &attempt);
  if (err) return err;
  *out_result = attempt.result;
  if (!status_is_failure(attempt.result.status)) return NULL;
  return finding_list_add(&campaign->findings,
                          (Finding){cause, number, attempt.target, attempt.result});
}

static void hash_model(Hasher *hasher, Arena *arena, const Artifact *artifact) {
  hasher_update(hasher, artifact->ir);
  const Tensor *arguments = artifact_arguments(arena, artifact, artifact->cases->inputs);
  for (size_t i = 0; i < artifact->input_count + artifact->weight_count; i++)
    hasher_update(hasher, (Bytes){arguments[i].data, tensor_size_bytes(&arguments[i])});
}

static Error *try_model(Campaign *campaign, uint64_t number, Hasher *hasher) {
  Arena *arena = arena_create();
  Attempt attempt;
  bool is_kept = false;
  Error *err = attempt_run(arena, campaign, campaign->request.seed, number, &attempt);
  if (!err) {
    campaign->model_count++;
    hash_model(hasher, arena, &attempt.artifact);
    if (attempt.result.status == STATUS_UNSUPPORTED)
      campaign->unsupported_count++;
    else if (status_is_failure(attempt.result.status))
      err = attempt_examine(&attempt, campaign, &is_kept);
    else
      campaign->passed_count++;
  }
  if (is_kept)
    arena_adopt(campaign->arena, arena);
  else
    arena_destroy(arena);
  return err;
}

static bool may_go_on(const Campaign *campaign) {
  return campaign->findings.count < campaign->request.max_findings &&
         (!campaign->model_count || clock_now_ms() < campaign->deadline_ms);
}

Error *campaign_run(Campaign *campaign) {
  const CampaignRequest *request = &campaign->request;
  uint64_t count = request->count ?: UINT64_MAX;
  Hasher *hasher = hasher_create();
  double noted_ms = clock_now_ms();
  Error *err = NULL;
  for (uint64_t i = request->shard; !err && i < count && may_go_on(campaign);
       i += request->shard_count) {
    err = try_model(campaign, request->start + i, hasher);
    if (clock_now_ms() < noted_ms + PROGRESS_EVERY_MS) continue;
    noted_ms = clock_now_ms();
    progress_note(request->progress, "Models: %zu. Findings: %zu", campaign->model_count,
                  campaign->findings.count);
  }
  campaign->digest = hasher_finish(hasher);
  hasher_destroy(hasher);
  if (!err && campaign->model_count && campaign->unsupported_count == campaign->model_count)
    return error_new(ERROR_ENVIRONMENT,
                     "nothing was tested, since the device supports none of the models");
  return err;
}

// ---- JSON

static json_t *finding_to_json(Arena *arena, const Finding *finding) {
  const char *model = findings_text(finding->triage, "model"), *cause;
  json_t *causes = json_array(), *unused;
  json_object_foreach (finding->explained, cause, unused)
    json_array_append_new(causes, json_string(cause));
  return json_pack(
      "{ss so ss so sI ss sI so so sO}", "cause", finding->cause, "causes", causes, "status",
      status_name(finding->result.status), "message", json_of_text(finding->result.message),
      "models", (json_int_t)finding->model_count, "model", model, "number",
      (json_int_t)finding->number, "folder", json_of_text(finding->folder), "command",
      json_of_text(target_describe_run(arena, &finding->target, model)), "triage", finding->triage);
}

json_t *campaign_to_json(const Campaign *campaign) {
  json_t *findings = json_array();
  for (size_t i = 0; i < campaign->findings.count; i++)
    json_array_append_new(findings, finding_to_json(campaign->arena, &campaign->findings.items[i]));
  const CampaignRequest *request = &campaign->request;
  const Platform *platform = &campaign->platform;
  return json_pack(
      "{sI sI ss sI sI sI sO so ss so so so}", "seed", (json_int_t)request->seed, "models",
      (json_int_t)campaign->model_count, "digest", digest_text(&campaign->digest).text, "passed",
      (json_int_t)campaign->passed_count, "unsupported", (json_int_t)campaign->unsupported_count,
      "unconfirmed", (json_int_t)campaign->unconfirmed_count, "unconfirmed_failures",
      campaign->unconfirmed, "findings", findings, "backend", request->run.target->backend->name,
      "build", json_of_text(platform->build), "device", json_of_text(platform->device), "driver",
      json_of_text(platform->driver));
}
