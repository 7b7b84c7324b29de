#include "output/row_cells.h"

static const struct {
    enum label_field field;
    const char *column;
} label_columns[] = {
    {LABEL_FILE, "file"}, {LABEL_LINE, "line"}, {LABEL_PID, "pid"},   {LABEL_TID, "tid"},
    {LABEL_CPU, "cpu"},   {LABEL_RANK, "rank"}, {LABEL_HOST, "host"},
};

void row_columns(unsigned fields, string_vec *columns) {
    static const char *const last[] = {
        "inlined",       "self_samples", "self_share",   "self_weight",
        "total_samples", "total_share",  "total_weight", NULL};
    vec_push(columns, "name");
    vec_push(columns, "module");
    for (size_t i = 0; i < ARRAY_LEN(label_columns); i++)
        if (fields & label_columns[i].field)
            vec_push(columns, label_columns[i].column);
    for (size_t i = 0; i < ARRAY_LEN(last); i++)
        vec_push(columns, last[i]);
}

static void put_field(struct sheet *sheet, enum label_field field, const struct label *label) {
    switch (field) {
    case LABEL_FILE:
    case LABEL_HOST:
        sheet_text(sheet, field == LABEL_FILE ? label->file : label->host);
        break;
    case LABEL_LINE:
        sheet_uint(sheet, label->line);
        break;
    case LABEL_PID:
    case LABEL_TID:
        sheet_uint(sheet, field == LABEL_PID ? label->pid : label->tid);
        break;
    case LABEL_CPU:
        sheet_uint(sheet, label->cpu);
        break;
    case LABEL_RANK:
        if (label->rank)
            sheet_uint(sheet, label->rank - 1);
        else
            sheet_null(sheet);
        break;
    }
}

void row_label(struct sheet *sheet, unsigned fields, unsigned filled, const struct label *label,
               bool inlined) {
    sheet_text(sheet, label->name);
    sheet_text(sheet, label->module);
    for (size_t i = 0; i < ARRAY_LEN(label_columns); i++) {
        if (filled & label_columns[i].field)
            put_field(sheet, label_columns[i].field, label);
        else if (fields & label_columns[i].field)
            sheet_null(sheet);
    }
    sheet_bool(sheet, inlined);
}

void row_amount(struct sheet *sheet, struct amount amount, struct amount whole) {
    sheet_uint(sheet, amount.samples);
    sheet_real(sheet, amount_share(amount, whole));
    sheet_uint(sheet, amount.weight);
}
