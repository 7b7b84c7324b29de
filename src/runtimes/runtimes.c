#include "runtimes/runtimes.h"

#include "runtimes/hotspot/hotspot.h"
#include "runtimes/python/python.h"
#include "runtimes/v8/v8.h"
#include "runtimes/wine/wine.h"

const struct runtime_type *const runtime_types[] = {
    &hotspot_runtime, &python_runtime, &v8_runtime, &wine_runtime, NULL,
};
