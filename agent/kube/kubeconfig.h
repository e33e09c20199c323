/* The current context of a kubeconfig. No message holds a credential. */
#pragma once

#include "basic/labels.h"
#include "basic/strv.h"

#define KUBECONFIG_MAX (1 * MIB)

/* Given inline or as a file. At most one is set. */
typedef struct Material {
    char *text; /* decoded */
    char *file;
} Material;

typedef struct PluginSpec {
    Strv argv; /* empty where there is no plugin */
    Labels environment;
    char *api_version;
    bool wants_cluster;
} PluginSpec;

typedef struct Kubeconfig {
    char *server, *tls_server_name, *proxy_url;
    Material authority, certificate, key, token;
    PluginSpec plugin;
} Kubeconfig;

/* path is for messages, and relative paths start from its folder. Fills a zeroed struct, which the caller frees
 * whatever the result. */
int kubeconfig_parse(const char *path, const char *text, Kubeconfig *kubeconfig, Error *error);
void kubeconfig_done(Kubeconfig *kubeconfig);
