#include "cli/commands.h"

int main(int argc, char **argv) {
    const struct command *all[] = {
        &record_command,  &report_command,  &annotate_command, &diff_command, &export_command,
        &resolve_command, &info_command,    &view_command,     &stat_command, &events_command,
        &top_command,     &session_command, &doctor_command,
    };
    const struct command *commands[ARRAY_LEN(all) + 1] = {0};
    for (size_t i = 0, count = 0; i < ARRAY_LEN(all); i++)
        if (all[i])
            commands[count++] = all[i];
    const struct program scorch = {
        .name = "scorch",
        .summary = "Scorch is a sampling profiler: it shows where a program's time goes.",
        .examples = "scorch record -- ./my-program --its-options\n"
                    "scorch report --view tree",
        .commands = commands,
    };
    return program_run(&scorch, argc, argv);
}
