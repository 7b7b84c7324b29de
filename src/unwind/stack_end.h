/* Why a stack ends where it does. These numbers are stored in recordings. */
#pragma once

enum stack_end {
    STACK_WHOLE = 0,           /* it reached the root of its thread or coroutine */
    STACK_TOO_DEEP = 1,        /* it goes on beyond the bytes that the kernel copied */
    STACK_NO_TABLES = 2,       /* code with neither unwind tables nor a usable frame pointer */
    STACK_BAD_TABLES = 3,      /* the tables are broken, or lead somewhere impossible */
    STACK_NO_FILE = 4,         /* the code's file could not be read */
    STACK_NO_MAPPING = 5,      /* an address in no known mapping */
    STACK_NOT_CAPTURED = 6,    /* the kernel gave no registers or stack, as during exec */
    STACK_DAMAGED = 7,         /* its outer part was in a damaged piece of the recording */
    STACK_ELSEWHERE = 8,       /* it goes on in another stack, as from a sigaltstack handler */
    STACK_SHORTENED = 9,       /* the heap library keeps no more frames */
    STACK_MOVED_ON = 10,       /* the thread left the function before its stack was copied */
    STACK_NO_REGISTERS = 12,   /* seen through /proc, which gives no frame pointer */
    STACK_FRAME_POINTERS = 13, /* the kernel followed frame pointers, and not to a root */
    STACK_NOT_ASKED = 14,      /* perf recorded without call stacks, or without their user side */
    STACK_MARKED = 15,         /* folded text says so, and not why */
    STACK_CODE_GONE = 16,      /* a runtime's code or method was gone before it could be read */
    STACK_IN_FLUX = 17,        /* a runtime was building, moving or taking down its frames */
    STACK_FRAMES_UNSEEN = 18,  /* it lacks its Python frames, which could not be read in time */
    STACK_END_COUNT = 64,      /* those not named are kept for later versions */
};

/* A word for JSON, such as "too-deep", and a phrase for people. Defined for every number below
 * STACK_END_COUNT. */
const char *stack_end_name(enum stack_end end);
const char *stack_end_reason(enum stack_end end);
