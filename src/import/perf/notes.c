#include "import/perf/notes.h"

#include "base/file.h"
#include "base/text.h"

enum {
    LAST_KNOWN_OWN_RECORD = 84,
    LISTED_FILES = 3,
};

/* A note with an `after` has the count between its two parts. */
static const struct {
    const char *code, *before, *after, *hint;
} omissions[OMISSIONS] = {
    [OMITTED_TRACE] = {"not-decoded",
                       "its processor trace (Intel PT, CoreSight or Arm SPE) is not decoded; only "
                       "ordinary samples are shown",
                       NULL, "perf inject --itrace --strip, which turns a trace into samples"},
    [OMITTED_COUNTS] = {"not-decoded", "the counts of perf stat are not decoded", NULL,
                        "perf stat report"},
    [OMITTED_SWITCHES] = {"not-decoded", "its context switches are not decoded", NULL,
                          "scorch record -A waits"},
    [OMITTED_DEFERRED_CHAINS] =
        {"not-decoded", "its deferred call chains are not decoded, so those stacks are truncated",
         NULL, "perf record --call-graph fp, without defer"},
    [OMITTED_JIT_DUMP] = {"not-decoded", "the JIT's jitdump file is not read", NULL,
                          "perf inject --jit"},
    [OMITTED_STACK_COPIES] =
        {"not-decoded",
         "its stack copies are not unwound: Scorch does not know this processor family", NULL, ""},
    [OMITTED_GUEST_SAMPLES] = {"not-decoded", "samples in a guest machine or a hypervisor (",
                               ") are counted as [unknown]", "perf kvm report"},
    [OMITTED_KERNEL_ADDRESSES] = {"not-decoded", "the data addresses of samples in the kernel (",
                                  ") are left out of the memory views", "perf mem report"},
    [OMITTED_EXTRA_EVENTS] = {"too-many-events",
                              "more than 255 events have samples, and those of the later ones (",
                              ") are left out", "record fewer events"},
    [OMITTED_UNKNOWN_RECORDS] = {"not-decoded", "records of kinds that Scorch does not know (",
                                 ") are passed over", ""},
    [OMITTED_BROKEN_RECORDS] = {"damaged", "records that are damaged or belong to no event (",
                                ") are left out", "a fresh copy of the file"},
    [OMITTED_ORDER] = {"out-of-order",
                       "the records are too far out of order to sort them all, so some (",
                       ") may have no names or wrong ones", "record without -z or --threads"},
    [OMITTED_WITH_LOSS] = {"lost-records",
                           "records of mappings may have been lost with the samples, so some "
                           "samples may have no names or wrong ones",
                           NULL, "larger rings, with perf record -m"},
    [OMITTED_FRAMELESS_CALLERS] =
        {"frame-pointers",
         "the kernel followed frame pointers, so even a stack that reaches "
         "its root lacks the caller of each function that has none",
         NULL, "perf record --call-graph dwarf, or scorch record"},
};

void perf_notes_pass_over(uint64_t omitted[OMISSIONS], uint32_t type) {
    if (type == PERF_OWN_TRACE || type == PERF_RECORD_AUX)
        omitted[OMITTED_TRACE]++;
    else if (type == PERF_OWN_STAT)
        omitted[OMITTED_COUNTS]++;
    else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
        omitted[OMITTED_SWITCHES]++;
    else if (type == PERF_DEFERRED_CHAIN)
        omitted[OMITTED_DEFERRED_CHAINS]++;
    else if (!type || type > LAST_KNOWN_OWN_RECORD ||
             (type > PERF_DEFERRED_CHAIN && type < PERF_FIRST_OWN_RECORD))
        omitted[OMITTED_UNKNOWN_RECORDS]++;
}

static void write_unread_fields(const struct perf_header *header, struct writer *writer) {
    static const struct {
        uint64_t field;
        struct note note;
    } unread[] = {
        {PERF_SAMPLE_BRANCH_STACK,
         {"not-decoded", "its branch records (LBR) are not decoded, nor any call stacks among them",
          "perf report -b"}},
        {PERF_SAMPLE_RAW,
         {"not-decoded",
          "the raw data of its samples, such as a tracepoint's fields, is not decoded",
          "perf script"}},
        {PERF_SAMPLE_AUX,
         {"not-decoded", "the processor trace within its samples is not decoded",
          "perf script --itrace"}},
    };
    uint64_t fields = 0;
    vec_for_each (event, &header->events)
        fields |= event->attr.sample_type;
    for (size_t i = 0; i < ARRAY_LEN(unread); i++)
        if (fields & unread[i].field)
            writer_note(writer, &unread[i].note);
}

static void write_unchecked(const string_vec *paths, struct writer *writer) {
    if (!paths->len)
        return;
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_text(&text, "perf recorded no build ID to check the names against, for ");
    for (size_t i = 0; i < paths->len && i < LISTED_FILES; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "", path_base(paths->items[i]));
    if (paths->len > LISTED_FILES)
        buffer_printf(&text, " and %zu more", paths->len - LISTED_FILES);
    buffer_add_text(&text, "; they come from files that only seem to be the same");
    writer_note(writer,
                &(struct note){"no-build-id", buffer_string(&text), "perf record --buildid-mmap"});
}

void perf_notes_write(const uint64_t omitted[OMISSIONS], const struct perf_header *header,
                      const struct interner *unchecked_paths, struct writer *writer) {
    write_unchecked(&unchecked_paths->strings, writer);
    for (size_t i = 0; i < OMISSIONS; i++) {
        if (!omitted[i])
            continue;
        const char *after = omissions[i].after;
        AUTO_FREE char *text =
            string_format("%s%s%s", omissions[i].before, after ? text_count(omitted[i]).text : "",
                          after ? after : "");
        writer_note(writer, &(struct note){omissions[i].code, text, omissions[i].hint});
    }
    write_unread_fields(header, writer);
}
