#include "output/text/aligned.h"

/* The collector writes tables only as CSV and JSON. Measuring text would link the locales. */
void print_aligned(struct table *table) {
    abort();
}
