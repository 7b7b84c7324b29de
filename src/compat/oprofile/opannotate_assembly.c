/* opannotate --assembly, in objdump's layout. */
#include "base/file.h"
#include "compat/oprofile/opannotate.h"
#include "compat/oprofile/printing.h"

#include <inttypes.h>

/* A stretch of a symbol's code, and the samples in it. */
struct part {
    const struct sum *symbol;
    const struct function_code *code;
    const struct sum *first_site, *end_site;
};

typedef VEC(struct part) part_vec;

static const char *format_name(const struct arch *arch) {
    static const char *const names[ARCH_COUNT] = {
        [ARCH_X86_64] = "elf64-x86-64",
        [ARCH_X86] = "elf32-i386",
        [ARCH_AARCH64] = "elf64-littleaarch64",
        [ARCH_ARMV7] = "elf32-littlearm",
    };
    return names[arch->id];
}

static const struct arch *arch_of(const struct function_code *code) {
    return arch_by_name(interned(&code->names->strings, code->arch));
}

static const struct op_symbol *symbol_of(const struct op_listing *listing,
                                         const struct part *part) {
    return op_symbol_of(&listing->sums, part->symbol);
}

static void add_parts(struct op_listing *listing, const struct sum *symbol, part_vec *parts,
                      struct sums *codeless) {
    const struct function_code *last = NULL;
    for (const struct sum *site = symbol->first_child; site; site = site->next_sibling) {
        const struct function_code *code = code_store_find(&listing->store, site->key);
        if (code && code != last) {
            vec_push(parts, (struct part){symbol, code, site});
            sources_expect(&listing->sources, op_symbol_of(&listing->sums, symbol)->module, code);
        }
        if (code)
            vec_last(parts)->end_site = site->next_sibling;
        else
            sum_add_columns(sums_child(codeless, codeless->root, 0), site->amounts);
        last = code;
    }
}

/* Prints the line of the code at `offset` unless it is `*shown`. */
static void print_source_line(struct op_listing *listing, const struct part *part, uint64_t offset,
                              struct place *shown) {
    const struct names *names = part->code->names;
    const struct named_offset *chain = function_code_chain(part->code, offset);
    const struct place *place = chain ? &names->places.items[chain->first_place] : NULL;
    if (!place || !place->line || (place->file == shown->file && place->line == shown->line))
        return;
    *shown = *place;
    const char *path = interned(&names->strings, place->file);
    const struct source *source =
        sources_find(&listing->sources, symbol_of(listing, part)->module, path).source;
    const char *text = source ? source_line_text(source, place->line) : NULL;
    listing_print_margin(listing, NULL, stdout);
    if (text)
        print_source_text(stdout, text);
    else
        print_safely(stdout, "/* no text for %s:%u */", path_base(path), place->line);
    putchar('\n');
}

static void print_instruction(const struct part *part, const char *name,
                              const struct instruction *instruction) {
    const struct machine_code *machine = &part->code->machine;
    printf("%8" PRIx64 ":\t", instruction->address);
    bool is_jump = instruction->reference == REFERENCE_CODE;
    print_safely(stdout, "%-*s%s", *instruction->operands || is_jump ? 6 : 0, instruction->mnemonic,
                 *instruction->operands ? " " : "");
    print_safely(stdout, "%s", instruction->operands);
    if (instruction->reference != REFERENCE_NONE) {
        const char *label = function_code_label(part->code, instruction->target);
        uint64_t within = instruction->target - machine->address;
        printf("%s%" PRIx64,
               !is_jump                 ? "        # "
               : *instruction->operands ? ", "
                                        : " ",
               instruction->target);
        if (within && within < machine->bytes.size)
            print_safely(stdout, " <%s+0x%" PRIx64 ">", name, within);
        else if (!within || *label)
            print_safely(stdout, " <%s>", within ? label : name);
    }
    putchar('\n');
}

static void print_part(struct op_listing *listing, const struct part *part, bool is_first) {
    const struct function_code *code = part->code;
    const struct op_symbol *symbol = symbol_of(listing, part);
    const char *name = symbol->size ? symbol->name : interned(&code->names->strings, code->name);
    listing_print_margin(listing, NULL, stdout);
    printf("\n%0*" PRIx64, 2 * arch_of(code)->word_size, code->machine.address);
    print_safely(stdout, " <%s>:", name);
    if (is_first)
        listing_print_total(listing, part->symbol, stdout);
    putchar('\n');

    AUTO(disassembly_free) struct disassembly disassembly = {0};
    disassemble(arch_of(code), &code->machine, listing->syntax, &disassembly);
    size_t width = part->symbol->width;
    const struct sum *next = part->first_site;
    AUTO_FREE struct amount *counts = memory_new(width, sizeof *counts);
    struct place shown = {0};
    vec_for_each (instruction, &disassembly.instructions) {
        uint64_t offset = code->offset + (instruction->address - code->machine.address);
        const struct sum *first = next;
        memset(counts, 0, width * sizeof *counts);
        for (; next && next != part->end_site &&
               op_site_of(&listing->sums, next)->offset < offset + instruction->size;
             next = next->next_sibling)
            for (size_t i = 0; i < width; i++)
                amount_add(&counts[i], next->amounts[i]);
        if (listing->with_source)
            print_source_line(listing, part, offset, &shown);
        listing_print_margin(listing, next != first ? counts : NULL, stdout);
        print_instruction(part, name, instruction);
    }
}

static void print_parts(struct op_listing *listing, const part_vec *parts) {
    listing_print_preamble(listing, "Output annotated assembly listing with samples", stdout);
    vec_for_each (part, parts) {
        uint32_t image = symbol_of(listing, part)->image;
        if (part == parts->items || image != symbol_of(listing, part - 1)->image) {
            listing_print_margin(listing, NULL, stdout);
            putchar('\n');
            listing_print_margin(listing, NULL, stdout);
            print_line_safely(stdout, "%s:     file format %s",
                              interned(&listing->sums.set.catalog.images, image),
                              format_name(arch_of(part->code)));
        }
        print_part(listing, part, part == parts->items || part->symbol != part[-1].symbol);
    }
}

struct error *opannotate_print_assembly(struct op_listing *listing) {
    const struct sum *wanted = listing->sums.wanted;
    AUTO(sums_free) struct sums codeless = sums_new(wanted->width);
    AUTO_VEC sum_vec symbols = sums_below(wanted, 3, SUMS_HEAVIEST);
    AUTO_VEC part_vec parts = {0};
    bool is_any_chosen = false;
    vec_for_each (symbol, &symbols) {
        if (!op_reaches(&listing->sums, (*symbol)->amounts, wanted->amounts))
            continue;
        is_any_chosen = true;
        add_parts(listing, *symbol, &parts, &codeless);
    }
    if (!is_any_chosen)
        return error_hint(error_new("no symbol reaches --threshold"), "a lower one");
    static const char hint[] =
        "--image-path with the builds that ran; for the kernel, record with --vmlinux";
    if (!parts.len)
        return error_hint(error_new("the code of the chosen samples is not to be had"), hint);
    print_parts(listing, &parts);
    if (codeless.root->first_child)
        caveats_add(&listing->sources.warnings, "no-code", hint,
                    "%s of the samples are in code that is not to be had, and are not listed",
                    listing_share(listing, codeless.root->amounts).text);
    return NULL;
}
