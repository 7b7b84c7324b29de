/* All that is read of a JVM: its tables, code, methods and frames. The input is changes to a sound
 * one, of three bytes each, and walks in between. */
#include "../unit/little_jvm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Up to the end of the input, or to a change that stands for a pause. */
static void change_jvm(struct cursor *in) {
    while (in->left) {
        uint16_t where = cursor_u16(in), at = where & 0x1fff;
        uint8_t value = cursor_u8(in);
        switch (where >> 13) {
        case 0:
            little.memory[at] = value;
            break;
        case 1:
            little.memory[0x3000 + at % 0x1000] = value;
            break;
        case 2:
        case 3:
            little.memory[CODE_CACHE - MEMORY + at % 1536] = value;
            break;
        case 4:
            ((uint8_t *)little.stack)[at % sizeof little.stack] = value;
            break;
        case 5:
            little.pc = CODE_CACHE + at % 2048;
            little.fp = STACK + value;
            break;
        case 6:
            put(little.version, value % 32, 4);
            break;
        default:
            return;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cursor in = cursor_of((struct span){data, size});
    little_jvm_make();
    change_jvm(&in);
    struct little_reader reader;
    bool is_read = little_reader_open(&reader) == LAYOUT_READ;
    for (uint64_t i = 1; is_read && i <= 4; i++) {
        struct walk walk = little_reader_walk(&reader, i * i * 50 * MILLISECOND);
        if (walk.count - 1 >= ARRAY_LEN(reader.frames))
            abort();
        change_jvm(&in);
    }
    little_reader_close(&reader);
    return 0;
}
