/* What the direct calls of x86 code tell about a caller whose return address is not at hand. */
#pragma once

#include "unwind/unwind.h"

/* The addresses, in its image, of the function that holds `frame`, by Go's table or the unwind
 * tables. */
bool function_around(const struct frame *frame, uint64_t *start, uint64_t *end);
/* If `call` is the last byte of a direct call: the address, in its image, that it calls. */
bool direct_call_target(const struct frame *call, uint64_t *target);
/* Whether `call` is the last byte of a direct call of the function that holds `callee`. */
bool directly_calls(const struct frame *call, const struct frame *callee);

/* Looks for the direct calls of `callee`'s function in the function that holds `inside`. If there
 * is one, `call` is its frame. If there are several, it is the function's first byte, which claims
 * no line. `last_call` is that of the last either way. */
bool find_direct_call(const struct frame *inside, const struct frame *callee, struct frame *call,
                      struct frame *last_call);
/* A frame in the function that `call` calls directly. */
bool called_function(const struct frame *call, struct frame *function);
