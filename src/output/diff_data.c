#include "output/diff.h"
#include "output/run_facts.h"
#include "output/sheet.h"

static void add_rows(FILE *stream, struct json *json, const struct diff *diff, size_t top) {
    static const char *const columns[] = {
        "name",
        "module",
        "file",
        "old_samples",
        "new_samples",
        "old_weight",
        "new_weight",
        "old_share",
        "new_share",
        "change",
        "significant",
        "presence",
        "old_total_samples",
        "new_total_samples",
        "old_total_weight",
        "new_total_weight",
        NULL,
    };
    struct sheet sheet = sheet_begin(stream, json, columns);
    for (size_t i = 0; i < diff->rows.len && i < top; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        sheet_text(&sheet, row->name);
        sheet_text(&sheet, row->module);
        sheet_text(&sheet, row->file);
        sheet_uint(&sheet, row->self[OLD].samples);
        sheet_uint(&sheet, row->self[NEW].samples);
        sheet_uint(&sheet, row->self[OLD].weight);
        sheet_uint(&sheet, row->self[NEW].weight);
        sheet_real(&sheet, amount_share(row->self[OLD], diff->all[OLD]));
        sheet_real(&sheet, amount_share(row->self[NEW], diff->all[NEW]));
        if (row->self[OLD].weight)
            sheet_real(&sheet, diff_change(diff, row->self));
        else
            sheet_null(&sheet);
        sheet_bool(&sheet, row->significant);
        sheet_text(&sheet, !row->seen[OLD] ? "new" : !row->seen[NEW] ? "old" : "both");
        sheet_uint(&sheet, row->total[OLD].samples);
        sheet_uint(&sheet, row->total[NEW].samples);
        sheet_uint(&sheet, row->total[OLD].weight);
        sheet_uint(&sheet, row->total[NEW].weight);
    }
    sheet_end(&sheet);
}

static void add_gate(struct json *json, const struct diff *diff, const struct diff_gate *gate) {
    json_object(json, "gate");
    json_real(json, "limit", gate->limit);
    json_bool(json, "failed", diff_gate_fails(gate));
    json_bool(json, "total", gate->total_fails);
    json_array(json, "functions");
    vec_for_each (row, &gate->failing_rows)
        json_string(json, NULL, diff->rows.items[*row].name);
    json_end_array(json);
    json_end_object(json);
}

void diff_json(struct json *json, const struct diff *diff, const struct diff_gate *gate,
               size_t top) {
    json_string(json, "event", diff->event->name);
    json_string(json, "unit", unit_name(diff->event->unit));
    json_string(json, "compared", diff->options.by_share ? "shares" : "weights");
    json_real(json, "noise", diff->options.noise);
    json_uint(json, "old_samples", diff->all[OLD].samples);
    json_uint(json, "new_samples", diff->all[NEW].samples);
    json_uint(json, "old_weight", diff->all[OLD].weight);
    json_uint(json, "new_weight", diff->all[NEW].weight);
    json_real(json, "change", diff_change(diff, diff->all));
    json_bool(json, "significant", diff->significant);
    if (gate)
        add_gate(json, diff, gate);
    json_caveats(json, &diff->caveats);
    add_rows(json->stream, json, diff, top);
}

void diff_csv(FILE *stream, const struct diff *diff, size_t top) {
    add_rows(stream, NULL, diff, top);
}
