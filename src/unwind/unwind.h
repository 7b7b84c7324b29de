/* Stacks from registers and bytes. */
#pragma once

#include "unwind/address_space.h"
#include "unwind/stack_end.h"

/* What the kernel copied of a thread's user side. */
struct capture {
    const struct arch *arch; /* of the program, which may be 32-bit under a 64-bit kernel */
    uint64_t pc;
    uint64_t registers[ARCH_MAX_REGISTERS]; /* by DWARF number */
    uint64_t known;                         /* a bit for each of `registers` */
    struct span stack;                      /* from the stack pointer upwards */
    bool stack_filled;                      /* the copy used all its room, so the stack may go on */
    bool in_kernel;   /* the thread was in the kernel: `pc` is where it will resume */
    struct span code; /* from `pc` on, or empty; it serves where no file has the code */
    /* The return addresses that the kernel found by following the frame pointer, as 64-bit words,
     * innermost first; or empty. From the first function without a frame pointer on, it is junk. */
    struct span chain;
    const struct unwind_hook *hook;        /* or NULL */
    const struct code_finder *code_finder; /* or NULL */
};

/* Fills in `arch`, `pc`, `registers` and `known` from a sample's user registers: one 64-bit value
 * for each bit of `mask`, in the numbering of `kernel`. False if pc or sp is not among them. */
bool capture_set_registers(struct capture *capture, const struct arch *kernel, bool is_32_bit,
                           uint64_t mask, struct span values);
/* Of SVE, whose frames have a size that depends on it. 0 changes nothing. */
void capture_assume_vector_length(struct capture *capture, unsigned bytes);

/* In a caller, `offset` lies within the call instruction, not after it. */
struct frame {
    struct module *module; /* NULL if no mapping holds the address; `offset` is the address then */
    uint64_t offset;
    uint32_t into_function; /* 1 + bytes since the start of the function, or 0 if not known */
    /* The stack pointer in this frame, or 0 if not known. The frame lies between it and its
     * caller's, which is how a runtime's own frames are matched with native ones. */
    uint64_t sp;
};

struct walk {
    size_t count;
    enum stack_end end;
    /* Of a word that was wanted, and that the copy had room for but stopped short of; or 0. */
    uint64_t missed_address;
};

struct walker;

enum hook_result {
    HOOK_DECLINED, /* it changed nothing, and the unwinder takes this frame */
    HOOK_STEPPED,  /* it wrote frames, and moved the walker to their caller */
    HOOK_STOPPED,  /* it wrote frames, and called walker_stop */
};

/* Room for the frames of one step, innermost first. There is room for at least one. */
struct hook_frames {
    struct frame *items;
    size_t len, room;
};

/* Lets one who knows the frames of generated code step over them; unwind/walker.h has the means.
 * The frame is that of `walker->pc`, which is a return address unless `walker->arrival` is
 * ARRIVAL_INTERRUPT. Nothing is known of its `sp` while `walker->on_chain`. */
struct unwind_hook {
    enum hook_result (*step)(void *context, struct walker *walker, struct hook_frames *frames);
    void *context;
};

/* Gives the piece of generated code at an address, as a module with an image of its own; or NULL.
 * The mapping need last only until the next call. Frames stay in the anonymous module. */
struct code_finder {
    const struct mapping *(*find)(void *context, uint64_t address);
    void *context;
};

/* Remembers how to step out of each place that was seen, in bounded memory. */
struct rule_cache;
struct rule_cache *rule_cache_new(void);
void rule_cache_free(struct rule_cache *cache);

/* Walks one captured stack. Reads only `capture` and the images in `space`, and does no I/O.
 * Writes from 1 to `cap` frames, leaf first, and says why the walk ended. */
struct walk unwind(const struct capture *capture, const struct address_space *space,
                   struct rule_cache *cache, struct frame *frames, size_t cap);

/* The frame of an address, with no module if no mapping holds it. */
struct frame frame_at(const struct address_space *space, uint64_t address);
/* The image that holds a frame, and the frame's `address` in it. NULL if there is none. */
const struct image *frame_image(const struct frame *frame, uint64_t *address);
