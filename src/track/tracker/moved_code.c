/* Gives memory back to the file whose code was copied into it; see moved_code.h. Until that is
 * shown, the memory is what the kernel said. */
#include "base/clock.h"
#include "base/text.h"
#include "track/stacks/batch.h"
#include "track/tracker/state.h"

#define FIRST_PAUSE (250 * MICROSECOND)
#define LONGEST_PAUSE SECOND
#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)

enum {
    SUSPECT_LIMIT = 256
};

/* The part of `place` that lies within `event`; it may be empty. */
static struct mapping clipped(struct mapping place, const struct map_event *event) {
    if (place.start < event->start) {
        place.offset += event->start - place.start;
        place.start = event->start;
    }
    if (place.end > event->start + event->size)
        place.end = event->start + event->size;
    return place;
}

static bool fits(const struct map_event *event, const struct mapping *place) {
    return event->start + HUGE_PAGE_SIZE > place->start &&
           event->start + event->size < place->end + HUGE_PAGE_SIZE;
}

/* False while the question is open. */
static bool decide(struct tracker *tracker, struct suspect *suspect) {
    struct process *process = map_pointer(&tracker->processes.by_pid, suspect->pid);
    if (!process)
        return true;
    /* The thread that made the mapping may have ended, and so may the main one. */
    enum code_verdict verdict = CODE_UNREADABLE;
    const uint32_t tids[] = {suspect->tid, suspect->pid};
    for (size_t i = 0; i < ARRAY_LEN(tids) && verdict == CODE_UNREADABLE; i++)
        if (tracker->modules.origin->operations->compare_code && suspect->place.module->image)
            verdict = tracker->modules.origin->operations->compare_code(tids[i], &suspect->place,
                                                                        suspect->is_anonymous);
    if (verdict == CODE_BLANK) {
        suspect->pause = suspect->pause < LONGEST_PAUSE ? 2 * suspect->pause : suspect->pause;
        suspect->next_look = clock_now() + suspect->pause;
        return false;
    }
    if (verdict == CODE_SAME || (verdict == CODE_UNREADABLE && suspect->is_still_loaded)) {
        batch_forget_mappings(tracker->batch, process->pid);
        if (tracker->batch && suspect->place.module->image)
            image_prepare(suspect->place.module->image);
        address_space_map(&process->space, suspect->place);
    }
    return true;
}

static void drop(struct tracker *tracker, size_t index) {
    tracker->suspects.items[index] = tracker->suspects.items[--tracker->suspects.len];
}

static void add(struct tracker *tracker, struct suspect suspect) {
    if (suspect.place.start < suspect.place.end && !decide(tracker, &suspect) &&
        tracker->suspects.len < SUSPECT_LIMIT)
        vec_push(&tracker->suspects, suspect);
}

/* Takes the open questions that `event` overlaps, and keeps what sticks out at either side. */
static void take_overlapped(struct tracker *tracker, const struct map_event *event,
                            place_vec *places) {
    uint64_t end = event->start + event->size;
    for (size_t i = tracker->suspects.len; i-- > 0;) {
        struct suspect old = tracker->suspects.items[i];
        if (old.pid != event->pid || old.place.end <= event->start || end <= old.place.start)
            continue;
        drop(tracker, i);
        vec_push(places, old.place);
        const struct map_event sides[] = {{.size = event->start},
                                          {.start = end, .size = UINT64_MAX - end}};
        for (size_t side = 0; side < ARRAY_LEN(sides); side++) {
            struct suspect rest = old;
            rest.place = clipped(old.place, &sides[side]);
            if (rest.place.start < rest.place.end)
                vec_push(&tracker->suspects, rest);
        }
    }
}

static void map_pe_sections(struct tracker *tracker, struct process *process,
                            const struct map_event *headers, struct tracked_module *file) {
    AUTO_VEC place_vec sections = {0};
    AUTO_VEC place_vec settled = {0};
    moved_code_of_pe_file(file, headers, &sections);
    vec_for_each (section, &sections) {
        take_overlapped(tracker,
                        &(struct map_event){.pid = headers->pid,
                                            .start = section->start,
                                            .size = section->end - section->start},
                        &settled);
        address_space_map(&process->space, *section);
    }
}

void tracker_map_code(struct tracker *tracker, struct process *process,
                      const struct map_event *event, struct mapping mapping,
                      const place_vec *found) {
    struct tracked_module *module =
        mapping.module->kind == MODULE_ANONYMOUS ? NULL : tracked(mapping.module);
    AUTO_VEC place_vec places = {0};
    take_overlapped(tracker, event, &places);
    if (!moved_code_may_be_in(module)) {
        address_space_map(&process->space, mapping);
        map_pe_sections(tracker, process, event, module);
        return;
    }
    const struct address_space *space = &process->space;
    for (size_t i = vec_upper_bound(&space->mappings, end, mapping.start);
         i < space->mappings.len && space->mappings.items[i].start < mapping.end; i++)
        vec_push(&places, space->mappings.items[i]);
    for (size_t i = 0; found && i < found->len; i++)
        vec_push(&places, found->items[i]);
    address_space_map(&process->space, mapping);

    vec_for_each (place, &places) {
        const struct tracked_module *file = tracked(place->module);
        if (!moved_code_may_be_of(module, file))
            continue;
        /* No look is needed, which is as well: a DLL may be gone again by now. */
        if (!module && moved_code_is_pe_section(place, event)) {
            address_space_map(&process->space, *place);
            continue;
        }
        /* A program is never unloaded, nor was a file that /proc shows around this memory. */
        bool stays = found || (process->program && strcmp(process->program, file->path) == 0);
        add(tracker, (struct suspect){.pid = event->pid,
                                      .tid = event->tid,
                                      .place = clipped(*place, event),
                                      .is_anonymous = event->path[0] != '/' ||
                                                      text_starts_with(event->path, "//anon"),
                                      .is_still_loaded = stays && fits(event, place),
                                      .pause = FIRST_PAUSE});
    }
}

void tracker_check_suspects(struct tracker *tracker, uint32_t pid, uint64_t address) {
    for (size_t i = tracker->suspects.len; i-- > 0;) {
        struct suspect *suspect = &tracker->suspects.items[i];
        bool is_hit = suspect->place.start <= address && address < suspect->place.end;
        bool is_due = (suspect->pid == pid && (is_hit || address == ANY_ADDRESS)) ||
                      clock_now() >= suspect->next_look;
        if (is_due && decide(tracker, suspect))
            drop(tracker, i);
    }
}

void tracker_drop_suspects(struct tracker *tracker, uint32_t pid) {
    for (size_t i = tracker->suspects.len; i-- > 0;)
        if (tracker->suspects.items[i].pid == pid)
            drop(tracker, i);
}
