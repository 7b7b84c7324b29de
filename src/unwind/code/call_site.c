#include "unwind/code/call_site.h"

enum {
    SURELY_ARM = 3,
    LEAST_ARM_SCORE = -3,
    LONGEST_CALL = 7, /* on x86, without prefixes */
};

/* How much more a word looks like one ARM instruction than like Thumb code. */
static int arm_score(uint32_t word) {
    uint32_t top = word >> 24, half = word >> 16, branch = word & 0x0fffff00;
    if (branch == 0x0a000000 || branch == 0x0affff00 || (word & 0x0ffffff0) == 0x012fff10 ||
        half == 0xe1a0 || half == 0xe3a0) /* a short branch, BX or MOV */
        return SURELY_ARM;
    if (top - 0xe0 <= 5 || half == 0xe92d || half == 0xe8bd || (half & 0xfef0) == 0xea00 ||
        (half & 0xfef0) == 0xeaf0)
        return 2;
    /* Sets of the values of a nibble that are common in Thumb code only. */
    uint32_t high = top >> 4, low = top & 15;
    if (high >= 14)
        return top == 0xe7 || (high == 15 && 0xfd83 >> low & 1) ? -2 : 0;
    return 0x00d0 >> high & 1 || 0xfbc0 >> low & 1 ? -2 : 0;
}

static int arm_score_at(const struct image *image, uint64_t address) {
    struct cursor in = cursor_of(image_code_at(image, address));
    return arm_score(cursor_u32(&in));
}

static bool looks_like_arm(const struct image *image, uint64_t address) {
    static const int weights[] = {12, 4, 3, 2, 2, 1, 1, 1, 1}; /* by distance */
    if (address % 4)
        return false;
    int own = arm_score_at(image, address), total = weights[0] * own;
    for (uint64_t i = 1; i < ARRAY_LEN(weights); i++)
        total += weights[i] *
                 (arm_score_at(image, address - 4 * i) + arm_score_at(image, address + 4 * i));
    return own == SURELY_ARM || total >= LEAST_ARM_SCORE;
}

enum instruction_set instruction_set_at(const struct image *image, uint64_t address,
                                        enum arrival arrival) {
    static const enum instruction_set sets[ARCH_COUNT] = {[ARCH_X86_64] = SET_X86_64,
                                                          [ARCH_X86] = SET_X86,
                                                          [ARCH_AARCH64] = SET_A64,
                                                          [ARCH_ARMV7] = SET_ARM};
    enum instruction_set set = sets[image->arch->id];
    if (set == SET_ARM && (arrival == ARRIVAL_THUMB_RETURN ||
                           (arrival == ARRIVAL_INTERRUPT && !looks_like_arm(image, address))))
        return SET_THUMB;
    return set;
}

static enum site_kind call_of_size(const struct code_place *place, struct span code) {
    struct instruction instruction;
    instruction_decode(place->set, code, &instruction);
    if (instruction.size != code.size)
        return SITE_NO_CALL;
    uint64_t target = place->address - code.size + (uint64_t)instruction.distance;
    if (instruction.flow == FLOW_CALL && image_code_at(place->image, target).size)
        return SITE_DIRECT_CALL;
    return instruction.flow == FLOW_INDIRECT_CALL ? SITE_INDIRECT_CALL : SITE_NO_CALL;
}

enum site_kind call_before(const struct code_place *place) {
    static const uint8_t sizes[][LONGEST_CALL] = {
        [SET_X86_64] = {5, 2, 3, 6, 4, 7},
        [SET_X86] = {5, 2, 3, 6, 4, 7},
        [SET_A64] = {4},
        [SET_ARM] = {4},
        [SET_THUMB] = {4, 2},
    };
    size_t before;
    struct span code = image_code_around(place->image, place->address, &before);
    if (!code.size)
        return SITE_UNSEEN;
    enum site_kind kind = SITE_NO_CALL;
    for (const uint8_t *size = sizes[place->set]; *size && kind == SITE_NO_CALL; size++)
        if (*size <= before)
            kind = call_of_size(place, (struct span){code.data + before - *size, *size});
    /* Older ARM code calls by setting lr and jumping. */
    if (kind == SITE_NO_CALL && place->set == SET_ARM && before >= 8) {
        struct cursor in = cursor_at(code, before - 8);
        uint32_t word = cursor_u32(&in) & 0x0fffffff;
        return word == 0x01a0e00f || word == 0x028fe000 ? SITE_INDIRECT_CALL : SITE_NO_CALL;
    }
    return kind;
}
