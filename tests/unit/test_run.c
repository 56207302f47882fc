// The verdict, against a back end that misbehaves in the way that its input asks for.
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/run.h"
#include "tests/unit/check.h"

typedef enum {
  BEHAVE,
  DRIFT,
  DRIFT_WHEN_TIMED,
  SEGFAULT,
  EXIT_QUIETLY,
  LOSE_DEVICE,
  REFUSE_TO_COMPILE,
  LACK_A_FEATURE,
  GIVE_NOTHING,
  GIVE_TOO_FEW_ELEMENTS,
  GIVE_ANOTHER_TYPE,
  GIVE_NONSENSE,
  TAKE_THE_SLOW_PATH,
  HANG,
} Behaviour;

static Error *open_faulty(const Artifact *artifact, const Target *target, Session **out_session,
                          Platform *out_platform) {
  if (target->device) return error_new(ERROR_ENVIRONMENT, "no device \"%s\"", target->device);
  *out_platform = (Platform){"device 0", getenv("TANK_DRIVER"), "1"};
  return NULL;
}

static Error *compile_nothing(Session *session, const Inference *inference, Arena *arena,
                              Executable **out_executable, Execution *execution) {
  return NULL;
}

static Error *execute_as_asked(Session *session, Executable *executable, const Inference *inference,
                               Arena *arena, Execution *out_execution) {
  static float elements[2];
  static double samples_ms[] = {9, 1, 2};
  static KernelCount kernels[] = {{"gather", 1, 64}};
  static const float wrong[] = {2, 1};
  static Tensor output, drifted = {DTYPE_F32, {1, {2}}, wrong};
  elements[0] = elements[1] = 1;
  output = (Tensor){DTYPE_F32, SHAPE(2), elements};
  *out_execution = (Execution){.outputs = &output,
                               .output_count = 1,
                               .samples_ms = samples_ms,
                               .sample_count = inference->repeat,
                               .dispatches = 1,
                               .kinds = {kernels, 1}};
  Behaviour behaviour = (Behaviour)tensor_i64(inference->inputs, 0);
  printf("behaviour %d", behaviour);
  switch (behaviour) {
    case BEHAVE: break;
    case DRIFT: elements[1] = 1.5f; break;
    case DRIFT_WHEN_TIMED: out_execution->timed_outputs = &drifted; break;
    case SEGFAULT: raise(SIGSEGV); break;
    case EXIT_QUIETLY: _exit(0);
    case LOSE_DEVICE: return error_new(ERROR_CRASH, "device lost");
    case REFUSE_TO_COMPILE: return error_new(ERROR_COMPILE, "no such op");
    case LACK_A_FEATURE: return error_new(ERROR_UNSUPPORTED, "no f64");
    case GIVE_NOTHING: out_execution->output_count = 0; break;
    case GIVE_TOO_FEW_ELEMENTS: output.shape = SHAPE(0); break;
    case GIVE_ANOTHER_TYPE: output.dtype = DTYPE_I32; break;
    case GIVE_NONSENSE: output.shape = SHAPE(-1, -2); break;
    case TAKE_THE_SLOW_PATH: out_execution->kinds.count = 0; break;
    case HANG: pause();
  }
  return NULL;
}

static void close_faulty(Session *session) {
  if (getenv("TANK_CRASH_ON_CLOSE")) abort();
}

static const Backend faulty = {"faulty", open_faulty, compile_nothing, execute_as_asked,
                               close_faulty};

static RunRequest request_for(Arena *arena, const Behaviour *behaviours, size_t count) {
  static Port input = {"behaviour", DTYPE_I32}, output = {"y", DTYPE_F32, {1, {2}}};
  static const float ones[] = {1, 1};
  static const Tensor golden = {DTYPE_F32, {1, {2}}, ones};
  static const Tolerance tolerance = {1e-5, 1e-5};
  static const Target target = {&faulty};
  Artifact *artifact = arena_alloc(arena, 1, sizeof *artifact);
  *artifact = (Artifact){.inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
  artifact->demands = json_in_arena(arena, json_pack("{si}", "gather", 1));
  for (size_t i = 0; i < count; i++) {
    Tensor behaviour = {DTYPE_I32,
                        .data = arena_copy(arena, &behaviours[i], 1, sizeof *behaviours)};
    *ARENA_PUSH(arena, artifact->cases, artifact->case_count) =
        (Case){"c", arena_copy(arena, &behaviour, 1, sizeof behaviour), &golden, &tolerance};
  }
  return (RunRequest){artifact, &target, .repeat = 3};
}

#define REQUEST(...) \
  request_for(*state, (Behaviour[]){__VA_ARGS__}, COUNT_OF(((Behaviour[]){__VA_ARGS__})))

static const Result *run(Arena *arena, const RunRequest *request) {
  Result *results = NULL;
  assert_ok(run_cases(arena, request, &results));
  return results;
}

static void each_fault_has_its_status_and_costs_only_its_own_case(void **state) {
  static const struct {
    Behaviour behaviour;
    Status status;
    const char *message;
  } rows[] = {
      {DRIFT, STATUS_MISMATCH, "y[1] is 1.5, but the golden is 1"},
      {DRIFT_WHEN_TIMED, STATUS_MISMATCH, "in a timed one y[0] is 2"},
      {SEGFAULT, STATUS_CRASH, "Segmentation fault"},
      {EXIT_QUIETLY, STATUS_CRASH, "exited with status 0"},
      {LOSE_DEVICE, STATUS_CRASH, "device lost"},
      {REFUSE_TO_COMPILE, STATUS_COMPILE_ERROR, "no such op"},
      {LACK_A_FEATURE, STATUS_UNSUPPORTED, "no f64"},
      {GIVE_NOTHING, STATUS_MISMATCH, "gave 0 outputs"},
      {GIVE_TOO_FEW_ELEMENTS, STATUS_MISMATCH, "y is f32[0]"},
      {GIVE_ANOTHER_TYPE, STATUS_MISMATCH, "y is i32[2]"},
      {GIVE_NONSENSE, STATUS_CRASH, "garbled"},
      {TAKE_THE_SLOW_PATH, STATUS_COMPILE_ERROR, "gather"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    RunRequest request = REQUEST(BEHAVE, rows[i].behaviour, BEHAVE);
    const Result *results = run(*state, &request);
    assert_int_equal(results[0].status, STATUS_PASS);
    assert_int_equal(results[1].status, rows[i].status);
    assert_non_null(strstr(results[1].message, rows[i].message));
    assert_string_equal(results[1].log, arena_printf(*state, "behaviour %d", rows[i].behaviour));
    assert_string_equal(results[1].platform.device, "device 0");
    assert_int_equal(results[2].status, STATUS_PASS);
  }
}

static void a_hang_is_stopped(void **state) {
  RunRequest request = REQUEST(HANG, BEHAVE);
  request.timeout_ms = 2000;
  const Result *results = run(*state, &request);
  assert_int_equal(results[0].status, STATUS_TIMEOUT);
  assert_int_equal(results[1].status, STATUS_PASS);
}

static void a_result_carries_what_the_back_end_found(void **state) {
  RunRequest request = REQUEST(DRIFT);
  request.keep_outputs = true;
  request.target =
      &(Target){&faulty, .environment = (const char *const[]){"TANK_DRIVER=d 1.0", NULL}};
  request.override = (ToleranceOverride){.has_atol = true, .tolerance.atol = 0.5};
  const Result *result = run(*state, &request);
  assert_int_equal(result->status, STATUS_PASS);
  assert_true(result->median_ms == 2 && result->max_abs_error == 0.5 && result->peak_bytes > 0);
  assert_true(tensor_f64(result->execution.outputs, 1) == 1.5);
  assert_string_equal(result->platform.driver, "d 1.0");
  json_t *kernels = json_object_get(json_in_arena(*state, result_to_json(result)), "counters");
  assert_string_equal(json_format(*state, kernels, JSON_COMPACT),
                      "{\"gather\":{\"dispatches\":1,\"invocations\":64}}");
}

static void without_goldens_nothing_passes(void **state) {
  RunRequest request = REQUEST(BEHAVE, GIVE_TOO_FEW_ELEMENTS);
  request.artifact->cases[0].goldens = request.artifact->cases[1].goldens = NULL;
  const Result *results = run(*state, &request);
  assert_int_equal(results[0].status, STATUS_RAN);
  assert_true(isnan(results[0].max_abs_error));
  assert_int_equal(results[1].status, STATUS_MISMATCH);
}

static void faults_in_opening_and_closing_are_results(void **state) {
  RunRequest request = REQUEST(BEHAVE, BEHAVE);
  request.target =
      &(Target){&faulty, .environment = (const char *const[]){"TANK_CRASH_ON_CLOSE=1", NULL}};
  assert_int_equal(run(*state, &request)[1].status, STATUS_CRASH);
  request.target = &(Target){&faulty, .device = "h100"};
  const Result *results = run(*state, &request);
  assert_int_equal(results[1].status, STATUS_INFRA);
  assert_string_equal(results[1].message, "no device \"h100\"");
}

static void bad_input_never_reaches_the_back_end(void **state) {
  RunRequest request = REQUEST(HANG, BEHAVE);
  request.artifact->cases[1].inputs = &(Tensor){DTYPE_I32, SHAPE(2), (int32_t[]){0, 0}};
  Result *results = NULL;
  assert_error(run_cases(*state, &request, &results), ERROR_INPUT, "behaviour");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(each_fault_has_its_status_and_costs_only_its_own_case),
      ARENA_TEST(a_hang_is_stopped),
      ARENA_TEST(a_result_carries_what_the_back_end_found),
      ARENA_TEST(without_goldens_nothing_passes),
      ARENA_TEST(faults_in_opening_and_closing_are_results),
      ARENA_TEST(bad_input_never_reaches_the_back_end),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
