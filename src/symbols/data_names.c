/* Knows no variable and no type, so data is named only by its module or its mapping. */
#include "symbols/data_names.h"

struct data_names {
    struct module_symbols *symbols;
};

struct data_names *data_names_open(struct module_symbols *symbols) {
    return memory_copy(&(struct data_names){symbols}, sizeof(struct data_names));
}

void data_names_close(struct data_names *names) {
    free(names);
}

bool data_names_variable(struct data_names *names, uint64_t address,
                         struct data_variable *variable) {
    return false;
}

bool data_names_variable_type(struct data_names *names, const struct data_variable *variable,
                              struct data_type *type) {
    return false;
}

void data_names_fields(struct data_names *names, const struct data_type *type, uint64_t offset,
                       uint64_t size, data_field_vec *fields) {
    fields->len = 0;
}

bool data_names_touch(struct data_names *names, const struct data_operand *operand,
                      struct data_touch *touch) {
    return false;
}

bool data_names_allocated_type(struct data_names *names, uint64_t return_address,
                               struct data_type *type) {
    return false;
}
