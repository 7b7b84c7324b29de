#include "probes/markers/inbox.h"

#include "base/clock.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)

static uint64_t read_ticks(void) {
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Of a few readings it takes the quickest, which was not interrupted. */
static struct clock_pair read_clocks(const struct marker_inbox *inbox) {
    uint64_t now = clock_now(), quickest = UINT64_MAX;
    struct clock_pair best = {.ticks = now, .ns = now};
    for (int reading = 0; inbox->uses_tsc && reading < 3; reading++) {
        uint64_t before = read_ticks(), ns = clock_now(), taken = read_ticks() - before;
        if (taken < quickest) {
            quickest = taken;
            best = (struct clock_pair){.ticks = before + taken / 2, .ns = ns};
        }
    }
    return best;
}

/* The rate is that of the last second or two, since the system may steer its clock. */
static void compare_clocks(struct marker_inbox *inbox) {
    struct clock_pair now = inbox->looked = read_clocks(inbox), then = inbox->baseline;
    if (now.ticks > then.ticks && now.ns > then.ns)
        inbox->ns_per_tick = (double)(now.ns - then.ns) / (double)(now.ticks - then.ticks);
    if (now.ns > inbox->next_baseline.ns + SECOND) {
        inbox->baseline = inbox->next_baseline;
        inbox->next_baseline = now;
    }
}

void marker_inbox_open(struct marker_inbox *inbox, struct scorch_channel_ *channel) {
    *inbox =
        (struct marker_inbox){.channel = channel, .uses_tsc = channel->uses_tsc, .ns_per_tick = 1};
    inbox->baseline = inbox->next_baseline = inbox->looked = read_clocks(inbox);
    intern(&inbox->names, "[other names]");
}

void marker_inbox_close(struct marker_inbox *inbox) {
    vec_for_each (block, &inbox->blocks)
        free(block->names);
    vec_free(&inbox->blocks);
    vec_free(&inbox->used_again);
    vec_free(&inbox->open);
    vec_free(&inbox->heap);
    interner_free(&inbox->names);
}

uint64_t marker_inbox_time(const struct marker_inbox *inbox, uint64_t ticks) {
    int64_t age = (int64_t)(inbox->looked.ticks - ticks);
    double age_ns = age > 0 ? (double)age * inbox->ns_per_tick : 0;
    return age_ns < (double)inbox->looked.ns ? inbox->looked.ns - (uint64_t)(int64_t)age_ns : 0;
}

/* An entry has only the low bits of its time, which is near that of the latest look. One from far
 * in the future would hold up its block for good. */
static uint64_t ticks_of(const struct marker_inbox *inbox, uint64_t entry) {
    const int64_t far = INT64_C(1) << 36;
    uint64_t now = inbox->looked.ticks;
    int64_t ahead = (int64_t)(((entry >> SCORCH_TIME_SHIFT_) - now) << SCORCH_TIME_SHIFT_) >>
                    SCORCH_TIME_SHIFT_;
    return ahead > far || (ahead < 0 && (uint64_t)-ahead > now) ? now - 1 : now + (uint64_t)ahead;
}

uint32_t marker_inbox_name(struct marker_inbox *inbox, struct span text) {
    char name[SCORCH_NAME_LIMIT_ + 1] = "[no name]";
    size_t most = text.size < SCORCH_NAME_LIMIT_ ? text.size : SCORCH_NAME_LIMIT_;
    size_t length = most ? strnlen((const char *)text.data, most) : 0;
    if (length) {
        memcpy(name, text.data, length);
        name[length] = '\0';
    }
    if (inbox->names.strings.len <= MARKER_NAME_LIMIT)
        return intern(&inbox->names, name);
    uint32_t number = MARKER_OTHER_NAMES;
    inbox->other_names += !interner_find(&inbox->names, name, &number);
    return number;
}

static void open_block(struct marker_inbox *inbox, uint32_t number) {
    inbox->blocks.items[number] = (struct block_reader){.position = 1, .is_open = true};
    vec_push(&inbox->open, number);
}

static void hand_back(struct marker_inbox *inbox, uint32_t number) {
    struct block_reader *block = &inbox->blocks.items[number];
    free(TAKE(block->names));
    block->is_open = false;
    memset(inbox->channel->blocks[number], 0, sizeof inbox->channel->blocks[number]);
    uint32_t slot = inbox->offered++ % SCORCH_BLOCKS_;
    if (slot >= inbox->used_again.len)
        vec_resize(&inbox->used_again, slot + 1);
    inbox->used_again.items[slot] = number;
    inbox->channel->used_again[slot] = (uint16_t)number;
    __atomic_store_n(&inbox->channel->offered, inbox->offered, __ATOMIC_RELEASE);
}

/* Fills in `next` and `ticks`. False if there is no entry yet. */
static bool peek(struct marker_inbox *inbox, uint32_t number) {
    struct block_reader *block = &inbox->blocks.items[number];
    block->next = LOAD(inbox->channel->blocks[number][block->position]);
    block->ticks = ticks_of(inbox, block->next);
    return block->next;
}

static uint64_t heap_ticks(const struct marker_inbox *inbox, size_t at) {
    return at < inbox->heap.len ? inbox->blocks.items[inbox->heap.items[at]].ticks : UINT64_MAX;
}

static void sift_down(struct marker_inbox *inbox, size_t at) {
    for (;;) {
        size_t child = 2 * at + 1 + (heap_ticks(inbox, 2 * at + 2) < heap_ticks(inbox, 2 * at + 1));
        if (heap_ticks(inbox, at) <= heap_ticks(inbox, child))
            return;
        uint32_t number = inbox->heap.items[at];
        inbox->heap.items[at] = inbox->heap.items[child];
        inbox->heap.items[child] = number;
        at = child;
    }
}

static void look(struct marker_inbox *inbox) {
    struct scorch_channel_ *channel = inbox->channel;
    compare_clocks(inbox);
    size_t kept = 0;
    vec_for_each (number, &inbox->open)
        if (inbox->blocks.items[*number].is_open)
            inbox->open.items[kept++] = *number;
    inbox->open.len = kept;
    for (uint32_t taken = LOAD(channel->taken);
         inbox->taken != taken && inbox->taken != inbox->offered;)
        open_block(inbox, inbox->used_again.items[inbox->taken++ % SCORCH_BLOCKS_]);
    for (uint32_t fresh = LOAD(channel->fresh);
         inbox->blocks.len < fresh && inbox->blocks.len < SCORCH_BLOCKS_;) {
        vec_resize(&inbox->blocks, inbox->blocks.len + 1);
        open_block(inbox, (uint32_t)inbox->blocks.len - 1);
    }
    inbox->heap.len = 0;
    vec_for_each (number, &inbox->open)
        if (peek(inbox, *number))
            vec_push(&inbox->heap, *number);
    for (size_t at = inbox->heap.len / 2; at--;)
        sift_down(inbox, at);
    if (LOAD(channel->lost_steering))
        inbox->lost_steering = __atomic_exchange_n(&channel->lost_steering, 0, __ATOMIC_ACQ_REL);
}

static enum scorch_entry_ kind_of(uint64_t entry) {
    return (enum scorch_entry_)(entry % (1 << SCORCH_KIND_BITS_));
}

/* False if that was the block's last entry. */
static bool take_entry(struct marker_inbox *inbox, uint32_t number,
                       const struct marker_reader *reader) {
    struct block_reader *block = &inbox->blocks.items[number];
    const uint64_t *words = inbox->channel->blocks[number];
    uint32_t argument = (uint16_t)block->next >> SCORCH_KIND_BITS_, at = block->position;
    uint64_t payload[SCORCH_PAYLOAD_WORDS_];
    struct marker_entry entry = {.kind = kind_of(block->next),
                                 .tid = (uint32_t)LOAD(words[0]),
                                 .time = marker_inbox_time(inbox, block->ticks)};
    uint32_t count = entry.kind >= SCORCH_NAME_ ? argument : 0;
    if (entry.kind == SCORCH_SEAL_)
        return false;
    block->position += 1 + count;
    if (!entry.kind || entry.kind > SCORCH_MESSAGE_ || count > SCORCH_PAYLOAD_WORDS_ ||
        block->position >= SCORCH_BLOCK_WORDS_ ||
        (entry.kind <= SCORCH_MARK_ && (!block->names || argument >= at))) {
        inbox->damaged++;
        return false;
    }
    if (count) {
        entry.payload = (struct span){(const uint8_t *)payload, count * sizeof *payload};
        memcpy(payload, &words[at + 1], entry.payload.size);
    }
    if (entry.kind == SCORCH_NAME_) {
        block->names = block->names ?: memory_new(SCORCH_BLOCK_WORDS_, sizeof *block->names);
        block->names[at] = marker_inbox_name(inbox, entry.payload);
        return true;
    }
    if (entry.kind <= SCORCH_MARK_)
        entry.name = block->names[argument];
    reader->take(reader->context, &entry);
    return true;
}

static void take_lost_steering(struct marker_inbox *inbox, uint64_t limit,
                               const struct marker_reader *reader) {
    uint64_t ticks = ticks_of(inbox, inbox->lost_steering);
    if (!inbox->lost_steering || ticks >= limit)
        return;
    bool pauses = kind_of(inbox->lost_steering) == SCORCH_PAUSE_;
    inbox->lost_steering = 0;
    reader->take(reader->context,
                 &(struct marker_entry){.kind = pauses ? SCORCH_PAUSE_ : SCORCH_RESUME_,
                                        .time = marker_inbox_time(inbox, ticks)});
}

void marker_inbox_read(struct marker_inbox *inbox, uint64_t time,
                       const struct marker_reader *reader) {
    if (time > inbox->looked.ns)
        look(inbox);
    double age =
        time < inbox->looked.ns ? (double)(inbox->looked.ns - time) / inbox->ns_per_tick : 0;
    uint64_t limit = age < (double)inbox->looked.ticks ? inbox->looked.ticks - (uint64_t)age : 0;
    while (heap_ticks(inbox, 0) < limit) {
        uint32_t number = inbox->heap.items[0];
        if (inbox->lost_steering)
            take_lost_steering(inbox, heap_ticks(inbox, 0), reader);
        bool goes_on = take_entry(inbox, number, reader);
        if (!goes_on)
            hand_back(inbox, number);
        if (!goes_on || !peek(inbox, number))
            inbox->heap.items[0] = inbox->heap.items[--inbox->heap.len];
        sift_down(inbox, 0);
    }
    take_lost_steering(inbox, limit, reader);
}

/* A block of which nothing was read yet is a later thread's, with the same number. One with entries
 * left is in the heap, and stays. */
void marker_inbox_release(struct marker_inbox *inbox, uint32_t tid) {
    vec_for_each (number, &inbox->open) {
        const struct block_reader *block = &inbox->blocks.items[*number];
        if (block->is_open && block->position > 1 && !block->next &&
            LOAD(inbox->channel->blocks[*number][0]) == tid)
            hand_back(inbox, *number);
    }
}
