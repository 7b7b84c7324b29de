#include "import/text/folded.h"

#include "base/interner.h"
#include "base/text.h"
#include "import/import.h"
#include "import/spans.h"
#include "import/text/encoding.h"
#include "recording/format.h"
#include "recording/writer.h"

#define KERNEL_MARK "_[k]"
#define TOTAL_LIMIT (UINT64_C(1) << 53) /* what JSON's readers can count exactly */

enum {
    MOST_DECIMALS = 6,
    NAME_LIMIT = 1 << 20,
    QUOTED_LENGTH = 40,
};

/* `digits` times ten to the `exponent`. */
struct count {
    uint64_t digits;
    int exponent;
};

struct line {
    struct span stack;
    struct count count;
};

static bool take_if(struct cursor *in, const char *characters) {
    bool is_there = in->left && strchr(characters, *in->at);
    cursor_skip(in, is_there);
    return is_there;
}

static bool has_digit(const struct cursor *in) {
    return in->left && *in->at >= '0' && *in->at <= '9';
}

/* Not through a double, nor by the locale. Digits that no count could use are dropped. */
static bool parse_count(struct span word, struct count *count) {
    struct cursor in = cursor_of(word);
    *count = (struct count){0};
    bool is_fraction = false, has_digits = false;
    while (word.size < 400 &&
           (has_digit(&in) || (!is_fraction && (is_fraction = take_if(&in, "."))))) {
        if (!has_digit(&in))
            break;
        bool fits = count->digits <= TOTAL_LIMIT;
        uint64_t digit = (uint64_t)(cursor_u8(&in) - '0');
        count->digits = fits ? 10 * count->digits + digit : count->digits;
        count->exponent += !fits - is_fraction;
        has_digits = true;
    }
    if (take_if(&in, "eE")) {
        int sign = !take_if(&in, "+") && take_if(&in, "-") ? -1 : 1, power = 0;
        has_digits &= has_digit(&in);
        while (has_digit(&in) && power < 100)
            power = 10 * power + cursor_u8(&in) - '0';
        count->exponent += sign * power;
    }
    for (; count->exponent < 0 && count->digits % 10 == 0; count->exponent++)
        count->digits /= 10;
    return has_digits && !in.left;
}

/* Rounds, and gives more than TOTAL_LIMIT where the count is too large. */
static uint64_t scaled(struct count count, int decimals) {
    uint64_t value = count.digits;
    for (int power = count.exponent + decimals; power > 0 && value <= TOTAL_LIMIT; power--)
        value *= 10;
    for (int power = count.exponent + decimals; power < 0; power++)
        value = (value + (power == -1 ? 5 : 0)) / 10;
    return value;
}

static struct span last_word(struct span text) {
    size_t start = text.size;
    while (start && !text_ends_in_blank((struct span){text.data, start}))
        start--;
    return text.size ? (struct span){text.data + start, text.size - start} : text;
}

static bool parse_line(struct span text, struct line *line) {
    struct span word = last_word(text);
    line->stack = text_trim((struct span){text.data, text.size - word.size});
    return parse_count(word, &line->count);
}

static bool is_remark(struct span text) {
    return !text.size || (text.data[0] == '#' && (text.size == 1 || text.data[1] == ' '));
}

static struct error *check_encoding(size_t number, struct span line) {
    size_t first_end = span_find(line, ";");
    if (text_is_utf8(line) || (text_is_cut_thread_name(span_to(line, first_end)) &&
                               text_is_utf8(span_from(line, first_end))))
        return NULL;
    return error_hint(error_new("line %zu of the folded stacks is not UTF-8", number),
                      "convert it from the encoding that it has, as in: "
                      "iconv -f WINDOWS-1252 -t UTF-8 FILE | scorch report -");
}

static struct error *bad_line(size_t number, struct span text) {
    struct span word = last_word(text);
    return error_hint(
        error_new("line %zu of the folded stacks ends in '%.*s', which is no count", number,
                  (int)(word.size < QUOTED_LENGTH ? word.size : QUOTED_LENGTH), word.data),
        "end each line with a space and a number such as 1234 or 12.5, with no sign or comma");
}

/* Checks every line, and finds how many decimals the counts need. */
static struct error *survey(struct span text, int *decimals) {
    size_t number = 0, stacks = 0, with_two_counts = 0, bad_number = 0;
    struct span bad = {0};
    bool has_callers = false;
    for (struct cursor rest = cursor_of(text); rest.left;) {
        struct span whole = text_next_line(&rest);
        struct line line, shorter;
        number++;
        if (is_remark(whole))
            continue;
        if (!parse_line(whole, &line)) {
            bad = bad_number ? bad : whole;
            bad_number = bad_number ?: number;
            continue;
        }
        stacks += line.stack.size > 0;
        has_callers |= memchr(whole.data, ';', whole.size) != NULL;
        with_two_counts += parse_line(line.stack, &shorter) && shorter.stack.size;
        if (-line.count.exponent > *decimals)
            *decimals = -line.count.exponent < MOST_DECIMALS ? -line.count.exponent : MOST_DECIMALS;
    }
    if (!stacks || (bad_number && !has_callers))
        return import_no_profile();
    if (bad_number)
        return bad_line(bad_number, bad);
    if (stacks > 1 && with_two_counts == stacks)
        return error_hint(
            error_new("every line ends in two counts, as in a differential flame graph"),
            "scorch diff OLD NEW, with the two files that it was made from");
    return NULL;
}

struct unfolding {
    struct writer *writer;
    struct interner names; /* a frame's offset is the number of its name */
    u32_vec frames;        /* by name */
    struct map threads;    /* by name */
    uint32_t modules[2];   /* 1 + the id, or 0; the second is the kernel */
    uint32_t process;
};

static void unfolding_free(struct unfolding *unfolding) {
    writer_free(unfolding->writer);
    interner_free(&unfolding->names);
    vec_free(&unfolding->frames);
    map_free(&unfolding->threads);
}

static uint32_t name_number(struct unfolding *unfolding, struct span name) {
    uint32_t number = intern_n(&unfolding->names, (const char *)name.data,
                               name.size < NAME_LIMIT ? name.size : NAME_LIMIT);
    vec_resize(&unfolding->frames, unfolding->names.strings.len);
    return number;
}

static uint32_t frame_of(struct unfolding *unfolding, struct span name) {
    uint32_t number = name_number(unfolding, name);
    if (unfolding->frames.items[number])
        return unfolding->frames.items[number] - 1;
    const char *text = interned(&unfolding->names, number);
    bool is_kernel = strlen(text) > strlen(KERNEL_MARK) && text_ends_with(text, KERNEL_MARK);
    uint32_t *module = &unfolding->modules[is_kernel];
    if (!*module)
        *module =
            1 + writer_module(unfolding->writer,
                              &(struct module_info){is_kernel ? MODULE_KERNEL : MODULE_ANONYMOUS,
                                                    is_kernel ? "[kernel]" : "[folded]"});
    AUTO_FREE char *plain =
        string_copy_n(text, strlen(text) - (is_kernel ? strlen(KERNEL_MARK) : 0));
    writer_symbol(unfolding->writer, &(struct symbol_info){*module - 1, number + 1, 1, plain, ""});
    uint32_t frame = writer_frame(unfolding->writer, *module - 1, number + 1, 0, NULL);
    unfolding->frames.items[number] = frame + 1;
    return frame;
}

static uint32_t thread_of(struct unfolding *unfolding, struct span name) {
    uint32_t number = name_number(unfolding, name);
    bool added;
    struct map_entry *entry = map_insert(&unfolding->threads, number, &added);
    if (added)
        entry->value = writer_thread(
            unfolding->writer,
            &(struct thread_info){unfolding->process, 0, interned(&unfolding->names, number)});
    return (uint32_t)entry->value;
}

/* Passes over empty ones. */
static struct span next_name(struct cursor *stack) {
    while (take_if(stack, ";"))
        ;
    const uint8_t *end = stack->left ? memchr(stack->at, ';', stack->left) : NULL;
    return cursor_take(stack, end ? (size_t)(end - stack->at) : stack->left);
}

/* Whether a line begins with a thread's name cannot be told, so that counts as a caller. Only
 * before the mark of truncation is it none. False if the stack is too deep. */
static bool place(struct unfolding *unfolding, struct span text, struct sample *sample) {
    struct cursor rest = cursor_of(text), ahead = rest;
    struct span thread = span_of(NO_THREAD_NAME), first = next_name(&ahead);
    bool is_marked = span_is(first, TRUNCATION_MARK);
    if (!is_marked && (is_marked = span_is(next_name(&ahead), TRUNCATION_MARK)))
        thread = first;
    rest = is_marked ? ahead : rest;
    sample->thread = thread_of(unfolding, thread);
    sample->stack = is_marked ? STACK_MARKED : STACK_WHOLE;
    size_t depth = 0;
    for (struct span name; (name = next_name(&rest)).size || !depth;) {
        if (++depth > STACK_DEPTH_LIMIT)
            return false;
        sample->stack = writer_stack(unfolding->writer, sample->stack,
                                     frame_of(unfolding, name.size ? name : span_of("[unknown]")));
    }
    return true;
}

static void write_facts(struct unfolding *unfolding, int decimals) {
    struct writer *writer = unfolding->writer;
    writer_run(writer, &(struct run_info){.origin = ORIGIN_FOLDED});
    writer_event(
        writer, &(struct event_info){"folded stacks", UNIT_EVENTS, EVENT_NO_CPUS | EVENT_NO_TIMES});
    unfolding->process = writer_process(writer, &(struct process_info){.name = NO_THREAD_NAME});
    writer_note(
        writer,
        &(struct note){"folded-text",
                       "folded stacks have no times, threads, modules or lines, and "
                       "do not say what was counted; a thread's name shows as the outermost caller",
                       ""});
    if (!decimals)
        return;
    AUTO_FREE char *text = string_format(
        "the counts have decimals, so they are not samples: all are multiplied by %s, "
        "which keeps the shares but says nothing of their precision",
        text_count(scaled((struct count){1}, decimals)).text);
    writer_note(writer, &(struct note){"scaled-counts", text, ""});
}

static struct error *write_lines(struct unfolding *unfolding, struct span text, int decimals) {
    uint64_t total = 0;
    size_t number = 0;
    struct error *err = NULL;
    for (struct cursor rest = cursor_of(text); rest.left && !err;) {
        struct span whole = text_next_line(&rest);
        struct line line;
        number++;
        uint64_t left =
            !is_remark(whole) && parse_line(whole, &line) ? scaled(line.count, decimals) : 0;
        struct sample sample = {0};
        if ((total += left) > TOTAL_LIMIT)
            return error_hint(error_new("by line %zu, the counts add up to more than %s", number,
                                        text_count(TOTAL_LIMIT).text),
                              "a larger unit, and whole numbers");
        if ((err = left ? check_encoding(number, line.stack) : NULL))
            return err;
        if (left && !place(unfolding, line.stack, &sample))
            return error_hint(
                error_new("line %zu has more than %d frames", number, STACK_DEPTH_LIMIT),
                "shorten that stack");
        for (; left; left -= sample.weight) {
            sample.weight = left < UINT32_MAX ? left : UINT32_MAX;
            writer_sample(unfolding->writer, &sample);
        }
        err = writer_is_full(unfolding->writer) ? writer_flush(unfolding->writer) : NULL;
    }
    return err;
}

struct error *folded_convert(struct span text, int fd) {
    int decimals = 0;
    struct error *err = survey(text, &decimals);
    if (err)
        return err;
    AUTO(unfolding_free) struct unfolding unfolding = {writer_new(fd, REMEMBERED_BY_IMPORT)};
    write_facts(&unfolding, decimals);
    err = write_lines(&unfolding, text, decimals);
    writer_end(unfolding.writer, &(struct run_end){END_TARGETS_GONE});
    return err ? err : writer_flush(unfolding.writer);
}
