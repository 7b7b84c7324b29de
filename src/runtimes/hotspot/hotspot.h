/* Java, and the other languages of the HotSpot virtual machine. jvm.h tells how it is read. */
#pragma once

#include "track/runtimes/runtime.h"

extern const struct runtime_type hotspot_runtime;
