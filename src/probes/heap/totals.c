#include "probes/heap/totals.h"

struct heap_output heap_output_begin(struct writer *writer) {
    struct heap_output output = {writer};
    for (enum event_role role = ROLE_HEAP_BYTES; role <= ROLE_HEAP_AT_PEAK; role++) {
        struct event_info event = event_of_role(role);
        output.events[role] = writer_event(writer, &event);
    }
    return output;
}

static struct heap_tally *tally_of(struct heap_totals *totals, uint32_t site, uint32_t thread,
                                   uint64_t time) {
    uint32_t *last = &totals->sites.items[site].tally;
    if (*last >= totals->tallies.len || totals->tallies.items[*last].site != site ||
        totals->tallies.items[*last].thread != thread) {
        bool is_new;
        struct map_entry *entry =
            map_insert(&totals->tally_numbers, map_pair(site, thread), &is_new);
        if (is_new) {
            entry->value = totals->tallies.len;
            vec_push(&totals->tallies, (struct heap_tally){site, thread, time});
        }
        *last = (uint32_t)entry->value;
    }
    return &totals->tallies.items[*last];
}

void heap_totals_count(struct heap_totals *totals, uint32_t site, uint32_t thread, uint64_t time,
                       uint64_t size) {
    struct heap_tally *tally = tally_of(totals, site, thread, time);
    tally->bytes += size;
    tally->blocks++;
}

/* A site that has not changed since the process's last peak still holds what it held then. */
static struct heap_site *settled_site(struct heap_totals *totals, uint32_t index) {
    struct heap_site *site = &totals->sites.items[index];
    if (site->peak_number != totals->peak_number)
        site->at_peak = site->live;
    site->peak_number = totals->peak_number;
    return site;
}

void heap_totals_hold(struct heap_totals *totals, uint32_t index, uint32_t thread, uint64_t time,
                      uint64_t size) {
    struct heap_site *site = settled_site(totals, index);
    site->live += size;
    site->has_new_peak |= site->live > site->peak;
    site->peak = site->live > site->peak ? site->live : site->peak;
    totals->live += size;
    if (totals->live <= totals->peak)
        return;
    totals->peak = totals->live;
    totals->peak_number++;
    totals->peak_time = time;
    totals->peak_thread = thread;
}

void heap_totals_release(struct heap_totals *totals, uint32_t index, uint64_t size) {
    settled_site(totals, index)->live -= size;
    totals->live -= size;
}

static uint64_t recording_time(const struct heap_output *output, uint64_t time) {
    return time > output->epoch ? time - output->epoch : 0;
}

static void write_sample(const struct heap_output *output, enum event_role role,
                         struct sample sample, uint64_t weight) {
    sample.event = output->events[role];
    sample.weight = weight;
    if (weight)
        writer_sample(output->writer, &sample);
}

void heap_totals_write(struct heap_totals *totals, const struct heap_output *output) {
    vec_for_each (tally, &totals->tallies) {
        struct sample sample = {.time = recording_time(output, tally->time),
                                .thread = tally->thread,
                                .stack = totals->sites.items[tally->site].stack};
        write_sample(output, ROLE_HEAP_BYTES, sample, tally->bytes);
        write_sample(output, ROLE_HEAP_BLOCKS, sample, tally->blocks);
    }
    totals->tallies.len = 0;
    map_free(&totals->tally_numbers);
}

void heap_totals_write_peaks(struct heap_totals *totals, const struct heap_output *output) {
    uint64_t time = recording_time(output, totals->peak_time);
    struct sample sample = {.time = time > totals->next_peak_time ? time : totals->next_peak_time,
                            .thread = totals->peak_thread};
    bool is_new = totals->peak_number != totals->written_peak_number;
    for (uint32_t index = 0; index < totals->sites.len; index++) {
        struct heap_site *site = settled_site(totals, index);
        sample.stack = site->stack;
        write_sample(output, ROLE_HEAP_PEAK, sample, site->has_new_peak ? site->peak : 0);
        write_sample(output, ROLE_HEAP_AT_PEAK, sample, is_new ? site->at_peak : 0);
        site->has_new_peak = false;
    }
    totals->written_peak_number = totals->peak_number;
    totals->next_peak_time = sample.time + 1;
}

void heap_totals_restart(struct heap_totals *totals, uint32_t thread) {
    vec_for_each (site, &totals->sites) {
        site->peak = site->live;
        site->has_new_peak = true;
    }
    totals->peak = totals->live;
    totals->peak_number++;
    totals->peak_time = totals->next_peak_time = 0;
    totals->peak_thread = thread;
}

void heap_totals_free(struct heap_totals *totals) {
    vec_free(&totals->sites);
    vec_free(&totals->tallies);
    map_free(&totals->tally_numbers);
}
