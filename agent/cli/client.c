#include "agent/cli/client.h"

#include <stdio.h>
#include <sys/time.h>
#include <time.h>

#include "agent/daemon/protocol.h"
#include "basic/text.h"
#include "basic/timespan.h"
#include "policy/model/names.h"

#define PATIENCE_SEC 20
#define CHUNK (64 * KIB)

static int name_failure(int code, Error *error) {
    if (code == ENOENT || code == ECONNREFUSED)
        return error_set(error, -ESRCH, "the daemon is not running; see systemctl status podmend");
    if (code == EACCES)
        return error_set(error, -code, CONTROL_SOCKET " is for root only");
    if (code == EAGAIN)
        return error_set(error, -ETIMEDOUT, "the daemon has not answered within %d s", PATIENCE_SEC);
    return error_set(error, -code, "cannot talk to the daemon on " CONTROL_SOCKET ": %s", strerror(code));
}

static int receive_reply(int fd, cJSON **ret, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    for (ssize_t n = 1; n > 0; size += (size_t)n) {
        if (size > CONTROL_REPLY_MAX)
            return error_set(error, -EFBIG, "the daemon's answer is longer than %zu MiB", CONTROL_REPLY_MAX / MIB);
        text = xrealloc(text, size + CHUNK + 1);
        n = TEMP_FAILURE_RETRY(recv(fd, text + size, CHUNK, 0));
        if (n < 0)
            return name_failure(errno, error);
    }
    text[size] = '\0';

    _cleanup_json_ cJSON *reply = json_parse(text, size);
    if (!reply)
        return error_set(error, -EBADMSG, "the daemon hung up before it had answered");
    if (json_string(reply, "error"))
        return error_set(error, -EREMOTEIO, "%s", json_string(reply, "error"));
    *ret = TAKE_PTR(reply);
    return 0;
}

int client_ask(const char *request, cJSON **ret, Error *error) {
    struct sockaddr_un address = CONTROL_ADDRESS;
    struct timeval patience = {.tv_sec = PATIENCE_SEC};
    _cleanup_free_ char *line = xasprintf("%s\n", request);

    if (geteuid() != 0)
        return name_failure(EACCES, error);

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
        return name_failure(errno, error);
    return receive_reply(fd, ret, error);
}

bool client_parse_arguments(int argc, char **argv, bool *ret_json, const char **ret_word) {
    for (int i = 1; i < argc; i++) {
        if (ret_json && streq(argv[i], "--json"))
            *ret_json = true;
        else if (ret_word && !*ret_word && argv[i][0] != '-')
            *ret_word = argv[i];
        else {
            _cleanup_free_ char *typed = text_escape(argv[i], 80);

            (void)fprintf(stderr, "podmend: %s does not take \"%s\"; see podmend %s --help\n", argv[0], typed, argv[0]);
            return false;
        }
    }
    return true;
}

bool client_parse_pod(const char *verb, const char *word, char **ret_namespace, const char **ret_name) {
    const char *slash = word ? strchr(word, '/') : NULL;
    _cleanup_free_ char *namespace = slash ? xstrndup(word, (size_t)(slash - word)) : NULL;

    if (!slash || !object_name_is_valid(namespace) || !object_name_is_valid(slash + 1)) {
        (void)fprintf(stderr, "podmend: %s takes NAMESPACE/POD, as in default/web-0; podmend status lists the pods\n",
                      verb);
        return false;
    }
    *ret_namespace = TAKE_PTR(namespace);
    *ret_name = slash + 1;
    return true;
}

int client_fail(const Error *error, int status) {
    (void)fprintf(stderr, "podmend: %s\n", error->message);
    return status;
}

void client_print_json(const cJSON *json) {
    _cleanup_free_ char *text = json_print(json);

    puts(text);
}

const char *client_text(const cJSON *json, const char *path) {
    return string_or(json_string(json, path), "");
}

char *client_format_time(usec_t wall_usec) {
    char text[sizeof("YYYY-MM-DDThh:mm:ssZ")];
    time_t seconds = (time_t)(wall_usec / USEC_PER_SEC);
    struct tm parts;

    return gmtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%FT%TZ", &parts) > 0 ? xstrdup(text) : NULL;
}

char *client_format_when(const cJSON *prospect) {
    int64_t seconds = json_int(prospect, "inSeconds", -1);

    if (seconds < 0)
        return NULL;
    return seconds == 0 ? xstrdup("now") : xasprintf("in %s", FORMAT_SPAN((usec_t)seconds * USEC_PER_SEC));
}
