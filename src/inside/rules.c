#include "inside/rules.h"

#include <dlfcn.h>
#include <link.h>

enum {
    SET_BITS = 13,
    WAYS = 4,
    RULE_BITS = 30,
    ADDRESS_BITS = 64 - RULE_BITS + SET_BITS,
    WORD = sizeof(uintptr_t),
#ifdef __aarch64__
    INSTRUCTION_ALIGNMENT = 4,
#else
    INSTRUCTION_ALIGNMENT = 1,
#endif
};

/* An entry is one word, with a rule and the rest of its address, so threads need no lock. */
static uint64_t cache[1 << SET_BITS][WAYS];

uint64_t recent_rules[RECENT_RULES];

struct loaded_code {
    uintptr_t address; /* that is sought */
    uintptr_t start, end, eh_frame_header;
};

static int search_segments(struct dl_phdr_info *info, size_t size, void *context) {
    struct loaded_code *code = context, found = {code->address, UINTPTR_MAX};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            found.eh_frame_header = start;
        if (segment->p_type != PT_LOAD)
            continue;
        found.start = start < found.start ? start : found.start;
        found.end = start + segment->p_memsz;
    }
    if (code->address < found.start || code->address >= found.end)
        return 0;
    *code = found;
    return 1;
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE
#pragma weak _dl_find_object
#endif

static __attribute__((noinline)) struct loaded_code find_code(uintptr_t address) {
    struct loaded_code code = {address};
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    struct dl_find_object found;
    if (_dl_find_object)
        return _dl_find_object((void *)address, &found)
                   ? code
                   : (struct loaded_code){address, (uintptr_t)found.dlfo_map_start,
                                          (uintptr_t)found.dlfo_map_end,
                                          (uintptr_t)found.dlfo_eh_frame};
#endif
    dl_iterate_phdr(search_segments, &code);
    return code;
}

uintptr_t loaded_code_start(uintptr_t address) {
    return find_code(address).start;
}

/* The loader may tell only of the segment with the code, so the tables get no bounds. They are
 * trusted as far as the program's own exceptions trust them. */
static bool find_entry(uintptr_t address, struct rule_scratch *scratch) {
    const uintptr_t reach = INT32_MAX;
    uintptr_t header = find_code(address).eh_frame_header;
    if (!header)
        return false;
    uintptr_t start = header > reach ? header - reach : 1;
    scratch->segment = (struct segment){.address = start, .size = header - start + reach};
    struct image *image = &scratch->image;
    image->bytes = (struct span){(const uint8_t *)start, (size_t)scratch->segment.size};
    image->arch = arch_native();
    image->segments = (segment_vec){.items = &scratch->segment, .len = 1};
    image->eh_frame_header = (struct loaded_bytes){{(const uint8_t *)header, reach}, header};
    image->eh_frame = (struct frame_table){.indexed = true}; /* building an index would allocate */
    image->debug_frame.indexed = true;
    return fde_find(image, address, &scratch->fde);
}

/* STEP_UNKNOWN if it does not fit in `bits`. */
static uint32_t pack(struct step_rule rule, unsigned frame_bits, unsigned bits) {
#ifdef __aarch64__
    uint32_t slots = rule.pc_slot << 1 | (rule.fp_slot != 0);
#else
    uint32_t slots = rule.fp_slot;
#endif
    uint32_t packed =
        (rule.kind | rule.frame << 2 | slots << (2 + frame_bits)) & ((1U << bits) - 1);
    struct step_rule again = rule_unpack(packed, frame_bits);
    bool fits =
        again.frame == rule.frame && again.pc_slot == rule.pc_slot && again.fp_slot == rule.fp_slot;
    return fits ? packed : STEP_UNKNOWN;
}

/* What is negative or no whole number of words becomes too large to be packed. */
static uint32_t words_of(int32_t bytes) {
    return bytes % WORD ? UINT32_MAX : (uint32_t)bytes / WORD;
}

static __attribute__((noinline)) uint32_t rule_of_row(const struct rule_scratch *scratch) {
    const struct arch *arch = arch_native();
    struct rule rule = cfi_rule(arch, &scratch->fde, &scratch->row);
    if (rule.kind == RULE_END)
        return STEP_ROOT;
    if (rule.kind != RULE_OFFSETS || !(rule.saved >> arch->ra & 1) || rule.lost >> arch->fp & 1 ||
        (rule.cfa_register != arch->sp && rule.cfa_register != arch->fp))
        return STEP_UNKNOWN;
    struct step_rule step = {
        .kind = rule.cfa_register == arch->sp ? STEP_FROM_SP : STEP_FROM_FP,
        .frame = words_of(rule.cfa_offset),
        .pc_slot = words_of(-rule.slots[arch->ra] * RULE_SLOT_SIZE),
        .fp_slot = words_of(-rule.slots[arch->fp] * RULE_SLOT_SIZE),
    };
    return pack(step, CACHED_FRAME_BITS, RULE_BITS);
}

static uint32_t read_rule(uintptr_t return_address, struct rule_scratch *scratch) {
    uint64_t work = 0;
    return find_entry(return_address - 1, scratch) &&
                   cfi_find_row_with(&scratch->rows, arch_native(), &scratch->fde,
                                     return_address - 1, &scratch->row, &work)
               ? rule_of_row(scratch)
               : STEP_UNKNOWN;
}

static uint32_t cached_rule(uintptr_t return_address, struct rule_scratch *scratch) {
    uint64_t key = return_address / INSTRUCTION_ALIGNMENT, tag = key >> SET_BITS;
    if (!tag || key >> ADDRESS_BITS)
        return STEP_UNKNOWN;
    uint64_t *set = cache[(key ^ tag) % (1 << SET_BITS)];
    size_t victim = tag % WAYS;
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t entry = __atomic_load_n(&set[way], __ATOMIC_RELAXED);
        if (entry >> RULE_BITS == tag)
            return entry & ((1U << RULE_BITS) - 1);
        if (!entry) {
            victim = way;
            break;
        }
    }
    uint32_t rule = read_rule(return_address, scratch);
    __atomic_store_n(&set[victim], tag << RULE_BITS | rule, __ATOMIC_RELAXED);
    return rule;
}

uint32_t rule_look_up(uintptr_t return_address, struct rule_scratch *scratch) {
    uint32_t rule = cached_rule(return_address, scratch);
    uint32_t small =
        pack(rule_unpack(rule, CACHED_FRAME_BITS), RECENT_FRAME_BITS, RECENT_RULE_BITS);
    if (small && !((uint64_t)return_address >> (64 - RECENT_RULE_BITS)))
        __atomic_store_n(recent_rule_of(return_address),
                         (uint64_t)return_address << RECENT_RULE_BITS | small, __ATOMIC_RELAXED);
    return rule;
}

void rules_forget(void) {
    for (size_t i = 0; i < RECENT_RULES; i++)
        __atomic_store_n(&recent_rules[i], 0, __ATOMIC_RELAXED);
    for (size_t set = 0; set < ARRAY_LEN(cache); set++)
        for (size_t way = 0; way < WAYS && __atomic_load_n(&cache[set][way], __ATOMIC_RELAXED);
             way++)
            __atomic_store_n(&cache[set][way], 0, __ATOMIC_RELAXED);
}
