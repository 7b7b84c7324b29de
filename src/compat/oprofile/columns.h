/* The columns of counts in a report, and the header that explains them. */
#pragma once

#include "compat/oprofile/sample_set.h"

enum {
    COLUMN_LIMIT = 1000
};

enum axis {
    AXIS_EVENT = 1 << 0,
    AXIS_CPU = 1 << 1,
    AXIS_TGID = 1 << 2,
    AXIS_TID = 1 << 3,
};

struct op_column {
    uint32_t event;
    uint32_t cpu, task; /* 0 unless they are an axis */
};

/* `{0}` is empty. */
struct op_columns {
    VEC(struct op_column) list;
    u32_vec of_origin;
    unsigned axes; /* what varies among them */
};

/* Only one axis may vary, except `for_xml`, where tasks are no columns and the rest may. */
ERROR_RESULT struct error *columns_make(const struct sample_set *set, bool for_xml,
                                        struct op_columns *columns);
void columns_free(struct op_columns *columns);

/* Such as CPU_CYCLES:100000 or cpu:0. The caller frees it. */
char *column_label(const struct sample_set *set, const struct op_columns *columns, size_t index);
/* The CPU, the events and the columns, each line after `prefix`. */
void columns_print_header(const struct sample_set *set, const struct op_columns *columns,
                          const char *prefix, FILE *out);
/* The processor's name as OProfile's header has it. */
const char *sample_set_cpu_name(const struct sample_set *set);
