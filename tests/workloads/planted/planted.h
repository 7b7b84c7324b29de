/* Usage: PROGRAM CASE SECONDS [mended]. Repeats one case for that much CPU time.
 * The line that is at fault in a case has the comment `fault: CASE CODE...`. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CASE(name) __attribute__((noinline)) static unsigned long name(bool mended)

struct planted {
    const char *name;
    unsigned long (*run)(bool mended);
};

/* The work that a case is for. */
__attribute__((noinline)) static unsigned long digest(const void *data, size_t size) {
    unsigned long hash = 5381;
    for (size_t i = 0; i < size; i++)
        hash = hash * 1099511628211 ^ ((const unsigned char *)data)[i];
    return hash;
}

static int run_case(const struct planted *cases, int argc, char **argv) {
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    unsigned long sum = 0;
    while (cases->name && clock() < atof(argv[2]) * CLOCKS_PER_SEC)
        sum += cases->run(argc > 3);
    printf("%lu\n", sum);
    return !cases->name;
}
