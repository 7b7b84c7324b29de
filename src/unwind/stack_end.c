#include "unwind/stack_end.h"

static const struct {
    const char *name, *reason;
} ends[STACK_END_COUNT] = {
    [STACK_WHOLE] = {"whole", "whole"},
    [STACK_TOO_DEEP] = {"too-deep", "deeper than the part of the stack that the kernel copied"},
    [STACK_NO_TABLES] = {"no-tables", "in code without unwind tables or frame pointers"},
    [STACK_BAD_TABLES] = {"bad-tables", "in code whose unwind tables are wrong or broken"},
    [STACK_NO_FILE] = {"no-file", "in code whose file could not be read"},
    [STACK_NO_MAPPING] = {"no-mapping", "at an address in no known mapping"},
    [STACK_NOT_CAPTURED] =
        {"not-captured",
         "where the kernel could not copy the stack, as at a page that is not in memory"},
    [STACK_SHORTENED] = {"shortened", "longer than the heap library keeps"},
    [STACK_MOVED_ON] = {"moved-on", "copied only after the thread had left the sampled function"},
    [STACK_NO_REGISTERS] = {"no-registers",
                            "seen through /proc, which lacks the registers that this code needs"},
    [STACK_FRAME_POINTERS] =
        {"frame-pointers",
         "followed by frame pointers, which end early or skip a caller in code without them"},
    [STACK_NOT_ASKED] = {"not-asked", "recorded without their callers"},
    [STACK_MARKED] = {"marked", "marked as truncated in the folded text"},
    [STACK_CODE_GONE] = {"code-gone", "in generated code that was gone before it could be read"},
    [STACK_IN_FLUX] = {"in-flux", "taken while a runtime was rearranging its frames"},
    [STACK_DAMAGED] = {"damaged", "in a damaged part of the recording"},
    [STACK_FRAMES_UNSEEN] =
        {"frames-unseen", "without their Python frames, which could not be read at that instant"},
    [STACK_ELSEWHERE] = {"other-stack", "called from another stack, which was not copied"},
};

const char *stack_end_name(enum stack_end end) {
    return ends[end].name ? ends[end].name : "other";
}

const char *stack_end_reason(enum stack_end end) {
    return ends[end].reason ? ends[end].reason : "cut for a reason that this version does not know";
}
