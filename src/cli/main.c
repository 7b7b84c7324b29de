#include "cli/frame/commands.h"
#include "cli/frame/completion.h"
#include "cli/frame/manual.h"
#include "compat/front_ends.h"

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &record_command,  &report_command,  &view_command,   &annotate_command,
        &diff_command,    &compare_command, &export_command, &resolve_command,
        &info_command,    &stat_command,    &events_command, &top_command,
        &control_command, &session_command, &doctor_command, NULL,
    };
    int exit_status;
    if (front_end_dispatch(argc, argv, &exit_status))
        return exit_status;
    AUTO_FREE char *front_ends = front_ends_describe();
    const struct program scorch = {
        .name = "scorch",
        .summary = "Scorch is a sampling profiler: it shows where a program's time goes.",
        .examples = "scorch record -- ./my-program --its-options\n"
                    "scorch report --view tree",
        .commands = commands,
        .more_commands = front_ends,
    };
    if (argc > 1 && strcmp(argv[1], "__complete") == 0) {
        completion_print(&scorch, argv + 2, (size_t)argc - 2, stdout);
        return program_finish(NULL, 0);
    }
    if (argc > 1 && strcmp(argv[1], "__manual") == 0 && manual_print(&scorch, argv[2], stdout))
        return program_finish(NULL, 0);
    return program_run(&scorch, argc, argv);
}
