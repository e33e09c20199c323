# podmend without Helm. Put your registry in each "image:", and your policy in the annotations chart.podmend.io/presets
# and chart.podmend.io/config of the DaemonSet's template. Then apply this file.
#
# Deleting these objects leaves podmend on the nodes. To remove it, first set chart.podmend.io/mode to "remove", apply
# the file, and wait for the rollout.
apiVersion: v1
kind: Namespace
metadata:
  name: podmend-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
