// tank serve: the dashboard, until a signal stops it.
#include <signal.h>
#include <stdio.h>

#include "cli/output.h"
#include "nightly/dashboard/server.h"
#include "nightly/outbox.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

static Error *serve(Invocation *call) {
  static const struct timespec import_interval = {.tv_sec = 2};
  const char *import = option_value(call, "import");
  ServerOptions options = {
      .tank = call->tank,
      .address = option_value(call, "listen") ?: "127.0.0.1:8080",
      .token = environment_get(SERVER_TOKEN_VARIABLE),
      .progress = call->progress,
  };

  // These signals are blocked before any thread starts, so only sigtimedwait below receives them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  sigprocmask(SIG_BLOCK, &stops, NULL);
  signal(SIGPIPE, SIG_IGN);

  Server *server;
  Error *err;
  if ((import && (err = directory_make(import))) || (err = server_start(&options, &server)))
    return err;
  if (call->json)
    output_json(call, json_pack("{so}", "url", json_of_text(server_url(server))));
  else
    printf("Serving %s at %s\n", output_safe(call->arena, call->tank), server_url(server));
  output_error(call, output_finish(call));
  if (!options.token)
    progress_note(call->progress,
                  "Read-only; set " SERVER_TOKEN_VARIABLE " to take records and acknowledgements.");
  do {
    if (import) server_import(server, import);
  } while (sigtimedwait(&stops, NULL, &import_interval) < 0);
  server_stop(server);
  return NULL;
}

const Command serve_command = {
    .name = "serve",
    .arguments = "",
    .summary = "serve the dashboard, its API, and the tank as an HTTP remote",
    .details =
        "Anyone who can reach the port can read. Workers send run records with the token\n"
        "in " SERVER_TOKEN_VARIABLE "; a server without one takes no writes.",
    .example = "tank serve --listen 0.0.0.0:8080",
    .options =
        (const Option[]){
            {"listen", "HOST:PORT",
             "where to listen (default 127.0.0.1:8080; port 0 takes a free one)"},
            {"import", "DIR", "import the run records that appear in this folder"},
            {0},
        },
    .run = serve,
};
