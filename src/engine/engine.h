/* Answers the questions of the viewer's page, with the same selections, analyses and findings as
 * the commands. It does no I/O, and runs in the page as WebAssembly: see tools/build-engine, and
 * web/data/engine.ts for the other side. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

struct engine;

/* The table in engine.c lists the questions. Each takes bytes, numbers or both. */
struct question {
    const char *name;
    struct span bytes;
    const double *numbers;
    size_t count;
};

/* JSON, or else numbers: the trees and the timeline ask for many thousands at a time. */
struct answer {
    char *json;
    size_t json_size;
    VEC(double) numbers;
};

__attribute__((returns_nonnull)) struct engine *engine_new(void);
void engine_free(struct engine *engine);

/* The answer starts as `{0}`, and is freed by the caller in either case. */
ERROR_RESULT struct error *engine_ask(struct engine *engine, struct question question,
                                      struct answer *answer);
void answer_free(struct answer *answer);
