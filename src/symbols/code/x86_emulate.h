/* The emulator of probes/accesses/emulation.h for x86-64. Code and memory are untrusted. */
#pragma once

#include "probes/accesses/emulation.h"

void x86_emulate(struct emulation *emulation);
