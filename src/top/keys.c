#include "top/keys.h"

#include "base/memory.h"

enum {
    SEQUENCE_LIMIT = 32
};

static int key_of_sequence(uint8_t last, unsigned number) {
    static const struct {
        uint8_t last, number;
        int key;
    } sequences[] = {
        {'A', 0, KEY_UP},   {'B', 0, KEY_DOWN},    {'C', 0, KEY_RIGHT},     {'D', 0, KEY_LEFT},
        {'H', 0, KEY_HOME}, {'F', 0, KEY_END},     {'~', 1, KEY_HOME},      {'~', 7, KEY_HOME},
        {'~', 4, KEY_END},  {'~', 5, KEY_PAGE_UP}, {'~', 6, KEY_PAGE_DOWN}, {'~', 8, KEY_END},
    };
    for (size_t i = 0; i < ARRAY_LEN(sequences); i++)
        if (sequences[i].last == last && (last != '~' || sequences[i].number == number))
            return sequences[i].key;
    return KEY_UNKNOWN;
}

size_t key_decode(struct span bytes, bool is_all, int *key) {
    const uint8_t *at = bytes.data;
    *key = *at == '\r' ? KEY_ENTER : *at == '\b' ? KEY_BACKSPACE : *at;
    if (*key != KEY_ESCAPE)
        return 1;
    if (bytes.size == 1)
        return is_all;
    if (at[1] != '[' && at[1] != 'O')
        return 1;
    *key = KEY_UNKNOWN;
    unsigned number = 0;
    for (size_t i = 2; i < bytes.size; i++) {
        if (at[i] >= '@' || i == SEQUENCE_LIMIT) {
            *key = key_of_sequence(at[i], number);
            return i + 1;
        }
        if (at[i] >= '0' && at[i] <= '9' && number < 100)
            number = number * 10 + at[i] - '0';
    }
    return is_all ? bytes.size : 0;
}
