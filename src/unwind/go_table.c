#include "unwind/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    STEP_LIMIT = 1 << 16,
};

struct go_table {
    uint32_t magic;
    uint8_t quantum;
    uint64_t function_count, text;
    struct span names, values, functions;
};

struct go_function {
    uint64_t start;
    uint32_t name, sp_values;
    uint8_t flags;
};

static struct span read_part(struct span table, struct cursor *header, size_t word) {
    struct cursor in = cursor_at(table, cursor_uint(header, word));
    return cursor_take(&in, in.left);
}

static bool read_header(const struct image *image, struct go_table *table) {
    struct span bytes = image->go_lines.bytes;
    struct cursor in = cursor_of(bytes);
    size_t word = image->arch->word_size;
    table->magic = cursor_u32(&in);
    if (table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20)
        return false;
    cursor_skip(&in, 2);
    table->quantum = cursor_u8(&in);
    cursor_skip(&in, 1);
    table->function_count = cursor_uint(&in, word);
    cursor_skip(&in, word);
    table->text = cursor_uint(&in, word);
    table->names = read_part(bytes, &in, word);
    cursor_skip(&in, 2 * word);
    table->values = read_part(bytes, &in, word);
    table->functions = read_part(bytes, &in, word);
    /* Go's code starts the section unless a C linker, which leaves .eh_frame, put it together. */
    if (!table->text && !image->eh_frame.table.bytes.size)
        table->text = image->text_address;
    return !in.failed && table->text && table->function_count < table->functions.size / 8;
}

static uint32_t word_at(struct span bytes, uint64_t offset) {
    struct cursor in = cursor_at(bytes, offset);
    return cursor_u32(&in);
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct go_function *function) {
    uint64_t wanted = address - table->text, first = 0;
    if (wanted < word_at(table->functions, 0) ||
        wanted >= word_at(table->functions, 8 * table->function_count))
        return false;
    for (uint64_t count = table->function_count; count > 1; count -= count / 2)
        first += word_at(table->functions, 8 * (first + count / 2)) <= wanted ? count / 2 : 0;
    struct cursor in = cursor_at(table->functions, word_at(table->functions, 8 * first + 4));
    function->start = table->text + cursor_u32(&in);
    function->name = cursor_u32(&in);
    cursor_skip(&in, 8);
    function->sp_values = cursor_u32(&in);
    cursor_skip(&in, table->magic == MAGIC_1_18 ? 17 : 21);
    function->flags = cursor_u8(&in);
    return !in.failed && function->sp_values && function->start <= address;
}

/* Pairs of a change to the value, in zigzag form, and the length of code that it holds for. */
static bool find_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address, int32_t *size, uint64_t *work) {
    struct cursor in = cursor_at(table->values, function->sp_values);
    uint64_t value = UINT64_MAX, end = function->start;
    for (unsigned steps = 0; end <= address; steps++, ++*work) {
        uint64_t change = cursor_uleb(&in);
        value += change >> 1 ^ -(change & 1);
        end += cursor_uleb(&in) * table->quantum;
        if (in.failed || (steps && !change) || steps == STEP_LIMIT)
            return false;
    }
    *size = (int32_t)value;
    return value < 1U << 30;
}

static bool is_named(const struct go_table *table, const struct go_function *function,
                     const char *name) {
    struct cursor in = cursor_at(table->names, function->name);
    struct span found = cursor_take(&in, strlen(name) + 1);
    return found.size && memcmp(found.data, name, found.size) == 0;
}

static struct rule frame_rule(const struct arch *arch, int32_t size) {
    struct rule rule = {.kind = RULE_OFFSETS, .lost = UINT32_MAX};
    bool fits;
    if (arch_has_link_register(arch))
        fits = rule_set_cfa(&rule, arch->sp, size) && (!size || rule_save(&rule, arch->ra, -size));
    else
        fits = rule_set_cfa(&rule, arch->sp, size + arch->word_size) &&
               rule_save(&rule, arch->ra, -arch->word_size);
    rule.lost &= ~(1U << arch->ra);
    return fits ? rule : rule_end(STACK_TOO_DEEP);
}

bool go_table_rule(const struct image *image, uint64_t address, struct rule *rule, uint64_t *start,
                   uint64_t *work) {
    struct go_table table;
    struct go_function function;
    int32_t size;
    if (!read_header(image, &table) || !find_function(&table, address, &function) ||
        !find_frame_size(&table, &function, address, &size, work))
        return false;
    *start = function.start;
    bool handles_signals = is_named(&table, &function, "runtime.sigtramp");
    if ((function.flags & FLAG_TOP_FRAME && !handles_signals) ||
        is_named(&table, &function, "runtime.mcall") ||
        is_named(&table, &function, "runtime.morestack")) {
        *rule = rule_end(STACK_WHOLE); /* the last two start the scheduler's stack afresh */
    } else if (function.flags & FLAG_WRITES_SP || handles_signals) {
        *rule = rule_end(STACK_ELSEWHERE);
    } else {
        *rule = frame_rule(image->arch, size);
        if (rule->kind == RULE_OFFSETS && !arch_has_link_register(image->arch) &&
            (is_named(&table, &function, "runtime.asyncPreempt") ||
             is_named(&table, &function, "runtime.sigpanic")))
            rule->kind = RULE_INJECTED;
    }
    return true;
}
