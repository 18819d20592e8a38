title: Nautilus, of the National Research Platform
sources:
  - https://nrp.ai/documentation/userdocs/start/policies/
hosts: [nautilus]
notes:
  - Jobs may not sleep, and limits have to match requests. packjob's pods keep both rules.
  - At most four of your pods may use under 40% of their GPUs, or under 20% of their CPUs or memory.
  - A volume that is idle for six months may be purged, so fetch your runs.
site:
  scheduler: kubernetes
