/* Each call_NAME calls NAME through a stub, in one of the ways that linkers provide for. */
#include <stdio.h>
#include <stdlib.h>

static int implementation(const char *text) {
    return *text;
}

static void *choose(void) {
    return implementation;
}

int chosen(const char *text) __attribute__((ifunc("choose")));

/* With its address taken too, it needs no lazy stub. */
void *volatile taken;

__attribute__((noinline)) int call_chosen(const char *text) {
    return chosen(text) + 1;
}

__attribute__((noinline)) int call_puts(const char *text) {
    return puts(text) + 1;
}

__attribute__((noinline)) int call_remove(const char *text) {
    return remove(text) + 1;
}

int main(int count, char **words) {
    taken = remove;
    return count > 9 ? call_chosen(*words) + call_puts(*words) + call_remove(*words) : 0;
}
