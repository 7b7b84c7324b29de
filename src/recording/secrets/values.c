#include "recording/secrets/values.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define QUOTES "'\""

enum {
    TOKEN_AS_USER = 20,   /* a URL's user of this length is taken for a token */
    USER_INFO_LIMIT = 256 /* of USER:PASSWORD@ without a scheme before it */
};

struct scan {
    const char *word;
    const char *first_space; /* from here on the word is running text */
    bool *is_hidden;         /* for each byte */
};

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

static bool is_name_character(char character) {
    return isalnum((uint8_t)character) || is_one_of(character, "_-.");
}

static const char *name_before(const char *word, const char *end) {
    const char *start = end;
    while (start > word && is_name_character(start[-1]))
        start--;
    return start;
}

static void hide(struct scan *scan, const char *start, const char *end) {
    memset(scan->is_hidden + (start - scan->word), true, (size_t)(end - start));
}

/* Whether another parameter or option follows the value that has come up to `at`. */
static bool starts_next_pair(const char *at) {
    if (!is_one_of(*at, "&;, "))
        return false;
    const char *end = at + 1;
    while (is_name_character(*end))
        end++;
    return end > at + 1 && (*end == '=' || (*at == ' ' && at[1] == '-'));
}

static const char *closing_quote(const char *opening) {
    const char *at = opening + 1;
    while (*at && *at != *opening)
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Of a list or an object, as in JSON. */
static const char *closing_bracket(const char *at) {
    for (size_t depth = 0; *at; at += *at != '\0') {
        depth += is_one_of(*at, "[{");
        if (is_one_of(*at, "]}") && !--depth)
            break;
        if (is_one_of(*at, QUOTES))
            at = closing_quote(at);
    }
    return at;
}

/* In doubt the value is the longer, since a secret may hold any character. */
static const char *value_end(const struct scan *scan, const char *name, const char *separator,
                             const char *value) {
    /* A name in lower case may be the first of a form or a connection string. */
    if (name == scan->word && (*separator == ':' || !islower((uint8_t)*name)))
        return value + strlen(value);
    bool is_in_text = name > scan->first_space && name[-1] != ';';
    if (*separator == ':') {
        bool is_quoted = is_in_text || is_one_of(name[-1], QUOTES);
        return value + strcspn(value, is_in_text && value == separator + 1 ? SPACES QUOTES
                                      : is_quoted                          ? "\n" QUOTES
                                                                           : "\n");
    }
    const char *at = value;
    while (*at && !starts_next_pair(at) && !(is_in_text && is_one_of(*at, SPACES QUOTES)))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Not so in a==b, Token::next, a URL's scheme, host or user, or a path with a line number. */
static bool joins_a_pair(const char *word, const char *name, const char *separator) {
    if (*separator == '=')
        return separator[1] != '=' || !is_one_of(separator[2], SPACES);
    if (*separator == ',') /* as in the list ["--token", "x"] */
        return *name == '-' && is_one_of(separator[-1], QUOTES) &&
               is_one_of(separator[1 + strspn(separator + 1, " ")], QUOTES);
    return separator[1] != ':' && !text_starts_with(separator, "://") &&
           (name <= word + 1 || !is_one_of(name[-1], "/@"));
}

/* Returns where the scan goes on. */
static const char *hide_pair(struct scan *scan, const char *separator) {
    const char *name_end = separator, *value = separator + 1;
    while (name_end > scan->word && name_end[-1] == ' ')
        name_end--;
    if (name_end < separator || *separator != '=')
        value += strspn(value, " ");
    name_end -= name_end > scan->word && name_end[-1] == ']';
    name_end -= name_end > scan->word && is_one_of(name_end[-1], QUOTES);
    const char *name = name_before(scan->word, name_end);
    size_t name_length = (size_t)(name_end - name);
    enum secrecy secrecy = secrecy_of_name(name, name_length, *separator == ':');
    bool is_folder = text_starts_with(name, "PWD=/") || text_starts_with(name, "OLDPWD=/");
    if (secrecy == SECRECY_NONE || is_folder || !joins_a_pair(scan->word, name, separator))
        return separator + 1;
    bool is_quoted = name > scan->word && is_one_of(*value, QUOTES);
    const char *end = is_quoted ? closing_quote(value++) : value_end(scan, name, separator, value);
    if (!is_quoted && is_one_of(*value, "[{") &&
        (is_one_of(*name_end, QUOTES) || closing_bracket(value) > end))
        end = closing_bracket(value++);
    bool is_masked = text_starts_with(value, SECRET_MASK) &&
                     !value[strlen(SECRET_MASK) + strspn(value + strlen(SECRET_MASK), "}]")];
    if (is_masked || !secrecy_hides(secrecy, value, (size_t)(end - value)))
        return separator + 1;
    hide(scan, value, end);
    return end;
}

/* `user` follows "://". People leave / ? # and @ in passwords unescaped, so the host is taken to
 * follow the last @ before the path. */
static void hide_in_url(struct scan *scan, const char *user) {
    const char *colon = NULL, *at_sign = NULL;
    for (const char *at = user; *at && !is_one_of(*at, SPACES) && !text_starts_with(at, "://");
         at++) {
        if (is_one_of(*at, "/?") && (at_sign || !colon))
            break;
        if (*at == '@')
            at_sign = at;
        if (*at == ':' && !colon)
            colon = at;
    }
    if (!at_sign)
        return;
    if (colon && colon < at_sign) {
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits && digits <= 5 && is_one_of(colon[1 + digits], "/?"))
            return; /* a port, and an @ in the path */
        hide(scan, colon + 1, at_sign);
    }
    const char *user_end = colon && colon < at_sign ? colon : at_sign;
    if (user_end - user >= TOKEN_AS_USER)
        hide(scan, user, user_end);
}

/* USER:PASSWORD@HOST without a scheme, as in Go's data source names and in proxies. */
static void hide_before_host(struct scan *scan, const char *at_sign) {
    if (!isalnum((uint8_t)at_sign[1]) || text_starts_with(at_sign, "@sha256:"))
        return;
    const char *start = at_sign, *colon = NULL;
    for (; start > scan->word && !is_one_of(start[-1], "/" SPACES QUOTES); start--) {
        if (at_sign - start > USER_INFO_LIMIT)
            return;
        if (start[-1] == ':')
            colon = start - 1;
    }
    bool is_in_path = start > scan->word && start[-1] == '/';
    if (colon && colon > start && colon[1] != ':' && !is_in_path)
        hide(scan, colon + 1, at_sign);
}

/* Oracle's USER/PASSWORD@HOST, where a JDBC URL shows that it is no path. */
static void hide_in_oracle_url(struct scan *scan, const char *user) {
    const char *slash = user + strcspn(user, "/@" SPACES), *end = slash + strcspn(slash, SPACES);
    while (end > slash && *end != '@')
        end--;
    if (*slash == '/' && end > slash)
        hide(scan, slash + 1, end);
}

/* <password>VALUE</password> in XML, and PASSWORD 'VALUE' or IDENTIFIED BY 'VALUE' in SQL. `after`
 * is the character that follows the name. */
static void hide_after_word(struct scan *scan, const char *after) {
    const char *name = name_before(scan->word, after), *value = after + 1;
    size_t length = (size_t)(after - name);
    bool is_element = *after == '>' && name > scan->word && name[-1] == '<';
    bool is_identified =
        after - scan->word >= 13 && strncasecmp(after - 13, "identified by", 13) == 0;
    bool is_password = length == 8 && strncasecmp(name, "password", length) == 0;
    if (is_element && secrecy_of_name(name, length, false) == SECRECY_CERTAIN)
        hide(scan, value, value + strcspn(value, "<"));
    else if (*after == ' ' && is_one_of(*value, QUOTES) && (is_identified || is_password))
        hide(scan, value + 1, closing_quote(value));
}

char *secret_values_mask(const char *word) {
    AUTO_FREE bool *is_hidden = memory_new(strlen(word) + 1, sizeof *is_hidden);
    struct scan scan = {word, word + strcspn(word, SPACES), is_hidden};
    for (const char *at = word; *(at += strcspn(at, "=:,"));)
        at = hide_pair(&scan, at);
    for (const char *at = word; *at; at++) {
        if (*at == ':' && text_starts_with(at, "://"))
            hide_in_url(&scan, at + 3);
        else if (*at == '@')
            hide_before_host(&scan, at);
        else if (*at == '>' || (*at == ' ' && is_one_of(at[1], QUOTES)))
            hide_after_word(&scan, at);
        else if (*at == 'o' && text_starts_with(at, "oracle:thin:"))
            hide_in_oracle_url(&scan, at + strlen("oracle:thin:"));
    }
    struct buffer masked = {0};
    for (size_t i = 0; word[i]; i++) {
        if (!is_hidden[i])
            buffer_add_byte(&masked, (uint8_t)word[i]);
        else if (!is_hidden[i + 1])
            buffer_add_text(&masked, SECRET_MASK);
    }
    return buffer_take_string(&masked);
}

enum secrecy secrecy_after_option(const char *word) {
    const char *end = word + strlen(word), *name = name_before(word, end);
    if (strcmp(name, "Bearer") == 0)
        return SECRECY_CERTAIN;
    bool is_option = *name == '-' && (name == word || name[-1] == '=');
    return is_option ? secrecy_of_name(name, (size_t)(end - name), false) : SECRECY_NONE;
}

size_t secret_variable_mask(const char *variable, char *bytes, size_t size) {
    const size_t shortest_secret = 8, mask_size = strlen(SECRET_MASK);
    size_t name_size = strcspn(variable, "=");
    const char *value = variable + name_size + (variable[name_size] == '=');
    size_t value_size = strlen(value);
    bool is_folder = text_starts_with(variable, "PWD=") || text_starts_with(variable, "OLDPWD=");
    if (value_size < shortest_secret || is_folder ||
        !secrecy_hides(secrecy_of_name(variable, name_size, false), value, value_size))
        return size;
    for (char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), value, value_size));) {
        size -= value_size - mask_size;
        at = mempcpy(at, SECRET_MASK, mask_size);
        memmove(at, at + value_size - mask_size, size - (size_t)(at - bytes));
    }
    return size;
}
