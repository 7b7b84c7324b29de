#include "probes/heap/process.h"

#include "runtimes/python/python.h"

enum {
    PAGE = 4096, /* at least; where it is more, the rest of a last page has no block */
    ADDRESS_BITS = 56,
    STACK_BITS = 30,
    DEPTH_BITS = 12,
    SITE_LIMIT = (1 << (64 - STACK_BITS - DEPTH_BITS)) - 1,
    STACK_LIMIT = 1 << 24, /* of one process */
    THREAD_LIMIT = 1 << 20,
};

/* A compiler has millions, so each is packed into the value of its entry. */
struct known_stack {
    uint32_t id, depth;
    uint32_t site; /* 1 + its number, or 0 while only its callees have allocated */
};

static struct known_stack unpack(uint64_t value) {
    return (struct known_stack){.id = value & ((1U << STACK_BITS) - 1),
                                .depth = value >> STACK_BITS & ((1U << DEPTH_BITS) - 1),
                                .site = (uint32_t)(value >> (STACK_BITS + DEPTH_BITS))};
}

static uint64_t pack(struct known_stack stack) {
    return stack.id | (uint64_t)stack.depth << STACK_BITS |
           (uint64_t)stack.site << (STACK_BITS + DEPTH_BITS);
}

struct heap_process *heap_process_new(uint32_t pid, uint64_t time, struct heap_process *parent,
                                      bool inherits_blocks) {
    struct heap_process *process = memory_new(1, sizeof *process);
    *process = (struct heap_process){
        .pid = pid,
        .parent_serial = parent ? parent->serial : 0,
        .is_forked = parent,
        .born = time,
        .blocks = heap_blocks_new(parent && inherits_blocks ? parent->blocks : NULL, time),
    };
    if (parent)
        memcpy(process->name, parent->name, sizeof process->name);
    return process;
}

static void free_threads(struct heap_process *process) {
    for (struct map_entry *entry = NULL; (entry = map_next(&process->threads, entry));)
        free(entry->pointer);
    map_free(&process->threads);
    process->thread = NULL;
}

void heap_process_free(struct heap_process *process) {
    heap_blocks_release(process->blocks);
    map_free(&process->stacks);
    map_free(&process->copied_sites);
    heap_totals_free(&process->totals);
    free_threads(process);
    free(process);
}

void heap_process_end_thread(struct heap_process *process, uint32_t tid) {
    free(map_pointer(&process->threads, tid));
    map_remove(&process->threads, tid);
    process->thread = NULL;
}

void heap_process_forget_blocks(struct heap_process *process, const struct heap_context *context,
                                uint64_t until) {
    process->blind_until = until > process->blind_until ? until : process->blind_until;
    heap_blocks_release(process->blocks);
    process->blocks = heap_blocks_new(NULL, 0);
    free_threads(process);
    if (process->totals.live)
        heap_totals_release_all(&process->totals, &context->output, process->totals.changed_at);
}

static uint64_t untagged(uint64_t address) {
    return address & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

/* One record, and what it is about. */
struct change {
    struct heap_process *process;
    struct heap_thread *thread;
    const struct heap_record *record;
    uint64_t address, size;
    struct process *tracked;
    struct heap_context *context;
};

/* False if the frame is to be left out. */
static bool find_frame(const struct change *change, struct span payload, struct frame *frame) {
    if (change->record->kind == HEAP_FRAME) {
        *frame = frame_at(&change->tracked->space, change->address - 1);
        return !frame->module || !module_is_scorchs(tracked(frame->module));
    }
    struct cursor in = cursor_of(payload);
    struct runtime_place place = {.line = cursor_u32(&in)};
    place.declared_line = cursor_u32(&in);
    place.name = cursor_string(&in);
    place.file = cursor_string(&in);
    vec_for_each (runtime, &change->tracked->runtimes) {
        if ((*runtime)->type == &python_runtime && !in.failed) {
            *frame = runtime_frame(*runtime, place);
            return true;
        }
    }
    return false;
}

static bool take_frame(const struct change *change, struct span payload) {
    struct heap_process *process = change->process;
    const struct heap_record *record = change->record;
    const struct map_entry *outer = map_find(&process->stacks, record->stack);
    struct known_stack stack =
        outer ? unpack(outer->value) : (struct known_stack){.id = record->stack & UINT8_MAX};
    if ((!outer && (record->stack >= HEAP_FIRST_STACK_KEY || stack.id >= STACK_END_COUNT)) ||
        stack.depth == HEAP_DEPTH_LIMIT || process->stacks.len == STACK_LIMIT)
        return false;
    /* The library sends a frame again if it has forgotten that it did. */
    bool is_new;
    struct map_entry *entry =
        map_insert(&process->stacks, heap_stack_key(record->stack, record->address), &is_new);
    if (!is_new)
        return true;
    struct frame frame;
    if (find_frame(change, payload, &frame))
        stack.id = heap_stacks_add(&change->context->stacks, stack.id, frame, record->time);
    bool fits = stack.id < 1U << STACK_BITS;
    entry->value = fits ? pack((struct known_stack){.id = stack.id, .depth = stack.depth + 1}) : 0;
    return fits;
}

/* Returns 1 + its number, or 0 if there are too many. */
static uint32_t add_site(const struct change *change, uint32_t stack) {
    struct heap_totals *totals = &change->process->totals;
    if (totals->sites.len == SITE_LIMIT)
        return 0;
    if (stack < STACK_END_COUNT) /* a sample needs a frame */
        stack = heap_stacks_add(&change->context->stacks, stack, (struct frame){0}, 0);
    vec_push(&totals->sites, (struct heap_site){.stack = stack});
    return (uint32_t)totals->sites.len;
}

static bool take_copy(const struct change *change, struct span payload) {
    uint32_t stack;
    change->thread->copied_site = 0;
    if (!heap_stacks_unwind(&change->context->stacks, change->tracked, change->record, payload,
                            &stack))
        return false;
    struct map_entry *site = map_insert(&change->process->copied_sites, stack, NULL);
    site->value = site->value ?: add_site(change, stack);
    change->thread->copied_site = (uint32_t)site->value;
    return true;
}

/* 1 + the site of the record's block, or 0. */
static inline uint32_t site_of(const struct change *change) {
    if (change->record->stack == HEAP_COPIED_STACK)
        return change->thread->copied_site;
    struct map_entry *entry = map_find(&change->process->stacks, change->record->stack);
    if (!entry)
        return 0;
    struct known_stack stack = unpack(entry->value);
    if (!stack.site) {
        stack.site = add_site(change, stack.id);
        entry->value = pack(stack);
    }
    return stack.site;
}

/* The recording's id of that thread or, if it is not known, of any of the process's. */
static uint32_t thread_id(struct process *tracked, uint32_t tid,
                          const struct heap_context *context) {
    struct thread *thread = map_pointer(&tracked->threads, tid);
    return thread_record(thread ?: map_next(&tracked->threads, NULL)->pointer,
                         context->output.writer);
}

static inline struct heap_moment moment_of(const struct change *change,
                                           const struct live_block *block) {
    struct heap_thread *thread = change->thread;
    if (thread->recorded_id == NOT_RECORDED)
        thread->recorded_id = thread_id(change->tracked, thread->tid, change->context);
    return (struct heap_moment){
        .site = block->site, .thread = thread->recorded_id, .time = change->record->time};
}

/* A sample's weight is no whole number of blocks. It is rounded up or down by chance, in such a way
 * that it comes out the same when the block is freed. */
static inline struct heap_share share_of_block(const struct live_block *block) {
    if (!block->weight || !block->size)
        return (struct heap_share){.bytes = block->size, .blocks = 1};
    uint64_t chance = hash_u64(block->start ^ block->born) % block->size;
    return (struct heap_share){.bytes = block->weight,
                               .blocks = (block->weight + chance) / block->size};
}

/* Of the parts of a mapping, the first counts as the block. */
static struct heap_share share_of_region(const struct heap_process *process,
                                         const struct live_region *part) {
    uint64_t end = part->block.start + part->block.size;
    if (!part->is_counted || part->block.born < process->born || part->start >= end)
        return (struct heap_share){0};
    bool is_first = part->start == part->block.start;
    return (struct heap_share){.bytes = (part->end < end ? part->end : end) - part->start,
                               .blocks = is_first};
}

static inline void release(const struct change *change, const struct live_block *block,
                           struct heap_share share) {
    heap_totals_release(&change->process->totals, &change->context->output,
                        (struct heap_moment){.site = block->site, .time = change->record->time},
                        share);
}

static inline void hold(const struct change *change, const struct live_block *block,
                        struct heap_share share) {
    heap_totals_hold(&change->process->totals, &change->context->output, moment_of(change, block),
                     share);
}

static inline void enter_block(const struct change *change, const struct live_block *block) {
    struct live_block replaced;
    if (change->record->time <= change->process->blind_until)
        return;
    if (heap_blocks_add(change->process->blocks, block, &replaced))
        release(change, &replaced, share_of_block(&replaced));
    hold(change, block, share_of_block(block));
}

struct unmapping {
    const struct change *change;
    size_t count;
    struct live_region last;
};

static void release_region(void *context, void *item) {
    struct unmapping *unmapping = context;
    unmapping->last = *(const struct live_region *)item;
    unmapping->count++;
    struct heap_share share = share_of_region(unmapping->change->process, &unmapping->last);
    if (share.bytes)
        release(unmapping->change, &unmapping->last.block, share);
}

/* Returns the region that was there, if that was just one. */
static struct live_region unmap(const struct change *change, uint64_t start, uint64_t end) {
    struct unmapping unmapping = {.change = change};
    range_map_remove(&change->process->blocks->regions, (struct range){start, end},
                     &(struct range_visitor){release_region, &unmapping});
    return unmapping.count == 1 ? unmapping.last : (struct live_region){0};
}

static void enter_region(const struct change *change, struct live_region region) {
    if (change->record->time <= change->process->blind_until)
        return;
    unmap(change, region.start, region.end);
    region.part = change->context->part;
    range_map_put(&change->process->blocks->regions, &region, sizeof region);
    struct heap_share share = share_of_region(change->process, &region);
    if (share.bytes)
        hold(change, &region.block, share);
}

static uint64_t page_end(const struct change *change) {
    return change->address + (change->size + PAGE - 1) / PAGE * PAGE;
}

static bool take_block(const struct change *change) {
    struct heap_totals *totals = &change->process->totals;
    enum heap_record_kind kind = change->record->kind;
    uint32_t site = site_of(change);
    if (!site || change->record->time < change->process->born ||
        (kind != HEAP_ALLOCATED && !change->size))
        return false;
    if (kind == HEAP_REMAPPED && !change->thread->ended.end) {
        unmap(change, change->address, page_end(change)); /* a file's */
        return true;
    }
    struct live_block block = {
        .start = change->address,
        .size = change->size,
        .born = change->record->time,
        .weight = kind == HEAP_ALLOCATED ? heap_amount_weight(change->record->amount) : 0,
        .stack = totals->sites.items[site - 1].stack,
        .site = site - 1,
    };
    if (change->context->is_counting && kind != HEAP_RESERVED)
        heap_totals_count(totals, moment_of(change, &block), share_of_block(&block));
    if (kind == HEAP_ALLOCATED)
        enter_block(change, &block);
    else
        enter_region(change, (struct live_region){.start = block.start,
                                                  .end = page_end(change),
                                                  .block = block,
                                                  .is_counted = kind != HEAP_RESERVED});
    return true;
}

typedef VEC(struct live_region) region_vec;

static void collect_region(void *context, void *item) {
    vec_push((region_vec *)context, *(const struct live_region *)item);
}

/* Each part that was only reserved becomes a block of the site that reserved it. */
static void take_commit(const struct change *change) {
    struct heap_process *process = change->process;
    AUTO_VEC region_vec parts = {0};
    /* From a copy, so that the other regions stay in one piece. */
    struct range_map copy = range_map_copy(&process->blocks->regions);
    range_map_remove(&copy, (struct range){change->address, page_end(change)},
                     &(struct range_visitor){collect_region, &parts});
    range_map_free(&copy);
    vec_for_each (part, &parts) {
        if (part->is_counted || part->block.born < process->born)
            continue;
        part->is_counted = true;
        part->block.start = part->start;
        part->block.size = part->end - part->start;
        if (change->context->is_counting)
            heap_totals_count(&process->totals, moment_of(change, &part->block),
                              share_of_block(&part->block));
        enter_region(change, *part);
    }
}

static void take_free(const struct change *change) {
    struct live_region *ended = &change->thread->ended;
    ended->end = 0;
    ended->start = change->address;
    change->thread->ended_as_temporary =
        change->record->kind == HEAP_FREED_AT_ONCE && change->context->is_counting;
    if (!heap_blocks_remove(change->process->blocks, change->address, change->record->time,
                            &ended->block)) {
        ended->block.size = 0;
        return;
    }
    struct heap_share share = share_of_block(&ended->block);
    release(change, &ended->block, share);
    if (change->thread->ended_as_temporary)
        heap_totals_count_temporary(&change->process->totals, moment_of(change, &ended->block),
                                    share);
}

static void take_kept(const struct change *change) {
    struct live_region kept = change->thread->ended;
    change->thread->ended = (struct live_region){0};
    if (kept.start != change->address || !kept.block.size)
        return;
    if (kept.end) {
        enter_region(change, kept);
        return;
    }
    enter_block(change, &kept.block);
    if (change->thread->ended_as_temporary)
        heap_totals_uncount_temporary(&change->process->totals, moment_of(change, &kept.block),
                                      share_of_block(&kept.block));
}

bool heap_process_take_temporary(struct heap_process *process, const struct heap_record *record) {
    struct heap_thread *thread = process->thread;
    const struct map_entry *entry = map_find(&process->stacks, record->stack);
    struct known_stack stack = unpack(entry ? entry->value : 0);
    if (!stack.site || !thread || thread->tid != record->tid ||
        thread->recorded_id == NOT_RECORDED || heap_amount_size(record->amount) != record->amount)
        return false;
    struct heap_moment at = {
        .site = stack.site - 1, .thread = thread->recorded_id, .time = record->time};
    if (!heap_totals_pass(&process->totals, at, record->amount))
        return false;
    /* It may have been a resize that then fails. */
    thread->ended.start = thread->ended.block.start = untagged(record->address);
    thread->ended.end = thread->ended.block.weight = 0;
    thread->ended.block.size = record->amount;
    thread->ended.block.born = record->time;
    thread->ended.block.stack = process->totals.sites.items[at.site].stack;
    thread->ended.block.site = at.site;
    thread->ended_as_temporary = true;
    return true;
}

void heap_process_expect(const struct heap_process *process, const struct heap_record *record) {
    if (record->kind == HEAP_FREED) {
        heap_table_expect_removal(&process->blocks->table, record->address);
    } else if (record->kind == HEAP_ALLOCATED && record[1].kind != HEAP_FREED_AT_ONCE) {
        heap_table_expect_block(&process->blocks->table, record->address,
                                heap_amount_size(record->amount));
        map_prefetch(&process->stacks, record->stack);
    } else if (record->kind == HEAP_FRAME) {
        map_prefetch(&process->stacks, record->stack);
        map_prefetch(&process->stacks, heap_stack_key(record->stack, record->address));
    }
}

static struct heap_thread *thread_of(struct heap_process *process, uint32_t tid) {
    if (process->thread && process->thread->tid == tid)
        return process->thread;
    if (process->threads.len == THREAD_LIMIT)
        free_threads(process);
    struct map_entry *entry = map_insert(&process->threads, tid, NULL);
    if (!entry->pointer)
        entry->pointer = memory_copy(&(struct heap_thread){.tid = tid, .recorded_id = NOT_RECORDED},
                                     sizeof(struct heap_thread));
    return process->thread = entry->pointer;
}

bool heap_process_take(struct heap_process *process, const struct heap_record *record,
                       struct span payload, struct process *tracked, struct heap_context *context) {
    const struct change change = {
        .process = process,
        .thread = thread_of(process, record->tid),
        .record = record,
        .address = untagged(record->address),
        .size = heap_amount_size(record->amount),
        .tracked = tracked,
        .context = context,
    };
    switch (record->kind) {
    case HEAP_FRAME:
    case HEAP_PYTHON_FRAME:
        return take_frame(&change, payload);
    case HEAP_STACK_COPY:
        return take_copy(&change, payload);
    case HEAP_ALLOCATED:
    case HEAP_MAPPED:
    case HEAP_RESERVED:
    case HEAP_REMAPPED:
        return take_block(&change);
    case HEAP_FREED:
    case HEAP_FREED_AT_ONCE:
        take_free(&change);
        return true;
    case HEAP_UNMAPPED:
        change.thread->ended = unmap(&change, change.address, page_end(&change));
        return true;
    case HEAP_COMMITTED:
        if (change.size)
            take_commit(&change);
        return true;
    case HEAP_KEPT:
        take_kept(&change);
        return true;
    default:
        return false;
    }
}

void heap_process_restart(struct heap_process *process, struct process *tracked,
                          const struct heap_context *context, struct stack_carry *carry) {
    for (struct map_entry *entry = NULL; (entry = map_next(&process->stacks, entry));) {
        struct known_stack stack = unpack(entry->value);
        stack_carry(carry, &stack.id);
        entry->value = pack(stack);
    }
    struct map copied = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&process->copied_sites, entry));) {
        uint32_t stack = (uint32_t)entry->key;
        stack_carry(carry, &stack);
        map_insert(&copied, stack, NULL)->value = entry->value;
    }
    map_free(&process->copied_sites);
    process->copied_sites = copied;
    vec_for_each (site, &process->totals.sites)
        stack_carry(carry, &site->stack);
    for (struct map_entry *entry = NULL; (entry = map_next(&process->threads, entry));) {
        struct heap_thread *thread = entry->pointer;
        stack_carry(carry, &thread->ended.block.stack);
        thread->recorded_id = NOT_RECORDED;
    }
    heap_blocks_carry(process->blocks, context->part, carry);
    heap_totals_restart(&process->totals,
                        process->totals.live ? thread_id(tracked, process->pid, context) : 0);
}
