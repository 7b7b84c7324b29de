/* The listing of instructions, with or without the source lines that they came from. */
#include "output/annotate/arrows.h"
#include "output/annotate/listing.h"
#include "output/text/shorten.h"

#include <inttypes.h>

enum {
    WHOLE_FUNCTION = 24, /* instructions; one this short is not folded */
    WHOLE_LOOP = 40,     /* nor is a hot loop this short */
    CONTEXT_BEFORE = 3,  /* more than after, for the cause of a sample comes before it */
    CONTEXT_AFTER = 1,
    LEAST_FOLD = 3,
    MNEMONIC_COLUMNS = 7,
};

enum row_kind {
    ROW_INSTRUCTION,
    ROW_SOURCE, /* the line of the instruction */
    ROW_FOLD,
};

struct row {
    enum row_kind kind;
    size_t first, count; /* instructions, within the part */
};

struct part_printer {
    const struct listing *listing;
    const struct annotated_part *part;
    const struct annotated_instruction *instructions;
    VEC(struct row) rows;
    struct arrow_margin arrows;
    int address_columns;
    struct buffer text;
};

/* The instruction that a jump leads to within the part, or SIZE_MAX. */
static size_t target_of(const struct annotated_part *part, size_t jump) {
    const struct instruction *code = part->disassembly.instructions.items;
    if (code[jump].reference != REFERENCE_CODE || code[jump].flow == FLOW_CALL)
        return SIZE_MAX;
    size_t after = vec_upper_bound(&part->disassembly.instructions, address, code[jump].target);
    return after && code[after - 1].address == code[jump].target ? after - 1 : SIZE_MAX;
}

static void show(bool *shown, size_t from, size_t to) {
    memset(shown + from, true, to - from);
}

/* NULL if nothing in the part is hot. */
static bool *choose_instructions(const struct part_printer *printer, uint64_t threshold) {
    size_t count = printer->part->count, last_hot = SIZE_MAX, last_shown = SIZE_MAX;
    AUTO_FREE bool *shown = memory_new(count, sizeof *shown);
    for (size_t i = 0; i < count; i++) {
        const struct annotated_instruction *instruction = &printer->instructions[i];
        if (instruction->total.weight >= threshold ||
            (printer->listing->unfolded && instruction->own)) {
            last_hot = i;
            show(shown, i > CONTEXT_BEFORE ? i - CONTEXT_BEFORE : 0,
                 i + CONTEXT_AFTER < count ? i + CONTEXT_AFTER + 1 : count);
        }
        size_t loop = target_of(printer->part, i);
        if (last_hot != SIZE_MAX && loop <= last_hot && i - loop <= WHOLE_LOOP)
            show(shown, loop, i + 1);
    }
    if (last_hot == SIZE_MAX)
        return NULL;
    if (count <= WHOLE_FUNCTION)
        show(shown, 0, count);
    for (size_t i = 0; i <= count; i++) {
        if (i < count && !shown[i])
            continue;
        if (i - (last_shown + 1) < LEAST_FOLD)
            show(shown, last_shown + 1, i);
        last_shown = i;
    }
    return TAKE(shown);
}

static void make_rows(struct part_printer *printer, const bool *shown, bool with_source) {
    size_t count = printer->part->count;
    AUTO_FREE size_t *row_of = memory_new(count, sizeof *row_of);
    uint32_t last_line = NO_LINE;
    for (size_t i = 0; i < count; i++) {
        uint32_t line = shown[i] ? printer->instructions[i].line : NO_LINE;
        if (with_source && line != last_line && line != NO_LINE)
            vec_push(&printer->rows, (struct row){ROW_SOURCE, i, 0});
        last_line = line;
        row_of[i] = printer->rows.len;
        if (!shown[i] && i && !shown[i - 1])
            vec_last(&printer->rows)->count++;
        else
            vec_push(&printer->rows, (struct row){shown[i] ? ROW_INSTRUCTION : ROW_FOLD, i, 1});
    }
    AUTO_VEC arrow_vec arrows = {0};
    for (size_t i = 0; i < count; i++) {
        size_t target = shown[i] ? target_of(printer->part, i) : SIZE_MAX;
        if (target != SIZE_MAX && shown[target])
            vec_push(&arrows, (struct arrow){row_of[i], row_of[target]});
    }
    printer->arrows = arrow_margin_make(&arrows, printer->rows.len);
}

/* Puts all before the text, and returns the columns. */
static size_t put_margin(struct part_printer *printer, const struct row *row) {
    const struct listing *listing = printer->listing;
    struct amount self = {0}, total = {0};
    for (size_t i = row->first; i < row->first + row->count; i++) {
        amount_add(&self, printer->instructions[i].self);
        amount_add(&total, printer->instructions[i].total);
    }
    if (total.weight > listing->annotation->total.weight) /* recursion, within one fold */
        total = listing->annotation->total;
    size_t used = listing_put_shares(listing, self, total);
    printer->text.len = 0;
    if (row->kind == ROW_INSTRUCTION)
        buffer_printf(&printer->text, "  %*" PRIx64 "  ", printer->address_columns,
                      printer->instructions[row->first].code.address);
    else
        buffer_printf(&printer->text, "  %*s  ", printer->address_columns, "");
    arrow_margin_draw(&printer->arrows, (size_t)(row - printer->rows.items),
                      listing->terminal->unicode, &printer->text);
    terminal_put(listing->terminal, STYLE_DIM, buffer_string(&printer->text));
    printer->text.len = 0;
    return used + (size_t)printer->address_columns + 4 + arrow_margin_columns(&printer->arrows);
}

static void print_instruction(struct part_printer *printer, size_t index, size_t used) {
    const struct listing *listing = printer->listing;
    const struct annotated_instruction *instruction = &printer->instructions[index];
    const struct instruction *code = &instruction->code;
    struct buffer *text = &printer->text;
    if (*code->operands || code->reference == REFERENCE_CODE)
        buffer_printf(text, "%-*s %s", MNEMONIC_COLUMNS, code->mnemonic, code->operands);
    else
        buffer_add_text(text, code->mnemonic);
    if (*instruction->target_name) {
        buffer_add_text(text, code->reference == REFERENCE_CODE ? "" : "  # ");
        shorten_name(listing->terminal, instruction->target_name,
                     listing_room(listing, used + text->len), text);
    } else if (code->reference == REFERENCE_CODE) {
        buffer_printf(text, "%" PRIx64, code->target);
    }
    bool is_hot = amount_share(instruction->total, listing->annotation->total) >= 0.1;
    enum style style = !instruction->own ? STYLE_DIM : is_hot ? STYLE_BOLD : STYLE_PLAIN;
    listing_end_row(listing, style, buffer_string(text), used);
}

static void print_source(struct part_printer *printer, size_t index, size_t used) {
    const struct listing *listing = printer->listing;
    const struct annotated_line *line =
        &listing->annotation->lines.items[printer->instructions[index].line];
    buffer_add_text(&printer->text, "; ");
    const struct annotated_line *outermost = line;
    while (outermost->caller != NO_LINE)
        outermost = &listing->annotation->lines.items[outermost->caller];
    listing_add_place(listing, outermost, &printer->text);
    if (line != outermost) {
        buffer_add_text(&printer->text, listing_glyph(listing, " › ", " > "));
        listing_add_place(listing, line, &printer->text);
    }
    if (line->text) {
        buffer_add_text(&printer->text, "  ");
        listing_add_source(listing, line, SIZE_MAX, &printer->text);
    } else if (line->depth) {
        buffer_add_text(&printer->text, "  inlined ");
        size_t room = listing_room(listing, used + printer->text.len);
        shorten_name(listing->terminal, line->function, room < 100 ? room : 100, &printer->text);
    }
    listing_end_row(listing, STYLE_COMMAND, buffer_string(&printer->text), used);
}

static void print_titles(struct part_printer *printer) {
    const struct listing *listing = printer->listing;
    size_t used = listing_put_titles(listing), gap = 2 + arrow_margin_columns(&printer->arrows);
    terminal_printf(listing->terminal, STYLE_DIM, "  %*s%*s", printer->address_columns, "Address",
                    (int)gap, "");
    used += 2 + (size_t)printer->address_columns + gap;
    buffer_add_text(&printer->text, printer->part->inlined ? "Inlined into " : "Instructions");
    if (printer->part->inlined)
        shorten_name(listing->terminal, printer->part->name,
                     listing_room(listing, used + printer->text.len), &printer->text);
    listing_end_row(listing, printer->part->inlined ? STYLE_PLAIN : STYLE_DIM,
                    buffer_string(&printer->text), used);
}

static void print_part(struct part_printer *printer) {
    int digits =
        snprintf(NULL, 0, "%" PRIx64, printer->instructions[printer->part->count - 1].code.address);
    printer->address_columns = digits > 7 ? digits : 7;
    print_titles(printer);
    vec_for_each (row, &printer->rows) {
        size_t used = put_margin(printer, row);
        if (row->kind == ROW_INSTRUCTION) {
            print_instruction(printer, row->first, used);
        } else if (row->kind == ROW_SOURCE) {
            print_source(printer, row->first, used);
        } else {
            buffer_printf(&printer->text, "%s %s instructions",
                          listing_glyph(printer->listing, "⋯", "..."), text_count(row->count).text);
            listing_end_row(printer->listing, STYLE_DIM, buffer_string(&printer->text), used);
        }
    }
}

void listing_print_assembly(const struct listing *listing, bool with_source) {
    const struct annotation *annotation = listing->annotation;
    AUTO_VEC u64_vec weights = {0};
    vec_for_each (instruction, &annotation->instructions)
        vec_push(&weights, instruction->total.weight);
    uint64_t threshold = listing_threshold(listing, &weights);
    size_t cold_parts = 0, printed = 0;
    struct amount cold_self = {0};
    vec_for_each (part, &annotation->parts) {
        struct part_printer printer = {.listing = listing,
                                       .part = part,
                                       .instructions =
                                           &annotation->instructions.items[part->first]};
        AUTO_FREE bool *shown = choose_instructions(&printer, threshold);
        if (!shown) {
            cold_parts++;
            for (size_t i = 0; i < part->count; i++)
                amount_add(&cold_self, printer.instructions[i].self);
            continue;
        }
        if (printed++)
            terminal_newline(listing->terminal);
        make_rows(&printer, shown, with_source);
        print_part(&printer);
        vec_free(&printer.rows);
        arrow_margin_free(&printer.arrows);
        buffer_free(&printer.text);
    }
    if (cold_parts) {
        listing_put_shares(listing, cold_self, cold_self);
        terminal_line(listing->terminal, STYLE_DIM, "  in %zu more stretch%s of code", cold_parts,
                      cold_parts > 1 ? "es" : "");
    }
}
