/* The soonest that a process can learn of an OOM kill: podmend's BPF program with nothing behind it. Until its input
 * ends, it prints for each victim when it was marked, when that was read (monotonic nanoseconds), and its cgroups. */
#include <bpf/libbpf.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <victim.skel.h>

#include "agent/kernel/victim.h"

static int on_victim(void *userdata, void *data, size_t size) {
    const Victim *victim = data;
    struct timespec now;

    (void)userdata;
    (void)size;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%llu %lld", victim->time_nsec, now.tv_sec * 1000000000LL + now.tv_nsec);
    for (unsigned i = 0; i < victim->n_names && i < VICTIM_NAMES_MAX; i++)
        printf(" %s", victim->names[i]);
    printf("\n");
    return 0;
}

int main(void) {
    struct victim_bpf *program = victim_bpf__open_and_load();
    int fd = program ? bpf_map__fd(program->maps.victims) : -1;
    struct ring_buffer *ring = program ? ring_buffer__new(fd, on_victim, NULL, NULL) : NULL;

    if (!ring || victim_bpf__attach(program) < 0) {
        perror("cannot set up the BPF program");
        return 1;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready\n");

    struct pollfd fds[] = {{.fd = fd, .events = POLLIN}, {.fd = 0, .events = POLLIN}};
    while (poll(fds, 2, -1) > 0 && fds[1].revents == 0)
        (void)ring_buffer__consume(ring);

    ring_buffer__free(ring);
    victim_bpf__destroy(program);
    return 0;
}
