#include "analysis/caveats/missing_names.h"

#include "analysis/waits/stacks.h"
#include "symbols/find/advice.h"

#define NOTABLE_SHARE 0.01

enum {
    MODULES_TOLD = 3,
    NOTABLE_SAMPLES = 3,
};

/* All the modules of one name. */
struct suspect {
    const struct profile_module *module; /* one that has a problem, if any has */
    struct amount self, unnamed, without_line;
};

typedef VEC(struct suspect) suspect_vec;

static const char *problem_of(const struct profile_module *module) {
    const struct names *names = module->recorded->names;
    if (names->problem)
        return interned(&names->strings, names->problem);
    return names->level == NAMES_NO_FILE ? module->recorded->info.problem : "";
}

/* By module: whether a selected stack passes through it. */
static bool *modules_in_stacks(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    bool *seen = memory_new(profile->modules.len + 1, sizeof *seen);
    AUTO_FREE bool *live = memory_new(profile->stacks.len, sizeof *live);
    AUTO_FREE bool *live_frames = memory_new(profile->frames.len, sizeof *live_frames);
    vec_for_each (entry, &selection->stacks)
        live[entry->stack] = true;
    for (uint32_t stack = (uint32_t)profile->stacks.len; stack-- > STACK_END_COUNT;) {
        live[profile->stacks.items[stack].parent] |= live[stack];
        live_frames[profile->stacks.items[stack].frame] |= live[stack];
    }
    for (size_t frame = 0; frame < profile->frames.len; frame++)
        seen[profile->frames.items[frame].module] |= live_frames[frame];
    return seen;
}

/* The frame that a sample is shown by. A wait's is the innermost of the program's, if it has one.
 */
static const struct profile_frame *shown_frame(struct wait_reader *reader, uint32_t stack) {
    const struct profile *profile = reader->profile;
    struct wait_leaf leaf;
    if (stack_is_root(stack) || !wait_leaf_of(profile, stack, &leaf))
        return profile_leaf(profile, stack);
    for (uint32_t at = stack; !stack_is_root(at); at = profile->stacks.items[at].parent) {
        const struct profile_frame *frame = profile_leaf(profile, at);
        if (wait_reader_is_own(reader,
                               profile_place(profile, frame, frame->place_count - 1)->function))
            return frame;
    }
    return profile_leaf(profile, stack);
}

/* The caller frees them. */
static struct amount *sum_by_shown_frame(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    bool has_waits = false;
    vec_for_each (module, &profile->modules)
        has_waits |= module_is_of_waits(&module->recorded->info);
    struct amount *sums = memory_new(profile->frames.len, sizeof *sums);
    AUTO(wait_reader_free) struct wait_reader reader = {.profile = profile};
    vec_for_each (entry, &selection->stacks) {
        const struct profile_frame *shown =
            has_waits ? shown_frame(&reader, entry->stack) : profile_leaf(profile, entry->stack);
        amount_add(&sums[shown - profile->frames.items], entry->amount);
    }
    return sums;
}

static suspect_vec gather(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    suspect_vec suspects = {0};
    AUTO(map_free) struct map by_name = {0};
    AUTO_FREE size_t *suspect_of = memory_new(profile->modules.len + 1, sizeof *suspect_of);
    AUTO_FREE bool *in_stacks = modules_in_stacks(selection);
    for (size_t i = 0; i < profile->modules.len; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        if (!in_stacks[i])
            continue;
        bool added;
        struct map_entry *entry = map_insert(&by_name, module->name, &added);
        if (added) {
            entry->value = suspects.len;
            vec_push(&suspects, (struct suspect){.module = module});
        }
        suspect_of[i] = (size_t)entry->value;
        struct suspect *suspect = &suspects.items[suspect_of[i]];
        if (*problem_of(module) ||
            (!*problem_of(suspect->module) &&
             module->recorded->names->level < suspect->module->recorded->names->level))
            suspect->module = module;
    }
    AUTO_FREE struct amount *by_frame = sum_by_shown_frame(selection);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *leaf = &profile->frames.items[i];
        if (!by_frame[i].samples)
            continue;
        struct suspect *suspect = &suspects.items[suspect_of[leaf->module]];
        amount_add(&suspect->self, by_frame[i]);
        if (profile->functions.items[profile_place(profile, leaf, 0)->function].unnamed)
            amount_add(&suspect->unnamed, by_frame[i]);
        if (!profile_place(profile, leaf, 0)->line)
            amount_add(&suspect->without_line, by_frame[i]);
    }
    return suspects;
}

static int worst_first(const void *a, const void *b) {
    const struct suspect *one = a, *other = b;
    int order = amount_order(one->unnamed, other->unnamed);
    if (!order)
        order = amount_order(one->self, other->self);
    return order ? order : COMPARE(one->module, other->module);
}

/* The advice for a module, with the recording's name in the command that it suggests. */
static char *advise(const struct profile *profile, const struct profile_module *module) {
    static const char command[] = "scorch resolve";
    const struct input *input = &profile->inputs.items[module->input];
    const struct module_info *info = &module->recorded->info;
    uint64_t origin = input->recording->run.origin;
    if (origin == ORIGIN_PERF_SCRIPT)
        return string_copy("perf script again, where perf finds the symbols of that module");
    if (origin == ORIGIN_PPROF && info->kind != MODULE_FILE)
        return NULL; /* no file has those names */
    bool is_imported = origin == ORIGIN_PERF || origin == ORIGIN_PPROF;
    if (is_imported && info->kind == MODULE_KERNEL)
        return NULL; /* the import's note says what to do */
    AUTO_FREE char *advice =
        is_imported && info->kind == MODULE_FILE && info->identity.kind == IDENTITY_NONE
            ? string_copy(
                  "scorch resolve --sysroot DIR, if you are sure that DIR has the files that ran")
        : module->recorded->advice ? string_copy(module->recorded->advice)
                                   : advice_for_missing_names(info, module->recorded->names->level);
    const char *found = strstr(advice, command);
    if (!found)
        return TAKE(advice);
    const char *rest = found + strlen(command);
    struct buffer text = {0};
    buffer_add(&text, advice, (size_t)(rest - advice));
    input_add_word(input, &text);
    buffer_add_text(&text, is_imported ? " -o OUT" : "");
    buffer_add_text(&text, rest);
    return buffer_take_string(&text);
}

static void tell(const struct selection *selection, const struct suspect *suspect,
                 caveat_vec *caveats) {
    const struct recorded_module *module = suspect->module->recorded;
    const char *name = profile_string(selection->profile, suspect->module->name);
    const char *problem = problem_of(suspect->module);
    bool lacks_names = suspect->unnamed.samples || module->names->level <= NAMES_STRIPPED;
    AUTO_FREE char *advice = lacks_names ? advise(selection->profile, suspect->module) : NULL;
    if (suspect->unnamed.samples)
        caveats_add(caveats, "no-symbols", advice,
                    "%s of the samples are in functions of %s that have no symbols%s%s",
                    caveat_percent(amount_share(suspect->unnamed, selection->total)).text, name,
                    *problem ? ": " : "", problem);
    else if (suspect->self.samples)
        caveats_add(caveats, "module-problem", advice, "%s, with %s of the samples: %s", name,
                    caveat_percent(amount_share(suspect->self, selection->total)).text, problem);
    else
        caveats_add(caveats, "module-problem", advice, "%s, which is among the callers: %s", name,
                    problem);
}

static bool is_notable(const struct selection *selection, struct amount unnamed) {
    return unnamed.samples >= NOTABLE_SAMPLES &&
           amount_share(unnamed, selection->total) >= NOTABLE_SHARE;
}

static void check_folded_code(const struct selection *selection, caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    struct amount folded = {0};
    bool has_any = false;
    vec_for_each (function, &profile->functions)
        has_any |= function->other_names != 0;
    if (!has_any)
        return;
    vec_for_each (entry, &selection->stacks) {
        if (stack_is_root(entry->stack))
            continue;
        const struct profile_frame *leaf = profile_leaf(profile, entry->stack);
        uint32_t holder = profile_place(profile, leaf, leaf->place_count - 1)->function;
        if (profile->functions.items[holder].other_names)
            amount_add(&folded, entry->amount);
    }
    if (is_notable(selection, folded))
        caveats_add(
            caveats, "folded-code",
            "its callers may tell which ran; or link without --icf, and compile with "
            "-fno-ipa-icf",
            "%s of the samples are in code that has several names, shown as `f [or g]`: "
            "identical functions were folded into one, and its lines are those of the first",
            caveat_percent(amount_share(folded, selection->total)).text);
}

void check_names(const struct selection *selection, caveat_vec *caveats) {
    check_folded_code(selection, caveats);
    AUTO_VEC suspect_vec suspects = gather(selection);
    vec_sort(&suspects, worst_first);
    size_t told = 0, untold = 0;
    struct amount rest = {0};
    vec_for_each (suspect, &suspects) {
        bool has_problem = *problem_of(suspect->module);
        bool notable = has_problem || is_notable(selection, suspect->unnamed);
        if (notable && told < MODULES_TOLD) {
            tell(selection, suspect, caveats);
            told++;
        } else if (has_problem || suspect->unnamed.samples) {
            amount_add(&rest, suspect->unnamed);
            untold++;
        }
    }
    AUTO_FREE char *hint =
        hint_with_file(selection->profile, "`scorch info", "` lists the modules");
    if (untold && (told == MODULES_TOLD || is_notable(selection, rest)))
        caveats_add(caveats, "no-symbols", hint, "%zu %smodule%s symbols, for %s of the samples",
                    untold, told ? "more " : "", untold == 1 ? " lacks" : "s lack",
                    caveat_percent(amount_share(rest, selection->total)).text);
}

void check_lines(const struct selection *selection, caveat_vec *caveats) {
    AUTO_VEC suspect_vec suspects = gather(selection);
    const struct suspect *worst = NULL;
    vec_for_each (suspect, &suspects) {
        const struct recorded_module *module = suspect->module->recorded;
        if (module->info.kind == MODULE_FILE && module->names->level < NAMES_LINES &&
            (!worst || suspect->without_line.weight > worst->without_line.weight))
            worst = suspect;
    }
    AUTO_FREE char *hint = hint_for_lines(selection->profile);
    if (worst && is_notable(selection, worst->without_line))
        caveats_add(caveats, "no-lines", hint,
                    "%s of the samples are in %s, which has no line information",
                    caveat_percent(amount_share(worst->without_line, selection->total)).text,
                    profile_string(selection->profile, worst->module->name));
}
