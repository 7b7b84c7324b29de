#include "probes/heap/process.h"

enum {
    PAGE = 4096, /* at least; where it is more, the rest of a last page has no block */
    ADDRESS_BITS = 60,
    SITE_LIMIT = 1 << 22,
};

static struct shared_table *new_table(struct heap_table table) {
    return memory_copy(&(struct shared_table){table, 1}, sizeof(struct shared_table));
}

static void leave_table(struct shared_table *shared) {
    if (--shared->users)
        return;
    heap_table_free(&shared->table);
    free(shared);
}

static struct heap_table *own_table(struct heap_process *process) {
    if (process->blocks->users > 1) {
        process->blocks->users--;
        process->blocks = new_table(heap_table_copy(&process->blocks->table));
    }
    return &process->blocks->table;
}

struct heap_process *heap_process_new(uint32_t pid, uint64_t time, struct heap_process *parent) {
    struct heap_process *process = memory_new(1, sizeof *process);
    *process = (struct heap_process){.pid = pid, .born = time, .is_forked = parent};
    process->blocks = parent ? parent->blocks : new_table((struct heap_table){0});
    if (parent) {
        process->parent_serial = parent->serial;
        process->blocks->users++;
    }
    return process;
}

void heap_process_free(struct heap_process *process) {
    leave_table(process->blocks);
    map_free(&process->sites);
    heap_totals_free(&process->totals);
    map_free(&process->last_ended);
    vec_free(&process->ended);
    vec_free(&process->unmapped);
    free(process);
}

void heap_process_forget_blocks(struct heap_process *process, uint64_t until) {
    process->blind_until = until > process->blind_until ? until : process->blind_until;
    leave_table(process->blocks);
    process->blocks = new_table((struct heap_table){0});
    map_free(&process->last_ended);
    process->ended.len = 0;
    for (uint32_t site = 0; process->totals.live && site < process->totals.sites.len; site++)
        heap_totals_release(&process->totals, site, process->totals.sites.items[site].live);
}

/* One record, and what it is about. */
struct change {
    struct heap_process *process;
    const struct heap_record *record;
    struct process *tracked;
    struct heap_context *context;
};

/* Generated code has no tables, so it is a stack's last frame, and is left without a name. */
static uint32_t stack_on(const struct change *change, uint32_t caller, uint64_t address) {
    const struct mapping *mapping = address_space_find(&change->tracked->space, address);
    bool is_in_file = mapping && mapping->module->kind != MODULE_ANONYMOUS;
    return heap_stacks_add(&change->context->stacks, caller,
                           is_in_file ? tracked(mapping->module) : NULL,
                           is_in_file ? address - mapping->start + mapping->offset : address);
}

static bool take_frame(const struct change *change) {
    struct heap_process *process = change->process;
    const struct heap_record *record = change->record;
    const struct map_entry *outer = map_find(&process->sites, record->stack);
    if ((!outer && record->stack >= STACK_END_COUNT) || process->totals.sites.len == SITE_LIMIT)
        return false;
    struct heap_site caller = outer ? process->totals.sites.items[outer->value]
                                    : (struct heap_site){.stack = (uint32_t)record->stack};
    if (caller.depth == HEAP_DEPTH_LIMIT)
        return false;
    uint32_t stack = stack_on(change, caller.stack, record->address - 1);
    bool is_new;
    struct map_entry *entry =
        map_insert(&process->sites, heap_stack_key(record->stack, record->address), &is_new);
    if (is_new || process->totals.sites.items[entry->value].stack != stack) {
        entry->value = process->totals.sites.len;
        vec_push(&process->totals.sites,
                 (struct heap_site){.stack = stack, .depth = caller.depth + 1});
    }
    return true;
}

/* The recording's id of that thread or, if it is not known, of any of the process's. */
static uint32_t thread_id(struct process *tracked, uint32_t tid,
                          const struct heap_context *context) {
    struct thread *thread = map_pointer(&tracked->threads, tid);
    return thread_record(thread ?: map_next(&tracked->threads, NULL)->pointer,
                         context->stacks.modules->writer);
}

static uint32_t thread_of(const struct change *change) {
    return thread_id(change->tracked, change->record->tid, change->context);
}

static uint64_t counted_size(const struct heap_process *process, const struct live_region *part) {
    if (!part->is_counted || part->block.born < process->born)
        return 0;
    uint64_t end = part->block.start + part->block.size;
    if (!part->end)
        return part->block.size;
    return part->start < end ? (part->end < end ? part->end : end) - part->start : 0;
}

static void release(struct heap_process *process, const struct live_region *part) {
    uint64_t size = counted_size(process, part);
    if (size)
        heap_totals_release(&process->totals, part->block.site, size);
}

static uint64_t page_end(uint64_t start, uint64_t size) {
    return start + (size + PAGE - 1) / PAGE * PAGE;
}

static void unmap(struct heap_process *process, uint64_t start, uint64_t end) {
    heap_table_unmap(own_table(process), start, end, &process->unmapped);
    vec_for_each (part, &process->unmapped)
        release(process, part);
}

static void enter(const struct change *change, const struct live_region *part, uint32_t thread) {
    struct heap_process *process = change->process;
    if (change->record->time <= process->blind_until)
        return;
    struct live_region replaced = {.is_counted = true};
    if (part->end) {
        unmap(process, part->start, part->end);
        heap_table_map(own_table(process), part);
    } else if (heap_table_add(own_table(process), &part->block, &replaced.block)) {
        release(process, &replaced);
    }
    uint64_t size = counted_size(process, part);
    if (size)
        heap_totals_hold(&process->totals, part->block.site, thread, change->record->time, size);
}

/* What the thread last freed or unmapped. It has no size if that was not known. */
static struct live_region *last_ended(const struct change *change) {
    struct heap_process *process = change->process;
    bool is_new;
    struct map_entry *entry = map_insert(&process->last_ended, change->record->tid, &is_new);
    if (is_new) {
        entry->value = process->ended.len;
        vec_push(&process->ended, (struct live_region){0});
    }
    return &process->ended.items[entry->value];
}

static void take_end(const struct change *change) {
    struct heap_process *process = change->process;
    const struct heap_record *record = change->record;
    struct live_region ended = {.start = record->address, .is_counted = true};
    if (record->kind == HEAP_UNMAPPED) {
        unmap(process, record->address, page_end(record->address, record->size));
        ended = process->unmapped.len == 1 ? process->unmapped.items[0] : ended;
    } else if (heap_table_remove(own_table(process), record->address, &ended.block)) {
        release(process, &ended);
    }
    *last_ended(change) = ended;
}

static bool take_block(const struct change *change) {
    struct heap_process *process = change->process;
    const struct heap_record *record = change->record;
    const struct map_entry *site = map_find(&process->sites, record->stack);
    if (!site || record->time < process->born)
        return false;
    struct live_region part = {
        .start = record->address,
        .end = record->kind == HEAP_ALLOCATED ? 0 : page_end(record->address, record->size),
        .block = {record->address, record->size, record->time,
                  process->totals.sites.items[site->value].stack, (uint32_t)site->value},
        .is_counted = record->kind != HEAP_RESERVED,
    };
    if (record->kind != HEAP_ALLOCATED && !record->size)
        return false;
    if (record->kind == HEAP_REMAPPED && !last_ended(change)->end) {
        unmap(process, part.start, part.end); /* a file's */
        return true;
    }
    uint32_t thread = thread_of(change);
    if (change->context->is_counting && part.is_counted)
        heap_totals_count(&process->totals, part.block.site, thread, record->time, record->size);
    enter(change, &part, thread);
    return true;
}

void heap_process_expect(const struct heap_process *process, const struct heap_record *record) {
    if (record->kind == HEAP_FREED) {
        heap_table_expect_removal(&process->blocks->table, record->address);
    } else if (record->kind == HEAP_ALLOCATED) {
        heap_table_expect_block(&process->blocks->table, record->address, record->size);
        map_prefetch(&process->sites, record->stack);
    } else if (record->kind == HEAP_FRAME) {
        map_prefetch(&process->sites, record->stack);
        map_prefetch(&process->sites, heap_stack_key(record->stack, record->address));
    }
}

bool heap_process_take(struct heap_process *process, const struct heap_record *record,
                       struct process *tracked, struct heap_context *context) {
    const struct change change = {process, record, tracked, context};
    struct live_region kept;
    if (record->size >> HEAP_SIZE_BITS || record->address >> ADDRESS_BITS)
        return record->kind == HEAP_UNMAPPED; /* which the kernel then refused */
    switch (record->kind) {
    case HEAP_FRAME:
        return take_frame(&change);
    case HEAP_ALLOCATED:
    case HEAP_MAPPED:
    case HEAP_RESERVED:
    case HEAP_REMAPPED:
        return take_block(&change);
    case HEAP_FREED:
    case HEAP_UNMAPPED:
        take_end(&change);
        return true;
    case HEAP_KEPT:
        kept = *last_ended(&change);
        *last_ended(&change) = (struct live_region){0};
        if (kept.start == record->address && kept.block.size)
            enter(&change, &kept, thread_of(&change));
        return true;
    default:
        return false;
    }
}

void heap_process_restart(struct heap_process *process, struct process *tracked,
                          const struct heap_context *context, struct stack_carry *carry) {
    vec_for_each (site, &process->totals.sites)
        stack_carry(carry, &site->stack);
    vec_for_each (part, &process->ended)
        stack_carry(carry, &part->block.stack);
    struct shared_table *shared = process->blocks;
    if (shared->part != context->part) {
        vec_for_each (block, &shared->table.blocks)
            stack_carry(carry, &block->stack);
        vec_for_each (region, &shared->table.regions)
            stack_carry(carry, &region->block.stack);
    }
    shared->part = context->part;
    if (!tracked || !tracked->threads.len)
        heap_process_forget_blocks(process, 0); /* its exit was lost */
    heap_totals_restart(&process->totals,
                        process->totals.live ? thread_id(tracked, process->pid, context) : 0);
}
