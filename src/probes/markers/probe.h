/* Listens to what a launched command says through scorch.h, Intel's ITT API and its JIT API. It
 * only adds to the command's environment: a program that does not ask for it is left alone. */
#pragma once

#include "collect/probe.h"

/* It takes no settings. */
extern const struct probe_type markers_probe;
