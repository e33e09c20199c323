#include "agent/base/journal-queue.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A burst that is only a little ahead of journald is soon sent, and a journald that is stopped costs little. */
#define RETRY_FIRST_USEC USEC_PER_MSEC
#define RETRY_MAX_USEC (500 * USEC_PER_MSEC)
/* As libsystemd asks for. It also bounds the size of one entry. */
#define SEND_BUFFER_SIZE (8 * MIB)

struct Datagram {
    STAILQ_ENTRY(Datagram) link;
    size_t size;
    char text[];
};

/* The socket is not connected, so each entry finds the journald that runs now. */
static int transmit(JournalQueue *queue, const char *text, size_t size) {
    static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = JOURNAL_SOCKET};

    if (queue->fd < 0) {
        queue->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (queue->fd < 0)
            return -errno;
        (void)setsockopt(queue->fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_SIZE}, sizeof(int));
    }
    if (sendto(queue->fd, text, size, MSG_DONTWAIT | MSG_NOSIGNAL, (const struct sockaddr *)&address, sizeof address) <
        0)
        return -errno;
    return 0;
}

static void count_drop(JournalQueue *queue) {
    queue->n_dropped++;
    queue->n_unreported++;
    queue->dropped();
}

/* Returns false if the entry is to be tried again. */
static bool offer(JournalQueue *queue, const char *text, size_t size) {
    int r = transmit(queue, text, size);

    if (r >= 0 || r == -EAGAIN)
        queue->has_journal = true;
    /* A socket that was there and is gone is being restarted. */
    if (!queue->has_journal)
        return true;
    if (r == -EMSGSIZE)
        count_drop(queue);
    return r >= 0 || r == -EMSGSIZE;
}

static void remove_first(JournalQueue *queue) {
    Datagram *first = STAILQ_FIRST(&queue->waiting);

    STAILQ_REMOVE_HEAD(&queue->waiting, link);
    queue->size -= first->size;
    free(first);
}

static void drain(JournalQueue *queue) {
    while (!STAILQ_EMPTY(&queue->waiting)) {
        const Datagram *first = STAILQ_FIRST(&queue->waiting);

        if (!offer(queue, first->text, first->size))
            return;
        remove_first(queue);
        queue->n_stalls = 0;
    }

    uint64_t n_unreported = queue->n_unreported;
    queue->n_unreported = 0;
    if (n_unreported > 0)
        queue->caught_up(n_unreported);
}

static void retry_later(JournalQueue *queue) {
    if (!STAILQ_EMPTY(&queue->waiting))
        timer_advance(&queue->timer, usec_doubled(RETRY_FIRST_USEC, queue->n_stalls, RETRY_MAX_USEC));
}

static void on_timer(void *userdata) {
    JournalQueue *queue = userdata;

    queue->n_stalls++;
    drain(queue);
    retry_later(queue);
}

static void append(JournalQueue *queue, const char *text, size_t size) {
    Datagram *datagram = xcalloc(1, sizeof *datagram + size);

    datagram->size = size;
    memcpy(datagram->text, text, size);
    if (STAILQ_EMPTY(&queue->waiting))
        STAILQ_INIT(&queue->waiting);
    STAILQ_INSERT_TAIL(&queue->waiting, datagram, link);
    queue->size += size;

    if (!queue->timer.source)
        timer_init(&queue->timer, on_timer, queue);
    retry_later(queue);
}

void journal_queue_send(JournalQueue *queue, const char *text, bool is_debug) {
    size_t size = strlen(text), max = is_debug ? JOURNAL_QUEUE_MAX / 2 : JOURNAL_QUEUE_MAX;

    drain(queue);
    if (STAILQ_EMPTY(&queue->waiting) && offer(queue, text, size))
        return;
    if (queue->size + size > max)
        count_drop(queue);
    else
        append(queue, text, size);
}

uint64_t journal_queue_flush(JournalQueue *queue, usec_t timeout_usec) {
    usec_t deadline_usec = usec_add(clock_monotonic(), timeout_usec);

    /* Not on the loop, where other work would go on. */
    drain(queue);
    while (!STAILQ_EMPTY(&queue->waiting) && clock_monotonic() < deadline_usec) {
        (void)usleep(RETRY_FIRST_USEC);
        drain(queue);
    }
    while (!STAILQ_EMPTY(&queue->waiting)) {
        remove_first(queue);
        count_drop(queue);
    }
    timer_done(&queue->timer);
    return queue->n_unreported;
}
