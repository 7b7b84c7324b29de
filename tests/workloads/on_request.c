/* For each line "first SECONDS" or "second SECONDS", spins in that function and then answers. */
#include "spin.h"

#include <stdio.h>
#include <string.h>

SPINNER(first)
SPINNER(second)

int main(void) {
    char function[16];
    double seconds;
    while (puts("ready") >= 0 && fflush(stdout) == 0 && scanf("%15s %lf", function, &seconds) == 2)
        (strcmp(function, "first") == 0 ? first : second)(seconds);
    return 0;
}
