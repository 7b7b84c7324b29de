/* The lines that `perf script` prints. Each field may be absent, and a thread's name or a symbol
 * may hold any text, so fields are told apart by their order, their form and perf's column widths:
 *
 *   NAME PID/TID [CPU] MODE DATE TIME: PERIOD EVENT: DETAILS ADDRESS SYMBOL+0xOFFSET (MODULE)
 *
 * With call stacks, the frames follow on lines of their own, each after a tab. */
#pragma once

#include "base/cursor.h"

enum script_field {
    SCRIPT_IDS = 1 << 0,
    SCRIPT_CPU = 1 << 1,
    SCRIPT_MODE = 1 << 2,
    SCRIPT_DATE = 1 << 3,
    SCRIPT_TIME = 1 << 4,
    SCRIPT_PERIOD = 1 << 5,
    SCRIPT_EVENT = 1 << 6,
    SCRIPT_ADDRESS = 1 << 7, /* of code or data, straight after the fields above */
};

/* The line that begins a sample. */
struct script_head {
    unsigned fields;
    struct span name, event;
    bool is_name_padded; /* to 16 columns, as it is where no stack follows */
    uint32_t pid, tid;   /* a lone number is the tid, and the pid is 0 */
    uint16_t cpu;
    uint64_t time, period;
    struct span rest; /* all after the event */
};

struct script_frame {
    uint64_t address;
    struct span digits; /* of the address */
    struct span symbol; /* without its offset; empty if that field is absent */
    struct span module; /* likewise */
    bool has_offset;
    uint64_t offset; /* from the start of the symbol */
    bool is_inlined; /* into the next frame, which has the same address */
};

/* What other lines of the same text have shown. */
struct script_style {
    /* A number before the CPU or the time may be the end of the name, unless it is padded as an id.
     */
    bool needs_padded_ids;
    unsigned absent; /* fields that were not chosen, so that what looks like one is name */
};

/* Any line gives a head; one without fields is all name. */
struct script_head script_parse_head(struct span line, struct script_style style);
/* The frame in the head of a sample without a stack. False if it has none. */
bool script_head_frame(const struct script_head *head, struct script_frame *frame);
/* A line of a stack. False unless it begins with an address, after any blanks. */
bool script_parse_frame(struct span line, struct script_frame *frame);
/* The line of `-F srcline` below a frame. `file` is empty where perf found none. */
void script_parse_source(struct span line, struct span *file, uint32_t *number, bool *is_inlined);
/* False unless all of `text` is a decimal number of at most 19 digits. */
bool script_parse_number(struct span text, uint64_t *number);
