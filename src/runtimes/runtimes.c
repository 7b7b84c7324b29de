#include "runtimes/runtimes.h"

const struct runtime_type *const runtime_types[] = {
    NULL,
};
