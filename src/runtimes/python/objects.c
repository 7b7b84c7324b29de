#include "runtimes/python/objects.h"

#include "base/memory.h"

/* Offsets are as in a build with a GIL. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, /* of a tuple or of bytes, in items */
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    BYTES_CONTENT = 32,
    TUPLE_ITEMS = 24,
    CELL_CONTENT = 16,
    TYPE_NAME = 24,
    TYPE_INSTANCE_SIZE = 32,
    TYPE_FLAGS = 168,
    TYPE_DICT = 264,
    TYPE_DICT_OFFSET = 288,
    TYPE_MRO = 344,
    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    MANAGED_DICT = -24,
    MANAGED_DICT_IF_FREE_THREADED = -8,
    MANAGED_VALUES_IN_3_11 = -32,
    OLD_CODE_ARGUMENT_COUNT = 16,
    OLD_CODE_LOCAL_COUNT = 28,
    OLD_CODE_CELL_ARGUMENTS = 96,

    ENTRY_LIMIT = 1024, /* that are searched in a dictionary */
    BASE_CLASS_LIMIT = 32,
    CELL_LIMIT = 16,
    WRAPPER_LIMIT = 3,
};

#define FLAG_IS_CLASS (UINT64_C(1) << 31)

static uint64_t member_of(const struct python *python, uint64_t object, int64_t offset) {
    return python_word(python, object, offset + python->layout->longer_head);
}

/* Returns how many bytes it wrote, at most 4. */
static size_t encode_character(uint32_t character, char *out) {
    /* Python keeps a byte of a file's name that is not UTF-8 as such a surrogate. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (char)(character & 0xff);
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size; --i; character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)((0xf00 >> size | character) & 0xff);
    return size;
}

struct python_string python_string(const struct python *python, uint64_t string) {
    const struct python_layout *layout = python->layout;
    /* The first two bits, which tell whether it is interned, may have a byte to themselves. */
    uint64_t state = member_of(python, string, STRING_STATE) >> (layout->code.copies ? 6 : 0);
    size_t width = state >> 2 & 7;
    return (struct python_string){
        .content = !(state & STRING_IS_COMPACT) ? python_word(python, string, layout->compact_text)
                   : state & STRING_IS_ASCII    ? string + layout->ascii_text
                                                : string + layout->compact_text,
        .length = member_of(python, string, STRING_LENGTH),
        .width = width == 1 || width == 2 || width == 4 ? width : 0,
        .is_ascii = state & STRING_IS_ASCII,
    };
}

bool python_text(const struct python *python, uint64_t string, char *text, size_t room) {
    struct python_string in = python_string(python, string);
    size_t used = 0;
    text[0] = '\0';
    if (!in.width)
        return false;
    if (in.is_ascii) {
        used = in.length < room ? (size_t)in.length : room - 1;
        bool is_read = python_read(python, in.content, text, used);
        text[is_read ? used : 0] = '\0';
        return is_read;
    }
    for (size_t i = 0; i < in.length && used + 4 < room; i++)
        used += encode_character(
            (uint32_t)python_field(python, in.content, (int64_t)(i * in.width), in.width),
            text + used);
    text[used] = '\0';
    return true;
}

uint64_t python_bytes(const struct python *python, uint64_t object, uint64_t *size) {
    *size = member_of(python, object, OBJECT_SIZE);
    return object + BYTES_CONTENT + python->layout->longer_head;
}

/* By name, since a program that embeds Python may have its own copy of PyCode_Type. */
bool python_is_code(const struct python *python, uint64_t object) {
    char name[sizeof "code"];
    uint64_t type = member_of(python, object, OBJECT_TYPE);
    uint64_t text = member_of(python, type, TYPE_NAME);
    return text && python_read(python, text, name, sizeof name) &&
           memcmp(name, "code", sizeof name) == 0;
}

bool python_code_header(const struct python *python, uint64_t code, struct code_header *header) {
    const struct python_layout *layout = python->layout;
    *header = (struct code_header){
        .name = python_word(python, code, layout->code.name),
        .short_name = python_word(python, code, layout->code.name - (layout->minor >= 11 ? 8 : 0)),
        .file = python_word(python, code, layout->code.file),
        .lines = python_word(python, code, layout->code.lines),
        .first_line = (uint32_t)python_field(python, code, layout->code.first_line, 4),
        .version = layout->code.version
                       ? (uint32_t)python_field(python, code, layout->code.version, 4)
                       : 0,
    };
    return header->name && header->file;
}

bool python_is_renamed(const char *qualified_name, const char *short_name) {
    size_t whole = strlen(qualified_name), last = strlen(short_name);
    return last && (last > whole || strcmp(qualified_name + whole - last, short_name) != 0 ||
                    (last < whole && qualified_name[whole - last - 1] != '.'));
}

static uint32_t add_signed_byte(uint32_t line, uint8_t change) {
    return line + change - (change & 0x80 ? 0x100U : 0);
}

/* 3.9: pairs of how far the offset and the line then advance. */
static uint32_t line_by_starts(struct cursor in, uint32_t line, uint32_t offset) {
    for (uint64_t start = 0; in.left && (start += cursor_u8(&in)) <= offset;)
        line = add_signed_byte(line, cursor_u8(&in));
    return line;
}

/* 3.10: pairs of a range's size and how far its line is from the last. */
static uint32_t line_by_ranges(struct cursor in, uint32_t line, uint32_t offset) {
    for (uint64_t end = 0; in.left;) {
        end += cursor_u8(&in);
        uint8_t change = cursor_u8(&in);
        line = change == 0x80 ? line : add_signed_byte(line, change);
        if (offset < end)
            return line;
    }
    return 0;
}

/* Six bits a byte, the lowest first, and the lowest of all is the sign. */
static uint32_t read_line_change(struct cursor *in) {
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(in);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: an entry begins with its only byte that has the top bit, and which holds its form and
 * its number of instructions. Columns follow the line. */
static uint32_t line_by_locations(struct cursor in, uint32_t line, uint32_t offset) {
    enum {
        SAME_LINE = 10,
        TWO_LINES_ON = 12,
        NO_COLUMNS = 13,
        LONG_FORM = 14
    };
    for (uint64_t end = 0; in.left;) {
        unsigned byte = cursor_u8(&in), form = byte >> 3 & 0xf;
        if (!(byte & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_change(&in);
        else if (form >= SAME_LINE && form <= TWO_LINES_ON)
            line += form - SAME_LINE;
        end += 2 * ((uint64_t)(byte & 7) + 1);
        if (offset < end)
            return line;
    }
    return 0;
}

/* An instruction that has no line of its own gets that of the one before. */
uint32_t python_line(uint32_t minor, struct span table, uint32_t first_line, uint32_t offset) {
    uint32_t line = (minor == 9    ? line_by_starts
                     : minor == 10 ? line_by_ranges
                                   : line_by_locations)(cursor_of(table), first_line, offset);
    return line > INT32_MAX ? 0 : line;
}

/* A key to look for: a string by its address if that is known, and otherwise by its text. */
struct key {
    uint64_t string;
    const char *text;
};

struct entries {
    uint64_t first_key, count, stride; /* each value follows its key */
};

static struct entries entries_of(const struct python *python, uint64_t keys) {
    if (python->layout->minor <= 10) {
        uint64_t slots = python_word(python, keys, 8);
        uint64_t index_size = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
        return (struct entries){.first_key = keys + 40 + slots * index_size + 8,
                                .count = python_word(python, keys, 32),
                                .stride = 24};
    }
    uint64_t index_bytes = UINT64_C(1) << (python_field(python, keys, 9, 1) & 63);
    uint64_t hash_size = python_field(python, keys, 10, 1) ? 0 : 8; /* strings keep their own */
    return (struct entries){.first_key = keys + 32 + index_bytes + hash_size,
                            .count = python_word(python, keys, 24),
                            .stride = 16 + hash_size};
}

static bool is_key(const struct python *python, uint64_t string, struct key key) {
    char text[16];
    return key.string ? string == key.string
                      : python_text(python, string, text, sizeof text) && !strcmp(text, key.text);
}

/* The instances of a class share their keys, and have only `values`; a plain dictionary has none.
 */
static uint64_t look_up(const struct python *python, uint64_t keys, uint64_t values,
                        struct key key) {
    struct entries entries = entries_of(python, keys);
    int64_t before_values = python->layout->minor >= 13 ? 8 : 0;
    for (uint64_t i = 0; i < entries.count && i < ENTRY_LIMIT; i++) {
        uint64_t entry = entries.first_key + i * entries.stride;
        if (is_key(python, python_word(python, entry, 0), key))
            return values ? python_word(python, values + 8 * i, before_values)
                          : python_word(python, entry, 8);
    }
    return 0;
}

static uint64_t dict_get(const struct python *python, uint64_t dict, struct key key) {
    return look_up(python, member_of(python, dict, DICT_KEYS), member_of(python, dict, DICT_VALUES),
                   key);
}

/* Of an instance that has no dictionary yet. */
static uint64_t bare_values(const struct python *python, uint64_t object, uint64_t type) {
    if (python->layout->minor == 11)
        return python_word(python, object, MANAGED_VALUES_IN_3_11);
    if (python->layout->minor == 12)
        return python_word(python, object, MANAGED_DICT) + 1; /* its tag is to be 1 less */
    return member_of(python, type, TYPE_FLAGS) & FLAG_INLINE_VALUES
               ? object + member_of(python, type, TYPE_INSTANCE_SIZE)
               : 0;
}

uint64_t python_attribute(const struct python *python, uint64_t object, const char *name) {
    struct key key = {.text = name};
    uint64_t type = member_of(python, object, OBJECT_TYPE);
    bool is_managed =
        python->layout->minor >= 11 && member_of(python, type, TYPE_FLAGS) & FLAG_MANAGED_DICT;
    int64_t offset = !is_managed ? (int64_t)member_of(python, type, TYPE_DICT_OFFSET)
                     : python->layout->longer_head ? MANAGED_DICT_IF_FREE_THREADED
                                                   : MANAGED_DICT;
    uint64_t dict = offset ? python_word(python, object, offset) : 0;
    if (!is_managed || (dict && !(dict & 1)))
        return dict_get(python, dict, key);
    uint64_t values = bare_values(python, object, type);
    uint64_t keys = python_word(python, type, python->layout->shared_keys);
    return values ? look_up(python, keys, values, key) : 0;
}

/* Up to 3.10. An argument that an inner function uses has moved into a cell, after the locals. */
static uint64_t first_argument(const struct python *python, const struct python_frame *frame) {
    uint64_t locals = frame->address + python->layout->frame.locals;
    if (!python_field(python, frame->code, OLD_CODE_ARGUMENT_COUNT, 4))
        return 0;
    uint64_t argument = python_word(python, locals, 0);
    uint64_t cells = locals + 8 * python_field(python, frame->code, OLD_CODE_LOCAL_COUNT, 4);
    uint64_t cell_arguments = python_word(python, frame->code, OLD_CODE_CELL_ARGUMENTS);
    for (int64_t i = 0; !argument && cell_arguments && i < CELL_LIMIT; i++)
        if (python_word(python, cell_arguments, 8 * i) == 0)
            return python_word(python, python_word(python, cells, 8 * i), CELL_CONTENT);
    return argument;
}

/* The function of `code`, if `member` is that, or a property, class method or decorator of it. */
static uint64_t unwrap(const struct python *python, uint64_t member, uint64_t code,
                       unsigned depth) {
    enum {
        WRAPPED_OR_GETTER = 16,
        SETTER = 24
    };
    if (!member || python_word(python, member, python->layout->function.code) == code)
        return member;
    if (depth++ == WRAPPER_LIMIT)
        return 0;
    return unwrap(python, python_word(python, member, WRAPPED_OR_GETTER), code, depth)
               ?: unwrap(python, python_word(python, member, SETTER), code, depth)
               ?: unwrap(python, python_attribute(python, member, "__wrapped__"), code, depth);
}

/* Up to 3.10 only a function knows its class, and a frame has only the function's code. A method is
 * found again in the classes of its first argument. */
uint64_t python_function_name(const struct python *python, const struct python_frame *frame,
                              const struct code_header *header) {
    uint64_t self = python->layout->function.code ? first_argument(python, frame) : 0;
    uint64_t type = member_of(python, self, OBJECT_TYPE);
    bool is_class = member_of(python, type, TYPE_FLAGS) & FLAG_IS_CLASS;
    const uint64_t owners[] = {type, is_class ? self : 0};
    for (size_t owner = 0; owner < ARRAY_LEN(owners); owner++) {
        uint64_t bases = member_of(python, owners[owner], TYPE_MRO);
        uint64_t count = member_of(python, bases, OBJECT_SIZE);
        for (uint64_t i = 0; i < count && i < BASE_CLASS_LIMIT; i++) {
            uint64_t base = python_word(python, bases + 8 * i, TUPLE_ITEMS);
            uint64_t member = dict_get(python, member_of(python, base, TYPE_DICT),
                                       (struct key){.string = header->name});
            uint64_t function = unwrap(python, member, frame->code, 0);
            if (function)
                return python_word(python, function, python->layout->function.qualified_name);
        }
    }
    return header->name;
}
