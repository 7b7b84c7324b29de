#include "analysis/memory/heap_use.h"

/* Of one site in one process. */
struct held {
    uint32_t site;
    uint64_t highest, sum, at_peak;
};

struct gathering {
    struct heap_use *use;
    VEC(struct held) held;
    struct map held_numbers;
    struct map process_peaks;
};

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static struct held *held_by(struct gathering *gathering, uint32_t site, uint32_t process) {
    bool is_new;
    struct map_entry *entry =
        map_insert(&gathering->held_numbers, map_pair(site, process), &is_new);
    if (is_new) {
        entry->value = gathering->held.len;
        vec_push(&gathering->held, (struct held){site});
    }
    return &gathering->held.items[entry->value];
}

static void add_sample(struct gathering *gathering, enum event_role role, size_t sample) {
    struct heap_use *use = gathering->use;
    const struct profile *profile = use->sites.profile;
    uint32_t site = allocation_site_of(&use->sites, profile->samples.stack[sample]);
    uint32_t process = profile->threads.items[profile->samples.thread[sample]].process;
    uint64_t weight = profile_sample_weight(profile, sample);
    while (use->rows.len <= site)
        vec_push(&use->rows, (struct heap_row){(uint32_t)use->rows.len});
    if (role == ROLE_HEAP_BYTES) {
        use->rows.items[site].bytes += weight;
        use->bytes += weight;
    } else if (role == ROLE_HEAP_BLOCKS) {
        use->rows.items[site].blocks += weight;
        use->blocks += weight;
    } else if (role == ROLE_HEAP_PEAK) {
        struct held *held = held_by(gathering, site, process);
        held->highest = larger(held->highest, weight);
        held->sum += weight;
    } else {
        held_by(gathering, site, process)->at_peak += weight;
        use->peak = larger(use->peak,
                           map_insert(&gathering->process_peaks, process, NULL)->value += weight);
    }
}

static void add_event(struct gathering *gathering, struct selection selection,
                      enum event_role role) {
    const struct profile *profile = selection.profile;
    size_t index = profile_event_with(profile, role);
    selection.event = (uint8_t)index;
    for (size_t sample = 0; index < profile->events.len && sample < profile->samples.len; sample++)
        if (selection_has(&selection, sample))
            add_sample(gathering, role, sample);
}

/* A peak belongs to a whole process and its whole life. */
static bool peaks_apply(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    vec_for_each (input, &profile->inputs)
        if (!input->recording->complete)
            return false;
    AUTO(map_free) struct map passes = {0};
    for (size_t i = 0; selection->thread_passes && i < profile->threads.len; i++)
        if ((map_insert(&passes, profile->threads.items[i].process, NULL)->value |=
             1U << selection->thread_passes[i]) == 3)
            return false;
    return !selection->times.len;
}

static int compare_rows(const void *a, const void *b) {
    const struct heap_row *first = a, *second = b;
    return COMPARE(second->bytes, first->bytes)
               ?: COMPARE(second->blocks, first->blocks) ?: COMPARE(first->site, second->site);
}

struct heap_use heap_use_of_sums(const struct selection *selection) {
    struct heap_use use = {.sites = {selection->profile}};
    for (enum event_role role = ROLE_HEAP_BYTES; role < ROLE_HEAP_PEAK; role++)
        add_event(&(struct gathering){&use}, *selection, role);
    return use;
}

struct heap_use heap_use_make(const struct selection *selection) {
    struct heap_use use = heap_use_of_sums(selection);
    struct gathering gathering = {&use};
    use.has_peaks = peaks_apply(selection);
    for (enum event_role role = ROLE_HEAP_PEAK; use.has_peaks && role <= ROLE_HEAP_AT_PEAK; role++)
        add_event(&gathering, *selection, role);
    vec_for_each (held, &gathering.held) {
        struct heap_row *row = &use.rows.items[held->site];
        row->peak = larger(row->peak, larger(held->highest, held->at_peak));
        row->peak_at_most = larger(row->peak_at_most, held->sum);
    }
    vec_free(&gathering.held);
    map_free(&gathering.held_numbers);
    map_free(&gathering.process_peaks);
    allocation_sites_tell_apart(&use.sites);
    vec_sort(&use.rows, compare_rows);
    return use;
}

void heap_use_free(struct heap_use *use) {
    allocation_sites_free(&use->sites);
    vec_free(&use->rows);
}
