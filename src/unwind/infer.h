/* Rules from the instructions themselves, for code that the tables do not describe. */
#pragma once

#include "image/layout.h"
#include "unwind/instruction.h"
#include "unwind/rule.h"

struct code_place {
    const struct image *image;
    uint64_t address;
    enum instruction_set set;
    bool after_call; /* and so perhaps at the start of the next function */
    uint64_t *work;  /* counts the instructions that are looked at */
};

enum {
    INFER_THOROUGHLY = 4096,
};

/* Follows the code, for at most `limit` instructions, to where its function returns. */
bool infer_from_epilogue(const struct code_place *place, unsigned limit, struct rule *rule);
/* Follows the code to here from the nearest prologue: for functions that never return. */
bool infer_from_prologue(const struct code_place *place, struct rule *rule);
/* Likewise for a return address on x86-64, in code that keeps no frame pointer. */
bool infer_from_aligned_start(const struct code_place *place, struct rule *rule);
/* Whether this is the straight code at the image's entry point, which has no caller. */
bool infer_is_entry(const struct code_place *place);
