#define SCORCH_API __attribute__((visibility("default")))
#include <scorch.h>

#include "inside/intel/send.h"

_Static_assert(PART_BYTES == 8 * (SCORCH_PAYLOAD_WORDS_ - 1), "a part fills an entry");

bool has_recorder(void) {
    return SCORCH_LOAD_(scorch_process_1_.channel);
}

uint64_t channel_time(void) {
    return scorch_now_();
}

static void send_part(struct sender *sender) {
    struct scorch_channel_ *channel = SCORCH_LOAD_(scorch_process_1_.channel);
    struct scorch_thread_ *thread = channel ? scorch_enter_() : NULL;
    sender->has_failed =
        !thread || sender->size > MESSAGE_SIZE_LIMIT || !scorch_make_room_(channel, thread);
    if (!sender->has_failed) {
        uint64_t *payload = scorch_payload_(thread);
        unsigned words = 1 + (sender->filled + 7) / 8;
        payload[0] = (uint64_t)sender->size << 32 | sender->sent;
        memcpy(&payload[1], sender->part, sender->filled);
        scorch_publish_(thread, SCORCH_MESSAGE_, words, words, scorch_now_());
    } else if (channel) {
        SCORCH_COUNT_(channel->dropped);
    }
    scorch_leave_(thread);
    sender->sent += sender->filled;
    sender->filled = 0;
}

void sender_add(struct sender *sender, const void *bytes, size_t size) {
    for (const uint8_t *rest = bytes; size && !sender->has_failed;) {
        size_t room = PART_BYTES - sender->filled, taken = size < room ? size : room;
        memcpy(sender->part + sender->filled, rest, taken);
        sender->filled += (uint32_t)taken;
        rest += taken;
        size -= taken;
        if (sender->filled == PART_BYTES || sender->sent + sender->filled == sender->size)
            send_part(sender);
    }
}

void sender_begin(struct sender *sender, struct marker_message head, size_t size) {
    sender->size =
        (uint32_t)(sizeof head + (size < MESSAGE_SIZE_LIMIT ? size : MESSAGE_SIZE_LIMIT));
    sender->sent = sender->filled = 0;
    sender->has_failed = !has_recorder();
    sender_add(sender, &head, sizeof head);
}

void send_text(struct marker_message head, const char *text, size_t limit) {
    struct sender sender;
    size_t length =
        text ? strnlen(text, limit < SCORCH_NAME_LIMIT_ ? limit : SCORCH_NAME_LIMIT_) : 0;
    sender_begin(&sender, head, length);
    sender_add(&sender, text, length);
}
