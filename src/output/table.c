#include "output/table.h"

#include "output/data/csv.h"
#include "output/text/aligned.h"
#include "recording/recording.h"

#include <inttypes.h>
#include <math.h>

struct value {
    enum {
        VALUE_NULL,
        VALUE_UINT,
        VALUE_REAL,
        VALUE_BOOL,
        VALUE_TEXT
    } type;
    uint64_t number;
    double real;
};

/* A column of CSV or JSON, with its value in the present row. */
struct table_field {
    const char *name;
    struct value value;
    struct buffer text;
    /* The real that was last spelled. In a long table, most are those of the row above. */
    double spelled;
    char spelling[NUMBER_TEXT_SIZE];
    size_t spelling_length;
};

struct short_text weight_text(uint64_t unit, uint64_t weight) {
    return unit == UNIT_NANOSECONDS ? text_duration(weight)
           : unit == UNIT_BYTES     ? text_byte_size(weight)
                                    : text_count(weight);
}

struct short_text ratio_text(bool is_share, double value) {
    struct short_text out = {"-"};
    if (!isnan(value) && is_share)
        out = share_text(value);
    else if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.2f", fmin(value, 1e9));
    return out;
}

/* Moves `text` into the table's arena. */
static const char *keep(struct table *table, char *text) {
    const char *kept = arena_string(&table->arena, text);
    free(text);
    return kept;
}

static void split_fields(struct table *table) {
    char *rest =
        table->fields && !table->values.len ? arena_string(&table->arena, table->fields) : NULL;
    while (rest)
        vec_push(&table->values, (struct table_field){.name = strsep(&rest, ",")});
}

const char *table_field(struct table *table, const char *format, ...) {
    split_fields(table);
    const char *name = keep(table, FORMATTED(format));
    vec_push(&table->values, (struct table_field){.name = name});
    return name;
}

static FILE *csv_of(const struct table *table) {
    return table->fields ? table->out->csv : NULL;
}

static void put_csv_text(FILE *stream, const char *text) {
    csv_put(stream, text, (struct csv_style){.delimiter = ",", .also_quoted = "; "});
}

static void begin(struct table *table) {
    if (table->has_begun)
        return;
    table->has_begun = true;
    split_fields(table);
    if (table->out->json && !table->is_object)
        json_array(table->out->json, table->member ?: "rows");
    for (size_t i = 0; csv_of(table) && !table->continues && i < table->values.len; i++) {
        put_csv_text(csv_of(table), table->values.items[i].name);
        fputc_unlocked(i + 1 < table->values.len ? ',' : '\n', csv_of(table));
    }
}

static size_t spell_real(struct table_field *field) {
    if (!field->spelling_length || field->spelled != field->value.real || field->spelled == 0)
        field->spelling_length =
            (size_t)(text_put_real(field->spelling, field->value.real) - field->spelling);
    field->spelled = field->value.real;
    return field->spelling_length;
}

static void write_json(struct json *json, struct table_field *field) {
    if (field->value.type == VALUE_UINT)
        json_uint(json, field->name, field->value.number);
    else if (field->value.type == VALUE_REAL && isfinite(field->value.real))
        json_verbatim(json, field->name, field->spelling, spell_real(field));
    else if (field->value.type == VALUE_BOOL)
        json_bool(json, field->name, field->value.number);
    else
        json_string(json, field->name,
                    field->value.type == VALUE_TEXT ? buffer_string(&field->text) : NULL);
}

static void write_csv(FILE *stream, struct table_field *field, bool is_last) {
    char digits[NUMBER_TEXT_SIZE];
    if (field->value.type == VALUE_UINT)
        fwrite_unlocked(digits, 1, (size_t)(text_put_uint(digits, field->value.number) - digits),
                        stream);
    else if (field->value.type == VALUE_REAL && isfinite(field->value.real))
        fwrite_unlocked(field->spelling, 1, spell_real(field), stream);
    else if (field->value.type == VALUE_BOOL)
        fputs_unlocked(field->value.number ? "true" : "false", stream);
    else if (field->value.type == VALUE_TEXT)
        put_csv_text(stream, buffer_string(&field->text));
    fputc_unlocked(is_last ? '\n' : ',', stream);
}

struct json *table_nest(struct table *table) {
    for (size_t i = 0; !table->is_row_written && i < table->values.len; i++) {
        struct table_field *field = &table->values.items[i];
        if (table->out->json)
            write_json(table->out->json, field);
        else if (csv_of(table))
            write_csv(csv_of(table), field, i + 1 == table->values.len);
        field->value.type = VALUE_NULL;
    }
    table->is_row_written = true;
    return table->out->json;
}

static void end_row(struct table *table) {
    begin(table);
    if (table->rows && table_nest(table))
        json_end_object(table->out->json);
}

bool table_row(struct table *table) {
    const struct output *out = table->out;
    if (!output_is_text(out) && ferror_unlocked(out->json ? out->json->stream : out->csv))
        return false;
    end_row(table);
    if (out->json)
        json_object(out->json, table->is_object ? table->member : NULL);
    table->rows++;
    table->is_row_written = false;
    table->style = STYLE_PLAIN;
    return true;
}

void table_end(struct table *table) {
    end_row(table);
    if (table->out->json && !table->is_object)
        json_end_array(table->out->json);
    if (output_is_text(table->out))
        print_aligned(table);
    table_free(table);
}

void table_free(struct table *table) {
    vec_for_each (field, &table->values)
        buffer_free(&field->text);
    vec_free(&table->values);
    vec_free(&table->columns);
    vec_free(&table->cells);
    arena_free(&table->arena);
}

/* Cells mostly come in the order of the fields, so the search starts after the latest. JSON gains a
 * field that was not declared, and CSV does not. */
static struct table_field *find_field(struct table *table, const char *name) {
    if (!name || output_is_text(table->out))
        return NULL;
    for (size_t left = table->values.len; left; left--) {
        table->next_value = table->next_value < table->values.len ? table->next_value : 0;
        struct table_field *field = &table->values.items[table->next_value++];
        if (field->name == name || (*field->name == *name && strcmp(field->name, name) == 0))
            return field;
    }
    if (!table->out->json)
        return NULL;
    table_field(table, "%s", name);
    return vec_last(&table->values);
}

static void put_value(struct table *table, const char *name, struct value value) {
    struct table_field *field = find_field(table, name);
    if (field)
        field->value = value;
}

static bool shows(struct table *table, const char *title) {
    table->latest = &table->unshown;
    return title && output_is_text(table->out);
}

static struct table_cell *add_cell(struct table *table, const char *title, enum column_kind kind,
                                   const char *text) {
    if (table->rows == 1)
        vec_push(&table->columns, (struct table_column){arena_string(&table->arena, title), kind});
    vec_push(&table->cells,
             (struct table_cell){.text = arena_string(&table->arena, text), .style = table->style});
    return table->latest = vec_last(&table->cells);
}

/* A macro, so that no time goes into spelling what is not shown. */
#define SHOW(kind, text) (shows(table, title) ? add_cell(table, title, kind, text) : table->latest)

static struct table_cell *put_text(struct table *table, const char *name, const char *title,
                                   enum column_kind kind, const char *text) {
    struct table_field *field = find_field(table, name);
    if (field && text) {
        field->value.type = VALUE_TEXT;
        field->text.len = 0;
        buffer_add_text(&field->text, text);
    }
    return SHOW(kind, text ?: "");
}

TABLE_CELL(table_text, const char *text) {
    return put_text(table, field, title, COLUMN_TEXT, text);
}

TABLE_CELL(table_name, const char *name) {
    AUTO_FREE char *brief = name && table->out->shorten ? table->out->shorten(name) : NULL;
    return put_text(table, field, title, COLUMN_NAME, brief ?: name);
}

TABLE_CELL(table_path, const char *path) {
    return put_text(table, field, title, COLUMN_PATH, path);
}

TABLE_CELL(table_weight, uint64_t unit, uint64_t weight) {
    put_value(table, field, (struct value){VALUE_UINT, .number = weight});
    return SHOW(COLUMN_NUMBER, weight_text(unit, weight).text);
}

TABLE_CELL(table_count, uint64_t count) {
    return table_weight(table, field, title, UNIT_EVENTS, count);
}

TABLE_CELL(table_id, uint64_t id) {
    struct table_cell *cell = table_count(table, field, title, id);
    return title ? table_respell(table, "%" PRIu64, id) : cell;
}

static TABLE_CELL(put_real, bool is_share, double number) {
    put_value(table, field, (struct value){VALUE_REAL, .real = number});
    struct table_cell *cell = SHOW(COLUMN_NUMBER, ratio_text(is_share, number).text);
    cell->style = isnan(number) ? STYLE_DIM : cell->style;
    return cell;
}

TABLE_CELL(table_real, double number) {
    return put_real(table, field, title, false, number);
}

TABLE_CELL(table_share, double share) {
    return put_real(table, field, title, true, share);
}

TABLE_CELL(table_heat, double share) {
    table_share(table, field, title, share)->style = style_of_share(share);
    return table->latest;
}

void table_bool(struct table *table, const char *field, bool value) {
    put_value(table, field, (struct value){VALUE_BOOL, .number = value});
}

struct table_cell *table_printf(struct table *table, const char *title, enum column_kind kind,
                                const char *format, ...) {
    if (shows(table, title))
        add_cell(table, title, kind, "")->text = keep(table, FORMATTED(format));
    return table->latest;
}

struct table_cell *table_respell(struct table *table, const char *format, ...) {
    if (table->latest != &table->unshown)
        table->latest->text = keep(table, FORMATTED(format));
    return table->latest;
}

void table_bar(struct table *table, enum style style, double fraction) {
    *put_text(table, NULL, "", COLUMN_BAR, "") =
        (struct table_cell){.text = "", .fraction = fraction, .style = style};
}
