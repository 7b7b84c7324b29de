/* Names WebAssembly's functions. V8 describes their code in C++ objects whose layout it does not
 * publish, so those are recognised by how they point at each other. */
#pragma once

#include "runtimes/v8/cache.h"

/* `{0}` is empty. */
struct v8_wasm {
    struct map modules; /* by the address of an instance */
    struct map found;   /* by the address of an instruction */
    size_t bytes;
};

/* The function at `address`, which `instance` runs. False if it cannot be told. */
bool v8_wasm_find(struct v8_wasm *wasm, const struct v8_cache *cache, uint64_t instance,
                  uint64_t address, struct frame *frame);
void v8_wasm_free(struct v8_wasm *wasm);
