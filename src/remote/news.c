#include "remote/news.h"

#include "base/file.h"
#include "base/text.h"

enum {
    CHECK_LIMIT = 100
};

static void take_failure(struct news *news, struct cursor *in) {
    int status = (uint8_t)cursor_uleb(in);
    const char *message = cursor_string(in), *hint = cursor_string(in);
    error_free(news->failure);
    news->failure = error_with_status(error_new("%.2000s", message), status);
    if (*hint)
        error_hint(news->failure, "%.2000s", hint);
}

static bool take_file(struct news *news, struct cursor *in) {
    if (news->wanted_file < 0)
        return false;
    news->file_size = cursor_uleb(in);
    if (news->file_size && news->file_size <= news->file_limit) {
        stream_open(&news->link->streams[STREAM_FILE], STREAM_RECEIVING, news->wanted_file,
                    news->file_size);
        news->wanted_file = -1;
    }
    file_close(&news->wanted_file);
    return !in->failed;
}

static bool take_check(struct news *news, struct cursor *in) {
    bool is_ability = cursor_uleb(in), ok = cursor_uleb(in);
    AUTO(buffer_free) struct buffer name = {0};
    AUTO_FREE char *raw_name = string_format("%.40s", cursor_string(in));
    text_add_printable(&name, raw_name);
    const char *detail = cursor_string(in);
    AUTO_FREE char *fix = string_format("%.2000s", cursor_string(in));
    uint64_t trust = cursor_uleb(in);
    if (in->failed || trust >= TRUST_COUNT || news->checks.len >= CHECK_LIMIT ||
        (is_ability && news->abilities != news->checks.len))
        return false;
    check_add(&news->checks, arena_string(&news->check_names, buffer_string(&name)), fix, "%.2000s",
              detail);
    vec_last(&news->checks)->ok = ok;
    vec_last(&news->checks)->trust = (enum trust)trust;
    news->abilities += is_ability;
    return true;
}

bool news_take(void *context, const struct message *message) {
    struct news *news = context;
    struct cursor in = cursor_of(message->body);
    switch (message->kind) {
    case MESSAGE_STARTED:
        news->has_started = true;
        break;
    case MESSAGE_RECORDED:
        news->has_recorded = true;
        news->command_runs_on = cursor_uleb(&in);
        break;
    case MESSAGE_FAILED:
        take_failure(news, &in);
        break;
    case MESSAGE_EXITED:
        news->has_exited = true;
        news->exit_status = (uint8_t)cursor_uleb(&in);
        break;
    case MESSAGE_STEERED:
        news->reply.state = cursor_uleb(&in);
        news->reply.samples = cursor_uleb(&in);
        break;
    case MESSAGE_FILE:
        return take_file(news, &in);
    case MESSAGE_CHECK:
        return take_check(news, &in);
    default:
        return false;
    }
    return !in.failed;
}

void news_free(struct news *news) {
    error_free(TAKE(news->failure));
    file_close(&news->wanted_file);
    checks_free(&news->checks);
    arena_free(&news->check_names);
}
