#include "compat/oprofile/catalog.h"

#include "base/file.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/spelling.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

#define NO_FUNCTION UINT32_MAX

enum {
    PAGE = 4096
};

struct module_facts {
    uint32_t image, build;
    uint64_t lowest, highest, pid; /* of anonymous code */
};

struct maker {
    const struct sessions *sessions;
    const struct profile *profile;
    struct catalog *catalog;
    struct module_facts *modules;
    struct map symbols; /* by build and function, or by build and image for the unnamed */
    struct map offsets; /* gives each a number of 32 bits */
    struct map sites;   /* by symbol and that number */
};

static const char *kernel_image(const struct maker *maker, uint32_t input) {
    const char *kernel = maker->sessions->setups.items[input].kernel;
    return kernel ? kernel : KALLSYMS_IMAGE;
}

static void measure_anonymous_code(struct maker *maker) {
    const struct profile *profile = maker->profile;
    vec_for_each (frame, &profile->frames) {
        struct module_facts *facts = &maker->modules[frame->module];
        if (!facts->lowest || frame->offset < facts->lowest)
            facts->lowest = frame->offset;
        if (frame->offset > facts->highest)
            facts->highest = frame->offset;
    }
    AUTO_FREE bool *is_seen = memory_new(profile->stacks.len, sizeof *is_seen);
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t process = profile->threads.items[profile->samples.thread[i]].process;
        for (uint32_t stack = profile->samples.stack[i]; !stack_is_root(stack) && !is_seen[stack];
             stack = profile->stacks.items[stack].parent) {
            is_seen[stack] = true;
            maker->modules[profile_leaf(profile, stack)->module].pid =
                profile->processes.items[process].pid;
        }
    }
}

static char *image_of_module(const struct maker *maker, uint32_t number) {
    const struct profile_module *module = &maker->profile->modules.items[number];
    const struct module_facts *facts = &maker->modules[number];
    if (module->recorded->info.kind == MODULE_ANONYMOUS)
        return string_format("anon (tgid:%" PRIu64 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
                             facts->pid, facts->lowest / PAGE * PAGE,
                             (facts->highest / PAGE + 1) * PAGE);
    return string_copy(module->recorded->info.kind == MODULE_KERNEL
                           ? kernel_image(maker, module->input)
                           : module->recorded->info.path);
}

static void add_images(struct maker *maker) {
    const struct profile *profile = maker->profile;
    AUTO(dict_free) DICT(uint32_t) builds = {0};
    for (uint32_t i = 0; i < profile->modules.len; i++) {
        AUTO_FREE char *name = image_of_module(maker, i);
        uint32_t image = maker->modules[i].image = intern(&maker->catalog->images, name);
        const struct identity *identity = &profile->modules.items[i].recorded->info.identity;
        bool added;
        uint32_t *build = dict_insert(&builds, &added, KEY_NUMBERS(image),
                                      key_bytes(identity->bytes, identity->size));
        maker->modules[i].build = *build = added ? i : *build;
    }
}

/* A process without a program that never left the kernel is one of the kernel's own threads. */
static void add_programs(struct maker *maker) {
    const struct profile *profile = maker->profile;
    AUTO_FREE bool *has_user_code = memory_new(profile->processes.len, sizeof *has_user_code);
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t module = profile_leaf(profile, profile->samples.stack[i])->module;
        has_user_code[profile->threads.items[profile->samples.thread[i]].process] |=
            profile->modules.items[module].recorded->info.kind != MODULE_KERNEL;
    }
    for (size_t i = 0; i < profile->processes.len; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        const char *program = *process->program  ? process->program
                              : has_user_code[i] ? process->name
                                                 : kernel_image(maker, process->input);
        vec_push(&maker->catalog->program_of_process, intern(&maker->catalog->images, program));
    }
}

static uint64_t address_of(const struct recorded_module *module, uint64_t offset) {
    uint64_t address;
    bool is_in_file = module->info.kind == MODULE_FILE || module->info.kind == MODULE_VDSO;
    return is_in_file && segments_address(&module->info.segments, offset, &address) ? address
                                                                                    : offset;
}

/* A kernel module, such as [ext4], is the image /ext4. */
static uint32_t image_of_function(const struct maker *maker, const struct profile_frame *frame,
                                  const struct profile_function *function) {
    if (!function->kernel ||
        function->module_name == maker->profile->modules.items[frame->module].name)
        return maker->modules[frame->module].image;
    const char *name = profile_string(maker->profile, function->module_name);
    name += *name == '[';
    AUTO_FREE char *path = string_format("/%.*s", (int)strcspn(name, "]"), name);
    return intern(&maker->catalog->images, path);
}

static void widen_symbol(const struct maker *maker, struct op_symbol *symbol,
                         const struct profile_frame *frame) {
    const struct recorded_module *module = maker->profile->modules.items[frame->module].recorded;
    struct code_range extent = sessions_function_at(maker->sessions, module, frame->offset);
    uint64_t size = extent.end - extent.start;
    uint64_t address = address_of(module, size ? extent.start : frame->offset);
    if (address < symbol->address) {
        symbol->address = address;
        symbol->size = size;
    }
}

static uint32_t symbol_of(struct maker *maker, const struct profile_frame *frame) {
    const struct profile *profile = maker->profile;
    uint32_t number = profile_place(profile, frame, frame->place_count - 1)->function;
    const struct profile_function *function = &profile->functions.items[number];
    uint32_t build = maker->modules[frame->module].build;
    uint32_t image = image_of_function(maker, frame, function);
    bool added;
    struct map_entry *entry = map_insert(
        &maker->symbols, map_pair(build, function->unnamed ? NO_FUNCTION - image : number), &added);
    if (added) {
        entry->value = maker->catalog->symbols.len;
        vec_push(
            &maker->catalog->symbols,
            (struct op_symbol){
                .image = image,
                .module = build,
                .name = function->unnamed ? NO_SYMBOLS : profile_string(profile, function->name),
                .file = profile_string(profile, function->unnamed ? 0 : function->file),
                .line = function->unnamed ? 0 : function->line,
                .address = function->unnamed ? 0 : UINT64_MAX,
            });
    }
    widen_symbol(maker, &maker->catalog->symbols.items[entry->value], frame);
    return (uint32_t)entry->value;
}

static uint32_t site_of(struct maker *maker, const struct profile_frame *frame) {
    const struct profile *profile = maker->profile;
    struct catalog *catalog = maker->catalog;
    uint32_t symbol = symbol_of(maker, frame);
    struct map_entry *offset = map_insert(&maker->offsets, offset_key(frame->offset), NULL);
    offset->value = offset->value ?: maker->offsets.len;
    bool added;
    struct map_entry *entry =
        map_insert(&maker->sites, map_pair(symbol, (uint32_t)offset->value), &added);
    if (!added)
        return (uint32_t)entry->value;
    entry->value = catalog->sites.len;
    const struct place *place = profile_place(profile, frame, 0);
    vec_push(
        &catalog->sites,
        (struct site){symbol, place->line, profile_string(profile, place->file), frame->offset,
                      address_of(profile->modules.items[frame->module].recorded, frame->offset)});
    return (uint32_t)entry->value;
}

/* Whether `name` is `full` with its template arguments, but without its return type, its parameters
 * or both. */
static bool names_instance(const char *name, const char *full, const char *bare) {
    const char *found = strchr(name, '<') ? strstr(full, name) : NULL;
    AUTO_FREE char *own = found && (found == full || found[-1] == ' ') ? bare_name(name) : NULL;
    return own && strchr("(", found[strlen(name)]) && strcmp(own, bare) == 0;
}

static bool is_listed(const string_vec *names, const char *full, const char *shown) {
    AUTO_FREE char *bare = names->len ? bare_name(full) : NULL;
    vec_for_each (name, names)
        if (strcmp(*name, full) == 0 || strcmp(*name, shown) == 0 || strcmp(*name, bare) == 0 ||
            names_instance(*name, full, bare))
            return true;
    return false;
}

static void spell_and_choose(struct invocation *call, const struct sessions *sessions,
                             const struct reader_options *reader, struct catalog *catalog) {
    AUTO_VEC string_vec included = {0}, excluded = {0};
    lists_split(&reader->included, &catalog->arena, &included);
    lists_split(&reader->excluded, &catalog->arena, &excluded);
    AUTO(speller_free) struct speller speller = {sessions, reader->demangling, &catalog->arena};
    vec_for_each (symbol, &catalog->symbols) {
        const char *full = symbol->name;
        symbol->name = speller_spell(&speller, symbol->module, symbol->address, full);
        symbol->is_wanted = (!included.len || is_listed(&included, full, symbol->name)) &&
                            !is_listed(&excluded, full, symbol->name);
    }
    if (speller.failures)
        console_warn(&call->console, "--image-path with the builds that ran",
                     "%zu names stay demangled: the mangled ones are only in their binaries, which "
                     "are gone or have changed",
                     speller.failures);
}

void catalog_make(struct invocation *call, const struct sessions *sessions,
                  const struct reader_options *reader, struct catalog *catalog) {
    const struct profile *profile = sessions->profile;
    AUTO_FREE struct module_facts *modules = memory_new(profile->modules.len, sizeof *modules);
    struct maker maker = {sessions, profile, catalog, modules};
    measure_anonymous_code(&maker);
    add_images(&maker);
    add_programs(&maker);
    vec_for_each (frame, &profile->frames)
        vec_push(&catalog->site_of_frame, site_of(&maker, frame));
    map_free(&maker.symbols);
    map_free(&maker.offsets);
    map_free(&maker.sites);
    spell_and_choose(call, sessions, reader, catalog);
}

void catalog_free(struct catalog *catalog) {
    interner_free(&catalog->images);
    vec_free(&catalog->symbols);
    vec_free(&catalog->sites);
    vec_free(&catalog->site_of_frame);
    vec_free(&catalog->program_of_process);
    arena_free(&catalog->arena);
}
