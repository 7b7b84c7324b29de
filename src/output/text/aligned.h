/* A table as aligned text, fitted to the terminal. */
#pragma once

#include "output/table.h"

void print_aligned(struct table *table);
