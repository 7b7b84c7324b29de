#include "import/text/script_line.h"

#include "base/clock.h"
#include "base/memory.h"
#include "import/spans.h"

/* The columns that perf gives its fields. */
enum {
    NAME_WIDTH = 16,
    ID_WIDTH = 5,
    NEWER_ID_WIDTH = 7, /* since perf 6.3 */
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
    LONGEST_THREAD_NAME = 64, /* of a kernel thread */
    LEAST_DECIMALS = 6,
};

#define INLINED "(inlined)"

struct word {
    struct span text;
    size_t width;      /* with its padding, less the space that ends the field before */
    struct span after; /* begins with that space */
};

static struct word next_word(struct span text, bool starts_line) {
    size_t start = 0;
    while (start < text.size && (text.data[start] == ' ' || text.data[start] == '\t'))
        start++;
    size_t end = start;
    while (end < text.size && text.data[end] != ' ' && text.data[end] != '\t')
        end++;
    return (struct word){.text = span_from(span_to(text, end), start),
                         .width = end - (end && !starts_line),
                         .after = span_from(text, end)};
}

static struct span trimmed(struct span text) {
    while (span_take_prefix(&text, " ") || span_take_suffix(&text, " ") ||
           span_take_prefix(&text, "\t") || span_take_suffix(&text, "\t"))
        ;
    return text;
}

static bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_made_of(struct span text, const char *characters) {
    for (size_t i = 0; i < text.size; i++)
        if (!strchr(characters, text.data[i]))
            return false;
    return text.size;
}

bool script_parse_number(struct span text, uint64_t *number) {
    uint64_t value = 0;
    if (!text.size || text.size > 19)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]))
            return false;
        value = 10 * value + (uint64_t)(text.data[i] - '0');
    }
    *number = value;
    return true;
}

static bool parse_hex(struct span text, uint64_t *number) {
    uint64_t value = 0;
    if (!text.size || text.size > ADDRESS_WIDTH)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (!is_digit(byte) && (byte < 'a' || byte > 'f'))
            return false;
        value = value << 4 | (uint64_t)(is_digit(byte) ? byte - '0' : byte - 'a' + 10);
    }
    *number = value;
    return true;
}

static bool is_hex(struct span text) {
    return parse_hex(text, &(uint64_t){0});
}

/* A task that is ending has the id -1. */
static bool parse_id(struct span text, uint32_t *id) {
    uint64_t number = UINT32_MAX;
    if (!span_is(text, "-1") && (!script_parse_number(text, &number) || number > UINT32_MAX))
        return false;
    *id = (uint32_t)number;
    return true;
}

static bool parse_cpu(struct span text, uint16_t *cpu) {
    uint64_t number = 0;
    if (text.size < strlen("[000]") || !span_take_prefix(&text, "[") ||
        !span_take_suffix(&text, "]") ||
        (!span_is(text, "-01") && (!script_parse_number(text, &number) || number >= UINT16_MAX)))
        return false;
    *cpu = span_is(text, "-01") ? UINT16_MAX : (uint16_t)number;
    return true;
}

static bool parse_time(struct span text, uint64_t *ns) {
    if (!span_take_suffix(&text, ":") || !span_has(text, "."))
        return false;
    size_t dot = span_find(text, "."), decimals = text.size - dot - 1;
    uint64_t seconds, fraction;
    if (decimals < LEAST_DECIMALS || decimals > 9 ||
        !script_parse_number(span_to(text, dot), &seconds) || seconds >= INT64_MAX / SECOND ||
        !script_parse_number(span_from(text, dot + 1), &fraction))
        return false;
    for (; decimals < 9; decimals++)
        fraction *= 10;
    *ns = seconds * SECOND + fraction;
    return true;
}

/* Reads the fields in their order, each if the next word has its form. */
struct scan {
    struct script_head head;
    struct word word;
};

static void take(struct scan *scan, enum script_field field) {
    scan->head.fields |= field;
    scan->head.rest = scan->word.after;
    scan->word = next_word(scan->word.after, false);
}

static void scan_ids(struct scan *scan, bool any_width) {
    struct word word = scan->word, next = next_word(word.after, false);
    size_t slash = span_find(word.text, "/");
    uint32_t pid = 0, tid;
    if (slash < word.text.size) {
        if (!parse_id(span_to(word.text, slash), &pid) ||
            !parse_id(span_from(word.text, slash + 1), &tid))
            return;
        /* The tid is padded on its right, to the width of the pid. */
        size_t tid_size = word.text.size - slash - 1, pid_width = word.width - tid_size - 1;
        for (; tid_size < pid_width && span_starts_with(scan->word.after, "  "); tid_size++)
            scan->word.after = span_from(scan->word.after, 1);
    } else {
        bool fits = word.width == ID_WIDTH || word.width == NEWER_ID_WIDTH ||
                    (word.width == ID_WIDTH + 1 && word.width == word.text.size);
        if (!parse_id(word.text, &tid) ||
            !(fits || (any_width && (parse_time(next.text, &(uint64_t){0}) ||
                                     parse_cpu(next.text, &(uint16_t){0})))))
            return;
    }
    scan->head.pid = pid;
    scan->head.tid = tid;
    take(scan, SCRIPT_IDS);
}

static void scan_mode(struct scan *scan) {
    enum {
        MODE_WIDTH = 5
    };
    struct word word = scan->word;
    /* It is padded on its right, which a thread's name is not. */
    if (word.text.size >= MODE_WIDTH || !is_made_of(word.text, "KUHGgMESp") ||
        !span_starts_with(word.after, "  "))
        return;
    for (size_t size = word.text.size;
         size < MODE_WIDTH && span_starts_with(scan->word.after, "  "); size++)
        scan->word.after = span_from(scan->word.after, 1);
    take(scan, SCRIPT_MODE);
}

static void scan_date(struct scan *scan) {
    struct span day = scan->word.text;
    if (day.size != strlen("2000-01-01") || day.data[4] != '-' || !is_made_of(day, "0123456789-") ||
        !is_made_of(next_word(scan->word.after, false).text, "0123456789:."))
        return;
    take(scan, SCRIPT_DATE);
    take(scan, SCRIPT_DATE);
}

static bool is_event(struct span text) {
    return text.size > 1 && span_ends_with(text, ":") && !is_made_of(text, "0123456789.:");
}

static void scan_period(struct scan *scan) {
    struct word word = scan->word;
    bool fits =
        word.width == PERIOD_WIDTH ||
        (word.width > PERIOD_WIDTH && word.width < ADDRESS_WIDTH && word.width == word.text.size);
    bool is_between =
        scan->head.fields & SCRIPT_TIME && is_event(next_word(word.after, false).text);
    if ((fits || is_between) && script_parse_number(word.text, &scan->head.period))
        take(scan, SCRIPT_PERIOD);
}

static struct script_head scan_fields(struct span line, size_t name_end,
                                      struct script_style style) {
    struct span rest = span_from(line, name_end);
    struct scan scan = {.head = {.rest = rest}, .word = next_word(rest, !name_end)};
    scan_ids(&scan, !style.needs_padded_ids);
    if (parse_cpu(scan.word.text, &scan.head.cpu))
        take(&scan, SCRIPT_CPU);
    scan_mode(&scan);
    scan_date(&scan);
    if (parse_time(scan.word.text, &scan.head.time))
        take(&scan, SCRIPT_TIME);
    scan_period(&scan);
    if (is_event(scan.word.text)) {
        scan.head.event = span_to(scan.word.text, scan.word.text.size - 1);
        take(&scan, SCRIPT_EVENT);
    }
    if (scan.word.width >= ADDRESS_WIDTH && is_hex(scan.word.text))
        scan.head.fields |= SCRIPT_ADDRESS;
    if (scan.head.cpu == UINT16_MAX) {
        scan.head.fields &= ~(unsigned)SCRIPT_CPU;
        scan.head.cpu = 0;
    }
    scan.head.name = trimmed(span_to(line, name_end));
    scan.head.is_name_padded = name_end == NAME_WIDTH && *line.data == ' ';
    return scan.head;
}

/* A name may hold a word that looks like an event, or be a hexadecimal number. So a lone event with
 * text after it counts least, and an address with the padding of one in code counts most. */
static int score_of(const struct script_head *head) {
    bool is_code = head->fields == SCRIPT_ADDRESS &&
                   next_word(head->rest, !head->name.size).width > ADDRESS_WIDTH;
    bool is_doubtful = head->fields == SCRIPT_EVENT && trimmed(head->rest).size;
    return 2 * __builtin_popcount(head->fields) - is_doubtful + is_code;
}

struct script_head script_parse_head(struct span line, struct script_style style) {
    struct script_head best = {
        .name = trimmed(line),
        .is_name_padded =
            line.size == NAME_WIDTH + 1 && *line.data == ' ' && span_ends_with(line, " "),
    };
    /* The name ends where the most fields can follow. */
    for (size_t end = 0; end < line.size && end <= LONGEST_THREAD_NAME;) {
        struct script_head head = scan_fields(line, end, style);
        bool wins_ties = head.is_name_padded && head.fields & ~(unsigned)SCRIPT_ADDRESS;
        if (!(head.fields & style.absent) && score_of(&head) + wins_ties > score_of(&best))
            best = head;
        if (best.fields & SCRIPT_TIME && best.fields & SCRIPT_IDS)
            break;
        end = line.size - next_word(span_from(line, end), false).after.size;
    }
    return best;
}

/* Where "+0x1f" begins, if it ends a word; else the size. */
static size_t find_offset(struct span text) {
    for (size_t at = 0; (at += span_find(span_from(text, at), "+0x")) < text.size; at++) {
        struct word digits = next_word(span_from(text, at + strlen("+0x")), true);
        if (digits.width == digits.text.size && is_hex(digits.text))
            return at;
    }
    return text.size;
}

/* Where " (MODULE" begins, after a symbol that has no offset and may have brackets of its own. */
static size_t find_module(struct span text) {
    size_t path = span_find_last(text, " (/"), name = span_find_last(text, " ([");
    if (path < text.size || name < text.size)
        return name == text.size || (path < text.size && path > name) ? path : name;
    size_t last = span_find_last(text, " (");
    bool is_word = last < text.size && !span_has(span_from(text, last + 1), " ");
    return is_word && span_ends_with(text, ")") ? last : text.size;
}

/* What is within the brackets that `text` begins with. A path may have brackets of its own. */
static struct span bracketed(struct span text) {
    if (!span_take_prefix(&text, "("))
        return (struct span){0};
    for (size_t at = 0, depth = 1; at < text.size; at++) {
        depth += (size_t)(text.data[at] == '(');
        if (text.data[at] == ')' && !--depth && (at + 1 == text.size || text.data[at + 1] == ' '))
            return span_to(text, at);
        depth += !depth;
    }
    return span_take_suffix(&text, ")") ? text : (struct span){0};
}

static void parse_symbol_and_module(struct span text, struct script_frame *frame) {
    size_t end = find_offset(text);
    struct span after = span_from(text, end);
    if (span_take_prefix(&after, "+0x")) {
        struct word digits = next_word(after, true);
        frame->has_offset = parse_hex(digits.text, &frame->offset);
        after = digits.after;
    } else {
        after = span_from(text, end = find_module(text));
    }
    frame->symbol = trimmed(span_to(text, end));
    frame->is_inlined = span_is(trimmed(after), INLINED);
    struct span module = frame->is_inlined ? (struct span){0} : bracketed(trimmed(after));
    module = span_to(module, find_offset(module)); /* of -F dsoff */
    span_take_suffix(&module, " (deleted)");
    frame->module = module;
}

bool script_parse_frame(struct span line, struct script_frame *frame) {
    struct word word = next_word(line, true);
    *frame = (struct script_frame){.digits = word.text};
    /* A tab after the address is that of -F brstackinsn. */
    if (!parse_hex(word.text, &frame->address) || span_starts_with(word.after, "\tinsn") ||
        span_starts_with(word.after, "\tilen"))
        return false;
    struct span text = word.after;
    while (span_take_suffix(&text, " ") || span_take_suffix(&text, "\t"))
        ;
    parse_symbol_and_module(text, frame);
    return true;
}

/* Without the fields that perf prints after a frame. */
static struct span before_later_fields(struct span text) {
    static const char *const starts[] = {" => ", " ABI:", " ilen: ", " insn: ", "\t IPC: "};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        text = span_to(text, span_find(text, starts[i]));
    return text;
}

bool script_head_frame(const struct script_head *head, struct script_frame *frame) {
    struct span text = before_later_fields(head->rest), found = {0};
    bool starts_line = !head->name.size && head->fields == SCRIPT_ADDRESS, is_first = true;
    /* Of several addresses, that of the code is the last with a symbol or a module. */
    for (struct span rest = text; rest.size; is_first = false) {
        struct word word = next_word(rest, is_first && starts_line);
        struct word next = next_word(word.after, false);
        /* The address of data lacks the space that perf puts before that of code. */
        bool is_data = is_first && word.width == ADDRESS_WIDTH;
        bool is_bare = !next.text.size || (next.width >= ADDRESS_WIDTH && is_hex(next.text));
        bool is_wide = word.width >= ADDRESS_WIDTH && !is_data;
        bool is_squeezed = is_first && word.width == word.text.size && span_ends_with(text, ")");
        if (is_hex(word.text) && (is_squeezed || (is_wide && (!is_bare || !found.size))))
            found = rest;
        rest = word.after;
    }
    if (!found.size || !script_parse_frame(found, frame))
        return false;
    /* A tracepoint's own text may hold addresses too, but none with an offset or a module. */
    return head->fields & SCRIPT_ADDRESS || frame->module.size || span_has(found, "+0x") ||
           (frame->symbol.size && !span_has(frame->symbol, " "));
}

void script_parse_source(struct span line, struct span *file, uint32_t *number, bool *is_inlined) {
    line = trimmed(before_later_fields(line));
    *is_inlined = span_take_suffix(&line, INLINED);
    line = trimmed(span_to(line, span_find(line, " (discriminator")));
    size_t colon = span_find_last(line, ":");
    uint64_t value = 0;
    bool is_known = colon && colon < line.size && !span_starts_with(line, "??:") &&
                    script_parse_number(span_from(line, colon + 1), &value) && value <= UINT32_MAX;
    *file = span_to(line, is_known ? colon : 0);
    *number = is_known ? (uint32_t)value : 0;
}
