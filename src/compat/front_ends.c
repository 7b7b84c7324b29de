#include "compat/front_ends.h"

#include "base/file.h"
#include "compat/oprofile/tool.h"
#include "compat/vtune/actions.h"

#include <string.h>

/* meson.build reads the names from these lines. Keep a profiler's commands together. */
static const struct front_end {
    const char *name;
    const char *profiler;    /* whose command it is */
    const struct tool *tool; /* NULL for VTune's, which has a syntax of its own */
} front_ends[] = {
    {"operf", "OProfile", &operf_tool},
    {"opcontrol", "OProfile", &opcontrol_tool},
    {"opreport", "OProfile", &opreport_tool},
    {"opannotate", "OProfile", &opannotate_tool},
    {"ocount", "OProfile", &ocount_tool},
    {"ophelp", "OProfile", &ophelp_tool},
    {"oparchive", "OProfile", &oparchive_tool},
    {"opgprof", "OProfile", &opgprof_tool},
    {"vtune", "VTune"},
    {"amplxe-cl", "VTune"},
    {0},
};

static const struct front_end *find(const char *name) {
    for (const struct front_end *front_end = front_ends; front_end->name; front_end++)
        if (strcmp(name, front_end->name) == 0)
            return front_end;
    return NULL;
}

static bool run(const char *name, int argc, char **argv, int *exit_status) {
    const struct front_end *front_end = find(name);
    if (!front_end)
        return false;
    file_survive_truncation();
    file_survive_size_limit();
    *exit_status = front_end->tool ? tool_run(front_end->tool, argc, argv) : vtune_main(argc, argv);
    return true;
}

bool front_end_dispatch(int argc, char **argv, int *exit_status) {
    if (argc > 0 && run(path_base(argv[0]), argc, argv, exit_status))
        return true;
    if (argc == 3 && strcmp(argv[1], "help") == 0)
        return run(argv[2], 2, (char *[]){argv[2], (char[]){"--help"}, NULL}, exit_status);
    return argc > 1 && run(argv[1], argc - 1, argv + 1, exit_status);
}

char *front_ends_describe(void) {
    struct buffer text = {0};
    const char *profiler = "";
    for (const struct front_end *front_end = front_ends; front_end->name; front_end++) {
        if (!text.len)
            buffer_add_text(&text, "Other profilers' commands, as `scorch NAME` or from Scorch's "
                                   "compat folder on the PATH:");
        if (strcmp(profiler, front_end->profiler) != 0)
            buffer_printf(&text, "\n  %-9s", profiler = front_end->profiler);
        buffer_printf(&text, " %s", front_end->name);
    }
    return buffer_take_string(&text);
}
