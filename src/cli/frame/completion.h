/* What a shell may offer for a word, from the commands' tables. The scripts in
 * packaging/completions ask through `scorch __complete WORD... CURRENT`. */
#pragma once

#include "cli/frame/command.h"

/* `words` follow the program's name, and the last is the one being typed. The first line says what
 * the shell itself should offer: nothing, files, folders, pids, hosts, or "command N" if the words
 * from index N on are a command line of their own. Each further line is "WORD<tab>DESCRIPTION". */
void completion_print(const struct program *program, char **words, size_t count, FILE *stream);
