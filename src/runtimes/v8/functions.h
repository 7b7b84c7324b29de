/* Names, files and lines, from V8's SharedFunctionInfo: what all closures of a function share. */
#pragma once

#include "base/dict.h"
#include "base/interner.h"
#include "runtimes/v8/heap.h"

struct v8_script {
    const char *file;
    bool has_lines;
    int32_t first_line; /* from 0; a script may be a part of a file */
    u32_vec line_starts;
};

/* `{0}` is empty. All that it hands out lives as long as it does. */
struct v8_sources {
    DICT(struct v8_script) scripts;
    struct interner texts;
    size_t bytes;         /* roughly, of its memory */
    uint64_t pages[48];   /* of the heap that functions were found in, the latest first; then 0 */
    uint64_t next_search; /* through those: its time */
};

struct v8_function {
    const char *name;
    const struct v8_script *script;
    uint32_t line; /* where it begins, or 0 */
};

/* False for all but a function with a source. Adds to `trail`, which may be NULL, what tells it
 * from any function that might come to have its address. */
bool v8_function_read(const struct v8_heap *heap, struct v8_sources *sources, uint64_t shared,
                      struct v8_trail *trail, struct v8_function *function);
/* Its BytecodeArray, or 0. */
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared);
/* The SharedFunctionInfo of a BytecodeArray, if it lies near one that was read; or 0. It is slow,
 * and so gives 0 when it is asked too often. */
uint64_t v8_function_search(const struct v8_heap *heap, struct v8_sources *sources,
                            uint64_t bytecode);
/* The BytecodeArray that `data` is or holds, or 0. */
uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data);

/* The line of a character, from 1; or 0. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);

const char *v8_sources_keep(struct v8_sources *sources, const char *text);
void v8_sources_free(struct v8_sources *sources);
