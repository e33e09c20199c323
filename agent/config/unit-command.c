/* A service's command line with its variables filled in, as far as is needed to find a flag in it. */
#include "agent/base/file.h"
#include "agent/config/unit.h"
#include "basic/labels.h"
#include "basic/text.h"

#define ENVIRONMENT_FILE_MAX MIB
#define NAME_CHARACTERS LETTERS DIGITS "_"

/* Quotes stay in the value. A comment gives a name that no variable has. */
static void assign(Labels *variables, char *assignment) {
    char *name = strsep(&assignment, "=");

    if (assignment)
        labels_set(variables, text_strip(name), text_strip(assignment));
}

static void read_environment_file(Labels *variables, const char *path) {
    _cleanup_free_ char *text = NULL, *assignment = NULL;

    if (file_read_text(path, ENVIRONMENT_FILE_MAX, &text, &(Error){0}) < 0)
        return;
    for (char *rest = text; rest;) {
        char *line = text_strip(strsep(&rest, "\n"));
        bool continues = endswith(line, "\\");

        string_extend(&assignment, "", "%.*s", (int)(strlen(line) - continues), line);
        if (continues && rest)
            continue;
        assign(variables, assignment);
        free(TAKE_PTR(assignment));
    }
}

static void expand_word(char **command, const char *word, const Labels *variables) {
    string_extend(command, "", " ");
    for (const char *dollar = NULL; (dollar = strchr(word, '$'));) {
        const char *start = dollar + 1 + (dollar[1] == '{');
        _cleanup_free_ char *name = xstrndup(start, strspn(start, NAME_CHARACTERS));

        string_extend(command, "", "%.*s%s", (int)(dollar - word), word, string_or(labels_get(variables, name), ""));
        word = start + strlen(name);
        word += *word == '}';
    }
    string_extend(command, "", "%s", word);
}

char *unit_expand_command(const Unit *unit) {
    _cleanup_(labels_done) Labels variables = {0};
    char *command = xstrdup("");

    FOREACH(assignment, unit->environment.items, unit->environment.n) {
        _cleanup_free_ char *copy = xstrdup(*assignment);

        assign(&variables, copy);
    }
    FOREACH(path, unit->environment_files.items, unit->environment_files.n)
        read_environment_file(&variables, *path);
    FOREACH(word, unit->start_words.items, unit->start_words.n)
        expand_word(&command, *word, &variables);
    return command;
}
