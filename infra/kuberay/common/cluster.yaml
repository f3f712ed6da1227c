# Never created itself: the service and each job get a cluster of this shape.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shape
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      disable-usage-stats: "true"
    template:
      metadata: &metadata
        labels: {app: drpixel}
      spec:
        containers:
          - &container
            name: ray
            image: drpixel
            envFrom:
              - configMapRef: {name: drpixel}
              - secretRef: {name: drpixel}
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: serve, containerPort: 8000}
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 16
      rayStartParams: {}
      template:
        metadata: *metadata
        spec:
          automountServiceAccountToken: false
          containers:
            - <<: *container
              ports: &serve [{name: serve, containerPort: 8000}]
              resources:
                limits: {cpu: "8", memory: 32Gi}
    # One from the start, since an ingest sizes itself by the GPUs that it finds.
    - groupName: gpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata: *metadata
        spec:
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - <<: *container
              ports: *serve
              resources:
                limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
