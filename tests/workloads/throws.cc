// Throws through three frames with destructors for MILLISECONDS of CPU time, or once for 0.
#include <cstdlib>
#include <ctime>

#define FRAME extern "C" __attribute__((noinline))

static volatile int destroyed;

struct guard {
    ~guard() {
        destroyed = destroyed + 1;
    }
};

FRAME void thrower() {
    guard last;
    throw 1;
}

FRAME void passer() {
    guard middle;
    thrower();
}

FRAME void catcher() {
    try {
        passer();
    } catch (int) {
    }
}

int main(int count, char **arguments) {
    long milliseconds = count > 1 ? std::atol(arguments[1]) : 0;
    do
        for (int i = milliseconds ? 100 : 1; i > 0; i--)
            catcher();
    while (std::clock() / (CLOCKS_PER_SEC / 1000) < milliseconds);
}
