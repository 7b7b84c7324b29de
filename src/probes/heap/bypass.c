#include "probes/heap/bypass.h"

#include "base/file.h"
#include "base/text.h"
#include "image/symbols.h"
#include "unwind/unwind.h"

enum {
    MOST_NOTES = 8,
    LONGEST_PATH = 4096,
};

/* One function of each allocator's own interface. */
static const struct {
    const char *symbol, *allocator;
} allocators[] = {
    {"mallocx", "jemalloc"},       {"je_malloc", "jemalloc"},
    {"je_mallocx", "jemalloc"},    {"_rjem_malloc", "jemalloc"},
    {"_rjem_mallocx", "jemalloc"}, {"tc_malloc", "tcmalloc"},
    {"mi_malloc", "mimalloc"},     {"mi_malloc_aligned", "mimalloc"},
    {"rpmalloc", "rpmalloc"},      {"sn_rust_alloc", "snmalloc"},
    {"dlmalloc", "dlmalloc"},      {"scalable_malloc", "TBB's allocator"},
};

static __attribute__((format(printf, 3, 4))) void note(struct heap_bypasses *bypasses,
                                                       const char *hint, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    size_t known = bypasses->told.strings.len;
    if (known < MOST_NOTES && intern(&bypasses->told, text) >= known)
        writer_note(bypasses->writer,
                    &(struct note){.code = HEAP_BYPASSED_CODE, .text = text, .hint = hint});
}

static void note_compiled_in(struct heap_bypasses *bypasses, const char *path) {
    note(bypasses, "build it with the system's allocator, or link its own dynamically",
         "%s has an allocator compiled in: the blocks from that are not seen, only its mappings",
         path_base(path));
}

static const char *allocator_of(const char *symbol) {
    for (size_t i = 0; i < ARRAY_LEN(allocators); i++)
        if (*symbol == *allocators[i].symbol && strcmp(symbol, allocators[i].symbol) == 0)
            return allocators[i].allocator;
    return NULL;
}

static bool is_program(const struct process *process, const struct tracked_module *module) {
    return process->program && strcmp(module->path, process->program) == 0;
}

/* A library that exports `malloc` is an allocator which we follow, or of which the library tells.
 */
static void examine_module(struct heap_bypasses *bypasses, const struct process *process,
                           const struct tracked_module *module) {
    const struct image *image = module->module.image;
    struct image_symbol symbol;
    if (image_find_export(image, "malloc", &symbol))
        return;
    for (size_t at = 0; image_next_import(image, &at, &symbol);)
        if (allocator_of(symbol.name))
            note(bypasses, "build it to call malloc",
                 "%s can call %s by its own names: the blocks that it gets so are not seen",
                 path_base(module->path), allocator_of(symbol.name));
    for (size_t at = 0; is_program(process, module) && image_next_symbol(image, &at, &symbol);)
        if (allocator_of(symbol.name) || strcmp(symbol.name, "malloc") == 0)
            note_compiled_in(bypasses, module->path);
}

void bypasses_examine(struct heap_bypasses *bypasses, const struct process *process) {
    vec_for_each (mapping, &process->space.mappings) {
        bool is_new = false;
        if (mapping->module->kind == MODULE_FILE && mapping->module->image)
            map_insert(&bypasses->examined, mapping->module->id, &is_new);
        if (is_new)
            examine_module(bypasses, process, tracked(mapping->module));
    }
}

void bypasses_note_malloc(struct heap_bypasses *bypasses, const struct process *process,
                          uint64_t address) {
    struct module *module = frame_at(&process->space, address).module;
    if (module && is_program(process, tracked(module)))
        note_compiled_in(bypasses, process->program);
    else
        note(bypasses, "add it at the end of LD_PRELOAD, not at the start",
             "%s comes before Scorch's library in LD_PRELOAD: the blocks from its malloc are not "
             "seen",
             module ? path_base(tracked(module)->path) : "an allocator");
}

void bypasses_note_binding(struct heap_bypasses *bypasses, struct span path) {
    note(bypasses, "load it with a plain dlopen",
         "%.*s is loaded with RTLD_DEEPBIND or dlmopen: what it allocates is not seen, and what it "
         "frees for others looks leaked",
         (int)(path.size < LONGEST_PATH ? path.size : LONGEST_PATH), (const char *)path.data);
}

void bypasses_free(struct heap_bypasses *bypasses) {
    map_free(&bypasses->examined);
    interner_free(&bypasses->told);
}
