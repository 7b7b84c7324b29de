#include "cli/options/events.h"

/* A disassembler would double the size of the collector. */
site_decoder *access_site_decoder(void) {
    return NULL;
}

emulator *access_emulator(void) {
    return NULL;
}
