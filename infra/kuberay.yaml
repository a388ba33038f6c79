# One search on GPU workers. README.md has the commands.
#
# It is a RayCluster and a Job, as a RayJob needs Ray's dashboard, which gnnx never starts:
# that process contacts the cloud's metadata addresses.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: gnnx
  annotations:
    ray.io/overwrite-container-cmd: "true"
spec:
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {}
    template:
      metadata:
        labels: {gnnx: node}
      spec:
        automountServiceAccountToken: false
        securityContext: &pod
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: head
            image: registry.invalid/gnnx:cpu
            command: [gnnx, cluster, head, --address, "$(POD_IP):6379", --cpus, "0", --gpus, "0"]
            env:
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              - &mode {name: RAY_AUTH_MODE, value: token}
              - &token
                name: RAY_AUTH_TOKEN
                valueFrom: {secretKeyRef: {name: gnnx-secrets, key: ray-token}}
            ports: [{name: gcs-server, containerPort: 6379}]
            # KubeRay's own probes would ask the dashboard.
            readinessProbe: {tcpSocket: {port: 6379}}
            livenessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 120}
            securityContext: &container
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            resources:
              limits: {cpu: "2", memory: 4Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        metadata:
          labels: {gnnx: node}
        spec:
          automountServiceAccountToken: false
          securityContext: *pod
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: worker
              image: registry.invalid/gnnx:cuda
              command: [gnnx, cluster, worker, --address, "gnnx-head-svc:6379", --cpus, "4", --gpus, "1"]
              env: [*mode, *token]
              # A worker ends when its Ray does, so these only displace KubeRay's.
              readinessProbe: {exec: {command: ["true"]}}
              livenessProbe: {exec: {command: ["true"]}}
              securityContext: *container
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gnnx
spec:
  # A driver that is evicted or fails resumes from the volume. Status 2 is bad input.
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {containerName: driver, operator: In, values: [2]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
      labels: {gnnx: driver}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: wait-for-workers
          image: registry.invalid/gnnx:cpu
          command: [gnnx, cluster, status, --address, "gnnx-head-svc:6379", --workers, "2", --timeout, "3600"]
          env:
            - &mode {name: RAY_AUTH_MODE, value: token}
            - &token
              name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: gnnx-secrets, key: ray-token}}
          securityContext: &container
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: driver
          image: registry.invalid/gnnx:cpu
          command: [gnnx, tune, --address, "gnnx-head-svc:6379", --out, runs/search, --resume]
          args: [--space, cpan.yaml]
          env:
            - *mode
            - *token
            - {name: GNNX_CACHE, value: /project/cache}
            - name: MLFLOW_TRACKING_URI
              valueFrom: {secretKeyRef: {name: gnnx-secrets, key: tracking-uri, optional: true}}
          securityContext: *container
          resources:
            limits: {cpu: "2", memory: 8Gi}
          volumeMounts:
            - {name: project, mountPath: /project}
            - {name: objects, mountPath: /dev/shm}
      volumes:
        - {name: project, persistentVolumeClaim: {claimName: gnnx}}
        - {name: objects, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gnnx
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
# Ray's traffic is not encrypted, and uses any port. Only gnnx's own pods may take part.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gnnx
spec:
  podSelector: &members
    matchExpressions: [{key: gnnx, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: *members}]
