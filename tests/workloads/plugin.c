/* A library, or with -DPROGRAM a program, whose one busy function is called NAME. */
#include "spin.h"

#ifndef NAME
#define NAME plugin_work
#endif

SPINNER(NAME)

void run_plugin(double seconds) {
    NAME(seconds);
    __asm__ volatile(""); /* no tail call */
}

#ifdef PROGRAM
#include <stdlib.h>

int main(int argc, char **argv) {
    run_plugin(argc > 1 ? atof(argv[1]) : 0.2);
    return 0;
}
#endif
