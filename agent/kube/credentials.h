/* Where the API server is and how to prove who we are: the kubelet's kubeconfig, kept current. No message holds a
 * credential. */
#pragma once

#include <curl/curl.h>

#include "agent/base/loop.h"

typedef struct Credentials Credentials;

/* ready() is called when an exec plugin has ended, well or not. */
Credentials *credentials_new(Callback ready, void *userdata);
void credentials_free(Credentials *credentials);

/* Called before each request, so it is cheap when no file has changed. Returns 0 when they can be used, -EINPROGRESS
 * while a plugin runs, or an error. A plugin that has failed gives its error for a while before it is run again. */
int credentials_refresh(Credentials *credentials, const char *kubeconfig, Error *error);
/* After a refresh that returned 0: sets the URL (path starts with /), TLS, the proxy and authorization. All is copied.
 */
void credentials_apply(const Credentials *credentials, const char *path, CURL *curl, struct curl_slist **headers);
/* The server has answered 401. */
void credentials_rejected(Credentials *credentials);
/* From the client certificate, else NULL. */
const char *credentials_node_name(const Credentials *credentials);
/* HOST:PORT, or NULL before the first refresh. */
const char *credentials_server_address(const Credentials *credentials);
/* Why the server may be refusing them, such as an expired certificate, else NULL. The caller frees it. */
char *credentials_diagnose(const Credentials *credentials);
