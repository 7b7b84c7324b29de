#include "collect/target/launch.h"

#include "base/file.h"
#include "recording/secrets/command_line.h"
#include "track/process/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_RUN = 126,
    NOT_FOUND = 127,
};

enum order {
    ORDER_RUN,
    ORDER_HAND_OVER,
};

void reserve_standard_descriptors(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

/* Returns in the process that is to run the command. The other one lasts as long as Scorch. */
static void hand_over(int channel) {
    pid_t successor = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (successor == 0)
        return;
    if (successor > 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        prctl(PR_SET_NAME, "timer-holder", 0, 0, 0);
        mounts_leave_working_folder();
    }
    if (send(channel, &successor, sizeof successor, MSG_NOSIGNAL) != sizeof successor)
        _exit(NOT_FOUND);
    if (successor < 0)
        return;
    for (int fd = 0; fd <= channel; fd++)
        close(fd);
    sigset_t all;
    sigfillset(&all);
    for (;;)
        sigsuspend(&all);
}

static _Noreturn void run_child(int channel, char *const *command, bool output_to_stderr) {
    char order;
    ssize_t got;
    while ((got = read(channel, &order, 1)) == 1 && order == ORDER_HAND_OVER)
        hand_over(channel);
    if (got == 1) {
        if (output_to_stderr)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(command[0], command);
        int cause = errno;
        send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(NOT_FOUND);
}

struct error *launch_prepare(struct launch *launch, char *const *command, char *const *settings,
                             bool output_to_stderr) {
    *launch = (struct launch){command, .channel = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_hint(error_errno(errno, "cannot start %s", command[0]), "raise `ulimit -n`");
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        for (; settings && *settings; settings++)
            putenv(*settings);
        run_child(ends[1], command, output_to_stderr);
    }
    file_close(&ends[1]);
    if (pid < 0) {
        file_close(&ends[0]);
        return error_hint(error_errno(errno, "cannot start %s", command[0]), "raise `ulimit -u`");
    }
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit status would be thrown away */
    launch->pid = pid;
    launch->channel = ends[0];
    return NULL;
}

static struct error *missing_command(const char *name) {
    bool exists = access(name, F_OK) == 0;
    if (strchr(name, '/') && exists)
        return error_hint(
            error_new("its interpreter (the #! line or the dynamic loader) is missing"), "file %s",
            name);
    if (!strchr(name, '/') && exists)
        return error_hint(error_new("command not found"), "./%s", name);
    if (strchr(name, ' '))
        return error_hint(error_new("command not found"),
                          "give the command and its arguments as separate words, or use sh -c");
    return error_hint(error_new(strchr(name, '/') ? "no such file" : "command not found"),
                      "check its spelling, or give its full path");
}

static struct error *exec_failure(const char *name, int cause) {
    struct stat status;
    struct error *err;
    if (cause == ENOENT)
        err = missing_command(name);
    else if (cause == EACCES && stat(name, &status) == 0 && S_ISDIR(status.st_mode))
        err = error_hint(error_new("it is a folder"), "name the program within it");
    else if (cause == EACCES)
        err = error_hint(error_new("permission denied"), "chmod +x %s", name);
    else
        err = error_hint(error_new("%s", strerror(cause)), "run it without Scorch first");
    /* A whole command line or an assignment gets here, if it was taken for a program. */
    AUTO_FREE char *shown = command_line_mask(name);
    return error_with_status(error_wrap(err, "cannot run %s", shown),
                             cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

static bool give_order(const struct launch *launch, enum order order) {
    return send(launch->channel, &(char){(char)order}, 1, MSG_NOSIGNAL) == 1;
}

bool launch_hand_over(struct launch *launch) {
    pid_t successor;
    if (!give_order(launch, ORDER_HAND_OVER) ||
        read(launch->channel, &successor, sizeof successor) != sizeof successor || successor < 0)
        return false;
    launch->predecessor = launch->pid;
    launch->pid = successor;
    return true;
}

struct error *launch_release(struct launch *launch) {
    int cause = 0;
    if (give_order(launch, ORDER_RUN) &&
        read(launch->channel, &cause, sizeof cause) == sizeof cause)
        return exec_failure(launch->command[0], cause);
    file_close(&launch->channel);
    return NULL;
}

bool launch_has_ended(const struct launch *launch) {
    siginfo_t child = {0};
    return !launch->pid ||
           waitid(P_PID, (id_t)launch->pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           child.si_pid;
}

bool launch_reap(struct launch *launch) {
    if (launch->pid && wait4(launch->pid, &launch->wait_status, WNOHANG, &launch->usage) != 0)
        launch->pid = 0;
    return !launch->pid;
}

int launch_exit_status(const struct launch *launch) {
    int status = launch->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void end_child(pid_t *pid) {
    kill(*pid, SIGKILL);
    waitpid(*pid, NULL, 0);
    *pid = 0;
}

void launch_abandon(struct launch *launch) {
    if (launch->predecessor)
        end_child(&launch->predecessor);
    if (!launch->pid || launch->channel < 0)
        return;
    end_child(&launch->pid);
    file_close(&launch->channel);
}
