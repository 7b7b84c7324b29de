#include "cli/frame/perf_habits.h"

#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

static const struct {
    const char *commands; /* NULL where the words are commands */
    const char *words, *hint;
} habits[] = {
    {NULL, "list", "scorch events"},
    {NULL, "script flamegraph", "scorch export --format folded, or scorch export -o profile.svg"},
    {NULL, "sched lock", "scorch record -A waits -- COMMAND"},
    {NULL, "mem c2c", "scorch record -A memory -- COMMAND"},
    {NULL, "daemon", "scorch session start"},
    {NULL, "evlist buildid-list", "scorch info"},
    {NULL, "archive", "copying the recording: it holds its own names and lines"},
    {"record top session", "-g --call-graph", "without it: Scorch always records whole stacks"},
    {"record top stat", "-t --tid", "-p PID, for all its threads; reports take --tid"},
    {"record", "--off-cpu", "-A waits"},
    {"record", "-z --compression-level", "without it: recordings are always compressed"},
    {"report annotate export info view", "-i --input", "the file's name alone"},
    {"report annotate", "--stdio --stdio2", "without it: the output is always text"},
    {"report", "-g --call-graph --children -G", "--view tree, or --view callers"},
    {"report", "--no-children", "--view flat"},
    {"report", "-s -d --dsos", "--by KEY to group, --module NAME to filter"},
    {"report annotate", "--tui --gtk", "scorch view FILE"},
};

static bool is_listed(const char *list, const char *word) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    }
    return false;
}

const char *perf_habit_hint(const char *command, const char *word) {
    for (size_t i = 0; i < ARRAY_LEN(habits); i++) {
        const char *commands = habits[i].commands;
        if ((command ? commands && is_listed(commands, command) : !commands) &&
            is_listed(habits[i].words, word))
            return habits[i].hint;
    }
    return NULL;
}
