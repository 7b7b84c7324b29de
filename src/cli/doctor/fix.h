/* `doctor --fix`: shows each change to a kernel setting, asks, and runs exactly what it showed. */
#pragma once

#include "base/error.h"
#include "doctor/checks.h"

ERROR_RESULT struct error *doctor_fix(void);
