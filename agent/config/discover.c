#include "agent/config/discover.h"

#include <unistd.h>

static const char *first_present(const char *const *paths, size_t n) {
    FOREACH(path, paths, n)
        if (access(*path, F_OK) == 0 || errno == EACCES)
            return *path;
    return paths[0];
}

const char *discover_kubeconfig(const Config *config) {
    static const char *const places[] = {
        "/etc/kubernetes/kubelet.conf",                   /* kubeadm */
        "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",  /* k3s */
        "/var/lib/rancher/rke2/agent/kubelet.kubeconfig", /* RKE2 */
        "/var/lib/kubelet/kubeconfig",                    /* AKS, EKS, GKE */
    };

    return config->kubeconfig ? config->kubeconfig : first_present(places, ELEMENTSOF(places));
}

const char *discover_runtime_endpoint(const Config *config) {
    static const char *const places[] = {"/run/containerd/containerd.sock", "/run/crio/crio.sock"};
    static const char rancher[] = "/run/k3s/containerd/containerd.sock";

    if (config->runtime_endpoint)
        return config->runtime_endpoint;
    /* k3s and RKE2 bring their own containerd, often beside Docker's, which has no pods. */
    return access(rancher, F_OK) == 0 ? rancher : first_present(places, ELEMENTSOF(places));
}

/* All of the layouts above agree on it. */
const char *discover_kubelet_root(const Config *config) {
    return string_or(config->kubelet_root, "/var/lib/kubelet");
}
