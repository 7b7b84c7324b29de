#include "analysis/loops/words.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

/* Each has a code, and the words for it. */
#define OBSTACLES(X)                                                                               \
    X(COUNTER_IN_MEMORY, "counter-in-memory", "counter in memory")                                 \
    X(CALL, "call", "call")                                                                        \
    X(ATOMIC, "atomic", "atomic operation")                                                        \
    X(POINTER_CHASE, "pointer-chase", "pointer chasing")                                           \
    X(DEPENDENCY, "dependency", "dependency between iterations")                                   \
    X(STRIDE, "stride", "stride")                                                                  \
    X(INDIRECT, "indirect-access", "indirect access")                                              \
    X(REDUCTION, "reduction", "reduction")                                                         \
    X(ROOT, "square-root", "square root")                                                          \
    X(DIVISION, "division", "division")                                                            \
    X(EARLY_EXIT, "early-exit", "early exit")                                                      \
    X(BRANCH, "branch", "branch")

#define CODE(name, code, words) [OBSTACLE_##name] = (code),
#define WORDS(name, code, words) [OBSTACLE_##name] = (words),

const char *const obstacle_codes[OBSTACLE_COUNT] = {OBSTACLES(CODE)};
static const char *const obstacle_words[OBSTACLE_COUNT] = {OBSTACLES(WORDS)};

char *loop_lines_text(const struct code_loop *loop) {
    if (!loop->line)
        return string_format("0x%" PRIx64, loop->address);
    if (loop->last_line <= loop->line)
        return string_format("%s:%" PRIu64, path_base(loop->file), loop->line);
    return string_format("%s:%" PRIu64 "-%" PRIu64, path_base(loop->file), loop->line,
                         loop->last_line);
}

char *loop_name(const struct code_loop *loop) {
    AUTO_FREE char *lines = loop_lines_text(loop);
    return string_format("loop at %s in %s", lines, loop->function);
}

char *loop_form_text(const struct code_loop *loop, uint64_t offered_bits) {
    if (loop->traits & LOOP_IS_OUTER)
        return string_copy("outer loop");
    if (loop->form == LOOP_UNCLEAR)
        return string_copy("cannot tell");
    if (loop->form == LOOP_SCALAR)
        return string_copy(loop->traits & LOOP_HAS_VECTOR_COPY ? "scalar copy" : "scalar");
    uint64_t bits = loop_vector_bits(loop, offered_bits);
    return !bits ? string_copy("vector, scalable")
           : bits < offered_bits
               ? string_format("vector, %" PRIu64 " of %" PRIu64 " bits", bits, offered_bits)
               : string_format("vector, %" PRIu64 " bits", bits);
}

char *loop_callee_text(const struct code_loop *loop) {
    AUTO_FREE char *callee = string_copy(loop->callee);
    if (text_ends_with(callee, "@plt"))
        callee[strlen(callee) - strlen("@plt")] = '\0';
    return bare_name(callee);
}

char *loop_obstacles_text(const struct code_loop *loop) {
    struct buffer text = {0};
    for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++) {
        if (!loop_has(loop, obstacle))
            continue;
        buffer_printf(&text, "%s%s", text.len ? ", " : "", obstacle_words[obstacle]);
        if (obstacle == OBSTACLE_CALL && *loop->callee) {
            AUTO_FREE char *callee = loop_callee_text(loop);
            buffer_printf(&text, " to %s%s", callee,
                          loop->traits & LOOP_HAS_SEVERAL_CALLEES ? " and more" : "");
        } else if (obstacle == OBSTACLE_STRIDE && loop->stride) {
            buffer_printf(&text, " of %s bytes", text_count(loop->stride).text);
        } else if (obstacle == OBSTACLE_STRIDE) {
            buffer_add_text(&text, " set at run time");
        }
    }
    return buffer_take_string(&text);
}
