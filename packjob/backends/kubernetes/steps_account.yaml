# The account of the pod that starts a pipeline's step when the steps before it are done.
# Everyone with the role `edit` in the namespace has these rights already.
apiVersion: v1
kind: ServiceAccount
metadata: {name: packjob-steps}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: packjob-steps}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [list, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: packjob-steps}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: packjob-steps}
subjects: [{kind: ServiceAccount, name: packjob-steps}]
