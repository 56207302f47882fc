# An indexed job, for Kubernetes 1.29 or later. With nightly.yaml and known.yaml in the config map
# "tank", and AWS_* and TANK_SERVER_TOKEN in the secret "tank":
#
#     export SNAPSHOT=$(tank nightly nightly.yaml --pin) RUN_ID=$(date -u +%F-%H%M) SHARDS=4
#     envsubst '$SNAPSHOT $RUN_ID $SHARDS' <kubernetes.yaml | kubectl create -f -
apiVersion: batch/v1
kind: Job
metadata:
  generateName: tank-nightly-
spec:
  completionMode: Indexed
  completions: ${SHARDS}
  parallelism: ${SHARDS}
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # These are verdicts. Only a fault of the environment deserves another try.
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: tank
          image: registry.example.com/tank # Yours, with tank and a Vulkan loader.
          command:
            - tank
            - nightly
            - /etc/tank/nightly.yaml
            - --snapshot=${SNAPSHOT}
            - --run-id=${RUN_ID}
            - --shard=$(JOB_COMPLETION_INDEX)/${SHARDS}
          env:
            - {name: TANK_HOME, value: /var/lib/tank}
            # NVIDIA's container runtime mounts its Vulkan driver only for "graphics".
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,graphics,utility"}
          envFrom:
            - secretRef: {name: tank}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: config, mountPath: /etc/tank}
            - {name: tank, mountPath: /var/lib/tank}
      volumes:
        - {name: config, configMap: {name: tank}}
        - {name: tank, emptyDir: {}}
