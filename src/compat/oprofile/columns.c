#include "compat/oprofile/columns.h"

#include "compat/oprofile/event_table.h"
#include "compat/oprofile/printing.h"

#include <inttypes.h>

static unsigned varying_axes(const struct sample_set *set) {
    const struct origin *first = &set->origins.items[set->hits.items[0].origin];
    unsigned axes = 0;
    bool has_more_threads = false;
    vec_for_each (hit, &set->hits) {
        const struct origin *origin = &set->origins.items[hit->origin];
        axes |= (origin->event != first->event ? AXIS_EVENT : 0U) |
                (origin->cpu != first->cpu ? AXIS_CPU : 0U) |
                (origin->tgid != first->tgid ? AXIS_TGID : 0U) |
                (origin->tid != first->tid ? AXIS_TID : 0U);
        has_more_threads |= origin->tid != origin->tgid;
    }
    if (axes & AXIS_TID && axes & AXIS_TGID)
        axes &= has_more_threads ? ~(unsigned)AXIS_TGID : ~(unsigned)AXIS_TID;
    return axes;
}

static const char *axis_name(unsigned axis) {
    return axis & AXIS_EVENT  ? "event"
           : axis & AXIS_CPU  ? "cpu"
           : axis & AXIS_TGID ? "tgid"
                              : "tid";
}

static struct error *refuse_axes(unsigned axes) {
    unsigned rest = axes & (axes - 1);
    return error_hint(error_new("the samples differ both by %s and by %s, and a report has columns "
                                "for only one",
                                axis_name(axes), axis_name(rest)),
                      "--merge=%s, or choose one with %s:VALUE", rest & AXIS_CPU ? "cpu" : "tgid",
                      axis_name(axes));
}

static struct op_column column_of(const struct origin *origin, unsigned axes) {
    return (struct op_column){origin->event, axes & AXIS_CPU ? origin->cpu : 0,
                              axes & AXIS_TGID  ? origin->tgid
                              : axes & AXIS_TID ? origin->tid
                                                : 0};
}

static int column_order(const void *left, const void *right) {
    const struct op_column *a = left, *b = right;
    return a->event != b->event ? COMPARE(a->event, b->event)
           : a->cpu != b->cpu   ? COMPARE(a->cpu, b->cpu)
                                : COMPARE(a->task, b->task);
}

struct error *columns_make(const struct sample_set *set, bool for_xml, struct op_columns *columns) {
    unsigned axes = columns->axes = varying_axes(set) & (for_xml ? AXIS_EVENT | AXIS_CPU : ~0U);
    if (!for_xml && axes & (axes - 1))
        return refuse_axes(axes);
    AUTO_FREE bool *is_used = memory_new(set->origins.len, sizeof *is_used);
    vec_for_each (hit, &set->hits) {
        if (!is_used[hit->origin])
            vec_push(&columns->list, column_of(&set->origins.items[hit->origin], axes));
        is_used[hit->origin] = true;
    }
    vec_sort(&columns->list, column_order);
    size_t kept = 0;
    vec_for_each (column, &columns->list)
        if (!kept || column_order(column, &columns->list.items[kept - 1]))
            columns->list.items[kept++] = *column;
    columns->list.len = kept;
    if (kept > COLUMN_LIMIT)
        return error_hint(
            error_new("the report would have %zu columns; the limit is %d", kept, COLUMN_LIMIT),
            "--merge=cpu,tgid, or choose some with %s:LIST", axis_name(axes));
    vec_for_each (origin, &set->origins) {
        struct op_column wanted = column_of(origin, axes);
        const struct op_column *found =
            kept ? bsearch(&wanted, columns->list.items, kept, sizeof wanted, column_order) : NULL;
        vec_push(&columns->of_origin, found ? (uint32_t)(found - columns->list.items) : 0);
    }
    return NULL;
}

void columns_free(struct op_columns *columns) {
    vec_free(&columns->list);
    vec_free(&columns->of_origin);
}

/* Sessions may differ in what they separated. */
static char *number_or_all(uint32_t number) {
    return number == NOT_SEPARATED ? string_copy("all") : string_format("%u", number);
}

char *column_label(const struct sample_set *set, const struct op_columns *columns, size_t index) {
    const struct op_column *column = &columns->list.items[index];
    const struct op_event *event = &set->events.items[column->event];
    if (!columns->axes || columns->axes & AXIS_EVENT)
        return string_format("%s:%" PRIu64, event->name, event->count);
    AUTO_FREE char *number = number_or_all(columns->axes & AXIS_CPU ? column->cpu : column->task);
    return string_format("%s:%s", axis_name(columns->axes), number);
}

const char *sample_set_cpu_name(const struct sample_set *set) {
    const struct run_info *run = &set->sessions.profile->inputs.items[0].recording->run;
    vec_for_each (event, &set->events)
        if (!event->is_timer)
            return *run->cpu_model ? run->cpu_model : run->arch;
    return TIMER_CPU_NAME;
}

static void print_event(const struct op_event *event, const char *prefix, FILE *out) {
    if (event->is_timer) {
        print_safely(out, "%sProfiling through timer interrupt", prefix);
    } else {
        AUTO_FREE char *description = event_explanation(event->name);
        print_safely(out, "%sCounted %s events (%s) ", prefix, event->name, description);
        if (event->is_mask_merged)
            fputs("with several unit masks", out);
        else
            fprintf(out, "with a unit mask of 0x%02" PRIx64 " (%s)", event->mask,
                    event->mask ? "As given" : "No unit mask");
        fprintf(out, " count %" PRIu64, event->count);
    }
    fputc('\n', out);
}

void columns_print_header(const struct sample_set *set, const struct op_columns *columns,
                          const char *prefix, FILE *out) {
    print_line_safely(out, "%sCPU: %s, speed %" PRIu64 " MHz (estimated)", prefix,
                      sample_set_cpu_name(set), set->sessions.setups.items[0].mhz);
    vec_for_each (column, &columns->list)
        if (column == columns->list.items || columns->axes & AXIS_EVENT)
            print_event(&set->events.items[column->event], prefix, out);
    for (size_t i = 0; columns->axes & ~(unsigned)AXIS_EVENT && i < columns->list.len; i++) {
        const struct op_column *column = &columns->list.items[i];
        AUTO_FREE char *number =
            number_or_all(columns->axes & AXIS_CPU ? column->cpu : column->task);
        fprintf(out, "%s%s %s\n", prefix,
                columns->axes & AXIS_CPU    ? "Samples on CPU"
                : columns->axes & AXIS_TGID ? "Processes with a thread group ID of"
                                            : "Processes with a thread ID of",
                number);
    }
}
