#include "recording/secrets/names.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

/* These and the next also count at the end of a longer word, as in PGPASSWORD and requirepass. */
static const char *const certain_endings[] = {
    "password",   "passwords",   "passwd", "passphrase",    "passcode", "pwd",       "secret",
    "secrets",    "token",       "apikey", "accesskey",     "jwt",      "secretkey", "bearer",
    "credential", "credentials", "cookie", "authorization", "psk",      "creds",     NULL,
};
static const char *const likely_endings[] = {"key", "pass", "auth", NULL};
static const char *const likely_words[] = {
    "pw", "pat", "sig", "signature", "passin", "passout", "cookies", "sessionid", "otp", NULL,
};
/* Before a likely ending they make it certain, and before a plural too. */
static const char *const guarding_words[] = {
    "api",     "access",  "private",    "auth",    "license", "licence",
    "signing", "account", "encryption", "session", "master",  NULL,
};
static const char *const plurals[] = {"keys", "tokens", NULL};
/* Before a likely ending they make it harmless: --sort-key, --bypass. */
static const char *const harmless_starts[] = {
    "sort",   "primary", "foreign", "partition", "shard", "group",  "join", "cache", "row", "index",
    "public", "pub",     "hot",     "mon",       "tur",   "don",    "hoc",  "by",    "com", "multi",
    "low",    "high",    "band",    "single",    "first", "second", "two",  NULL,
};
/* A name that starts so is a switch or a count: --no-password, --max-token. */
static const char *const switch_starts[] = {
    "no", "ask", "skip", "disable", "without", "prompt", "max", "min", "num", NULL,
};
/* A name that ends so is about a secret, and is none: --password-file, --token-ttl. */
static const char *const describing_ends[] = {
    "file",   "files", "path",   "dir",      "fd",       "stdin",     "env",     "prompt",
    "name",   "type",  "format", "mode",     "method",   "algorithm", "size",    "length",
    "len",    "bits",  "count",  "limit",    "rate",     "ttl",       "timeout", "interval",
    "expiry", "url",   "uri",    "endpoint", "jar",      "policy",    "enabled", "required",
    "helper", "store", "budget", "bucket",   "lifetime", "max",       "min",     NULL,
};
/* They say how the value is spelled, and the word before says what it is: --key-hex. */
static const char *const spelling_ends[] = {"hex", "base", "b", "value", "data", "string", NULL};

static bool is_among(const char *word, const char *const *list) {
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list;
}

static const char *ending_among(const char *word, const char *const *list) {
    while (*list && !text_ends_with(word, *list))
        list++;
    return *list;
}

/* The runs of letters in a name, in lower case. */
struct name_words {
    const char *items[SECRET_NAME_LIMIT];
    size_t count;
    char letters[2 * SECRET_NAME_LIMIT + 1];
};

static void split_name(const char *name, size_t length, struct name_words *words) {
    char *out = words->letters;
    words->count = 0;
    size_t first = length > SECRET_NAME_LIMIT ? length - SECRET_NAME_LIMIT : 0;
    for (size_t i = first; i < length; i++) {
        uint8_t letter = (uint8_t)name[i], before = i > first ? (uint8_t)name[i - 1] : 0;
        if (!isalpha(letter))
            continue;
        if (!isalpha(before) || (islower(before) && isupper(letter))) {
            out += words->count > 0;
            words->items[words->count++] = out;
        }
        *out++ = (char)tolower(letter);
        *out = '\0';
    }
}

static enum secrecy secrecy_of_word(const char *before, const char *word) {
    AUTO_FREE char *both = string_format("%s%s", before, word); /* for passWord */
    if (ending_among(both, certain_endings))
        return SECRECY_CERTAIN;
    const char *ending = ending_among(word, likely_endings);
    const char *plural = ending_among(word, plurals);
    if (!ending && !plural)
        return is_among(word, likely_words) ? SECRECY_LIKELY : SECRECY_NONE;
    AUTO_FREE char *start = string_copy_n(word, strlen(word) - strlen(ending ? ending : plural));
    const char *qualifier = *start ? start : before;
    if (ending_among(qualifier, guarding_words))
        return SECRECY_CERTAIN;
    return plural || is_among(qualifier, harmless_starts) ? SECRECY_NONE : SECRECY_LIKELY;
}

enum secrecy secrecy_of_name(const char *name, size_t length, bool by_its_end) {
    struct name_words words;
    split_name(name, length, &words);
    while (words.count > 1 && is_among(words.items[words.count - 1], spelling_ends))
        words.count--;
    if (!words.count || is_among(words.items[words.count - 1], describing_ends) ||
        (words.count == 2 && is_among(words.items[0], switch_starts)))
        return SECRECY_NONE;
    size_t last = words.count - 1;
    enum secrecy secrecy = secrecy_of_word(last ? words.items[last - 1] : "", words.items[last]);
    /* Such as DB_PASSWORD_PROD. */
    for (size_t i = 0; i < last && !by_its_end && secrecy == SECRECY_NONE; i++)
        if (secrecy_of_word(i ? words.items[i - 1] : "", words.items[i]) == SECRECY_CERTAIN)
            secrecy = SECRECY_LIKELY;
    return secrecy;
}

/* Such as 2, or the 2,2n of sort. */
static bool is_small_number(const char *value, size_t length) {
    size_t digits = 0;
    while (digits < length && isdigit((uint8_t)value[digits]))
        digits++;
    return digits && digits <= 2 &&
           (length <= 3 || (length <= 8 && (value[digits] == ',' || value[digits] == '.')));
}

bool secrecy_hides(enum secrecy secrecy, const char *value, size_t length) {
    static const char *const settings[] = {"true", "false", "yes", "no", "on", "off", "none"};
    if (secrecy != SECRECY_LIKELY || !length)
        return secrecy == SECRECY_CERTAIN && length;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (strlen(settings[i]) == length && strncasecmp(value, settings[i], length) == 0)
            return false;
    return !is_small_number(value, length);
}
