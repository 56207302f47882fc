// tank fuzz: tests a compiler or a driver on random models.
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/results.h"
#include "cli/target.h"
#include "gen/random/random_model.h"
#include "nightly/timestamp.h"
#include "runner/fuzz/campaign.h"
#include "runner/target_text.h"
#include "runner/triage/findings.h"
#include "runner/triage/reproducer.h"
#include "tank/base/words.h"
#include "tank/os/file.h"

enum { DEFAULT_COUNT = 100, MAX_FINDINGS = 10000 };

static Error *read_budget(const Invocation *call, CampaignRequest *request) {
  if (option_given(call, "count") && option_given(call, "minutes"))
    return error_new(ERROR_INPUT, "give --count or --minutes, not both");
  int64_t seed = timestamp_now_ms() / 1000, max_findings = FUZZ_DEFAULT_MAX_FINDINGS;
  int64_t count = option_given(call, "minutes") ? 0 : DEFAULT_COUNT, start = 0;
  int64_t shard = 0, shard_count = 1;
  double minutes = 0;
  Error *err;
  if ((err = option_integer(call, "seed", 0, FUZZ_MAX_SEED, &seed)) ||
      (err = option_integer(call, "count", 1, FUZZ_MAX_SEED, &count)) ||
      (err = option_integer(call, "start", 0, FUZZ_MAX_SEED, &start)) ||
      (err = option_number(call, "minutes", 0.001, &minutes)) ||
      (err = option_integer(call, "max-findings", 1, MAX_FINDINGS, &max_findings)) ||
      (err = shard_from_options(call, &shard, &shard_count)))
    return err;
  if (count && count <= shard)
    return error_new(ERROR_INPUT, "none of %" PRId64 " models falls to shard %" PRId64, count,
                     shard);
  request->seed = (uint64_t)seed;
  request->start = (uint64_t)start;
  request->count = (uint64_t)count;
  request->budget_ms = minutes * 60e3;
  request->max_findings = (size_t)max_findings;
  request->shard = (uint64_t)shard;
  request->shard_count = (uint64_t)shard_count;
  return NULL;
}

// The user's folder is made now, so that a mistake shows before the work. tank's own is made with
// the first finding.
static Error *choose_directory(const Invocation *call, const char **out_directory) {
  const char *given = option_value(call, "output");
  const char *now = timestamp_format(call->arena, timestamp_now_ms(), "%Y-%m-%d-%H%M%S");
  *out_directory =
      given ?: arena_printf(call->arena, "%s/findings/%s-%d", call->tank, now, getpid());
  return given ? reproducer_check_directory(given) ?: directory_make(given) : NULL;
}

static void print_finding(Arena *arena, const Finding *finding) {
  const char *model = findings_text(finding->triage, "model");
  printf("\n%s (%s)\n", output_safe(arena, finding->cause),
         text_of_count(arena, finding->model_count, "model"));
  printf("  %s\n", output_safe(arena, findings_text(finding->triage, "summary")));
  printf("  tank import %s\n", output_safe(arena, word_quote(arena, finding->folder)));
  printf("  %s\n", output_safe(arena, target_describe_run(arena, &finding->target, model)));
}

static void print_campaign(Arena *arena, const Campaign *campaign) {
  const CampaignRequest *request = &campaign->request;
  print_platform(arena, request->run.target->backend->name, &campaign->platform);
  printf("Seed %" PRIu64 ": %s%s, %s", request->seed,
         text_of_count(arena, campaign->model_count, "model"),
         request->run.target->compiles_only ? " compiled" : "",
         text_of_count(arena, campaign->findings.count, "finding"));
  if (campaign->unsupported_count) printf(", %zu unsupported", campaign->unsupported_count);
  if (campaign->unconfirmed_count) printf(", %zu unconfirmed", campaign->unconfirmed_count);
  puts(campaign->findings.count < request->max_findings ? "." : ". It stopped at --max-findings.");
  for (size_t i = 0; i < campaign->findings.count; i++)
    print_finding(arena, &campaign->findings.items[i]);
}

static Error *fuzz_main(Invocation *call) {
  CampaignRequest request = {random_model_make, .progress = call->progress};
  Target target;
  Error *err;
  if ((err = target_from_options(call, &target, &request.run)) ||
      (err = read_budget(call, &request)) || (err = choose_directory(call, &request.directory)))
    return err;
  if (!option_given(call, "timeout")) request.run.timeout_ms = FUZZ_DEFAULT_TIMEOUT_MS;
  if (!option_given(call, "seed"))
    progress_note(call->progress, "The seed is %" PRIu64, request.seed);

  Campaign campaign;
  if ((err = campaign_open(call->arena, &request, &campaign))) return err;
  err = campaign_run(&campaign);
  if (campaign.findings.count) raise_status(call, EXIT_FAILED);
  if (call->json)
    output_json(call, campaign_to_json(&campaign));
  else if (campaign.model_count)
    print_campaign(call->arena, &campaign);
  return err;
}

static const Option options[] = {
    {"seed", "S", "chooses the models (default: by the clock)"},
    {"count", "N", "how many models to run (default: 100)"},
    {"minutes", "M", "run models for this long, in place of --count"},
    {"start", "K", "begin at model K, counted from 0"},
    {"output", "DIR", "a new folder for the findings (default: under findings/ in the tank)"},
    {"shard", "I/N", "run only part I of N of the models, counted from 0"},
    {"max-findings", "N", "stop at this many findings (default: 100)"},
    {"compile-only", NULL, "stop after the compiler, and run nothing"},
    TARGET_OPTIONS,
    {NULL},
};

const Command fuzz_command = {
    .name = "fuzz",
    .arguments = "",
    .summary = "test a compiler or a driver on random models",
    .details =
        "Each failure is confirmed, shrunk and triaged. Failures with one cause are one finding,\n"
        "which is a folder that `tank import` takes. The exit status is 1 if there are any.\n"
        "Here, --timeout is 60 seconds by default.",
    .example = "tank fuzz --seed 1 --count 20",
    .options = options,
    .run = fuzz_main,
};
