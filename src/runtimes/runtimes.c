#include "runtimes/runtimes.h"

#include "runtimes/python/python.h"

const struct runtime_type *const runtime_types[] = {
    &python_runtime,
    NULL,
};
