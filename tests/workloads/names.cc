// Functions that are local to their file, for which GCC writes no linkage name.
volatile unsigned sink;

namespace shop {
namespace {
struct Till {
    __attribute__((always_inline)) void ring(unsigned n) {
        sink = sink * 31 + n;
    }
};

inline __attribute__((always_inline)) void both_ways(unsigned n) {
    sink = sink * 17 + n;
}
} // namespace

void (*volatile pointer)(unsigned) = both_ways;

template <typename T> __attribute__((noinline)) void sell(T count) {
    auto wrap = [](unsigned n) __attribute__((always_inline)) {
        sink = sink + n * n;
    };
    for (T i = 0; i < count; i++) {
        Till().ring(i);
        both_ways(i);
        wrap(i);
    }
}
} // namespace shop

int main(int argc, char **) {
    shop::sell<int>(argc);
    shop::pointer(1);
}
