# Shows that a pod can run on this host, before the pool is said to be up.
apiVersion: v1
kind: Pod
metadata: {name: trial, namespace: default}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  containers:
    - name: trial
      image: mini.test/pause:1
      command: [/pause, --version]
      securityContext: {runAsUser: 1000}
      resources:
        limits: {cpu: 1, memory: 64Mi, nvidia.com/gpu: 1}
