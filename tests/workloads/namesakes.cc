// Two methods called `add` that exist only inlined, and two functions with equal code.
volatile long sink;

struct Cart {
    inline __attribute__((always_inline)) void add(long count) {
        for (long i = 0; i < count; i++)
            sink = sink + i; /* in Cart */
    }
};

struct Till {
    inline __attribute__((always_inline)) void add(long count) {
        for (long i = 0; i < count; i++)
            sink = sink ^ i; /* in Till */
    }
};

__attribute__((noinline)) void buy(long count) {
    Cart().add(count);
    Till().add(count);
}

__attribute__((noinline)) void first_twin(long count) {
    sink = count * 3;
}

__attribute__((noinline)) void second_twin(long count) {
    sink = count * 3;
}

int main(int count, char **) {
    buy(count);
    first_twin(count);
    second_twin(count);
}
