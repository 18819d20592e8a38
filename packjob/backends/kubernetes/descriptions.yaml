# What an editor shows for each key, by the model that has it.

config.ProjectTable:
  priority_class: The pods' priorityClassName.
  runtime_class: The pods' runtimeClassName.
  service_account: The pods' serviceAccountName. Without one they get no API token.
  node_selector: The labels that a node must have.
  tolerations: The taints to tolerate, each as KEY[=VALUE][:EFFECT].
  labels: More labels for the job.
  annotations: More annotations for the job.

config.SiteTable:
  kubeconfig: The kubeconfig file for kubectl.
  context: The context for kubectl.
  namespace: The namespace that the jobs go to.
  claim: The persistent volume claim that holds packjob's store.
  user: The uid that jobs run as; 1000 if left out.
  group: The gid that jobs run as; 1000 if left out.
  fs_group: The pods' fsGroup. Kubernetes gives it to the files of each claim, also those of your mounts.
  pull_secrets: The secrets with which the nodes log in to the registry.
  volumes: The volume that holds a mount's source, as claim:NAME[/FOLDER], nfs:SERVER:/PATH or node.
  gpu_resource: The resource that counts GPUs; nvidia.com/gpu if left out.
  gpu_label: The node label that names the GPU's model; nvidia.com/gpu.product if left out.
  queue_label: The label that puts a job in a queue; Kueue's if left out.
