/* Linkers lay stubs out in many ways, but each jumps through a slot that a relocation fills. So
 * decode the slot's address from the stub, and take the name from its relocation. */
#include "symbols/elf/plt.h"

#include "base/map.h"
#include "base/text.h"
#include "symbols/code/x86_padding.h"
#include "unwind/code/instruction.h"

struct reader {
    const struct elf_file *file;
    VEC(struct plt_stub) targets;
    struct map by_slot; /* to indexes in `targets` */
    u64_vec lazy_slots; /* in the order of their relocations */
    uint64_t got;
};

static bool is_plt(const struct elf_section *section) {
    return text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
}

static const char *symbol_name(const struct elf_file *file, size_t table, uint64_t index) {
    if (!index || table >= file->sections.len)
        return NULL;
    const struct elf_section *symbols = &file->sections.items[table];
    size_t entry_size = file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    struct cursor in = cursor_at(symbols->content.stored, index * entry_size);
    uint32_t name = cursor_u32(&in);
    if (!name || symbols->header.sh_link >= file->sections.len)
        return NULL;
    return section_string(&file->sections.items[symbols->header.sh_link].content, name);
}

/* The loader fills such a slot with what the function at the addend returns. */
static bool is_irelative(const struct elf_file *file, uint64_t info) {
    return info == (file->machine == EM_X86_64    ? R_X86_64_IRELATIVE
                    : file->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE
                    : file->machine == EM_ARM     ? R_ARM_IRELATIVE
                                                  : R_386_IRELATIVE);
}

static void read_relocations(struct reader *reader, const struct elf_section *section) {
    const struct elf_file *file = reader->file;
    bool lazy = text_ends_with(section->name, "plt");
    for (struct cursor in = cursor_of(section->content.stored); in.left;) {
        uint64_t slot = cursor_uint(&in, file->word_size), info = cursor_uint(&in, file->word_size);
        uint64_t addend =
            section->header.sh_type == SHT_RELA ? cursor_uint(&in, file->word_size) : 0;
        uint64_t symbol = info >> (file->word_size == 8 ? 32 : 8);
        if (lazy)
            vec_push(&reader->lazy_slots, slot);
        if ((!symbol && !is_irelative(file, info)) || slot == MAP_NO_KEY)
            continue;
        if (!symbol && section->header.sh_type == SHT_REL) {
            struct cursor stored = cursor_of(elf_file_bytes_at(file, slot));
            addend = cursor_uint(&stored, file->word_size);
        }
        map_insert(&reader->by_slot, slot, NULL)->value = reader->targets.len;
        vec_push(&reader->targets,
                 (struct plt_stub){.target = symbol_name(file, section->header.sh_link, symbol),
                                   .chooser = symbol ? 0 : addend});
    }
}

/* Each decoder moves past the stub at `address`, or past an instruction if there is none, and
 * returns the address of its slot, or 0. */

/* The slot that `jmp *SLOT` or, before a retpoline, `mov SLOT,%reg` reads. `next` is the address
 * after the instruction. */
static uint64_t x86_operand(const struct reader *reader, struct span code, uint64_t next) {
    struct cursor in = cursor_of(code);
    uint8_t opcode = cursor_u8(&in);
    while (opcode == 0xf2 || opcode == 0x3e || opcode == 0x4c) /* bnd, notrack, %r11 */
        opcode = cursor_u8(&in);
    if (opcode == 0x68) { /* push: the lazy half of a stub that is split in two */
        uint32_t index = cursor_u32(&in);
        index /= reader->file->machine == EM_X86_64 ? 1 : (uint32_t)sizeof(Elf32_Rel);
        return index < reader->lazy_slots.len ? reader->lazy_slots.items[index] : 0;
    }
    uint8_t form = cursor_u8(&in), addressing = form & 0xc7;
    uint32_t operand = cursor_u32(&in);
    if (in.failed || !(opcode == 0x8b || (opcode == 0xff && (form & 0x38) == 0x20)))
        return 0;
    if (reader->file->machine == EM_X86_64)
        return addressing == 0x05 ? next + (uint64_t)(int64_t)(int32_t)operand : 0;
    return addressing == 0x05   ? operand
           : addressing == 0x83 ? (uint32_t)(reader->got + operand)
                                : 0;
}

/* Linkers differ in the size of a stub and in what it does first, so read on to its jump. */
static uint64_t x86_slot(const struct reader *reader, struct cursor *in, uint64_t address) {
    bool is_64_bit = reader->file->machine == EM_X86_64;
    size_t padding = x86_padding_size((struct span){in->at, in->left}, is_64_bit);
    if (padding) {
        cursor_skip(in, padding);
        return 0;
    }
    uint64_t slot = 0;
    struct instruction instruction;
    do {
        instruction_decode(is_64_bit ? SET_X86_64 : SET_X86, (struct span){in->at, in->left},
                           &instruction);
        struct span code = cursor_take(in, instruction.size ? instruction.size : 1);
        address += code.size;
        slot = slot ? slot : x86_operand(reader, code, address);
    } while (in->left && (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_CALL));
    return slot;
}

static uint64_t aarch64_slot(struct cursor *in, uint64_t address) {
    uint32_t adrp = cursor_u32(in);
    if (adrp == 0xd503245f) { /* bti c */
        adrp = cursor_u32(in);
        address += 4;
    }
    if ((adrp & 0x9f00001f) != 0x90000010)
        return 0;
    uint32_t ldr = cursor_u32(in);
    for (int i = 0; i < 3 && cursor_u32(in) != 0xd61f0220;) /* br x17, perhaps after autia1716 */
        i++;
    int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return (address & ~UINT64_C(0xfff)) + ((uint64_t)pages << 12) +
           (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static uint32_t arm_immediate(uint32_t instruction) {
    uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 0xf) * 2;
    return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static uint64_t arm_slot(struct cursor *in, uint64_t address) {
    uint32_t instruction = cursor_u32(in);
    if ((instruction & 0xffff) == 0x4778) { /* bx pc: the entry for callers in Thumb code */
        instruction = cursor_u32(in);
        address += 4;
    }
    if (instruction == 0xe59fc004) { /* ldr ip, [pc, #4]: the distance follows an add and a load */
        cursor_skip(in, 8);
        return (uint32_t)(address + 12 + cursor_u32(in));
    }
    if ((instruction & 0xfffff000) != 0xe28fc000) /* add ip, pc, #N */
        return 0;
    uint32_t slot = (uint32_t)address + 8;
    do {
        slot += arm_immediate(instruction);
        instruction = cursor_u32(in);
    } while ((instruction & 0xfffff000) == 0xe28cc000); /* add ip, ip, #N */
    return slot + (instruction & 0xfff);
}

static void read_stubs(struct plt *plt, const struct reader *reader,
                       const struct elf_section *section) {
    uint64_t end = section->header.sh_addr + section->content.stored.size;
    for (struct cursor in = cursor_of(section->content.stored); in.left;) {
        uint64_t address = end - in.left, slot;
        if (reader->file->machine == EM_AARCH64)
            slot = aarch64_slot(&in, address);
        else if (reader->file->machine == EM_ARM)
            slot = arm_slot(&in, address);
        else
            slot = x86_slot(reader, &in, address);
        const struct map_entry *entry = slot ? map_find(&reader->by_slot, slot) : NULL;
        if (!entry)
            continue;
        struct plt_stub stub = reader->targets.items[entry->value];
        stub.code = (struct code_range){address, end - in.left};
        struct plt_stub *last = plt->stubs.len ? vec_last(&plt->stubs) : NULL;
        if (last && last->code.end == address && last->target == stub.target &&
            last->chooser == stub.chooser)
            last->code.end = stub.code.end;
        else
            vec_push(&plt->stubs, stub);
    }
}

static int compare_stubs(const void *a, const void *b) {
    return COMPARE(((const struct plt_stub *)a)->code.start,
                   ((const struct plt_stub *)b)->code.start);
}

/* On 32-bit x86, slots count from %ebx, which points at .got.plt. With mold it points at .got. Its
 * .plt starts with `push %ecx`, perhaps after endbr32, and only it has .plt.got without .plt. */
static uint64_t got_base(const struct elf_file *file) {
    struct cursor first = cursor_of(elf_file_section_bytes(file, ".plt"));
    if (first.left && *first.at == 0xf3)
        cursor_skip(&first, 4);
    bool is_mold = first.left ? *first.at == 0x51 : elf_file_section(file, ".plt.got") != NULL;
    const struct elf_section *got = is_mold ? NULL : elf_file_section(file, ".got.plt");
    got = got ? got : elf_file_section(file, ".got");
    return got ? got->header.sh_addr : 0;
}

static void read_plt(struct plt *plt, const struct elf_file *file) {
    struct reader reader = {.file = file, .got = got_base(file)};
    static const char *const tables[] = {".rela.plt", ".rela.iplt", ".rela.dyn",
                                         ".rel.plt",  ".rel.iplt",  ".rel.dyn"};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        const struct elf_section *section = elf_file_section(file, tables[i]);
        if (section)
            read_relocations(&reader, section);
    }
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_LEN(stubs); i++) {
        const struct elf_section *section = elf_file_section(file, stubs[i]);
        if (section)
            read_stubs(plt, &reader, section);
    }
    vec_sort(&plt->stubs, compare_stubs);
    vec_free(&reader.targets);
    vec_free(&reader.lazy_slots);
    map_free(&reader.by_slot);
}

static void read_if_needed(struct plt *plt, const struct elf_file *binary, uint64_t address) {
    const struct elf_section *section = elf_file_code_section(binary, address);
    plt->read = section && is_plt(section);
    if (plt->read)
        read_plt(plt, binary);
    else if (section)
        plt->elsewhere = (struct code_range){section->header.sh_addr,
                                             section->header.sh_addr + section->header.sh_size};
}

const struct plt_stub *plt_find(struct plt *plt, const struct elf_file *binary, uint64_t address) {
    if (!plt->read && !code_range_holds(plt->elsewhere, address))
        read_if_needed(plt, binary, address);
    size_t after = vec_upper_bound(&plt->stubs, code.start, address);
    return after && address < plt->stubs.items[after - 1].code.end ? &plt->stubs.items[after - 1]
                                                                   : NULL;
}

void plt_free(struct plt *plt) {
    vec_free(&plt->stubs);
}
