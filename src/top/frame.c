#include "output/text/shorten.h"
#include "output/views/run_facts.h"
#include "top/top.h"

enum {
    LEAST_LINES_FOR_ALL = 10,
    LEAST_LINES_FOR_FOOT = 4,
    WARNING_LINES = 3,
    STEP_COLUMNS = 28,
};

/* Text that a terminal writes into memory. It must not move. */
struct page {
    struct terminal terminal;
    char *text;
    size_t size;
};

static void page_open(struct page *page, size_t width) {
    *page = (struct page){terminal_of(stdout)};
    page->terminal.stream = open_memstream(&page->text, &page->size);
    page->terminal.width = width;
}

static void page_close(struct page *page) {
    if (page->terminal.stream)
        fclose(page->terminal.stream);
    free(page->text);
}

static size_t page_lines(struct page *page) {
    fflush(page->terminal.stream);
    size_t lines = 0;
    for (size_t i = 0; i < page->size; i++)
        lines += page->text[i] == '\n';
    return lines;
}

static void fill_to(struct page *page, size_t lines) {
    for (size_t i = page_lines(page); i < lines; i++)
        terminal_newline(&page->terminal);
}

static void put_state(const struct top *top, const struct terminal *terminal) {
    if (top->is_paused)
        terminal_put(terminal, STYLE_WARM, "PAUSED   ");
    else if (top->is_behind)
        terminal_printf(terminal, STYLE_WARM, "finding names%s   ", terminal_dots(terminal));
}

static void print_title(const struct top *top, const struct terminal *terminal) {
    const struct profile *profile = top->browse.profile;
    const struct run_info *run = &profile->inputs.items[0].recording->run;
    terminal_put(terminal, STYLE_BOLD, "scorch top   ");
    if (run->target_kind == TARGET_SYSTEM)
        terminal_put(terminal, STYLE_PLAIN, "the whole system");
    else
        terminal_printf(terminal, STYLE_PLAIN, "%s %s",
                        run->target_kind == TARGET_CGROUP ? "cgroup" : "process", run->target);
    terminal_line(terminal, STYLE_DIM, "   %s, %u CPU%s", run->host, (unsigned)run->cpus,
                  run->cpus == 1 ? "" : "s");
}

/* Of a long way, the first steps give way. */
static void print_way(const struct browse *browse, const struct terminal *terminal) {
    size_t last = browse->levels.len - 1, functions = browse_function_level(browse);
    size_t room = terminal->width / (STEP_COLUMNS / 2 + 3) + 1;
    size_t first = last > room ? last - room + 1 : 1;
    for (size_t i = first; i <= last; i++) {
        if (i == first && i > 1)
            terminal_put(terminal, STYLE_DIM, terminal_dots(terminal));
        const char *lead = i <= functions       ? "Functions of "
                           : i == functions + 1 ? (i == 1 ? "Callers of " : ": callers of ")
                           : terminal->unicode  ? " ← "
                                                : " <- ";
        terminal_put(terminal, STYLE_PLAIN, i == 1 && functions && last > 1 ? "In " : lead);
        AUTO(buffer_free) struct buffer name = {0};
        size_t columns = terminal->width * 3 / 4 / (last - first + 1);
        shorten_name(terminal, browse->levels.items[i].name, columns > 8 ? columns - 4 : 4, &name);
        terminal_put(terminal, STYLE_COMMAND, buffer_string(&name));
    }
    terminal_newline(terminal);
}

static void print_warnings(const caveat_vec *caveats, const struct terminal *terminal,
                           size_t lines) {
    for (size_t i = 0; i < lines; i++) {
        AUTO(buffer_free) struct buffer text = {0};
        if (i + 1 == lines && caveats->len > lines)
            buffer_printf(&text, "(and %zu more) ", caveats->len - lines);
        text_add_printable(&text, caveats->items[i].text);
        terminal_line(terminal, STYLE_WARM, "! %s", buffer_string(&text));
    }
}

/* As many as fit; the first matter most. */
static void put_hints(const struct top *top, const struct terminal *terminal, size_t room) {
    static const char *const orders[] = {"sort: self", "sort: total", "sort: name"};
    const struct browse *browse = &top->browse;
    bool of_functions = browse_grouping(browse) == &groupings[BY_FUNCTION];
    const char *const hints[][2] = {
        {"?", "help"},
        {"q", "quit"},
        {"w", browse->caveats.len ? "warnings" : NULL},
        {"Enter", of_functions ? "callers" : "functions"},
        {"Esc", browse->levels.len > 1 || *browse_level(browse)->search ? "back" : NULL},
        {"/", "filter"},
        {"s", browse_shows_callers(browse) ? NULL : orders[browse->order]},
        {"Tab", "group"},
        {"e", browse->profile->events.len > 1 ? "event" : NULL},
        {"Space", top->is_paused ? "resume" : "pause"},
    };
    for (size_t i = 0, used = 0; i < ARRAY_LEN(hints); i++) {
        if (!hints[i][1])
            continue;
        used += strlen(hints[i][0]) + strlen(hints[i][1]) + 3;
        if (used > room + 2)
            return;
        terminal_put(terminal, STYLE_COMMAND, hints[i][0]);
        terminal_printf(terminal, STYLE_DIM, " %s  ", hints[i][1]);
    }
}

static void put_foot(const struct top *top, const struct terminal *terminal) {
    const struct browse *browse = &top->browse;
    const struct browse_level *level = browse_level(browse);
    bool is_typing = top->mode == TOP_TYPING;
    AUTO(buffer_free) struct buffer lead = {0};
    if (is_typing || *level->search)
        buffer_printf(&lead, "Filter: %s%s  ", level->search, is_typing ? "_" : "");
    buffer_printf(&lead, "%zu/%zu  ", level->cursor + (browse->rows.len > 0), browse->rows.len);
    terminal_put(terminal, STYLE_BOLD, buffer_string(&lead));
    size_t used = terminal_columns(buffer_string(&lead));
    if (is_typing)
        terminal_put(terminal, STYLE_DIM, "Enter keeps it, Esc clears it");
    else if (used < terminal->width)
        put_hints(top, terminal, terminal->width - used);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static void scroll_to_cursor(struct browse *browse, size_t page) {
    struct browse_level *level = browse_level(browse);
    size_t last_start = browse->rows.len > page ? browse->rows.len - page : 0;
    level->first_shown = smaller(smaller(level->first_shown, level->cursor), last_start);
    if (level->cursor >= level->first_shown + page)
        level->first_shown = level->cursor + 1 - page;
}

/* Returns the line of the cursor. */
static size_t draw_list(struct top *top, struct page *page, size_t lines) {
    struct browse *browse = &top->browse;
    const struct terminal *terminal = &page->terminal;
    bool is_tall = lines >= LEAST_LINES_FOR_ALL, has_foot = lines >= LEAST_LINES_FOR_FOOT;
    if (is_tall)
        print_title(top, terminal);
    put_state(top, terminal);
    top_print_heading(browse, terminal);
    if (is_tall || (browse->levels.len > 1 && lines > LEAST_LINES_FOR_FOOT + 1))
        print_way(browse, terminal);
    size_t warnings =
        smaller(browse->caveats.len, is_tall ? WARNING_LINES : lines > LEAST_LINES_FOR_FOOT);
    size_t above = page_lines(page) + 1, below = warnings + has_foot;
    top->page = lines > above + below ? lines - above - below : 1;
    scroll_to_cursor(browse, top->page);
    const struct browse_level *level = browse_level(browse);
    top_print_rows(browse, terminal, level->first_shown, top->page);
    fill_to(page, lines - below);
    print_warnings(&browse->caveats, terminal, warnings);
    if (has_foot)
        put_foot(top, terminal);
    return browse->rows.len ? above + level->cursor - level->first_shown : SCREEN_NO_LINE;
}

static void draw_text(struct top *top, struct page *page, size_t lines) {
    AUTO(page_close) struct page all;
    page_open(&all, page->terminal.width > 40 ? page->terminal.width : 40);
    if (!all.terminal.stream)
        return;
    if (top->mode == TOP_HELP)
        top_print_keys(&all.terminal);
    else if (top->browse.caveats.len)
        print_caveats(&all.terminal, &top->browse.caveats);
    else
        fputs("No warnings.\n", all.terminal.stream);
    size_t length = page_lines(&all);
    top->page = lines > 1 ? lines - 1 : 1;
    top->text_offset = smaller(top->text_offset, length > top->page ? length - top->page : 0);
    const char *line = all.text;
    for (size_t i = 0; i < smaller(length, top->text_offset + top->page); i++) {
        size_t size = strcspn(line, "\n") + 1;
        if (i >= top->text_offset)
            fwrite(line, 1, size, page->terminal.stream);
        line += size;
    }
    fill_to(page, top->page);
    terminal_put(&page->terminal, STYLE_DIM,
                 length > top->page ? "Up and Down scroll, other keys return" : "Any key returns");
}

void top_draw(struct top *top, struct screen *screen) {
    AUTO(page_close) struct page page;
    page_open(&page, screen->columns);
    if (!page.terminal.stream)
        return;
    size_t highlighted = SCREEN_NO_LINE;
    if (top->mode == TOP_HELP || top->mode == TOP_WARNINGS) {
        draw_text(top, &page, screen->lines);
    } else if (top->browse.profile) {
        highlighted = draw_list(top, &page, screen->lines);
    } else {
        terminal_put(&page.terminal, STYLE_BOLD, "scorch top   ");
        put_state(top, &page.terminal);
        terminal_put(&page.terminal, STYLE_DIM, "sampling; q quits");
    }
    fflush(page.terminal.stream);
    screen_show(screen, page.text, highlighted);
}
