# Run 20270101-120000-abcdef, written by packjob: python client.py 0.1 '{{addresses.model_server}}' (first unit of a sweep)
# The agent is the image's last layer. The code and task.json are on the claim.
# The Secret gets its values as it is sent.
apiVersion: batch/v1
kind: Job
metadata:
  name: job-2-fine-tunes-x-abcdef-client
  labels:
    size: "1e3"
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20270101-120000-abcdef"
    packjob/batch: job-2-fine-tunes-x-abcdef
    kueue.x-k8s.io/queue-name: team-a
  annotations:
    packjob/account: robotics
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 0
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels:
        size: "1e3"
        app.kubernetes.io/managed-by: packjob
        packjob/run: "20270101-120000-abcdef"
        packjob/batch: job-2-fine-tunes-x-abcdef
        packjob/store: "5514b4040a"
      annotations:
        packjob/account: robotics
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true
      imagePullSecrets:
      - name: pull
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 100
        seccompProfile:
          type: RuntimeDefault
      subdomain: job-2-fine-tunes-x-abcdef
      activeDeadlineSeconds: 14460
      terminationGracePeriodSeconds: 120
      priorityClassName: low
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        zone: "y"
      tolerations:
      - key: spot
        operator: Equal
        value: 'true'
        effect: NoSchedule
      containers:
      - name: job
        image: IMAGE
        workingDir: /packjob/claim/.packjob/runs/20270101-120000-abcdef
        command:
        - /opt/env/bin/python
        - -I
        - -S
        - -X
        - utf8
        - submitted/part-1/agent.pyz
        - submitted/part-1/task.json
        - pod
        args:
        - --units=units
        - --leader=job-2-fine-tunes-x-abcdef-client
        - --service=job-2-fine-tunes-x-abcdef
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
            memory: "2048Mi"
          limits:
            cpu: "1"
            memory: "2048Mi"
        volumeMounts:
        - name: store
          mountPath: /packjob/claim/.packjob
          subPath: ".packjob"
          readOnly: true
        - name: store
          mountPath: /packjob/claim/.packjob/runs/20270101-120000-abcdef
          subPath: ".packjob/runs/20270101-120000-abcdef"
        - name: tmp
          mountPath: /tmp
        - name: shm
          mountPath: /dev/shm
        - name: secrets
          mountPath: /packjob/secrets
          readOnly: true
        - name: mount-1
          mountPath: /data
          subPath: image net
          readOnly: true
        - name: mount-1
          mountPath: /scratch/$(logs)
          subPath: "$(logs)"
        - name: store
          mountPath: /home/shared
          subPath: homes/shared
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      volumes:
      - name: store
        persistentVolumeClaim:
          claimName: work
      - name: mount-1
        persistentVolumeClaim:
          claimName: datasets
      - name: tmp
        emptyDir: {}
      - name: shm
        emptyDir:
          medium: Memory
          sizeLimit: "2048Mi"
      - name: secrets
        secret:
          secretName: job-2-fine-tunes-x-abcdef
---
apiVersion: batch/v1
kind: Job
metadata:
  name: job-2-fine-tunes-x-abcdef-model-server
  labels:
    size: "1e3"
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20270101-120000-abcdef"
    packjob/batch: job-2-fine-tunes-x-abcdef
    kueue.x-k8s.io/queue-name: team-a
  annotations:
    packjob/account: robotics
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 4
  backoffLimitPerIndex: 0
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels:
        size: "1e3"
        app.kubernetes.io/managed-by: packjob
        packjob/run: "20270101-120000-abcdef"
        packjob/batch: job-2-fine-tunes-x-abcdef
        packjob/store: "5514b4040a"
      annotations:
        packjob/account: robotics
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true
      imagePullSecrets:
      - name: pull
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 100
        seccompProfile:
          type: RuntimeDefault
      subdomain: job-2-fine-tunes-x-abcdef
      activeDeadlineSeconds: 14460
      terminationGracePeriodSeconds: 120
      priorityClassName: low
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        zone: "y"
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: nvidia.com/gpu.product
                operator: In
                values:
                - A100
                - H100-NVL
      tolerations:
      - key: spot
        operator: Equal
        value: 'true'
        effect: NoSchedule
      - key: nvidia.com/gpu
        operator: Exists
      containers:
      - name: job
        image: IMAGE
        workingDir: /packjob/claim/.packjob/runs/20270101-120000-abcdef
        command:
        - /opt/env/bin/python
        - -I
        - -S
        - -X
        - utf8
        - submitted/part-1/agent.pyz
        - submitted/part-1/task.json
        - pod
        args:
        - --pods=2
        - --first=1
        - --units=units
        - --leader=job-2-fine-tunes-x-abcdef-client
        - --service=job-2-fine-tunes-x-abcdef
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
        - name: NVIDIA_DRIVER_CAPABILITIES
          value: compute,utility,video,graphics
        resources:
          requests:
            cpu: "4"
            memory: "2048Mi"
            ephemeral-storage: "10240Mi"
            nvidia.com/gpu: "1"
          limits:
            cpu: "4"
            memory: "2048Mi"
            ephemeral-storage: "10240Mi"
            nvidia.com/gpu: "1"
        volumeMounts:
        - name: store
          mountPath: /packjob/claim/.packjob
          subPath: ".packjob"
          readOnly: true
        - name: store
          mountPath: /packjob/claim/.packjob/runs/20270101-120000-abcdef
          subPath: ".packjob/runs/20270101-120000-abcdef"
        - name: tmp
          mountPath: /tmp
        - name: shm
          mountPath: /dev/shm
        - name: secrets
          mountPath: /packjob/secrets
          readOnly: true
        - name: mount-1
          mountPath: /data
          subPath: image net
          readOnly: true
        - name: mount-1
          mountPath: /scratch/$(logs)
          subPath: "$(logs)"
        - name: store
          mountPath: /home/shared
          subPath: homes/shared
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      volumes:
      - name: store
        persistentVolumeClaim:
          claimName: work
      - name: mount-1
        persistentVolumeClaim:
          claimName: datasets
      - name: tmp
        emptyDir: {}
      - name: shm
        emptyDir:
          medium: Memory
          sizeLimit: "2048Mi"
      - name: secrets
        secret:
          secretName: job-2-fine-tunes-x-abcdef
---
apiVersion: v1
kind: Service
metadata:
  name: job-2-fine-tunes-x-abcdef
  labels:
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20270101-120000-abcdef"
    packjob/batch: job-2-fine-tunes-x-abcdef
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    packjob/batch: job-2-fine-tunes-x-abcdef
---
apiVersion: v1
kind: Secret
metadata:
  name: job-2-fine-tunes-x-abcdef
  labels:
    app.kubernetes.io/managed-by: packjob
    packjob/run: "20270101-120000-abcdef"
    packjob/batch: job-2-fine-tunes-x-abcdef
data:
  secrets.json: e30=
