#include <stdio.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/recall.h"
#include "agent/cli/verbs.h"
#include "agent/daemon/memory-chart.h"
#include "agent/daemon/protocol.h"
#include "basic/timespan.h"

#define VALUE_COLUMN_MAX 24

static void print_summary(const cJSON *pod) {
    printf("  UID       %s\n", client_text(pod, "uid"));
    printf("  Owner     %s\n", string_or(json_string(pod, "owner"), "none"));
    if (json_string(pod, "group"))
        printf("  Group     %s\n", client_text(pod, "group"));
    printf("  Failures  %" PRIi64 "\n  OOMs      %" PRIi64 "\n", json_int(pod, "failures", 0),
           json_int(pod, "ooms", 0));
    if (json_string(pod, "unmetGate"))
        printf("  It is not Ready until another controller meets its readiness gate %s.\n",
               client_text(pod, "unmetGate"));
    if (json_true(pod, "drifted"))
        puts("  The node's labels no longer match it.");
    if (json_string(pod, "risk"))
        printf("  A kubelet restart would kill it: %s.\n", client_text(pod, "risk"));
    if (json_true(pod, "protected"))
        puts("  Its namespace is in ProtectedNamespaces=, so it is never restarted or deleted.");
    if (json_true(pod, "paused"))
        puts("  podmend is paused on this node.");
    if (json_string(pod, "configRefused"))
        printf("  %s\n", client_text(pod, "configRefused"));
    if (json_string(pod, "complaints"))
        printf("  Annotation %s\n", client_text(pod, "complaints"));
}

static void print_next(const cJSON *prospects) {
    puts("\nNext");
    if (!json_first(prospects))
        puts("  Nothing is planned.");
    JSON_FOREACH(prospect, prospects) {
        _cleanup_free_ char *when = client_format_when(prospect);

        printf("  %s: %s\n", string_or(when, "waiting"), client_text(prospect, "message"));
        if (json_string(prospect, "rule"))
            printf("    rule: %s\n", client_text(prospect, "rule"));
    }
}

static void print_policy(const cJSON *policy) {
    puts("\nPolicy");
    JSON_FOREACH(key, policy) {
        _cleanup_free_ char *line = xasprintf("%s=%s", key->string, client_text(key, "value"));

        printf("  %-*s  (%s%s%s)\n", VALUE_COLUMN_MAX, line, client_text(key, "origin"),
               json_string(key, "addsTo") ? ", added to " : "", string_or(json_string(key, "addsTo"), ""));
    }
}

static void print_rules(const cJSON *rules) {
    if (json_first(rules))
        puts("\nRules (the last that covers an exit decides)");
    JSON_FOREACH(rule, rules)
        printf("  %s%s  (%s)\n", json_true(rule, "shadow") ? "Shadow=yes " : "", client_text(rule, "value"),
               client_text(rule, "origin"));
}

static void print_age(const cJSON *container, const char *key, const char *what) {
    int64_t seconds = json_int(container, key, -1);

    if (seconds >= 0)
        printf(", last %s %s ago", what, FORMAT_SPAN((usec_t)MAX(seconds, 1) * USEC_PER_SEC));
}

static void print_memory(const cJSON *holder) {
    _cleanup_free_ char *chart = memory_chart_draw(holder);

    if (chart)
        printf("    memory: %s\n", chart);
}

static void print_containers(const cJSON *containers) {
    if (json_first(containers))
        puts("\nContainers");
    JSON_FOREACH(container, containers) {
        printf("  %s: run %" PRIi64, client_text(container, "name"), json_int(container, "attempt", 0) + 1);
        if (json_int(container, "exitCode", -1) >= 0)
            printf(" ended with code %" PRIi64, json_int(container, "exitCode", 0));
        print_age(container, "exitSecondsAgo", "exit");
        print_age(container, "oomSecondsAgo", "OOM");
        putchar('\n');
        print_memory(container);
    }
}

static void print_exits(const cJSON *exits) {
    if (json_first(exits))
        puts("\nFailures");
    JSON_FOREACH(exit, exits) {
        printf("  %s ago: %s\n", FORMAT_SPAN((usec_t)MAX(json_int(exit, "secondsAgo", 0), 1) * USEC_PER_SEC),
               client_text(exit, "message"));
        if (json_string(exit, "rule"))
            printf("    rule: %s\n", client_text(exit, "rule"));
    }
}

static void print_journal(const cJSON *entries, const char *present_uid) {
    const char *uid = present_uid;

    puts("\nHistory");
    if (!json_first(entries))
        puts("  The journal has nothing on it.");
    JSON_FOREACH(entry, entries) {
        if (!streq(uid, client_text(entry, "uid"))) {
            uid = client_text(entry, "uid");
            printf("  UID %s%s\n", uid, present_uid && !streq(uid, present_uid) ? ", an earlier pod of this name" : "");
        }
        printf("  %s  %s: %s\n", client_text(entry, "time"), client_text(entry, "event"),
               client_text(entry, "message"));
        print_memory(entry);
        if (!isempty(json_string(entry, "rule")) && !streq(json_string(entry, "rule"), "default"))
            printf("    rule: %s\n", client_text(entry, "rule"));
    }
}

static void print_pod(const char *name, const cJSON *pod) {
    if (json_true(pod, "present")) {
        printf("%s: %s\n", name, client_text(pod, "state"));
        print_summary(pod);
        print_next(json_get(pod, "next"));
        print_policy(json_get(pod, "policy"));
        print_rules(json_get(pod, "rules"));
        print_containers(json_get(pod, "containers"));
        print_exits(json_get(pod, "lastFailures"));
    } else
        printf("%s: %s\n", name, cJSON_IsFalse(json_get(pod, "present")) ? "gone from this node" : "state unknown");
    print_journal(json_get(pod, "journal"), json_string(pod, "uid"));
}

/* Without the daemon's word, the journal is still worth showing, but the command has failed. */
static int explain(const char *word, const char *namespace, const char *name, bool json) {
    _cleanup_free_ char *request = xasprintf(CONTROL_EXPLAIN "%s", word);
    _cleanup_json_ cJSON *pod = NULL;
    int status = EXIT_SUCCESS;
    Error error;

    if (client_ask(request, &pod, &error) < 0) {
        status = client_fail(&error, EXIT_FAILURE);
        pod = cJSON_CreateObject();
        cJSON_AddNullToObject(pod, "present");
    }

    bool present = json_true(pod, "present");
    if (!present) {
        json_add_string(pod, "namespace", namespace);
        json_add_string(pod, "name", name);
    }

    cJSON *entries = cJSON_AddArrayToObject(pod, "journal");
    if (recall_pod(namespace, name, entries, &error) < 0)
        status = client_fail(&error, EXIT_FAILURE);
    if (!present && !json_first(entries)) {
        if (status == EXIT_SUCCESS)
            (void)fprintf(stderr, "podmend: there is no pod %s on this node, and the journal has nothing on it\n",
                          word);
        return EXIT_FAILURE;
    }

    if (json)
        client_print_json(pod);
    else
        print_pod(word, pod);
    return status;
}

int verb_explain(int argc, char **argv) {
    const char *word = NULL;
    bool json = false;

    if (!client_parse_arguments(argc, argv, &json, &word))
        return EX_USAGE;

    _cleanup_free_ char *namespace = NULL;
    const char *name = NULL;
    return client_parse_pod(argv[0], word, &namespace, &name) ? explain(word, namespace, name, json) : EX_USAGE;
}
