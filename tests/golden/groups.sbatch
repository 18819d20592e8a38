#!/bin/sh
# Run RUN, written by packjob: python train.py 0.1 (first unit of a sweep)
# Stages: sbatch, repeat, srun, isolate, command

# The resources that the job requests.
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4096M
#SBATCH --gpus-per-task=1

# The job's name and accounting.
#SBATCH --job-name=lab

# Requeueing, logs, and the few variables that packjob gives sbatch.
#SBATCH --no-requeue
#SBATCH --export=ALL

# One job runs for each line of units.tsv.
#SBATCH --output=slurm/%j
#SBATCH --open-mode=truncate

#SBATCH hetjob

# The resources that the job requests.
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4096M

# The job's name and accounting.
#SBATCH --job-name=lab

# Requeueing, logs, and the few variables that packjob gives sbatch.
#SBATCH --no-requeue
#SBATCH --export=ALL

# One job runs for each line of units.tsv.
#SBATCH --output=slurm/%j
#SBATCH --open-mode=truncate

# The rest runs in the unit's folder.
set -- submitted/part-1 units ../../submitted/part-1 $((${1:-0} + ${SLURM_ARRAY_TASK_ID-0} + 1))
. submitted/part-1/unit.sh

# This shell catches the signals, because srun would kill the tasks on receiving one.
trap : HUP INT QUIT TERM USR1 USR2

# Each stage calls the next. The command itself is in task.json.
sh submitted/repeat.sh 1 \
    sh submitted/group.sh \
    srun --het-group=0 --export=ALL --cpus-per-task=1 --kill-on-bad-exit \
    : --het-group=1 --export=ALL --cpus-per-task=1 --kill-on-bad-exit \
    sh submitted/enter.sh run
