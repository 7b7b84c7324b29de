#include "analysis/diff/match.h"

#include "profile/functions.h"
#include "symbols/names/bare_name.h"

enum {
    ALIKE_ONE_IN = 3 /* of the names in the smaller of two modules */
};

/* Numbers in the diff's strings. */
struct candidate {
    enum diff_side side;
    uint32_t function;
    uint32_t name, module, file;
    uint32_t own_module; /* `module` becomes the new name of one that was renamed */
    bool unnamed;
    uint32_t tag; /* 0 where only its name and file count */
    uint32_t row; /* NO_ROW until it has one */
    const struct profile_function *described;
    const char *path;
};

struct matcher {
    struct diff *diff;
    VEC(struct candidate) candidates;
    struct map module_sides; /* a bit for each side that has a module of this name */
    struct map renamed;      /* the old name of a module, to its new one */
};

static const struct profile *profile_of(const struct matcher *matcher, enum diff_side side) {
    return matcher->diff->selections[side]->profile;
}

/* A lock that is known only by its address has another in each run. */
static char *without_address(const char *name) {
    const char *address = strstr(name, " 0x");
    if (!address)
        return string_copy(name);
    return string_format("%.*s%s", (int)(address - name), name,
                         address + 1 + strspn(address + 1, "0123456789abcdefx"));
}

static void add_candidates(struct matcher *matcher, enum diff_side side, const flat_vec *rows) {
    const struct profile *profile = profile_of(matcher, side);
    struct interner *strings = &matcher->diff->strings;
    vec_for_each (row, rows) {
        const struct profile_function *function = &profile->functions.items[row->key];
        const char *plain = profile_string(profile, function->plain_name);
        bool is_synthetic =
            profile->modules.items[function->module].recorded->info.kind == MODULE_SYNTHETIC;
        AUTO_FREE char *name = is_synthetic ? without_address(plain) : stable_name(plain);
        /* Lambdas are numbered anew in each build, so those of one function are compared as one. */
        bool is_stable = strcmp(name, plain) == 0 && !function->unnamed;
        uint32_t module = intern(strings, profile_string(profile, function->module_name));
        map_insert(&matcher->module_sides, module, NULL)->value |= 1U << side;
        vec_push(&matcher->candidates,
                 (struct candidate){
                     .side = side,
                     .function = row->key,
                     .name = intern(strings, name),
                     .module = module,
                     .own_module = module,
                     .file = intern(strings, profile_function_source(profile, function)),
                     .unnamed = function->unnamed,
                     .tag = !is_stable            ? 0
                            : function->last_line ? function->line << 1
                                                  : function->tag,
                     .row = NO_ROW,
                     .described = function,
                     .path = profile_string(profile, function->file),
                 });
    }
}

static bool is_on_one_side(const struct matcher *matcher, const struct candidate *candidate) {
    return map_find(&matcher->module_sides, candidate->module)->value == 1U << candidate->side;
}

static const struct identity *identity_of(const struct matcher *matcher,
                                          const struct candidate *candidate) {
    const struct profile *profile = profile_of(matcher, candidate->side);
    uint32_t module = profile->functions.items[candidate->function].module;
    return &profile->modules.items[module].recorded->info.identity;
}

/* Counts, for each pair of an old and a new module that the other side lacks, the names that they
 * share: two points for each, and one if both have unnamed code. */
static struct map count_shared_names(const struct matcher *matcher) {
    AUTO(map_free) struct map new_module_by_name = {0};
    struct map shared = {0};
    vec_for_each (candidate, &matcher->candidates) {
        if (candidate->side != NEW || !is_on_one_side(matcher, candidate))
            continue;
        bool added = false;
        struct map_entry *entry =
            map_insert(&new_module_by_name, candidate->unnamed ? 0 : candidate->name, &added);
        entry->value = added ? candidate->module : entry->value;
    }
    vec_for_each (candidate, &matcher->candidates) {
        if (candidate->side != OLD || !is_on_one_side(matcher, candidate))
            continue;
        const struct map_entry *found =
            map_find(&new_module_by_name, candidate->unnamed ? 0 : candidate->name);
        if (!found)
            continue;
        struct map_entry *pair =
            map_insert(&shared, map_pair(candidate->module, (uint32_t)found->value), NULL);
        pair->value = candidate->unnamed ? pair->value | 1 : pair->value + 2;
    }
    return shared;
}

static int most_shared_first(const void *a, const void *b) {
    const struct map_entry *left = a, *right = b;
    int order = COMPARE(right->value, left->value);
    return order ? order : COMPARE(left->key, right->key);
}

/* Any two programs share a `main`; two builds of one share more. */
static bool are_alike(const struct matcher *matcher, uint32_t old, uint32_t new, uint64_t score) {
    uint64_t old_names = 0, new_names = 0;
    vec_for_each (candidate, &matcher->candidates) {
        old_names += candidate->module == old && !candidate->unnamed;
        new_names += candidate->module == new && !candidate->unnamed;
    }
    uint64_t fewer = old_names < new_names ? old_names : new_names;
    return score / 2 * ALIKE_ONE_IN >= fewer;
}

static void pair_renamed_modules(struct matcher *matcher) {
    AUTO(map_free) struct map shared = count_shared_names(matcher);
    AUTO(map_free) struct map taken = {0};
    AUTO_VEC VEC(struct map_entry) pairs = {0};
    for (const struct map_entry *pair = NULL; (pair = map_next(&shared, pair));)
        vec_push(&pairs, *pair);
    vec_sort(&pairs, most_shared_first);
    vec_for_each (pair, &pairs) {
        uint32_t old = (uint32_t)(pair->key >> 32), new = (uint32_t)pair->key;
        if (map_find(&matcher->renamed, old) || map_find(&taken, new) ||
            !are_alike(matcher, old, new, pair->value))
            continue;
        map_insert(&matcher->renamed, old, NULL)->value = new;
        map_insert(&taken, new, NULL);
    }
    vec_for_each (candidate, &matcher->candidates) {
        const struct map_entry *renamed = map_find(&matcher->renamed, candidate->module);
        if (renamed)
            candidate->module = (uint32_t)renamed->value;
    }
}

/* Whether a word of the command is a path to a file of that name. */
static bool names_file(const char *command, const char *file) {
    for (const char *at = command; *file && (at = strstr(at, file)); at++)
        if ((at == command || strchr(" /'", at[-1])) && strchr(" '", at[strlen(file)]))
            return true;
    return false;
}

/* The source file that a side's command names and the other side lacks, or 0. */
static uint32_t script_of(const struct matcher *matcher, const struct map *file_sides,
                          enum diff_side side) {
    const char *command = profile_of(matcher, side)->inputs.items[0].recording->run.target;
    for (const struct map_entry *file = NULL; (file = map_next(file_sides, file));)
        if (file->value == 1U << side &&
            names_file(command, interned(&matcher->diff->strings, (uint32_t)file->key)))
            return (uint32_t)file->key;
    return 0;
}

/* Two versions of a script have two names, and its top level has a namesake in every other file. */
static void pair_renamed_scripts(struct matcher *matcher) {
    AUTO(map_free) struct map file_sides = {0};
    vec_for_each (candidate, &matcher->candidates)
        map_insert(&file_sides, candidate->file, NULL)->value |= 1U << candidate->side;
    uint32_t old = script_of(matcher, &file_sides, OLD), new = script_of(matcher, &file_sides, NEW);
    vec_for_each (candidate, &matcher->candidates)
        if (old && new && candidate->file == old)
            candidate->file = new;
}

/* The modules all of whose unnamed code, on both sides, is of one build. */
static struct map find_unchanged_modules(const struct matcher *matcher) {
    struct map unchanged = {0};
    vec_for_each (candidate, &matcher->candidates) {
        bool added = false;
        struct map_entry *entry = map_insert(&unchanged, candidate->module, &added);
        const struct identity *identity = identity_of(matcher, candidate);
        if (added)
            entry->pointer = (void *)identity;
        if (entry->pointer && !identity_same_code(entry->pointer, identity))
            entry->pointer = NULL;
    }
    return unchanged;
}

/* A function without a name is known by its address, which means nothing in another build. There,
 * all unnamed code of a module becomes one row. */
static void name_unnamed_code(struct matcher *matcher) {
    struct diff *diff = matcher->diff;
    AUTO(map_free) struct map unchanged = find_unchanged_modules(matcher);
    bool is_pooled = false;
    vec_for_each (candidate, &matcher->candidates) {
        if (!candidate->unnamed)
            continue;
        const char *module = interned(&diff->strings, candidate->module);
        const char *address = strrchr(interned(&diff->strings, candidate->name), '+');
        bool is_comparable = address && map_pointer(&unchanged, candidate->module);
        AUTO_FREE char *name = is_comparable ? string_format("%s%s", module, address)
                                             : string_format("[unnamed code in %s]", module);
        candidate->name = intern(&diff->strings, name);
        if (!is_comparable && !is_pooled &&
            identity_of(matcher, candidate)->kind != IDENTITY_NONE) {
            is_pooled = true;
            caveats_add(&diff->caveats, "unnamed-pooled", "record builds that keep their symbols",
                        "%s differs between the runs and has functions without names; they cannot "
                        "be matched, and are compared as a whole",
                        module);
        }
    }
}

static int by_name(const struct candidate *left, const struct candidate *right) {
    return left->module != right->module ? COMPARE(left->module, right->module)
                                         : COMPARE(left->name, right->name);
}

static int by_tag(const void *a, const void *b) {
    const struct candidate *left = a, *right = b;
    int order = by_name(left, right);
    order = order ? order : COMPARE(left->file, right->file);
    return order ? order : COMPARE(left->tag, right->tag);
}

/* Within a file: the old ones first, and each side in the order of the source. */
static int by_position(const void *a, const void *b) {
    const struct candidate *left = a, *right = b;
    int order = COMPARE(left->side, right->side);
    order = order ? order : strcmp(left->path, right->path);
    order = order ? order : COMPARE(left->described->line, right->described->line);
    return order ? order : COMPARE(left->described->start, right->described->start);
}

/* Candidates that lie next to each other. */
struct run {
    struct candidate *items;
    size_t len;
};

enum sameness {
    SAME_NAME,
    SAME_FILE,
    SAME_TAG,
};

/* Takes from `rest` those that are the same as its first. */
static struct run take_run(struct run *rest, enum sameness sameness) {
    struct run run = {rest->items, 0};
    for (const struct candidate *next = run.items;
         run.len < rest->len && !by_name(run.items, next) &&
         (sameness < SAME_FILE || next->file == run.items->file) &&
         (sameness < SAME_TAG || next->tag == run.items->tag);
         next++)
        run.len++;
    *rest = (struct run){rest->items + run.len, rest->len - run.len};
    return run;
}

static size_t count_open(struct run run, enum diff_side side) {
    size_t count = 0;
    vec_for_each (candidate, &run)
        count += candidate->side == side && candidate->row == NO_ROW;
    return count;
}

static uint32_t add_row(struct matcher *matcher) {
    vec_push(&matcher->diff->rows, (struct diff_row){0});
    return (uint32_t)matcher->diff->rows.len - 1;
}

static void share_row(struct matcher *matcher, struct run run) {
    uint32_t row = NO_ROW;
    vec_for_each (candidate, &run)
        if (candidate->row == NO_ROW)
            candidate->row = row = row == NO_ROW ? add_row(matcher) : row;
}

/* An edit moves lines and addresses, and so changes tags, but keeps the order. If the sides have
 * different numbers of functions left, nothing tells which is which, and they share a row. */
static void pair_in_order(struct matcher *matcher, struct run file) {
    size_t old_count = count_open(file, OLD), new_count = count_open(file, NEW);
    if (old_count != new_count && old_count && new_count)
        share_row(matcher, file);
    if (old_count != new_count)
        return;
    vec_sort(&file, by_position);
    uint32_t next[2] = {(uint32_t)matcher->diff->rows.len, (uint32_t)matcher->diff->rows.len};
    for (size_t i = 0; i < old_count; i++)
        add_row(matcher);
    vec_for_each (candidate, &file)
        if (candidate->row == NO_ROW)
            candidate->row = next[candidate->side]++;
}

/* Whether all are of one build and have tags, so that functions with different tags differ. */
static bool is_exact(const struct matcher *matcher, struct run namesakes) {
    /* Symbols may change while the code stays, as Rust's do with their hashes. */
    uint64_t start = namesakes.items[0].described->start;
    if (namesakes.len == 2 && start && start == namesakes.items[1].described->start)
        return false;
    vec_for_each (candidate, &namesakes)
        if (!(candidate->tag && candidate->described->tag) ||
            !identity_same_code(identity_of(matcher, namesakes.items),
                                identity_of(matcher, candidate)))
            return false;
    return true;
}

static bool has_several(struct run namesakes, enum diff_side side) {
    const struct candidate *first = NULL;
    vec_for_each (candidate, &namesakes) {
        if (candidate->side != side || (!candidate->file && !candidate->tag))
            continue;
        if (first && by_tag(first, candidate) != 0)
            return true;
        first = candidate;
    }
    return false;
}

static void pair_namesakes(struct matcher *matcher, struct run namesakes) {
    bool exact = is_exact(matcher, namesakes);
    /* The only function of its name may have moved to another file. */
    if (!exact && !has_several(namesakes, OLD) && !has_several(namesakes, NEW))
        share_row(matcher, namesakes);
    for (struct run rest = namesakes; rest.len;) {
        struct run file = take_run(&rest, SAME_FILE);
        for (struct run tags = file; tags.len;) {
            struct run same = take_run(&tags, SAME_TAG);
            if (count_open(same, OLD) && count_open(same, NEW))
                share_row(matcher, same);
        }
        if (!exact)
            pair_in_order(matcher, file);
        while (file.len)
            share_row(matcher, take_run(&file, SAME_TAG));
    }
}

/* What tells the row of `candidate` from the others of its name. */
static const char *qualifier_of(const struct matcher *matcher, const struct candidate *candidate) {
    struct interner *strings = &matcher->diff->strings;
    const struct profile_function *function = candidate->described;
    const char *own = profile_string(profile_of(matcher, candidate->side), function->qualifier);
    return interned(strings, *own && candidate->tag ? intern(strings, own) : candidate->file);
}

/* A row is named as the new run has it. */
static void describe_rows(struct matcher *matcher, struct run namesakes, bool has_others) {
    struct diff *diff = matcher->diff;
    AUTO(buffer_free) struct buffer name = {0};
    vec_for_each (candidate, &namesakes) {
        struct diff_row *row = &diff->rows.items[candidate->row];
        if (!row->seen[NEW] || candidate->side == NEW) {
            name.len = 0;
            profile_add_unqualified_name(profile_of(matcher, candidate->side),
                                         interned(&diff->strings, candidate->name),
                                         candidate->described, &name);
            row->name = interned(&diff->strings, intern(&diff->strings, buffer_string(&name)));
            row->module = interned(&diff->strings, candidate->own_module);
            row->file = !has_others                  ? ""
                        : row->seen[candidate->side] ? interned(&diff->strings, candidate->file)
                                                     : qualifier_of(matcher, candidate);
        }
        row->seen[candidate->side] = true;
        diff->row_of[candidate->side][candidate->function] = candidate->row;
    }
}

void diff_match(struct diff *diff, const flat_vec functions[2]) {
    struct matcher matcher = {.diff = diff};
    intern(&diff->strings, "");
    for (enum diff_side side = OLD; side <= NEW; side++) {
        size_t count = profile_of(&matcher, side)->functions.len;
        diff->row_of[side] = memory_new(count, sizeof(uint32_t));
        memset(diff->row_of[side], 0xff, count * sizeof(uint32_t));
        add_candidates(&matcher, side, &functions[side]);
    }
    pair_renamed_modules(&matcher);
    pair_renamed_scripts(&matcher);
    name_unnamed_code(&matcher);
    vec_sort(&matcher.candidates, by_tag);
    for (struct run rest = {matcher.candidates.items, matcher.candidates.len}; rest.len;) {
        struct run namesakes = take_run(&rest, SAME_NAME);
        size_t rows_before = diff->rows.len;
        pair_namesakes(&matcher, namesakes);
        describe_rows(&matcher, namesakes, diff->rows.len > rows_before + 1);
    }
    vec_free(&matcher.candidates);
    map_free(&matcher.module_sides);
    map_free(&matcher.renamed);
}
