/* moves_code HOW [LIBRARY] does what programs do to get their code into huge pages, then spins in
 * that code for 0.15 s, once at the start and once for each line of input. The code is the
 * program's, or the library's run_plugin.
 *
 *   fixed     maps writable code over it, and fills that in a little later
 *   protect   maps data over it, fills that in, and makes it code
 *   mremap    moves a finished copy over it
 *   memfd     maps a file in memory over it
 *   whole     likewise, with the headers and all other segments up to the end of the code
 *   generate  unloads the library, and runs generated code at its address
 *
 * It is built twice: with -DMOVER as a library, since code cannot move itself. */
#define _GNU_SOURCE
#include "spin.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

void move_code(const char *how, char *start, size_t size);

#ifdef MOVER
void move_code(const char *how, char *start, size_t size) {
    char *copy = memcpy(mmap(NULL, size, DATA, ANONYMOUS, -1, 0), start, size);
    if (!strcmp(how, "fixed")) {
        mmap(start, size, DATA | CODE, ANONYMOUS | MAP_FIXED, -1, 0);
        usleep(50000);
        memcpy(start, copy, size);
    } else if (!strcmp(how, "protect")) {
        memcpy(mmap(start, size, DATA, ANONYMOUS | MAP_FIXED, -1, 0), copy, size);
        mprotect(start, size, CODE);
    } else if (!strcmp(how, "mremap")) {
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
        mprotect(start, size, CODE);
    } else {
        int fd = memfd_create("text", 0);
        if (write(fd, copy, size) != (ssize_t)size)
            exit(1);
        mmap(start, size, CODE, MAP_SHARED | MAP_FIXED, fd, 0);
    }
}
#else
SPINNER(own_work)

static void (*work)(double) = own_work;
static char *base, *code, *code_end;

static int find_code(struct dl_phdr_info *file, size_t size, void *unused) {
    size_t page = (size_t)getpagesize();
    for (const ElfW(Phdr) *at = file->dlpi_phdr; at < file->dlpi_phdr + file->dlpi_phnum; at++) {
        size_t start = file->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_LOAD && !at->p_offset)
            base = (char *)start;
        if (at->p_type == PT_LOAD && (size_t)work - start < at->p_memsz) {
            code = (char *)(start / page * page);
            code_end = (char *)((start + at->p_memsz + page - 1) / page * page);
            return 1;
        }
    }
    return 0;
}

static void run_generated(double seconds) {
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        ((void (*)(void))code)();
}

static void generate(void) {
    /* mov $1000000, %ecx; 1: dec %ecx; jnz 1b; ret */
    static const char loop[] = "\xb9\x40\x42\x0f\x00\xff\xc9\x75\xfc\xc3";
    mmap(code, (size_t)(code_end - code), DATA | CODE, ANONYMOUS | MAP_FIXED, -1, 0);
    usleep(50000);
    memcpy(code, loop, sizeof loop);
    work = run_generated;
}

int main(int argc, char **argv) {
    void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;
    if (library)
        work = (void (*)(double))dlsym(library, "run_plugin");
    dl_iterate_phdr(find_code, NULL);
    char *start = strcmp(argv[1], "whole") ? code : base;
    if (!strcmp(argv[1], "generate") && dlclose(library) == 0)
        generate();
    else
        move_code(argv[1], start, (size_t)(code_end - start));
    char line[16];
    do {
        work(0.15);
        puts("done");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 0;
}
#endif
