#include "cli/collector/collector.h"
#include "cli/frame/commands.h"

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &record_command,  &stat_command,   &events_command, &control_command,
        &session_command, &doctor_command, &serve_command,  NULL,
    };
    const struct program collector = {
        .name = "scorch-collect",
        .summary = "The recording half of Scorch, as one small file that needs nothing installed.\n"
                   "Read its recordings with `scorch` on any machine.",
        .examples = "scorch-collect record -o run.scorch -- ./my-program\n"
                    "scorch-collect record -p 812 -d 10s -o - > run.scorch",
        .commands = commands,
    };
    return program_run(&collector, argc, argv);
}
