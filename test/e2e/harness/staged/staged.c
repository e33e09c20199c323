/* Dies as it is told: each argument is a step, NAME or NAME:NUMBER:..., with sizes in KiB and times in seconds. It is
 * linked statically. staged.py and Staged.java know some of the same steps. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define BLOCK_SIZE (1024 * KIB)
#define PORT 8080
#define TICK_USEC 250000

typedef enum Health {
    WELL,
    FAILING,
    HANGING,
    COMPUTING,
    READING
} Health;

static _Atomic Health health;
static char block[BLOCK_SIZE] __attribute__((aligned(4096)));

static double seconds_on(clockid_t clock) {
    struct timespec now;

    (void)clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *take(double kib) {
    size_t size = (size_t)kib * KIB;

    return size > 0 ? mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) : NULL;
}

static void start_thread(void *(*run)(void *argument)) {
    pthread_t thread = 0;

    if (pthread_create(&thread, NULL, run, NULL) != 0) {
        (void)fputs("cannot start a thread\n", stderr);
        _exit(EXIT_FAILURE);
    }
}

static void *idle(void *unused) {
    while (pause() < 0)
        ;
    return unused;
}

static void *burn(void *unused) {
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) >= 0)
        ;
    return unused;
}

static void answer(int client) {
    char request[KIB];

    if (read(client, request, sizeof request) < 0 || health == HANGING)
        return;
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 1; health == COMPUTING;)
        if (seconds_on(CLOCK_THREAD_CPUTIME_ID) > end)
            break;
    if (health == READING && read(open("/disk/file", O_RDONLY | O_DIRECT), block, sizeof block) < 0)
        abort();
    (void)dprintf(client, "HTTP/1.0 %s\r\n\r\n", health == FAILING ? "500 Broken" : "200 OK");
    (void)close(client);
}

static void *serve(void *unused) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    int server = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(server, (struct sockaddr *)&address, sizeof address) < 0 || listen(server, SOMAXCONN) < 0)
        abort();
    for (int client = 0; (client = accept(server, NULL, NULL)) >= 0;)
        answer(client);
    return unused;
}

/* At a steady rate, with up to so much more that comes and goes. With a file, that grows in place of the process. */
static void grow(double seconds, double per_second, double noise, int file) {
    double start = seconds_on(CLOCK_MONOTONIC), taken = 0;

    for (double now = 0; (now = seconds_on(CLOCK_MONOTONIC) - start) < seconds;) {
        double extra = noise * drand48(), more = (double)(long)((now * per_second - taken) / 4) * 4;
        void *passing = take(extra);

        if (file < 0)
            (void)take(more);
        else if (more > 0)
            (void)fallocate(file, 0, (off_t)taken * (off_t)KIB, (off_t)more * (off_t)KIB);
        taken += more;
        (void)usleep(TICK_USEC);
        if (passing)
            (void)munmap(passing, (size_t)extra * KIB);
    }
}

/* The file is sparse, so its pages are clean, and are this container's own. */
static void fill_page_cache(double kib) {
    int file = open("/disk", O_TMPFILE | O_RDWR, 0600);

    if (ftruncate(file, (off_t)kib * (off_t)KIB) < 0)
        abort();
    while (read(file, block, sizeof block) > 0)
        ;
}

static void fork_until_refused(bool reaps) {
    for (pid_t child = 0; (child = fork()) >= 0;)
        if (child == 0) {
            (void)sleep(reaps ? 2 : 9999);
            _exit(EXIT_SUCCESS);
        }
    while (reaps && wait(NULL) > 0)
        ;
}

static bool set_health(const char *step) {
    static const char *const names[] = {"well", "fail", "hang", "compute", "read"};

    for (Health each = WELL; each <= READING; each++)
        if (strcmp(step, names[each]) == 0) {
            health = each;
            return true;
        }
    return false;
}

static void run(const char *step, const double *numbers) {
    if (strcmp(step, "serve") == 0)
        start_thread(serve);
    else if (strcmp(step, "burn") == 0)
        start_thread(burn);
    else if (strcmp(step, "take") == 0)
        (void)take(numbers[0]);
    else if (strcmp(step, "grow") == 0)
        grow(numbers[0], numbers[1], numbers[2], -1);
    else if (strcmp(step, "fill") == 0)
        grow(numbers[0], numbers[1], 0, open("/dev/shm/file", O_CREAT | O_WRONLY, 0600));
    else if (strcmp(step, "share") == 0)
        (void)mmap(NULL, (size_t)numbers[0] * KIB, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    else if (strcmp(step, "cache") == 0)
        fill_page_cache(numbers[0]);
    else if (strcmp(step, "fork") == 0)
        fork_until_refused(numbers[0] != 0);
    else if (strcmp(step, "threads") == 0)
        for (;;)
            start_thread(idle);
    else if (strcmp(step, "await") == 0)
        while (access("/disk/go", F_OK) < 0)
            (void)usleep(TICK_USEC);
    else if (strcmp(step, "segv") == 0)
        memset(mmap(NULL, KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, KIB);
    else if (strcmp(step, "exit") == 0)
        _exit((int)numbers[0]);
    else if (!set_health(step))
        abort();
}

int main(int argc, char **argv) {
    (void)signal(SIGPIPE, SIG_IGN);
    for (int i = 1; i < argc; i++) {
        const char *step = strsep(&argv[i], ":");
        double numbers[3] = {0};

        for (size_t n = 0; n < 3 && argv[i]; n++)
            numbers[n] = strtod(strsep(&argv[i], ":"), NULL);
        run(step, numbers);
    }
    return idle(NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
