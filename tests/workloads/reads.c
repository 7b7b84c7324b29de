/* Reads the start of a file over and over, for SECONDS of CPU time. Usage: reads FILE SECONDS */
#include "spin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char bytes[1 << 20];
    int fd = argc == 3 ? open(argv[1], O_RDONLY) : -1;
    if (fd < 0)
        return 1;
    for (double end = thread_seconds() + atof(argv[2]); thread_seconds() < end;)
        if (pread(fd, bytes, sizeof bytes, 0) < 0)
            return 1;
    return 0;
}
