#include "unwind/call_site.h"

enum {
    NEAR_WORDS = 6,
    LONGEST_CALL = 7, /* on x86, without prefixes */
};

/* Most ARM instructions start with a byte from 0xe0 to 0xe5. In Thumb code that is a branch. */
static unsigned count_arm_words(const struct image *image, uint64_t start, unsigned count) {
    struct cursor in = cursor_of(image_code_at(image, start));
    unsigned found = 0;
    for (unsigned i = 0; i < count; i++)
        found += (cursor_u32(&in) >> 24) - 0xe0 <= 5;
    return found;
}

static bool looks_like_arm(const struct image *image, uint64_t address) {
    if (address % 4)
        return false;
    unsigned ahead = count_arm_words(image, address, NEAR_WORDS);
    unsigned behind = count_arm_words(image, address - UINT64_C(4) * (NEAR_WORDS - 1), NEAR_WORDS);
    if (count_arm_words(image, address, 1))
        return ahead >= 3 || behind >= 3 || ahead + behind >= 4;
    return ahead && behind && ahead + behind >= 3;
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
