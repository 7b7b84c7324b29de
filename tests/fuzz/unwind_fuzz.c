/* Every kind of unwind table, the instruction decoders and the walk. The input is a byte for the
 * architecture, then the tables, the code and the stack, each after its length. */
#include "image/layout.h"
#include "unwind/precise.h"

enum {
    CODE = 0x100,
    JIT = 0x10000,
    STACK = 0x20000,
    WORDS = 256,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct span read_part(struct cursor *in) {
    uint64_t size = cursor_uleb(in);
    return cursor_take(in, size < in->left ? size : in->left);
}

static struct image *read_image(struct cursor *in, const struct arch *arch) {
    struct image *image = memory_new(1, sizeof *image);
    image->arch = arch;
    image->entry = image->go_text = CODE;
    image->bytes = read_part(in);
    vec_push(&image->segments, (struct segment){0, CODE, image->bytes.size, true});
    struct loaded_bytes *tables[] = {&image->debug_frame.table, &image->eh_frame.table,
                                     &image->eh_frame_header, &image->arm_index, &image->go_lines};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        *tables[i] = (struct loaded_bytes){read_part(in), CODE};
    return image;
}

/* Mostly addresses that lead somewhere. */
static uint64_t read_word(struct cursor *in) {
    static const uint64_t bases[] = {CODE, STACK, JIT, UINT64_MAX - 127};
    uint16_t choice = cursor_u16(in);
    return bases[choice >> 8 & 3] + (choice & 0xff);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"x86_64", "x86", "aarch64", "armv7"};
    struct cursor in = cursor_of((struct span){data, size});
    const struct arch *arch = arch_by_name(names[cursor_u8(&in) % ARRAY_LEN(names)]);
    struct module file = {1, MODULE_FILE, read_image(&in, arch)}, jit = {2, MODULE_ANONYMOUS, NULL};
    struct address_space space = {0};
    address_space_map(&space, (struct mapping){CODE, JIT, 0, &file});
    address_space_map(&space, (struct mapping){JIT, STACK, JIT, &jit});

    uint8_t stack[WORDS * 8];
    struct capture capture = {
        .arch = arch, .pc = read_word(&in), .known = (UINT64_C(2) << arch->pc) - 1};
    capture.registers[arch->fp] = read_word(&in);
    capture.registers[arch->ra] = read_word(&in);
    capture.registers[arch->sp] = STACK;
    capture.code = (struct span){data + size / 2, size - size / 2};
    capture.stack.data = stack;
    for (size_t i = 0; i < WORDS && in.left; i++, capture.stack.size += arch->word_size)
        memcpy(stack + capture.stack.size, &(uint64_t){read_word(&in)}, arch->word_size);

    /* The kernel's chain has the words of the stack's second half, and the copy lacks them. */
    if (size % 2) {
        capture.stack.size = capture.stack.size / 16 * 8;
        capture.chain = (struct span){stack + capture.stack.size, capture.stack.size};
    }

    struct rule_cache *cache = rule_cache_new();
    struct frame frames[100];
    struct walk first = unwind(&capture, &space, cache, frames, ARRAY_LEN(frames));
    struct walk precise = unwind_precise(&capture, size % 3 ? capture.registers[arch->ra] : 0,
                                         &space, cache, frames, ARRAY_LEN(frames));
    if (first.count - 1 >= ARRAY_LEN(frames) || precise.count - 1 >= ARRAY_LEN(frames))
        abort();
    rule_cache_free(cache);
    address_space_free(&space);
    image_close(file.image);
    return 0;
}
