/* For LLVM's JIT to run. Optimised, neither function keeps a frame pointer. */
__attribute__((noinline)) double crunch(long count) {
    double sum = 0;
    for (long i = 1; i < count; i++)
        sum += 1.0 / (double)i;
    return sum;
}

__attribute__((noinline)) double outer(long count) {
    volatile double room[40];
    room[3] = crunch(count);
    return room[3] + 1;
}

int main(int argc, char **argv) {
    double total = 0;
    for (int i = 0; i < 100; i++)
        total += outer(1000000 + i + argc);
    return total < 0;
}
