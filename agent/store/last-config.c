#include "agent/store/last-config.h"

#include <fcntl.h>

#include "agent/base/file.h"
#include "agent/store/record.h"

static bool config_is_default(const Config *config) {
    FOREACH(origin, config->origins, N_AGENT_KEYS)
        if (*origin)
            return false;
    return config->n_sections == 0;
}

static char *copy_path(const char *directory) {
    return xasprintf("%s/" LAST_CONFIG_FILE, directory);
}

/* NULL if there is none, if it is damaged, or if this version does not take it. */
static Config *read_copy(const char *directory) {
    _cleanup_(config_freep) Config *config = config_new();
    _cleanup_free_ char *path = copy_path(directory);
    _cleanup_json_ cJSON *json = NULL;

    if (record_read(path, &json, &(Error){0}) < 0 || !cJSON_IsArray(json_get(json, "files")))
        return NULL;
    JSON_FOREACH(file, json_get(json, "files")) {
        const char *name = json_string(file, "path"), *text = json_string(file, "text");

        if (!name || !text || config->files.n > CONFIG_FILES_MAX)
            return NULL;
        config_add_contents(config, name, text);
    }
    return config->errors.n == 0 ? TAKE_PTR(config) : NULL;
}

Config *config_load_or_fall_back(const char *root, const char *directory) {
    Config *config = NULL;
    Error error;

    if (config_load(root, &config, &error) >= 0)
        return config;

    /* A node's first start has often had no settings yet, and then the new files know better where the node is. */
    config = read_copy(directory);
    if (config && config_is_default(config))
        config_free(TAKE_PTR(config));
    if (!config)
        config = config_load_for_reports(root);
    config->refusal = xstrdup(error.message);
    return config;
}

static char *encode(const Config *config) {
    _cleanup_json_ cJSON *json = cJSON_CreateObject();
    cJSON *files = cJSON_AddArrayToObject(json, "files");

    for (size_t i = 0; i < config->files.n; i++) {
        cJSON *file = json_append_object(files);

        json_add_string(file, "path", config->files.items[i]);
        json_add_string(file, "text", config->texts.items[i]);
    }
    return record_encode(json);
}

int last_config_save(const Config *config, const char *directory, Error *error) {
    _cleanup_free_ char *path = copy_path(directory), *text = NULL, *old = NULL;
    _cleanup_json_ cJSON *json = NULL;
    size_t size = 0;

    if (config->only_reports)
        return 0;

    text = encode(config);
    if (file_read(path, RECORD_MAX, &old, &size, error) >= 0) {
        if (streq(old, text))
            return 0;
        if (record_decode(old, size, &json, error) == -EPROTONOSUPPORT)
            return error_set(error, -EPROTONOSUPPORT, "%s: %s", path, error->message);
    }

    int r = strlen(text) > RECORD_MAX ? error_set(error, -EFBIG, "its files are larger than %zu MiB", RECORD_MAX / MIB)
                                      : file_replace(path, text, 0600, false, error);
    if (r < 0)
        (void)unlink(path);
    return r < 0 ? r : 1;
}

int last_config_sync(const char *directory) {
    _cleanup_free_ char *path = copy_path(directory);
    _cleanup_close_ int file_fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_close_ int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* A removal has to last, too. */
    if (directory_fd < 0 || (file_fd >= 0 && fsync(file_fd) < 0) || fsync(directory_fd) < 0)
        return -errno;
    return 0;
}
