#include "profile/selection.h"

#include "base/text.h"
#include "profile/functions.h"

#include <regex.h>

enum {
    COMM_BYTES = 15
};

/* `regex` is NULL if the pattern is no regular expression. */
static bool name_matches(const char *name, const char *pattern, const regex_t *regex) {
    return strcmp(name, pattern) == 0 || (regex && regexec(regex, name, 0, NULL, 0) == 0);
}

/* Sets `matches[function]` where a pattern is the function's name or, as a POSIX extended regular
 * expression, matches a part of it without its qualifier. Folded code goes by any of its names. */
static struct error *functions_match(const struct profile *profile, const char *pattern,
                                     bool *matches) {
    regex_t regex;
    int failure = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    bool is_a_name = false;
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        const regex_t *compiled = failure ? NULL : &regex;
        bool found = strcmp(profile_string(profile, function->name), pattern) == 0 ||
                     name_matches(profile_string(profile, function->plain_name), pattern, compiled);
        const char *aside = profile_function_aside(profile, function);
        if (!found && *aside) {
            AUTO_FREE char *qualified =
                string_format("%s [%s]", profile_string(profile, function->name), aside);
            found = strcmp(qualified, pattern) == 0;
        }
        for (const char *rest = profile_string(profile, function->other_names); !found && *rest;) {
            AUTO_FREE char *other = other_names_next(&rest);
            found = name_matches(other, pattern, compiled);
        }
        is_a_name |= found;
        matches[i] |= found;
    }
    if (!failure)
        regfree(&regex);
    if (!failure || is_a_name)
        return NULL;
    char reason[128];
    regerror(failure, &regex, reason, sizeof reason);
    return error_hint(error_new("'%s' is not a regular expression: %s", pattern, reason),
                      "a backslash before each of ( [ { * + ? that stands for itself");
}

static struct error *match_any(const struct profile *profile, const string_vec *patterns,
                               bool **matches) {
    if (patterns->len)
        *matches = memory_new(profile->functions.len + 1, sizeof **matches);
    vec_for_each (pattern, patterns) {
        struct error *err = functions_match(profile, *pattern, *matches);
        if (err)
            return err;
    }
    return NULL;
}

static struct error *choose_event(const struct profile *profile, const char *name, uint8_t *event) {
    AUTO(buffer_free) struct buffer known = {0};
    for (size_t i = 0; i < profile->events.len; i++) {
        const struct profile_event *candidate = &profile->events.items[i];
        if (name ? strcmp(name, candidate->info.name) == 0 : candidate->samples > 0) {
            *event = (uint8_t)i;
            return NULL;
        }
        buffer_printf(&known, "%s--event %s", i ? ", or " : "", candidate->info.name);
    }
    if (!name)
        return NULL;
    return error_hint(error_new("the event '%s' was not recorded", name), "%s",
                      known.len ? buffer_string(&known) : "scorch info");
}

static bool has_number(const u64_vec *list, uint64_t number) {
    vec_for_each (item, list)
        if (*item == number)
            return true;
    return !list->len;
}

/* The kernel keeps only the first bytes of a name. */
static bool has_comm(const string_vec *list, const char *name) {
    size_t length = strlen(name);
    vec_for_each (item, list)
        if (strncmp(*item, name, length == COMM_BYTES ? length : length + 1) == 0)
            return true;
    return !list->len;
}

struct sample_detail filter_detail(const struct filter *filter) {
    return (struct sample_detail){
        .threads = filter->pids.len || filter->tids.len || filter->comms.len || filter->threads.len,
        .cpus = filter->cpus.len,
        .regions = filter->regions.len,
        .times = filter->times,
    };
}

/* Marks the numbers below `count` in `*marks`, which stays NULL if the list is empty. */
static void mark_numbers(const u32_vec *numbers, size_t count, bool **marks) {
    if (numbers->len && !*marks)
        *marks = memory_new(count + 1, sizeof **marks);
    vec_for_each (number, numbers)
        (*marks)[*number < count ? *number : count] = true;
}

static bool *filter_threads(const struct profile *profile, const struct filter *filter) {
    if (!filter_detail(filter).threads)
        return NULL;
    bool *passes = memory_new(profile->threads.len + 1, sizeof *passes);
    AUTO_FREE bool *listed = NULL;
    mark_numbers(&filter->threads, profile->threads.len, &listed);
    for (size_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        uint32_t latest_name = profile->threads.items[thread->latest].name;
        passes[i] = (!listed || listed[i] || listed[thread->latest]) &&
                    has_number(&filter->pids, process->pid) &&
                    has_number(&filter->tids, thread->tid) &&
                    (has_comm(&filter->comms, profile_string(profile, thread->name)) ||
                     has_comm(&filter->comms, profile_string(profile, latest_name)) ||
                     has_comm(&filter->comms, process->name));
    }
    return passes;
}

static bool *filter_cpus(const struct filter *filter) {
    if (!filter->cpus.len)
        return NULL;
    bool *passes = memory_new(UINT16_MAX + 1, sizeof *passes);
    vec_for_each (cpu, &filter->cpus)
        if (*cpu <= UINT16_MAX)
            passes[*cpu] = true;
    return passes;
}

/* "libc" also names libc.so.6, and "kernel" names [kernel]. */
static bool names_module(const char *word, const char *name) {
    bool bracketed = *name == '[' && *word != '[';
    if (!text_starts_with(name + bracketed, word))
        return false;
    const char *rest = name + bracketed + strlen(word);
    return bracketed ? strcmp(rest, "]") == 0 : !*rest || text_starts_with(rest, ".so");
}

static bool in_modules(const struct profile *profile, const struct profile_frame *frame,
                       const string_vec *words) {
    const struct profile_module *module = &profile->modules.items[frame->module];
    uint32_t function = profile_place(profile, frame, 0)->function;
    const char *name = profile_string(profile, profile->functions.items[function].module_name);
    vec_for_each (word, words)
        if (names_module(*word, name) || strcmp(*word, module->recorded->info.path) == 0)
            return true;
    return !words->len;
}

enum mark {
    MARK_FOCUSED = 1 << 0, /* these two pass from a caller to its callees */
    MARK_IGNORED = 1 << 1,
    MARK_IN_MODULE = 1 << 2,
};

static uint8_t mark_frame(const struct selection *selection, const struct profile_frame *frame,
                          const struct filter *filter, const bool *ignored) {
    unsigned marks = in_modules(selection->profile, frame, &filter->modules) ? MARK_IN_MODULE : 0;
    for (uint32_t level = selection_first_level(selection, frame); level < frame->place_count;
         level++) {
        uint32_t function = profile_place(selection->profile, frame, level)->function;
        if (!selection->focused || selection->focused[function])
            marks |= MARK_FOCUSED;
        if (ignored && ignored[function])
            marks |= MARK_IGNORED;
    }
    return (uint8_t)marks;
}

static bool *filter_stacks(const struct selection *selection, const struct filter *filter,
                           const bool *ignored) {
    if (!selection->focused && !ignored && !filter->modules.len)
        return NULL;
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *frame_marks = memory_new(profile->frames.len + 1, 1);
    for (size_t i = 0; i < profile->frames.len; i++)
        frame_marks[i] = mark_frame(selection, &profile->frames.items[i], filter, ignored);
    AUTO_FREE uint8_t *marks = memory_new(profile->stacks.len, 1);
    bool *passes = memory_new(profile->stacks.len, sizeof *passes);
    for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++) {
        const struct recorded_stack *stack = &profile->stacks.items[i];
        marks[i] = (uint8_t)((marks[stack->parent] & ~MARK_IN_MODULE) | frame_marks[stack->frame]);
        passes[i] = marks[i] == (MARK_FOCUSED | MARK_IN_MODULE);
    }
    return passes;
}

static void sum_by_stack(struct selection *selection) {
    const struct profile *profile = selection->profile;
    /* By stack: first whether it is selected, then its index among those. */
    AUTO_FREE uint32_t *numbers = memory_new(profile->stacks.len, sizeof *numbers);
    selection->all = profile_event_total(profile, selection->event);
    for (size_t i = 0; i < profile->samples.len; i++)
        if (selection_has(selection, i))
            numbers[selection_stack(selection, i)] = true;
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++) {
        if (numbers[stack]) {
            numbers[stack] = (uint32_t)selection->stacks.len;
            vec_push(&selection->stacks, (struct stack_amount){.stack = stack});
        }
    }
    for (size_t i = 0; i < profile->samples.len; i++) {
        if (!selection_has(selection, i))
            continue;
        struct amount amount = selection_amount(selection, i);
        amount_add(&selection->stacks.items[numbers[selection_stack(selection, i)]].amount, amount);
        amount_add(&selection->total, amount);
    }
}

/* The selection has its profile and event, and like `ignored` the functions that patterns match. */
static void apply_filter(const struct filter *filter, bool **ignored, struct selection *selection) {
    const struct profile *profile = selection->profile;
    selection->inlines = !filter->no_inline;
    selection->own = filter->own && profile->own_stacks;
    if (time_ranges_limit(&filter->times)) {
        vec_for_each (range, &filter->times)
            vec_push(&selection->times, *range);
    }
    mark_numbers(&filter->focused_functions, profile->functions.len, &selection->focused);
    mark_numbers(&filter->ignored_functions, profile->functions.len, ignored);
    selection->thread_passes = filter_threads(profile, filter);
    selection->cpu_passes = filter_cpus(filter);
    selection->stack_passes = filter_stacks(selection, filter, *ignored);
    selection_choose_regions(selection, filter);
    selection->filtered = selection->regions.samples || selection->thread_passes ||
                          selection->cpu_passes || selection->stack_passes || selection->times.len;
    sum_by_stack(selection);
}

struct error *selection_make(const struct profile *profile, const struct filter *filter,
                             struct selection *selection) {
    *selection = (struct selection){.profile = profile};
    AUTO_FREE bool *ignored = NULL;
    struct error *err = choose_event(profile, filter->event, &selection->event);
    if (!err)
        err = match_any(profile, &filter->focus, &selection->focused);
    if (!err)
        err = match_any(profile, &filter->ignore, &ignored);
    if (!err)
        err = filter_check_regions(filter, profile, selection->event);
    if (!err)
        apply_filter(filter, &ignored, selection);
    return err;
}

void selection_of_numbers(const struct profile *profile, const struct filter *filter, uint8_t event,
                          struct selection *selection) {
    *selection = (struct selection){.profile = profile, .event = event};
    AUTO_FREE bool *ignored = NULL;
    apply_filter(filter, &ignored, selection);
}

struct selection selection_of_event(const struct selection *like, uint8_t event) {
    struct selection selection = *like;
    selection.event = event;
    selection.total = (struct amount){0};
    selection.stacks = (stack_amount_vec){0};
    sum_by_stack(&selection);
    return selection;
}

struct selection selection_with_libraries(const struct selection *like) {
    struct selection whole = *like;
    whole.own = false;
    return selection_of_event(&whole, like->event);
}

void selection_free(struct selection *selection) {
    vec_free(&selection->stacks);
    vec_free(&selection->times);
    free(selection->focused);
    free(selection->thread_passes);
    free(selection->stack_passes);
    free(selection->cpu_passes);
    region_choice_free(&selection->regions);
    *selection = (struct selection){0};
}

uint64_t selection_duration_ns(const struct selection *selection) {
    uint64_t sum = 0;
    vec_for_each (input, &selection->profile->inputs)
        sum += input_length(input, &selection->times);
    return sum;
}

uint64_t profile_longest_duration(const struct profile *profile) {
    uint64_t longest = 0;
    vec_for_each (input, &profile->inputs)
        if (input->start_ns + input->recording->usage.duration_ns > longest)
            longest = input->start_ns + input->recording->usage.duration_ns;
    return longest;
}

struct time_range selection_time_bounds(const struct selection *selection) {
    struct time_range run = {.to = profile_longest_duration(selection->profile)};
    struct time_range bounds = run;
    vec_for_each (range, &selection->times) {
        if (range == selection->times.items)
            bounds.from = range->from < run.to ? range->from : run.to;
        if (range->from < run.to)
            bounds.to = range->to < run.to ? range->to : run.to;
    }
    return bounds;
}

void selection_stack_ends(const struct selection *selection, struct amount ends[STACK_END_COUNT]) {
    AUTO_FREE uint8_t *end = profile_stack_ends(selection->profile);
    memset(ends, 0, STACK_END_COUNT * sizeof *ends);
    vec_for_each (entry, &selection->stacks)
        amount_add(&ends[end[entry->stack]], entry->amount);
}
