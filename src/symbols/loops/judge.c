#include "symbols/loops/judge.h"

#include "base/text.h"
#include "symbols/loops/data_flow.h"

#include <sys/param.h>

enum {
    /* Instructions. The flow of data in a longer body is not followed, as that takes too long. */
    BODY_LIMIT = 2048,
    /* A few vector instructions among many others are no vector loop. */
    LEAST_VECTOR_ONE_IN = 5,
};

/* Sets of registers: the general ones in the lower half, and those for vectors in the upper. */
static const struct machine {
    struct operation (*decode)(struct span bytes, uint64_t address);
    uint64_t changed_by_calls;
} machines[ARCH_COUNT] = {
    [ARCH_X86_64] = {.decode = operation_of_x86_64, .changed_by_calls = 0xffffffff00000fc7},
    [ARCH_AARCH64] = {.decode = operation_of_aarch64, .changed_by_calls = 0xffff00ff4007ffff},
};

/* Functions on vectors, such as the sines of glibc's libmvec, of Intel's SVML and of SLEEF. */
static const char vector_functions[] = "_ZGV* __svml_* Sleef_*";

/* What a loop's own instructions add up to. */
struct tally {
    operation_vec body;
    size_t lanes[LANE_USE_COUNT];
    size_t scalar_non_additions; /* of those that use one lane */
    size_t exits, branches;
    uint16_t vector_bits;
    bool hides_operands, is_scalable;
};

static void add_obstacle(struct code_loop *loop, enum obstacle obstacle, bool is_there) {
    loop->obstacles |= (uint64_t)is_there << obstacle;
}

static struct operation call_operation(const struct function_flow *function,
                                       const struct flow_step *step, struct code_loop *loop) {
    const struct machine *machine = &machines[function->arch->id];
    const char *callee = function_code_label(function->code, step->destination);
    struct operation call = {
        .is_call = true, .reads = register_bit(FIRST_VECTOR), .writes = machine->changed_by_calls};
    if (text_is_listed(callee, vector_functions))
        return call;
    if (!loop_has(loop, OBSTACLE_CALL))
        loop->callee = callee;
    else if (strcmp(loop->callee, callee) != 0)
        loop->traits |= LOOP_HAS_SEVERAL_CALLEES;
    add_obstacle(loop, OBSTACLE_CALL, true);
    return call;
}

static void count_operation(struct tally *tally, const struct operation *operation,
                            struct code_loop *loop) {
    vec_push(&tally->body, *operation);
    tally->lanes[operation->lanes]++;
    tally->hides_operands |= operation->hides_operands;
    tally->scalar_non_additions +=
        operation->lanes == LANES_ONE && operation->arithmetic != ARITHMETIC_ADD;
    if (operation->lanes == LANES_ALL) {
        tally->vector_bits = MAX(tally->vector_bits, operation->vector_bits);
        tally->is_scalable |= !operation->vector_bits;
    }
    add_obstacle(loop, OBSTACLE_DIVISION, operation->arithmetic == ARITHMETIC_DIVIDE);
    add_obstacle(loop, OBSTACLE_ROOT, operation->arithmetic == ARITHMETIC_ROOT);
    add_obstacle(loop, OBSTACLE_ATOMIC, operation->is_atomic);
    add_obstacle(loop, OBSTACLE_INDIRECT, operation->is_gather);
    add_obstacle(loop, OBSTACLE_DEPENDENCY, operation->takes_carry);
    add_obstacle(loop, OBSTACLE_REDUCTION, operation->sums_in_order);
}

bool step_leaves_loop(const struct function_flow *function, uint32_t number, uint32_t step) {
    const struct flow_step *at = &function->flow.steps.items[step];
    return at->is_jump &&
           (!nesting_holds(&function->nesting, number, at->target) ||
            (at->falls_through && !nesting_holds(&function->nesting, number, step + 1)));
}

static void count_steps(const struct function_flow *function, uint32_t number, struct tally *tally,
                        struct code_loop *loop) {
    vec_for_each (index, &function->nesting.loops.items[number].steps) {
        const struct flow_step *step = &function->flow.steps.items[*index];
        if (step_leaves_loop(function, number, *index))
            tally->exits++;
        else if (step->is_indirect_jump || (step->is_jump && step->falls_through))
            tally->branches++;
        struct operation operation =
            step->is_call ? call_operation(function, step, loop)
                          : machines[function->arch->id].decode(
                                (struct span){step->bytes, step->size}, step->address);
        count_operation(tally, &operation, loop);
    }
}

/* Scalar code uses vector registers too: for floating point, to copy structures, and for a pair of
 * like statements. So a mixture is unclear. */
static enum loop_form form_of(const struct tally *tally, const struct loop_data_flow *data,
                              const struct code_loop *loop) {
    size_t packed = tally->lanes[LANES_ALL], single = tally->lanes[LANES_ONE];
    if (tally->lanes[LANES_UNKNOWN])
        return LOOP_UNCLEAR;
    if (!packed && !data->wide_accesses)
        return LOOP_SCALAR;
    bool calls = loop_has(loop, OBSTACLE_CALL);
    if (loop->traits & LOOP_IS_OUTER)
        return LOOP_UNCLEAR;
    /* Without leave to reorder a sum, gcc computes its terms as vectors and adds them one by one.
     */
    bool only_sums_singly = single && !tally->scalar_non_additions && !tally->branches &&
                            loop_has(loop, OBSTACLE_REDUCTION);
    if (single && !only_sums_singly)
        return packed ? LOOP_UNCLEAR : data->narrow_accesses ? LOOP_SCALAR : LOOP_UNCLEAR;
    /* gcc computes single integers in 128-bit registers where that saves a branch. */
    if (packed && tally->vector_bits == 128 && !data->wide_accesses && data->narrow_accesses)
        return LOOP_UNCLEAR;
    if (packed)
        return !calls && (packed + tally->lanes[LANES_EITHER] + single) * LEAST_VECTOR_ONE_IN >=
                             tally->body.len
                   ? LOOP_VECTOR
                   : LOOP_UNCLEAR;
    if (calls || loop_has(loop, OBSTACLE_POINTER_CHASE) ||
        (tally->branches && data->narrow_accesses))
        return LOOP_SCALAR;
    return data->narrow_accesses || tally->branches || single || loop_has(loop, OBSTACLE_STRIDE)
               ? LOOP_UNCLEAR
               : LOOP_VECTOR;
}

/* Where the flow of data is not followed, any access of a whole vector may be to an array. */
static struct loop_data_flow count_wide_accesses(const operation_vec *body) {
    struct loop_data_flow data = {0};
    vec_for_each (operation, body)
        data.wide_accesses += operation->memory.size >= 16 && operation->vector_bits >= 128 &&
                              operation->memory.address.base &&
                              operation->arithmetic == ARITHMETIC_COPY;
    data.narrow_accesses = data.wide_accesses;
    return data;
}

void loop_judge(const struct function_flow *function, uint32_t number, struct code_loop *loop) {
    bool is_outer = function->nesting.loops.items[number].is_outer;
    loop->traits = is_outer ? LOOP_IS_OUTER : 0;
    loop->callee = "";
    if (!machines[function->arch->id].decode)
        return;
    struct tally tally = {0};
    count_steps(function, number, &tally, loop);
    bool is_followed = !is_outer && !tally.hides_operands && tally.body.len <= BODY_LIMIT;
    struct loop_data_flow data = is_followed ? loop_data_flow_find(&tally.body, tally.branches)
                                             : count_wide_accesses(&tally.body);
    loop->obstacles |= data.obstacles;
    loop->traits |= data.traits | (tally.lanes[LANES_ONE] ? LOOP_USES_FLOATS : 0U);
    loop->stride = data.stride;
    add_obstacle(loop, OBSTACLE_EARLY_EXIT, tally.exits > 1);
    add_obstacle(loop, OBSTACLE_BRANCH, tally.branches);
    loop->form = form_of(&tally, &data, loop);
    if (loop->form == LOOP_VECTOR) {
        loop->traits |= tally.is_scalable ? LOOP_IS_SCALABLE : 0U;
        loop->vector_bits = tally.is_scalable ? 0 : MAX(tally.vector_bits, data.widest_access_bits);
        /* The others have been overcome. */
        loop->obstacles &= 1U << OBSTACLE_STRIDE | 1U << OBSTACLE_INDIRECT |
                           1U << OBSTACLE_REDUCTION | 1U << OBSTACLE_ROOT | 1U << OBSTACLE_DIVISION;
    }
    /* Following a list makes every address one that was loaded. */
    if (loop_has(loop, OBSTACLE_POINTER_CHASE))
        loop->obstacles &= ~(UINT64_C(1) << OBSTACLE_INDIRECT);
    if (is_outer)
        loop->obstacles = 0;
    vec_free(&tally.body);
}
