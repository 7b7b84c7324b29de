// Functions that share a short name. Each spins for a fixed CPU time.
#include <ctime>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(long milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 200000; i++)
            sink = sink * 3 + 1;
}

namespace shapes {
template <typename Number> struct Table {
    __attribute__((noinline)) Number lookup(Number key) const {
        spin(60);
        return key + Number(sink);
    }
};

__attribute__((noinline)) void scale(int) {
    spin(120);
}

__attribute__((noinline)) void scale(double) {
    spin(40);
}
} // namespace shapes

int main(int argc, char **) {
    shapes::scale(argc);
    shapes::scale(argc * 0.5);
    sink = shapes::Table<long>().lookup(argc);
}
