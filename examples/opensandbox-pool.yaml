# An OpenSandbox Pool that never hands out a pod with the last tenant's data. It needs the preset 50-opensandbox.conf
# on the nodes. Put your own containers in place of "sandbox", and list each of them in the blacklist.
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: Pool
metadata:
  name: sandboxes
  annotations:
    # At a release the controller runs this command in the guard alone.
    sandbox.opensandbox.io/restart-config: |
      {"blacklist": ["sandbox"], "restartCommand": ["sh", "-c", "touch /guard/released; kill 1"]}
spec:
  capacitySpec: {bufferMin: 2, bufferMax: 4, poolMin: 2, poolMax: 20}
  recycleStrategy: {type: Restart}
  template:
    spec:
      # Keeps the pod unready if podmend dies in the middle of a wipe.
      readinessGates:
        - conditionType: podmend.io/Recycled
      # A tenant could keep a copy of the token, so podmend would delete the pod.
      automountServiceAccountToken: false
      containers:
        - name: sandbox
          image: busybox:1
          command: [sleep, '2147483647']
          volumeMounts:
            - {name: work, mountPath: /work}
        # It exits with 0, at each start too, once the pod has been released: a kubelet that restarts calls a running
        # container ready until it has probed it. While it is down the controller runs no command, and only writes a new
        # ID into its record.
        - name: podmend-guard
          image: busybox:1
          command:
            - sh
            - -c
            - |
              read_id() { id=; read -r id </record/restart; id=${id#*'"id":"'}; id=${id%%'"'*}; }
              check() {
                read_id; [ "${id:-$last}" = "$last" ] || exit 0
                [ -e /guard/released ] || return 0
                # The next guard must not take this release's ID for news.
                rm -f /tmp/ready
                for try in `seq 150`; do sleep 0.2; read_id; [ "${id:-$last}" = "$last" ] || break; done
                exit 0
              }
              if read -r last </guard/last; then
                patience='1 2 3 4 5'
              else
                read_id; last=$id
                echo "$last" >/guard/last && sync /guard/last /guard || exit 1
              fi
              trap 'check; exit 1' TERM
              for second in $patience; do check; sleep 1 & wait; done
              while check; do touch /tmp/ready; sleep 1 & wait; done
          readinessProbe:
            exec: {command: [test, -e, /tmp/ready]}
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: guard, mountPath: /guard}
            - {name: record, mountPath: /record}
      volumes:
        - name: record
          downwardAPI:
            items:
              - path: restart
                fieldRef: {fieldPath: "metadata.annotations['sandbox.opensandbox.io/restart-record']"}
        # On disk, so that it outlasts a reboot. No tenant's container may mount it.
        - {name: guard, emptyDir: {}}
        - {name: work, emptyDir: {}}
