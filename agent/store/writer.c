/* A request is the directory, each name and its text, and an empty name. The reply is the failure, or empty. Each of
 * these ends with a NUL. */
#include "agent/store/writer.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/base/child.h"
#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/store/ledger.h"

#define WRITE_TIMEOUT_USEC (60 * USEC_PER_SEC) /* per file */

struct Writer {
    void (*done)(void *userdata, const char *failure);
    void *userdata;
    Child *child;
    sd_event_source *source; /* owns the socket */
    Timer timeout;
    bool busy;
    char *request;
    size_t size, n_sent;
};

int batch_write(const char *directory, const Labels *batch, Error *error) {
    _cleanup_free_ char *pods = xasprintf("%s/" LEDGER_PODS_DIR, directory);
    int result = 0;

    if (access(pods, F_OK) < 0) {
        (void)mkdir(directory, 0700);
        (void)mkdir(pods, 0700);
    }
    FOREACH(file, batch->items, batch->n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, file->key);
        int r = 0;

        /* Removals go on after a failure, since they make room. */
        if (!*file->value)
            r = file_remove(path, error);
        else if (result >= 0)
            r = file_replace(path, file->value, 0600, true, error);
        result = MIN(result, r);
    }
    return result;
}

/* NULL at the end of the input, also in the middle of a string. */
static char *read_string(FILE *input) {
    _cleanup_free_ char *text = NULL;
    size_t allocated = 0;
    ssize_t n = getdelim(&text, &allocated, '\0', input);

    return n > 0 && text[n - 1] == '\0' ? TAKE_PTR(text) : NULL;
}

static bool read_batch(FILE *input, Labels *batch) {
    for (;;) {
        _cleanup_free_ char *name = read_string(input);
        _cleanup_free_ char *text = isempty(name) ? NULL : read_string(input);

        if (!text)
            return streq(name, "");
        labels_set(batch, name, text);
    }
}

static int child_serve(_unused_ void *argument) {
    for (;;) {
        _cleanup_free_ char *directory = read_string(stdin);
        _cleanup_(labels_done) Labels batch = {0};
        Error error;

        if (!directory || !read_batch(stdin, &batch))
            return EXIT_SUCCESS;

        const char *reply = batch_write(directory, &batch, &error) < 0 ? error.message : "";
        if (write(STDIN_FILENO, reply, strlen(reply) + 1) < 0)
            return EXIT_FAILURE;
    }
}

void writer_cancel(Writer *writer) {
    child_cancel(&writer->child);
    writer->source = sd_event_source_disable_unref(writer->source);
    timer_stop(&writer->timeout);
    free(TAKE_PTR(writer->request));
    writer->busy = false;
}

/* The next batch gets a new child. */
static void fail(Writer *writer, int r) {
    bool was_busy = writer->busy;

    writer_cancel(writer);
    if (was_busy)
        writer->done(writer->userdata, r == -EPIPE ? "the process that writes them has ended" : strerror(-r));
}

static void on_timeout(void *userdata) {
    fail(userdata, -ETIMEDOUT);
}

static void on_child_ended(void *userdata, _unused_ int status, _unused_ const char *output) {
    fail(userdata, -EPIPE);
}

static int send_request(Writer *writer) {
    ssize_t n = send(sd_event_source_get_io_fd(writer->source), writer->request + writer->n_sent,
                     writer->size - writer->n_sent, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (n < 0 && errno != EAGAIN)
        return -errno;
    writer->n_sent += (size_t)MAX(n, 0);
    if (writer->n_sent == writer->size)
        free(TAKE_PTR(writer->request));
    return sd_event_source_set_io_events(writer->source, writer->request ? EPOLLOUT : EPOLLIN);
}

static int receive_reply(Writer *writer, int fd) {
    Error reply = {0};

    if (recv(fd, reply.message, sizeof reply.message, MSG_DONTWAIT) <= 0)
        return -EPIPE;
    timer_stop(&writer->timeout);
    writer->busy = false;
    writer->done(writer->userdata, string_or(reply.message, NULL));
    return 0;
}

static int on_socket(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata) {
    Writer *writer = userdata;

    int r = writer->request ? send_request(writer) : receive_reply(writer, fd);
    if (r < 0)
        fail(writer, r);
    return 0;
}

static int start_child(Writer *writer) {
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    _cleanup_close_ int theirs = ends[1];
    int r = sd_event_add_io(loop_get(), &writer->source, ends[0], EPOLLIN, on_socket, writer);
    if (r < 0) {
        closep(&ends[0]);
        return r;
    }
    (void)sd_event_source_set_io_fd_own(writer->source, true);
    return child_start(&writer->child, &(ChildJob){.run = child_serve,
                                                   .input_fd = theirs,
                                                   .finish_on_stop = true,
                                                   .done = on_child_ended,
                                                   .userdata = writer});
}

static void add_string(Writer *writer, const char *text) {
    size_t size = strlen(text) + 1;

    writer->request = xrealloc(writer->request, writer->size + size);
    memcpy(writer->request + writer->size, text, size);
    writer->size += size;
}

void writer_begin(Writer *writer, const char *directory, const Labels *batch) {
    int r = writer->child ? 0 : start_child(writer);

    writer->busy = true;
    writer->size = writer->n_sent = 0;
    add_string(writer, directory);
    FOREACH(file, batch->items, batch->n) {
        add_string(writer, file->key);
        add_string(writer, file->value);
    }
    add_string(writer, "");

    timer_set(&writer->timeout, WRITE_TIMEOUT_USEC * batch->n);
    if (r >= 0)
        r = send_request(writer);
    if (r < 0)
        fail(writer, r);
}

bool writer_is_busy(const Writer *writer) {
    return writer->busy;
}

Writer *writer_new(void (*done)(void *userdata, const char *failure), void *userdata) {
    Writer *writer = NEW(Writer);

    *writer = (Writer){.done = done, .userdata = userdata};
    timer_init(&writer->timeout, on_timeout, writer);
    return writer;
}

void writer_free(Writer *writer) {
    if (!writer)
        return;
    writer_cancel(writer);
    timer_done(&writer->timeout);
    free(writer);
}
