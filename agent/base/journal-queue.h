/* The way to journald's socket. It never blocks: what journald does not take waits, in order, and is tried again from
 * the loop. Where there has never been a journal, nothing waits. */
#pragma once

#include <sys/queue.h>

#include "agent/base/loop.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define JOURNAL_QUEUE_MAX MIB

typedef struct Datagram Datagram;

/* It starts zeroed, but for the handlers and an fd of -1. */
typedef struct JournalQueue {
    void (*dropped)(void);
    /* Nothing waits any more, and so many entries were dropped since the last call. It may send. */
    void (*caught_up)(uint64_t n_dropped);

    int fd;
    bool has_journal;
    STAILQ_HEAD(, Datagram) waiting;
    size_t size;
    uint64_t n_dropped, n_unreported;
    uint64_t n_stalls; /* retries since journald last took an entry */
    Timer timer;
} JournalQueue;

/* text is an entry in the native protocol. Debug entries may fill only half of the queue, to leave room for events. */
void journal_queue_send(JournalQueue *queue, const char *text, bool is_debug);
/* Waits for journald at most so long, and empties the queue. Returns the number of losses that were not reported. */
uint64_t journal_queue_flush(JournalQueue *queue, usec_t timeout_usec);
