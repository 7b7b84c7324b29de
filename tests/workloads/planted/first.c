#include "planted.h"

#include <ctype.h>
#include <fcntl.h>
#include <regex.h>
#include <sys/mman.h>
#include <unistd.h>

static char text[1 << 16];

CASE(unoptimised) { /* Its twin is the same, built with -O2. */
    unsigned long state = mended;
    for (long i = 0; i < 1000000; i++) state = state * 31 + (state >> 7) + i; // fault: unoptimised unoptimised-build
    return state;
}

CASE(scratch_block) {
    unsigned long sum = 0;
    char local[2048];
    for (int i = 0; i < 50000; i++) {
        char *block = mended ? local : malloc(2048); // fault: scratch_block allocation-churn
        memcpy(block, text + i, 16);
        sum += digest(block, 16);
        if (!mended)
            free(block);
    }
    return sum;
}

CASE(shifted_queue) {
    unsigned long sum = 0;
    for (size_t i = 0; i < 2000; i++) {
        sum += digest(text + (mended ? i : 0), 64);
        if (!mended)
            memmove(text, text + 1, sizeof text - 2 - i); // fault: shifted_queue copying
    }
    return sum;
}

CASE(byte_reads) {
    int fd = open("/proc/self/exe", O_RDONLY);
    static char block[1 << 16];
    unsigned long sum = 0;
    for (long size; (size = read(fd, block, mended ? sizeof block : 1)) > 0;) // fault: byte_reads small-system-calls
        sum += digest(block, size);
    close(fd);
    return sum;
}

CASE(fresh_mapping) {
    static char *area;
    size_t size = 1 << 20;
    area = area ?: mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < size; i += 256) area[i] = (char)i; // fault: fresh_mapping page-faults
    unsigned long sum = digest(area, 8192);
    if (!mended && munmap(area, size) == 0)
        area = NULL;
    return sum;
}

CASE(length_in_loop) {
    char *line = text + sizeof text - 20000;
    for (size_t i = 0, length = strlen(line); i < (mended ? length : strlen(line)); i++) // fault: length_in_loop repeated-strlen
        line[i] = (char)toupper(line[i]);
    return digest(line, 20000);
}

CASE(pattern_each_time) {
    static regex_t pattern;
    static bool is_compiled;
    unsigned long sum = 0;
    for (int i = 0; i < 200; i++) {
        if (!is_compiled)
            regcomp(&pattern, "^[a-z]+@[a-z]{2,12}\\.(com|org|net)$", REG_EXTENDED | REG_NOSUB); // fault: pattern_each_time regex-compilation
        sum += regexec(&pattern, "-", 0, NULL, 0) + digest(text, 500);
        if (!(is_compiled = mended))
            regfree(&pattern);
    }
    return sum;
}

CASE(name_lookup) {
    static char names[2000][16];
    unsigned long sum = 0;
    for (int i = 0; i < 2000 && !names[1999][0]; i++)
        sprintf(names[i], "name%d", i);
    for (int i = 0; i < 2000; i += 3) {
        int at = mended ? atoi(names[i] + 4) : 0;
        while (strcmp(names[at], names[i]) != 0) // fault: name_lookup string-comparison
            at++;
        sum += digest(text + at, 64);
    }
    return sum;
}

int main(int argc, char **argv) {
    memset(text, 'x', sizeof text - 1);
    const struct planted cases[] = {
        {"unoptimised", unoptimised}, {"scratch_block", scratch_block},
        {"shifted_queue", shifted_queue}, {"byte_reads", byte_reads},
        {"fresh_mapping", fresh_mapping}, {"length_in_loop", length_in_loop},
        {"pattern_each_time", pattern_each_time}, {"name_lookup", name_lookup}, {0}};
    return run_case(cases, argc, argv);
}
