#include "runtimes/hotspot/methods.h"

#include "base/buffer.h"

#include <ctype.h>

enum {
    HAS_LINE_TABLE = 1, /* in a ConstMethod's flags */
    LONG_LINE_ENTRY = 0xff,
    /* A method has at most 65,535 bytes of code, and an entry takes one byte, or up to seven. */
    LINE_TABLE_LIMIT = 256 << 10,
    SYMBOL_LIMIT = 1024,
    PAGE = 4096,
};

/* Bytes of 192 and more go on, and each is worth 64 times the last. From Java 20 on, no byte is 0.
 */
uint32_t cursor_unsigned5(struct cursor *in, const struct layout *layout) {
    uint32_t sum = 0, least = layout->java >= 20;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(in);
        sum += (byte - least) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

/* The lowest bit is the sign. The result is for adding, modulo 2^32. */
static uint32_t read_difference(struct cursor *in, const struct layout *layout) {
    uint32_t value = cursor_unsigned5(in, layout);
    return value >> 1 ^ (0 - (value & 1));
}

static bool add_symbol(struct jvm *jvm, uint64_t symbol, struct buffer *out) {
    uint8_t bytes[SYMBOL_LIMIT];
    uint64_t length = symbol ? jvm_field(jvm, symbol, jvm->layout.symbol_length) : 0;
    size_t kept = length < SYMBOL_LIMIT ? (size_t)length : SYMBOL_LIMIT;
    if (!kept || !jvm_read(jvm, symbol + jvm->layout.symbol_body.offset, bytes, kept) ||
        memchr(bytes, 0, kept))
        return false;
    buffer_add(out, bytes, kept);
    return true;
}

static bool add_constant(struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out) {
    uint64_t slot = pool + jvm->layout.pool_bytes + 8 * index;
    return index && add_symbol(jvm, jvm_field(jvm, slot, (struct vm_field){.size = 8}), out);
}

/* The JVM ends the name of a class that it made with its address, and that of a lambda's with a
 * serial number. Both differ from run to run. */
static void drop_serial_numbers(struct buffer *class) {
    const char *text = buffer_string(class), *address = strstr(text, "+0x");
    const char *lambda = strstr(text, "$$Lambda$");
    if (lambda && isdigit((unsigned char)lambda[strlen("$$Lambda$")]))
        class->len = (size_t)(lambda - text) + strlen("$$Lambda");
    else if (address)
        class->len = (size_t)(address - text);
}

/* What tells a method from another that had its address. */
struct description {
    uint64_t pool, class, bytecodes;
    uint32_t size;
    bool has_lines;
    struct buffer name; /* with slashes between the parts of the package */
    size_t package_length;
};

static void description_free(struct description *description) {
    buffer_free(&description->name);
}

static bool describe(struct jvm *jvm, uint64_t address, struct description *out) {
    const struct layout *layout = &jvm->layout;
    uint8_t bytes[STRUCTURE_LIMIT];
    struct span header = {bytes, (size_t)layout->const_method_bytes};
    uint64_t const_method = jvm_field(jvm, address, layout->method_const);
    if (!const_method || !jvm_read(jvm, const_method, bytes, header.size))
        return false;
    out->pool = field_in(header, layout->const_method_pool);
    out->class = jvm_field(jvm, out->pool, layout->pool_holder);
    out->bytecodes = const_method + header.size;
    out->size = (uint16_t)field_in(header, layout->const_method_code_size);
    out->has_lines = field_in(header, layout->const_method_flags) & HAS_LINE_TABLE;
    if (!add_symbol(jvm, jvm_field(jvm, out->class, layout->class_name), &out->name))
        return false;
    drop_serial_numbers(&out->name);
    const char *class = buffer_string(&out->name), *slash = strrchr(class, '/');
    out->package_length = slash ? (size_t)(slash - class) + 1 : 0;
    for (size_t i = 0; i < out->package_length; i++)
        if (out->name.items[i] == '/')
            out->name.items[i] = '.';
    buffer_add_byte(&out->name, '.');
    return add_constant(jvm, out->pool, field_in(header, layout->const_method_name), &out->name);
}

/* A class file names its source without a folder. By convention that is the package. */
static char *read_source_path(struct jvm *jvm, const struct description *description) {
    const struct layout *layout = &jvm->layout;
    uint64_t index = layout->pool_source_name.size
                         ? jvm_field(jvm, description->pool, layout->pool_source_name)
                         : jvm_field(jvm, description->class, layout->class_source_name);
    struct buffer path = {0};
    for (size_t i = 0; i < description->package_length; i++)
        buffer_add_byte(&path,
                        description->name.items[i] == '.' ? '/' : description->name.items[i]);
    if (!add_constant(jvm, description->pool, index, &path))
        path.len = 0;
    return buffer_take_string(&path);
}

/* Each entry is the distance from the last, in bytecodes and in lines. False if the table goes on.
 */
static bool parse_lines(struct span table, const struct layout *layout, struct method *method) {
    struct cursor in = cursor_of(table);
    struct line_start start = {0};
    method->lines.len = 1;
    for (uint8_t entry; (entry = cursor_u8(&in));) {
        start.bytecode += entry == LONG_LINE_ENTRY ? read_difference(&in, layout) : entry >> 3U;
        start.line += entry == LONG_LINE_ENTRY ? read_difference(&in, layout) : entry & 7U;
        vec_push(&method->lines, start);
    }
    return !in.failed;
}

static int by_bytecode(const void *a, const void *b) {
    const struct line_start *one = a, *other = b;
    return COMPARE(one->bytecode, other->bytecode) ?: COMPARE(one->line, other->line);
}

/* The table follows the bytecodes, and only its content says where it ends. */
static void read_lines(struct jvm *jvm, struct method *method) {
    AUTO(buffer_free) struct buffer table = {0};
    uint64_t address = method->bytecodes + method->size;
    do {
        size_t known = table.len, unit = known ? PAGE : CACHED_BLOCK_SIZE;
        size_t more = unit - (size_t)((address + known) % unit);
        vec_resize(&table, known + more);
        if (known > LINE_TABLE_LIMIT ||
            !jvm_read(jvm, address + known, table.items + known, more)) {
            method->lines.len = 1;
            return;
        }
    } while (!parse_lines(buffer_span(&table), &jvm->layout, method));
    struct line_start *lines = method->lines.items;
    qsort(lines + 1, method->lines.len - 1, sizeof *lines, by_bytecode);
    lines[0].line = method->lines.len > 1 ? lines[1].line : 0;
}

static void method_free(struct method *method) {
    if (!method)
        return;
    free(method->name);
    free(method->file);
    vec_free(&method->lines);
    free(method);
}

static struct method *read_method(struct jvm *jvm, struct description *description) {
    struct method *method = memory_new(1, sizeof *method);
    method->bytecodes = description->bytecodes;
    method->size = description->size;
    method->file = read_source_path(jvm, description);
    method->name = string_copy(buffer_string(&description->name));
    vec_push(&method->lines, (struct line_start){0});
    if (description->has_lines)
        read_lines(jvm, method);
    jvm->kept_bytes += sizeof *method + strlen(method->name) + strlen(method->file) +
                       method->lines.cap * sizeof *method->lines.items;
    return method;
}

struct method *methods_find(struct jvm *jvm, uint64_t address) {
    if (address % 8)
        return NULL;
    struct method *method = map_pointer(&jvm->methods, address);
    if (!method || freshness_needs_check(jvm, method->freshness)) {
        AUTO(description_free) struct description now = {0};
        if (!describe(jvm, address, &now))
            return NULL;
        if (!method || method->bytecodes != now.bytecodes || method->size != now.size ||
            strcmp(method->name, buffer_string(&now.name)) != 0) {
            struct method *old = method;
            method = map_insert(&jvm->methods, address, NULL)->pointer = read_method(jvm, &now);
            method->freshness = freshness_of_new(jvm, old ? &old->freshness : NULL);
            method_free(old);
        }
        freshness_renew(jvm, &method->freshness);
    }
    return freshness_is_certain(jvm, method->freshness) ? method : NULL;
}

void methods_forget(struct jvm *jvm) {
    for (struct map_entry *entry = NULL; (entry = map_next(&jvm->methods, entry));)
        method_free(entry->pointer);
    map_free(&jvm->methods);
}

struct frame method_frame(struct jvm *jvm, struct method *method, uint64_t bytecode) {
    struct line_start *start = method->lines.items;
    if (bytecode < method->size)
        start += vec_upper_bound(&method->lines, bytecode, bytecode) - 1;
    if (!start->place) {
        struct runtime_place place = {.name = method->name,
                                      .file = method->file,
                                      .line = start->line,
                                      .declared_line = method->lines.items->line};
        start->place = runtime_frame(jvm->runtime, place).offset;
    }
    return (struct frame){.module = &jvm->runtime->functions->module, .offset = start->place};
}
