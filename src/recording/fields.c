#include "recording/fields.h"

#include "recording/format.h"
#include "recording/waits.h"

/* The member's own type picks the encoding, so a table cannot disagree with its structure. */
#define FIELD(type, member)                                                                             \
    {                                                                                                   \
        _Generic(((struct type *)0)->member, uint64_t: FIELD_NUMBER, const char *: FIELD_STRING),     \
     offsetof(struct type, member) \
    }

const struct field run_fields[] = {
    FIELD(run_info, recorder),
    FIELD(run_info, arch),
    FIELD(run_info, host),
    FIELD(run_info, kernel),
    FIELD(run_info, cpu_model),
    FIELD(run_info, cpus),
    FIELD(run_info, started_unix_ns),
    FIELD(run_info, target_kind),
    FIELD(run_info, target),
    FIELD(run_info, rank),
    FIELD(run_info, origin),
    FIELD(run_info, ranks),
    FIELD(run_info, vector_bits),
    {0},
};

const struct field event_fields[] = {
    FIELD(event_info, name),   FIELD(event_info, unit),
    FIELD(event_info, flags),  FIELD(event_info, frequency),
    FIELD(event_info, period), FIELD(event_info, stack_copy),
    FIELD(event_info, role),   {0},
};

const struct field process_fields[] = {
    FIELD(process_info, pid),
    FIELD(process_info, parent_pid),
    FIELD(process_info, name),
    FIELD(process_info, program),
    {0},
};

const struct field program_fields[] = {FIELD(process_info, program), {0}};

const struct field command_fields[] = {FIELD(process_info, command), {0}};

const struct field thread_fields[] = {
    FIELD(thread_info, process),
    FIELD(thread_info, tid),
    FIELD(thread_info, name),
    {0},
};

const struct field symbol_fields[] = {
    FIELD(symbol_info, module),
    FIELD(symbol_info, offset),
    FIELD(symbol_info, size),
    FIELD(symbol_info, name),
    FIELD(symbol_info, owner),
    FIELD(symbol_info, file),
    FIELD(symbol_info, line),
    FIELD(symbol_info, declared_line),
    FIELD(symbol_info, line_file),
    FIELD(symbol_info, moved_to),
    {0},
};

const struct field label_fields[] = {
    FIELD(label_info, parent),
    FIELD(label_info, key),
    FIELD(label_info, value),
    FIELD(label_info, text),
    {0},
};

const struct field lock_fields[] = {
    FIELD(lock_info, module),        FIELD(lock_info, module_address),
    FIELD(lock_info, description),   FIELD(lock_info, process),
    FIELD(lock_info, address),       FIELD(lock_info, awaited_value),
    FIELD(lock_info, is_of_runtime), {0},
};

const struct field lock_name_fields[] = {FIELD(lock_info, variable), {0}};

const struct field clock_fields[] = {
    FIELD(clock_reading, time), FIELD(clock_reading, unix_ns), {0}};

const struct field note_fields[] = {FIELD(note, code), FIELD(note, text), FIELD(note, hint), {0}};

const struct field end_fields[] = {FIELD(run_end, cause), FIELD(run_end, code), {0}};

static const struct field module_fields[] = {
    FIELD(module_info, path),
    FIELD(module_info, arch),
    FIELD(module_info, problem),
    {0},
};

const struct field usage_fields[] = {
    FIELD(usage, duration_ns),
    FIELD(usage, cpu_ns),
    FIELD(usage, user_ns),
    FIELD(usage, system_ns),
    FIELD(usage, tasks),
    FIELD(usage, lost_records),
    FIELD(usage, recorder_cpu_ns),
    FIELD(usage, recorder_peak_bytes),
    FIELD(usage, idle_ns),
    FIELD(usage, paused_ns),
    FIELD(usage, own_ns),
    FIELD(usage, page_faults),
    FIELD(usage, io_calls),
    FIELD(usage, io_bytes),
    FIELD(usage, peak_pages),
    FIELD(usage, polled_running_ns),
    FIELD(usage, polled_queued_ns),
    {0},
};

const struct field event_usage_fields[] = {
    FIELD(event_usage, count),
    FIELD(event_usage, enabled_ns),
    FIELD(event_usage, running_ns),
    FIELD(event_usage, lost_samples),
    FIELD(event_usage, throttled_ns),
    FIELD(event_usage, lost_periods),
    {0},
};

void fields_encode(const struct field *fields, const void *fact, struct buffer *out) {
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        const void *member = (const char *)fact + field->offset;
        if (field->type == FIELD_NUMBER) {
            buffer_add_uleb(out, *(const uint64_t *)member);
        } else {
            const char *text = *(const char *const *)member;
            buffer_add_blob(out, (struct span){(const uint8_t *)text, text ? strlen(text) : 0});
        }
    }
}

void fields_decode(const struct field *fields, struct cursor *in, struct arena *arena, void *fact) {
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        void *member = (char *)fact + field->offset;
        if (field->type == FIELD_NUMBER) {
            *(uint64_t *)member = in->left ? cursor_uleb(in) : 0;
        } else {
            struct span text = in->left ? cursor_blob(in) : (struct span){0};
            *(const char **)member = text.size ? arena_copy(arena, text.data, text.size) : "";
        }
    }
}

void module_info_encode(const struct module_info *module, struct buffer *out) {
    buffer_add_uleb(out, module->kind);
    buffer_add_uleb(out, module->identity.kind);
    buffer_add_blob(out, (struct span){module->identity.bytes, module->identity.size});
    buffer_add_uleb(out, module->segments.len);
    vec_for_each (segment, &module->segments) {
        buffer_add_uleb(out, segment->offset);
        buffer_add_uleb(out, segment->address);
        buffer_add_uleb(out, segment->size);
        buffer_add_uleb(out, segment->executable);
    }
    fields_encode(module_fields, module, out);
}

void module_info_decode(struct cursor *in, struct arena *arena, struct module_info *module) {
    uint64_t kind = cursor_uleb(in);
    *module = (struct module_info){
        .kind = kind <= MODULE_LAST_KIND ? (enum module_kind)kind : MODULE_UNKNOWN,
    };
    uint64_t identity_kind = cursor_uleb(in);
    struct span identity = cursor_blob(in);
    if (identity_kind <= IDENTITY_HASH && identity.size &&
        identity.size <= sizeof module->identity.bytes) {
        module->identity.kind = (enum identity_kind)identity_kind;
        module->identity.size = (uint8_t)identity.size;
        memcpy(module->identity.bytes, identity.data, identity.size);
    }
    uint64_t count = cursor_uleb(in);
    if (count > UINT16_MAX)
        cursor_fail(in);
    for (; count && !in->failed; count--) {
        struct segment segment = {.offset = cursor_uleb(in)};
        segment.address = cursor_uleb(in);
        segment.size = cursor_uleb(in);
        segment.executable = cursor_uleb(in) & 1;
        vec_push(&module->segments, segment);
    }
    fields_decode(module_fields, in, arena, module);
}

void usage_encode(const struct usage *usage, struct buffer *out) {
    AUTO(buffer_free) struct buffer entry = {0};
    buffer_add_uleb(out, usage->events.len);
    vec_for_each (event, &usage->events) {
        entry.len = 0;
        fields_encode(event_usage_fields, event, &entry);
        buffer_add_blob(out, buffer_span(&entry));
    }
    fields_encode(usage_fields, usage, out);
}

void usage_decode(struct cursor *in, struct usage *usage) {
    uint64_t count = cursor_uleb(in);
    if (count > EVENT_LIMIT) {
        cursor_fail(in);
        return;
    }
    vec_resize(&usage->events, (size_t)count);
    vec_for_each (event, &usage->events) {
        struct cursor entry = cursor_of(cursor_blob(in));
        fields_decode(event_usage_fields, &entry, NULL, event);
    }
    fields_decode(usage_fields, in, NULL, usage);
}
