/* Loops of known kinds. Each argument names a function, which then runs for 40 ms of CPU time.
 * The comment on a loop's line lets the tests find that line. */
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline))

enum {
    SIDE = 64,
    COUNT = SIDE * SIDE
};

float xs[COUNT], ys[COUNT], zs[COUNT], grid[SIDE][SIDE];
int32_t numbers[COUNT], order[COUNT];
struct node {
    struct node *next;
} nodes[COUNT];
volatile float float_sink;
volatile uint64_t sink;
volatile int count = COUNT, side = SIDE;

KERNEL void scale(float *restrict to, const float *restrict from, int n) {
    for (int i = 0; i < n; i++) /* scale */
        to[i] = 3 * from[i] + 1;
}

KERNEL void mix(int32_t *restrict to, const int32_t *restrict from, int n) {
    for (int i = 0; i < n; i++) /* mix */
        to[i] = (from[i] >> 3) + from[i];
}

KERNEL void divide(float *restrict to, const float *restrict from, int n) {
    for (int i = 0; i < n; i++) /* divide */
        to[i] = 1 / from[i];
}

KERNEL void root(float *restrict to, const float *restrict from, int n) {
    for (int i = 0; i < n; i++) /* root */
        to[i] = sqrtf(from[i]);
}

KERNEL void sines(float *restrict to, const float *restrict from, int n) {
    for (int i = 0; i < n; i++) /* sines */
        to[i] = sinf(from[i]);
}

KERNEL float dot(const float *one, const float *other, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) /* dot */
        sum += one[i] * other[i];
    return sum;
}

KERNEL void columns(int n) {
    for (int column = 0; column < n; column++) { /* each column */
        for (int row = 0; row < n; row++) { /* columns */
            grid[row][column] = grid[row][column] * 0.5F + 1;
        }
    }
}

KERNEL void stencil(int n, float to[SIDE][SIDE], float from[SIDE][SIDE]) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) /* stencil */
            to[i][j] = from[i][j - 1] + from[i][j + 1] + from[i - 1][j] + from[i + 1][j];
}

KERNEL void smooth(float *values, int n) {
    for (int i = 1; i < n; i++) /* smooth */
        values[i] = 0.5F * (values[i - 1] + values[i]);
}

KERNEL void scatter(float *to, const float *from, int n) {
    for (int i = 0; i < n; i++) /* scatter */
        to[order[i]] = 2 * from[i];
}

KERNEL uint64_t hash(const int32_t *values, int n) {
    uint64_t state = 1;
    for (int i = 0; i < n; i++) /* hash */
        state = (state ^ (uint32_t)values[i]) * 0x100000001b3;
    return state;
}

KERNEL uint64_t walk(const struct node *node) {
    uint64_t length = 0;
    for (; node; node = node->next) /* walk */
        length++;
    return length;
}

#define CASE(function, call)                                                                       \
    if (strcmp(name, #function) == 0)                                                              \
    call

static void run_once(const char *name) {
    CASE(scale, scale(ys, xs, count));
    CASE(mix, mix(numbers, order, count));
    CASE(divide, divide(ys, xs, count));
    CASE(root, root(ys, xs, count));
    CASE(sines, sines(ys, xs, count));
    CASE(dot, float_sink = dot(xs, zs, count));
    CASE(columns, columns(side));
    CASE(smooth, smooth(zs, count));
    CASE(scatter, scatter(ys, xs, count));
    CASE(hash, sink = hash(order, count));
    CASE(walk, sink = walk(nodes));
}

int main(int argc, char **argv) {
    for (int i = 0; i < COUNT; i++) {
        xs[i] = zs[i] = (float)(1 + i % 7);
        order[i] = i * 17 % COUNT;
        nodes[i].next = i + 1 < COUNT ? &nodes[i + 1] : NULL;
    }
    for (int i = 1; i < argc; i++)
        for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
            for (int round = 0; round < 100; round++)
                run_once(argv[i]);
    return 0;
}
