#include "cli/session/status.h"

#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>

static const struct {
    const char *word;
    const char *remark;
    const char *action, *effect; /* the next step, and what it does */
} states[] = {
    [SAMPLING_NONE] = {"none", "", "start", "begins one"},
    [SAMPLING_DELAYED] = {"waiting", "sampling begins when the delay is over"},
    [SAMPLING_ON] = {"running"},
    [SAMPLING_PAUSED] = {"paused", "", "resume", "goes on"},
    [SAMPLING_OVER] = {"ended", "", "stop", "gives its samples"},
    [SAMPLING_DIED] = {"died", "its daemon has gone; ", "stop", "gives its samples"},
    [SAMPLING_SAVED] = {"stopped", "", "dump", "gives its samples again"},
};

static size_t state_index(const struct session_status *status) {
    return status->state < ARRAY_LEN(states) ? (size_t)status->state : SAMPLING_NONE;
}

static void print_line(const char *title, const char *text) {
    AUTO(buffer_free) struct buffer printable = {0};
    text_add_printable(&printable, text);
    printf("%-10s%s\n", title, buffer_string(&printable));
}

char *outbox_trouble(const struct outbox_status *outbox) {
    struct buffer text = {0};
    if (*outbox->failure)
        buffer_printf(&text, "the command of --then failed (%s)", outbox->failure);
    if (outbox->dropped)
        buffer_printf(&text, "%s%s recordings were dropped before the command took them",
                      text.len ? "; " : "", text_count(outbox->dropped).text);
    return buffer_take_string(&text);
}

static void print_outbox(const struct session_folder *folder) {
    struct outbox_status outbox = outbox_status(folder);
    AUTO_FREE char *trouble = outbox_trouble(&outbox);
    AUTO_FREE char *held =
        string_format("%s in %s/" OUTBOX_FOLDER ", %s", text_count(outbox.count).text, folder->path,
                      text_byte_size(outbox.bytes).text);
    AUTO_FREE char *warning =
        string_format("%s; see %s/" OUTBOX_COMMAND_LOG, trouble, folder->path);
    if (outbox.exists)
        print_line("Finished", held);
    if (outbox.exists && *trouble)
        print_line("Warning", warning);
}

void print_session_text(const struct session_status *status, const struct session_folder *folder) {
    AUTO(buffer_free) struct buffer state = {0}, samples = {0};
    size_t index = state_index(status);
    buffer_add_text(&state, states[index].word);
    if (*status->reason)
        buffer_printf(&state, " (%s)", status->reason);
    if (states[index].remark)
        buffer_printf(&state, ": %s", states[index].remark);
    if (states[index].action)
        buffer_printf(&state, "`session %s%s` %s", states[index].action, folder->option,
                      states[index].effect);
    print_line("Session", buffer_string(&state));
    print_line("Folder", folder->path);
    if (status->state == SAMPLING_NONE)
        return;
    if (status->pid)
        printf("%-10spid %" PRIu64 "\n", "Daemon", status->pid);
    print_line("Target", status->target);
    buffer_printf(&samples, "%s in %s, %s on disk", text_count(status->samples).text,
                  text_duration(status->sampled_ns).text, text_byte_size(status->disk_bytes).text);
    if (status->keep_ns)
        buffer_printf(&samples, "; it keeps the last %s", text_duration(status->keep_ns).text);
    print_line("Samples", buffer_string(&samples));
    print_outbox(folder);
}

void print_session_json(const struct session_status *status, const struct session_folder *folder) {
    struct json json = {stdout};
    json_object(&json, NULL);
    json_string(&json, "state", states[state_index(status)].word);
    json_string(&json, "reason", *status->reason ? status->reason : NULL);
    json_string(&json, "dir", folder->path);
    json_known(&json, "pid", status->pid, status->pid != 0);
    json_string(&json, "target", *status->target ? status->target : NULL);
    json_uint(&json, "samples", status->samples);
    json_uint(&json, "sampled_ns", status->sampled_ns);
    json_uint(&json, "disk_bytes", status->disk_bytes);
    json_known(&json, "keep_ns", status->keep_ns, status->keep_ns != 0);
    struct outbox_status outbox = outbox_status(folder);
    json_uint(&json, "recordings", outbox.count);
    json_uint(&json, "recordings_bytes", outbox.bytes);
    json_uint(&json, "dropped_recordings", outbox.dropped);
    json_string(&json, "command_failure", *outbox.failure ? outbox.failure : NULL);
    json_end_object(&json);
}
