#include "agent/kube/route.h"

#include <arpa/inet.h>

#include "agent/base/http.h"
#include "basic/text.h"

typedef struct Address {
    unsigned bits; /* 32 or 128; 0 for what is no address */
    uint8_t bytes[16];
} Address;

void route_done(Route *route) {
    free(route->url);
    free(route->address);
    free(route->proxy);
    *route = (Route){0};
}

static Address address_parse(const char *text) {
    _cleanup_free_ char *bare = xstrndup(text + (*text == '['), strcspn(text + (*text == '['), "]/"));
    Address address = {0};

    if (inet_pton(AF_INET, bare, address.bytes) == 1)
        address.bits = 32;
    else if (inet_pton(AF_INET6, bare, address.bytes) == 1)
        address.bits = 128;
    return address;
}

static bool network_contains(const char *text, const Address *address) {
    Address network = address_parse(text);
    const char *slash = strchr(text, '/');
    int64_t length = network.bits;

    if (network.bits != address->bits || (slash && !text_to_int64(slash + 1, &length)) || length < 0 ||
        length > network.bits)
        return false;
    for (int64_t bit = 0; bit < length; bit++)
        if ((network.bytes[bit / 8] ^ address->bytes[bit / 8]) & 0x80U >> (bit % 8))
            return false;
    return true;
}

/* "example.com" covers the name and all below it; ".example.com" and "*.example.com" only those below. */
static bool domain_contains(const char *domain, const char *host) {
    domain += startswith(domain, "*.") != NULL;
    size_t length = strlen(domain), host_length = strlen(host);
    if (length == 0 || length > host_length)
        return false;

    const char *tail = host + host_length - length;
    return strcasecmp(tail, domain) == 0 && (*domain == '.' || tail == host || tail[-1] == '.');
}

/* libcurl's own NO_PROXY would look at the tls-server-name, not at the server. */
static bool bypasses_proxy(const char *host, const char *port) {
    _cleanup_free_ char *port_suffix = xasprintf(":%s", port);
    _cleanup_(strv_done) Strv entries = {0};
    Address address = address_parse(host);

    strv_add_words(&entries, "localhost 127.0.0.0/8 ::1");
    strv_add_words(&entries, string_or(getenv("NO_PROXY"), string_or(getenv("no_proxy"), "")));
    FOREACH(item, entries.items, entries.n) {
        char *entry = *item;

        if (address_parse(entry).bits == 0 && endswith(entry, port_suffix))
            *strrchr(entry, ':') = 0;
        if (streq(entry, "*") || (address.bits > 0 ? network_contains(entry, &address) : domain_contains(entry, host)))
            return true;
    }
    return false;
}

/* Checked here because libcurl would quote a bad one, password and all. */
static int choose_proxy(const char *given, const char *host, const char *port, Route *route, Error *error) {
    static const char *const schemes[] = {"http", "https", "socks5", "socks5h"};
    const char *text = given ? given : string_or(getenv("HTTPS_PROXY"), getenv("https_proxy"));

    if (isempty(text) || (!given && bypasses_proxy(host, port)))
        return 0;

    _cleanup_(curl_url_cleanupp) CURLU *url = curl_url();
    _cleanup_free_ char *full = xasprintf("%s%s", strstr(text, "://") ? "" : "http://", text), *scheme = NULL;
    if (curl_url_set(url, CURLUPART_URL, full, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK)
        scheme = url_part(url, CURLUPART_SCHEME);
    if (string_index(schemes, ELEMENTSOF(schemes), scheme) < 0)
        return error_set(error, -EINVAL, "%s is not an http, https or socks5 URL", given ? "proxy-url" : "HTTPS_PROXY");

    /* Go's socks5 leaves names to the proxy, which libcurl calls socks5h. */
    route->proxy = streq(scheme, "socks5") ? xasprintf("socks5h%s", strstr(full, "://")) : TAKE_PTR(full);
    return 0;
}

static int parse_server(const char *server, CURLU *url, Error *error) {
    if (curl_url_set(url, CURLUPART_URL, server, CURLU_DEFAULT_SCHEME) != CURLUE_OK)
        return error_set(error, -EINVAL, "the server is not a URL such as https://10.0.0.1:6443");

    _cleanup_free_ char *scheme = url_part(url, CURLUPART_SCHEME), *user = url_part(url, CURLUPART_USER);
    if (!streq(scheme, "https"))
        return error_set(error, -EINVAL, "a server with %s:// is refused: podmend always verifies it, so use https://",
                         scheme);
    if (user)
        return error_set(error, -EINVAL, "the server's URL must not hold a user or a password");
    return 0;
}

int route_plan(const Kubeconfig *kubeconfig, Route *route, Error *error) {
    _cleanup_(curl_url_cleanupp) CURLU *url = curl_url();
    const char *name = kubeconfig->tls_server_name;
    int r = parse_server(kubeconfig->server, url, error);

    if (r < 0)
        return r;
    if (name && !text_is_made_of(name, LETTERS DIGITS "-._:", 253))
        return error_set(error, -EINVAL, "tls-server-name is not a host name");

    _cleanup_free_ char *host = url_part(url, CURLUPART_HOST), *port = url_part(url, CURLUPART_PORT),
                        *prefix = url_part(url, CURLUPART_PATH);
    while (endswith(prefix, "/"))
        prefix[strlen(prefix) - 1] = 0;
    if (name && strchr(name, ':'))
        route->url = xasprintf("https://[%s]:%s%s", name, port, prefix);
    else
        route->url = xasprintf("https://%s:%s%s", string_or(name, host), port, prefix);
    route->address = xasprintf("%s:%s", host, port);
    route->renamed = name;
    return choose_proxy(kubeconfig->proxy_url, host, port, route, error);
}
