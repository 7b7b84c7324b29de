#include "probes/heap/totals.h"

#include "base/clock.h"

/* Live bytes are written at some hundred moments of the run so far, however long that is, but more
 * seldom if that would make the file grow fast. */
#define SHORTEST_STEP (200 * MICROSECOND)
#define LONGEST_STEP (500 * MILLISECOND)
#define TIME_PER_CHANGE (50 * MICROSECOND)

enum {
    STEPS_IN_A_RUN = 100,
    LEAST_SPIKE = 64 << 10,
    SPIKE_PART = 8, /* a new peak that is higher by such a part is written at once */
};

struct heap_output heap_output_begin(struct writer *writer, bool is_exact) {
    struct heap_output output = {.writer = writer};
    for (enum event_role role = ROLE_HEAP_BYTES; role <= ROLE_HEAP_SHRUNK; role++) {
        struct event_info event = event_of_role(role);
        event.flags = is_exact ? 0 : EVENT_ESTIMATED;
        output.events[role] = writer_event(writer, &event);
    }
    return output;
}

static inline struct heap_tally *tally_of(struct heap_totals *totals, struct heap_moment at) {
    uint32_t *last = &totals->sites.items[at.site].tally;
    if (*last >= totals->tallies.len || totals->tallies.items[*last].site != at.site ||
        totals->tallies.items[*last].thread != at.thread) {
        bool is_new;
        struct map_entry *entry =
            map_insert(&totals->tally_numbers, map_pair(at.site, at.thread), &is_new);
        if (is_new) {
            entry->value = totals->tallies.len;
            vec_push(&totals->tallies,
                     (struct heap_tally){.site = at.site, .thread = at.thread, .time = at.time});
        }
        *last = (uint32_t)entry->value;
    }
    return &totals->tallies.items[*last];
}

static void add(struct heap_sum *sum, struct heap_share share) {
    sum->bytes += share.bytes;
    sum->blocks += share.blocks;
    sum->seen += share.blocks != 0;
}

void heap_totals_count(struct heap_totals *totals, struct heap_moment at, struct heap_share share) {
    add(&tally_of(totals, at)->all, share);
}

void heap_totals_count_temporary(struct heap_totals *totals, struct heap_moment at,
                                 struct heap_share share) {
    struct heap_tally *tally = tally_of(totals, at);
    tally->temporary_blocks += share.blocks;
    tally->temporary_seen++;
}

void heap_totals_uncount_temporary(struct heap_totals *totals, struct heap_moment at,
                                   struct heap_share share) {
    struct heap_tally *tally = tally_of(totals, at);
    if (!tally->temporary_seen || tally->temporary_blocks < share.blocks)
        return;
    tally->temporary_blocks -= share.blocks;
    tally->temporary_seen--;
}

bool heap_totals_pass(struct heap_totals *totals, struct heap_moment at, uint64_t size) {
    const struct heap_site *site = &totals->sites.items[at.site];
    if (site->live.bytes + size > site->peak || totals->live + size > totals->peak)
        return false;
    struct heap_tally *tally = tally_of(totals, at);
    add(&tally->all, (struct heap_share){.bytes = size, .blocks = 1});
    tally->temporary_blocks++;
    tally->temporary_seen++;
    return true;
}

static uint64_t recording_time(const struct heap_output *output, uint64_t time) {
    return time > output->epoch ? time - output->epoch : 0;
}

static void write_sum(const struct heap_output *output, enum event_role role, struct sample sample,
                      uint64_t weight, uint64_t seen) {
    sample.event = output->events[role];
    sample.weight = weight;
    if (weight)
        writer_sample_sum(output->writer, &sample, seen < UINT32_MAX ? (uint32_t)seen : UINT32_MAX);
}

static void write_changes(struct heap_totals *totals, const struct heap_output *output) {
    struct sample sample = {.time = recording_time(output, totals->changed_at),
                            .thread = totals->thread};
    uint64_t rows = 0;
    vec_for_each (index, &totals->changed) {
        struct heap_site *site = &totals->sites.items[*index];
        uint64_t now = site->live.bytes, before = site->written_live;
        sample.stack = site->stack;
        write_sum(output, now > before ? ROLE_HEAP_GROWN : ROLE_HEAP_SHRUNK, sample,
                  now > before ? now - before : before - now, 1);
        rows += now != before;
        site->written_live = now;
        site->has_changed = false;
    }
    totals->changed.len = 0;
    totals->written_live = totals->live;
    uint64_t step = sample.time / STEPS_IN_A_RUN;
    step = step < SHORTEST_STEP ? SHORTEST_STEP : step > LONGEST_STEP ? LONGEST_STEP : step;
    totals->next_change_at =
        totals->changed_at + (step > rows * TIME_PER_CHANGE ? step : rows * TIME_PER_CHANGE);
}

/* A site that has not changed since the process's last peak still holds what it held then. */
static struct heap_site *settled_site(struct heap_totals *totals, uint32_t index) {
    struct heap_site *site = &totals->sites.items[index];
    if (site->peak_number != totals->peak_number)
        site->at_peak = site->live.bytes;
    site->peak_number = totals->peak_number;
    return site;
}

static inline struct heap_site *
changing_site(struct heap_totals *totals, const struct heap_output *output, struct heap_moment at) {
    if (at.time >= totals->next_change_at && totals->changed.len)
        write_changes(totals, output);
    totals->changed_at = at.time;
    struct heap_site *site = settled_site(totals, at.site);
    if (!site->has_changed)
        vec_push(&totals->changed, at.site);
    site->has_changed = true;
    return site;
}

void heap_totals_hold(struct heap_totals *totals, const struct heap_output *output,
                      struct heap_moment at, struct heap_share share) {
    struct heap_site *site = changing_site(totals, output, at);
    add(&site->live, share);
    site->has_new_peak |= site->live.bytes > site->peak;
    site->peak = site->live.bytes > site->peak ? site->live.bytes : site->peak;
    totals->live += share.bytes;
    totals->thread = at.thread;
    if (totals->live <= totals->peak)
        return;
    totals->peak = totals->live;
    totals->peak_number++;
    totals->peak_time = at.time;
    if (totals->live - totals->written_live > LEAST_SPIKE + totals->written_live / SPIKE_PART)
        write_changes(totals, output);
}

void heap_totals_release(struct heap_totals *totals, const struct heap_output *output,
                         struct heap_moment at, struct heap_share share) {
    struct heap_sum *live = &changing_site(totals, output, at)->live;
    live->bytes -= share.bytes;
    live->blocks -= share.blocks;
    live->seen -= share.blocks != 0;
    totals->live -= share.bytes;
}

void heap_totals_release_all(struct heap_totals *totals, const struct heap_output *output,
                             uint64_t time) {
    for (uint32_t site = 0; site < totals->sites.len; site++) {
        const struct heap_sum *live = &totals->sites.items[site].live;
        if (live->bytes || live->seen)
            changing_site(totals, output, (struct heap_moment){.site = site, .time = time})->live =
                (struct heap_sum){0};
    }
    totals->live = 0;
}

void heap_totals_write(struct heap_totals *totals, const struct heap_output *output) {
    vec_for_each (tally, &totals->tallies) {
        struct sample sample = {.time = recording_time(output, tally->time),
                                .thread = tally->thread,
                                .stack = totals->sites.items[tally->site].stack};
        write_sum(output, ROLE_HEAP_BYTES, sample, tally->all.bytes, tally->all.seen);
        write_sum(output, ROLE_HEAP_BLOCKS, sample, tally->all.blocks, tally->all.seen);
        write_sum(output, ROLE_HEAP_TEMPORARY, sample, tally->temporary_blocks,
                  tally->temporary_seen);
    }
    totals->tallies.len = 0;
    map_free(&totals->tally_numbers);
    write_changes(totals, output);
}

static struct sample sample_after(const struct heap_totals *totals,
                                  const struct heap_output *output, uint64_t time, uint64_t *next) {
    time = recording_time(output, time);
    time = time > *next ? time : *next;
    *next = time + 1;
    return (struct sample){.time = time, .thread = totals->thread};
}

static void write_peaks(struct heap_totals *totals, const struct heap_output *output) {
    struct sample sample = sample_after(totals, output, totals->peak_time, &totals->next_peak_time);
    bool is_new = totals->peak_number != totals->written_peak_number;
    for (uint32_t index = 0; index < totals->sites.len; index++) {
        struct heap_site *site = settled_site(totals, index);
        sample.stack = site->stack;
        write_sum(output, ROLE_HEAP_PEAK, sample, site->has_new_peak ? site->peak : 0, 1);
        write_sum(output, ROLE_HEAP_AT_PEAK, sample, is_new ? site->at_peak : 0, 1);
        site->has_new_peak = false;
    }
    totals->written_peak_number = totals->peak_number;
}

void heap_totals_write_state(struct heap_totals *totals, struct heap_output *output, uint64_t time,
                             enum heap_end end) {
    write_peaks(totals, output);
    if (!totals->live && !totals->has_written_unfreed)
        return;
    if (!output->end_labels[end])
        output->end_labels[end] =
            writer_label(output->writer,
                         &(struct label_info){.key = LABEL_KEY_HEAP_END, .value = end, .text = ""});
    struct sample sample = sample_after(totals, output, time, &totals->next_unfreed_time);
    sample.labels = output->end_labels[end];
    vec_for_each (site, &totals->sites) {
        sample.stack = site->stack;
        write_sum(output, ROLE_HEAP_UNFREED, sample, site->live.bytes, site->live.seen);
        write_sum(output, ROLE_HEAP_UNFREED_BLOCKS, sample, site->live.blocks, site->live.seen);
    }
    /* A sample without weight takes back the last list. */
    sample.event = output->events[ROLE_HEAP_UNFREED];
    if (!totals->live)
        writer_sample(output->writer, &sample);
    totals->has_written_unfreed = totals->live;
}

void heap_totals_restart(struct heap_totals *totals, uint32_t thread) {
    vec_for_each (site, &totals->sites) {
        site->peak = site->live.bytes;
        site->has_new_peak = true;
    }
    totals->peak = totals->live;
    totals->peak_number++;
    totals->peak_time = totals->next_peak_time = totals->next_unfreed_time = 0;
    totals->thread = thread;
}

void heap_totals_free(struct heap_totals *totals) {
    vec_free(&totals->sites);
    vec_free(&totals->tallies);
    vec_free(&totals->changed);
    map_free(&totals->tally_numbers);
}
