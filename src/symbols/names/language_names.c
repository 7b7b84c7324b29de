#include "symbols/names/language_names.h"

#include "base/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct spelling {
    const char *encoded, *source;
};

/* NULL unless `table`, which ends with an empty row, has `encoded`. */
static const char *spelled(const struct spelling *table, const char *encoded) {
    while (table->encoded && strcmp(table->encoded, encoded) != 0)
        table++;
    return table->source;
}

static bool consists_of(const char *text, const char *bytes) {
    return *text && !text[strspn(text, bytes)];
}

/* Ends `*rest` at `separator` and moves it past that, or to NULL. Returns the part before. */
static char *split(char **rest, const char *separator) {
    char *part = *rest, *end = strstr(part, separator);
    *rest = end ? end + strlen(separator) : NULL;
    if (end)
        *end = '\0';
    return part;
}

/* Cuts off a last `separator` that only digits follow. */
static bool cut_number(char *text, char separator) {
    char *last = strrchr(text, separator);
    if (!last || !consists_of(last + 1, DIGITS))
        return false;
    *last = '\0';
    return true;
}

/* An Ada name is in lower case, so capitals after it are GNAT's. */
static void add_ada_part(struct buffer *out, char *part) {
    static const struct spelling operators[] = {
        {"Oabs", "abs"},  {"Oand", "and"},    {"Omod", "mod"},  {"Onot", "not"},
        {"Oor", "or"},    {"Orem", "rem"},    {"Oxor", "xor"},  {"Oeq", "="},
        {"One", "/="},    {"Olt", "<"},       {"Ole", "<="},    {"Ogt", ">"},
        {"Oge", ">="},    {"Oadd", "+"},      {"Oconcat", "&"}, {"Osubtract", "-"},
        {"Odivide", "/"}, {"Omultiply", "*"}, {"Oexpon", "**"}, {0},
    };
    /* The empty ones mark tasks, protected objects and their locking and unlocked operations. */
    static const struct spelling suffixes[] = {
        {"TKB", ""}, {"TK", ""},      {"TB", ""},       {"T", ""},        {"N", ""},
        {"P", ""},   {"SR", "'Read"}, {"SW", "'Write"}, {"SI", "'Input"}, {"SO", "'Output"},
        {0},
    };
    const char *operator_name = spelled(operators, part);
    if (operator_name) {
        buffer_printf(out, "\"%s\"", operator_name);
        return;
    }
    size_t length = strcspn(part, UPPER);
    const char *suffix = length ? spelled(suffixes, part + length) : NULL;
    if (length > 1 && part[length - 1] == '_' && part[length] && isdigit((uint8_t)part[length + 1]))
        suffix = part[length--] == 'B' ? "'Barrier" : ""; /* of an entry, as in wait_E12b */
    buffer_add(out, part, suffix ? length : strlen(part));
    buffer_add_text(out, suffix ? suffix : "");
}

bool name_add_ada(struct buffer *out, const char *symbol) {
    static const struct spelling attributes[] = {
        {"_elabb", "'Elab_Body"}, {"_elabs", "'Elab_Spec"}, {0}};
    bool is_main = text_starts_with(symbol, "_ada_");
    AUTO_FREE char *name = string_copy(symbol + (is_main ? strlen("_ada_") : 0));
    cut_number(name, '.'); /* of a nested subprogram */
    if (!islower((uint8_t)*name) || !consists_of(name, LOWER UPPER DIGITS "_") ||
        (!is_main && !strstr(name, "__")))
        return false;
    char *body_mark = strrchr(name, 'X');
    if (body_mark && !body_mark[1 + strspn(body_mark + 1, "bn")])
        *body_mark = '\0';
    size_t start = out->len;
    for (char *rest = name; rest;) {
        char *part = split(&rest, "__");
        const char *attribute = spelled(attributes, part);
        bool is_block = text_starts_with(part, "B_") && consists_of(part + 2, DIGITS);
        if (attribute) {
            buffer_add_text(out, attribute);
        } else if (*part && !is_block && !consists_of(part, DIGITS "_")) { /* an overload's */
            buffer_add_text(out, out->len > start ? "." : "");
            add_ada_part(out, part);
        }
    }
    return true;
}

/* NAME$TYPE$TYPE$$RESULT, where a checksum may stand for the types, or $OPERATOR$TYPE... */
static void add_pascal_routine(struct buffer *out, char *routine) {
    static const struct spelling operators[] = {
        {"plus", "+"},
        {"minus", "-"},
        {"star", "*"},
        {"slash", "/"},
        {"equal", "="},
        {"lower", "<"},
        {"lower_or_equal", "<="},
        {"not_equal", "<>"},
        {"greater", ">"},
        {"assign", ":="},
        {"greater_or_equal", ">="},
        {"starstar", "**"},
        {0},
    };
    bool is_operator = *routine == '$';
    char *rest = routine + is_operator;
    rest = split(&rest, "$$");
    const char *name = split(&rest, "$"), *sign = is_operator ? spelled(operators, name) : NULL;
    buffer_printf(out, ".%s%s", sign ? "operator" : "", sign ? sign : name);
    if (!rest || !*rest)
        return;
    for (const char *separator = "("; rest; separator = ", ") {
        const char *type = split(&rest, "$");
        bool is_checksum = text_starts_with(type, "crc") || text_starts_with(type, "CRC");
        if (!consists_of(type, DIGITS))
            buffer_printf(out, "%s%s", separator, is_checksum ? "..." : type);
    }
    buffer_add_byte(out, ')');
}

/* UNIT_$$_ROUTINE, or UNIT$_$SCOPES_$$_ROUTINE. Each class among the scopes is followed by _$_. */
bool name_add_pascal(struct buffer *out, const char *symbol) {
    AUTO_FREE char *name = string_copy(symbol + (text_starts_with(symbol, "P$") ? 2 : 0));
    char *routine = name, *scopes = split(&routine, "_$$_"), *unit = split(&scopes, "$_$");
    if (!routine || !*routine || !consists_of(unit, UPPER DIGITS "_."))
        return false;
    buffer_add_text(out, unit);
    while (scopes) {
        const char *scope = split(&scopes, "_$_");
        if (*scope)
            buffer_printf(out, ".%.*s", (int)strcspn(scope, "$"), scope);
    }
    add_pascal_routine(out, routine);
    return true;
}

/* A byte that is no letter is $ and two hex digits; where $ separates, it is doubled. */
static void add_ocaml_value(struct buffer *out, const char *value) {
    bool is_operator = *value == '$';
    buffer_add_text(out, is_operator ? "(" : "");
    while (*value) {
        const char *code = value + strspn(value, "$");
        bool escaped = code > value && isxdigit((uint8_t)code[0]) && isxdigit((uint8_t)code[1]);
        long byte = escaped ? strtol((char[]){code[0], code[1], '\0'}, NULL, 16) : 0;
        buffer_add_byte(out, byte ? (uint8_t)byte : (uint8_t)*value);
        value = byte ? code + 2 : value + 1;
    }
    buffer_add_text(out, is_operator ? ")" : "");
}

/* The length of the first module of `name`, and in `*separator` that of what follows it, or 0. */
static size_t ocaml_module_length(const char *name, size_t *separator) {
    size_t length = 0;
    while (name[length] && name[length] != '.' && name[length] != '$' &&
           !(name[length] == '_' && name[length + 1] == '_'))
        length++;
    *separator = !isupper((uint8_t)*name) || !name[length] ? 0 : name[length] == '_' ? 2 : 1;
    return length;
}

bool name_add_ocaml(struct buffer *out, const char *symbol) {
    static const char dune_program[] = "Dune__exe__";
    if (!text_starts_with(symbol, "caml"))
        return false;
    AUTO_FREE char *name = string_copy(symbol + strlen("caml"));
    if (text_ends_with(name, "_code")) /* as Flambda 2 has it */
        name[strlen(name) - strlen("_code")] = '\0';
    bool is_numbered = cut_number(name, '_');
    const char *rest = name + (text_starts_with(name, dune_program) ? strlen(dune_program) : 0);
    size_t start = out->len, separator;
    for (size_t length; length = ocaml_module_length(rest, &separator), separator;
         rest += length + separator)
        buffer_printf(out, "%.*s.", (int)length, rest);
    if (out->len == start || !*rest || (!is_numbered && strcmp(rest, "entry") != 0)) {
        out->len = start;
        return false;
    }
    add_ocaml_value(out, rest);
    return true;
}

/* GHC's Z-encoding spells each sign as z or Z and a letter. Tuples and Unicode stay encoded. */
static void add_z_decoded(struct buffer *out, const char *text) {
    static const char *const letters[] = {"abcdeghilmnpqrstuvz", "LRMNCZ"};
    static const char *const signs[] = {"&|^$=>#.<-!+'\\/*_%z", "()[]:Z"};
    for (; *text; text++) {
        bool is_capital = *text == 'Z';
        const char *letter =
            (is_capital || *text == 'z') && text[1] ? strchr(letters[is_capital], text[1]) : NULL;
        buffer_add_byte(
            out, (uint8_t)(letter ? signs[is_capital][letter - letters[is_capital]] : *text));
        text += letter != NULL;
    }
}

/* [PACKAGE_]MODULE_NAME_info. Underscores of their own are encoded. */
bool name_add_haskell(struct buffer *out, const char *symbol) {
    const char *ending = text_ends_with(symbol, "_con_info") ? "_con_info" : "_info";
    if (!text_ends_with(symbol, ending) || text_starts_with(symbol, "stg_") ||
        !consists_of(symbol, LOWER UPPER DIGITS "_"))
        return false;
    AUTO_FREE char *name = string_copy_n(symbol, strlen(symbol) - strlen(ending));
    char *value = name, *module = split(&value, "_");
    if (value && isupper((uint8_t)*value) && strchr(value, '_'))
        module = split(&value, "_");
    const char *unique = value ? strchr(value, '_') : NULL; /* of local code, as in go_r2Xy */
    if (!value || !*value || !isupper((uint8_t)*module) ||
        (unique && !(islower((uint8_t)unique[1]) && isdigit((uint8_t)unique[2]))))
        return false;
    if (text_starts_with(value, "zdw") && value[3]) /* $w: the worker that does a function's job */
        value += 3;
    AUTO(buffer_free) struct buffer decoded = {0};
    add_z_decoded(&decoded, value);
    const char *text = buffer_string(&decoded);
    add_z_decoded(out, module);
    buffer_printf(out, consists_of(text, "&|^$=>#.<-!+\\/*%:") ? ".(%s)" : ".%s", text);
    return true;
}
