/* preflight: would a restart of the kubelet kill a pod? */
#include <getopt.h>
#include <stdio.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/cli/verbs.h"
#include "agent/config/discover.h"
#include "agent/hold/holder.h"
#include "agent/hold/survey-files.h"
#include "agent/runtime/probe.h"
#include "agent/store/last-config.h"

#define API_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define RUNTIME_TIMEOUT_USEC (5 * USEC_PER_SEC)

/* Also the exit codes. */
typedef enum Answer {
    ANSWER_SURVIVES,
    ANSWER_DIES,
    ANSWER_UNKNOWN,
    N_ANSWERS,
} Answer;

typedef struct Arguments {
    const char *node_path, *pods_path, *root;
    bool json, help;
} Arguments;

/* The result is printed node by node, and only these sums are kept. */
typedef struct Report {
    bool json;
    bool is_fleet; /* there are several nodes */
    size_t n_pods, n_nodes;
    size_t pods[N_ANSWERS], nodes[N_ANSWERS]; /* with that answer; with a pod that has it */
} Report;

static const char help[] = "Usage: podmend preflight [--node FILE --pods FILE] [--root DIR] [--json]\n\n"
                           "Tells whether a restart of the kubelet would kill a pod, and changes nothing.\n\n"
                           "  --node FILE  Output of: kubectl get nodes [NAME...] -o json (or -o yaml)\n"
                           "  --pods FILE  Output of: kubectl get pods -A -o json (or -o yaml)\n"
                           "  --root DIR   Read podmend's configuration from under DIR\n"
                           "  --json       Print a row for every unfinished pod, as JSON\n\n"
                           "Exits with 0 if every pod survives, 1 if one does not, and 2 if it cannot tell.\n";

static int parse_arguments(int argc, char **argv, Arguments *arguments, Error *error) {
    static const struct option options[] = {
        {"node", required_argument, NULL, 'n'}, {"pods", required_argument, NULL, 'p'},
        {"root", required_argument, NULL, 'r'}, {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},       {0},
    };

    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;)
        switch (option) {
        case 'n':
            arguments->node_path = optarg;
            break;
        case 'p':
            arguments->pods_path = optarg;
            break;
        case 'r':
            arguments->root = optarg;
            break;
        case 'j':
            arguments->json = true;
            break;
        case 'h':
            arguments->help = true;
            return 0;
        default:
            return error_set(error, -EINVAL, "see podmend preflight --help");
        }
    if (optind < argc)
        return error_set(error, -EINVAL, "unexpected argument \"%s\"; see podmend preflight --help", argv[optind]);
    if (!arguments->node_path != !arguments->pods_path)
        return error_set(error, -EINVAL, "give both --node and --pods, or neither");
    return 0;
}

static int survey_live(Survey *survey, const Config *config, Api *api, usec_t deadline_usec, Error *error) {
    if (kubelet_unit_read(config, &survey->kubelet, error) < 0)
        (void)fprintf(stderr, "podmend preflight: cannot tell whether a hold would run: %s\n", error->message);

    int r = survey_fetch(survey, api, deadline_usec, error);
    if (r < 0)
        return r;
    /* A wrong name must not read as "no pod is at risk". */
    if (survey->obstacle == FORECAST_NODE_MISSING && survey->n_pods == 0)
        return error_set(error, -ENOENT,
                         "there is no Node %s; if it has another name, set NodeName=", survey->node->name);
    survey_foresee_start(survey, api);

    _cleanup_(hold_intent_done) HoldIntent intent = hold_intent_read();
    _cleanup_(strv_done) Strv live = {0};
    r = probe_live_pods(discover_runtime_endpoint(config), RUNTIME_TIMEOUT_USEC, &live, error);
    if (r < 0)
        (void)fprintf(stderr, "podmend preflight: going by the pods' phases: %s\n", error->message);
    survey_note_machine(survey, r < 0 ? NULL : &live, &intent);
    return 0;
}

static Answer answer_for(const SurveyPod *pod) {
    if (pod->forecast_is_guessed)
        return ANSWER_UNKNOWN;
    return forecast_survives(pod->forecast) ? ANSWER_SURVIVES : ANSWER_DIES;
}

static void print_rows(const Report *report, const Survey *survey) {
    if (report->n_nodes == 0)
        (void)fputs("{\"pods\":[", stdout);

    FOREACH(each, survey->pods, survey->n_pods) {
        _cleanup_json_ cJSON *row = cJSON_CreateObject();
        bool is_first = report->n_pods == 0 && each == survey->pods;

        json_add_string(row, "namespace", each->pod->ref.namespace);
        json_add_string(row, "name", each->pod->ref.name);
        cJSON_AddBoolToObject(row, "matches", each->matches);
        if (answer_for(each) == ANSWER_UNKNOWN)
            cJSON_AddNullToObject(row, "survives");
        else
            cJSON_AddBoolToObject(row, "survives", answer_for(each) == ANSWER_SURVIVES);
        json_add_string(row, "reason", forecast_names[each->forecast]);
        json_add_string(row, "node", survey->node->name);

        _cleanup_free_ char *text = json_print(row);
        (void)printf("%s%s", is_first ? "" : ",", text);
    }
}

static void print_lines(const Report *report, const Survey *survey, const Labels *held) {
    static const char *const words[N_ANSWERS] = {"survives", "would be killed", "may be killed"};
    _cleanup_free_ char *changes = labels_describe_changes(&survey->node->labels, held);
    _cleanup_free_ char *prefix = report->is_fleet ? xasprintf("%s: ", survey->node->name) : xstrdup("");

    FOREACH(each, survey->pods, survey->n_pods)
        if (each->forecast > FORECAST_TERMINATING) {
            _cleanup_free_ char *why = survey_explain(survey, each->forecast);

            (void)printf("%s%s %s (%s): %s\n", prefix, each->title, words[answer_for(each)],
                         forecast_names[each->forecast], why);
        }
    if (!labels_equal(&survey->node->labels, held))
        (void)printf("%sThe hold would be: %s\n", prefix, changes);
}

static void print_node_sums(const Report *report, const char *node_name) {
    (void)printf("A kubelet restart on %s would kill %zu of %zu pod%s.\n", node_name, report->pods[ANSWER_DIES],
                 report->n_pods, report->n_pods == 1 ? "" : "s");
    if (report->pods[ANSWER_UNKNOWN] > 0)
        (void)printf("For %zu more only the node can tell: run podmend preflight there, as root.\n",
                     report->pods[ANSWER_UNKNOWN]);
}

static void print_fleet_sums(const Report *report) {
    (void)printf("A restart of every kubelet would kill %zu of %zu pod%s, on %zu of %zu nodes.\n",
                 report->pods[ANSWER_DIES], report->n_pods, report->n_pods == 1 ? "" : "s", report->nodes[ANSWER_DIES],
                 report->n_nodes);
    if (report->pods[ANSWER_UNKNOWN] > 0)
        (void)printf("For %zu more, on %zu node%s, only the node can tell: run podmend preflight there, as root.\n",
                     report->pods[ANSWER_UNKNOWN], report->nodes[ANSWER_UNKNOWN],
                     report->nodes[ANSWER_UNKNOWN] == 1 ? "" : "s");
}

static void report_count(Report *report, const Survey *survey) {
    size_t counts[N_ANSWERS] = {0};

    FOREACH(each, survey->pods, survey->n_pods)
        counts[answer_for(each)]++;
    for (size_t answer = 0; answer < N_ANSWERS; answer++) {
        report->pods[answer] += counts[answer];
        report->nodes[answer] += counts[answer] > 0;
    }
    report->n_pods += survey->n_pods;
    report->n_nodes++;
}

static int title_compare(const void *a, const void *b) {
    return strcmp(((const SurveyPod *)a)->title, ((const SurveyPod *)b)->title);
}

/* api is NULL for a survey from files. */
static int report_add_node(Report *report, Survey *survey, const Config *config, Api *api, usec_t deadline_usec,
                           Error *error) {
    _cleanup_(labels_done) Labels held = {0};

    int r = survey_plan(survey, config, api, deadline_usec, &held, error);
    if (r < 0)
        return r;

    if (survey->n_pods > 0)
        qsort(survey->pods, survey->n_pods, sizeof *survey->pods, title_compare);
    if (report->json)
        print_rows(report, survey);
    else
        print_lines(report, survey, &held);
    report_count(report, survey);
    if (!report->json && !report->is_fleet)
        print_node_sums(report, survey->node->name);
    return 0;
}

/* Gives an Answer, or a negative errno. */
static int report_finish(const Report *report, Error *error) {
    if (report->json)
        (void)puts("]}");
    else if (report->is_fleet)
        print_fleet_sums(report);

    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set(error, -EIO, "cannot write the result: %s", strerror(errno));
    if (report->pods[ANSWER_DIES] > 0)
        return ANSWER_DIES;
    return report->pods[ANSWER_UNKNOWN] > 0 ? ANSWER_UNKNOWN : ANSWER_SURVIVES;
}

static int report_live(Report *report, Config *config, Error *error) {
    discover_kubelet(config);

    _cleanup_(api_freep) Api *api = api_new_for_holds(config);
    _cleanup_(survey_done) Survey survey = {0};
    usec_t deadline_usec = clock_monotonic() + API_TIMEOUT_USEC;

    int r = survey_live(&survey, config, api, deadline_usec, error);
    if (r < 0)
        return r;
    return report_add_node(report, &survey, config, api, deadline_usec, error);
}

/* Either can be meant, but an answer for a part of the cluster must not pass for one for all of it. */
static void warn_of_gaps(const SurveyFiles *files) {
    if (files->n_pods_elsewhere > 0)
        (void)fprintf(stderr, "podmend preflight: pods left out, since their node is not in the file: %zu\n",
                      files->n_pods_elsewhere);
    if (files->n_empty_nodes > 0)
        (void)fprintf(stderr, "podmend preflight: nodes that have no pod in the file: %zu\n", files->n_empty_nodes);
}

static int report_files(Report *report, const Config *config, const Arguments *arguments, Error *error) {
    _cleanup_(survey_files_done) SurveyFiles files = {0};

    int r = survey_files_read(&files, arguments->node_path, arguments->pods_path, error);
    if (r < 0)
        return r;
    report->is_fleet = files.n_nodes > 1;
    if (report->is_fleet)
        warn_of_gaps(&files);

    FOREACH(node, files.nodes, files.n_nodes) {
        _cleanup_(survey_done) Survey survey = {0};

        r = survey_files_take(&files, node, &survey, error);
        if (r >= 0)
            r = report_add_node(report, &survey, config, NULL, 0, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* On a node it goes by what hold-labels would use. */
static int load_config(const Arguments *arguments, Config **ret, Error *error) {
    if (arguments->root || arguments->node_path)
        return config_load(arguments->root, ret, error);

    _cleanup_(config_freep) Config *config = config_load_or_fall_back(NULL, STATE_DIR);
    if (config->only_reports)
        return error_set(error, -EINVAL, "%s", config->refusal);
    if (config->refusal)
        (void)fprintf(stderr, "podmend preflight: using the last configuration that loaded: %s\n", config->refusal);
    *ret = TAKE_PTR(config);
    return 0;
}

/* Gives an Answer, or a negative errno. */
static int preflight(const Arguments *arguments, Error *error) {
    _cleanup_(config_freep) Config *config = NULL;
    Report report = {.json = arguments->json};

    int r = load_config(arguments, &config, error);
    if (r < 0)
        return r;
    r = arguments->node_path ? report_files(&report, config, arguments, error) : report_live(&report, config, error);
    if (r < 0)
        return r;
    return report_finish(&report, error);
}

int verb_preflight(int argc, char **argv) {
    Arguments arguments = {0};
    Error error;
    int r = parse_arguments(argc, argv, &arguments, &error);

    if (r >= 0 && arguments.help)
        return fputs(help, stdout) < 0;
    if (r >= 0)
        r = preflight(&arguments, &error);
    if (r >= 0)
        return r;
    (void)fprintf(stderr, "podmend preflight: %s\n", error.message);
    return ANSWER_UNKNOWN;
}
