#!/bin/sh
# Run 20261229-170719-6b5f8d, written by packjob: python train.py succeed, and the like
# Stages: sbatch, requeue, repeat, srun, isolate, command

# What the job needs.
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --mem=256M
#SBATCH --time=00:10:00

# Whose job it is.
#SBATCH --job-name=kept

# It has only the few variables that packjob gives sbatch.
#SBATCH --requeue
#SBATCH --export=ALL

# A job for each line of units.tsv.
#SBATCH --array=0-1
#SBATCH --output=slurm/%A_%a
#SBATCH --open-mode=truncate

# The rest runs in the unit's folder.
set -- submitted/part-1 units ../../submitted/part-1 $((${1:-0} + ${SLURM_ARRAY_TASK_ID-0} + 1))
. submitted/part-1/unit.sh

# This shell takes the signals, which srun would answer by killing the tasks.
trap : HUP INT QUIT TERM USR1 USR2

# Each stage calls the next. The command itself is in task.json.
sh submitted/requeue.sh \
    sh submitted/repeat.sh 1 \
    srun --export=ALL --cpus-per-task=1 --cpu-bind=cores --kill-on-bad-exit \
    sh submitted/enter.sh run
