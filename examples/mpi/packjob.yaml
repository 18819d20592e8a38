name: mpi
command: python pi.py
environment:
  conda: [mpi4py, mpich]
resources:
  nodes: 2
  tasks_per_node: 2
  memory: 1G
  time: 10m
