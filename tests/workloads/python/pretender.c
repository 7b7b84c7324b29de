/* Exports what tells a Python of the version VERSION, and spins. */
#include <time.h>

const unsigned long Py_Version = VERSION;
unsigned long _PyRuntime[128] = {0x7970677562656478, VERSION, FREE_THREADED}; /* "xdebugpy" */

void Py_GetVersion(void) {}

__attribute__((noinline)) void PyEval_EvalFrameEx(void) {
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(void) {
    PyEval_EvalFrameEx();
    return 0;
}
