#include "cli/commands.h"

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &record_command,
        &report_command,
        &annotate_command,
        &diff_command,
        &export_command,
        &resolve_command,
        &info_command,
        &stat_command,
        &events_command,
        &top_command,
        &session_command,
        &doctor_command,
        NULL,
    };
    const struct program scorch = {
        .name = "scorch",
        .summary = "Scorch is a sampling profiler: it shows where a program's time goes.",
        .examples = "scorch record -- ./my-program --its-options\n"
                    "scorch report --view tree",
        .commands = commands,
    };
    return program_run(&scorch, argc, argv);
}
