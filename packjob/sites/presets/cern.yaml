title: the CERN batch service
sources:
  - https://batchdocs.web.cern.ch/local/submit.html
  - https://batchdocs.web.cern.ch/concepts/service-limits.html
  - https://batchdocs.web.cern.ch/concepts/dataflow.html
hosts: ["lxplus*.cern.ch"]
notes:
  - The pool removes a job at its MaxRuntime, after 10 restarts, and after 24 h on hold.
  - A core comes with 2 GB of memory and 20 GB of disk.
  - The store has to be on AFS, since the schedds do not take paths on EOS.
site:
  scheduler: htcondor
  runtime: apptainer
  time:
    default: 8h
    max: 167h
  htcondor:
    attributes:
      MaxRuntime: "{{ time_s + 1800 }}"
    max_starts: 10
suggested:
  store: /afs/cern.ch/work/$INITIAL/$USER/packjob
