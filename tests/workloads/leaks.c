/* Usage: leaks MODE. Allocates in known ways.
 *
 *   exits     leaks a little from a loop, beside a cache that it frees at the end and one large buffer
 *   is_killed the same, but a signal ends it while the loop runs
 *   mixes     allocates known totals in blocks of very different sizes, by turns
 *   edges     opens parts of a reservation, resizes a mapping, and fails to resize a block
 *   on_request for each line of input, churns, frees the blocks of the last round and keeps new ones
 *   forks CHILDREN BLOCKS  holds the blocks and many mappings, and each child changes a few */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
    CACHED = 4000,
    REQUESTS = 4000,
    KEPT = 100,
};

static void *volatile sink;
static void *cache[CACHED];
static char text[500];

APART static void fill_cache(void) {
    for (int i = 0; i < CACHED; i++)
        cache[i] = malloc(2000);
}

APART static void export_all(void) {
    sink = malloc(30 << 20);
    free(sink);
}

APART static void look_up(int request) {
    sink = strdup(text); /* the leak */
    if (request % 2)
        free(sink);
}

APART static void free_by_size(void) {
    void (*free_sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
    void (*free_aligned)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    if (!free_sized || !free_aligned)
        return;
    sink = malloc(640);
    free_sized(sink, 640);
    sink = aligned_alloc(64, 640);
    free_aligned(sink, 64, 640);
}

static void serve(int is_killed) {
    memset(text, 'x', sizeof text - 1);
    puts("serving");
    fill_cache();
    export_all();
    free_by_size();
    for (int request = 0; request < REQUESTS; request++) {
        look_up(request);
        if (request % 20 == 0)
            usleep(1000);
    }
    if (is_killed)
        raise(SIGKILL);
    for (int i = 0; i < CACHED; i++)
        free(cache[i]);
}

#define CHURNER(name, size)                                                                        \
    APART static void name(int count) {                                                            \
        while (count--)                                                                            \
            free(sink = malloc(size));                                                             \
    }

CHURNER(in_tiny_blocks, 16)
CHURNER(in_pages, 4096)
CHURNER(in_large_blocks, 1 << 16)

static void mix(void) {
    for (int round = 0; round < 1000; round++) {
        in_tiny_blocks(1024);
        in_pages(12);
        in_large_blocks(1);
    }
}

APART static void open_arena(void) {
    const size_t step = 1 << 20;
    char *arena = mmap(NULL, 64 * step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t steps = 1; steps <= 5; steps++)
        mprotect(arena + step, steps * step, PROT_READ | PROT_WRITE);
    munmap(arena, 3 * step);
}

APART static void guard_and_resize(void) {
    const size_t size = 1 << 18;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, 1 << 16, PROT_NONE);
    mprotect(start, 1 << 16, PROT_READ | PROT_WRITE);
    sink = mremap(start, size, 2 * size, MREMAP_MAYMOVE);
}

/* Redis's name for its wrapper. */
APART void zmalloc(size_t size) {
    sink = malloc(size);
}

APART static void fail_to_resize(void) {
    for (int i = 0; i < KEPT; i++) {
        zmalloc(77);
        sink = realloc(sink, (size_t)1 << 60);
    }
}

APART static void keep_blocks(void) {
    for (int i = 0; i < KEPT; i++) {
        free(cache[i]);
        cache[i] = malloc(1000);
    }
}

static void answer_requests(void) {
    printf("%d\n", getpid());
    for (int request; fflush(stdout) == 0 && (request = getchar()) != EOF; puts("done")) {
        in_pages(5000);
        if (request == 'k')
            keep_blocks();
    }
}

static void fork_children(int count, int blocks) {
    for (int i = 0; i < blocks; i++)
        cache[i % CACHED] = malloc(24);
    for (int i = 0; i < 5000; i++) {
        if (i % 250 == 0) /* lets a slow recorder catch up, since the kernel would drop records */
            usleep(i ? 20000 : 200000);
        sink = mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    for (int i = 0; i < count; i++) {
        free(cache[i]);
        if (fork())
            continue;
        free(cache[CACHED - 1]);
        munmap(sink, 4096);
        in_pages(1);
        close(ends[1]);
        _exit((int)read(ends[0], text, 1));
    }
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "mixes") == 0)
        mix();
    else if (strcmp(argv[1], "edges") == 0)
        open_arena(), guard_and_resize(), fail_to_resize();
    else if (strcmp(argv[1], "on_request") == 0)
        answer_requests();
    else if (argc > 3)
        fork_children(atoi(argv[2]), atoi(argv[3]));
    else
        serve(strcmp(argv[1], "is_killed") == 0);
}
