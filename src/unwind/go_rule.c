#include "unwind/go_rule.h"

#include "image/go_table.h"

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    STEP_LIMIT = 1 << 16,
    CLOSURE_DISTANCE_LIMIT = 64, /* functions between a literal and the one that it stands in */
};

enum role {
    ROLE_ORDINARY,
    ROLE_ROOT,
    ROLE_SWITCHING,
    ROLE_INJECTED, /* a signal handler made it look as if the interrupted code had called it */
    ROLE_STAND_IN, /* it never runs, but stands in a goroutine for a function that has left it */
};

/* The functions that the flags of the table do not describe. */
static const struct {
    const char *name;
    enum role role;
} roles[] = {
    /* These start the scheduler's stack afresh, or leave it for good. */
    {"gogo", ROLE_ROOT},
    {"runtime.mcall", ROLE_ROOT},
    {"runtime.morestack", ROLE_ROOT},
    /* The kernel's signal frame lies above it. */
    {"runtime.sigtramp", ROLE_ORDINARY},
    /* It switches stacks, but builds the same frame on the other. */
    {"runtime.cgocallback", ROLE_ORDINARY},
    {"runtime.asyncPreempt", ROLE_INJECTED},
    {"runtime.sigpanic", ROLE_INJECTED},
    {"runtime.systemstack_switch", ROLE_STAND_IN},
};

static const char *name_of(const struct go_table *table, const struct go_function *function) {
    struct cursor in = cursor_at(table->names, function->name);
    const char *name = cursor_string(&in);
    return in.failed ? "" : name;
}

static enum role role_of(const struct go_table *table, const struct go_function *function) {
    const char *name = name_of(table, function);
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    return function->flags & FLAG_TOP_FRAME   ? ROLE_ROOT
           : function->flags & FLAG_WRITES_SP ? ROLE_SWITCHING
                                              : ROLE_ORDINARY;
}

static bool find_frame_size(const struct go_table *table, const struct go_function *function,
                            const struct code_place *place, int32_t *size) {
    uint64_t steps_left = STEP_LIMIT;
    *size =
        go_table_value(table, function->frame_sizes, place->address - function->start, &steps_left);
    *place->work += STEP_LIMIT - steps_left;
    return *size >= 0 && *size < 1 << 30;
}

/* On x86-64 each frame begins with a record. The table tells only the size of the frame, so within
 * a prologue or an epilogue the instructions tell how far the record is. */
static void describe_record(const struct code_place *place, int32_t size, struct rule *rule) {
    const struct arch *arch = place->image->arch;
    struct instruction next = {0}, after = {0};
    if (!place->after_call) {
        instruction_decode(place->set, image_code_at(place->image, place->address), &next);
        instruction_decode(place->set, image_code_at(place->image, place->address + next.size),
                           &after);
    }
    const struct effect *effect = next.effects;
    bool is_about_to_save = next.effect_count == 1 && effect->kind == EFFECT_STORE &&
                            effect->number == arch->fp && effect->base == arch->sp &&
                            effect->offset == size - arch->word_size;
    bool is_about_to_set = instruction_sets_from(&next, arch->fp, arch->sp);
    bool has_restored = instruction_sets_from(&next, arch->sp, arch->sp) &&
                        effect->offset == size && after.flow != FLOW_NEXT;
    bool is_saved = size && !is_about_to_save;
    rule->lost &= ~(1U << arch->fp);
    if (is_saved)
        rule_save(rule, arch->fp, -2 * arch->word_size);
    rule->record = is_saved && !is_about_to_set && !has_restored ? RECORD_OWN : RECORD_OF_CALLER;
}

static struct rule frame_rule(const struct code_place *place, int32_t size) {
    const struct arch *arch = place->image->arch;
    struct rule rule = {.kind = RULE_OFFSETS, .lost = ~(1U << arch->ra)};
    bool fits;
    if (arch_has_link_register(arch))
        fits = rule_set_cfa(&rule, arch->sp, size) && (!size || rule_save(&rule, arch->ra, -size));
    else
        fits = rule_set_cfa(&rule, arch->sp, size + arch->word_size) &&
               rule_save(&rule, arch->ra, -arch->word_size);
    if (arch->id == ARCH_X86_64)
        describe_record(place, size, &rule);
    return fits ? rule : rule_end(STACK_TOO_DEEP);
}

bool go_rule(const struct code_place *place, struct rule *rule, uint64_t *start) {
    struct go_table table;
    struct go_function function;
    int32_t size;
    if (!go_table_open(&table, place->image) ||
        !go_table_function(&table, place->address, &function) ||
        !find_frame_size(&table, &function, place, &size))
        return false;
    *start = function.start;
    enum role role = role_of(&table, &function);
    *rule = role == ROLE_ROOT ? rule_end(STACK_WHOLE) : frame_rule(place, size);
    if (rule->kind == RULE_OFFSETS && role == ROLE_SWITCHING)
        rule->kind = RULE_SWITCHING;
    if (rule->kind == RULE_OFFSETS && role == ROLE_INJECTED &&
        !arch_has_link_register(place->image->arch))
        rule->kind = RULE_INJECTED;
    return true;
}

bool go_plants(const struct image *image, uint64_t address) {
    struct go_table table;
    struct go_function function;
    if (!go_table_open(&table, image) || !go_table_function(&table, address, &function))
        return false;
    enum role role = role_of(&table, &function);
    return role == ROLE_ROOT || role == ROLE_STAND_IN;
}

/* The linker puts `f.func1` soon after `f`. */
bool go_closure_parent(const struct frame *closure, struct frame *parent) {
    struct go_table table;
    struct go_function function;
    uint64_t address;
    const struct image *image = frame_image(closure, &address);
    if (!image || !go_table_open(&table, image) || !go_table_function(&table, address, &function))
        return false;
    const char *name = name_of(&table, &function), *last_dot = strrchr(name, '.');
    size_t length = last_dot ? (size_t)(last_dot - name) : 0;
    *parent = (struct frame){.module = closure->module};
    for (size_t i = 0; length && i < CLOSURE_DISTANCE_LIMIT; i++) {
        if (!go_table_function(&table, function.start - 1, &function))
            return false;
        const char *other = name_of(&table, &function);
        if (strncmp(other, name, length) == 0 && !other[length])
            return segments_offset(&image->segments, function.start, &parent->offset);
    }
    return false;
}
