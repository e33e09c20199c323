#include "agent/config/kubelet-facts.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/manifest/yaml-json.h"
#include "basic/text.h"

#define FACTS_PATH STATE_DIR "/kubelet"
#define FACTS_MAX (64 * KIB)
#define DROP_IN_DEPTH_MAX 8

static const struct {
    const char *key;
    size_t offset;
} fields[] = {
    {"program", offsetof(KubeletFacts, program)},
    {"unit", offsetof(KubeletFacts, unit)},
    {"root", offsetof(KubeletFacts, root)},
    {"kubeconfig", offsetof(KubeletFacts, kubeconfig)},
    {"runtimeEndpoint", offsetof(KubeletFacts, runtime_endpoint)},
    {"podLogs", offsetof(KubeletFacts, pod_logs)},
    {"hostnameOverride", offsetof(KubeletFacts, hostname_override)},
    {"nodeName", offsetof(KubeletFacts, node_name)},
};

static char **field_at(const KubeletFacts *facts, size_t offset) {
    return (char **)((char *)facts + offset);
}

void kubelet_facts_done(KubeletFacts *facts) {
    FOREACH(field, fields, ELEMENTSOF(fields))
        free(*field_at(facts, field->offset));
    *facts = (KubeletFacts){0};
}

/* The kubelet takes _ for - in the name of a flag. */
static const char *after_flag(const char *argument, const char *name) {
    const char *rest = startswith(argument, "--");

    for (; rest && *name; name++)
        rest = *rest == *name || (*rest == '_' && *name == '-') ? rest + 1 : NULL;
    return rest;
}

const char *kubelet_flag(const Strv *arguments, const char *name) {
    const char *value = NULL;

    for (size_t i = 0; i < arguments->n; i++) {
        const char *rest = after_flag(arguments->items[i], name);

        if (rest && *rest == '=')
            value = rest + 1;
        else if (rest && !*rest && i + 1 < arguments->n)
            value = arguments->items[++i];
    }
    return string_or(value, NULL);
}

/* A relative path starts from the kubelet's working directory, which the daemon may not look at. */
static void set_path(char **slot, const char *path) {
    if (isempty(path))
        return;

    string_set(slot, *path == '/' && strlen(path) < PATH_MAX ? path : NULL);
    while (*slot && strlen(*slot) > 1 && endswith(*slot, "/"))
        (*slot)[strlen(*slot) - 1] = '\0';
}

static void set_endpoint(KubeletFacts *facts, const char *endpoint) {
    set_path(&facts->runtime_endpoint, string_or(startswith(endpoint, "unix://"), endpoint));
}

bool kubelet_facts_add_config(KubeletFacts *facts, const char *text) {
    _cleanup_json_ cJSON *json = NULL;

    if (yaml_to_json("", text, &json, &(Error){0}) < 0)
        return false;
    set_endpoint(facts, json_string(json, "containerRuntimeEndpoint"));
    set_path(&facts->pod_logs, json_string(json, "podLogsDir"));
    return true;
}

static void read_config(KubeletFacts *facts, const char *path) {
    _cleanup_free_ char *text = NULL;
    struct stat status;

    /* Opening a FIFO would block. */
    if (*path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read_text(path, KUBELET_CONFIG_MAX, &text, &(Error){0}) >= 0 && kubelet_facts_add_config(facts, text))
        return;
    /* It may have named another socket. */
    string_set(&facts->runtime_endpoint, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void find_drop_ins(const char *directory, unsigned depth, Strv *paths) {
    _cleanup_(strv_done) Strv names = {0};

    (void)directory_list(directory, &names, &(Error){0});
    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *name);
        struct stat status;

        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            if (depth < DROP_IN_DEPTH_MAX)
                find_drop_ins(path, depth + 1, paths);
        } else if (endswith(path, ".conf") && paths->n < KUBELET_DROP_INS_MAX)
            strv_push(paths, path);
    }
}

void kubelet_facts_read(KubeletFacts *facts, const Strv *arguments) {
    const char *config = kubelet_flag(arguments, "config"), *directory = kubelet_flag(arguments, "config-dir");
    const char *hostname = kubelet_flag(arguments, "hostname-override");
    _cleanup_(strv_done) Strv files = {0};

    /* A program that has the kubelet built in brings a socket of its own. */
    if (startswith(facts->program, "kubelet"))
        set_endpoint(facts, KUBELET_DEFAULT_ENDPOINT);
    if (config)
        strv_push(&files, config);
    if (directory)
        find_drop_ins(directory, 0, &files);
    FOREACH(path, files.items, files.n)
        read_config(facts, *path);

    set_path(&facts->root, kubelet_flag(arguments, "root-dir"));
    set_path(&facts->kubeconfig, kubelet_flag(arguments, "kubeconfig"));
    set_endpoint(facts, kubelet_flag(arguments, "container-runtime-endpoint"));

    _cleanup_free_ char *name = xstrdup(string_or(hostname, ""));
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    string_set(&facts->hostname_override, string_or(text_strip(name), NULL));
}

void kubelet_facts_load(KubeletFacts *facts) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    if (file_read(FACTS_PATH, FACTS_MAX, &text, &size, &(Error){0}) < 0)
        return;

    _cleanup_json_ cJSON *json = json_parse(text, size);
    FOREACH(field, fields, ELEMENTSOF(fields))
        string_set(field_at(facts, field->offset), string_or(json_string(json, field->key), NULL));

    /* The disk may be the image of another node. */
    if (!streq(json_string(json, "bootID"), clock_boot_id())) {
        string_set(&facts->node_name, NULL);
        string_set(&facts->hostname_override, NULL);
    }
}

int kubelet_facts_save(const KubeletFacts *facts, Error *error) {
    _cleanup_json_ cJSON *json = cJSON_CreateObject();
    _cleanup_free_ char *old = NULL;

    json_add_string(json, "bootID", clock_boot_id());
    FOREACH(field, fields, ELEMENTSOF(fields))
        json_add_string(json, field->key, *field_at(facts, field->offset));

    _cleanup_free_ char *text = json_print(json);
    if (file_read(FACTS_PATH, FACTS_MAX, &old, NULL, error) >= 0 && streq(old, text))
        return 0;
    return file_replace(FACTS_PATH, text, 0600, false, error);
}
