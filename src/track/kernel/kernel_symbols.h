/* Puts the names of the kernel functions that were hit into the recording.
 *
 * Kernel modules and BPF programs come and go, and the next one often gets the same addresses. A
 * frame has only one name, so the kernel then has to become a new module of the recording. */
#pragma once

#include "recording/writer.h"
#include "track/kernel/kallsyms.h"
#include "track/stream/perf_record.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_new(struct writer *writer);
void kernel_symbols_free(struct kernel_symbols *symbols);
/* Where the table lies while it is a mapped file; empty at other times. */
const struct span *kernel_symbols_mapping(const struct kernel_symbols *symbols);
/* For a new recording. */
void kernel_symbols_restart(struct kernel_symbols *symbols);

/* Reads the table now, in place of in steps when it is needed. It is empty where it is hidden. */
const struct kallsyms *kernel_symbols_load(struct kernel_symbols *symbols);
/* "" if it is not known, or not yet. */
const char *kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address);

/* Writes the symbol that holds the address: now, or during a later kernel_symbols_work. */
void kernel_symbols_want(struct kernel_symbols *symbols, uint32_t module, uint64_t address);
/* True while there is more to do. With `is_urgent`, nothing is put off to save time. */
bool kernel_symbols_work(struct kernel_symbols *symbols, bool is_urgent);

/* Each is true if code that was hit has gone, so that a new module is needed. */
bool kernel_symbols_follow(struct kernel_symbols *symbols, const struct kernel_code_event *event);
bool kernel_symbols_check_modules(struct kernel_symbols *symbols);

/* Of the running kernel; IDENTITY_NONE if it does not tell. */
struct identity kernel_build_id(void);
