#include "analysis/diff_match.h"

#include "base/file.h"
#include "symbols/bare_name.h"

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

static void add_candidates(struct matcher *matcher, enum diff_side side, const flat_vec *rows) {
    const struct profile *profile = profile_of(matcher, side);
    struct interner *strings = &matcher->diff->strings;
    vec_for_each (row, rows) {
        const struct profile_function *function = &profile->functions.items[row->key];
        AUTO_FREE char *name = stable_name(profile_string(profile, function->name));
        uint32_t module = intern(strings, profile_string(profile, function->module_name));
        map_insert(&matcher->module_sides, module, NULL)->value |= 1U << side;
        vec_push(&matcher->candidates,
                 (struct candidate){
                     .side = side,
                     .function = row->key,
                     .name = intern(strings, name),
                     .module = module,
                     .own_module = module,
                     .file = intern(strings, path_base(profile_string(profile, function->file))),
                     .unnamed = function->unnamed,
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

/* Leaves a candidate its file only where one side has functions of its name in several. */
static void keep_telling_files(struct matcher *matcher) {
    AUTO(map_free) struct map needs_file = {0};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        AUTO(map_free) struct map files = {0};
        vec_for_each (candidate, &matcher->candidates) {
            if (candidate->side != side || !candidate->file)
                continue;
            uint64_t key = map_pair(candidate->module, candidate->name);
            struct map_entry *file = map_insert(&files, key, NULL);
            if (file->value && file->value != candidate->file)
                map_insert(&needs_file, key, NULL);
            file->value = candidate->file;
        }
    }
    vec_for_each (candidate, &matcher->candidates)
        if (!map_find(&needs_file, map_pair(candidate->module, candidate->name)))
            candidate->file = 0;
}

static int by_row(const void *a, const void *b) {
    const struct candidate *left = a, *right = b;
    if (left->module != right->module)
        return COMPARE(left->module, right->module);
    return left->name != right->name ? COMPARE(left->name, right->name)
                                     : COMPARE(left->file, right->file);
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
    name_unnamed_code(&matcher);
    keep_telling_files(&matcher);
    vec_sort(&matcher.candidates, by_row);
    vec_for_each (candidate, &matcher.candidates) {
        if (!diff->rows.len || by_row(candidate - 1, candidate) != 0)
            vec_push(&diff->rows, (struct diff_row){
                                      .name = interned(&diff->strings, candidate->name),
                                      .file = interned(&diff->strings, candidate->file),
                                  });
        struct diff_row *row = vec_last(&diff->rows);
        if (!row->seen[NEW])
            row->module = interned(&diff->strings, candidate->own_module);
        row->seen[candidate->side] = true;
        diff->row_of[candidate->side][candidate->function] = (uint32_t)diff->rows.len - 1;
    }
    vec_free(&matcher.candidates);
    map_free(&matcher.module_sides);
    map_free(&matcher.renamed);
}
