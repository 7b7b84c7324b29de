#include "cli/view/dialog.h"

#include "base/text.h"
#include "server/child.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOT_FOUND = 127
};

void view_dialog_show(const struct error *error) {
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_text(&text, "Scorch cannot show its viewer: ");
    text_add_printable(&text, error->message);
    if (error->hint)
        buffer_printf(&text, "\nTry: %s", error->hint);
    char *message = buffer_string(&text);
    /* Some of them read markup. */
    for (char *tag = message; (tag = strchr(tag, '<'));)
        *tag = '[';
    const char *const dialogs[][8] = {
        {"zenity", "--error", "--no-markup", "--title", "Scorch", "--text", message},
        {"kdialog", "--title", "Scorch", "--error", message},
        {"notify-send", "--urgency=critical", "--icon=scorch", "Scorch", message},
        {"xmessage", "-center", message},
    };
    int status = NOT_FOUND;
    for (size_t i = 0; i < ARRAY_LEN(dialogs) && status == NOT_FOUND; i++) {
        pid_t pid = child_fork((struct child_setup){-1, -1});
        if (pid == 0) {
            execvp(dialogs[i][0], (char *const *)dialogs[i]);
            _exit(NOT_FOUND);
        }
        if (pid > 0 && waitpid(pid, &status, 0) == pid)
            status = WEXITSTATUS(status);
    }
}
