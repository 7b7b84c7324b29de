/* Runs a program one instruction at a time, unwinds at each, and compares the result with the
 * calls that were seen to be made and have not returned.
 *
 *     stepper [--skid N] PROGRAM [ARGUMENT]...
 *
 * With --skid it unwinds each instruction as a precise sample: with the registers of an interrupt N
 * instructions later, or for 0 with those just after the instruction and no word of an interrupt.
 *
 * Prints "wrong STEP END FRAME..." or "truncated STEP END FRAME..." once for each place,
 * "jump STEP" where calls ended without returning, and "total WHOLE TRUNCATED WRONG". */
#include "tracee.h"
#include "unwind/precise.h"

#include <inttypes.h>

enum {
    FRAME_LIMIT = 1024,
    SKID_LIMIT = 16,
    SAME_STACK = 256 << 10, /* stacks that are further apart belong to different coroutines */
};

struct call {
    uint64_t return_address, sp; /* as they will be after the return */
};

struct past_stack {
    uint64_t pc;
    struct walk walk;
    struct frame frames[FRAME_LIMIT];
};

struct check {
    int skid;                /* or -1 */
    struct past_stack *past; /* SKID_LIMIT of them, by step */
    struct tracee tracee;
    struct rule_cache *cache;
    VEC(struct call) calls;
    struct map reported;
    uint64_t steps, whole, truncated, wrong;
};

static uint64_t sp_of(const struct capture *capture) {
    return capture->registers[capture->arch->sp];
}

static bool on_same_stack(uint64_t a, uint64_t b) {
    return a - b + SAME_STACK < UINT64_C(2) * SAME_STACK;
}

static struct call call_just_made(const struct capture *now) {
    const struct arch *arch = now->arch;
    if (arch_has_link_register(arch))
        return (struct call){now->registers[arch->ra] & tracee_address_mask(arch), sp_of(now)};
    struct cursor in = cursor_of(now->stack);
    return (struct call){cursor_uint(&in, arch->word_size), sp_of(now) + arch->word_size};
}

static bool made_call(const struct capture *before, const struct capture *now) {
    const struct arch *arch = now->arch;
    struct call call = call_just_made(now);
    uint64_t size = call.return_address - before->pc;
    return call.sp == sp_of(before) && size >= 2 &&
           size <= (arch_has_link_register(arch) ? 4 : 9) &&
           (now->pc != call.return_address || arch->id == ARCH_X86_64);
}

static bool is_above(const struct capture *now, const struct call *call) {
    return on_same_stack(call->sp, sp_of(now)) && call->sp < sp_of(now);
}

/* A call is over when it returns, or when a jump such as longjmp's takes sp above it. */
static void drop_finished_calls(struct check *check, const struct capture *now) {
    bool jumped = false;
    vec_for_each (call, &check->calls)
        jumped |= is_above(now, call) && call->sp + now->arch->word_size != sp_of(now);
    size_t kept = 0;
    vec_for_each (call, &check->calls)
        if (!is_above(now, call) &&
            (call->sp != sp_of(now) || !(jumped || call->return_address == now->pc)))
            check->calls.items[kept++] = *call;
    check->calls.len = kept;
    if (jumped)
        printf("jump %" PRIu64 "\n", check->steps);
}

static bool is_frame_at(const struct check *check, const struct frame *frame, uint64_t address) {
    const struct mapping *mapping = address_space_find(&check->tracee.space, address - 1);
    return mapping && mapping->module == frame->module &&
           address - mapping->start + mapping->offset - frame->offset <= 1;
}

/* A whole stack has every call, and on a coroutine's stack one more frame that nobody called. */
static bool agrees(const struct check *check, const struct capture *now, const struct frame *frames,
                   struct walk walk) {
    size_t matched = 1;
    for (size_t i = check->calls.len; i-- > 0;) {
        const struct call *call = &check->calls.items[i];
        if (!on_same_stack(call->sp, sp_of(now)))
            continue;
        if (matched == walk.count)
            return walk.end != STACK_WHOLE;
        if (!is_frame_at(check, &frames[matched++], call->return_address))
            return false;
    }
    return walk.count - matched <= !on_same_stack(sp_of(now), check->tracee.first_sp);
}

static void report(struct check *check, const char *verdict, const struct frame *frames,
                   struct walk walk) {
    const struct frame *place = verdict[0] == 'w' ? frames : &frames[walk.count - 1];
    bool added;
    map_insert(&check->reported, place->offset * 2 + (verdict[0] == 'w'), &added);
    if (!added)
        return;
    printf("%s %" PRIu64 " %s", verdict, check->steps, stack_end_name(walk.end));
    for (size_t i = 0; i < walk.count; i++)
        tracee_print_frame(&check->tracee, &frames[i]);
    putchar('\n');
}

static void count_verdict(struct check *check, bool is_right, const struct frame *frames,
                          struct walk walk) {
    if (!is_right) {
        check->wrong++;
        report(check, "wrong", frames, walk);
    } else if (walk.end != STACK_WHOLE) {
        check->truncated++;
        report(check, "truncated", frames, walk);
    } else {
        check->whole++;
    }
}

static void compare(struct check *check, const struct capture *now) {
    struct frame frames[FRAME_LIMIT];
    struct walk walk = unwind(now, &check->tracee.space, check->cache, frames, FRAME_LIMIT);
    count_verdict(check, agrees(check, now, frames, walk), frames, walk);
}

static uint64_t function_of(const struct frame *frame) {
    return frame->offset - (frame->into_function ? frame->into_function - 1 : 0);
}

/* The true stack of a precise sample is what a plain one would have had at its instruction. */
static void compare_precise(struct check *check, const struct capture *now) {
    const struct address_space *space = &check->tracee.space;
    struct past_stack *kept = &check->past[check->steps % SKID_LIMIT];
    kept->pc = now->pc;
    kept->walk = unwind(now, space, check->cache, kept->frames, FRAME_LIMIT);
    const struct past_stack *truth = &check->past[(check->steps - (uint64_t)(check->skid ?: 1)) % SKID_LIMIT];
    if (!truth->pc || truth->walk.end != STACK_WHOLE)
        return;
    struct capture sample = *now;
    sample.pc = sample.registers[sample.arch->pc] = truth->pc;
    struct frame frames[FRAME_LIMIT];
    struct walk walk =
        unwind_precise(&sample, check->skid ? now->pc : 0, space, check->cache, frames, FRAME_LIMIT);
    bool is_right = walk.count <= truth->walk.count && frames->offset == truth->frames->offset &&
                    (walk.end != STACK_WHOLE || walk.count == truth->walk.count);
    for (size_t i = 1; is_right && i < walk.count; i++)
        is_right = frames[i].module == truth->frames[i].module &&
                   function_of(&frames[i]) == function_of(&truth->frames[i]);
    count_verdict(check, is_right, frames, walk);
}

static int run(struct check *check) {
    struct capture before, now;
    tracee_capture(&check->tracee, &now);
    int status, pending = 0;
    for (;; check->steps++) {
        (check->skid < 0 ? compare : compare_precise)(check, &now);
        before = now;
        int delivered = pending;
        if (!tracee_step(&check->tracee, &pending, &status))
            return status;
        tracee_capture(&check->tracee, &now);
        drop_finished_calls(check, &now);
        if (delivered)
            vec_push(&check->calls, (struct call){before.pc, sp_of(&before)});
        if (delivered || made_call(&before, &now))
            vec_push(&check->calls, call_just_made(&now));
    }
}

int main(int count, char **arguments) {
    struct check check = {.skid = -1};
    AUTO_FREE struct past_stack *past = check.past = memory_new(SKID_LIMIT, sizeof *past);
    if (count > 2 && strcmp(arguments[1], "--skid") == 0) {
        check.skid = atoi(arguments[2]) % SKID_LIMIT;
        count -= 2;
        arguments += 2;
    }
    if (count < 2 || !tracee_start(&check.tracee, arguments + 1)) {
        fputs("stepper: cannot trace the program\n", stderr);
        return 2;
    }
    check.cache = rule_cache_new();
    int status = run(&check);
    printf("total %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", check.whole, check.truncated,
           check.wrong);
    rule_cache_free(check.cache);
    vec_free(&check.calls);
    map_free(&check.reported);
    tracee_free(&check.tracee);
    return status != 0;
}
