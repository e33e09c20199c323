/* All that can be told of a kubeconfig without a server. Nothing here connects anywhere. */
#include "agent/kube/credentials.h"
#include "agent/kube/plugin.h"
#include "agent/kube/route.h"
#include "basic/text.h"
#include "test/unit/support/scratch.h"

#define PATH "/mnt/kube/config"
#define SECRET "s3cret"
#define V1 "client.authentication.k8s.io/v1"
#define SERVER "server: 'https://api.example:6443'"
#define TOKEN "token: " SECRET
#define WITH(cluster, user)                                                       \
    "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n" \
    "clusters: [{name: k, cluster: {" cluster "}}]\nusers: [{name: u, user: {" user "}}]\n"
#define EXEC(more) "exec: {apiVersion: " V1 ", " more "}"
#define ANSWER(status) "{\"kind\":\"ExecCredential\",\"apiVersion\":\"" V1 "\",\"status\":{" status "}}"

/* A kubeconfig with S between a key and its value, and E at the end of each line but the last. */
#define SPELLED(S, E)                                                                                                 \
    "clusters:" E "- name:" S "other" E "- cluster:" E "    certificate-authority:" S "../ca.crt" E "    server:" S   \
    "https://api.example" E "  name:" S "k" E "contexts:" E "- context:" E "    cluster:" S "k" E "    user:" S "u" E \
    "  name:" S "c" E "users:" E "- name:" S "u" E "  user:" E "    token:" S SECRET E "    exec:" S "null" E         \
    "current-context:" S "c"

static const char *const spellings[] = {
    SPELLED(" ", "\n") "\n",
    SPELLED(" ", "\n"),
    SPELLED(" ", "\r\n") "\r\n",
    "\xef\xbb\xbf" SPELLED(" ", "\n"),
    SPELLED("\t", "\t\n"),
    SPELLED("  ", "  \n\n") " ",
    "---\n" SPELLED(" ", " # note\n") "\n---\nmore: documents\n",
    "x: &path ../ca.crt\n" WITH("server: old, server: 'https://api.example', certificate-authority: *path", TOKEN),
    "{\n\t\"current-context\": \"c\",\n\t\"contexts\": "
    "[{\"name\":\"c\",\"context\":{\"cluster\":\"k\",\"user\":\"u\"}}],\n"
    "\t\"clusters\": [{\"name\":\"k\",\"cluster\":{\"server\":\"https://api.example\",\"certificate-authority\":"
    "\"../ca.crt\",\"insecure-skip-tls-verify\":false}}],\"users\":[{\"name\":\"u\",\"user\":{\"token\":\"" SECRET
    "\"}}]}",
};

START_TEST(each_way_to_save_a_file_reads_the_same) {
    _cleanup_(kubeconfig_done) Kubeconfig kubeconfig = {0};
    Error error = {0};

    ck_assert_msg(kubeconfig_parse(PATH, spellings[_i], &kubeconfig, &error) == 0, "%s", error.message);
    ck_assert_str_eq(kubeconfig.server, "https://api.example");
    ck_assert_str_eq(kubeconfig.authority.file, "/mnt/kube/../ca.crt");
    ck_assert_str_eq(kubeconfig.token.text, SECRET);
}

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

/* Waits for the plugin, if there is one. */
static int try_kubeconfig(const char *text, Error *error) {
    bool ready = false;
    Credentials *credentials = credentials_new(set_flag, &ready);

    scratch_write(PATH, text);
    int r = credentials_refresh(credentials, PATH, error);
    if (r == -EINPROGRESS) {
        ck_assert(loop_run_until(&ready, USEC_PER_MINUTE));
        r = credentials_refresh(credentials, PATH, error);
    }
    credentials_free(credentials);
    return r;
}

static const char *const mistakes[][2] = {
    {"", "it is empty"},
    {"users:\n- user:\n\t" TOKEN, PATH ":3: the line is indented with a tab"},
    {"a: b\ntoken: " SECRET ": x", PATH ":2: not YAML"},
    {"token: " SECRET "\xff", "not YAML at byte"},
    {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nested too deeply"},
    {"&a [*a, *a]", "aliases expand too far"},
    {"a: &a {b: c}\nd: {<<: *a}", "merge keys"},
    {"a:\xc2\xa0x\nb: y", "no-break space"},
    {"[a]", "no current-context"},
    {"current-context: c", "there is no context \"c\""},
    {WITH("", TOKEN), "the cluster has no server"},
    {WITH("server: 'http://api.example'", TOKEN), "http:// is refused"},
    {WITH("server: 'https://me:" SECRET "@api.example'", TOKEN), "must not hold a user"},
    {WITH("server: 'https://a b'", TOKEN), "not a URL"},
    {WITH(SERVER ", insecure-skip-tls-verify: true", TOKEN), "insecure-skip-tls-verify is refused"},
    {WITH(SERVER ", tls-server-name: a/b", TOKEN), "not a host name"},
    {WITH(SERVER ", proxy-url: 'ftp://me:" SECRET "@proxy.example'", TOKEN), "proxy-url is not an http"},
    {WITH(SERVER ", certificate-authority: ca.crt", TOKEN), "cannot open /mnt/kube/ca.crt"},
    {WITH(SERVER ", certificate-authority: /mnt", TOKEN), "/mnt is not a regular file"},
    {WITH(SERVER ", certificate-authority-data: '!'", TOKEN), "certificate-authority-data is not base64"},
    {WITH(SERVER ", certificate-authority-data: YWJj", TOKEN), "not a PEM certificate"},
    {WITH(SERVER, ""), "the user has no client-certificate"},
    {WITH(SERVER, "client-certificate: a"), "needs both"},
    {WITH(SERVER, "client-certificate: a, client-key: -----BEGIN " SECRET), "client-key takes a path"},
    {WITH(SERVER, "client-certificate-data: YWJj, client-key-data: YWJj"), "not a PEM certificate"},
    {WITH(SERVER, "token: \"" SECRET "\\r\\nX: y\""), "the token holds a line break"},
    {WITH(SERVER, "username: me, password: " SECRET), "\"username\" is not supported"},
    {WITH(SERVER, "auth-provider: {name: gcp}"), "\"auth-provider\" is not supported"},
    {WITH(SERVER, "exec: {command: x}"), "the apiVersion of exec"},
    {WITH(SERVER, EXEC("command: x, interactiveMode: Always")), "no terminal"},
    {WITH(SERVER, EXEC("command: ./gone")), "the exec plugin /mnt/kube/./gone failed: it, or a program"},
    {WITH(SERVER, EXEC("command: ./config")), "cannot be executed"},
    {WITH(SERVER, EXEC("command: sh, args: [-c, 'echo " SECRET "; exit 3']")), "it exited with 3"},
    {WITH(SERVER, EXEC("command: echo, args: [" SECRET "]")), "not an ExecCredential"},
    {WITH(SERVER, EXEC("command: yes")), "it printed more than"},
    {WITH(SERVER, EXEC("command: echo, args: ['" ANSWER("") "']")), "neither a token nor a certificate"},
};

START_TEST(a_mistake_is_named_and_no_credential_is) {
    Error error = {0};

    ck_assert_int_lt(try_kubeconfig(mistakes[_i][0], &error), 0);
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "\"%s\" lacks \"%s\"", error.message, mistakes[_i][1]);
    ck_assert_ptr_null(strstr(error.message, SECRET));
}

static void assert_token(Credentials *credentials, const char *token) {
    struct curl_slist *headers = NULL;
    CURL *curl = curl_easy_init();
    Error error = {0};

    ck_assert_msg(credentials_refresh(credentials, PATH, &error) == 0, "%s", error.message);
    credentials_apply(credentials, "/version", curl, &headers);
    ck_assert_pstr_eq(startswith(headers->data, "Authorization: Bearer "), token);
    curl_slist_free_all(headers);
    curl_easy_cleanup(curl);
}

START_TEST(a_token_file_is_followed) {
    Credentials *credentials = credentials_new(NULL, NULL);

    scratch_write(PATH, WITH(SERVER, TOKEN ", tokenFile: token"));
    scratch_write("/mnt/kube/token", "\xef\xbb\xbfone \r\n");
    assert_token(credentials, "one");
    scratch_write("/mnt/kube/token", "second");
    assert_token(credentials, "second");
    credentials_free(credentials);
}

START_TEST(a_plugin_runs_again_only_when_its_token_is_refused) {
    bool ready = false, never = false;
    Credentials *credentials = credentials_new(set_flag, &ready);
    Error error = {0};

    scratch_write(PATH, WITH(SERVER, EXEC("command: sh, args: [/mnt/plugin], env: [{name: WORD, value: run}]")));
    scratch_write("/mnt/plugin",
                  "echo >>/mnt/runs; printf '" ANSWER("\"token\":\"%s\"") "' \"$WORD-$(wc -l </mnt/runs)\"");
    ck_assert_int_eq(credentials_refresh(credentials, PATH, &error), -EINPROGRESS);
    ck_assert(loop_run_until(&ready, USEC_PER_MINUTE));
    assert_token(credentials, "run-1");
    assert_token(credentials, "run-1");

    ready = false;
    credentials_rejected(credentials);
    while (credentials_refresh(credentials, PATH, &error) == 0)
        loop_run_until(&never, 100 * USEC_PER_MSEC);
    ck_assert(loop_run_until(&ready, USEC_PER_MINUTE));
    assert_token(credentials, "run-2");
    credentials_free(credentials);
}

static const struct {
    const char *text;
    usec_t usec;
} expiries[] = {
    {"1970-01-02T00:00:00Z", USEC_PER_DAY},
    {"1970-01-02T02:30:00.123456789+02:30", USEC_PER_DAY},
    {"1970-01-01T19:00:00-05:00", USEC_PER_DAY},
    {"0001-01-01T00:00:00Z", USEC_INFINITY},
    {"1970-01-02", 0},
};

START_TEST(an_expiry_is_read_in_its_zone) {
    _cleanup_free_ char *output =
        xasprintf(ANSWER("\"token\":\"t\",\"expirationTimestamp\":\"%s\""), expiries[_i].text);
    _cleanup_(identity_done) Identity identity = {0};
    usec_t expiry = 0;
    Error error;

    ck_assert_int_eq(plugin_decode(output, V1, &identity, &expiry, &error), expiries[_i].usec ? 0 : -EBADMSG);
    ck_assert_uint_eq(expiry, expiries[_i].usec);
}

static const struct {
    const char *server, *no_proxy;
    bool proxied;
} proxies[] = {
    {"api.example", "", true},
    {"api.example", "*", false},
    {"api.example", "other, API.example", false},
    {"api.example", "example", false},
    {"api.example", ".example", false},
    {"api.example", "*.example", false},
    {"api.example", "ample,.api.example,kubernetes", true},
    {"api.example:6443", "api.example:6443", false},
    {"api.example:6443", "api.example:443", true},
    {"192.0.2.130", "192.0.2.128/25", false},
    {"192.0.2.127", "192.0.2.128/25,2.127,192.0.2.0/33", true},
    {"192.0.2.1:6443", "192.0.2.1:6443", false},
    {"[2001:db8::1]", "2001:db8::/32", false},
    {"[2001:db8::1]", "0.0.0.0/0", true},
    {"localhost", "", false},
    {"127.1.2.3", "", false},
    {"[::1]:6443", "", false},
};

START_TEST(the_proxy_goes_by_the_server_not_by_its_tls_name) {
    _cleanup_(kubeconfig_done) Kubeconfig kubeconfig = {.server = xasprintf("https://%s/prefix/", proxies[_i].server),
                                                        .tls_server_name = xstrdup("kubernetes")};
    _cleanup_(route_done) Route route = {0};
    Error error = {0};

    ck_assert_int_eq(clearenv(), 0);
    ck_assert_int_eq(setenv("https_proxy", "proxy.example:3128", true), 0);
    ck_assert_int_eq(setenv("NO_PROXY", proxies[_i].no_proxy, true), 0);
    ck_assert_msg(route_plan(&kubeconfig, &route, &error) == 0, "%s", error.message);
    ck_assert_pstr_eq(route.proxy, proxies[_i].proxied ? "http://proxy.example:3128" : NULL);
    ck_assert(startswith(route.url, "https://kubernetes:") && endswith(route.url, "443/prefix"));
    ck_assert(startswith(route.address, proxies[_i].server));
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, each_way_to_save_a_file_reads_the_same, 0, ELEMENTSOF(spellings));
    tcase_add_loop_test(tests, a_mistake_is_named_and_no_credential_is, 0, ELEMENTSOF(mistakes));
    tcase_add_test(tests, a_token_file_is_followed);
    tcase_add_test(tests, a_plugin_runs_again_only_when_its_token_is_refused);
    tcase_add_loop_test(tests, an_expiry_is_read_in_its_zone, 0, ELEMENTSOF(expiries));
    tcase_add_loop_test(tests, the_proxy_goes_by_the_server_not_by_its_tls_name, 0, ELEMENTSOF(proxies));
    return scratch_run("kubeconfig", tests);
}
