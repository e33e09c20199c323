#include "agent/kube/kubeconfig.h"

#include "agent/kube/pem.h"
#include "agent/manifest/yaml-json.h"
#include "basic/text.h"
#include "policy/config/setting.h"

static void material_done(Material *material) {
    free(material->text);
    free(material->file);
}

void kubeconfig_done(Kubeconfig *kubeconfig) {
    free(kubeconfig->server);
    free(kubeconfig->tls_server_name);
    free(kubeconfig->proxy_url);
    material_done(&kubeconfig->authority);
    material_done(&kubeconfig->certificate);
    material_done(&kubeconfig->key);
    material_done(&kubeconfig->token);
    strv_done(&kubeconfig->plugin.argv);
    labels_done(&kubeconfig->plugin.environment);
    free(kubeconfig->plugin.api_version);
    *kubeconfig = (Kubeconfig){0};
}

/* NULL for an empty one too. */
static const char *field(const cJSON *json, const char *key) {
    return string_or(json_string(json, key), NULL);
}

static bool is_given(const Material *material) {
    return material->text || material->file;
}

static char *resolve(const char *kubeconfig_path, const char *path) {
    const char *slash = strrchr(kubeconfig_path, '/');

    if (*path == '/' || !slash)
        return xstrdup(path);
    return xasprintf("%.*s/%s", (int)(slash - kubeconfig_path), kubeconfig_path, path);
}

/* kind is "cluster", "context" or "user"; the list's key is its plural. */
static int find_named(const cJSON *root, const char *kind, const char *name, const cJSON **ret, Error *error) {
    _cleanup_free_ char *list = xasprintf("%ss", kind);

    if (!name)
        return error_set(error, -EINVAL, "the current context names no %s", kind);
    JSON_FOREACH(item, json_get(root, list))
        if (streq(json_string(item, "name"), name)) {
            *ret = json_get(item, kind);
            return 0;
        }
    return error_set(error, -EINVAL, "there is no %s \"%.80s\"", kind, name);
}

static int take_material(const char *path, const cJSON *json, const char *key, Material *material, Error *error) {
    _cleanup_free_ char *data_key = xasprintf("%s-data", key);
    const char *data = field(json, data_key), *file = field(json, key);

    if (data) {
        material->text = base64_decode(data);
        return material->text ? 0 : error_set(error, -EINVAL, "%s is not base64", data_key);
    }
    /* It would be quoted in the error about a missing file. */
    if (file && (strstr(file, "-----BEGIN") || startswith(file, "LS0tLS1CRUdJT")))
        return error_set(error, -EINVAL, "%s takes a path; the contents go in %s, as base64", key, data_key);
    if (file)
        material->file = resolve(path, file);
    return 0;
}

static int take_cluster(const char *path, const cJSON *cluster, Kubeconfig *kubeconfig, Error *error) {
    const char *insecure = field(cluster, "insecure-skip-tls-verify");

    if (insecure && boolean_parse(insecure) != 0)
        return error_set(error, -EINVAL,
                         "insecure-skip-tls-verify is refused: podmend always verifies the server; give "
                         "certificate-authority, and tls-server-name if the names differ");
    kubeconfig->server = xstrdup(field(cluster, "server"));
    kubeconfig->tls_server_name = xstrdup(field(cluster, "tls-server-name"));
    kubeconfig->proxy_url = xstrdup(field(cluster, "proxy-url"));
    if (!kubeconfig->server)
        return error_set(error, -EINVAL, "the cluster has no server");
    return take_material(path, cluster, "certificate-authority", &kubeconfig->authority, error);
}

static int take_plugin(const char *path, const cJSON *exec, PluginSpec *plugin, Error *error) {
    const char *command = field(exec, "command"), *version = field(exec, "apiVersion");

    if (!command)
        return error_set(error, -EINVAL, "exec has no command");
    if (!streq(version, "client.authentication.k8s.io/v1") && !streq(version, "client.authentication.k8s.io/v1beta1"))
        return error_set(error, -EINVAL, "the apiVersion of exec must be client.authentication.k8s.io/v1 or v1beta1");
    if (streq(field(exec, "interactiveMode"), "Always"))
        return error_set(error, -EINVAL, "exec has interactiveMode: Always, but a daemon has no terminal");

    /* A bare name is looked up in PATH. */
    *APPEND(plugin->argv.items, plugin->argv.n) = strchr(command, '/') ? resolve(path, command) : xstrdup(command);
    if (cJSON_IsString(json_get(exec, "args")))
        return error_set(error, -EINVAL, "the args of exec must be a list");
    JSON_FOREACH(argument, json_get(exec, "args")) {
        if (!cJSON_IsString(argument))
            return error_set(error, -EINVAL, "each of the args of exec must be text");
        strv_push(&plugin->argv, argument->valuestring);
    }
    JSON_FOREACH(variable, json_get(exec, "env")) {
        const char *name = field(variable, "name");

        if (!name || strchr(name, '='))
            return error_set(error, -EINVAL, "each item in the env of exec needs a name and a value");
        labels_set(&plugin->environment, name, string_or(field(variable, "value"), ""));
    }
    plugin->api_version = xstrdup(version);
    plugin->wants_cluster = boolean_parse(string_or(field(exec, "provideClusterInfo"), "no")) > 0;
    return 0;
}

static int take_user(const char *path, const cJSON *user, Kubeconfig *kubeconfig, Error *error) {
    static const char *const unsupported[] = {"auth-provider", "username", "as"};

    FOREACH(key, unsupported, ELEMENTSOF(unsupported))
        if (field(user, *key) || json_first(json_get(user, *key)))
            return error_set(error, -EINVAL, "\"%s\" is not supported; use a client certificate, a token or exec",
                             *key);

    if (take_material(path, user, "client-certificate", &kubeconfig->certificate, error) < 0 ||
        take_material(path, user, "client-key", &kubeconfig->key, error) < 0)
        return -EINVAL;
    if (is_given(&kubeconfig->certificate) != is_given(&kubeconfig->key))
        return error_set(error, -EINVAL, "the user needs both client-certificate and client-key");

    /* The same precedence as the kubelet's: a file beats a token, and a plugin is the last resort. */
    if (field(user, "tokenFile"))
        kubeconfig->token.file = resolve(path, field(user, "tokenFile"));
    else
        kubeconfig->token.text = xstrdup(field(user, "token"));
    if (is_given(&kubeconfig->token) || is_given(&kubeconfig->certificate))
        return 0;
    if (!cJSON_IsObject(json_get(user, "exec")))
        return error_set(error, -EINVAL, "the user has no client-certificate, token, tokenFile or exec");
    return take_plugin(path, json_get(user, "exec"), &kubeconfig->plugin, error);
}

static int take_current_context(const char *path, const cJSON *root, Kubeconfig *kubeconfig, Error *error) {
    const cJSON *context = NULL, *cluster = NULL, *user = NULL;
    const char *name = field(root, "current-context");

    if (!name)
        return error_set(error, -EINVAL, "it has no current-context");
    if (find_named(root, "context", name, &context, error) < 0 ||
        find_named(root, "cluster", field(context, "cluster"), &cluster, error) < 0 ||
        find_named(root, "user", field(context, "user"), &user, error) < 0 ||
        take_cluster(path, cluster, kubeconfig, error) < 0)
        return -EINVAL;
    return take_user(path, user, kubeconfig, error);
}

int kubeconfig_parse(const char *path, const char *text, Kubeconfig *kubeconfig, Error *error) {
    _cleanup_json_ cJSON *root = NULL;
    int r = yaml_to_json(path, text, &root, error);

    if (r < 0)
        return r;
    r = take_current_context(path, root, kubeconfig, error);
    if (r < 0) {
        _cleanup_free_ char *escaped = text_escape(error->message, sizeof error->message);
        return error_set(error, r, "%s: %s", path, escaped);
    }
    return 0;
}
