// The compiler's passes, as text in and text out. For each tests/passes/PASS/CASE.mlir, CASE.txt is
// what --dump shows after that pass. With TANK_TEST_UPDATE=1, the test writes those files.
//
// A case may choose its target with comment lines such as "// --flag tiling=gpu" and
// "// --mesa 22". Without them it has a GPU with no quirks. "// --weights bc" makes the second and
// the third argument weights, and "// --carry a1" carries result 1 into the first.
#include <stdlib.h>
#include <string.h>

#include "runner/compiler/compile.h"
#include "runner/compiler/ir/verify.h"
#include "runner/compiler/legalize/legalize.h"
#include "runner/compiler/passes/passes.h"
#include "runner/compiler/read/reader.h"
#include "runner/compiler/schedule/forms.h"
#include "runner/vulkan/choose_target.h"
#include "tank/artifact/demand.h"
#include "tank/mlir/expand.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

static const char folder[] = "tests/passes";

static const char *read_text(Arena *arena, const char *path) {
  Bytes bytes;
  assert_ok(file_read(arena, path, 1 << 20, &bytes));
  return (const char *)bytes.data;
}

// The rest of the line after `marker`, or NULL.
static const char *find_setting(Arena *arena, const char **text, const char *marker) {
  const char *at = strstr(*text, marker);
  if (!at) return NULL;
  *text = at += strlen(marker);
  return arena_strndup(arena, at, strcspn(at, "\n"));
}

static CompileTarget target_of(Arena *arena, const char *source) {
  Adapter adapter = {.properties.limits = {.maxComputeWorkGroupInvocations = 256,
                                           .maxComputeWorkGroupSize = {256},
                                           .maxPerStageDescriptorStorageBuffers = 32,
                                           .maxDescriptorSetStorageBuffers = 32,
                                           .maxPerStageResources = 32,
                                           .maxStorageBufferRange = 1 << 27,
                                           .maxTexelBufferElements = 1 << 16},
                     .features = {.shaderInt64 = true, .shaderFloat64 = true},
                     .subgroup_size = 8,
                     .max_allocation_bytes = 1 << 30,
                     .more_features = FEATURE_ADDRESSES | FEATURE_FLOAT16 | FEATURE_STORAGE_16};
  const char *mesa = find_setting(arena, (const char *[]){source}, "// --mesa ");
  if (mesa) {
    adapter.driver = arena_printf(arena, "Mesa %s", mesa);
    adapter.driver_id = VK_DRIVER_ID_MESA_LLVMPIPE;
    adapter.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU;
  }
  const char **flags = NULL, *flag;
  size_t count = 0;
  while ((flag = find_setting(arena, &source, "// --flag ")))
    *ARENA_PUSH(arena, flags, count) = flag;
  CompileTarget target;
  assert_ok(target_choose(&adapter, flags, count, &target));
  target.device.threads = 2;
  if (mesa) target.device.busy_workgroups = 8;
  return target;
}

// The function @f, whose arguments are inputs of zeros.
static ReadRequest request_of(Arena *arena, const char *source) {
  Module *module;
  ReadRequest request = {.constants = arena};
  assert_ok(module_open("case.mlir", bytes_of_string(source), &module));
  arena_adopt(arena, module->arena);
  assert_ok(expand_module(module));
  assert_ok(module_generalize(module));
  assert_ok(module_find_function(module, "f", &request.function));
  MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(request.function, 0));
  request.argument_count = (size_t)mlirBlockGetNumArguments(block);
  Argument *arguments = arena_alloc(arena, request.argument_count, sizeof *arguments);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
    MlirType type = mlirValueGetType(mlirBlockGetArgument(block, i));
    Tensor zeros = {dtype_of_type(type), shape_of_type(type)};
    zeros.data = arena_alloc(arena, tensor_size_bytes(&zeros), 1);
    arguments[i] = (Argument){arena_printf(arena, "%c", (char)('a' + i)), zeros};
  }
  for (const char *name = find_setting(arena, (const char *[]){source}, "// --weights ");
       name && *name; name++)
    arguments[*name - 'a'].is_resident = true;
  for (const char *carry; (carry = find_setting(arena, &source, "// --carry "));) {
    arguments[carry[0] - 'a'].is_carried = true;
    arguments[carry[0] - 'a'].next = (size_t)(carry[1] - '0');
  }
  request.arguments = arguments;
  return request;
}

// A pass over the program has a listing of its own. One over a kernel has a section in a shader's.
static const char *text_after(Arena *arena, const Compilation *compilation, const char *pass) {
  if (strcmp(pass, "assemble") == 0) return plan_print(arena, &compilation->plan);
  if (strcmp(pass, "print") == 0) return compilation->plan.shaders[0].glsl;
  const char *heading = arena_printf(arena, "== %s\n", pass), *sections = "";
  for (size_t i = 0; i < compilation->listing_count; i++) {
    const PassListing *listing = &compilation->listings[i];
    if (strcmp(listing->file_name + strlen("00_"), arena_printf(arena, "%s.txt", pass)) == 0)
      return listing->text;
    const char *start = strstr(listing->text, heading);
    if (!start) continue;
    start += strlen(heading);
    const char *end = strstr(start, "\n== ") ?: start + strlen(start);
    sections = arena_printf(arena, "%s%.*s", sections, (int)(end - start), start);
  }
  return sections;
}

static void check_case(Arena *arena, const char *pass, const char *stem) {
  const char *source = read_text(arena, arena_printf(arena, "%s.mlir", stem));
  const char *wanted_path = arena_printf(arena, "%s.txt", stem);
  CompileTarget target = target_of(arena, source);
  ReadRequest request = request_of(arena, source);
  Compilation compilation;
  assert_ok(error_wrap(compile(arena, &request, &target, true, &compilation), "%s", stem));
  const char *got = text_after(arena, &compilation, pass);
  if (!*got) fail_msg("%s does not go through %s", stem, pass);
  if (getenv("TANK_TEST_UPDATE")) assert_ok(file_write(wanted_path, bytes_of_string(got)));
  if (strcmp(got, read_text(arena, wanted_path)) != 0) fail_msg("%s is now:\n%s", wanted_path, got);
}

static void each_case_gives_its_text(void **state) {
  const char **passes, **names;
  size_t pass_count, name_count;
  assert_ok(directory_list(*state, folder, &passes, &pass_count));
  for (size_t i = 0; i < pass_count; i++) {
    const char *cases = path_join(*state, folder, passes[i]);
    assert_ok(directory_list(*state, cases, &names, &name_count));
    for (size_t k = 0; k < name_count; k++) {
      const char *path = path_join(*state, cases, names[k]);
      if (path_has_extension(path, ".mlir"))
        check_case(*state, passes[i], arena_strndup(*state, path, strlen(path) - strlen(".mlir")));
    }
  }
}

static const char doubling[] =
    "func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {\n"
    "  %twice = arith.addf %a, %a : tensor<8xf32>\n"
    "  %r = math.exp %twice : tensor<8xf32>\n"
    "  return %r : tensor<8xf32>\n"
    "}";

static void assert_has_cases(Arena *arena, const char *pass) {
  if (!directory_exists(path_join(arena, folder, pass))) fail_msg("%s has no cases", pass);
}

static void each_pass_has_cases(void **state) {
  CompileTarget target = target_of(*state, doubling);
  ReadRequest request = request_of(*state, doubling);
  Compilation compilation;
  assert_ok(compile(*state, &request, &target, true, &compilation));
  for (size_t i = 0; i + compilation.plan.shader_count < compilation.listing_count; i++) {
    const char *name = compilation.listings[i].file_name + strlen("00_");
    assert_has_cases(*state, arena_strndup(*state, name, strlen(name) - strlen(".txt")));
  }
  for (const QuirkRow *row = quirk_rows; row->name; row++)
    if (row->pass) assert_has_cases(*state, row->name);
}

static void a_spec_can_demand_each_form(void **state) {
  for (const Form *const *form = forms; *form; form++)
    assert_ok(demands_validate(json_in_arena(*state, json_pack("{si}", (*form)->name, 1))));
}

// ---- The verifiers

// Its stages are the input, %twice and %r.
static Program *read_doubling(Arena *arena) {
  Program *program;
  ReadRequest request = request_of(arena, doubling);
  assert_ok(program_read(arena, &request, &program));
  assert_ok(program_verify(program));
  return program;
}

static void a_malformed_program_is_refused(void **state) {
  Program *program = read_doubling(*state);
  Stage **stages = program->stages.items;
  stages[1]->body = stage_load(&program->pool, stages[2], stages[1]->axes);
  assert_error(program_verify(program), ERROR_CRASH, "does not come before it");
  stages[1]->body = stages[2]->body;
  assert_error(program_verify(program), ERROR_CRASH, "none of its axes");
  stages[1]->body = stages[1]->axes[0];
  assert_error(program_verify(program), ERROR_CRASH, "wrong type");
  stage_make_reused(stages[1], stages[0]);
  assert_ok(program_verify(program));
  stages[2]->body = stage_load(&program->pool, stages[0], stages[2]->axes);
  assert_error(program_verify(program), ERROR_CRASH, "whose memory has been reused");
}

static void a_fusion_that_reads_what_nothing_wrote_is_refused(void **state) {
  Program *program = read_doubling(*state);
  program->stages.items[1]->is_kept = true;
  Fusions fusions = program_fuse(program, 8);
  assert_ok(fusions_verify(program, fusions));
  assert_error(fusions_verify(program, (Fusions){fusions.items + 1, 1}), ERROR_CRASH,
               "no kernel has written");
}

static void a_malformed_kernel_is_refused(void **state) {
  Kernel kernel = {{*state}};
  Instruction *one = kernel_index(&kernel, 1);
  Block *branch = block_if(&kernel.body, block_apply(&kernel.body, OP_LESS, one, one));
  Instruction *inner = block_apply(branch, OP_ADD, one, one);
  Instruction *last = block_apply(&kernel.body, OP_ADD, one, one);
  assert_ok(kernel_verify(&kernel));
  last->args[1] = inner;
  assert_error(kernel_verify(&kernel), ERROR_CRASH, "does not reach it");
  last->args[1] = kernel_integer(&kernel, TYPE_FLOAT, 1);
  assert_error(kernel_verify(&kernel), ERROR_CRASH, "wrong arguments");
  *last = (Instruction){KERNEL_BREAK};
  assert_error(kernel_verify(&kernel), ERROR_CRASH, "wrong place");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(each_case_gives_its_text),
      ARENA_TEST(each_pass_has_cases),
      ARENA_TEST(a_spec_can_demand_each_form),
      ARENA_TEST(a_malformed_program_is_refused),
      ARENA_TEST(a_fusion_that_reads_what_nothing_wrote_is_refused),
      ARENA_TEST(a_malformed_kernel_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
