/* Names for data, from a module's symbols and DWARF types. Addresses are those that its symbols
 * use. Where the answer is in doubt there is none. Strings last as long as the handle.
 *
 * A global's fields come from its type. A block's come from the pointer variable that received it
 * or that is in the base register of the access, or from the element type of a C++ container with
 * the standard allocator. Where two of those disagree, there is no field. */
#pragma once

#include "symbols/module_symbols.h"

struct data_names;

/* `symbols` must outlive the result. */
__attribute__((returns_nonnull)) struct data_names *data_names_open(struct module_symbols *symbols);
void data_names_close(struct data_names *names);

struct data_variable {
    const char *name; /* demangled */
    uint64_t address, size;
};

/* The global or static variable that holds `address`. Only a member of a Fortran common block
 * needs DWARF. */
bool data_names_variable(struct data_names *names, uint64_t address,
                         struct data_variable *variable);

/* A member that has no members of its own. */
struct data_field {
    const char *path; /* within its variable or type: "hits", "slots[3].count", "[17]", or "" */
    uint64_t offset, size;
    uint64_t first_offset; /* with every index in the path at 0 */
    void *unit;            /* with `entry`, where its type is in the DWARF; NULL for a bit-field */
    uint64_t entry;
};

typedef VEC(struct data_field) data_field_vec;

/* `{0}` is no type. */
struct data_type {
    const char *name; /* such as "struct node" or "double" */
    uint64_t size;
    void *unit; /* with `entry`, where it is in the DWARF */
    uint64_t entry;
};

bool data_names_variable_type(struct data_names *names, const struct data_variable *variable,
                              struct data_type *type);
/* Replaces `fields` with those that overlap `size` bytes from `offset`, ascending. */
void data_names_fields(struct data_names *names, const struct data_type *type, uint64_t offset,
                       uint64_t size, data_field_vec *fields);

enum {
    DATA_NO_REGISTER = -1
};

/* The memory operand of an instruction. Registers have their DWARF numbers. */
struct data_operand {
    uint64_t instruction; /* its address */
    int base, index;
    uint8_t scale, size;
    int64_t displacement;
};

struct data_touch {
    struct data_type type; /* of what the base points to, or of the local variable */
    uint64_t offset;       /* of the access within that type */
    const char *local;     /* the local variable's name if the operand is one, else NULL */
};

/* What the instruction touches, by the variables that are live just before it. */
bool data_names_touch(struct data_names *names, const struct data_operand *operand,
                      struct data_touch *touch);
/* The type that the code at `return_address` takes an allocator's result to point to. */
bool data_names_allocated_type(struct data_names *names, uint64_t return_address,
                               struct data_type *type);
/* The Fortran array that the code at `return_address` allocates, or NULL. */
const char *data_names_allocated_array(struct data_names *names, uint64_t return_address);
/* Whether the function at this address returns a pointer to void or to bytes, as malloc does. */
bool data_names_returns_raw_memory(struct data_names *names, uint64_t address);
