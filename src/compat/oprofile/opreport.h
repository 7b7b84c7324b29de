/* The views of opreport. */
#pragma once

#include "compat/oprofile/op_sums.h"

enum sort_key {
    SORT_SAMPLE,
    SORT_IMAGE,
    SORT_APP,
    SORT_SYMBOL,
    SORT_DEBUG,
    SORT_VMA,
    SORT_KEY_COUNT,
};

struct report_options {
    bool symbols, details, callgraph, debug_info, show_address, accumulated;
    bool long_filenames, no_header, reverse_sort, global_percent, xml;
};

struct op_report {
    const struct report_options *options;
    u32_vec sort_keys;
    const struct op_sums *sums;
    const struct op_sums *old; /* NULL unless it compares; it has as many columns as `sums` */
    FILE *out;
};

/* By image, or by symbol with details or calls, as the options say. */
void opreport_print_text(const struct op_report *report);
void opreport_print_xml(const struct op_report *report, const char *command_line);
