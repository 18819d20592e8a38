title: CHTC, University of Wisconsin-Madison
sources:
  - https://chtc.cs.wisc.edu/uw-research-computing/gpu-jobs
  - https://chtc.cs.wisc.edu/uw-research-computing/htc-job-file-transfer
hosts: ["*.chtc.wisc.edu"]
notes:
  - The GPU Lab ends short jobs after 12 h, medium ones after 24 h and long ones after 7 days. Other jobs get 72 h.
  - "A job with a checkpoint can use more GPUs if packjob.yaml has `htcondor: {attributes: {is_resumable: true}}`."
  - Files over 1 GB have to go through /staging. Ask for a folder there, and turn on htcondor.staging.
site:
  scheduler: htcondor
  time:
    default: "{{ '23h30m' if gpus else '71h' }}"
    max: "{{ '167h' if gpus else '71h' }}"
  htcondor:
    attributes:
      WantGPULab: "{{ gpus > 0 }}"
      GPUJobLength: "{{ 'short' if time_s <= 41400 else 'medium' if time_s <= 84600 else 'long' }}"
suggested:
  htcondor:
    staging:
      folder: /staging/$INITIAL/$USER/packjob
      url: osdf:///chtc/staging/$INITIAL/$USER/packjob
