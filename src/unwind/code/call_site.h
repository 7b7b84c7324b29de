/* What the bytes around an address tell without any table. */
#pragma once

#include "unwind/code/infer.h"

/* A sample of 32-bit ARM code does not say whether it is Thumb, so that is judged from the bytes.
 */
enum instruction_set instruction_set_at(const struct image *image, uint64_t address,
                                        enum arrival arrival);
/* SITE_DIRECT_CALL or SITE_INDIRECT_CALL if such an instruction ends at `place`. */
enum site_kind call_before(const struct code_place *place);
