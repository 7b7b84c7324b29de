/* Tells by the name of an option, variable, header or parameter whether its value is a secret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SECRET_NAME_LIMIT = 128 /* bytes at the end of a name that are looked at */
};

enum secrecy {
    SECRECY_NONE,
    SECRECY_LIKELY,  /* as for --key and -pass, which also take a column or a count */
    SECRECY_CERTAIN, /* as for --password */
};

/* The name may have dashes in front, and is in any of the styles api-key, API_KEY, api.key, apiKey
 * and apikey. With `by_its_end`, only the last word counts. */
enum secrecy secrecy_of_name(const char *name, size_t length, bool by_its_end);
bool secrecy_hides(enum secrecy secrecy, const char *value, size_t length);
