#include "track/process/proc.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/secrets/values.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5), and the task flags that it shows. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    TASK_EXITING = 0x4,
    TASK_KERNEL_THREAD = 0x200000,
};

static bool parse_status(char *text, struct proc_status *status) {
    char *name = text ? strchr(text, '(') : NULL;
    char *rest = name ? strrchr(name, ')') : NULL;
    if (!rest || strlen(rest) < 4)
        return false;
    *rest = '\0';
    char state = rest[2];
    rest += 3;
    uint64_t fields[STAT_STARTED + 1];
    for (size_t i = STAT_PARENT; i < ARRAY_LEN(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);

    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    *status = (struct proc_status){
        .parent_pid = (uint32_t)fields[STAT_PARENT],
        .started_ns = fields[STAT_STARTED] * tick,
        .user_ns = (fields[STAT_USER] + fields[STAT_CHILDREN_USER]) * tick,
        .system_ns = (fields[STAT_SYSTEM] + fields[STAT_CHILDREN_SYSTEM]) * tick,
        .is_exiting = fields[STAT_FLAGS] & TASK_EXITING,
        .has_ended = (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1,
        .is_runnable = state == 'R',
        .is_kernel_thread = fields[STAT_FLAGS] & TASK_KERNEL_THREAD,
    };
    snprintf(status->name, sizeof status->name, "%s", name + 1);
    return true;
}

bool proc_read_status(uint32_t pid, struct proc_status *status) {
    AUTO_FREE char *text = file_read_text("/proc/%u/stat", pid);
    return parse_status(text, status);
}

bool proc_read_thread_status(uint32_t tid, struct proc_status *status) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/stat", tid, tid);
    return parse_status(text, status);
}

static bool status_field(uint32_t pid, const char *key, bool last, uint64_t *number) {
    AUTO_FREE char *text = file_read_text("/proc/%u/status", pid);
    AUTO_FREE char *label = string_format("\n%s:", key);
    char *line = text ? strstr(text, label) : NULL;
    if (!line)
        return false;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *value = last ? strrchr(line, '\t') : strchr(line, '\t');
    *number = value ? strtoull(value, NULL, 10) : 0;
    return value;
}

bool proc_status_number(uint32_t pid, const char *key, uint64_t *number) {
    return status_field(pid, key, true, number);
}

bool proc_owner(uint32_t pid, uint32_t *uid) {
    uint64_t number = 0;
    bool found = status_field(pid, "Uid", false, &number);
    *uid = (uint32_t)number;
    return found;
}

static void list_numbers(const char *path, u32_vec *numbers) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    uint64_t number;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_parse_number(entry->d_name, 1, INT32_MAX, &number))
            vec_push(numbers, (uint32_t)number);
    closedir(folder);
}

void proc_list_processes(u32_vec *pids) {
    list_numbers("/proc", pids);
}

void proc_list_threads(uint32_t pid, u32_vec *tids) {
    AUTO_FREE char *path = string_format("/proc/%u/task", pid);
    list_numbers(path, tids);
}

bool proc_thread_name(uint32_t pid, uint32_t tid, char name[THREAD_NAME_SIZE]) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/comm", pid, tid);
    if (text)
        snprintf(name, THREAD_NAME_SIZE, "%s", text);
    return text;
}

/* Masks the secrets of the process's environment within `words`, and returns their new size. */
static size_t mask_inherited_secrets(uint32_t pid, char *words, size_t size) {
    AUTO_FREE char *path = string_format("/proc/%u/environ", pid);
    AUTO(buffer_free) struct buffer environment = {0};
    file_read(path, 1 << 20, &environment);
    const char *variable = buffer_string(&environment), *end = variable + environment.len;
    for (; variable < end; variable += strlen(variable) + 1)
        size = secret_variable_mask(variable, words, size);
    return size;
}

char *proc_command_line(uint32_t pid) {
    AUTO_FREE char *path = string_format("/proc/%u/cmdline", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char words[16 << 10];
    ssize_t size = fd < 0 ? -1 : read(fd, words, sizeof words - 1);
    if (size < 0)
        return NULL;
    /* Half a word could be half a secret, which masking would not recognise. */
    bool is_cut = size == sizeof words - 1;
    while (is_cut && size && words[size - 1])
        size--;
    /* A program that sets its own title pads it. */
    while (size && !words[size - 1])
        size--;
    if (size)
        size = (ssize_t)mask_inherited_secrets(pid, words, (size_t)size);
    words[size] = '\0';
    struct buffer line = {0};
    /* Such a title is a line already, and must not become one word if it is to be masked. */
    if (size && strlen(words) == (size_t)size && strchr(words, ' '))
        buffer_add_text(&line, words);
    else
        for (const char *word = words; size && word <= words + size; word += strlen(word) + 1) {
            buffer_add_text(&line, word == words ? "" : " ");
            text_add_shell_word(&line, word);
        }
    buffer_add_text(&line, is_cut ? " ..." : "");
    return buffer_take_string(&line);
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, struct map_event *event) {
    char *at = line;
    event->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    event->size = strtoull(at + 1, &at, 16) - event->start;
    if (strnlen(at, 5) < 5)
        return false;
    event->is_data = at[3] != 'x';
    event->offset = strtoull(at + 5, &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    unsigned minor = (unsigned)strtoul(at + 1, &at, 16);
    event->device = makedev(major, minor);
    event->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    event->path = at;
    return true;
}

/* False if the thread shows no mappings at all. */
static bool scan_thread(uint32_t pid, uint32_t tid,
                        void (*take)(void *context, const struct map_event *), void *context) {
    AUTO_FREE char *path = string_format("/proc/%u/task/%u/maps", pid, tid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    AUTO_FREE char *line = NULL;
    bool any = false;
    for (size_t room = 0; getline(&line, &room, maps) > 0; any = true) {
        struct map_event event = {.pid = pid, .tid = tid};
        if (parse_mapping(line, &event))
            take(context, &event);
    }
    fclose(maps);
    return any;
}

void proc_scan_mappings(uint32_t pid, void (*take)(void *context, const struct map_event *),
                        void *context) {
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_for_each (tid, &tids)
        if (scan_thread(pid, *tid, take, context))
            return;
}
