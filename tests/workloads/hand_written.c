/* hand_written ROUNDS NAME...: calls those functions of hand_written.S. */
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X)                                                                               \
    X(sp_in_register)                                                                              \
    X(sp_in_frame)                                                                                 \
    X(sp_popped)                                                                                   \
    X(size_in_frame)                                                                               \
    X(distant_return)                                                                              \
    X(frameless_caller)                                                                            \
    X(red_zone_moving)                                                                             \
    X(red_zone_alone)                                                                              \
    X(tables_find_zero)                                                                            \
    X(tables_find_function)                                                                        \
    X(many_branches)                                                                               \
    X(behind_switch)                                                                               \
    X(packed_caller)                                                                               \
    X(no_way_out)
#define DECLARE(function) void function(long);
#define CALL_IF_NAMED(function)                                                                    \
    if (strcmp(name, #function) == 0)                                                              \
        function(rounds);

FUNCTIONS(DECLARE)

/* Its frame is found through rbp, which the assembly must therefore give back. */
__attribute__((noipa)) static void run(const char *name, long rounds) {
    char *volatile sized_late = __builtin_alloca(strlen(name));
    FUNCTIONS(CALL_IF_NAMED)
    *sized_late = 0;
}

int main(int count, char **arguments) {
    for (int i = 2; i < count; i++)
        run(arguments[i], atol(arguments[1]));
    return 0;
}
