#include "top/keys.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    while (size) {
        int key, early_key;
        size_t used = key_decode((struct span){data, size}, true, &key);
        size_t early = key_decode((struct span){data, size}, false, &early_key);
        if (!used || used > size || key < 0 || key > KEY_UNKNOWN ||
            (early && (early != used || early_key != key)))
            abort();
        data += used;
        size -= used;
    }
    return 0;
}
