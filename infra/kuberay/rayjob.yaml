# Trains on STRING's yeast network. docs/deployment.md lists the secret and the volume it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: protpair-train
spec:
  # Add `--gpus` to have the GPU group started, with one GPU for each worker.
  entrypoint: >-
    python /app/pipelines/train.py --organism 4932 --physical --workers 2 --out /data/yeast --resume
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: { mode: token }
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 120
    headGroupSpec:
      rayStartParams: { num-cpus: "0" }
      template:
        spec:
          securityContext: &user { fsGroup: 1000 }
          volumes: &volumes
            - name: data
              persistentVolumeClaim: { claimName: protpair-data }
          containers:
            - name: ray
              image: &image protpair:0.1.0
              envFrom: &secrets
                - secretRef: { name: protpair }
              volumeMounts: &mounts
                - { name: data, mountPath: /data }
              ports:
                - { name: gcs-server, containerPort: 6379 }
                - { name: dashboard, containerPort: 8265 }
                - { name: serve, containerPort: 8000 }
                - { name: metrics, containerPort: 8080 }
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            volumes: *volumes
            containers:
              - name: ray
                image: *image
                envFrom: *secrets
                volumeMounts: *mounts
                resources:
                  limits: { cpu: "4", memory: 12Gi }
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            volumes: *volumes
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: ray
                image: *image
                envFrom: *secrets
                volumeMounts: *mounts
                resources:
                  limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
