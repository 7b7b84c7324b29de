#include "import/perf/kernel.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/find/perf_cache.h"
#include "track/kernel/kernel_symbols.h"

#include <inttypes.h>

#define KERNEL_MAPPING "[kernel.kallsyms]"

enum {
    KALLSYMS_SIZE_LIMIT = 256 << 20,
    MODULE_LIST_LIMIT = 1 << 20,
};

struct known_symbols {
    struct kallsyms table;
    uint64_t slide;        /* from the table's addresses to the recorded ones */
    struct buffer modules; /* the text of /proc/modules, if the table is of the recorded boot */
};

static void known_symbols_free(struct known_symbols *known) {
    kallsyms_free(&known->table);
    buffer_free(&known->modules);
}

/* From "/lib/modules/6.1/snd-hda.ko.xz" or "[snd_hda]", as the kernel spells it. */
static const char *module_name(struct arena *arena, const char *path) {
    const char *base = path_base(path);
    base += *base == '[';
    char *name = arena_copy(arena, base, strcspn(base, ".]"));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

void perf_kernel_map(struct perf_kernel *kernel, const struct map_event *event) {
    if (!text_starts_with(event->path, KERNEL_MAPPING)) {
        if (*event->path == '[' || strstr(event->path, ".ko")) {
            const char *name = module_name(&kernel->arena, event->path);
            vec_push(&kernel->modules,
                     (struct kernel_range){event->start, event->size, name, name});
        }
    } else if (!kernel->anchor) {
        kernel->anchor = arena_string(&kernel->arena, event->path + strlen(KERNEL_MAPPING));
        kernel->anchor_address = event->offset;
        kernel->build_id = event->build_id;
    }
}

void perf_kernel_add_code(struct perf_kernel *kernel, const struct kernel_code_event *event) {
    if (!event->is_dropped)
        vec_push(&kernel->generated,
                 (struct kernel_range){event->address, event->size,
                                       arena_string(&kernel->arena, event->name),
                                       event->is_bpf ? "bpf" : "__builtin__"});
}

static int by_start(const void *a, const void *b) {
    return COMPARE(((const struct kernel_range *)a)->start,
                   ((const struct kernel_range *)b)->start);
}

static void mark_overlaps(kernel_range_vec *ranges) {
    struct kernel_range *widest = NULL;
    vec_for_each (range, ranges) {
        if (widest && range->start - widest->start < widest->size &&
            (widest->is_ambiguous || strcmp(range->name, widest->name) != 0))
            widest->is_ambiguous = range->is_ambiguous = true;
        if (!widest || range->start + range->size >= widest->start + widest->size)
            widest = range;
    }
}

static const struct kernel_range *range_at(const kernel_range_vec *ranges, uint64_t address) {
    size_t after = vec_upper_bound(ranges, start, address);
    const struct kernel_range *range = after ? &ranges->items[after - 1] : NULL;
    return range && address - range->start < range->size ? range : NULL;
}

/* A table keeps one name for each address, so this reads the text. The symbol is near its start. */
static uint64_t address_in(const char *path, const char *name) {
    AUTO_CLOSE int fd = file_open_regular(path);
    FILE *text = fd < 0 ? NULL : fdopen(fd, "r");
    if (!text)
        return 0;
    file_take(&fd);
    uint64_t found = 0;
    for (char line[1024], *at; fgets(line, sizeof line, text);) {
        uint64_t address = strtoull(line, &at, 16);
        at[strcspn(at, "\n")] = '\0';
        if (strlen(at) > 3 && strcmp(at + 3, name) == 0) {
            found = address;
            break;
        }
    }
    fclose(text);
    return found;
}

static bool load_cached(const struct perf_kernel *kernel, const char *folder,
                        const struct identity *id, struct known_symbols *known) {
    AUTO_FREE char *path = perf_cache_path(folder, id, "kallsyms");
    uint64_t anchor = path ? address_in(path, kernel->anchor) : 0;
    AUTO(buffer_free) struct buffer text = {0};
    if (!anchor || !file_read(path, KALLSYMS_SIZE_LIMIT, &text))
        return false;
    kallsyms_add_text(&known->table, buffer_span(&text));
    kallsyms_finish(&known->table);
    known->slide = kernel->anchor_address - anchor;
    return true;
}

/* NULL, or why there are no symbols. */
static const char *load_symbols(const struct perf_kernel *kernel, const struct perf_scene *scene,
                                const struct identity *id, struct known_symbols *known) {
    if (!kernel->anchor || !kernel->anchor_address)
        return "perf was not allowed to see where the kernel is";
    struct identity running = kernel_build_id();
    bool is_this_boot = scene_is_this_boot(scene);
    bool may_be_running = id->size ? perf_build_id_matches(id, &running) : is_this_boot;
    uint64_t anchor = may_be_running ? address_in("/proc/kallsyms", kernel->anchor) : 0;
    if (anchor && (id->size || anchor == kernel->anchor_address)) {
        kallsyms_load(&known->table);
        known->slide = kernel->anchor_address - anchor;
        if (is_this_boot && !known->slide)
            file_read("/proc/modules", MODULE_LIST_LIMIT, &known->modules);
        return NULL;
    }
    vec_for_each (folder, &scene->options->symbol_folders)
        if (load_cached(kernel, *folder, id, known))
            return NULL;
    return load_cached(kernel, NULL, id, known) ? NULL
           : may_be_running && !anchor ? "/proc/kallsyms hides their addresses from this user"
           : id->size
               ? "another kernel was recorded, and perf's cache here does not have its symbols"
               : "perf recorded no build ID for the kernel, and it is not provably this one";
}

/* A line of /proc/modules is "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". */
static bool is_still_loaded(struct known_symbols *known, const struct kernel_range *module) {
    AUTO_FREE char *address = string_format(" 0x%" PRIx64, module->start);
    const char *text = buffer_string(&known->modules), *line = strstr(text, address);
    while (line && line > text && line[-1] != '\n')
        line--;
    return line && text_starts_with(line, module->name) && line[strlen(module->name)] == ' ';
}

/* A function that is only known to be in a module is named after that, with a size of 1. */
static struct kernel_symbol symbol_at(const struct perf_kernel *kernel, struct known_symbols *known,
                                      uint64_t address) {
    const struct kernel_range *code = range_at(&kernel->generated, address);
    if (code && !code->is_ambiguous)
        return (struct kernel_symbol){code->start, code->size, code->name, code->owner};
    const struct kernel_range *module = range_at(&kernel->modules, address);
    struct kernel_symbol symbol;
    if (kallsyms_find(&known->table, address - known->slide, &symbol) &&
        (!*symbol.owner ||
         (module && strcmp(symbol.owner, module->name) == 0 && is_still_loaded(known, module)))) {
        symbol.address += known->slide;
        return symbol;
    }
    return (struct kernel_symbol){address, 1, NULL, module ? module->owner : NULL};
}

static void write_why_nameless(struct writer *writer, const char *cause,
                               const struct identity *id) {
    AUTO_FREE char *text = string_format("kernel functions have no names: %s", cause);
    writer_note(writer, &(struct note){"kernel-names-hidden", text,
                                       id->size ? "read it as root where it was recorded, or bring "
                                                  "perf's cache here with perf archive"
                                                : "read it as root where it was recorded"});
}

void perf_kernel_write_names(struct perf_kernel *kernel, const struct perf_scene *scene,
                             const struct file_origin *origin, struct writer *writer) {
    if (!origin->kernel_frames.len)
        return;
    AUTO(known_symbols_free) struct known_symbols known = {0};
    const char *cause = load_symbols(kernel, scene, &origin->origin.kernel_id, &known);
    if (cause)
        write_why_nameless(writer, cause, &origin->origin.kernel_id);
    vec_sort(&kernel->modules, by_start);
    vec_sort(&kernel->generated, by_start);
    mark_overlaps(&kernel->generated);
    uint32_t module = origin->kernel_frames.items[0].module;
    /* It names nothing, but lets resolving place a vmlinux. */
    if (kernel->anchor_address)
        writer_symbol(writer,
                      &(struct symbol_info){module, kernel->anchor_address, 0, kernel->anchor, ""});
    AUTO(map_free) struct map written = {0};
    bool lacks_modules = false;
    vec_for_each (frame, &origin->kernel_frames) {
        struct kernel_symbol symbol = symbol_at(kernel, &known, frame->address);
        if (!symbol.owner || symbol.address == MAP_NO_KEY || map_find(&written, symbol.address))
            continue;
        map_insert(&written, symbol.address, NULL);
        AUTO_FREE char *stand_in = symbol.name ? NULL : string_format("[%s]", symbol.owner);
        lacks_modules |= !symbol.name;
        writer_symbol(writer, &(struct symbol_info){module, symbol.address, symbol.size,
                                                    symbol.name ?: stand_in, symbol.owner});
    }
    if (lacks_modules && !cause)
        writer_note(writer, &(struct note){"kernel-names-hidden",
                                           "kernel modules that are no longer loaded at the same "
                                           "place have their own name for all their functions",
                                           ""});
}

void perf_kernel_free(struct perf_kernel *kernel) {
    vec_free(&kernel->modules);
    vec_free(&kernel->generated);
    arena_free(&kernel->arena);
}
