# Time one MPI program on 1, 2 and 4 ranks with each of two libraries, on a Slurm site:
#
#   packjob submit --site mini-slurm --wait
#   packjob results --group
#   packjob results --plot scaling.png --x ranks --y seconds_per_step
#
# The mini cluster's nodes share one machine's cores, so expect little gain from more ranks there.
name: scaling
command: python vortices.py
environment:
  conda: [mpi4py, "{{mpi}}"]
sweep:
  mpi: [openmpi, mpich]
  ranks: [1, 2, 4]
repeat: 3
vars:
  nodes: "{{2 - ranks % 2}}"  # two if the ranks divide evenly, so that they cross the network
resources:
  nodes: "{{nodes}}"
  tasks_per_node: "{{ranks // nodes}}"
  exclusive: true
  memory: 1G
  time: 10m
