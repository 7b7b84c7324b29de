#include "link/message.h"

void message_add(struct buffer *out, struct message message) {
    buffer_add_byte(out, (uint8_t)message.kind);
    buffer_add_byte(out, (uint8_t)message.stream);
    buffer_add_uint(out, message.body.size, 4);
    buffer_add(out, message.body.data, message.body.size);
}

void message_add_number(struct buffer *out, enum message_kind kind, enum stream_id stream,
                        uint64_t number) {
    AUTO(buffer_free) struct buffer body = {0};
    buffer_add_uleb(&body, number);
    message_add(out, (struct message){kind, stream, buffer_span(&body)});
}

void message_add_string(struct buffer *body, const char *text) {
    buffer_add(body, text, strlen(text) + 1);
}

enum message_state message_take(struct cursor *in, struct message *message) {
    struct cursor ahead = *in;
    uint8_t kind = cursor_u8(&ahead), stream = cursor_u8(&ahead);
    uint32_t size = cursor_u32(&ahead);
    if (kind >= MESSAGE_KIND_COUNT || stream >= STREAM_COUNT || size > MESSAGE_SIZE_LIMIT)
        return MESSAGE_INVALID;
    *message = (struct message){kind, stream, cursor_take(&ahead, size)};
    if (ahead.failed)
        return MESSAGE_PARTIAL;
    *in = ahead;
    return MESSAGE_WHOLE;
}
