/* Callgrind's format: for each function, the cost of each line and of each call that it makes.
 *
 * Its readers take a function's inclusive cost to be the sum of the calls to it. So every function
 * has a caller, if only [all], and a call to a function that is already on the stack costs nothing.
 */
#include "output/export/facts.h"

#include "output/export/walk.h"
#include "output/views/run_facts.h"

#include <ctype.h>
#include <inttypes.h>

#define NO_CALLEE UINT32_MAX
#define UNKNOWN "???"

enum {
    COSTS_AT_ONCE = 64
};

/* What one event costs at one line: in the line itself, or in its calls of one function. */
struct cost {
    struct place place;
    uint32_t callee;
    uint32_t event;
    struct amount amount;
};

typedef VEC(struct cost) cost_vec;

struct cost_column {
    uint32_t event;
    bool counts_samples;
};

struct function {
    uint32_t name, file, module; /* in their tables; `name` is 0 until it is known */
    uint32_t file_string;        /* where most of its cost lies, in the profile's strings */
    uint64_t file_weight;
    uint64_t line; /* of its declaration, if that is in its file */
};

/* The format numbers each kind of name, and spells a name out only the first time. */
struct name_table {
    struct interner names;
    VEC(bool) written;
};

struct callgrind {
    const struct export *export;
    const struct profile *profile;
    FILE *stream;
    VEC(struct cost_column) columns;
    cost_vec costs;             /* by line */
    struct function *functions; /* the profile's, then [truncated] and [all] */
    struct name_table names, files, modules;
    struct map name_uses;    /* by file and name */
    struct map file_numbers; /* by the profile's string */
    struct buffer scratch;
};

static void name_table_free(struct name_table *table) {
    interner_free(&table->names);
    vec_free(&table->written);
}

static void callgrind_free(struct callgrind *callgrind) {
    vec_free(&callgrind->columns);
    vec_free(&callgrind->costs);
    free(callgrind->functions);
    name_table_free(&callgrind->names);
    name_table_free(&callgrind->files);
    name_table_free(&callgrind->modules);
    map_free(&callgrind->name_uses);
    map_free(&callgrind->file_numbers);
    buffer_free(&callgrind->scratch);
}

/* The profile's places, then one each for [truncated] and [all]. */
static uint32_t call_site(const struct profile *profile, const struct call *call) {
    return call->kind == NODE_CODE ? call->place
                                   : (uint32_t)profile->places.len + (call->kind == NODE_ROOT);
}

static struct place site_place(const struct profile *profile, uint32_t site) {
    if (site < profile->places.len)
        return profile->places.items[site];
    return (struct place){.function =
                              (uint32_t)(profile->functions.len + site - profile->places.len)};
}

static int by_line(const void *a, const void *b) {
    const struct cost *one = a, *other = b;
    int order = COMPARE(map_pair(one->place.function, one->place.file),
                        map_pair(other->place.function, other->place.file));
    return order ? order
                 : COMPARE(map_pair(one->place.line, one->callee + 1),
                           map_pair(other->place.line, other->callee + 1));
}

/* Some of the costs of one event. */
struct cost_adder {
    const struct profile *profile;
    cost_vec costs;
    uint32_t event;
    struct map numbers; /* by site and callee */
    /* Looked up together, so that the misses of the cache overlap. */
    struct {
        uint64_t key;
        struct amount amount;
    } waiting[COSTS_AT_ONCE];
    size_t waiting_count;
};

static void add_waiting_costs(struct cost_adder *adder) {
    uint32_t numbers[COSTS_AT_ONCE];
    for (size_t i = 0; i < adder->waiting_count; i++) {
        uint64_t key = adder->waiting[i].key;
        bool added;
        struct map_entry *entry = map_insert(&adder->numbers, key, &added);
        if (added) {
            entry->value = adder->costs.len;
            vec_push(&adder->costs,
                     (struct cost){.place = site_place(adder->profile, (uint32_t)(key >> 32)),
                                   .callee = (uint32_t)key,
                                   .event = adder->event});
        }
        numbers[i] = (uint32_t)entry->value;
    }
    for (size_t i = 0; i < adder->waiting_count; i++)
        amount_add(&adder->costs.items[numbers[i]].amount, adder->waiting[i].amount);
    adder->waiting_count = 0;
}

static void add_cost(struct cost_adder *adder, uint32_t site, uint32_t callee,
                     struct amount amount) {
    map_prefetch(&adder->numbers, map_pair(site, callee));
    adder->waiting[adder->waiting_count].key = map_pair(site, callee);
    adder->waiting[adder->waiting_count++].amount = amount;
    if (adder->waiting_count == COSTS_AT_ONCE)
        add_waiting_costs(adder);
}

static void add_call(void *context, const struct call *call) {
    struct cost_adder *adder = context;
    const struct profile *profile = adder->profile;
    bool is_code = call->kind == NODE_CODE;
    add_cost(adder, call_site(profile, call - 1),
             is_code ? call->key : (uint32_t)profile->functions.len,
             call->is_outermost || !is_code ? call->total : (struct amount){0});
    if (call->self.samples)
        add_cost(adder, call_site(profile, call), NO_CALLEE, call->self);
}

static void finish_costs(void *context) {
    struct cost_adder *adder = context;
    add_waiting_costs(adder);
    map_free(&adder->numbers);
    vec_sort(&adder->costs, by_line);
}

/* Both are sorted. Frees `more`. */
static void merge_costs(cost_vec *costs, cost_vec *more) {
    size_t left = costs->len;
    vec_resize(costs, left + more->len);
    for (size_t to = costs->len; more->len;)
        costs->items[--to] = left && by_line(&costs->items[left - 1], vec_last(more)) > 0
                                 ? costs->items[--left]
                                 : more->items[--more->len];
    vec_free(more);
}

static struct error *add_costs(struct callgrind *callgrind, uint32_t event) {
    const struct selection *selection = export_event(callgrind->export, event);
    AUTO_VEC stack_amount_vec entries =
        stacks_in_call_order(selection->profile, &selection->stacks);
    struct cost_adder first = {.profile = selection->profile, .event = event}, second = first;
    struct call_walk walk = {
        .selection = selection, .code = &groupings[BY_FUNCTION], .entries = &entries};
    struct error *err =
        call_walk_halves(&walk, add_call, finish_costs, (void *[]){&first, &second});
    merge_costs(&callgrind->costs, &first.costs);
    merge_costs(&callgrind->costs, &second.costs);
    return err;
}

/* A function belongs to the file of its code, which need not be that of its declaration. */
static void choose_files(struct callgrind *callgrind) {
    uint64_t weight = 0;
    vec_for_each (cost, &callgrind->costs) {
        bool goes_on = cost > callgrind->costs.items && cost[-1].place.file == cost->place.file &&
                       cost[-1].place.function == cost->place.function;
        weight = (goes_on ? weight : 1) + (cost->event ? 0 : cost->amount.weight);
        struct function *function = &callgrind->functions[cost->place.function];
        if (cost->place.file && weight > function->file_weight) {
            function->file_string = cost->place.file;
            function->file_weight = weight;
        }
    }
}

/* Readers drop the spaces in front of a name. Numbers begin at 1. */
static uint32_t name_number(struct callgrind *callgrind, struct name_table *table,
                            const char *name) {
    name += strspn(name, " ");
    return 1 + intern(&table->names, export_text(&callgrind->scratch, *name ? name : UNKNOWN));
}

static uint32_t file_number(struct callgrind *callgrind, uint32_t string) {
    struct map_entry *known = map_insert(&callgrind->file_numbers, string, NULL);
    if (!known->value)
        known->value =
            name_number(callgrind, &callgrind->files, profile_string(callgrind->profile, string));
    return (uint32_t)known->value;
}

/* callgrind_annotate would add up functions of one name and file, so later ones get a suffix. */
static const struct function *function_named(struct callgrind *callgrind, uint32_t index) {
    struct function *function = &callgrind->functions[index];
    if (function->name)
        return function;
    struct label label = walk_label(callgrind->profile, index);
    AUTO(buffer_free) struct buffer name = {0};
    export_name(&name, index > callgrind->profile->functions.len ? "[all]" : label.name);
    function->module = name_number(callgrind, &callgrind->modules, label.module);
    function->file = file_number(callgrind, function->file_string);
    if (strcmp(label.file, profile_string(callgrind->profile, function->file_string)) == 0)
        function->line = label.line;
    for (bool has_module = false;; has_module = true) {
        function->name = name_number(callgrind, &callgrind->names, buffer_string(&name));
        uint64_t uses =
            ++map_insert(&callgrind->name_uses, map_pair(function->file, function->name), NULL)
                  ->value;
        if (uses == 1)
            return function;
        if (has_module)
            buffer_printf(&name, " #%" PRIu64, uses);
        else
            buffer_printf(&name, " [%s]", label.module);
    }
}

static void put_number(FILE *stream, const char *before, uint64_t number, const char *after) {
    char digits[NUMBER_TEXT_SIZE];
    fputs_unlocked(before, stream);
    fwrite_unlocked(digits, 1, (size_t)(text_put_uint(digits, number) - digits), stream);
    fputs_unlocked(after, stream);
}

/* With its number in front, a name such as "(12)" cannot be taken for a number. */
static void put_name(FILE *stream, const char *key, struct name_table *table, uint32_t number) {
    vec_resize(&table->written, table->names.strings.len);
    fputs_unlocked(key, stream);
    put_number(stream, "=(", number, ")");
    if (!table->written.items[number - 1])
        fprintf(stream, " %s", interned(&table->names, number - 1));
    table->written.items[number - 1] = true;
    fputc_unlocked('\n', stream);
}

static void put_amounts(const struct callgrind *callgrind, const struct amount *by_event) {
    vec_for_each (column, &callgrind->columns)
        put_number(callgrind->stream, " ",
                   column->counts_samples ? by_event[column->event].samples
                                          : by_event[column->event].weight,
                   "");
    fputc_unlocked('\n', callgrind->stream);
}

/* A count of 0 would make readers take the call's cost for the caller's own. */
static void put_call(struct callgrind *callgrind, const struct function *caller, uint32_t file,
                     uint32_t index) {
    const struct function *callee = function_named(callgrind, index);
    if (callee->module != caller->module)
        put_name(callgrind->stream, "cob", &callgrind->modules, callee->module);
    if (callee->file != file || callee->file != caller->file)
        put_name(callgrind->stream, "cfi", &callgrind->files, callee->file);
    put_name(callgrind->stream, "cfn", &callgrind->names, callee->name);
    put_number(callgrind->stream, "calls=1 ", callee->line, "\n");
}

static void put_costs(struct callgrind *callgrind) {
    FILE *stream = callgrind->stream;
    const struct function *current = NULL;
    uint32_t current_file = 0;
    size_t event_count = export_event_count(callgrind->export);
    AUTO_FREE struct amount *amounts = memory_new(event_count, sizeof *amounts);
    for (size_t i = 0; i < callgrind->costs.len && !ferror(stream);) {
        const struct cost *first = &callgrind->costs.items[i];
        memset(amounts, 0, event_count * sizeof *amounts);
        for (; i < callgrind->costs.len && by_line(first, &callgrind->costs.items[i]) == 0; i++)
            amount_add(&amounts[callgrind->costs.items[i].event], callgrind->costs.items[i].amount);
        const struct function *function = function_named(callgrind, first->place.function);
        if (function != current) {
            fputc_unlocked('\n', stream);
            put_name(stream, "ob", &callgrind->modules, function->module);
            put_name(stream, "fl", &callgrind->files, function->file);
            put_name(stream, "fn", &callgrind->names, function->name);
            current = function;
            current_file = function->file;
        }
        uint32_t file =
            first->place.file ? file_number(callgrind, first->place.file) : function->file;
        if (file != current_file)
            put_name(stream, "fi", &callgrind->files, file);
        current_file = file;
        if (first->callee != NO_CALLEE)
            put_call(callgrind, function, file, first->callee);
        put_number(stream, "", first->place.line, "");
        put_amounts(callgrind, amounts);
    }
}

/* Readers sort by the first column, so it is the samples only where they give the true shares. */
static void choose_columns(struct callgrind *callgrind) {
    const struct selection *selection = callgrind->export->selection;
    bool samples_first = selection_counts_fairly(selection);
    vec_push(&callgrind->columns, (struct cost_column){0, samples_first});
    if (!event_is_summed(selection_event(selection)))
        vec_push(&callgrind->columns, (struct cost_column){0, !samples_first});
    for (uint32_t event = 1; event < export_event_count(callgrind->export); event++)
        vec_push(&callgrind->columns, (struct cost_column){event, false});
}

/* A word of letters, digits and underscores that is not yet in `taken`, such as cpu_clock_ns. */
static const char *column_word(struct interner *taken, const struct event_info *event,
                               bool counts_samples) {
    AUTO(buffer_free) struct buffer word = {0};
    const char *name = counts_samples ? "Samples" : event->name;
    if (!isalpha((uint8_t)*name))
        buffer_add_byte(&word, 'e');
    for (; *name; name++)
        buffer_add_byte(&word, (uint8_t)*name < 0x80 && isalnum(*name) ? (uint8_t)*name : '_');
    if (!counts_samples && event->unit == UNIT_NANOSECONDS)
        buffer_add_text(&word, "_ns");
    for (size_t known = taken->strings.len; intern(taken, buffer_string(&word)) != known;)
        buffer_add_byte(&word, '_');
    return *vec_last(&taken->strings);
}

static void put_header(struct callgrind *callgrind) {
    const struct export *export = callgrind->export;
    FILE *stream = callgrind->stream;
    AUTO_FREE char *title = export_title(callgrind->profile);
    fprintf(stream, "# callgrind format\nversion: 1\ncreator: scorch\ncmd: %s\n", title);
    AUTO(caveats_free) caveat_vec notes = export_notes(export);
    vec_for_each (note, &notes)
        fprintf(stream, "desc: %s: %s\n", note->code, note->text);
    fputs("desc: Calls: not counted; each line that calls a function stands as 1 call\n"
          "positions: line\n",
          stream);
    AUTO(interner_free) struct interner words = {0};
    vec_for_each (column, &callgrind->columns) {
        const struct event_info *event = selection_event(export_event(export, column->event));
        /* KCachegrind shows this name throughout, and none of the descriptions. */
        fprintf(stream, "event: %s : %s, %s (calls not counted)\n",
                column_word(&words, event, column->counts_samples),
                export_name(&callgrind->scratch, event->name),
                column->counts_samples ? "samples" : unit_name(event->unit));
    }
    fputs("events:", stream);
    vec_for_each (word, &words.strings)
        fprintf(stream, " %s", *word);
    fputs("\nsummary:", stream);
    AUTO_FREE struct amount *totals = memory_new(export_event_count(export), sizeof *totals);
    for (size_t event = 0; event < export_event_count(export); event++)
        totals[event] = export_event(export, event)->total;
    put_amounts(callgrind, totals);
}

struct error *export_callgrind(const struct export *export) {
    const struct profile *profile = export->selection->profile;
    AUTO(callgrind_free)
    struct callgrind callgrind = {
        .export = export,
        .profile = profile,
        .stream = export->stream,
        .functions = memory_new(profile->functions.len + 2, sizeof *callgrind.functions),
    };
    for (uint32_t event = 0; event < export_event_count(export); event++) {
        struct error *err = add_costs(&callgrind, event);
        if (err)
            return err;
    }
    choose_files(&callgrind);
    choose_columns(&callgrind);
    put_header(&callgrind);
    put_costs(&callgrind);
    return NULL;
}
