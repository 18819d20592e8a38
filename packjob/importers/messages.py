"""The notes that apply to every kind of imported file."""

NOT_IN_FILE = "Left out: it is not part of the job's file."
UNKNOWN = "Left out: packjob.yaml has no equivalent."
LOGS = "Left out: logs go to the run's folder, and `packjob logs` shows them."
FOLDER = "Left out: the job starts in a copy of the folder that holds packjob.yaml."
INHERITED = "Left out: a job inherits no variables. Name those it needs under `env` or `secrets`."
RESTARTS = "Left out: packjob requeues a job for its `retries` and `checkpoint`."
PACKAGED = (
    "Replaced by the packaged environment. List what the job needs in a dependency file, "
    "or under `environment`."
)
IMAGE_FILE = (
    "Left out: packjob builds only on an image in a registry. Name one as `environment.base`, "
    "or list the job's packages in a dependency file."
)
