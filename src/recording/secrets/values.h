/* Finds the secrets within one argument: NAME=VALUE, NAME: VALUE as in a header or in JSON, an
 * element of XML, a password in SQL, and that of a URL. */
#pragma once

#include "recording/secrets/names.h"

#define SECRET_MASK "***"

/* The word with SECRET_MASK in place of each. The caller frees it. */
char *secret_values_mask(const char *word);
/* That of the next argument, if `word` is or ends with an option that has no value of its own. */
enum secrecy secrecy_after_option(const char *word);
/* `tool "$API_TOKEN"` leaves no name beside the secret, but the environment still has it. If
 * `variable`, as NAME=VALUE, is a secret, masks its value within `bytes`. Returns their new size.
 */
size_t secret_variable_mask(const char *variable, char *bytes, size_t size);
