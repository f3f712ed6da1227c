# The nightly arXiv refresh. Two runs at once would break arXiv's terms, and a RayCronJob allows them.
# So this is a CronJob whose pod does the work itself, on a Ray of its own: no run can outlive its Job.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: drpixel-arxiv
spec:
  schedule: 30 5 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 79200  # what is left is fetched the next night
      backoffLimit: 2
      podReplacementPolicy: Failed  # not while the last pod is still ending
      template:
        metadata:
          labels: {app: drpixel}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: refresh
              image: drpixel
              command: [python, jobs/refresh_arxiv.py, --corpus, $(DRPIXEL_CORPUS), --category, cs.IR]
              envFrom:
                - configMapRef: {name: drpixel}
                - secretRef: {name: drpixel}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
              volumeMounts:
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: shared-memory
              emptyDir: {medium: Memory}
