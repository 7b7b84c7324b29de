/* brief_threads COUNT: starts and joins that many threads. Before and after, it prints how many
 * perf events its parent has open. */
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_events_of_parent(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)getppid());
    DIR *folder = opendir(path);
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[64] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "perf_event");
    }
    printf("%d\n", count);
    if (folder)
        closedir(folder);
}

static void *nothing(void *argument) {
    return argument;
}

int main(int argc, char **argv) {
    print_events_of_parent();
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) == 0)
            pthread_join(thread, NULL);
    }
    usleep(100000);
    print_events_of_parent();
}
