#include "agent/kernel/tracer.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <victim.skel.h>

#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/kernel/sieve.h"

struct Tracer {
    const OomHandlers *handlers;
    struct victim_bpf *program;
    struct ring_buffer *ring;
    sd_event_source *source;
    uint64_t n_dropped;
    Sieve sieve;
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
    if (!btf_is_ptr(resolve(btf, btf_params(probe)[1].type)))
        return error_set(error, -EOPNOTSUPP,
                         "this kernel's mark_victim tracepoint gives only a thread ID, not the task (Linux 6.9 and "
                         "updated long-term kernels give the task)");
    return 0;
}

static int check_running_kernel(Error *error) {
    _cleanup_(btf__freep) struct btf *btf = btf__load_vmlinux_btf();

    if (!btf)
        return error_set(error, -EOPNOTSUPP,
                         "this kernel has no readable BTF in /sys/kernel/btf/vmlinux (CONFIG_DEBUG_INFO_BTF)");
    return tracer_check_kernel(btf, error);
}

static int on_victim(void *userdata, void *data, size_t size) {
    Tracer *tracer = userdata;
    OomKill kill;

    if (size >= sizeof(Victim) && sieve_pass(&tracer->sieve, data, &kill))
        tracer->handlers->killed(tracer->handlers->userdata, &kill);
    return 0;
}

static int on_readable(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata) {
    Tracer *tracer = userdata;

    (void)ring_buffer__consume(tracer->ring);

    /* A drop means a full ring, so a wake-up always follows it. */
    uint64_t n_new = __atomic_load_n(&tracer->program->bss->n_dropped, __ATOMIC_RELAXED) - tracer->n_dropped;
    tracer->n_dropped += n_new;
    if (n_new > 0 && tracer->handlers->dropped)
        tracer->handlers->dropped(tracer->handlers->userdata, n_new);
    return 0;
}

static int refused(Error *error, int r, const char *what) {
    return error_set(error, r, "cannot %s: %s%s", what, strerror(-r),
                     r == -EPERM ? " (it takes CAP_BPF, CAP_PERFMON and the bpf system call)" : "");
}

static int watch_ring(Tracer *tracer, Error *error) {
    int fd = bpf_map__fd(tracer->program->maps.victims);

    tracer->ring = ring_buffer__new(fd, on_victim, tracer, NULL);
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

int tracer_new(const OomHandlers *handlers, Tracer **ret, Error *error) {
    _cleanup_(tracer_freep) Tracer *tracer = NEW(Tracer);

    tracer->handlers = handlers;
    (void)libbpf_set_print(on_libbpf_message);

    int r = check_running_kernel(error);
    if (r < 0)
        return r;

    tracer->program = victim_bpf__open_and_load();
    if (!tracer->program)
        return refused(error, -errno, "load the eBPF program");

    r = watch_ring(tracer, error);
    if (r < 0)
        return r;

    r = victim_bpf__attach(tracer->program);
    if (r < 0)
        return refused(error, r, "attach to the mark_victim tracepoint");

    *ret = TAKE_PTR(tracer);
    return 0;
}

void tracer_free(Tracer *tracer) {
    if (!tracer)
        return;
    sd_event_source_disable_unref(tracer->source);
    ring_buffer__free(tracer->ring);
    victim_bpf__destroy(tracer->program);
    free(tracer);
}
