# shellcheck shell=bash
# Certificates, tokens and kubeconfigs.

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -config /dev/null)

write_certificate() { # NAME SUBJECT EXTENSION
  openssl req -x509 "${new_key[@]}" -CA ca.crt -CAkey ca.key -keyout "$1.key" -out "$1.crt" -subj "$2" -addext "$3"
}

write_node_certificate() { # NODE
  write_certificate node "/O=system:nodes/CN=system:node:$1" extendedKeyUsage=clientAuth
}

write_node_token() { grep ",$1," tokens.csv | cut -d, -f1 >node.token; } # NODE

write_pki() (
  local name
  mkdir -m 700 "$RIG_DIR/pki"
  cd "$RIG_DIR/pki" || exit
  openssl req -x509 "${new_key[@]}" -keyout ca.key -out ca.crt -subj /CN=kubernetes \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign,digitalSignature
  write_certificate apiserver /CN=kube-apiserver \
    subjectAltName=IP:127.0.0.1,IP:10.0.2.2,IP:10.88.0.1,IP:10.96.0.1,DNS:kubernetes
  write_certificate admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth
  write_node_certificate node1
  # The API server reads the tokens only as it starts.
  for name in node1 $(worker_names); do
    echo "$(openssl rand -hex 16),system:node:$name,$name,system:nodes"
  done >tokens.csv
  write_node_token node1
)

write_worker_pki() (
  local name
  name=$(node_name)
  cp -a "$(first_node_dir)/pki" "$RIG_DIR/"
  cd "$RIG_DIR/pki" || exit
  write_node_certificate "$name"
  write_node_token "$name"
)

print_kubeconfig() { # SERVER CERTIFICATE KEY
  cat <<END
apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority-data: $(base64 -w0 "$RIG_DIR/pki/ca.crt")
    server: https://$1:6443
  name: default-cluster
contexts:
- context:
    cluster: default-cluster
    namespace: default
    user: default-auth
  name: default-context
current-context: default-context
users:
- name: default-auth
  user:
    client-certificate: $2
    client-key: $3
END
}

install_credentials() { # ROOT SERVER: laid out as kubeadm does
  local root=$1 current=/var/lib/kubelet/pki/kubelet-client-current.pem pki=/etc/kubernetes/pki
  cp -a "$RIG_DIR/pki" "$root$pki"
  mkdir -p "$root${current%/*}"
  cat "$RIG_DIR"/pki/node.{crt,key} >"$root${current/current/first}"
  ln -s "${current/current/first}" "$root$current"
  print_kubeconfig "$2" "$current" "$current" >"$root/etc/kubernetes/kubelet.conf"
  print_kubeconfig "$2" "$pki"/admin.{crt,key} >"$root/etc/kubernetes/admin.conf"
  chmod 600 "$root${current/current/first}" "$root"/etc/kubernetes/{kubelet,admin}.conf
}
