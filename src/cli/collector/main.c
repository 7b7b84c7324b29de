#include "cli/collector/collector.h"
#include "cli/commands.h"

int main(int argc, char **argv) {
    const struct command *all[] = {
        &record_command,  &stat_command,   &events_command,
        &session_command, &doctor_command, &serve_command,
    };
    const struct command *commands[ARRAY_LEN(all) + 1] = {0};
    for (size_t i = 0, count = 0; i < ARRAY_LEN(all); i++)
        if (all[i])
            commands[count++] = all[i];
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
