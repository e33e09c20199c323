# shellcheck shell=bash
# The Kubernetes programs.

kube_programs=(kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl)

kubernetes_from_conda() { # CLIENT VERSION
  local program
  "$1" create -qy -p "$PWD/env" --override-channels -c conda-forge kubernetes-{server,node,client}="$2" >/dev/null
  for program in "${kube_programs[@]}"; do cp -lL "env/bin/$program" .; done
  rm -rf env
}

kubernetes_from_release() { # VERSION
  local base=${KUBE_RELEASE_URL:-https://dl.k8s.io/release} release=v$1 program url expected
  [[ $1 == *.*.* ]] || release=$(curl -fsSL --retry 3 "$base/stable-$1.txt")
  for program in "${kube_programs[@]}"; do
    url=$base/$release/bin/linux/$(dpkg --print-architecture)/$program
    expected=$(curl -fsSL --retry 3 "$url.sha256")
    curl -fsSL --retry 3 -o "$program" "$url"
    [[ $(sha256sum <"$program") == "${expected%% *}  -" ]] || die "$url does not match its checksum"
    chmod +x "$program"
  done
}

kubernetes_programs() { # prints their folder
  local version=${KUBE_VERSION:-1.34.3} program client
  if [[ ${KUBE_BIN:-} ]]; then
    for program in "${kube_programs[@]}"; do
      [[ -x $KUBE_BIN/$program ]] || die "KUBE_BIN=$KUBE_BIN has no $program"
    done
    readlink -f "$KUBE_BIN"
    return
  fi
  version=${version#v} version=${version%.x}
  [[ $version =~ ^1\.[0-9]+(\.[0-9]+)?$ ]] || die "KUBE_VERSION looks like 1.34.3 or 1.30, not '$KUBE_VERSION'"
  if [[ ! ${KUBE_RELEASE_URL:-} ]] && client=$(command -v micromamba || command -v conda); then
    cached "kubernetes-$version" kubernetes_from_conda "$client" "$version"
  else
    cached "kubernetes-$version" kubernetes_from_release "$version"
  fi
}

helm_from_conda() { # CLIENT VERSION
  "$1" create -qy -p "$PWD/env" --override-channels -c conda-forge "kubernetes-helm=$2" >/dev/null
  cp -lL env/bin/helm .
  rm -rf env
}

helm_program() { # prints its folder
  local version=${HELM_VERSION:-4} client
  if [[ ${HELM_BIN:-} ]]; then
    [[ -x $HELM_BIN/helm ]] || die "HELM_BIN=$HELM_BIN has no helm"
    cached "helm-$(sha256sum <"$HELM_BIN/helm" | cut -c1-12)" cp -L "$(readlink -f "$HELM_BIN/helm")" helm
    return
  fi
  [[ $version =~ ^[34](\.[0-9]+){0,2}$ ]] || die "HELM_VERSION looks like 4 or 3.19, not '$HELM_VERSION'"
  client=$(command -v micromamba || command -v conda) || die "Helm needs micromamba or conda, or else HELM_BIN"
  cached "helm-$version" helm_from_conda "$client" "$version"
}
