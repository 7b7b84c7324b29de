#include "output/views/wait_parts.h"

#include "base/file.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

enum {
    MOST_FRAMES = 64
};

struct error *check_waits(const struct selection *selection) {
    if (profile_has_waits(selection->profile))
        return NULL;
    return error_hint(error_new("waits were not recorded"), "scorch record -A waits -- COMMAND");
}

struct error *check_single_waits(const struct selection *selection) {
    if (!profile_has_waits(selection->profile) || profile_has_single_waits(selection->profile))
        return check_waits(selection);
    return error_hint(error_new("this recording has no single waits: release 0.1.0 kept only sums"),
                      "--view waits, or record again");
}

void table_lane(struct table *table, const char *title, const struct history *history,
                uint32_t lane) {
    const struct profile *profile = history->profile;
    if (lane == NO_LANE) {
        table_text(table, NULL, title, "");
        return;
    }
    const struct profile_thread *thread =
        &profile->threads.items[history->lanes.items[lane].thread];
    table_text(table, "thread", title, profile_string(profile, thread->name))->style = STYLE_DIM;
    table_respell(table, "%s %" PRIu64, profile_string(profile, thread->name), thread->tid);
    table_id(table, "pid", NULL, profile->processes.items[thread->process].pid);
    table_id(table, "tid", NULL, thread->tid);
}

void json_stack(struct json *json, const char *key, const struct selection *selection,
                uint32_t stack) {
    const struct profile *profile = selection->profile;
    struct wait_leaf leaf;
    if (!stack_is_root(stack) && wait_leaf_of(profile, stack, &leaf))
        stack = profile->stacks.items[stack].parent;
    json_array(json, key);
    for (size_t count = 0; !stack_is_root(stack) && count < MOST_FRAMES;
         stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = selection_first_level(selection, frame); level < frame->place_count;
             level++) {
            const struct profile_function *function =
                &profile->functions.items[profile_place(profile, frame, level)->function];
            count += !function->kernel;
            if (!function->kernel)
                json_string(json, NULL, profile_string(profile, function->name));
        }
    }
    json_end_array(json);
}

void add_wait_place(const struct terminal *terminal, const struct wait_row *row,
                    struct buffer *text) {
    AUTO_FREE char *name = bare_name(row->name);
    buffer_add_text(text, name);
    if (*row->file && row->line)
        buffer_printf(text, " (%s:%u)", path_base(row->file), row->line);
    for (size_t i = 0; i < WAIT_CALLERS && row->callers[i]; i++) {
        AUTO_FREE char *caller = bare_name(row->callers[i]);
        buffer_printf(text, " %s %s", terminal->unicode ? "←" : "<-", caller);
    }
}
