/* Prints the nanoseconds that one turn takes in each of three loops: fork and exit, a signal that the process sends to
 * itself and handles, and a signal to another process that ignores it. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t other;

static double now_nsec(void) {
    struct timespec now;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void on_signal(int number) {
    (void)number;
}

static void fork_and_exit(void) {
    pid_t child = fork();

    if (child == 0)
        _exit(EXIT_SUCCESS);
    (void)waitpid(child, NULL, 0);
}

static void signal_itself(void) {
    (void)kill(getpid(), SIGUSR1);
}

static void signal_another(void) {
    (void)kill(other, SIGURG);
}

static double time_loop(void (*turn)(void), int n_turns) {
    double began = now_nsec();

    for (int i = 0; i < n_turns; i++)
        turn();
    return (now_nsec() - began) / n_turns;
}

int main(void) {
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) < 0 || signal(SIGUSR1, on_signal) == SIG_ERR)
        return EXIT_FAILURE;
    other = fork();
    if (other < 0)
        return EXIT_FAILURE;
    while (other == 0)
        pause();

    double forks = time_loop(fork_and_exit, 500), own = time_loop(signal_itself, 50000);
    printf("%f %f %f\n", forks, own, time_loop(signal_another, 100000));
    return kill(other, SIGKILL) < 0 || waitpid(other, NULL, 0) < 0;
}
