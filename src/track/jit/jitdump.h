/* The numbers of perf's jitdump format. */
#pragma once

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16, /* its kind, its size with this header, and its time */
    JITDUMP_TIMES_ARE_CYCLES = 1,    /* a flag */
    /* V8 and LLVM add this to the addresses in their line tables, since perf once put the code that
     * far into an ELF file and did not allow for it. */
    JITDUMP_LINE_BIAS = 0x40,
};

/* Lines and tables come before the code that they belong to. */
enum jitdump_record {
    JITDUMP_CODE_LOAD = 0,
    JITDUMP_CODE_MOVE = 1,
    JITDUMP_LINES = 2,
    JITDUMP_UNWIND_TABLES = 4,
};
