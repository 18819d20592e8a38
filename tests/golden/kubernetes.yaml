name: "2 fine \"tunes\" $(x)"
environment: {python: "3.8"}
resources: {memory: 2G, time: 3h, queue: team-a}
sweep: {lr: [0.1, 0.01, 0.001]}
at_once: 2
roles:
  model_server:
    replicas: 2
    resources: {cpus: 4, gpus: 1, gpu_memory: 40G, disk: 10G}
    command: python server.py {{port}}
  client:
    main: true
    command: python client.py {{lr}} {{addresses.model_server}}
secrets: [HF_TOKEN]
mounts: [/scratch/image net:/data:ro, /scratch/$(logs), /home/shared]
account: robotics
kubernetes:
  priority_class: low
  node_selector: {zone: y}
  tolerations: spot=true:NoSchedule
  labels: {size: 1e3}
