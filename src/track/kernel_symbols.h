/* Puts the names of the kernel functions that were hit into the recording. */
#pragma once

#include "recording/writer.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_new(struct writer *writer, uint32_t module);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Writes the symbol that holds the address: now, or during a later kernel_symbols_work. */
void kernel_symbols_want(struct kernel_symbols *symbols, uint64_t address);
/* True while there is more to do. */
bool kernel_symbols_work(struct kernel_symbols *symbols);

/* Of the running kernel; IDENTITY_NONE if it does not tell. */
struct identity kernel_build_id(void);
