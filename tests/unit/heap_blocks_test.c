#include "probes/heap/blocks.h"
#include "unit.h"

enum {
    PROCESSES = 6,
    SLOTS = 40,
    SIZE = 32,
};

/* The model copies at each fork. A slot has the birth of its block, or 0. */
struct model {
    struct heap_blocks *blocks;
    uint64_t born[SLOTS];
};

static uint64_t address_of(size_t slot) {
    return 0x1000 + slot * SIZE;
}

static void toggle(struct model *process, size_t slot, uint64_t time) {
    struct live_block block = {.start = address_of(slot), .size = SIZE, .born = time}, other;
    if (process->born[slot])
        heap_blocks_remove(process->blocks, block.start, time, &other);
    else
        assert_false(heap_blocks_add(process->blocks, &block, &other));
    process->born[slot] = process->born[slot] ? 0 : time;
}

static void test_each_process_finds_what_a_copy_would_have(void **state) {
    struct model processes[PROCESSES] = {0};
    for (size_t i = 0; i < PROCESSES; i++)
        processes[i].blocks = heap_blocks_new(NULL, 0);
    for (uint64_t time = 1; time < 4000; time++) {
        uint64_t random = hash_u64(time);
        struct model *process = &processes[random % PROCESSES];
        struct model *other = &processes[(random >> 8) % PROCESSES];
        if ((random >> 16) % 12 || other == process) {
            toggle(process, (random >> 32) % SLOTS, time);
        } else {
            heap_blocks_release(other->blocks);
            *other = *process;
            other->blocks = heap_blocks_new(process->blocks, time);
        }
        for (size_t i = 0; i < (size_t)PROCESSES * SLOTS; i++) {
            const struct model *asked = &processes[i / SLOTS];
            const struct live_block *found =
                heap_blocks_find(asked->blocks, address_of(i % SLOTS) + SIZE / 2);
            assert_int_equal(found ? found->born : 0, asked->born[i % SLOTS]);
        }
    }
    for (size_t i = 0; i < PROCESSES; i++)
        heap_blocks_release(processes[i].blocks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_process_finds_what_a_copy_would_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
