// The compiler and the runtime in this process, where the sanitizers see them.
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#include "gen/random/random_model.h"
#include "runner/compiler/schedule/forms.h"
#include "runner/sequence.h"
#include "runner/vulkan/backend.h"
#include "runner/vulkan/session.h"
#include "tank/artifact/compare.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

// Dumping has the compiler verify each stage.
static void check_random_model(Arena *arena, uint64_t number, const char *flag) {
  Target target = {&vulkan_backend, "llvmpipe", &flag, 1, .profile = true};
  Artifact artifact;
  Session *session;
  assert_ok(directory_make_temporary(arena, &target.dump_directory));
  assert_ok(random_model_make(arena, 0, number, &artifact));
  assert_ok(vulkan_backend.open(&artifact, &target, &session, &(Platform){0}));
  Sequence sequence = {arena_create(),
                       &artifact,
                       &target,
                       session,
                       artifact.cases,
                       .repeat = 1,
                       .current_step = &(size_t){0}};
  assert_ok(sequence_run(&sequence));
  const Execution *execution = &sequence.steps->execution;
  assert_int_equal(execution->output_count, artifact.output_count);
  for (size_t i = 0; i < execution->output_count; i++)
    assert_true(compare_tensors(&execution->outputs[i], &artifact.cases->goldens[i],
                                artifact.cases->tolerances[i])
                    .matches);
  arena_destroy(sequence.arena);
  vulkan_backend.close(session);
}

static void random_models_match_the_reference(void **state) {
  for (uint64_t number = 0; number < check_rounds(8, 100); number++)
    check_random_model(*state, 5000 + number, number % 2 ? "tiling=gpu" : "tiling=cpu");
}

static void random_models_match_in_each_form(void **state) {
  uint64_t number = 6000;
  for (const Form *const *form = forms; *form; form++)
    for (size_t round = 0; round < check_rounds(1, 20); round++)
      check_random_model(*state, number++, arena_printf(*state, "form=%s", (*form)->name));
}

// Runs an identity on `type` properly, and then again without its dispatch.
static Error *skip_the_dispatch(Arena *arena, DType dtype, Tensor **out_outputs) {
  const char *type = arena_printf(arena, "tensor<4x%s>", dtype_info(dtype)->mlir);
  Port port = {"x", dtype, SHAPE(4)};
  Artifact artifact = {
      "m",
      "f",
      bytes_of_string(
          arena_printf(arena, "func.func @f(%%x: %s) -> %s { return %%x : %s }", type, type, type)),
      &port,
      1,
      &port,
      1};
  Tensor input = {dtype, SHAPE(4), (uint32_t[]){0x01010101, 0, 0, 0}};
  Target target = {&vulkan_backend, "llvmpipe"};
  VulkanSession *session;
  VulkanExecutable *executable;
  Arena *scratch = arena_create();
  Error *err = NULL;
  assert_ok(session_open(&artifact, &target, &session, &(Platform){0}));
  assert_ok(session_compile(session, scratch, &(Inference){&input}, &executable));
  executable_stage(executable, &input);
  for (int skips = 0; skips < 2; skips++) {
    Recording draft = executable_inference(executable), *recording;
    draft.end = skips ? 0 : draft.end;
    assert_ok(err);
    assert_ok(executable_reset(executable));
    assert_ok(open_recording(scratch, draft, &recording));
    assert_ok(play_recording(recording));
    err = executable_collect(executable, arena, out_outputs);
  }
  arena_destroy(scratch);
  session_close(session);
  return err;
}

static void a_skipped_dispatch_cannot_pass_on_old_bytes(void **state) {
  Tensor *outputs;
  assert_ok(skip_the_dispatch(*state, DTYPE_F32, &outputs));
  assert_true(isnan(tensor_f64(outputs, 0)));
  assert_error(skip_the_dispatch(*state, DTYPE_BOOL, &outputs), ERROR_CRASH, "was not written");
}

static void the_best_device_is_a_gpu_and_a_named_one_is_never_replaced(void **state) {
  Adapter items[] = {
      {.index = 0,
       .name = "llvmpipe",
       .driver = "Mesa",
       .properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU},
      {.index = 1,
       .name = "Iris",
       .driver = "Mesa",
       .properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU},
      {.index = 2,
       .name = "RTX 4090",
       .driver = "NVIDIA",
       .properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU},
  };
  const struct {
    const char *wanted;
    size_t index;
  } rows[] = {{NULL, 2}, {"0", 0}, {"mesa", 1}, {"4090", 2}, {"LLVM*", 0}};
  Adapters adapters = {items, COUNT_OF(items)};
  const Adapter *chosen;
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    assert_ok(adapters_choose(*state, adapters, rows[i].wanted, &chosen));
    assert_int_equal(chosen->index, rows[i].index);
  }
  assert_error(adapters_choose(*state, adapters, "radv", &chosen), ERROR_ENVIRONMENT,
               "2: RTX 4090");
  assert_error(adapters_choose(*state, adapters, "3", &chosen), ERROR_ENVIRONMENT,
               "no Vulkan device");
}

int main(void) {
  // Unloading the driver would make its own tables look like leaks.
  if (!dlopen("libvulkan_lvp.so", RTLD_NOW)) return EXIT_FAILURE;
  const struct CMUnitTest tests[] = {
      ARENA_TEST(random_models_match_the_reference),
      ARENA_TEST(random_models_match_in_each_form),
      ARENA_TEST(a_skipped_dispatch_cannot_pass_on_old_bytes),
      ARENA_TEST(the_best_device_is_a_gpu_and_a_named_one_is_never_replaced),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
