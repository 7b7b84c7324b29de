#include "profile/functions.h"

#include "base/file.h"

#include <inttypes.h>

enum {
    NAMESAKES_TRIED = 128, /* for a function that may be the counterpart of one of them */
    FOLDER_LIMIT = 8,      /* in a qualifier */
};

static struct profile_function *function_at(const struct profile *profile, uint32_t number) {
    return &profile->functions.items[number];
}

static const struct module_info *module_at(const struct profile *profile, uint32_t number) {
    return &profile->modules.items[number].recorded->info;
}

static bool same_build(const struct profile *profile, uint32_t a, uint32_t b) {
    const struct identity *one = &module_at(profile, a)->identity;
    const struct identity *other = &module_at(profile, b)->identity;
    return a == b || (one->size == other->size && memcmp(one->bytes, other->bytes, one->size) == 0);
}

static bool are_namesakes(const struct profile *profile, const struct profile_function *a,
                          const struct profile_function *b) {
    return a->plain_name == b->plain_name && a->other_names == b->other_names &&
           a->module_name == b->module_name && a->kernel == b->kernel &&
           /* MODULE+0xSTART means the same only within one build. */
           (!a->unnamed || same_build(profile, a->module, b->module));
}

/* Of two namesakes. */
static bool are_same(const struct profile_function *a, const struct profile_function *b) {
    return a->tag == b->tag && a->unit == b->unit &&
           (a->tag || (a->file_name == b->file_name && !a->last_line && !b->last_line));
}

static uint64_t name_hash(const struct profile *profile, const struct profile_function *function) {
    uint64_t hash =
        hash_u64(map_pair(function->plain_name, function->module_name)) + function->other_names;
    /* The same unnamed function may occur in each of very many builds. */
    const struct identity *build = &module_at(profile, function->module)->identity;
    return function->unnamed ? hash_bytes(build->bytes, build->size, hash) : hash_u64(hash);
}

static bool lines_overlap(const struct profile_function *function, uint32_t line,
                          uint32_t last_line) {
    return function->last_line && last_line && function->line <= last_line &&
           line <= function->last_line;
}

/* Among the namesakes from `first` on, the one that `function` is although their tags differ: by
 * its lines, or as the only one of its file in another build. NULL if there is none. */
static struct profile_function *counterpart(const struct profile *profile, uint32_t first,
                                            const struct profile_function *function) {
    struct profile_function *only = NULL;
    size_t candidates = 0, tried = 0;
    bool has_its_path = false; /* those of the same path count before those of the same name */
    for (uint32_t next = 1 + first; next && tried++ < NAMESAKES_TRIED;) {
        struct profile_function *known = function_at(profile, next - 1);
        next = known->next_namesake;
        bool both_tagged = known->tag && function->tag;
        if (known->file_name != function->file_name ||
            (both_tagged && known->unit != function->unit))
            continue;
        if (known->file == function->file &&
            lines_overlap(known, function->line, function->last_line))
            return known;
        if (function->tag && known->latest_tag == function->tag &&
            same_build(profile, known->latest_module, function->module))
            return known;
        if (!has_its_path && known->file == function->file) {
            has_its_path = true;
            candidates = 0;
        }
        if (has_its_path && known->file != function->file)
            continue;
        only = known;
        candidates++;
    }
    if (candidates != 1)
        return NULL;
    /* A recording of Scorch 0.1.0 has neither tags nor extents. */
    if ((!only->tag && !only->last_line) || (!function->tag && !function->last_line))
        return only->latest_tag && function->tag ? NULL : only;
    return same_build(profile, only->module, function->module) ||
                   same_build(profile, only->latest_module, function->module)
               ? NULL
               : only;
}

char *other_names_next(const char **rest) {
    size_t length = strcspn(*rest, "\n");
    char *name = **rest ? string_copy_n(*rest, length) : NULL;
    *rest += length + ((*rest)[length] != '\0');
    return name;
}

void profile_add_unqualified_name(const struct profile *profile, const char *name,
                                  const struct profile_function *function, struct buffer *out) {
    buffer_add_text(out, name);
    const char *rest = profile_string(profile, function->other_names);
    AUTO_FREE char *other = other_names_next(&rest);
    size_t more = 0;
    for (; (rest = strchr(rest, '\n')); rest++)
        more++;
    if (other && more)
        buffer_printf(out, " [or %s and %zu more]", other, more);
    else if (other)
        buffer_printf(out, " [or %s]", other);
}

static void set_name(struct profile *profile, struct profile_function *function) {
    function->name = function->plain_name;
    if (!function->qualifier && !function->other_names)
        return;
    AUTO(buffer_free) struct buffer name = {0};
    profile_add_unqualified_name(profile, profile_string(profile, function->plain_name), function,
                                 &name);
    /* The name of a runtime's function is promised to be that of its source. Where namesakes need
     * telling apart, text adds the qualifier. */
    if (function->qualifier && module_at(profile, function->module)->kind != MODULE_INTERPRETED)
        buffer_printf(&name, " [%s]", profile_string(profile, function->qualifier));
    function->name = intern(&profile->strings, buffer_string(&name));
}

/* Its counterpart stands for `function` from now on. */
static uint32_t absorb(struct profile *profile, struct profile_function *known,
                       const struct profile_function *function) {
    known->latest_module = function->module;
    known->latest_tag = function->tag;
    if (known->last_line && function->last_line) {
        known->line = function->line < known->line ? function->line : known->line;
        if (function->last_line > known->last_line)
            known->last_line = function->last_line;
    }
    return (uint32_t)(known - profile->functions.items);
}

static uint32_t add_function(struct profile *profile, struct profile_function function) {
    function.latest_module = function.module;
    function.latest_tag = function.tag;
    set_name(profile, &function);
    vec_push(&profile->functions, function);
    return (uint32_t)profile->functions.len - 1;
}

uint32_t profile_intern_function(struct profile *profile, struct profile_function function) {
    bool is_first;
    struct map_entry *entry =
        map_insert_hashed(&profile->first_namesakes, name_hash(profile, &function), &is_first,
                          number, are_namesakes(profile, function_at(profile, number), &function));
    if (is_first)
        return (uint32_t)(entry->value = add_function(profile, function));
    uint32_t first = (uint32_t)entry->value;
    if (are_same(function_at(profile, first), &function))
        return first;
    struct span own_key =
        KEY_NUMBERS(first, function.tag, function.unit, function.tag ? 0 : function.file_name);
    const uint32_t *listed = dict_find(&profile->function_numbers, own_key);
    if (listed && are_same(function_at(profile, *listed), &function))
        return *listed;
    struct profile_function *known = counterpart(profile, first, &function);
    if (known)
        return absorb(profile, known, &function);
    function.first_namesake = 1 + first;
    function.next_namesake = function_at(profile, first)->next_namesake;
    uint32_t number = add_function(profile, function);
    function_at(profile, first)->next_namesake = 1 + number;
    if (!function.last_line)
        *dict_insert(&profile->function_numbers, NULL, own_key) = number;
    return number;
}

const char *profile_function_source(const struct profile *profile,
                                    const struct profile_function *function) {
    return path_base(profile_string(profile, function->file ? function->file : function->unit));
}

/* From the form that is easiest to read to one that always tells. */
enum qualifier_form {
    FORM_FILE,
    FORM_LINE,
    FORM_FOLDERS, /* with one folder, and the next forms with ever more */
    FORM_ADDRESS = FORM_FOLDERS + FOLDER_LIMIT,
    FORM_NUMBER,
};

static const char *last_folders(const char *path, unsigned count) {
    const char *at = path_base(path);
    for (; count && at > path; count--)
        for (at--; at > path && at[-1] != '/';)
            at--;
    return at;
}

/* For the caller to free. NULL if the function has no such form. */
static char *qualifier_in(const struct profile *profile, const struct profile_function *function,
                          unsigned form, size_t index) {
    const char *source = profile_function_source(profile, function);
    const struct module_info *module = module_at(profile, function->module);
    uint64_t address;
    if (form == FORM_FILE)
        return string_copy(source);
    if (form == FORM_NUMBER)
        return string_format("#%zu", index + 1);
    if (form == FORM_ADDRESS)
        return function->start && segments_address(&module->segments, function->start, &address)
                   ? string_format("%s%s0x%" PRIx64, source, *source ? " " : "", address)
                   : NULL;
    if (!function->file || !function->line)
        return NULL;
    const char *path = profile_string(profile, function->file);
    return string_format("%s:%" PRIu32, last_folders(path, form - FORM_LINE), function->line);
}

/* Gives that form to each of the `open` functions that it tells from all of `all`, and leaves the
 * others in `open`. */
static void qualify_by(struct profile *profile, const u32_vec *all, unsigned form, bool *open) {
    AUTO(interner_free) struct interner texts = {0};
    AUTO_FREE uint32_t *text_of = memory_new(all->len, sizeof *text_of); /* 1 + its number, or 0 */
    AUTO_FREE uint32_t *uses = memory_new(all->len + 1, sizeof *uses);
    for (size_t i = 0; i < all->len; i++) {
        AUTO_FREE char *text = qualifier_in(profile, function_at(profile, all->items[i]), form, i);
        text_of[i] = text ? 1 + intern(&texts, text) : 0;
        uses[text_of[i]]++;
    }
    for (size_t i = 0; i < all->len; i++) {
        if (!open[i] || !text_of[i] || uses[text_of[i]] > 1)
            continue;
        struct profile_function *function = function_at(profile, all->items[i]);
        function->qualifier = intern(&profile->strings, interned(&texts, text_of[i] - 1));
        set_name(profile, function);
        open[i] = false;
    }
}

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void qualify_namesakes(struct profile *profile, uint32_t first) {
    AUTO_VEC u32_vec all = {0};
    for (uint32_t next = 1 + first; next; next = function_at(profile, next - 1)->next_namesake)
        vec_push(&all, next - 1);
    vec_sort(&all, ascending);
    AUTO_FREE bool *open = memory_new(all.len, sizeof *open);
    memset(open, true, all.len);
    for (unsigned form = FORM_FILE; form <= FORM_NUMBER && memchr(open, true, all.len); form++)
        qualify_by(profile, &all, form, open);
}

void profile_qualify_functions(struct profile *profile, uint32_t first) {
    AUTO(map_free) struct map done = {0};
    for (uint32_t number = first; number < profile->functions.len; number++) {
        uint32_t head = function_at(profile, number)->first_namesake;
        bool is_new = false;
        if (head)
            map_insert(&done, head, &is_new);
        if (is_new)
            qualify_namesakes(profile, head - 1);
    }
}

bool profile_function_is(const struct profile *profile, const struct profile_function *function,
                         const struct names *names, const struct named_function *named) {
    if (strcmp(interned(&names->strings, named->name),
               profile_string(profile, function->plain_name)) != 0)
        return false;
    if (function->last_line && named->last_line)
        return strcmp(path_base(interned(&names->strings, named->file)),
                      profile_string(profile, function->file_name)) == 0 &&
               (!function->qualifier || lines_overlap(function, named->line, named->last_line));
    return !function->qualifier || !function->tag || named->tag == function->tag ||
           named->tag == function->latest_tag;
}

const char *profile_function_aside(const struct profile *profile,
                                   const struct profile_function *function) {
    bool is_interpreted = module_at(profile, function->module)->kind == MODULE_INTERPRETED;
    return is_interpreted ? profile_string(profile, function->qualifier) : "";
}
