#include "symbols/loops/data_flow.h"

#include "base/dict.h"

#include <sys/param.h>

/* A location is a register, or a slot: memory at a fixed address that the loop stores to, as it
 * does with a spilled register or a sum in a structure. */
enum {
    FIRST_SLOT = LOADED_OPERAND + 1,
    LOCATION_END = FIRST_SLOT + 64,
    VECTOR_BYTES = 16,
};

/* How a value changes from one iteration to the next. A sum has the later pace of its terms. */
enum pace {
    PACE_FIXED,
    PACE_STEADY,  /* by a constant */
    PACE_STRIDED, /* by an amount that is fixed, but known only when the program runs */
    PACE_UNKNOWN,
    PACE_LOADED, /* it comes from memory at an address that changes */
};

/* A constant plus multiples of unknowns. Each unknown stands for a random number, so two values
 * differ only by a constant if their `changing` and `fixed` parts are equal. */
struct value {
    enum pace pace;
    uint64_t changing, fixed, constant;
    uint64_t step; /* with PACE_STEADY */
};

struct array_access {
    struct value address;
    uint16_t size;
    bool loads, stores;
};

struct analysis {
    const operation_vec *body;
    bool branches;
    uint8_t *slots;                  /* by operation: the location that it accesses, or 0 */
    uint8_t writers[LOCATION_END];   /* how many operations write it, up to 2 */
    struct value now[LOCATION_END];  /* as the body is gone through */
    bool is_counter[LOCATION_END];   /* it moves on evenly */
    VEC(struct array_access) arrays; /* at addresses that do */
    struct loop_data_flow found;
};

static void add_obstacle(struct analysis *analysis, enum obstacle obstacle) {
    analysis->found.obstacles |= UINT64_C(1) << obstacle;
}

/* Takes the lowest register out of a set that has one. */
static unsigned take_register(uint64_t *set) {
    unsigned number = 1 + (unsigned)__builtin_ctzll(*set);
    *set &= *set - 1;
    return number;
}

static uint64_t registers_of(struct linear_sum sum) {
    return register_bit(sum.base) | register_bit(sum.index);
}

static void count_writer(struct analysis *analysis, uint64_t location) {
    analysis->writers[location] = analysis->writers[location] ? 2 : 1;
}

#define SLOT_KEY(sum) KEY_NUMBERS((sum).base, (sum).index, (sum).scale, (sum).constant)

static void find_locations(struct analysis *analysis) {
    vec_for_each (operation, analysis->body)
        for (uint64_t left = operation->writes | register_bit(operation->memory.moved_base.base);
             left;)
            count_writer(analysis, take_register(&left));
    AUTO(dict_free) DICT(uint8_t) slots = {0};
    vec_for_each (operation, analysis->body) {
        struct linear_sum address = operation->memory.address;
        if (!operation->memory.stores || analysis->writers[address.base] ||
            analysis->writers[address.index] || FIRST_SLOT + slots.len == LOCATION_END)
            continue;
        uint8_t *slot = dict_insert(&slots, NULL, SLOT_KEY(address));
        *slot = *slot ?: (uint8_t)(FIRST_SLOT + slots.len - 1);
        count_writer(analysis, *slot);
    }
    for (size_t i = 0; i < analysis->body->len; i++) {
        const struct memory_operand *memory = &analysis->body->items[i].memory;
        const uint8_t *slot = memory->size ? dict_find(&slots, SLOT_KEY(memory->address)) : NULL;
        analysis->slots[i] = slot ? *slot : 0;
    }
}

static struct value unknown_value(enum pace pace, uint64_t identity) {
    uint64_t symbol = hash_u64(identity);
    return pace == PACE_FIXED ? (struct value){.fixed = symbol}
                              : (struct value){.pace = pace, .changing = symbol};
}

static struct value evaluate(const struct analysis *analysis, struct linear_sum sum) {
    struct value base = analysis->now[sum.base], index = analysis->now[sum.index];
    return (struct value){
        .pace = MAX(base.pace, index.pace),
        .changing = base.changing + index.changing * sum.scale,
        .fixed = base.fixed + index.fixed * sum.scale,
        .constant = base.constant + index.constant * sum.scale + sum.constant,
        .step = base.step + index.step * sum.scale,
    };
}

static struct value load_from(struct value address) {
    return unknown_value(address.pace == PACE_FIXED ? PACE_FIXED : PACE_LOADED,
                         address.changing + address.fixed + address.constant);
}

static struct value result_of(const struct analysis *analysis, size_t index) {
    const struct operation *operation = &analysis->body->items[index];
    if (operation->is_linear)
        return evaluate(analysis, operation->sum);
    if (operation->arithmetic == ARITHMETIC_COPY && __builtin_popcountll(operation->writes) < 2) {
        if (operation->memory.loads)
            return analysis->now[LOADED_OPERAND];
        if (__builtin_popcountll(operation->reads) == 1)
            return analysis->now[1 + __builtin_ctzll(operation->reads)];
    }
    enum pace pace = operation->memory.loads ? analysis->now[LOADED_OPERAND].pace : PACE_FIXED;
    unsigned changing_factors = pace != PACE_FIXED;
    unsigned factors = operation->memory.loads;
    for (uint64_t left = operation->reads; left;) {
        unsigned number = take_register(&left);
        bool is_factor = register_bit(number) != operation->addend;
        pace = MAX(pace, analysis->now[number].pace);
        factors += is_factor;
        changing_factors += is_factor && analysis->now[number].pace != PACE_FIXED;
    }
    bool is_product = operation->arithmetic == ARITHMETIC_MULTIPLY ||
                      operation->arithmetic == ARITHMETIC_MULTIPLY_ADD;
    if (pace == PACE_STEADY || pace == PACE_STRIDED)
        pace = is_product && factors == 2 && changing_factors < 2 && !operation->lanes
                   ? PACE_STRIDED
                   : PACE_UNKNOWN;
    /* A choice also depends on the flags, and a call on more than its registers. */
    if (operation->arithmetic == ARITHMETIC_EXTREME || operation->is_call)
        pace = MAX(pace, PACE_UNKNOWN);
    return unknown_value(pace, LOCATION_END + index);
}

static void note_access(struct analysis *analysis, const struct operation *operation,
                        struct value address) {
    const struct memory_operand *memory = &operation->memory;
    struct loop_data_flow *found = &analysis->found;
    if (address.pace == PACE_FIXED || (address.pace == PACE_STEADY && !address.step))
        return;
    bool is_wide = memory->size >= VECTOR_BYTES && operation->vector_bits >= 8 * VECTOR_BYTES;
    *(is_wide ? &found->wide_accesses : &found->narrow_accesses) += 1;
    if (is_wide)
        found->widest_access_bits = MAX(found->widest_access_bits, operation->vector_bits);
    if (address.pace == PACE_LOADED)
        add_obstacle(analysis, OBSTACLE_INDIRECT);
    /* Where each path moves the address on, its pace is not known. */
    if (address.pace == PACE_UNKNOWN && analysis->branches && memory->loads)
        found->traits |= LOOP_READS_ARRAY;
    if (address.pace > PACE_STRIDED)
        return;
    found->traits |= (memory->loads ? LOOP_READS_ARRAY : 0U) |
                     (memory->stores ? LOOP_WRITES_ARRAY : 0U) |
                     (operation->lanes && !is_wide ? LOOP_USES_FLOATS : 0U);
    vec_push(&analysis->arrays, (struct array_access){.address = address,
                                                      .size = memory->size,
                                                      .loads = memory->loads,
                                                      .stores = memory->stores});
}

/* Takes `now` from the start of an iteration to its end. */
static void run_body(struct analysis *analysis, bool takes_notes) {
    for (size_t i = 0; i < analysis->body->len; i++) {
        const struct operation *operation = &analysis->body->items[i];
        const struct memory_operand *memory = &operation->memory;
        uint8_t slot = analysis->slots[i];
        struct value address = evaluate(analysis, memory->address);
        analysis->now[LOADED_OPERAND] = slot ? analysis->now[slot] : load_from(address);
        struct value result = result_of(analysis, i);
        if (takes_notes && memory->size)
            note_access(analysis, operation, address);
        if (takes_notes && result.pace == PACE_LOADED && operation->arithmetic != ARITHMETIC_COPY &&
            operation->arithmetic != ARITHMETIC_COMPARE)
            analysis->found.traits |= LOOP_COMPUTES;
        if (memory->moved_base.base)
            analysis->now[memory->moved_base.base] = evaluate(analysis, memory->moved_base);
        for (uint64_t left = operation->writes; left;)
            analysis->now[take_register(&left)] = result;
        if (slot && memory->stores)
            analysis->now[slot] = result;
    }
}

/* First takes all that is written for a counter, and sees which of them end the iteration as what
 * they were plus something fixed. Then sets `now` to the start again, with what that has shown. */
static void find_counters(struct analysis *analysis) {
    for (unsigned location = 1; location < LOCATION_END; location++)
        analysis->now[location] =
            unknown_value(analysis->writers[location] ? PACE_STEADY : PACE_FIXED, location);
    run_body(analysis, false);
    bool has_counter[2] = {false, false}; /* in a register, and in a slot */
    for (unsigned location = 1; location < LOCATION_END; location++) {
        struct value end = analysis->now[location], start = unknown_value(PACE_STEADY, location);
        if (!analysis->writers[location])
            continue;
        /* Two additions may lie on different paths. */
        bool is_counter = end.pace == PACE_STEADY && end.changing == start.changing &&
                          (!analysis->branches || analysis->writers[location] == 1);
        start.pace = !is_counter ? PACE_UNKNOWN : end.fixed ? PACE_STRIDED : PACE_STEADY;
        start.step = end.constant;
        analysis->now[location] = start;
        analysis->is_counter[location] = is_counter;
        has_counter[location >= FIRST_SLOT] |= is_counter && (end.fixed || end.constant);
    }
    if (has_counter[true] && !has_counter[false])
        add_obstacle(analysis, OBSTACLE_COUNTER_IN_MEMORY);
}

static int by_array_and_place(const void *a, const void *b) {
    const struct value *one = &((const struct array_access *)a)->address,
                       *other = &((const struct array_access *)b)->address;
    return COMPARE(one->changing, other->changing)
               ?: COMPARE(one->fixed, other->fixed)
               ?: COMPARE((int64_t)one->constant, (int64_t)other->constant);
}

/* The accesses differ only by constants, and ascend. An unrolled loop has several to an array, so
 * there is a stride only if together they leave gaps. */
static void judge_array(struct analysis *analysis, const struct array_access *first,
                        const struct array_access *end) {
    uint64_t step = first->address.step, covered = 0, places = 0;
    bool descends = (int64_t)step < 0;
    step = descends ? -step : step;
    for (const struct array_access *access = first; access < end; access++) {
        if (access == first || access->address.constant != access[-1].address.constant) {
            covered += access->size;
            places++;
        }
        for (const struct array_access *load = first; access->stores && load < end; load++) {
            uint64_t ahead = access->address.constant - load->address.constant;
            if (load->loads && first->address.pace == PACE_STEADY &&
                (descends ? -ahead : ahead) == step)
                add_obstacle(analysis, OBSTACLE_DEPENDENCY);
        }
    }
    if (first->address.pace == PACE_STEADY && covered >= step)
        return;
    add_obstacle(analysis, OBSTACLE_STRIDE);
    /* Accesses that are spread evenly over the step are unrolled copies of one. */
    bool is_unrolled =
        places > 1 && end[-1].address.constant - first->address.constant == step - step / places;
    if (first->address.pace == PACE_STEADY)
        analysis->found.stride = MAX(analysis->found.stride, is_unrolled ? step / places : step);
}

static void judge_arrays(struct analysis *analysis) {
    vec_sort(&analysis->arrays, by_array_and_place);
    const struct array_access *all = analysis->arrays.items;
    for (size_t first = 0, end = 0; first < analysis->arrays.len; first = end) {
        while (end < analysis->arrays.len &&
               all[end].address.changing == all[first].address.changing &&
               all[end].address.fixed == all[first].address.fixed)
            end++;
        judge_array(analysis, all + first, all + end);
    }
}

/* What a value went through since the start of the iteration: a bit for each enum arithmetic, and
 * these. It is 0 for a value that does not depend on the one that is followed. */
enum trail {
    TRAIL_START = 1 << ARITHMETIC_COPY,
    TRAIL_ARITHMETIC = (2 << ARITHMETIC_ROOT) - 1 - TRAIL_START - (1 << ARITHMETIC_COMPARE),
    TRAIL_ADDRESS = 1 << 12, /* it was the address of a load */
    TRAIL_STORED = 1 << 13,  /* in an array */
    TRAIL_FLOAT = 1 << 14,
    TRAIL_VECTOR = 1 << 15,
};

static unsigned trail_of(const unsigned *trails, uint64_t registers) {
    unsigned trail = 0;
    for (uint64_t left = registers; left;)
        trail |= trails[take_register(&left)];
    return trail;
}

static unsigned trail_after(const struct operation *operation, uint8_t slot,
                            const unsigned *trails) {
    const struct memory_operand *memory = &operation->memory;
    unsigned added = trail_of(trails, operation->addend);
    unsigned other = trail_of(trails, operation->reads & ~operation->addend) |
                     (memory->loads ? trails[slot] : 0);
    unsigned address = memory->loads ? trail_of(trails, registers_of(memory->address)) : 0;
    unsigned trail = (added ? added | 1U << ARITHMETIC_ADD : 0) |
                     (other ? other | 1U << operation->arithmetic : 0) |
                     (address ? address | TRAIL_ADDRESS : 0);
    return !trail                          ? 0
           : operation->lanes == LANES_ONE ? trail | TRAIL_FLOAT
           : operation->lanes == LANES_ALL ? trail | TRAIL_VECTOR
                                           : trail;
}

/* A reduction feeds itself through one kind of arithmetic, and serves nothing else on the way. */
static void follow(struct analysis *analysis, unsigned location) {
    unsigned trails[LOCATION_END] = {0}, all_uses = 0;
    trails[location] = TRAIL_START;
    for (size_t i = 0; i < analysis->body->len; i++) {
        const struct operation *operation = &analysis->body->items[i];
        uint8_t slot = analysis->slots[i];
        unsigned trail = trail_after(operation, slot, trails);
        /* A register that nothing has set since the last iteration is no argument. */
        if (operation->is_call && trails[FIRST_VECTOR] == TRAIL_START)
            trail = 0;
        for (uint64_t left = operation->writes; left;)
            trails[take_register(&left)] = operation->is_call ? 0 : trail;
        if (operation->is_call)
            trails[FIRST_VECTOR] = trail;
        else
            all_uses |= trail;
        if (operation->memory.stores && slot)
            trails[slot] = trail;
        else if (operation->memory.stores && trail)
            all_uses |= TRAIL_STORED;
    }
    unsigned own = trails[location], kinds = own & TRAIL_ARITHMETIC;
    if (own & TRAIL_VECTOR || !(kinds || own & TRAIL_ADDRESS))
        return;
    bool is_reduction = (kinds == 1U << ARITHMETIC_ADD || kinds == 1U << ARITHMETIC_MULTIPLY ||
                         kinds == 1U << ARITHMETIC_EXTREME) &&
                        (all_uses & (TRAIL_ARITHMETIC | TRAIL_ADDRESS | TRAIL_STORED)) == kinds;
    if (own & TRAIL_ADDRESS && !kinds)
        add_obstacle(analysis, OBSTACLE_POINTER_CHASE);
    else if (is_reduction && own & TRAIL_FLOAT)
        add_obstacle(analysis, OBSTACLE_REDUCTION);
    /* An integer that is only added to, and gives addresses, may be a counter on several paths. */
    else if (!is_reduction &&
             (kinds != 1U << ARITHMETIC_ADD || own & (TRAIL_FLOAT | TRAIL_ADDRESS) ||
              (all_uses & TRAIL_STORED && !(all_uses & TRAIL_ADDRESS))))
        add_obstacle(analysis, OBSTACLE_DEPENDENCY);
}

struct loop_data_flow loop_data_flow_find(const operation_vec *body, bool branches) {
    AUTO_FREE uint8_t *slots = memory_new(body->len, sizeof *slots);
    struct analysis analysis = {.body = body, .branches = branches, .slots = slots};
    find_locations(&analysis);
    find_counters(&analysis);
    run_body(&analysis, true);
    judge_arrays(&analysis);
    vec_free(&analysis.arrays);
    for (unsigned location = 1; location < LOCATION_END; location++)
        if (analysis.writers[location] && !analysis.is_counter[location])
            follow(&analysis, location);
    return analysis.found;
}
