/* Which files are read, and in what order: as systemd does it. */
#include <sys/stat.h>

#include "agent/base/file.h"
#include "agent/config/config.h"

#define MAIN_FILE "/etc/podmend/podmend.conf"
#define LINKS_MAX 16

/* Between equal names, the first wins. */
static const char *const prefixes[] = {"/etc", "/run", "/usr/local/lib", "/usr/lib"};

/* A link with an absolute target, as to a preset, leads to a file under the root. Returns NULL for a masked file. */
static char *follow_links(const char *root, const char *path) {
    char *current = xstrdup(path);

    for (unsigned i = 0; i < LINKS_MAX; i++) {
        _cleanup_free_ char *target = link_read(current);
        if (!target)
            break;

        _cleanup_free_ char *link = current;
        if (streq(target, "/dev/null"))
            return NULL;
        current = *target == '/' ? xasprintf("%s%s", root, target)
                                 : xasprintf("%.*s/%s", (int)(strrchr(link, '/') - link), link, target);
    }
    return current;
}

void config_add_contents(Config *config, const char *path, const char *text) {
    strv_push(&config->files, path);
    strv_push(&config->texts, text);
    config_add_text(config, path, text);
}

/* target is where path leads. */
static void add_file(Config *config, const char *path, const char *target) {
    _cleanup_free_ char *text = NULL;
    Error error;

    if (file_read_text(target, CONFIG_FILE_MAX, &text, &error) < 0) {
        flaws_add(&config->errors, streq(target, path) ? NULL : path, "%s", error.message);
        return;
    }
    config_add_contents(config, path, text);
}

void config_add_file(Config *config, const char *path) {
    add_file(config, path, path);
}

static void add_file_of_tree(Config *config, const char *root, const char *path) {
    _cleanup_free_ char *target = follow_links(root, path);
    struct stat status;

    if (!target)
        return;
    if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
        flaws_add(&config->errors, path, "it is not a regular file");
    else
        add_file(config, path, target);
}

/* Editors, package managers and operators leave such files on purpose. */
static bool is_set_aside(const char *name) {
    static const char *const marks[] = {"~", ".bak", ".old", ".orig", ".disabled", ".off", ".dpkg-", ".rpm", "README"};

    FOREACH(mark, marks, ELEMENTSOF(marks))
        if (strstr(name, *mark))
            return true;
    return false;
}

static void note_ignored(Config *config, const char *path) {
    if (config->ignored_files.n < CONFIG_FILES_MAX && !is_set_aside(strrchr(path, '/')))
        strv_push(&config->ignored_files, path);
}

/* Maps each name to its path. */
static void find_drop_ins(Config *config, const char *root, const char *prefix, Labels *found) {
    _cleanup_free_ char *directory = xasprintf("%s%s/podmend/podmend.conf.d", root, prefix);
    _cleanup_(strv_done) Strv names = {0};
    Error error;

    int r = directory_list(directory, &names, &error);
    if (r < 0 && r != -ENOENT)
        flaws_add(&config->errors, NULL, "%s", error.message);

    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *name);

        if (!endswith(*name, ".conf"))
            note_ignored(config, path);
        if (!endswith(*name, ".conf") || labels_get(found, *name))
            continue;
        if (found->n >= CONFIG_FILES_MAX) {
            flaws_add(&config->errors, directory, "there can be at most %d drop-ins", CONFIG_FILES_MAX);
            return;
        }
        labels_set(found, *name, path);
    }
}

/* Without slashes at its end. */
static size_t root_length(const char *root) {
    size_t length = root ? strlen(root) : 0;

    while (length > 0 && root[length - 1] == '/')
        length--;
    return length;
}

void config_add_tree(Config *config, const char *root) {
    _cleanup_(labels_done) Labels drop_ins = {0};
    _cleanup_free_ char *top = xstrndup(string_or(root, ""), root_length(root));
    _cleanup_free_ char *main_file = xasprintf("%s" MAIN_FILE, top);
    struct stat status;

    if (lstat(main_file, &status) == 0 || errno != ENOENT)
        add_file_of_tree(config, top, main_file);
    FOREACH(prefix, prefixes, ELEMENTSOF(prefixes))
        find_drop_ins(config, top, *prefix, &drop_ins);
    FOREACH(drop_in, drop_ins.items, drop_ins.n)
        add_file_of_tree(config, top, drop_in->value);
}

static void drop_start(char *text, size_t length) {
    memmove(text, text + length, strlen(text + length) + 1);
}

void config_strip_root(Config *config, const char *root) {
    FOREACH(section, config->sections, config->n_sections) {
        drop_start(section->origin, root_length(root));
        FOREACH(assignment, section->assignments, section->n_assignments)
            drop_start(assignment->origin, root_length(root));
    }
}

int config_load(const char *root, Config **ret, Error *error) {
    _cleanup_(config_freep) Config *config = config_new();

    config_add_tree(config, root);
    if (config->errors.n > 0) {
        _cleanup_free_ char *first = flaw_format(&config->errors.items[0]);

        return error_set(error, -EINVAL, "%s", first);
    }
    *ret = TAKE_PTR(config);
    return 0;
}

/* The bad line may be any, so nothing that acts or destroys is taken from the good ones, nor from the defaults. A dry
 * run also holds what an earlier daemon has left half done. */
Config *config_load_for_reports(const char *root) {
    static const char only_reports[] = "[Policy]\nRecovery=None\nDryRun=yes\n"
                                       "[Agent]\nHoldLabels=no\nClusterDeleteLimit=off\n"
                                       "EvidenceMaxUse=1T\nEvidenceMaxAgeSec=off\n";
    Config *config = config_new();

    config_add_tree(config, root);
    FOREACH(section, config->sections, config->n_sections)
        policy_section_done(section);
    config->n_sections = 0;
    strv_done(&config->files);
    strv_done(&config->texts);
    flaws_done(&config->errors);
    flaws_done(&config->warnings);

    config_add_text(config, "refused configuration", only_reports);
    config->only_reports = true;
    return config;
}
