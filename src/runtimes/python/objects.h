/* Reads Python's strings, code objects and attributes. It allocates nothing. An object is its
 * address in the process, and 0 stands for one that is absent or makes no sense. */
#pragma once

#include "base/cursor.h"
#include "runtimes/python/frames.h"

/* Where a string's characters lie. */
struct python_string {
    uint64_t content, length;
    size_t width; /* of each: 1, 2 or 4 bytes; 0 if it is no string */
    bool is_ascii;
};

struct python_string python_string(const struct python *python, uint64_t string);
/* As UTF-8 with a terminator, cut to fit. False if it is no string. */
bool python_text(const struct python *python, uint64_t string, char *text, size_t room);
/* Where the content of a bytes object lies. */
uint64_t python_bytes(const struct python *python, uint64_t object, uint64_t *size);
bool python_is_code(const struct python *python, uint64_t object);

/* The fields of a code object that never change. It has no padding. */
struct code_header {
    uint64_t name, file, lines;
    uint64_t short_name; /* without its class or outer function; `name` again up to 3.10 */
    uint32_t first_line, version;
};

bool python_code_header(const struct python *python, uint64_t code, struct code_header *header);

/* The interpreter has a few frames of its own, such as the one that checks what __init__ returns.
 */
static inline bool code_is_shim(const struct code_header *header) {
    return header->name == header->file && !header->first_line;
}

/* `code.replace(co_name=...)` leaves the qualified name behind, and decorators use it to name one
 * wrapper after each function that it wraps. Then only the short name is right. */
bool python_is_renamed(const char *qualified_name, const char *short_name);
/* The string that names a frame's function, with its class if that can be told. */
uint64_t python_function_name(const struct python *python, const struct python_frame *frame,
                              const struct code_header *header);
/* The line of an instruction, by the content of `lines` of its code object; 0 if it is past that.
 */
uint32_t python_line(uint32_t minor, struct span table, uint32_t first_line, uint32_t offset);

/* From an instance's own attributes. */
uint64_t python_attribute(const struct python *python, uint64_t object, const char *name);
