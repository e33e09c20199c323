#include "agent/kube/plugin.h"

#include <time.h>
#include <unistd.h>

#include "agent/base/child.h"
#include "agent/base/json.h"
#include "basic/text.h"
#include "basic/timespan.h"

#define RUN_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define PAUSE_MIN_USEC (2 * USEC_PER_SEC)
#define PAUSE_MAX_USEC USEC_PER_MINUTE

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct Plugin {
    const PluginSpec *spec;
    char *exec_info;
    Callback ready;
    void *userdata;
    Child *child;

    Identity identity;
    usec_t renew_wall_usec, expiry_wall_usec; /* 0 until a run has succeeded */
    bool rejected;

    Error failure; /* empty unless the last run failed */
    usec_t ended_usec, next_run_usec;
    unsigned n_quick_runs;
};

static char *make_exec_info(const Kubeconfig *kubeconfig, const char *authority) {
    _cleanup_json_ cJSON *info = cJSON_CreateObject();
    cJSON *spec = json_object_at(info, "spec");

    json_add_string(info, "apiVersion", kubeconfig->plugin.api_version);
    json_add_string(info, "kind", "ExecCredential");
    cJSON_AddFalseToObject(spec, "interactive");
    if (kubeconfig->plugin.wants_cluster) {
        _cleanup_free_ char *encoded = authority ? base64_encode(authority) : NULL;
        cJSON *cluster = json_object_at(spec, "cluster");

        json_add_string(cluster, "server", kubeconfig->server);
        if (kubeconfig->tls_server_name)
            json_add_string(cluster, "tls-server-name", kubeconfig->tls_server_name);
        if (kubeconfig->proxy_url)
            json_add_string(cluster, "proxy-url", kubeconfig->proxy_url);
        if (encoded)
            json_add_string(cluster, "certificate-authority-data", encoded);
    }
    return json_print(info);
}

Plugin *plugin_new(const Kubeconfig *kubeconfig, const char *authority, Callback ready, void *userdata) {
    Plugin *plugin = NEW(Plugin);

    plugin->spec = &kubeconfig->plugin;
    plugin->exec_info = make_exec_info(kubeconfig, authority);
    plugin->ready = ready;
    plugin->userdata = userdata;
    return plugin;
}

void plugin_free(Plugin *plugin) {
    if (!plugin)
        return;
    child_cancel(&plugin->child);
    identity_done(&plugin->identity);
    free(plugin->exec_info);
    free(plugin);
}

/* RFC 3339. */
static bool parse_time(const char *text, usec_t *ret) {
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);

    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, DIGITS);
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    if (!rest || *rest)
        return false;

    time_t seconds = timegm(&parts) - zone.tm_gmtoff;
    /* Go writes the year 1 for a time that is not set. */
    *ret = parts.tm_year + 1900 == 1 ? USEC_INFINITY : (usec_t)MAX(seconds, 1) * USEC_PER_SEC;
    return true;
}

int plugin_decode(const char *output, const char *api_version, Identity *identity, usec_t *ret_expiry_wall_usec,
                  Error *error) {
    _cleanup_free_ char *text = xstrdup(output);
    _cleanup_json_ cJSON *json = json_parse(text, strlen(text));
    const char *expires = json_string(json, "status.expirationTimestamp");
    usec_t expiry = USEC_INFINITY;

    if (!streq(json_string(json, "kind"), "ExecCredential"))
        return error_set(error, -EBADMSG, "its output is not an ExecCredential in JSON");
    if (!streq(json_string(json, "apiVersion"), api_version))
        return error_set(error, -EBADMSG, "its output does not have the apiVersion %s", api_version);
    if (expires && !parse_time(expires, &expiry))
        return error_set(error, -EBADMSG, "its expirationTimestamp is not an RFC 3339 time");

    identity->token = xstrdup(string_or(json_string(json, "status.token"), NULL));
    identity->certificate = xstrdup(string_or(json_string(json, "status.clientCertificateData"), NULL));
    identity->key = xstrdup(string_or(json_string(json, "status.clientKeyData"), NULL));
    if (!identity->token && !identity->certificate)
        return error_set(error, -EBADMSG, "it returned neither a token nor a certificate");

    int r = identity_check(identity, error);
    if (r >= 0)
        *ret_expiry_wall_usec = identity->certificate ? MIN(expiry, identity->not_after_wall_usec) : expiry;
    return r;
}

static int execute(void *argument) {
    static const char *const ours[] = {"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "JOURNAL_STREAM"};
    const Plugin *plugin = argument;
    const PluginSpec *spec = plugin->spec;
    _cleanup_free_ char **argv = xcalloc(spec->argv.n + 1, sizeof *argv);

    memcpy(argv, spec->argv.items, spec->argv.n * sizeof *argv);
    FOREACH(name, ours, ELEMENTSOF(ours))
        (void)unsetenv(*name);
    FOREACH(variable, spec->environment.items, spec->environment.n)
        (void)setenv(variable->key, variable->value, true);
    (void)setenv("KUBERNETES_EXEC_INFO", plugin->exec_info, true);
    execvp(spec->argv.items[0], argv);
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int check_status(int status, Error *error) {
    switch (status) {
    case 0:
        return 0;
    case -ETIMEDOUT:
        return error_set(error, status, "it did not end within %s", FORMAT_SPAN(RUN_TIMEOUT_USEC));
    case -EFBIG:
        return error_set(error, status, "it printed more than %zu bytes", PLUGIN_OUTPUT_MAX);
    case -EINTR:
        return error_set(error, status, "a signal killed it");
    case EXIT_NOT_FOUND:
        return error_set(error, -ENOENT, "it, or a program that it needs, was not found");
    case EXIT_CANNOT_RUN:
        return error_set(error, -EACCES, "it cannot be executed");
    default:
        return error_set(error, -EIO, "it exited with %d; run it by hand to see why", status);
    }
}

static int take_output(Plugin *plugin, const char *output, Error *error) {
    _cleanup_(identity_done) Identity identity = {0};
    usec_t expiry = 0;
    int r = plugin_decode(output, plugin->spec->api_version, &identity, &expiry, error);

    if (r < 0)
        return r;
    identity_done(&plugin->identity);
    plugin->identity = identity;
    identity = (Identity){0};
    plugin->rejected = false;
    plugin->expiry_wall_usec = expiry;
    plugin->renew_wall_usec = expiry - usec_sub(expiry, clock_wall()) / 5;
    return 0;
}

/* Plugins can be heavy. One that fails, or whose results are refused or already expired, is run less and less often. */
static void pause_runs(Plugin *plugin, bool fruitless) {
    usec_t now = clock_monotonic();

    if (!fruitless || now > plugin->ended_usec + 5 * PAUSE_MAX_USEC)
        plugin->n_quick_runs = 0;
    plugin->ended_usec = now;
    plugin->next_run_usec = now + usec_doubled(PAUSE_MIN_USEC, plugin->n_quick_runs++, PAUSE_MAX_USEC);
}

static void on_done(void *userdata, int status, const char *output) {
    Plugin *plugin = userdata;
    bool was_rejected = plugin->rejected;
    bool failed = check_status(status, &plugin->failure) < 0 || take_output(plugin, output, &plugin->failure) < 0;

    if (!failed)
        plugin->failure = (Error){0};
    pause_runs(plugin, failed || was_rejected || plugin_expired(plugin));
    plugin->ready(plugin->userdata);
}

static void start(Plugin *plugin) {
    ChildJob job = {
        .run = execute,
        .argument = plugin,
        .output_max = PLUGIN_OUTPUT_MAX,
        .timeout_usec = RUN_TIMEOUT_USEC,
        .done = on_done,
        .userdata = plugin,
    };
    int r = child_start(&plugin->child, &job);

    if (r < 0) {
        error_format(&plugin->failure, "it cannot be started: %s", strerror(-r));
        pause_runs(plugin, true);
    }
}

int plugin_refresh(Plugin *plugin, Error *error) {
    bool due = plugin->rejected || clock_wall() >= plugin->renew_wall_usec;

    if (due && !plugin->child && clock_monotonic() >= plugin->next_run_usec)
        start(plugin);
    if (!plugin->rejected && !plugin_expired(plugin))
        return 0;
    if (plugin->child)
        return -EINPROGRESS;
    /* With nothing better to be had for now, the server is the judge: it may be our clock that is wrong. */
    if (!*plugin->failure.message)
        return 0;

    _cleanup_free_ char *command = text_escape(plugin->spec->argv.items[0], 200);
    return error_set(error, -EIO, "the exec plugin %s failed: %s", command, plugin->failure.message);
}

const Identity *plugin_identity(const Plugin *plugin) {
    return &plugin->identity;
}

void plugin_rejected(Plugin *plugin) {
    plugin->rejected = true;
}

bool plugin_expired(const Plugin *plugin) {
    return clock_wall() >= plugin->expiry_wall_usec;
}
