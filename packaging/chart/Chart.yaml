apiVersion: v2
name: podmend
description: Installs podmend, the node agent that mends failing pods, as a systemd unit on every node
type: application
# packaging/pack-cluster sets both.
version: 0.0.0
appVersion: 0.0.0
kubeVersion: ">=1.30.0-0"
