/* Has an allocator of its own, under the name that -DNAME gives. With an argument, it loads that
 * library so that its calls pass any preloaded one by. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);

__attribute__((noinline)) void *NAME(size_t size) {
    return __libc_malloc(size);
}

int main(int argc, char **argv) {
    void *volatile block = calloc(1, 100);
    block = NAME(100);
    return !block || (argc > 1 && !dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND));
}
