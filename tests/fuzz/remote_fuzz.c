/* All that a target can send: the greeting, then messages and streams. */
#include "base/file.h"
#include "remote/greeting.h"
#include "remote/news.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_sink(void) {
    return open("/dev/null", O_WRONLY | O_CLOEXEC);
}

static void greet(struct span bytes, enum greeting_stage stage) {
    const struct ssh_target target = {.host = "board"};
    AUTO(greeting_close) struct greeting greeting;
    greeting_open(&greeting, &target);
    greeting.stage = stage;
    buffer_add(&greeting.received, bytes.data, bytes.size);
    error_free(greeting_advance(&greeting));

    struct ssh ssh = {.exit_status = 255};
    buffer_add(&ssh.said, bytes.data, bytes.size);
    error_free(greeting_explain_end(&greeting, &ssh));
    buffer_free(&ssh.said);
}

static void converse(struct span bytes) {
    int in = memfd_create("target", MFD_CLOEXEC);
    if (!file_write_all(in, bytes) || lseek(in, 0, SEEK_SET) != 0)
        abort();
    struct link link;
    struct news news = {.wanted_file = open_sink(), .file_limit = 1000, .link = &link};
    link_open(&link, in, open_sink(), news_take, &news);
    stream_open(&link.streams[STREAM_INPUT], STREAM_SENDING, open("/dev/zero", O_RDONLY), 100);
    for (unsigned id = STREAM_OUTPUT; id < STREAM_FILE; id++)
        stream_open(&link.streams[id], STREAM_RECEIVING, open_sink(), STREAM_ENDLESS);
    struct error *err = NULL;
    while (!err)
        err = link_step(&link, NULL, 0);
    error_free(err);
    if (link.streams[STREAM_FILE].carried > news.file_limit || news.abilities > news.checks.len)
        abort();
    link_deliver_rest(&link);
    link_close(&link);
    news_free(&news);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    greet((struct span){data, size}, GREETING_LOGIN);
    greet((struct span){data, size}, GREETING_INSTALLING);
    converse((struct span){data, size});
    return 0;
}
