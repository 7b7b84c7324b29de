#include "symbols/data/lock_names.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/data/argument_type.h"

enum {
    MOST_LIBRARY_FRAMES = 64, /* the kernel's too */
    SMALLEST_PTHREAD_LOCK = 16,
};

/* The lists are those of text_is_listed. */
static const char lock_libraries[] =
    "libc.so* libc-* libpthread* ld-musl* libstdc++* libc++* libstd-*";
/* What a static program has of those, and of Rust's standard library. */
static const char lock_functions[] =
    "*futex* *lock_contended* *read_contended* *write_contended* *pthread_* *lll_lock* syscall";
static const char futex_fields[] = "*futex* *inner.state*"; /* Rust's locks have no union */

struct namer {
    struct recording *recording;
    const struct resolve_options *options;
    struct debug_server *server;
    struct module_symbols **symbols; /* these two by module, once they are needed */
    struct data_names **names;
    struct map by_frame; /* the name that each call gives its lock, or NULL */
    struct arena arena;
};

static struct data_names *names_of(struct namer *namer, uint64_t module) {
    if (!namer->names[module]) {
        namer->symbols[module] = module_symbols_open(&namer->recording->modules.items[module],
                                                     namer->options, namer->server);
        namer->names[module] = data_names_open(namer->symbols[module]);
    }
    return namer->names[module];
}

/* "queue.mutex": the members that a library keeps to itself, such as __data.__lock, are left out.
 */
static char *name_with_field(const char *owner, const char *path) {
    static const char *const private_members[] = {".__", "._M", ".inner.futex", ".inner.state"};
    char *name = string_format("%s%s%s", owner, *path && *path != '[' ? "." : "", path);
    for (size_t i = 0; i < ARRAY_LEN(private_members); i++) {
        char *at = strstr(name + strlen(owner), private_members[i]);
        if (at)
            *at = '\0';
    }
    return name;
}

/* NULL if no variable holds the address. */
static char *name_of_global(struct data_names *names, uint64_t address) {
    struct data_variable variable;
    if (!data_names_variable(names, address, &variable))
        return NULL;
    unsigned long long offset = address - variable.address;
    struct data_type type;
    AUTO_VEC data_field_vec fields = {0};
    if (data_names_variable_type(names, &variable, &type))
        data_names_fields(names, &type, offset, 1, &fields);
    if (fields.len)
        return name_with_field(variable.name, fields.items[0].path);
    return offset ? string_format("%s+%llu", variable.name, offset) : string_copy(variable.name);
}

/* The callee may have been a wrapper that ended in a jump, so the member must look like a lock. A
 * type that is nothing but the lock says no more than an address, unless it names what it guards.
 */
static const char *name_of_argument(struct namer *namer, uint32_t module, uint64_t return_address) {
    struct data_touch touch;
    AUTO_VEC data_field_vec fields = {0};
    if (!argument_type_at(namer->symbols[module], namer->names[module], return_address,
                          &namer->arena, &touch))
        return NULL;
    data_names_fields(namer->names[module], &touch.type, touch.offset, 1, &fields);
    if (fields.len != 1 || fields.items->offset != touch.offset ||
        (fields.items->size < SMALLEST_PTHREAD_LOCK &&
         !text_is_listed(fields.items->path, futex_fields)))
        return NULL;
    const char *type =
        touch.type.name + (text_starts_with(touch.type.name, "struct ") ? strlen("struct ") : 0);
    AUTO_FREE char *name = name_with_field(type, fields.items->path);
    return strcmp(name, type) != 0 || strchr(type, '<')
               ? arena_string(&namer->recording->arena, name)
               : NULL;
}

/* By the first call from outside the libraries that implement locks. */
static const char *name_by_stack(struct namer *namer, uint32_t stack) {
    const struct recording *recording = namer->recording;
    for (size_t depth = 0; stack >= STACK_END_COUNT && depth < MOST_LIBRARY_FRAMES;
         depth++, stack = recording->stacks.items[stack].parent) {
        uint32_t number = recording->stacks.items[stack].frame;
        const struct recorded_frame *frame = &recording->frames.items[number];
        const struct module_info *module = &recording->modules.items[frame->module].info;
        if (module->kind == MODULE_KERNEL || module_is_of_waits(module) ||
            text_is_listed(path_base(module->path), lock_libraries))
            continue;
        uint64_t address;
        if (module->kind != MODULE_FILE || !names_of(namer, frame->module) ||
            !module_symbols_address(namer->symbols[frame->module], frame->offset, &address))
            return NULL;
        const char *function = module_symbols_name_at(namer->symbols[frame->module], address, NULL);
        if (function && text_is_listed(function, lock_functions))
            continue;
        bool is_new;
        struct map_entry *known = map_insert(&namer->by_frame, number, &is_new);
        if (is_new)
            known->pointer = (void *)name_of_argument(namer, frame->module, address + 1);
        return known->pointer;
    }
    return NULL;
}

static void name_by_waits(struct namer *namer) {
    struct recording *recording = namer->recording;
    AUTO(map_free) struct map tried = {0};
    for (size_t i = 0; recording->samples.labels && i < recording->samples.len; i++) {
        const struct label_info *label =
            recording_label(recording, recording->samples.labels[i], LABEL_KEY_LOCK);
        struct lock_info *lock = label ? &recording->locks.items[label->value] : NULL;
        bool is_new = false;
        if (lock && !*lock->variable && lock->address)
            map_insert(&tried, map_pair((uint32_t)label->value, recording->samples.stack[i]),
                       &is_new);
        if (is_new)
            lock->variable = name_by_stack(namer, recording->samples.stack[i]) ?: "";
    }
}

void name_locks(struct recording *recording, const struct resolve_options *options,
                struct debug_server *server) {
    if (!recording->locks.len)
        return;
    struct namer namer = {
        .recording = recording,
        .options = options,
        .server = server,
        .symbols = (struct module_symbols **)memory_new(recording->modules.len + 1, sizeof(void *)),
        .names = (struct data_names **)memory_new(recording->modules.len + 1, sizeof(void *)),
    };
    vec_for_each (lock, &recording->locks) {
        AUTO_FREE char *name = lock->module_address ? name_of_global(names_of(&namer, lock->module),
                                                                     lock->module_address)
                                                    : NULL;
        if (name)
            lock->variable = arena_string(&recording->arena, name);
    }
    name_by_waits(&namer);
    for (size_t i = 0; i < recording->modules.len; i++) {
        data_names_close(namer.names[i]);
        if (namer.symbols[i])
            module_symbols_close(namer.symbols[i]);
    }
    free((void *)namer.symbols);
    free((void *)namer.names);
    map_free(&namer.by_frame);
    arena_free(&namer.arena);
}
