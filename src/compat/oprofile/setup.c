#include "compat/oprofile/setup.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "cli/frame/output_file.h"
#include "compat/oprofile/lists.h"

#include <errno.h>
#include <inttypes.h>

enum {
    SETUP_SIZE_LIMIT = 1 << 20
};

#define AT(field) offsetof(struct setup, field)

static const struct key {
    const char *name;
    size_t offset;
    bool is_text;
} keys[] = {
    {"separate", AT(separate)},
    {"callgraph", AT(callgraph)},
    {"mhz", AT(mhz)},
    {"kernel", AT(kernel), true},
    {"images", AT(images), true},
    {"session-dir", AT(session_dir), true},
};

static struct error *take(struct setup *setup, const char *name, const char *value) {
    if (strcmp(name, "event") == 0)
        return event_specs_parse(value, WITH_COUNT, &setup->events);
    uint64_t *number =
        strcmp(name, "mask") == 0 && setup->events.len ? &vec_last(&setup->events)->mask : NULL;
    for (const struct key *key = keys; key < keys + ARRAY_LEN(keys); key++) {
        void *field = (char *)setup + key->offset;
        if (strcmp(name, key->name) == 0 && key->is_text)
            *(const char **)field = value;
        else if (strcmp(name, key->name) == 0)
            number = field;
    }
    return number && !number_parse(value, number) ? error_new("%s is not a number", name) : NULL;
}

struct error *setup_parse(const char *text, struct setup *setup) {
    for (char *rest = arena_string(&setup->arena, text), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "=");
        struct error *err = line    ? take(setup, name, line)
                            : *name ? error_new("a line is not KEY=VALUE")
                                    : NULL;
        if (err)
            return err;
    }
    return NULL;
}

struct error *setup_read(const char *path, struct setup *setup) {
    AUTO_CLOSE int fd = file_open_as(path, 0);
    AUTO(buffer_free) struct buffer text = {0};
    if (fd < 0 || !file_read_fd(fd, SETUP_SIZE_LIMIT, &text))
        return error_errno(errno, "cannot read %s", path);
    struct error *err = setup_parse(buffer_string(&text), setup);
    return err ? error_wrap(err, "%s is damaged", path) : NULL;
}

struct error *setup_write(const char *path, const struct setup *setup) {
    AUTO(buffer_free) struct buffer text = {0};
    vec_for_each (event, &setup->events) {
        buffer_add_text(&text, "event=");
        event_spec_write(event, &text);
        buffer_printf(&text, "\nmask=%" PRIu64 "\n", event->mask);
    }
    for (const struct key *key = keys; key < keys + ARRAY_LEN(keys); key++) {
        const void *field = (const char *)setup + key->offset;
        const char *value = key->is_text ? *(const char *const *)field : NULL;
        if (value && strchr(value, '\n'))
            return error_hint(error_new("the path '%s' holds a line break", value), "another name");
        if (value)
            buffer_printf(&text, "%s=%s\n", key->name, value);
        else if (!key->is_text)
            buffer_printf(&text, "%s=%" PRIu64 "\n", key->name, *(const uint64_t *)field);
    }
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = output_file_open_public(&file, path);
    if (err)
        return err;
    fputs(buffer_string(&text), file.stream);
    return output_file_finish(&file);
}

const char *setup_vmlinux(const struct setup *setup) {
    bool is_file = setup->kernel && strcmp(setup->kernel, KALLSYMS_IMAGE) != 0 &&
                   strcmp(setup->kernel, NO_VMLINUX_IMAGE) != 0;
    return is_file ? setup->kernel : NULL;
}

void setup_free(struct setup *setup) {
    vec_free(&setup->events);
    arena_free(&setup->arena);
}
