#include <stdio.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/pending.h"
#include "agent/cli/verbs.h"
#include "agent/daemon/protocol.h"

static void print_pause(const cJSON *pause) {
    _cleanup_free_ char *when = client_format_when(pause);

    printf("PAUSED: nothing is restarted or deleted %suntil podmend resume%s%s.\n",
           json_true(pause, "onlyAutomatic") ? "automatically " : "", when ? ", or its end " : "", string_or(when, ""));
    if (json_string(pause, "reason"))
        printf("Reason: %s\n", client_text(pause, "reason"));
}

static void print_agent(const cJSON *status) {
    static const struct {
        const char *flag, *text;
    } warnings[] = {
        {"pausedByAnnotation", "PAUSED: nothing is restarted or deleted while the Node has podmend.io/paused."},
        {"kubeletSilent", "The kubelet has stopped reporting, so actions wait."},
        {"labelsHeld", "Node labels are held for a start of the kubelet."},
    };

    printf("podmend %s on %s\n", client_text(status, "version"),
           string_or(json_string(status, "node"), "a node whose name is not known yet"));
    if (json_true(status, "pausedByCommand"))
        print_pause(json_get(status, "pause"));
    FOREACH(warning, warnings, ELEMENTSOF(warnings))
        if (json_true(status, warning->flag))
            puts(warning->text);
    if (json_string(status, "configRefused"))
        puts(client_text(status, "configRefused"));
    JSON_FOREACH(sentence, json_get(status, "notLoaded"))
        puts(sentence->valuestring);
    JSON_FOREACH(source, json_get(status, "sources"))
        if (!json_true(source, "up")) {
            puts("A source is down, so actions wait; see podmend doctor.");
            break;
        }

    printf("\n%-8s %-5s %s\n", "SOURCE", "STATE", "DETAIL");
    JSON_FOREACH(source, json_get(status, "sources"))
        printf("%-8s %-5s %s\n", source->string, json_true(source, "up") ? "up" : "DOWN",
               string_or(json_string(source, "detail"), "-"));
}

static char *describe_next(const cJSON *pod) {
    const cJSON *next = json_first(json_get(pod, "next"));
    _cleanup_free_ char *when = client_format_when(next);

    if (!next)
        return xstrdup("-");
    if (json_string(next, "blocked"))
        return xasprintf("%s blocked by %s", client_text(next, "what"), client_text(next, "blocked"));
    return xasprintf("%s %s", client_text(next, "what"), string_or(when, "later"));
}

static const char *describe_placement(const cJSON *pod) {
    if (json_true(pod, "atRisk"))
        return "at-risk";
    if (json_true(pod, "drifted"))
        return "drifted";
    return json_true(pod, "admitted") ? "admitted" : "-";
}

static int column_width(const cJSON *pods, const char *key, const char *title) {
    size_t width = strlen(title);

    JSON_FOREACH(pod, pods)
        width = MAX(width, strlen(client_text(pod, key)));
    return (int)width;
}

static void print_pods(const cJSON *pods) {
    int namespace = column_width(pods, "namespace", "NAMESPACE"), name = column_width(pods, "name", "POD"),
        state = column_width(pods, "state", "STATE");

    if (!json_first(pods)) {
        puts("\nNo pods.");
        return;
    }
    printf("\n%-*s  %-*s  %-*s  FAILURES  OOMS  PLACEMENT  NEXT\n", namespace, "NAMESPACE", name, "POD", state,
           "STATE");
    JSON_FOREACH(pod, pods) {
        _cleanup_free_ char *next = describe_next(pod);

        printf("%-*s  %-*s  %-*s  %8" PRIi64 "  %4" PRIi64 "  %-9s  %s\n", namespace, client_text(pod, "namespace"),
               name, client_text(pod, "name"), state, client_text(pod, "state"), json_int(pod, "failures", 0),
               json_int(pod, "ooms", 0), describe_placement(pod), next);
    }
}

int verb_status(int argc, char **argv) {
    _cleanup_json_ cJSON *status = NULL;
    bool json = false;
    Error error;

    if (!client_parse_arguments(argc, argv, &json, NULL))
        return EX_USAGE;
    if (client_ask(CONTROL_STATUS, &status, &error) < 0)
        return client_fail(&error, EXIT_FAILURE);

    _cleanup_(strv_done) Strv pending = pending_changes(status);
    json_add_strv(status, "notLoaded", &pending);
    if (json)
        client_print_json(status);
    else {
        print_agent(status);
        print_pods(json_get(status, "pods"));
    }
    return EXIT_SUCCESS;
}
