/* A program with several threads, one of which ends it: threads segv|exit|hog|idle. It is linked statically. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNK ((size_t)256 * 1024)
#define N_THREADS 4

static void *work(void *argument) {
    const char *mode = argument;

    if (strcmp(mode, "exit") == 0)
        _exit(139);
    while (strcmp(mode, "idle") != 0) {
        int protection = strcmp(mode, "segv") == 0 ? PROT_NONE : PROT_WRITE;

        memset(mmap(NULL, CHUNK, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, CHUNK);
    }
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    static char idle[] = "idle";
    pthread_t thread = 0;

    for (int i = 0; argc == 2 && i < N_THREADS; i++)
        if (pthread_create(&thread, NULL, work, i < N_THREADS / 2 ? idle : argv[1]) != 0)
            return EXIT_FAILURE;
    return argc == 2 ? pthread_join(thread, NULL) : EXIT_FAILURE;
}
