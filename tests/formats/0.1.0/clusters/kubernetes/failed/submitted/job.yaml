# Run 20261229-171321-c206e2, written by packjob: python train.py fail
# The code is the image's last layer. The command is in task.json, on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  name: kept-c206e2
  labels:
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20261229-171321-c206e2"
    packjob/batch: kept-c206e2
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  backoffLimit: 0
  podFailurePolicy:
    rules:
    - action: Ignore
      onExitCodes:
        operator: In
        values:
        - 85
        - 86
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels:
        app.kubernetes.io/managed-by: packjob
        packjob/run: "20261229-171321-c206e2"
        packjob/batch: kept-c206e2
        packjob/store: "686ac412c0"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      activeDeadlineSeconds: 2460
      terminationGracePeriodSeconds: 120
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      containers:
      - name: job
        image: "registry.example.org/kept@sha256:dd39993ac79f30af8f9eaea9b1a872831bb49a5d684cfb9104a47a9ad210721f"
        workingDir: /packjob/claim/.packjob/runs/20261229-171321-c206e2
        command:
        - /opt/env/bin/python
        - -I
        - -S
        - -X
        - utf8
        - submitted/agent.pyz
        - submitted/task.json
        - pod
        env:
        - name: PACKJOB_NODE
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: PACKJOB_ADDRESS
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: PACKJOB_TMPDIR
          value: /tmp
        - name: NVIDIA_VISIBLE_DEVICES
          value: void
        resources:
          requests:
            cpu: "1"
            memory: "256Mi"
          limits:
            cpu: "1"
            memory: "256Mi"
        volumeMounts:
        - name: store
          mountPath: /packjob/claim/.packjob
          subPath: ".packjob"
          readOnly: true
        - name: store
          mountPath: /packjob/claim/.packjob/runs/20261229-171321-c206e2
          subPath: ".packjob/runs/20261229-171321-c206e2"
        - name: tmp
          mountPath: /tmp
        - name: shm
          mountPath: /dev/shm
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      volumes:
      - name: store
        persistentVolumeClaim:
          claimName: packjob
      - name: tmp
        emptyDir: {}
      - name: shm
        emptyDir:
          medium: Memory
          sizeLimit: "256Mi"
