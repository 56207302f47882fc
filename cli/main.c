// Finds the command, parses its words, runs it, and turns what happened into an exit status.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "store/version.h"
#include "tank/base/suggest.h"
#include "tank/base/version.h"
#include "tank/os/crash.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

static void print_overview(Arena *arena) {
  puts(
      "tank compiles models to MLIR linalg, stores them with golden outputs, and checks them on\n"
      "Vulkan devices.\n\n"
      "Usage: tank COMMAND [ARGUMENT]... [OPTION]...\n");
  Table table = {.arena = arena, .layout = "lll"};
  for (const Command *const *command = commands; *command; command++)
    table_row(&table, "", (*command)->name, (*command)->summary);
  table_print(&table);
  puts(
      "\nStart with `tank nightly`. `tank COMMAND --help` gives options and an example.\n"
      "Exit status: 0 as expected, 1 a model failed or the store is damaged, 2 bad usage or "
      "input,\n"
      "3 the environment (network, disk, no device).");
}

static void add_options(Table *table, const Option *options) {
  for (const Option *option = options; option && option->name; option++) {
    const char *form = arena_printf(table->arena, "--%s%s%s", option->name,
                                    option->value ? " " : "", option->value ? option->value : "");
    const char *help =
        arena_printf(table->arena, "%s%s", option->help, option->repeats ? " (may repeat)" : "");
    table_row(table, "", form, help);
  }
}

static void print_help(Arena *arena, const Command *command) {
  printf("tank %s: %s\n\nUsage: tank %s %s%s[OPTION]...\n\n", command->name, command->summary,
         command->name, command->arguments, *command->arguments ? " " : "");
  if (command->details) printf("%s\n\n", command->details);
  Table table = {.arena = arena, .layout = "lll"};
  add_options(&table, command->options);
  add_options(&table, common_options);
  table_print(&table);
  printf("\nExample:\n  %s\n", command->example);
}

static Error *find_command(const char *name, const Command **out_command) {
  Suggestion suggestion = {.wanted = name};
  for (const Command *const *command = commands; *command; command++) {
    if (strcmp((*command)->name, name) == 0) {
      *out_command = *command;
      return NULL;
    }
    suggestion_offer(&suggestion, (*command)->name);
  }
  if (name[0] == '-')
    return error_new(ERROR_INPUT, "the command comes first, before %s; see tank --help", name);
  return suggestion_append(&suggestion, error_new(ERROR_INPUT, "no command \"%s\"", name));
}

static Error *find_tank(Invocation *call) {
  const char *chosen = option_value(call, "tank"), *base;
  if (chosen && !*chosen) return error_new(ERROR_INPUT, "--tank needs a folder");
  if (chosen || (chosen = environment_get("TANK_HOME")))
    call->tank = chosen;
  else if ((base = environment_get("XDG_DATA_HOME")))
    call->tank = path_join(call->arena, base, "tank");
  else if ((base = environment_get("HOME")))
    call->tank = path_join(call->arena, base, ".local/share/tank");
  else
    return error_new(ERROR_INPUT, "HOME is not set; name the store with --tank or TANK_HOME");
  return NULL;
}

static Error *dispatch(Invocation *call, Words words) {
  const char *first = words.count ? words.items[0] : "--help";
  bool wants_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
  Error *err;
  if (strcmp(first, "--version") == 0) {
    puts("tank " TANK_VERSION);
    return NULL;
  }
  if (wants_help && words.count < 2) {
    print_overview(call->arena);
    call->status = words.count ? EXIT_AS_EXPECTED : EXIT_BAD_INPUT;
    return NULL;
  }
  if ((err = find_command(wants_help ? words.items[1] : first, &call->command))) return err;
  if (!wants_help && (err = invocation_parse(call, (Words){words.items + 1, words.count - 1})))
    return err;
  if (wants_help || option_given(call, "help")) {
    print_help(call->arena, call->command);
    return NULL;
  }
  call->json = option_given(call, "json");
  // The format is checked here, since commands that never open the store also write in its folder.
  return find_tank(call) ?: store_refuse_newer(call->arena, call->tank) ?: call->command->run(call);
}

// Opens /dev/null on any of stdin, stdout and stderr that is closed. Otherwise a file that we open
// later would get that descriptor, and receive what we print.
static void occupy_closed_streams(void) {
  int fd;
  while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO) continue;
  if (fd >= 0) close(fd);
}

// Looks at the words themselves, since they may not have parsed.
static bool is_run_by_git(const Invocation *call, int argc, const char **argv) {
  const char *option = call->command ? call->command->git_option : NULL;
  for (int i = 1; option && i < argc; i++)
    if (strncmp(argv[i], "--", 2) == 0 && strcmp(argv[i] + 2, option) == 0) return true;
  return false;
}

int main(int argc, const char **argv) {
  occupy_closed_streams();
  crash_watch(NULL);
  signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails as one to a full disk does.
  Arena *arena = arena_create();
  Invocation call = {.arena = arena,
                     .document = json_in_arena(arena, json_object()),
                     .progress = output_progress(arena)};
  Error *err = dispatch(&call, (Words){argv + 1, (size_t)argc - 1});
  // With --json, an error in parsing the arguments is reported as JSON too.
  for (int i = 1; err && i < argc; i++) call.json |= !call.tank && strcmp(argv[i], "--json") == 0;
  output_error(&call, err);
  output_error(&call, output_finish(&call));
  if (call.errors.count && is_run_by_git(&call, argc, argv)) call.status = EXIT_GIT_STOP;
  arena_destroy(arena);
  return (int)call.status;
}
