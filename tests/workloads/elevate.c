/* Made setuid inside the emulated machine, it stands in for sudo. */
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && setuid(0) == 0)
        execvp(argv[1], argv + 1);
    return 99;
}
