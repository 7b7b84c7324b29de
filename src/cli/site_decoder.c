#include "cli/options/events.h"
#include "symbols/code/x86_access.h"

site_decoder *access_site_decoder(void) {
    return x86_access_site;
}
