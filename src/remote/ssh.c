#include "remote/ssh.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/target/launch.h"
#include "link/stream.h"
#include "track/process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TERMINAL_GRACE SECOND
#define VERSION_PATIENCE (5 * SECOND)

enum {
    SAID_LIMIT = 16 << 10,
    HELPER_LIMIT = 64,
    CANNOT_RUN_SSH = 254, /* ssh's own failures are 255 */
    /* At a password prompt, this makes ssh put the terminal's echo back before it ends. */
    STOP_SIGNAL = SIGALRM,
};

struct error *ssh_check_host(const char *host) {
    bool is_plain = *host != '-' && !strstr(host, "@-") && !strpbrk(host, "'\"`$;&|<>(){}*?!#~");
    for (const char *at = host; *at; at++)
        is_plain &= (unsigned char)*at > ' ' && *at != 0x7f;
    if (is_plain)
        return NULL;
    return error_hint(error_new("'%s' is not a host name", host),
                      "--ssh USER@HOST, with ssh's own options apart: --ssh-option Port=2222");
}

/* These came with OpenSSH 8.7. IgnoreUnknown is no way to give them to an older one, since it would
 * take the place of the user's own IgnoreUnknown. */
static void add_new_overrides(string_vec *words) {
    const char *overrides[] = {"SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no"};
    for (size_t i = 0; i < ARRAY_LEN(overrides); i++) {
        vec_push(words, "-o");
        vec_push(words, overrides[i]);
    }
}

static string_vec command_for(const struct ssh_target *target, bool is_new) {
    string_vec words = {0};
    vec_push(&words, "ssh");
    vec_for_each (option, &target->options) {
        vec_push(&words, "-o");
        vec_push(&words, *option);
    }
    /* Settings that are meant for the user's logins. The first value wins, so these come last. A
     * master would take the sessions that share it along when it is stopped. */
    const char *overrides[] = {"RemoteCommand=none", "ClearAllForwardings=yes", "ControlMaster=no"};
    for (size_t i = 0; i < ARRAY_LEN(overrides); i++) {
        vec_push(&words, "-o");
        vec_push(&words, overrides[i]);
    }
    if (is_new)
        add_new_overrides(&words);
    /* Every login shell reads "exec sh" alike; all else travels on standard input. */
    const char *rest[] = {"-T", "--", target->host, "exec sh", NULL};
    for (size_t i = 0; i < ARRAY_LEN(rest); i++)
        vec_push(&words, rest[i]);
    return words;
}

/* It shares the terminal, to ask for a password there, but Ctrl-C is for the remote command.
 * Ignoring a signal is not enough: on a shared connection, ssh installs handlers regardless. */
static _Noreturn void run_ssh(int pipes[3][2], const string_vec *words, const sigset_t *mask) {
    const int passed_on[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t blocked = *mask;
    for (size_t i = 0; i < ARRAY_LEN(passed_on); i++) {
        signal(passed_on[i], SIG_IGN);
        sigaddset(&blocked, passed_on[i]);
    }
    signal(STOP_SIGNAL, SIG_DFL);
    sigdelset(&blocked, STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(pipes[fd][fd != STDIN_FILENO], fd);
    execvp(words->items[0], (char *const *)words->items);
    dprintf(STDERR_FILENO, "%s\n", strerror(errno));
    _exit(CANNOT_RUN_SSH);
}

static struct error *start(struct ssh *ssh, const string_vec *words, const sigset_t *mask) {
    int pipes[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    bool has_pipes = true;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        has_pipes = has_pipes && pipe2(pipes[fd], O_CLOEXEC) == 0;
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = has_pipes ? fork() : -1;
    if (pid == 0)
        run_ssh(pipes, words, mask);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        file_close(&pipes[fd][fd != STDIN_FILENO]);
    *ssh = (struct ssh){pid > 0 ? pid : 0, pipes[0][1], pipes[1][0], pipes[2][0]};
    if (pid < 0)
        return error_hint(error_errno(errno, "cannot start ssh"), "raise `ulimit -n` or `-u`");
    fcntl(ssh->to_shell, F_SETFL, O_NONBLOCK);
    fcntl(ssh->errors, F_SETFL, O_NONBLOCK);
    return NULL;
}

void ssh_listen(struct ssh *ssh) {
    char text[64 << 10];
    ssize_t count = read(ssh->errors, text, sizeof text);
    if (count == 0)
        file_close(&ssh->errors);
    for (ssize_t i = 0; i < count; i++)
        if (text[i] && text[i] != '\r')
            buffer_add_byte(&ssh->said, (uint8_t)text[i]);
    if (ssh->said.len > SAID_LIMIT)
        buffer_drop_front(&ssh->said, ssh->said.len - SAID_LIMIT);
}

static bool ends_within(struct ssh *ssh, uint64_t time_ns) {
    struct launch process = {.pid = ssh->pid};
    for (uint64_t end = clock_now() + time_ns; !launch_reap(&process); poll(NULL, 0, 2)) {
        if (clock_now() >= end)
            return false;
        ssh_listen(ssh);
    }
    ssh->pid = 0;
    ssh->exit_status = launch_exit_status(&process);
    ssh_listen(ssh);
    return true;
}

/* With -V it checks the options before that, and neither reads a configuration nor connects. */
static bool takes_new_overrides(const sigset_t *mask) {
    AUTO_VEC string_vec words = {0};
    vec_push(&words, "ssh");
    add_new_overrides(&words);
    vec_push(&words, "-V");
    vec_push(&words, NULL);
    AUTO(ssh_close) struct ssh probe;
    error_free(start(&probe, &words, mask));
    return probe.pid && ends_within(&probe, VERSION_PATIENCE) && probe.exit_status == 0;
}

struct error *ssh_start(struct ssh *ssh, const struct ssh_target *target, const sigset_t *mask) {
    AUTO_VEC string_vec words = command_for(target, takes_new_overrides(mask));
    return start(ssh, &words, mask);
}

struct helper {
    uint32_t pid;
    uint64_t started_ns;
};

typedef VEC(struct helper) helper_vec;

static void add_children(uint32_t parent, const u32_vec *pids, helper_vec *helpers) {
    struct proc_status status;
    vec_for_each (pid, pids)
        if (proc_read_status(*pid, &status) && status.parent_pid == parent)
            vec_push(helpers, (struct helper){*pid, status.started_ns});
}

/* What ssh has started, such as an ssh for each jump host. Any of them may be at a prompt. */
static helper_vec helpers_of(pid_t ssh) {
    AUTO_VEC u32_vec pids = {0};
    proc_list_processes(&pids);
    helper_vec helpers = {0};
    add_children((uint32_t)ssh, &pids, &helpers);
    for (size_t i = 0; i < helpers.len && i < HELPER_LIMIT; i++)
        add_children(helpers.items[i].pid, &pids, &helpers);
    return helpers;
}

/* False once all have ended. */
static bool signal_all(struct ssh *ssh, const helper_vec *helpers) {
    bool is_any_left = ssh->pid && !ends_within(ssh, 0);
    if (is_any_left)
        kill(ssh->pid, STOP_SIGNAL);
    struct proc_status status;
    vec_for_each (helper, helpers)
        if (proc_read_status(helper->pid, &status) && status.started_ns == helper->started_ns &&
            !status.has_ended)
            is_any_left |= kill((pid_t)helper->pid, STOP_SIGNAL) == 0;
    return is_any_left;
}

void ssh_stop(struct ssh *ssh, uint64_t grace_ns) {
    file_close(&ssh->to_shell);
    if (!ssh->pid || ends_within(ssh, grace_ns))
        return;
    AUTO_VEC helper_vec helpers = helpers_of(ssh->pid);
    /* Again and again: a prompt misses a signal that comes just before it begins to read. */
    for (uint64_t end = clock_now() + TERMINAL_GRACE;
         signal_all(ssh, &helpers) && clock_now() < end;)
        poll(NULL, 0, 5);
    if (!ssh->pid)
        return;
    kill(ssh->pid, SIGKILL);
    waitpid(ssh->pid, NULL, 0);
    ssh->pid = 0;
}

void ssh_close(struct ssh *ssh) {
    ssh_stop(ssh, 0);
    file_close(&ssh->from_shell);
    file_close(&ssh->errors);
    buffer_free(&ssh->said);
}

char *ssh_said(struct ssh *ssh, const char *text) {
    AUTO_FREE char *all = string_copy(buffer_string(&ssh->said));
    const char *last = NULL;
    for (char *rest = all, *line; (line = strsep(&rest, "\n"));)
        last = *line && strstr(line, text) ? line : last;
    return last ? string_format("%.300s", last + strspn(last, " ")) : NULL;
}

/* OpenSSH does not translate its messages. The first that was said decides. */
static const struct {
    const char *sign, *problem, *advice;
} failures[] = {
    {"command-line", "ssh refuses an option for",
     "--ssh-option NAME=VALUE, as in `man ssh_config`"},
    {"has changed and you have requested", "the host key has changed for",
     "find out why; if the target was reinstalled, remove the old key with `ssh-keygen -R`"},
    {"Host key verification failed", "ssh does not trust the host key of",
     "log in once with plain ssh, to check the key and accept it"},
    {"Permission denied (", "the login was refused by",
     "check the user in --ssh USER@HOST, or install your key with ssh-copy-id"},
    {"Too many authentication failures", "the login was refused by",
     "--ssh-option IdentitiesOnly=yes --ssh-option IdentityFile=KEY"},
    {"Could not resolve hostname", "cannot reach", "check the name, or give an address"},
    {"connect to host", "cannot reach",
     "check that it is up and runs an ssh server; for another port: --ssh-option Port=N"},
    {"open failed", "cannot reach", "check that the jump host can reach it"},
    {"timed out", "cannot reach", "check that it is up and runs an ssh server"},
    {"Unable to negotiate", "ssh has no algorithm in common with",
     "allow one that it offers, as with --ssh-option HostKeyAlgorithms=+ssh-rsa"},
};

struct error *ssh_explain_failure(struct ssh *ssh, const char *host) {
    AUTO_FREE char *last = ssh_said(ssh, "");
    const char *words = last ? last : "it ended without a word";
    if (ssh->exit_status == CANNOT_RUN_SSH)
        return error_hint(error_new("cannot run ssh: %s", words), "install OpenSSH's client");
    if (ssh->exit_status != 255)
        return error_hint(error_new("the login to %s gave no shell: %s", host, words),
                          "use an account that may run commands: ssh %s sh -c true", host);
    for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
        AUTO_FREE char *line = ssh_said(ssh, failures[i].sign);
        if (line)
            return error_hint(error_new("%s %s: %s", failures[i].problem, host, line), "%s",
                              failures[i].advice);
    }
    return error_hint(error_new("ssh to %s failed: %s", host, words), "ssh -v %s true", host);
}
