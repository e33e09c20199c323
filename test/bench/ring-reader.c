/* The soonest that a process can learn of an OOM kill: podmend's BPF program with nothing behind it. Until its input
 * ends, it prints for each victim when it was marked, when that was read (monotonic nanoseconds), and its cgroups. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <probes.skel.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/kernel/sighting.h"
#include "agent/kernel/tracer.h"

static int on_victim(void *userdata, void *data, size_t size) {
    const Sighting *victim = data;
    struct timespec now;

    (void)userdata;
    (void)size;
    if (victim->kind != SIGHTING_VICTIM)
        return 0;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%llu %lld", victim->time_nsec, now.tv_sec * 1000000000LL + now.tv_nsec);
    for (unsigned i = 0; i < victim->n_cgroups && i < SIGHTING_CGROUPS_MAX; i++)
        printf(" %s", victim->cgroups[i].name);
    printf("\n");
    return 0;
}

static struct probes_bpf *load(void) {
    struct probes_bpf *program = probes_bpf__open();
    struct btf *btf = btf__load_vmlinux_btf();
    Error error;
    int victim_is_task = btf ? tracer_check_kernel(btf, &error) : -1;
    struct stat namespace;

    btf__free(btf);
    if (!program || victim_is_task < 0 || stat("/proc/self/ns/pid", &namespace) < 0)
        return NULL;
    program->rodata->victim_is_task = victim_is_task;
    program->rodata->node_pid_namespace = (__u32) namespace.st_ino;
    program->rodata->page_size = (__u32)getpagesize();
    return probes_bpf__load(program) < 0 ? NULL : program;
}

int main(void) {
    struct probes_bpf *program = load();
    int fd = program ? bpf_map__fd(program->maps.sightings) : -1;
    struct ring_buffer *ring = program ? ring_buffer__new(fd, on_victim, NULL, NULL) : NULL;

    if (!ring || probes_bpf__attach(program) < 0) {
        perror("cannot set up the BPF program");
        return 1;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready\n");

    struct pollfd fds[] = {{.fd = fd, .events = POLLIN}, {.fd = 0, .events = POLLIN}};
    while (poll(fds, 2, -1) > 0 && fds[1].revents == 0)
        (void)ring_buffer__consume(ring);

    ring_buffer__free(ring);
    probes_bpf__destroy(program);
    return 0;
}
