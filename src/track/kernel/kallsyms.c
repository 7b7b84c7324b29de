#include "track/kernel/kallsyms.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

/* kallsyms gives no sizes: a function runs up to the next symbol, within these limits. */
enum {
    FUNCTION_SIZE_LIMIT = 1 << 18,
    LAST_FUNCTION_SIZE = 4096, /* the last of its owner */
    LINE_LIMIT = 1024,
    TEXT_LIMIT = 256 << 20,
};

/* A line is "ADDRESS TYPE NAME", and for code outside the kernel's image "\t[OWNER]". */
static void add_line(struct kallsyms *table, char *line) {
    char *at;
    uint64_t address = strtoull(line, &at, 16);
    if (!address || strnlen(at, 4) < 4 || !strchr("tTwW", at[1]))
        return;
    char *name = at + 3;
    /* Padding before a function, and ARM's marks for code and data. */
    if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") || *name == '$')
        return;
    char *owner = name + strcspn(name, "\t");
    size_t name_length = (size_t)(owner - name);
    owner += strspn(owner, "\t[");
    vec_push(&table->entries, (struct kallsyms_entry){address, 0, (uint32_t)table->names.len});
    buffer_add(&table->names, name, name_length);
    buffer_add_byte(&table->names, 0);
    buffer_add(&table->names, owner, strcspn(owner, "]"));
    buffer_add_byte(&table->names, 0);
}

void kallsyms_add_text(struct kallsyms *table, struct span text) {
    struct buffer *line = &table->unfinished_line;
    for (struct cursor rest = cursor_of(text); rest.left;) {
        const uint8_t *end = memchr(rest.at, '\n', rest.left);
        struct span part = cursor_take(&rest, end ? (size_t)(end - rest.at) : rest.left);
        if (line->len + part.size <= LINE_LIMIT)
            buffer_add(line, part.data, part.size);
        if (!end)
            return;
        cursor_skip(&rest, 1);
        add_line(table, buffer_string(line));
        line->len = 0;
    }
}

struct kernel_symbol kallsyms_symbol(const struct kallsyms *table,
                                     const struct kallsyms_entry *entry) {
    struct cursor names = cursor_at(buffer_span(&table->names), entry->name);
    const char *name = cursor_string(&names);
    return (struct kernel_symbol){entry->address, entry->size, name, cursor_string(&names)};
}

static int by_address(const void *left, const void *right) {
    const struct kallsyms_entry *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

/* Among the names of one address, a marker such as __sched_text_start loses to a function, and
 * otherwise the one with the fewest underscores in front wins. */
static size_t obscurity(const char *name) {
    bool is_marker = *name == '_' && (text_ends_with(name, "_start") || strstr(name, "text"));
    return strspn(name, "_") + (is_marker ? 8 : 0);
}

static void sort_entries(struct kallsyms *table) {
    /* The kernel's own symbols come sorted, and are most of the table. */
    for (size_t i = 1; i < table->entries.len; i++) {
        if (table->entries.items[i - 1].address > table->entries.items[i].address) {
            vec_sort(&table->entries, by_address);
            return;
        }
    }
}

void kallsyms_finish(struct kallsyms *table) {
    sort_entries(table);
    size_t kept = 0;
    vec_for_each (entry, &table->entries) {
        struct kallsyms_entry *last = kept ? &table->entries.items[kept - 1] : NULL;
        struct kernel_symbol next = kallsyms_symbol(table, entry);
        entry->size = LAST_FUNCTION_SIZE;
        if (last && last->address == entry->address) {
            if (obscurity(next.name) < obscurity(kallsyms_symbol(table, last).name))
                *last = *entry;
            continue;
        }
        if (last) {
            uint64_t gap = entry->address - last->address;
            bool same_owner = strcmp(next.owner, kallsyms_symbol(table, last).owner) == 0;
            if (gap <= (same_owner ? FUNCTION_SIZE_LIMIT : LAST_FUNCTION_SIZE))
                last->size = (uint32_t)gap;
        }
        table->entries.items[kept++] = *entry;
    }
    table->entries.len = kept;
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_symbol *symbol) {
    size_t after = vec_upper_bound(&table->entries, address, address);
    if (!after)
        return false;
    *symbol = kallsyms_symbol(table, &table->entries.items[after - 1]);
    return address - symbol->address < symbol->size;
}

void kallsyms_free(struct kallsyms *table) {
    if (!table->cache.size) {
        vec_free(&table->entries);
        buffer_free(&table->names);
    }
    file_unmap(&table->cache);
    buffer_free(&table->unfinished_line);
    *table = (struct kallsyms){0};
}

bool kallsyms_are_visible(void) {
    /* Some kernels begin with per-CPU data, whose addresses start from zero. */
    char text[2048] = "";
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}

void kallsyms_load(struct kallsyms *table) {
    AUTO(buffer_free) struct buffer text = {0};
    if (!kallsyms_are_visible() || kallsyms_load_cache(table) ||
        !file_read("/proc/kallsyms", TEXT_LIMIT, &text))
        return;
    kallsyms_add_text(table, buffer_span(&text));
    kallsyms_finish(table);
    kallsyms_save_cache(table);
}
