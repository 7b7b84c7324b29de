#include "runtimes/runtimes.h"

#include "runtimes/python/python.h"
#include "runtimes/wine/wine.h"

const struct runtime_type *const runtime_types[] = {
    &python_runtime,
    &wine_runtime,
    NULL,
};
