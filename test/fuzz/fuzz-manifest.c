/* A file of objects is refused in one line that names it, or each of its pods can be simulated. */
#include <sys/mman.h>

#include "agent/base/file.h"
#include "agent/cli/simulation.h"
#include "agent/kube/template.h"
#include "agent/manifest/manifest.h"
#include "test/fuzz/fuzz.h"

static void simulate_pod(const Config *config, Pod *pod) {
    _cleanup_(policy_done) Policy policy = {0};

    policy_resolve(config->sections, config->n_sections, pod, &policy);
    _cleanup_(simulation_result_done) SimulationResult result =
        simulation_run(config, &policy, pod, &(InjectedFault){.exits = true, .code = 1, .times = 2});
    ENSURE(result.message && (result.origin || result.action == ACTION_NONE));
}

static int on_object(void *userdata, const char *kind, const cJSON *object, Error *error) {
    _cleanup_(manifest_pods_done) ManifestPods pods = {0};

    int r = pods_from_manifest(kind, object, &pods, error);
    for (size_t i = 0; i < pods.n; i++)
        simulate_pod(userdata, pods.items[i]);
    return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_close_ int fd = memfd_create("manifest", MFD_CLOEXEC);
    _cleanup_(config_freep) Config *config = config_new();
    Error error;

    ENSURE(pwrite(fd, data, size, 0) == (ssize_t)size);
    config_add_text(config, "config", "[Policy]\nAllowAnnotations=yes\nRecovery=RestartPod\nKeepLocalData=yes\n");
    if (manifest_read_fd(fd, "file", &(ManifestHandler){on_object, config}, &error) < 0)
        ENSURE(startswith(error.message, "file") && !strpbrk(error.message, "\r\n\033"));
    return 0;
}
