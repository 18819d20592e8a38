# What an admin would have set up for a research group.
apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: researcher-edits, namespace: research}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: researcher}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: visitor-views, namespace: research}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: User, name: visitor}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: packjob-steps, namespace: research}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: packjob-steps, namespace: research}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [list, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: packjob-steps, namespace: research}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: packjob-steps}
subjects: [{kind: ServiceAccount, name: packjob-steps}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sees-nodes}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: researcher-sees-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sees-nodes}
subjects: [{kind: User, name: researcher}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: packjob}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 100Gi}
  claimRef: {name: packjob, namespace: research}
  hostPath: {path: /var/lib/claim, type: Directory}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: packjob, namespace: research}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
  volumeName: packjob
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: -100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
