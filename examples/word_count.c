/* Counts the words of a made-up text and prints the commonest. It has a performance bug that a
 * profile shows at once: `find_entry` searches a list where it should use a hash table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 600000,
    VOCABULARY = 1000,
    LONGEST = 16,
};

struct entry {
    char word[LONGEST];
    unsigned count;
};

struct table {
    struct entry entries[VOCABULARY];
    size_t len;
};

static unsigned next_random(unsigned *state) {
    *state = *state * 1103515245 + 12345;
    return *state >> 16;
}

static char *make_text(void) {
    char *text = malloc((size_t)WORDS * LONGEST), *end = text;
    unsigned state = 1;
    for (int i = 0; text && i < WORDS; i++)
        end += snprintf(end, LONGEST, "word%u ", next_random(&state) % VOCABULARY);
    return text;
}

static struct entry *find_entry(struct table *table, const char *word) {
    for (size_t i = 0; i < table->len; i++)
        if (strcmp(table->entries[i].word, word) == 0)
            return &table->entries[i];
    return NULL;
}

static void add_word(struct table *table, const char *word) {
    struct entry *entry = find_entry(table, word);
    if (!entry) {
        entry = &table->entries[table->len++];
        snprintf(entry->word, sizeof entry->word, "%s", word);
    }
    entry->count++;
}

static void count_words(struct table *table, char *text) {
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
        add_word(table, word);
}

static int commonest_first(const void *a, const void *b) {
    const struct entry *left = a, *right = b;
    return (left->count < right->count) - (left->count > right->count);
}

int main(void) {
    static struct table table;
    char *text = make_text();
    if (!text)
        return 1;
    count_words(&table, text);
    qsort(table.entries, table.len, sizeof *table.entries, commonest_first);
    printf("%zu different words; the commonest is %s, %u times\n", table.len, table.entries[0].word,
           table.entries[0].count);
    free(text);
    return 0;
}
