#include "import/named_profile.h"

#include "base/text.h"
#include "import/spans.h"
#include "import/text/encoding.h"
#include "recording/format.h"
#include "recording/writer.h"
#include "symbols/names/demangle.h"

#define UNKNOWN "[unknown]"
#define WEIGHT_LIMIT (UINT64_C(1) << 62)

enum {
    LONGEST_NAME = 1 << 20,
    NAME_BYTES_LIMIT = 200 << 20, /* so that a module's names fit one chunk */
    PLACE_BYTES = 16,             /* what a place counts against that */
    KEY_BYTES_LIMIT = 1 << 30,
    NAMED_MODULE_LIMIT = 1 << 16,
    THREAD_LIMIT = 1 << 22,
    CALL_LIMIT = 1 << 25,
    ROW_LIMIT = 1 << 25,
};

void named_profile_open(struct named_profile *profile, int fd) {
    *profile = (struct named_profile){.writer = writer_new(fd, REMEMBERED_BY_IMPORT)};
}

void named_profile_close(struct named_profile *profile) {
    writer_free(profile->writer);
    vec_free(&profile->events);
    error_free(profile->error);
    interner_free(&profile->module_paths);
    interner_free(&profile->frame_keys);
    interner_free(&profile->thread_keys);
    interner_free(&profile->strings);
    vec_for_each (module, &profile->modules) {
        names_builder_finish(&module->builder);
        names_free(module->builder.names);
    }
    vec_free(&profile->modules);
    vec_free(&profile->frames);
    vec_free(&profile->threads);
    vec_free(&profile->processes);
    map_free(&profile->process_numbers);
    vec_free(&profile->samples);
    buffer_free(&profile->scratch);
}

/* False if this limit or an earlier one has been passed. */
static bool is_within(struct named_profile *profile, uint64_t count, uint64_t limit,
                      const char *things) {
    if (count > limit && !profile->error)
        profile->error =
            error_hint(error_new("it has more than %s %s", text_count(limit).text, things),
                       "a part of the profile, or for perf the perf.data itself");
    return !profile->error;
}

static struct span bounded(struct span text) {
    text.size = text.size ? strnlen((const char *)text.data,
                                    text.size < LONGEST_NAME ? text.size : LONGEST_NAME)
                          : 0;
    return text.size ? text : span_of("");
}

static uint32_t intern_span(struct interner *interner, struct span text) {
    text = bounded(text);
    return intern_n(interner, (const char *)text.data, text.size);
}

const char *named_profile_string(struct named_profile *profile, struct span text) {
    return interned(&profile->strings, intern_span(&profile->strings, text));
}

static struct named_module *module_of(struct named_profile *profile, struct span path,
                                      bool is_kernel) {
    /* As elsewhere, the kernel is one module, and its loaded modules are the owners of functions.
     */
    path = is_kernel ? span_of("[kernel]") : path.size ? path : span_of(UNKNOWN);
    uint32_t number = intern_span(&profile->module_paths, path);
    if (number < profile->modules.len)
        return &profile->modules.items[number];
    struct module_info info = {.kind = is_kernel ? MODULE_KERNEL : MODULE_UNKNOWN,
                               .path = interned(&profile->module_paths, number)};
    struct named_module module = {writer_module(profile->writer, &info), is_kernel};
    names_builder_start(&module.builder, names_new());
    module.builder.names->level = NAMES_SYMBOLS;
    vec_push(&profile->modules, module);
    is_within(profile, profile->modules.len, NAMED_MODULE_LIMIT, "modules");
    return vec_last(&profile->modules);
}

/* "xfs" for [xfs] or /lib/modules/.../xfs.ko.xz, and nothing for the kernel itself. */
static struct span kernel_owner(struct span path) {
    size_t slash = span_find_last(path, "/");
    struct span name = span_from(path, slash < path.size ? slash + 1 : 0);
    if (span_has(name, ".ko"))
        return span_to(name, span_find(name, ".ko"));
    bool is_module = !span_starts_with(name, "[kernel") && !span_is(name, UNKNOWN) &&
                     span_take_prefix(&name, "[") && span_take_suffix(&name, "]");
    return is_module ? name : (struct span){0};
}

static uint32_t module_string(struct named_profile *profile, struct named_module *module,
                              struct span text) {
    struct interner *strings = &module->builder.names->strings;
    size_t known = strings->strings.len;
    uint32_t number = intern_span(strings, text);
    if (number == known) {
        profile->name_bytes += text.size;
        profile->has_other_encoding |= !text_is_utf8(text);
    }
    return number;
}

static void add_place(struct named_profile *profile, struct named_module *module, uint32_t owner,
                      const struct named_place *place) {
    struct span given = bounded(place->function);
    AUTO_FREE char *plain = string_copy_n((const char *)given.data, given.size);
    AUTO(buffer_free) struct buffer name = {0};
    if (name_is_mangled(plain))
        name_add_demangled(&name, plain);
    else
        buffer_add_text(&name, *plain ? plain : module->is_kernel ? "[kernel]" : UNKNOWN);
    uint32_t file = module_string(profile, module, place->file);
    struct named_function function = {
        .name = module_string(profile, module, buffer_span(&name)),
        .file = module_string(profile, module, place->function_file),
        .line = place->function_line,
        .owner = owner,
        .tag = place->tag,
        .flags = *plain ? 0 : FUNCTION_UNNAMED,
    };
    names_builder_place(&module->builder, &function, file, place->line);
    if (place->line)
        module->builder.names->level = NAMES_LINES;
}

/* With its size before it, so that no two keys read alike. */
static void add_to_key(struct buffer *key, struct span text, uint64_t number) {
    text = bounded(text);
    buffer_add_uleb(key, text.size + 1);
    buffer_add(key, text.data, text.size);
    buffer_add_uleb(key, number + 1);
}

uint32_t named_profile_frame(struct named_profile *profile, struct span path, bool is_kernel,
                             const struct named_place *places, size_t count) {
    if (!is_within(profile, count, INLINE_DEPTH_LIMIT, "inlined calls in one frame"))
        return 0;
    struct buffer *key = &profile->scratch;
    key->len = 0;
    add_to_key(key, path, is_kernel);
    for (size_t i = 0; i < count && key->len <= NAME_BYTES_LIMIT; i++) {
        add_to_key(key, places[i].function, places[i].function_line);
        add_to_key(key, places[i].function_file, places[i].tag);
        add_to_key(key, places[i].file, places[i].line);
    }
    uint32_t number = intern_n(&profile->frame_keys, (const char *)key->items, key->len);
    if (number < profile->frames.len)
        return profile->frames.items[number];
    profile->key_bytes += key->len;
    if (!is_within(profile, profile->key_bytes, KEY_BYTES_LIMIT, "bytes of frames and threads"))
        return 0;
    struct named_module *module = module_of(profile, path, is_kernel);
    uint32_t owner = is_kernel ? module_string(profile, module, kernel_owner(path)) : 0;
    for (size_t i = 0; i < count; i++)
        add_place(profile, module, owner, &places[i]);
    uint64_t offset = module->builder.names->offsets.len + 1;
    names_builder_offset(&module->builder, offset);
    vec_push(&profile->frames, writer_frame(profile->writer, module->id, offset, 0, NULL));
    profile->name_bytes += count * PLACE_BYTES;
    is_within(profile, profile->name_bytes, NAME_BYTES_LIMIT, "bytes of names");
    return *vec_last(&profile->frames);
}

static void flush_if_full(struct named_profile *profile) {
    if (!profile->error && writer_is_full(profile->writer))
        profile->error = writer_flush(profile->writer);
}

uint32_t named_profile_stack(struct named_profile *profile, enum stack_end root,
                             const u32_vec *frames) {
    if (!is_within(profile, frames->len, STACK_DEPTH_LIMIT, "frames in one stack"))
        return root;
    uint32_t stack = root;
    if (!frames->len)
        stack = writer_stack(
            profile->writer, root,
            named_profile_frame(profile, (struct span){0}, false, &(struct named_place){0}, 1));
    for (size_t i = frames->len; i-- > 0;)
        stack = writer_stack(profile->writer, stack, frames->items[i]);
    is_within(profile, stack, CALL_LIMIT, "different calls");
    flush_if_full(profile);
    return stack;
}

/* Without a pid, threads of one name are taken for one process, as in perf's column "Command". */
static uint32_t process_of(struct named_profile *profile, struct named_thread thread) {
    struct span name = thread.process_name.size                  ? thread.process_name
                       : !thread.pid || thread.tid == thread.pid ? thread.name
                                                                 : (struct span){0};
    uint64_t key = map_pair(thread.pid, thread.pid ? 0 : intern_span(&profile->strings, name));
    bool added;
    struct map_entry *entry = map_insert(&profile->process_numbers, key, &added);
    if (added) {
        entry->value = profile->processes.len;
        vec_push(&profile->processes, (struct process_info){.pid = thread.pid});
    }
    if (name.size)
        profile->processes.items[entry->value].name = named_profile_string(profile, name);
    return (uint32_t)entry->value;
}

uint32_t named_profile_thread(struct named_profile *profile, struct named_thread thread) {
    if (profile->error)
        return 0;
    struct buffer *key = &profile->scratch;
    key->len = 0;
    add_to_key(key, thread.name, thread.tid);
    add_to_key(key, thread.process_name, thread.pid);
    uint32_t number = intern_n(&profile->thread_keys, (const char *)key->items, key->len);
    if (number < profile->threads.len)
        return number;
    profile->has_other_encoding |=
        !text_is_utf8(thread.name) && !text_is_cut_thread_name(thread.name);
    const char *name = named_profile_string(profile, thread.name);
    vec_push(&profile->threads, (struct thread_info){.process = process_of(profile, thread),
                                                     .tid = thread.tid,
                                                     .name = *name ? name : NO_THREAD_NAME});
    profile->key_bytes += key->len;
    is_within(profile, profile->key_bytes, KEY_BYTES_LIMIT, "bytes of frames and threads");
    is_within(profile, profile->threads.len, THREAD_LIMIT, "threads");
    return number;
}

void named_profile_sample(struct named_profile *profile, struct sample sample, uint32_t count) {
    uint64_t *total = &profile->total_weights[sample.event];
    *total += sample.weight <= WEIGHT_LIMIT ? sample.weight : WEIGHT_LIMIT + 1;
    if (is_within(profile, *total, WEIGHT_LIMIT, "as the sum of one event") &&
        is_within(profile, profile->samples.len + 1, ROW_LIMIT, "samples"))
        vec_push(&profile->samples, (struct counted_sample){sample, count});
}

void named_profile_note(struct named_profile *profile, const char *code, const char *hint,
                        const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    writer_note(profile->writer, &(struct note){code, text, hint});
}

/* The event that is shown by default is a recording's first. */
static uint8_t stored_event(size_t event, uint8_t main_event) {
    return (uint8_t)(event == main_event ? 0 : event + (event < main_event));
}

/* A process whose first thread has no sample is named only if its other threads agree. */
static void name_processes(struct named_profile *profile) {
    AUTO_FREE const char **agreed = memory_new(profile->processes.len + 1, sizeof *agreed);
    vec_for_each (thread, &profile->threads) {
        const char **name = &agreed[thread->process];
        *name = !*name || *name == thread->name ? thread->name : UNKNOWN;
    }
    for (size_t i = 0; i < profile->processes.len; i++)
        profile->processes.items[i].name = profile->processes.items[i].name ?: agreed[i];
}

static void write_definitions(struct named_profile *profile, const struct named_run *run) {
    struct writer *writer = profile->writer;
    writer_run(writer, &run->info);
    writer_event(writer, &profile->events.items[run->main_event]);
    for (size_t i = 0; i < profile->events.len; i++)
        if (i != run->main_event)
            writer_event(writer, &profile->events.items[i]);
    name_processes(profile);
    vec_for_each (process, &profile->processes) {
        writer_process(writer, process);
        flush_if_full(profile);
    }
    vec_for_each (thread, &profile->threads) {
        writer_thread(writer, thread);
        flush_if_full(profile);
    }
}

/* Gives the time from the first to the last. */
static uint64_t write_samples(struct named_profile *profile, uint8_t main_event) {
    uint64_t first = UINT64_MAX, last = 0;
    vec_for_each (row, &profile->samples) {
        if (profile->events.items[row->sample.event].flags & EVENT_NO_TIMES)
            continue;
        first = row->sample.time < first ? row->sample.time : first;
        last = row->sample.time > last ? row->sample.time : last;
    }
    vec_for_each (row, &profile->samples) {
        bool has_time = !(profile->events.items[row->sample.event].flags & EVENT_NO_TIMES);
        row->sample.time = has_time ? row->sample.time - first : 0;
        row->sample.event = stored_event(row->sample.event, main_event);
        writer_sample_sum(profile->writer, &row->sample, row->count);
        flush_if_full(profile);
    }
    return last > first ? last - first : 0;
}

/* The file does not say which build ran, so a tag would keep a function apart from itself in
 * another build. It stays only where it tells namesakes apart. */
static void drop_needless_tags(struct names *names) {
    AUTO_FREE uint32_t *first_tags = memory_new(names->strings.strings.len, sizeof *first_tags);
    AUTO_FREE bool *is_shared = memory_new(names->strings.strings.len, sizeof *is_shared);
    vec_for_each (function, &names->functions) {
        uint32_t *first = &first_tags[function->name];
        *first = *first ?: function->tag;
        is_shared[function->name] |= function->tag && function->tag != *first;
    }
    vec_for_each (function, &names->functions)
        function->tag = is_shared[function->name] ? function->tag : 0;
}

struct error *named_profile_finish(struct named_profile *profile, const struct named_run *run) {
    if (profile->error)
        return TAKE(profile->error);
    struct writer *writer = profile->writer;
    write_definitions(profile, run);
    uint64_t sampled_ns = write_samples(profile, run->main_event);
    struct usage usage = {.duration_ns = run->duration_ns ?: sampled_ns};
    vec_resize(&usage.events, profile->events.len);
    usage.events.items[0].lost_samples = run->lost_samples;
    writer_usage(writer, &usage);
    vec_free(&usage.events);
    if (profile->has_other_encoding)
        named_profile_note(profile, "not-utf-8", "",
                           "some names are not UTF-8, and their other bytes are spelled as \\xNN");
    if (!run->is_cut_short)
        writer_end(writer, &(struct run_end){END_TARGETS_GONE});
    vec_for_each (module, &profile->modules) {
        drop_needless_tags(module->builder.names);
        writer_names(writer, module->id, module->builder.names);
        flush_if_full(profile);
    }
    return profile->error ? TAKE(profile->error) : writer_flush(writer);
}
