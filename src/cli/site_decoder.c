#include "cli/options/events.h"
#include "symbols/code/x86_access.h"
#include "symbols/code/x86_emulate.h"

site_decoder *access_site_decoder(void) {
    return x86_access_site;
}

emulator *access_emulator(void) {
    return x86_emulate;
}
