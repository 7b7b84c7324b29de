#include "events/terms.h"

#include "base/text.h"

#include <math.h>

enum {
    HEX_DIGITS = 16,
    FIRST_METRIC = 0x8000, /* Intel's top-down metrics are event 0, with a umask from 0x80 */
    LAST_METRIC = 0x8f00,
};

struct term {
    const char *key;
    const char *value; /* NULL for a bare word */
};

typedef VEC(struct term) term_vec;

static bool parse_hex(const char *text, uint64_t *number) {
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    *number = strtoull(text, NULL, 16);
    return digits && digits <= HEX_DIGITS && !text[digits];
}

bool raw_event_parse(const char *name, uint64_t *config) {
    return *name == 'r' && parse_hex(name + (text_starts_with(name, "r0x") ? 3 : 1), config);
}

static bool parse_value(const char *text, uint64_t *number) {
    return text_starts_with(text, "0x") || text_starts_with(text, "0X")
               ? parse_hex(text + 2, number)
               : text_parse_number(text, 0, UINT64_MAX, number);
}

struct event_home generic_event_home(const struct pmus *pmus, const struct pmu *core,
                                     struct event_code code) {
    /* Intel's driver must be told the unit. ARM's goes by the CPU, and before Linux 6.6 refuses to
     * be told. */
    bool names_unit = pmus->kinds_of_core > 1 && text_starts_with(core->name, "cpu_");
    return (struct event_home){
        core, code.type, {code.config | (names_unit ? (uint64_t)core->type << 32 : 0)}};
}

static void split_terms(const char *text, struct arena *arena, term_vec *terms) {
    char *rest = *text ? arena_string(arena, text) : NULL;
    for (char *value; (value = strsep(&rest, ","));) {
        value += strspn(value, " ");
        const char *key = strsep(&value, "=");
        vec_push(terms, (struct term){key, value});
    }
}

static bool has_key(const term_vec *terms, const char *key) {
    vec_for_each (term, terms)
        if (strcmp(term->key, key) == 0)
            return true;
    return false;
}

static struct error *apply_term(const struct pmu *pmu, struct term term,
                                struct planned_event *event, struct event_home *home) {
    if (strcmp(term.key, "name") == 0) {
        if (!term.value || !*term.value)
            return error_new("name= needs a word after it");
        event->name = term.value;
        return NULL;
    }
    uint64_t value = 1;
    if (term.value && !parse_value(term.value, &value))
        return error_new("%s=%s is not a number of up to 64 bits", term.key, term.value);
    bool is_period = strcmp(term.key, "period") == 0;
    if (is_period || strcmp(term.key, "freq") == 0) {
        if (!term.value || !value || value > INT64_MAX)
            return error_new("%s needs a positive number, as in %s=1000", term.key, term.key);
        event->period = is_period ? value : 0;
        event->frequency = is_period ? 0 : value;
        return NULL;
    }
    if (!pmu)
        return error_new("'%s' is not one of its terms: name, period, freq", term.key);
    if (!term.value && raw_event_parse(term.key, &value))
        return pmu_set_term(pmu, "config", value, home->config);
    return pmu_set_term(pmu, term.key, value, home->config);
}

static void read_scale(const struct pmu *pmu, const char *name, struct arena *arena,
                       struct planned_event *event) {
    AUTO_FREE char *scale = pmu_event_text(pmu, name, ".scale");
    AUTO_FREE char *unit = pmu_event_text(pmu, name, ".unit");
    double factor = scale ? strtod(scale, NULL) : 0;
    event->scale = isfinite(factor) && factor > 0 ? factor : 0;
    event->scale_unit = unit ? arena_string(arena, unit) : NULL;
}

/* Applies the event that `word` names, if it names one. `given` are all the user's terms. */
static struct error *apply_named(const struct event_catalog *catalog, const char *word,
                                 const term_vec *given, struct planned_event *event,
                                 struct event_home *home, bool *is_named) {
    const struct pmu *pmu = home->pmu;
    struct event_code code;
    AUTO_FREE char *text = pmu_event_text(pmu, word, "");
    *is_named = text;
    if (!text && pmu->is_core && generic_event_find(word, &code) &&
        code.type != PERF_TYPE_SOFTWARE) {
        *home = generic_event_home(&catalog->pmus, pmu, code);
        *is_named = true;
    }
    if (!text)
        return NULL;
    read_scale(pmu, word, catalog->arena, event);
    AUTO_VEC term_vec terms = {0};
    split_terms(text, catalog->arena, &terms);
    vec_for_each (term, &terms) {
        bool is_open = term->value && strcmp(term->value, "?") == 0;
        if (is_open && !has_key(given, term->key))
            return error_hint(error_new("it needs a value for %s", term->key), "-e %s/%s,%s=N/",
                              pmu->name, word, term->key);
        struct error *err = is_open ? NULL : apply_term(pmu, *term, event, home);
        if (err)
            return err;
    }
    return NULL;
}

static bool is_topdown_metric(const struct event_home *home) {
    uint64_t config = home->config[0];
    if (!home->pmu || config & 0xff || config < FIRST_METRIC || config > LAST_METRIC)
        return false;
    AUTO_FREE char *slots = pmu_event_text(home->pmu, "slots", "");
    return slots;
}

struct error *event_terms_apply(const struct event_catalog *catalog, const struct pmu *pmu,
                                const char *text, struct planned_event *event,
                                struct event_home *home) {
    *home = (struct event_home){pmu, pmu ? pmu->type : 0};
    AUTO_VEC term_vec given = {0}, others = {0};
    split_terms(text, catalog->arena, &given);
    /* The named event comes first, wherever it stands, so that the other terms refine it. */
    vec_for_each (term, &given) {
        bool is_named = false;
        struct error *err = pmu && !term->value
                                ? apply_named(catalog, term->key, &given, event, home, &is_named)
                                : NULL;
        if (err)
            return err;
        if (!is_named)
            vec_push(&others, *term);
    }
    if (given.len > others.len + 1)
        return error_hint(error_new("it names two events"), "one event between each two slashes");
    struct event_home named = *home;
    vec_for_each (term, &others) {
        struct error *err = apply_term(pmu, *term, event, home);
        if (err)
            return err;
    }
    if (pmu && home->type != pmu->type &&
        memcmp(named.config, home->config, sizeof named.config) != 0)
        return error_hint(error_new("a generic event takes no terms but name, period and freq"),
                          "the event's own name or code, from `scorch events %s`", pmu->name);
    event->needs_slots_leader |= is_topdown_metric(home);
    return NULL;
}
