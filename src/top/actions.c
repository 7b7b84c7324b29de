#include "top/top.h"

void top_print_keys(const struct terminal *terminal) {
    static const char *const keys[][2] = {
        {"Up Down k j", "choose a row; also PgUp, PgDn, Home and End"},
        {"Enter Right", "the callers of a function; the functions of anything else"},
        {"Esc Left", "back"},
        {"/", "filter by name or module as you type"},
        {"s", "sort by self, total or name"},
        {"f m t p", "group by function, module, thread or process; Tab takes the next"},
        {"e", "the next event, if there are several"},
        {"Space", "pause the view; sampling goes on"},
        {"w", "warnings in full"},
        {"q Ctrl-C", "quit"},
        {"", ""},
        {"Self", "share of all samples in the function itself"},
        {"Total", "the same, with all that it calls"},
        {"CPU", "self time, estimated from samples; 100% is one busy CPU"},
        {"Part", "share of the callee's samples that came through this caller"},
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        terminal_printf(terminal, STYLE_COMMAND, "  %-13s", keys[i][0]);
        terminal_wrap(terminal, STYLE_PLAIN, 15, keys[i][1]);
        terminal_newline(terminal);
    }
}

/* The rows that a key moves by, or 0. */
static ptrdiff_t distance_of(const struct top *top, int key) {
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PAGE_UP:
        return -(ptrdiff_t)top->page;
    case KEY_PAGE_DOWN:
        return (ptrdiff_t)top->page;
    case KEY_HOME:
    case 'g':
        return -(INT32_MAX / 2);
    case KEY_END:
    case 'G':
        return INT32_MAX / 2;
    default:
        return 0;
    }
}

static void type(struct top *top, int key) {
    struct browse_level *level = browse_level(&top->browse);
    size_t length = strlen(level->search);
    if (key == KEY_ENTER || key == KEY_ESCAPE)
        top->mode = TOP_LIST;
    if (key == KEY_ENTER)
        return;
    if (key == KEY_ESCAPE || key == KEY_CONTROL('u'))
        length = 0;
    else if (key == KEY_BACKSPACE)
        while (length && (level->search[--length] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key < KEY_UP && length + 1 < SEARCH_SIZE)
        level->search[length++] = (char)key;
    level->search[length] = '\0';
    level->chosen = level->cursor = 0;
}

static void group(struct browse *browse, int key) {
    static const char letters[] = "fmtp";
    static const enum group_by choices[] = {BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS};
    for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
        if (key == letters[i] || (key == KEY_TAB && browse->by == choices[i])) {
            browse_group(browse, choices[(i + (key == KEY_TAB)) % ARRAY_LEN(choices)]);
            return;
        }
    }
}

static void command(struct top *top, int key) {
    struct browse *browse = &top->browse;
    struct browse_level *level = browse_level(browse);
    switch (key) {
    case KEY_ENTER:
    case KEY_RIGHT:
        browse_open(browse);
        break;
    case KEY_ESCAPE:
    case KEY_LEFT:
    case KEY_BACKSPACE:
        if (*level->search)
            *level->search = '\0';
        else
            browse_back(browse);
        break;
    case '/':
        top->mode = TOP_TYPING;
        break;
    case 's':
        browse->order = (browse->order + 1) % ORDER_COUNT;
        level->chosen = level->cursor = 0;
        break;
    case 'e':
        browse->event++;
        break;
    case ' ':
        top->is_paused = !top->is_paused;
        break;
    case '?':
    case 'h':
    case 'w':
        top->mode = key == 'w' ? TOP_WARNINGS : TOP_HELP;
        top->text_offset = 0;
        break;
    case 'q':
        top->wants_to_quit = true;
        break;
    default:
        group(browse, key);
    }
}

bool top_press(struct top *top, int key) {
    ptrdiff_t distance = top->mode == TOP_TYPING && key < KEY_UP ? 0 : distance_of(top, key);
    if (top->mode == TOP_HELP || top->mode == TOP_WARNINGS) {
        ptrdiff_t offset = (ptrdiff_t)top->text_offset + distance;
        top->text_offset = offset > 0 ? (size_t)offset : 0;
        top->mode = distance ? top->mode : TOP_LIST;
        return false;
    }
    if (distance)
        browse_move(&top->browse, distance);
    else if (top->mode == TOP_TYPING)
        type(top, key);
    else
        command(top, key);
    return !distance;
}
