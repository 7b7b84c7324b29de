#include "planted.h"

#include <sys/stat.h>

CASE(joined_words) {
    static char line[1 << 17];
    char *end = line;
    *line = 0;
    for (int i = 0; i < 10000; i++) {
        const char *word = i % 3 ? "alpha, " : "beta and gamma, ";
        end = mended ? stpcpy(end, word) : strcat(line, word); // fault: joined_words repeated-strlen
    }
    return digest(line, 90000);
}

CASE(checked_setting) {
    struct stat status;
    unsigned long sum = 0;
    for (int i = 0; i < 5000; i++) {
        if (!mended || i == 0)
            stat("/etc/passwd", &status); // fault: checked_setting small-system-calls
        sum += digest(&status, 64);
    }
    return sum;
}

CASE(large_scratch) {
    static char *kept;
    size_t size = 40 << 20;
    char *scratch = kept ?: malloc(size);
    memset(scratch, 1, size); // fault: large_scratch page-faults
    unsigned long sum = digest(scratch, size / 16);
    if (mended)
        kept = scratch;
    else
        free(scratch);
    return sum;
}

int main(int argc, char **argv) {
    const struct planted cases[] = {{"joined_words", joined_words},
        {"checked_setting", checked_setting}, {"large_scratch", large_scratch}, {0}};
    return run_case(cases, argc, argv);
}
