#include "agent/kernel/tracer.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <probes.skel.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/kernel/oom-dedup.h"

struct Tracer {
    const KernelHandlers *handlers;
    struct probes_bpf *program;
    struct ring_buffer *ring;
    sd_event_source *source;
    uint64_t n_dropped, n_missed;
    OomDedup dedup;
    Witness witness;
};

DEFINE_CLEANUP(Tracer *, tracer_free)
DEFINE_CLEANUP(struct btf *, btf__free)

static const struct btf_type *resolve(const struct btf *btf, uint32_t id) {
    int resolved = btf__resolve_type(btf, id);

    return btf__type_by_id(btf, resolved < 0 ? 0 : (uint32_t)resolved);
}

/* The newer form was backported, so the kernel's version says nothing. */
int tracer_check_kernel(const struct btf *btf, Error *error) {
    int id = btf__find_by_name_kind(btf, "btf_trace_mark_victim", BTF_KIND_TYPEDEF);
    const struct btf_type *pointer = id > 0 ? resolve(btf, (uint32_t)id) : NULL;
    const struct btf_type *probe = pointer && btf_is_ptr(pointer) ? resolve(btf, pointer->type) : NULL;

    if (!probe || !btf_is_func_proto(probe) || btf_vlen(probe) < 2)
        return error_set(error, -EOPNOTSUPP, "this kernel has no mark_victim tracepoint");
    /* The first parameter is the probe's own data. */
    return btf_is_ptr(resolve(btf, btf_params(probe)[1].type));
}

static int check_running_kernel(Error *error) {
    _cleanup_(btf__freep) struct btf *btf = btf__load_vmlinux_btf();

    if (!btf)
        return error_set(error, -EOPNOTSUPP,
                         "this kernel has no readable BTF in /sys/kernel/btf/vmlinux (CONFIG_DEBUG_INFO_BTF)");
    return tracer_check_kernel(btf, error);
}

static int on_sighting(void *userdata, void *data, _unused_ size_t size) {
    Tracer *tracer = userdata;
    const KernelHandlers *handlers = tracer->handlers;
    const Sighting *sighting = data;
    OomKill kill;

    if (sighting->kind == SIGHTING_VICTIM) {
        if (oom_dedup_is_new(&tracer->dedup, sighting, &kill))
            handlers->killed(handlers->userdata, &kill);
        else {
            kill = oom_kill_from_sighting(sighting);
            handlers->killed_too(handlers->userdata, &kill);
        }
        return 0;
    }

    const char *id = witness_note(&tracer->witness, sighting);
    if (id && sighting->kind == SIGHTING_EXIT)
        handlers->exited(handlers->userdata, id, sighting->exit.start_nsec / NSEC_PER_USEC);
    else if (id && sighting->signal.number != SIGKILL && signal_is_from_runtime(&sighting->signal))
        handlers->stopping(handlers->userdata, id);
    return 0;
}

static uint64_t count_new(const __u64 *counter, uint64_t *seen) {
    uint64_t n_new = __atomic_load_n(counter, __ATOMIC_RELAXED) - *seen;

    *seen += n_new;
    return n_new;
}

static int on_readable(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata) {
    Tracer *tracer = userdata;

    (void)ring_buffer__consume(tracer->ring);

    /* A drop means a full ring, so a wake-up always follows it. */
    uint64_t n_dropped = count_new(&tracer->program->bss->n_dropped, &tracer->n_dropped);
    if (n_dropped > 0)
        tracer->handlers->dropped(tracer->handlers->userdata, n_dropped);
    if (count_new(&tracer->program->bss->n_missed, &tracer->n_missed) > 0) {
        tracer->witness.since_usec = clock_monotonic();
        tracer->handlers->exited(tracer->handlers->userdata, NULL, 0);
    }
    return 0;
}

static int refused(Error *error, int r, const char *what) {
    return error_set(
        error, r, "cannot %s: %s%s", what, strerror(-r),
        r == -EPERM
            ? " (it takes CAP_BPF, CAP_PERFMON, the bpf system call and, before Linux 5.11, LimitMEMLOCK=infinity)"
            : "");
}

static int watch_ring(Tracer *tracer, Error *error) {
    int fd = bpf_map__fd(tracer->program->maps.sightings);

    tracer->ring = ring_buffer__new(fd, on_sighting, tracer, NULL);
    if (!tracer->ring)
        return refused(error, -errno, "map the eBPF ring buffer");

    int r = sd_event_add_io(loop_get(), &tracer->source, fd, EPOLLIN, on_readable, tracer);
    /* A kill must be known before the exit that it causes is judged. */
    if (r >= 0)
        r = sd_event_source_set_priority(tracer->source, SD_EVENT_PRIORITY_IMPORTANT);
    return r < 0 ? refused(error, r, "watch the eBPF ring buffer") : 0;
}

/* An entry per line, since the verifier's log comes as one message that is longer than a field may be. */
_printf_(2, 0) static int on_libbpf_message(_unused_ enum libbpf_print_level level, const char *format,
                                            va_list arguments) {
    if (!journal_wants_debug())
        return 0;

    _cleanup_free_ char *text = xvasprintf(format, arguments);
    char *rest = NULL;

    for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        journal_debug(NULL, "%s%s", startswith(line, "libbpf: ") ? "" : "libbpf: ", line);
    return 0;
}

static int load_program(Tracer *tracer, Error *error) {
    struct stat namespace;

    int victim_is_task = check_running_kernel(error);
    if (victim_is_task < 0)
        return victim_is_task;
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return refused(error, -errno, "read /proc/self/ns/pid");

    tracer->program = probes_bpf__open();
    if (!tracer->program)
        return refused(error, -errno, "open the eBPF program");
    tracer->program->rodata->victim_is_task = victim_is_task;
    tracer->program->rodata->node_pid_namespace = (uint32_t) namespace.st_ino;
    tracer->program->rodata->page_size = (uint32_t)getpagesize();

    int r = probes_bpf__load(tracer->program);
    return r < 0 ? refused(error, r, "load the eBPF program") : 0;
}

int tracer_new(const KernelHandlers *handlers, Tracer **ret, Error *error) {
    _cleanup_(tracer_freep) Tracer *tracer = NEW(Tracer);

    tracer->handlers = handlers;
    (void)libbpf_set_print(on_libbpf_message);

    int r = load_program(tracer, error);
    if (r < 0)
        return r;

    r = watch_ring(tracer, error);
    if (r < 0)
        return r;

    r = probes_bpf__attach(tracer->program);
    if (r < 0)
        return refused(error, r, "attach to the tracepoints");

    tracer->witness.since_usec = clock_monotonic();
    *ret = TAKE_PTR(tracer);
    return 0;
}

void tracer_free(Tracer *tracer) {
    if (!tracer)
        return;
    sd_event_source_disable_unref(tracer->source);
    ring_buffer__free(tracer->ring);
    probes_bpf__destroy(tracer->program);
    witness_done(&tracer->witness);
    free(tracer);
}

const Witness *tracer_witness(const Tracer *tracer) {
    return &tracer->witness;
}
