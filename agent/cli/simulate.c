/* simulate: what would the daemon do if a container of these pods failed? */
#include <getopt.h>
#include <signal.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/config-report.h"
#include "agent/cli/left-out.h"
#include "agent/cli/simulate-report.h"
#include "agent/cli/verbs.h"
#include "agent/kube/template.h"
#include "agent/manifest/manifest.h"

#define OUTPUT_MAX (64 * MIB)

typedef struct Arguments {
    const char *root, *pods_path;
    char *exit, *oom;
    InjectedFault fault;
    bool json, help;
} Arguments;

typedef struct Run {
    const Arguments *arguments;
    const Config *config;
    FILE *out; /* held back until the whole file has been read, so that a part cannot pass for the whole */
    size_t n_pods, n_affected;
    LeftOut left_out;
} Run;

static const char help[] =
    "Usage: podmend simulate [--root DIR] --pods FILE [--exit CONTAINER=CODE|SIGNAL] [--oom CONTAINER=SCOPE] "
    "[--times N] [--json]\n\n"
    "Tells what podmend would do if a container failed. It needs no node, and changes nothing.\n\n"
    "  --root DIR                    Read podmend's configuration from under DIR\n"
    "  --pods FILE                   Pods or workloads, in YAML or JSON; - for standard input\n"
    "  --exit CONTAINER=CODE|SIGNAL  How it ends, such as app=75 or app=SEGV; none if it survives --oom\n"
    "  --oom CONTAINER=SCOPE         An OOM kill, at the limit of the container, pod or node\n"
    "  --times N                     That happens N times, a second apart (at most 100)\n"
    "  --json                        Print a row for every pod, as JSON\n\n"
    "Without --exit and --oom, each pod's first container exits with 1.\n";

/* Splits CONTAINER=VALUE in place, and gives the value. */
static const char *take_container(char *text, InjectedFault *fault) {
    char *equals = strchr(text, '=');

    if (!equals || equals == text)
        return NULL;
    *equals = 0;
    fault->container = text;
    return equals + 1;
}

static int parse_oom(char *text, InjectedFault *fault, Error *error) {
    int scope = string_index(oom_scope_names, N_OOM_SCOPES, string_or(take_container(text, fault), ""));

    if (scope <= OOM_SCOPE_UNKNOWN)
        return error_set(error, -EINVAL, "--oom takes CONTAINER=SCOPE, where the scope is container, pod or node");
    fault->oom_scope = (OomScope)scope;
    fault->signal = SIGKILL;
    fault->code = EXIT_CODE_OF_SIGNAL(SIGKILL);
    return 0;
}

static int parse_exit(char *text, InjectedFault *fault, Error *error) {
    const char *oom_container = fault->container, *value = string_or(take_container(text, fault), "");
    int64_t code = 0;

    if (oom_container && !streq(oom_container, fault->container))
        return error_set(error, -EINVAL, "--exit and --oom must name the same container");
    fault->signal = signal_from_name(value);
    if (fault->signal != 0)
        fault->code = EXIT_CODE_OF_SIGNAL((int32_t)fault->signal);
    else if (text_to_int64(value, &code) && code >= 0 && code <= EXIT_CODE_MAX)
        fault->code = (int32_t)code;
    else if (oom_container && streq(value, "none"))
        fault->exits = false;
    else
        return error_set(error, -EINVAL, "--exit takes CONTAINER=CODE, from 0 to 255, or a signal such as app=SEGV");
    return 0;
}

static int parse_times(const char *text, InjectedFault *fault, Error *error) {
    int64_t times = 0;

    if (!text_to_int64(text, &times) || times < 1 || times > FAULT_TIMES_MAX)
        return error_set(error, -EINVAL, "--times takes a number from 1 to %d", FAULT_TIMES_MAX);
    fault->times = (uint64_t)times;
    return 0;
}

static int take_option(int option, const char *word, Arguments *arguments, Error *error) {
    if ((option == 'p' && arguments->pods_path) || (option == 'e' && arguments->exit) ||
        (option == 'o' && arguments->oom))
        return error_set(error, -EINVAL, "--pods, --exit and --oom can each be given only once");

    switch (option) {
    case 'r':
        arguments->root = optarg;
        return root_check(optarg, error);
    case 'p':
        arguments->pods_path = optarg;
        return 0;
    case 'e':
        arguments->exit = optarg;
        return 0;
    case 'o':
        arguments->oom = optarg;
        return 0;
    case 't':
        return parse_times(optarg, &arguments->fault, error);
    case 'j':
        arguments->json = true;
        return 0;
    case 'h':
        arguments->help = true;
        return 0;
    default:
        break;
    }

    _cleanup_free_ char *shown = text_escape(word, 80);
    if (option == ':')
        return error_set(error, -EINVAL, "%s needs a value", shown);
    return error_set(error, -EINVAL, "simulate does not take \"%s\"; see its --help", shown);
}

static int parse_arguments(int argc, char **argv, Arguments *arguments, Error *error) {
    static const struct option options[] = {
        {"root", required_argument, NULL, 'r'},  {"pods", required_argument, NULL, 'p'},
        {"exit", required_argument, NULL, 'e'},  {"oom", required_argument, NULL, 'o'},
        {"times", required_argument, NULL, 't'}, {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    int r = 0;

    for (int option = 0, at = optind; r >= 0 && (option = getopt_long(argc, argv, "-:h", options, NULL)) >= 0;
         at = optind)
        r = take_option(option, argv[at], arguments, error);
    if (r < 0 || arguments->help)
        return r;
    if (optind < argc)
        return take_option('?', argv[optind], arguments, error);
    if (!arguments->pods_path)
        return error_set(error, -EINVAL, "simulate needs --pods FILE; see its --help");

    if (arguments->oom)
        r = parse_oom(arguments->oom, &arguments->fault, error);
    return r >= 0 && arguments->exit ? parse_exit(arguments->exit, &arguments->fault, error) : r;
}

static void simulate_pod(const Run *run, const char *kind, Pod *pod) {
    const Config *config = run->config;
    const InjectedFault *fault = &run->arguments->fault;
    _cleanup_(policy_done) Policy policy = {0}, shadow_policy = {0};
    _cleanup_(simulation_result_done) SimulationResult result = {0}, shadow = {0};

    policy_resolve(config->sections, config->n_sections, pod, &policy);
    result = simulation_run(config, &policy, pod, fault);
    if (run->n_pods > 0)
        (void)fputc(run->arguments->json ? ',' : '\n', run->out);
    if (run->arguments->json) {
        simulation_print_json(run->out, pod, &result);
        return;
    }

    if (policy.shadow_origin) {
        policy_resolve_shadow(config->sections, config->n_sections, pod, &shadow_policy);
        shadow = simulation_run(config, &shadow_policy, pod, fault);
    }
    simulation_print_text(run->out, kind, pod, &policy, &result, policy.shadow_origin ? &shadow : NULL);
}

static int on_object(void *userdata, const char *kind, const cJSON *object, Error *error) {
    _cleanup_(manifest_pods_done) ManifestPods pods = {0};
    Run *run = userdata;

    int r = pods_from_manifest(kind, object, &pods, error);
    if (r < 0)
        return r;
    if (pods.n == 0)
        left_out_add(&run->left_out, kind, object);

    for (size_t i = 0; i < pods.n; i++) {
        simulate_pod(run, kind, pods.items[i]);
        run->n_pods++;
        run->n_affected += injected_fault_container(&run->arguments->fault, pods.items[i]) != NULL;
    }
    if (ftell(run->out) > (long)OUTPUT_MAX)
        return error_set(error, -E2BIG, "the result is larger than %zu MiB; split the file", OUTPUT_MAX / MIB);
    return 0;
}

static int simulate_file(Run *run, Error *error) {
    const char *path = run->arguments->pods_path;
    ManifestHandler handler = {on_object, run};

    int r = streq(path, "-") ? manifest_read_fd(fileno(stdin), "standard input", &handler, error)
                             : manifest_read(path, &handler, error);
    if (r < 0)
        return r;
    left_out_print(&run->left_out);
    if (run->n_pods == 0)
        return error_set(error, -ENOENT, "the file holds no pod, and no workload that podmend can judge");
    if (run->n_affected > 0)
        return 0;

    _cleanup_free_ char *name = text_escape(string_or(run->arguments->fault.container, ""), 80);
    return error_set(error, -ENOENT, "no pod in the file has a container \"%s\"", name);
}

static int simulate(const Arguments *arguments, const Config *config, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;
    Run run = {.arguments = arguments, .config = config, .out = open_memstream(&text, &size)};

    if (!run.out)
        abort();
    int r = simulate_file(&run, error);
    left_out_done(&run.left_out);
    if (fclose(run.out) != 0)
        abort();
    if (r < 0)
        return r;

    if (arguments->json)
        (void)printf("{\"pods\":[%s]}\n", text);
    else
        (void)fputs(text, stdout);
    return 0;
}

int verb_simulate(int argc, char **argv) {
    Arguments arguments = {.fault = {.exits = true, .code = 1, .times = 1}};
    Error error;

    if (parse_arguments(argc, argv, &arguments, &error) < 0)
        return client_fail(&error, EX_USAGE);
    if (arguments.help)
        return fputs(help, stdout) < 0;

    _cleanup_(config_freep) Config *config = config_read_and_review(arguments.root, &(Strv){0});
    flaws_print(&config->errors, "");
    flaws_print(&config->warnings, "warning: ");
    if (config->errors.n > 0)
        return EX_CONFIG;

    config_strip_root(config, arguments.root);
    return simulate(&arguments, config, &error) < 0 ? client_fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}
