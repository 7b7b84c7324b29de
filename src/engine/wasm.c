/* The engine's entry points in the page, and what the C library there lacks. Only
 * tools/build-engine links this file. */
#include "base/side_by_side.h"
#include "engine/engine.h"
#include "symbols/find/advice.h"

/* As web/data/engine.ts reads it. It holds until the next question. */
struct reply {
    enum {
        REPLY_NUMBERS,
        REPLY_JSON,
        REPLY_ERROR
    } kind;
    const void *data;
    size_t length;
};

struct session {
    struct engine *engine;
    struct answer answer;
    struct reply reply;
};

struct session *session_new(void);
/* Takes over `name`, `bytes` and `numbers`, which the page got from malloc. */
const struct reply *session_ask(struct session *session, char *name, uint8_t *bytes, size_t size,
                                double *numbers, size_t count);

struct session *session_new(void) {
    struct session *session = memory_new(1, sizeof *session);
    session->engine = engine_new();
    return session;
}

const struct reply *session_ask(struct session *session, char *name, uint8_t *bytes, size_t size,
                                double *numbers, size_t count) {
    struct answer *answer = &session->answer;
    answer_free(answer);
    struct error *err =
        engine_ask(session->engine, (struct question){name, {bytes, size}, numbers, count}, answer);
    free(name);
    free(bytes);
    free(numbers);
    if (err) {
        free(answer->json);
        answer->json = string_format("%s%s%s", err->message, err->hint ? "; try: " : "",
                                     err->hint ? err->hint : "");
        session->reply = (struct reply){REPLY_ERROR, answer->json, strlen(answer->json)};
        error_free(err);
    } else if (answer->json) {
        session->reply = (struct reply){REPLY_JSON, answer->json, answer->json_size};
    } else {
        session->reply = (struct reply){REPLY_NUMBERS, answer->numbers.items, answer->numbers.len};
    }
    return &session->reply;
}

/* An excerpt brings the advice of the machine that wrote it, so this is never asked. */
char *advice_for_missing_names(const struct module_info *module, enum names_level level) {
    return string_copy("");
}

void side_by_side(bool is_large, void (*work)(void *context, size_t side), void *context) {
    work(context, 0);
    work(context, 1);
}

typedef int comparer(const void *, const void *, void *);

/* A merge sort, since equal rows must come in the order that glibc's sort gives `report`. It is
 * also several times quicker than the C library's here. */
static void merge_sort(char *items, char *spare, size_t count, size_t size, comparer *compare,
                       void *context) {
    if (count < 2)
        return;
    char *middle = items + count / 2 * size, *end = items + count * size;
    merge_sort(items, spare, count / 2, size, compare, context);
    merge_sort(middle, spare, count - count / 2, size, compare, context);
    if (compare(middle - size, middle, context) <= 0)
        return;
    char *left = memcpy(spare, items, (size_t)(middle - items)),
         *left_end = spare + (middle - items);
    for (char *right = middle; left < left_end; items += size) {
        char **from = right < end && compare(right, left, context) < 0 ? &right : &left;
        memcpy(items, *from, size);
        *from += size;
    }
}

void qsort_r(void *base, size_t nmemb, size_t size, comparer *compar, void *arg) {
    AUTO_FREE char *spare = memory_resize(NULL, nmemb / 2, size);
    merge_sort(base, spare, nmemb, size, compar, arg);
}

static int compare_plainly(const void *a, const void *b, void *context) {
    return (*(int (**)(const void *, const void *))context)(a, b);
}

void qsort(void *base, size_t nmemb, size_t size, int (*compar)(const void *, const void *)) {
    qsort_r(base, nmemb, size, compare_plainly, &compar);
}
