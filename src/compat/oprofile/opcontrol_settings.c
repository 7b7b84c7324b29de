#include "compat/oprofile/opcontrol_settings.h"

#include "cli/options/record.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/printing.h"
#include "compat/oprofile/session_dir.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define SETTINGS_FILE SYSTEM_SESSION_DIR "/opcontrol.setup"
#define AT(field) offsetof(struct changes, field)
#define SIZED_ITSELF "no effect: Scorch sizes its buffers itself"
#define NO_XEN "Xen's domains cannot be profiled from outside; run Scorch within the domain"

/* The first four are in the order of enum separation. */
static const char *const separations[] = {"library", "kernel", "thread", "cpu",
                                          "all",     "none",   "lib",    NULL};

enum {
    SEPARATE_EACH = SEPARATE_LIBRARY | SEPARATE_KERNEL | SEPARATE_THREAD | SEPARATE_CPU,
    WORD_ALL = 1 << 4,
    WORD_LIB = 1 << 6,
};

const struct command_option change_options[] = {
    {'e', "event", "EVENT", "name:count[:unitmask[:kernel[:user]]], or default; may be repeated",
     option_texts, AT(events)},
    {'p', "separate", "KINDS", "what to report apart", option_choices, AT(separate),
     .choices = separations},
    {'c', "callgraph", "DEPTH", "record call stacks, or with 0 do not", option_number,
     AT(callgraph), 0, INT32_MAX},
    {'i', "image", "PATHS", "report only these binaries, or all", option_texts, AT(images)},
    {0, "vmlinux", "FILE", "the kernel's image, for its lines and code", option_text, AT(vmlinux)},
    {0, "no-vmlinux", NULL, "there is no such file", option_flag, AT(no_vmlinux)},
    {0, "session-dir", "DIR", "where to write (default " SYSTEM_SESSION_DIR ")", option_text,
     AT(session_dir)},
    {0, "kernel-range", "START,END", "no effect: the kernel marks its own samples",
     option_obsolete},
    {0, "buffer-size", "N", SIZED_ITSELF, option_obsolete},
    {0, "buffer-watershed", "N", SIZED_ITSELF, option_obsolete},
    {0, "cpu-buffer-size", "N", SIZED_ITSELF, option_obsolete},
    {0, "s390hwsampbufsize", "N", SIZED_ITSELF, option_obsolete},
    {0, "xen", "FILE", "not supported: " NO_XEN, option_refused},
    {0, "active-domains", "LIST", "not supported: " NO_XEN, option_refused},
    VERBOSE_OPTION("LEVELS"),
    {0},
};

static bool was_given(const struct invocation *call, const char *name) {
    vec_for_each (given, &call->given)
        if (given->table == change_options && given->option->set != option_obsolete &&
            (!name || strcmp(given->option->name, name) == 0))
            return true;
    return false;
}

static const char *keep_absolute(struct setup *setup, const char *path) {
    AUTO_FREE char *absolute = path_absolute(path);
    return arena_string(&setup->arena, absolute);
}

static struct error *change_events(const string_vec *lists, struct setup *setup) {
    setup->events.len = 0;
    vec_for_each (list, lists) {
        struct error *err = NULL;
        if (strcmp(*list, "default") != 0)
            err = event_specs_parse(*list, WITH_COUNT, &setup->events);
        else if (lists->len > 1)
            vec_push(&setup->events, event_spec_default(cpu_family_here(), setup->callgraph));
        if (err)
            return err;
    }
    AUTO(record_plan_free)
    struct plan plan = {.target = TARGET_SYSTEM, .leaves_only = !setup->callgraph};
    return setup->events.len ? event_specs_plan_sampling(&setup->events, &plan) : NULL;
}

static void change_images(const string_vec *lists, struct setup *setup) {
    AUTO_VEC string_vec images = {0};
    lists_split(lists, &setup->arena, &images);
    AUTO(buffer_free) struct buffer joined = {0};
    vec_for_each (image, &images) {
        buffer_add_text(&joined, joined.len ? "," : "");
        for (const char *at = strchr(*image, '/') ? keep_absolute(setup, *image) : *image; *at;
             at++)
            buffer_printf(&joined, "%s%c", *at == ',' ? "\\" : "", *at);
    }
    setup->images =
        list_has(&images, "all") ? NULL : arena_string(&setup->arena, buffer_string(&joined));
}

static struct error *change(struct invocation *call, const struct changes *changes,
                            struct setup *setup) {
    if (changes->vmlinux && changes->no_vmlinux)
        return usage_error("--vmlinux and --no-vmlinux exclude each other");
    if (changes->vmlinux || changes->no_vmlinux)
        setup->kernel =
            changes->vmlinux ? keep_absolute(setup, changes->vmlinux) : NO_VMLINUX_IMAGE;
    if (changes->vmlinux && access(changes->vmlinux, R_OK) != 0)
        tool_note(
            call,
            "cannot read %s: %s; the kernel's functions will have names, but no lines or code",
            changes->vmlinux, strerror(errno));
    if (changes->session_dir)
        setup->session_dir = keep_absolute(setup, changes->session_dir);
    if (changes->separate)
        setup->separate =
            changes->separate & WORD_ALL ? SEPARATE_EACH : changes->separate & SEPARATE_EACH;
    if (changes->separate & (WORD_LIB | SEPARATE_KERNEL))
        setup->separate |= SEPARATE_LIBRARY;
    if (was_given(call, "callgraph"))
        setup->callgraph = changes->callgraph;
    if (changes->images.len)
        change_images(&changes->images, setup);
    return changes->events.len ? change_events(&changes->events, setup) : NULL;
}

struct error *lasting_setup_update(struct invocation *call, const struct changes *changes,
                                   struct setup *setup, bool *has_changed) {
    struct error *err = access(SETTINGS_FILE, F_OK) == 0 ? setup_read(SETTINGS_FILE, setup) : NULL;
    if (err)
        return error_hint(err, "remove it, and give the settings again");
    *has_changed = was_given(call, NULL);
    if (!*has_changed)
        return NULL;
    err = change(call, changes, setup);
    err = err ? err : folder_make(SYSTEM_SESSION_DIR);
    return err ? err : setup_write(SETTINGS_FILE, setup);
}

static void print_setting(const char *title, const char *value) {
    print_line_safely(stdout, "%s: %s", title, value);
}

void lasting_setup_print(const struct setup *setup) {
    print_setting("Session-dir", setup->session_dir ? setup->session_dir : SYSTEM_SESSION_DIR);
    for (size_t i = 0; i < setup->events.len; i++) {
        AUTO(buffer_free) struct buffer text = {0};
        event_spec_write(&setup->events.items[i], &text);
        printf("Event %zu: %s\n", i, buffer_string(&text));
    }
    fputs("Separate options:", stdout);
    for (unsigned i = 0; 1U << i & SEPARATE_EACH; i++)
        if (setup->separate & 1U << i)
            printf(" %s", separations[i]);
    puts(setup->separate ? "" : " none");
    print_setting("vmlinux file", setup_vmlinux(setup) ? setup->kernel : "none");
    print_setting("Image filter", setup->images ? setup->images : "none");
    printf("Call-graph depth: %" PRIu64 "\n", setup->callgraph);
}

char *lasting_setup_session(const struct setup *setup, const char *name) {
    AUTO_FREE char *path = string_format(
        "%s/samples/%s", setup->session_dir ? setup->session_dir : SYSTEM_SESSION_DIR, name);
    return path_absolute(path);
}
