#include "inside/rules.h"

#include "unwind/cfi.h"

#include <dlfcn.h>
#include <link.h>

enum {
    SET_BITS = 13,
    WAYS = 4,
    RULE_BITS = 30,
    ADDRESS_BITS = 64 - RULE_BITS + SET_BITS,
    WORD = sizeof(uintptr_t),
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

static struct loaded_code find_code(uintptr_t address) {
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
static bool find_entry(uintptr_t address, struct fde *fde) {
    const uintptr_t reach = INT32_MAX;
    uintptr_t header = find_code(address).eh_frame_header;
    if (!header)
        return false;
    uintptr_t start = header > reach ? header - reach : 1;
    struct segment around = {.address = start, .size = header - start + reach};
    struct image image = {
        .bytes = {(const uint8_t *)start, (size_t)around.size},
        .arch = arch_native(),
        .segments = {&around, 1},
        .eh_frame_header = {{(const uint8_t *)header, reach}, header},
        .eh_frame.indexed = true, /* building an index would allocate */
        .debug_frame.indexed = true,
    };
    return fde_find(&image, address, fde);
}

static uint32_t pack(enum step_kind kind, int32_t frame, int32_t fp_slot) {
    if (frame < 0 || frame % WORD || frame / WORD >> 20 || fp_slot < 0 || fp_slot / WORD >> 8)
        return STEP_UNKNOWN;
    return kind | (uint32_t)frame / WORD << 2 | (uint32_t)fp_slot / WORD << 22;
}

static __attribute__((noinline)) uint32_t read_rule(uintptr_t return_address) {
    const struct arch *arch = arch_native();
    struct fde fde;
    struct cfi_row row;
    uint64_t work = 0;
    if (arch->id != ARCH_X86_64 || !find_entry(return_address - 1, &fde) ||
        !cfi_find_row(arch, &fde, return_address - 1, &row, &work))
        return STEP_UNKNOWN;
    struct rule rule = cfi_rule(arch, &fde, &row);
    if (rule.kind == RULE_END)
        return STEP_ROOT;
    if (rule.kind != RULE_OFFSETS || rule.slots[arch->ra] * RULE_SLOT_SIZE != -WORD ||
        (rule.cfa_register != arch->sp && rule.cfa_register != arch->fp) ||
        rule.lost >> arch->fp & 1)
        return STEP_UNKNOWN;
    return pack(rule.cfa_register == arch->sp ? STEP_FROM_SP : STEP_FROM_FP, rule.cfa_offset,
                -rule.slots[arch->fp] * RULE_SLOT_SIZE);
}

static struct step_rule unpack(uint64_t entry) {
    return (struct step_rule){entry & 3, entry >> 2 & 0xfffff, entry >> 22 & 0xff};
}

static struct step_rule cached_rule(uintptr_t return_address) {
    uint64_t tag = (uint64_t)return_address >> SET_BITS;
    if (!tag || (uint64_t)return_address >> ADDRESS_BITS)
        return unpack(STEP_UNKNOWN);
    uint64_t *set = cache[(return_address ^ tag) % (1 << SET_BITS)];
    size_t victim = tag % WAYS;
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t entry = __atomic_load_n(&set[way], __ATOMIC_RELAXED);
        if (entry >> RULE_BITS == tag)
            return unpack(entry);
        if (!entry) {
            victim = way;
            break;
        }
    }
    uint64_t entry = tag << RULE_BITS | read_rule(return_address);
    __atomic_store_n(&set[victim], entry, __ATOMIC_RELAXED);
    return unpack(entry);
}

struct step_rule rule_look_up(uintptr_t return_address) {
    struct step_rule rule = cached_rule(return_address);
    if (rule.frame <= 0x3ff && rule.fp_slot <= 0xf && !((uint64_t)return_address >> ADDRESS_BITS))
        __atomic_store_n(recent_rule_of(return_address),
                         (uint64_t)return_address << 16 |
                             (uint32_t)(rule.fp_slot << 12 | rule.frame << 2 | rule.kind),
                         __ATOMIC_RELAXED);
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
