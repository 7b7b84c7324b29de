#include "recording/waits.h"

#include "base/text.h"

#define FUTEX_LEAD "[futex "
#define ESTIMATED_TAIL ", estimated]"

static const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = "blocked, stack not seen",
    [CAUSE_OTHER] = "blocked",
    [CAUSE_PREEMPTED] = "preempted",
    [CAUSE_FUTEX] = "futex",
    [CAUSE_KERNEL_LOCK] = "kernel lock",
    [CAUSE_IO] = "io",
    [CAUSE_SLEEP] = "sleep",
    [CAUSE_POLL] = "poll",
    [CAUSE_CHILD] = "child",
    [CAUSE_SIGNAL] = "signal",
    [CAUSE_UNSAMPLED] = "running, not sampled",
    [CAUSE_LOST] = "lost",
};

const struct field lock_fields[] = {
    {FIELD_NUMBER, offsetof(struct lock_info, lock)},
    {FIELD_NUMBER, offsetof(struct lock_info, module)},
    {FIELD_NUMBER, offsetof(struct lock_info, address)},
    {FIELD_END},
};

char *wait_leaf_name(struct wait_leaf leaf, const char *lock) {
    return string_format("[%s%s%s%s", cause_names[leaf.cause], lock ? " " : "", lock ? lock : "",
                         leaf.is_estimated ? ESTIMATED_TAIL : "]");
}

char *wait_leaf_lock_name(const char *name) {
    if (!text_starts_with(name, FUTEX_LEAD))
        return NULL;
    name += strlen(FUTEX_LEAD);
    size_t tail =
        text_ends_with(name, ESTIMATED_TAIL) ? strlen(ESTIMATED_TAIL) : text_ends_with(name, "]");
    return string_copy_n(name, strlen(name) - tail);
}

static void encode_list(const u64_vec *list, struct buffer *out) {
    buffer_add_uleb(out, list->len);
    vec_for_each (number, list)
        buffer_add_uleb(out, *number);
}

void wait_totals_encode(const struct wait_totals *totals, struct buffer *out) {
    buffer_add_uleb(out, totals->wake_delay_ns);
    encode_list(&totals->running_ns, out);
    encode_list(&totals->runnable_ns, out);
}

static void decode_list(struct cursor *in, u64_vec *list) {
    uint64_t count = cursor_uleb(in);
    if (count > CONCURRENCY_LIMIT + 1)
        cursor_fail(in);
    for (list->len = 0; list->len < count && !in->failed;)
        vec_push(list, cursor_uleb(in));
}

void wait_totals_decode(struct cursor *in, struct wait_totals *totals) {
    totals->wake_delay_ns = cursor_uleb(in);
    decode_list(in, &totals->running_ns);
    decode_list(in, &totals->runnable_ns);
}

void wait_totals_free(struct wait_totals *totals) {
    vec_free(&totals->running_ns);
    vec_free(&totals->runnable_ns);
    *totals = (struct wait_totals){0};
}

bool event_is_of_waits(const struct event_info *event) {
    return strcmp(event->name, EVENT_WAIT) == 0 || strcmp(event->name, EVENT_WALL) == 0 ||
           strcmp(event->name, EVENT_WAIT_COUNT) == 0;
}

bool module_is_of_waits(const struct module_info *module) {
    return module->kind == MODULE_ANONYMOUS && strcmp(module->path, WAITS_MODULE) == 0;
}
