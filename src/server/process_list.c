#include "server/process_list.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "track/process/proc.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define MARK "scorch-process "
#define END_MARK "scorch-processes-end"
#define EXIT_GRACE (3 * SECOND)

enum {
    COMMAND_LIMIT = 500,
    ANSWER_LIMIT = 16 << 20,
};

/* The options of `ps` differ between procps and BusyBox; /proc does not. */
static const char script[] = "echo; for p in /proc/[0-9]*; do\n"
                             "  [ \"$p\" != /proc/$$ ] && { [ -O \"$p\" ] || $all; } || continue\n"
                             "  printf '" MARK "%s ' \"${p#/proc/}\"\n"
                             "  tr '\\000\\n' '  ' <\"$p/cmdline\"; echo\n"
                             "done 2>/dev/null; echo " END_MARK "; exit\n";

/* Kernel threads and zombies have no command. */
static void add_process(uint64_t pid, const char *command, struct json *json) {
    size_t length = strnlen(command, COMMAND_LIMIT);
    bool is_cut = command[length] != '\0';
    while (length && command[length - 1] == ' ')
        length--;
    if (!length)
        return;
    AUTO_FREE char *shown = string_format("%.*s%s", (int)length, command, is_cut ? "…" : "");
    json_object(json, NULL);
    json_uint(json, "pid", pid);
    json_string(json, "command", shown);
    json_end_object(json);
}

static void add_local_process(uint32_t pid, struct json *json) {
    AUTO_FREE char *path = string_format("/proc/%u/cmdline", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char command[COMMAND_LIMIT + 2] = {0};
    ssize_t length = fd < 0 ? 0 : read(fd, command, sizeof command - 1);
    for (ssize_t i = 0; i < length; i++)
        if (!command[i] || command[i] == '\n')
            command[i] = ' ';
    add_process(pid, command, json);
}

static void list_here(struct json *json) {
    AUTO_VEC u32_vec pids = {0};
    proc_list_processes(&pids);
    json_array(json, "processes");
    vec_for_each (pid, &pids) {
        uint32_t owner;
        if (*pid != (uint32_t)getpid() && proc_owner(*pid, &owner) &&
            (owner == getuid() || geteuid() == 0))
            add_local_process(*pid, json);
    }
    json_end_array(json);
}

void process_list_from_answer(char *text, struct json *json) {
    json_array(json, "processes");
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!text_starts_with(line, MARK))
            continue;
        char *command = line + strlen(MARK);
        uint64_t pid;
        if (text_parse_number(strsep(&command, " "), 1, INT32_MAX, &pid) && command)
            add_process(pid, command, json);
    }
    json_end_array(json);
}

static void read_answer(struct ssh *ssh, struct buffer *answer) {
    while (answer->len < ANSWER_LIMIT) {
        struct pollfd polled[] = {{ssh->from_shell, POLLIN}, {ssh->errors, POLLIN}};
        poll(polled, ARRAY_LEN(polled), -1);
        ssh_listen(ssh);
        if (!polled[0].revents)
            continue;
        char bytes[4096];
        ssize_t count = read(ssh->from_shell, bytes, sizeof bytes);
        if (count <= 0)
            return;
        for (ssize_t i = 0; i < count; i++)
            buffer_add_byte(answer, bytes[i] ? (uint8_t)bytes[i] : ' ');
    }
}

static struct error *list_over_ssh(const struct ssh_target *target, struct json *json) {
    sigset_t none;
    sigemptyset(&none);
    AUTO(ssh_close) struct ssh ssh;
    struct error *err = ssh_start(&ssh, target, &none);
    if (err)
        return err;
    signal(SIGPIPE, SIG_IGN);
    dprintf(ssh.to_shell, "all=%s; [ -O /proc ] && all=true\n%s", target->sudo ? "true" : "false",
            script);
    file_close(&ssh.to_shell);
    AUTO(buffer_free) struct buffer answer = {0};
    read_answer(&ssh, &answer);
    ssh_stop(&ssh, EXIT_GRACE);
    if (!strstr(buffer_string(&answer), END_MARK))
        return ssh_explain_failure(&ssh, target->host);
    process_list_from_answer(buffer_string(&answer), json);
    return NULL;
}

struct error *process_list(const struct ssh_target *target, struct json *json) {
    if (target->host)
        return list_over_ssh(target, json);
    list_here(json);
    return NULL;
}
