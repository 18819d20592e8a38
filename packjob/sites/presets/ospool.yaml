title: the Open Science Pool
sources:
  - https://portal.osg-htc.org/documentation/htc_workloads/workload_planning/jobdurationcategory/
  - https://portal.osg-htc.org/documentation/htc_workloads/managing_data/osdf/
hosts: ["*.osg-htc.org", "*.osgconnect.net"]
notes:
  - The pool holds a Medium job after 20 h and a Long one after 40 h, and asks for a checkpoint within 10 h.
  - Every container has to go through OSDF.
site:
  scheduler: htcondor
  runtime: apptainer
  time:
    default: 10h
    max: 39h
  htcondor:
    attributes:
      JobDurationCategory: "{{ 'Long' if time_s > 68400 else 'Medium' }}"
    staging:
      folder: /ospool/$HOST/data/$USER/packjob
      url: osdf:///ospool/$HOST/data/$USER/packjob
