/* Errors of a viewer that was started from the desktop, where nobody sees standard error. */
#pragma once

#include "base/error.h"

/* Shows it with the first of the desktop's dialog programs that exists, and waits for that. */
void view_dialog_show(const struct error *error);
