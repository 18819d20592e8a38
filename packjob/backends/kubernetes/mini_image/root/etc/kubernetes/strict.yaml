# The rules of a shared cluster such as Nautilus, for a strict pool.
apiVersion: v1
kind: ResourceQuota
metadata: {name: group, namespace: research}
spec:
  hard: {limits.cpu: "200", limits.memory: 2Ti, pods: "200"}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits-near-requests, namespace: research}
spec:
  limits:
    - type: Container
      maxLimitRequestRatio: {cpu: 1200m, memory: 1200m}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-idle-jobs}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
  validations:
    - message: a Job may not sleep
      expression: >-
        object.spec.template.spec.containers.all(container,
          !has(container.command) || container.command.all(word, !word.contains("sleep")))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-idle-jobs}
spec: {policyName: no-idle-jobs, validationActions: [Deny]}
