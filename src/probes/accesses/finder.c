#include "probes/accesses/finder.h"

#include "base/clock.h"
#include "probes/heap/heap.h"
#include "recording/data_source.h"
#include "track/process/data_space.h"
#include "track/process/pidless.h"
#include "unwind/unwind.h"

#define CONFIRMATION_LIFE SECOND

enum {
    SITE_LIMIT = 1 << 20, /* past it, new instructions count as unclear */
    CONFIRMATION_LIMIT = 1 << 14,
};

/* A sampled thread. */
struct moment {
    struct data_view view;
    struct capture capture; /* knows no register if the sample had none */
};

static struct moment moment_of(struct access_finder *finder, const struct perf_sample *sample) {
    struct tracker *tracker = finder->tracker;
    struct moment moment = {.view = {.modules = tracker_modules(tracker),
                                     .process = tracker_thread(tracker, sample)->process}};
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE &&
        capture_set_registers(&moment.capture, tracker_kernel_arch(tracker),
                              sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
                              sample->register_mask, sample->registers))
        moment.view.stack_pointer = moment.capture.registers[moment.capture.arch->sp];
    return moment;
}

/* Sets the holder of the access's address, and the flag that tells whether the heap is followed. */
static void locate(const struct access_finder *finder, const struct moment *moment,
                   struct access *access) {
    struct live_block block;
    enum heap_answer answer =
        finder->heap ? heap_find(finder->heap, moment->view.process->pid, access->address, &block)
                     : HEAP_NOT_FOLLOWED;
    access->flags |= answer == HEAP_NOT_FOLLOWED ? ACCESS_HEAP_NOT_FOLLOWED : 0;
    if (answer == HEAP_IN_BLOCK)
        access->holder = (struct holder){.kind = HOLDER_HEAP,
                                         .owner = block.stack,
                                         .offset = access->address - block.start,
                                         .size = block.size,
                                         .born = block.born};
    else
        data_space_locate(&moment->view, access->address, &access->holder);
}

static struct known_site *site_at(struct access_finder *finder, const struct moment *moment,
                                  uint64_t pc, bool is_precise) {
    const struct mapping *code = address_space_find(&moment->view.process->space, pc);
    struct image *image = code ? code->module->image : NULL;
    uint64_t address;
    if (!finder->decode || !image ||
        !segments_address(image_segments(image), pc - code->start + code->offset, &address))
        return NULL;
    struct span key = KEY_NUMBERS(code->module->id, is_precise, address);
    struct known_site *known = dict_find(&finder->sites, key);
    if (known || finder->sites.len >= SITE_LIMIT)
        return known;
    known = dict_insert(&finder->sites, NULL, key);
    known->site =
        finder->decode(&finder->decoder_memory, image, code->module->id, address, is_precise);
    if (known->site.kind == SITE_OPERAND) {
        uint64_t offset = pc - code->start + code->offset - known->site.back;
        struct known_site **entry =
            dict_insert(&finder->by_instruction, NULL, KEY_NUMBERS(code->module->id, offset));
        *entry = *entry ?: known;
    }
    return known;
}

struct known_site *access_sampled_site(struct access_finder *finder,
                                       const struct perf_sample *sample, uint64_t instruction) {
    const struct process *process = tracker_thread(finder->tracker, sample)->process;
    const struct mapping *code = address_space_find(&process->space, instruction);
    struct known_site **known =
        code ? dict_find(&finder->by_instruction,
                         KEY_NUMBERS(code->module->id, instruction - code->start + code->offset))
             : NULL;
    return known ? *known : NULL;
}

/* False outside all code. A JIT's frames are not addresses, so its code counts as one place. */
static bool set_code(const struct moment *moment, uint64_t pc, struct access *access) {
    const struct mapping *code = address_space_find(&moment->view.process->space, pc);
    if (!code)
        return false;
    struct modules *modules = moment->view.modules;
    bool is_jit = code->module->kind == MODULE_ANONYMOUS;
    access->code = writer_frame(modules->writer, modules_record(modules, tracked(code->module)),
                                is_jit ? UINT32_MAX : pc - code->start + code->offset, 0, NULL);
    return true;
}

static uint64_t operand_address(const struct access_site *site, const struct capture *capture,
                                uint64_t instruction) {
    uint64_t address = (uint64_t)site->displacement + (site->is_relative ? instruction : 0);
    if (site->base != NO_REGISTER)
        address += capture->registers[site->base];
    if (site->index != NO_REGISTER)
        address += capture->registers[site->index] * site->scale;
    return address;
}

void access_confirm(struct access_finder *finder, const struct perf_sample *sample,
                    uint64_t instruction, uint64_t address) {
    if (finder->confirmed.len >= CONFIRMATION_LIMIT)
        dict_free(&finder->confirmed);
    *dict_insert(&finder->confirmed, NULL, KEY_NUMBERS(sample->tid, instruction, address)) =
        sample->time;
}

static bool is_confirmed(const struct access_finder *finder, const struct perf_sample *sample,
                         uint64_t instruction, uint64_t address) {
    const uint64_t *time =
        dict_find(&finder->confirmed, KEY_NUMBERS(sample->tid, instruction, address));
    return time && sample->time < *time + CONFIRMATION_LIFE;
}

static bool estimate(struct access_finder *finder, const struct moment *moment,
                     const struct perf_sample *sample, struct found_access *found) {
    uint64_t pc = sample->ip;
    struct known_site *known = moment->capture.known ? site_at(finder, moment, pc, false) : NULL;
    const struct access_site *site = known ? &known->site : &(struct access_site){SITE_UNCLEAR};
    struct access *access = &found->access;
    found->instruction = pc - site->back;
    if (site->kind == SITE_NONE || !set_code(moment, found->instruction, access))
        return false;
    access->size = site->size;
    access->flags = site->flags;
    access->basis = site->kind == SITE_UNCLEAR ? ACCESS_UNCLEAR
                    : site->overwrites         ? ACCESS_OVERWRITTEN
                                               : ACCESS_FROM_REGISTERS;
    if (site->kind == SITE_THREAD_LOCAL)
        access->holder.kind = HOLDER_THREAD_LOCAL;
    if (site->kind != SITE_OPERAND)
        return true;
    /* Samples at a compare and at its branch stand for the same instruction. */
    found->known = access_sampled_site(finder, sample, found->instruction);
    if (site->overwrites)
        return true;
    uint64_t address =
        operand_address(site, &moment->capture, found->instruction) - (uint64_t)site->moves_base;
    if (site->is_bypassed && !is_confirmed(finder, sample, found->instruction, address)) {
        *access = (struct access){.code = access->code, .basis = ACCESS_UNCLEAR};
        return true;
    }
    access->address = address;
    locate(finder, moment, access);
    return true;
}

static bool measure(struct access_finder *finder, const struct moment *moment,
                    const struct perf_sample *sample, uint64_t event_flags,
                    struct found_access *found) {
    static const uint8_t flags_of[] = {
        [OPERATION_LOAD] = ACCESS_READS, [OPERATION_STORE] = ACCESS_WRITES};
    struct access *access = &found->access;
    *access = (struct access){
        .address = sample->address,
        .source = sample->data_source,
        .latency = sample->latency,
        .basis = sample->address ? ACCESS_EXACT : ACCESS_UNCLEAR,
        .flags = flags_of[data_source_operation(sample->data_source, event_flags)],
    };
    if (!access->flags || !set_code(moment, sample->ip, access))
        return false;
    struct known_site *known = site_at(finder, moment, sample->ip, true);
    if (known && known->site.kind == SITE_OPERAND) {
        *found = (struct found_access){*access, known, sample->ip};
        access->size = known->site.size;
        access->flags |= known->site.flags;
    }
    if (sample->address)
        locate(finder, moment, access);
    return true;
}

bool access_of_sample(struct access_finder *finder, const struct perf_sample *sample,
                      uint64_t event_flags, struct found_access *found) {
    bool is_fault = event_flags & EVENT_FAULT_ADDRESSES;
    if (!(event_flags & EVENT_ANY_ADDRESSES) || !is_pid(sample->pid) ||
        (sample->in_kernel && !is_fault))
        return false;
    struct moment moment = moment_of(finder, sample);
    *found = (struct found_access){0};
    if (event_flags & EVENT_MEASURED_ADDRESSES)
        return measure(finder, &moment, sample, event_flags, found);
    if (!is_fault)
        return estimate(finder, &moment, sample, found);
    /* A fault within a system call belongs to the code that made the call. */
    if (!set_code(&moment, sample->in_kernel ? moment.capture.pc : sample->ip, &found->access))
        return false;
    found->access.address = sample->address;
    locate(finder, &moment, &found->access);
    return true;
}

bool access_of_emulated(struct access_finder *finder, const struct perf_sample *sample,
                        const struct emulated_access *emulated, struct access *access) {
    struct moment moment = moment_of(finder, sample);
    *access = (struct access){.address = emulated->address,
                              .basis = ACCESS_FROM_REGISTERS,
                              .size = emulated->size,
                              .flags = emulated->flags};
    if (!set_code(&moment, emulated->instruction, access))
        return false;
    locate(finder, &moment, access);
    return true;
}

void access_finder_free(struct access_finder *finder) {
    dict_free(&finder->decoder_memory.by_function);
    arena_free(&finder->decoder_memory.arena);
    dict_free(&finder->sites);
    dict_free(&finder->by_instruction);
    dict_free(&finder->confirmed);
}
