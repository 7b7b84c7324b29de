#include "collect/sampler/wake_ups.h"

#include "base/file.h"
#include "events/names.h"
#include "events/perf_event.h"
#include "machine/system.h"

#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FLAG_HARD_INTERRUPT = 0x08, /* of a trace record's common_flags */
    FLAG_SOFT_INTERRUPT = 0x10,
};

/* A mount that is attached nowhere, and ends with its descriptor. */
static int mount_tracefs(void) {
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static char *read_format(void) {
    AUTO_FREE char *folder = NULL;
    error_free(tracepoint_folder("/sys", &folder));
    AUTO_CLOSE int mount = folder ? -1 : mount_tracefs();
    if (mount >= 0)
        folder = string_format("/proc/self/fd/%d/events", mount);
    return folder ? file_read_text("%s/sched/sched_waking/format", folder) : NULL;
}

/* The number that follows `lead`, or 0. */
static uint32_t number_after(const char *format, const char *lead) {
    const char *at = strstr(format, lead);
    return at ? (uint32_t)strtoul(at + strlen(lead), NULL, 10) : 0;
}

struct wake_up_format wake_up_format_find(void) {
    struct stat own;
    bool has_host_ids = stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == FIRST_PID_NAMESPACE;
    AUTO_FREE char *text = has_host_ids ? read_format() : NULL;
    if (!text)
        return (struct wake_up_format){0};
    struct wake_up_format format = {
        .tracepoint = number_after(text, "ID: "),
        .flags_at = number_after(text, " common_flags;\toffset:"),
        .waker_at = number_after(text, " common_pid;\toffset:"),
        .woken_at = number_after(text, " pid;\toffset:"),
    };
    struct perf_event_attr attr = wake_up_event(&format);
    bool is_usable =
        format.flags_at && format.waker_at && format.woken_at && !perf_event_try(&attr);
    return is_usable ? format : (struct wake_up_format){0};
}

struct perf_event_attr wake_up_event(const struct wake_up_format *format) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_TRACEPOINT,
        .size = sizeof(struct perf_event_attr),
        .config = format->tracepoint,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_RAW,
        .disabled = 1,
    };
}

bool wake_up_parse(const struct wake_up_format *format, struct span raw, struct wake_up *wake_up) {
    struct cursor flags = cursor_at(raw, format->flags_at),
                  waker = cursor_at(raw, format->waker_at),
                  woken = cursor_at(raw, format->woken_at);
    uint8_t bits = cursor_u8(&flags);
    *wake_up = (struct wake_up){
        .waker = cursor_u32(&waker),
        .woken = cursor_u32(&woken),
        .context = bits & FLAG_HARD_INTERRUPT   ? WOKEN_IN_INTERRUPT
                   : bits & FLAG_SOFT_INTERRUPT ? WOKEN_IN_SOFT_INTERRUPT
                                                : WOKEN_BY_THREAD,
    };
    return !flags.failed && !waker.failed && !woken.failed;
}
