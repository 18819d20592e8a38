# Run 20261229-172503-4ceba3, written by packjob: sh -c 'head -c 15M /dev/zero >$TMPDIR/large; sleep 300'
# The code is the image's last layer. The command is in task.json, on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  name: kept-4ceba3
  labels:
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20261229-172503-4ceba3"
    packjob/batch: kept-4ceba3
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  backoffLimit: 0
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels:
        app.kubernetes.io/managed-by: packjob
        packjob/run: "20261229-172503-4ceba3"
        packjob/batch: kept-4ceba3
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
        image: "registry.example.org/kept@sha256:4f98a103788f7a59117cbc0c1fb8dfaca1ce0aa66bdcaa4357b223a0b3207605"
        workingDir: /packjob/claim/.packjob/runs/20261229-172503-4ceba3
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
            ephemeral-storage: "10Mi"
          limits:
            cpu: "1"
            memory: "256Mi"
            ephemeral-storage: "10Mi"
        volumeMounts:
        - name: store
          mountPath: /packjob/claim/.packjob
          subPath: ".packjob"
          readOnly: true
        - name: store
          mountPath: /packjob/claim/.packjob/runs/20261229-172503-4ceba3
          subPath: ".packjob/runs/20261229-172503-4ceba3"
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
