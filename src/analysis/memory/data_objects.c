#include "analysis/memory/data_objects.h"

#include "analysis/findings/runtime_code.h"
#include "base/text.h"

#include <inttypes.h>

uint64_t profile_address_flags(const struct profile *profile) {
    uint64_t flags = 0;
    vec_for_each (event, &profile->events)
        flags |= event->info.flags & EVENT_ANY_ADDRESSES;
    return flags;
}

static bool is_in_module(const struct profile *profile, uint32_t stack, const char *prefix) {
    uint32_t name = profile->modules.items[profile_leaf(profile, stack)->module].name;
    return text_starts_with(profile_string(profile, name), prefix);
}

/* The library also calls the real allocator, which is the program's, and the clock, which is not.
 */
bool sample_is_scorchs_own(const struct profile *profile, size_t sample) {
    uint32_t stack = profile->samples.stack[sample];
    bool is_clock = false;
    while (!stack_is_root(stack) && is_in_module(profile, stack, "[kernel]"))
        stack = profile->stacks.items[stack].parent;
    for (; !stack_is_root(stack) && is_in_module(profile, stack, "[vdso]"); is_clock = true)
        stack = profile->stacks.items[stack].parent;
    if (is_clock && !stack_is_root(stack) && is_in_module(profile, stack, "libc."))
        stack = profile->stacks.items[stack].parent;
    return !stack_is_root(stack) && is_in_module(profile, stack, "libscorch-heap");
}

uint32_t touch_place(const struct data_objects *data, const struct touch *touch, bool inlines) {
    const struct profile *profile = data->profile;
    const struct profile_frame *frame = &profile->frames.items[touch->frame];
    uint32_t level = inlines ? 0 : frame->place_count - 1;
    while (
        level + 1 < frame->place_count &&
        source_is_of_runtime(profile_string(profile, profile_place(profile, frame, level)->file)))
        level++;
    return profile->chains.items[frame->first_place + level];
}

static const char *module_name(const struct data_objects *data, const struct touch *touch) {
    const struct profile *profile = data->profile;
    return profile_string(profile, profile->modules.items[touch->access->holder.owner].name);
}

bool touch_is_scorchs_own(const struct data_objects *data, const struct touch *touch) {
    return sample_is_scorchs_own(data->profile, touch->sample) ||
           (touch->access->holder.kind == HOLDER_GLOBAL &&
            text_starts_with(module_name(data, touch), "libscorch-"));
}

static void add_name(const struct data_objects *data, const struct touch *touch,
                     struct buffer *name) {
    const struct holder *holder = &touch->access->holder;
    if ((holder->kind == HOLDER_GLOBAL || holder->kind == HOLDER_HEAP) && touch->label->variable)
        buffer_add_text(name, touch_string(data, touch, touch->label->variable));
    else if (holder->kind == HOLDER_GLOBAL)
        buffer_printf(name, "[unnamed data of %s]", module_name(data, touch));
    else if (holder->kind == HOLDER_STACK)
        buffer_add_text(name, "[stack]");
    else if (holder->kind == HOLDER_THREAD_LOCAL)
        buffer_add_text(name, "[thread-local data]");
    else if (*holder->path || holder->kind == HOLDER_HEAP)
        buffer_add_text(name, holder->path);
    else
        buffer_printf(name, "[anonymous mapping at 0x%" PRIx64 "]",
                      touch->access->address - holder->offset);
}

static uint32_t object_of(struct data_objects *data, const struct touch *touch,
                          struct buffer *name) {
    const struct holder *holder = &touch->access->holder;
    if (holder->kind == HOLDER_UNKNOWN)
        return NO_OBJECT;
    name->len = 0;
    add_name(data, touch, name);
    bool is_new, is_global = holder->kind == HOLDER_GLOBAL;
    uint32_t site =
        holder->kind == HOLDER_HEAP ? allocation_site_of(&data->sites, holder->owner) : 0;
    /* Static variables of one name are different objects. */
    uint32_t *number =
        dict_insert(&data->by_key, &is_new, buffer_span(name),
                    key_text(is_global ? module_name(data, touch) : ""),
                    KEY_NUMBERS(holder->kind, is_global ? touch->label->variable_start : site));
    if (is_new) {
        *number = (uint32_t)data->objects.len;
        vec_push(&data->objects, (struct data_object){
                                     .kind = holder->kind,
                                     .name = arena_string(&data->arena, buffer_string(name)),
                                     .is_catch_all = holder->kind == HOLDER_MAPPING ||
                                                     holder->kind == HOLDER_THREAD_LOCAL ||
                                                     (is_global && !touch->label->variable),
                                     .site = site,
                                 });
    }
    struct data_object *object = &data->objects.items[*number];
    uint64_t size = is_global ? touch->label->variable_size : holder->size;
    object->size = size > object->size ? size : object->size;
    data->heap_not_followed |=
        holder->kind == HOLDER_MAPPING && touch->access->flags & ACCESS_HEAP_NOT_FOLLOWED;
    return *number;
}

static void add_touches(struct data_objects *data, uint32_t number) {
    const struct input *input = &data->profile->inputs.items[number];
    const access_vec *accesses = &input->recording->accesses;
    AUTO(buffer_free) struct buffer name = {0};
    data_labels_load(&data->labels.items[number], input->recording);
    vec_push(&data->first_touch, data->touches.len);
    for (size_t i = 0; i < accesses->len; i++) {
        const struct access *access = &accesses->items[i];
        struct touch touch = {
            .access = access,
            .label = &data->labels.items[number].labels.items[i],
            .sample =
                access->sample == NO_SAMPLE ? NO_SAMPLE : input->first_sample + access->sample,
            .input = number,
            .frame = access->code,
        };
        touch.object = object_of(data, &touch, &name);
        vec_push(&data->touches, touch);
    }
}

static bool left_a_program_out(const struct input *input) {
    vec_for_each (note, &input->recording->notes)
        if (strcmp(note->code, HEAP_NOT_FOLLOWED_CODE) == 0)
            return true;
    return false;
}

static uint32_t process_of(const struct profile *profile, size_t sample) {
    return profile->threads.items[profile->samples.thread[sample]].process;
}

/* While a program is young, the recorder cannot tell whether its library is still to start, so the
 * accesses of a short one do not say that it never did. */
static bool has_short_unfollowed_program(const struct data_objects *data) {
    const struct profile *profile = data->profile;
    size_t bytes = profile_event_with(profile, ROLE_HEAP_BYTES);
    AUTO_FREE bool *reports = memory_new(profile->processes.len + 1, sizeof *reports);
    for (size_t i = 0; i < profile->samples.len; i++)
        reports[process_of(profile, i)] |= profile->samples.event[i] == bytes;
    vec_for_each (touch, &data->touches)
        if (touch->access->holder.kind == HOLDER_MAPPING && touch->sample != NO_SAMPLE &&
            !reports[process_of(profile, touch->sample)] &&
            left_a_program_out(&profile->inputs.items[touch->input]))
            return true;
    return false;
}

void data_objects_make(const struct profile *profile, struct data_objects *data) {
    *data = (struct data_objects){profile, .sites = {profile}};
    vec_resize(&data->labels, profile->inputs.len);
    for (uint32_t i = 0; i < profile->inputs.len; i++)
        add_touches(data, i);
    data->heap_not_followed = data->heap_not_followed || has_short_unfollowed_program(data);
    allocation_sites_tell_apart(&data->sites);
    vec_for_each (object, &data->objects) {
        if (object->kind != HOLDER_HEAP)
            continue;
        AUTO_FREE char *site = allocation_site_name(&data->sites, object->site);
        AUTO_FREE char *name =
            string_format("%s%s%s", object->name, *object->name ? " at " : "", site);
        object->name = arena_string(&data->arena, name);
    }
}

void data_objects_free(struct data_objects *data) {
    vec_for_each (labels, &data->labels)
        data_labels_free(labels);
    vec_free(&data->labels);
    vec_free(&data->objects);
    vec_free(&data->touches);
    vec_free(&data->first_touch);
    allocation_sites_free(&data->sites);
    dict_free(&data->by_key);
    arena_free(&data->arena);
}
