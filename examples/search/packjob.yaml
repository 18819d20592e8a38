# A client trains a policy by random search, and servers try out its candidates:
#
#   packjob run --var label=first
#   packjob submit --site mini-htcondor --var label=small --var workers=4 --wait
#   packjob results
name: search
vars:
  label: null  # has to be given
  workers: 8
  seed: 0
roles:
  server:
    replicas: "{{workers}}"
    command: python server.py --id {{task}} --servers {{addresses.server}}
  client:
    main: true  # the servers are stopped when it ends
    command: python client.py --label {{label}} --seed {{seed}} --servers {{addresses.server}}
resources:
  memory: 256M
  time: 10m
deadline: 5m  # for the client and all servers to start
account: robotics
priority: 100
