#!/bin/sh
# Run 20261229-170637-4794c6, written by packjob: python train.py fail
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
#SBATCH --output=stdout
#SBATCH --error=stderr
#SBATCH --open-mode=append

# This shell takes the signals, which srun would answer by killing the tasks.
trap : HUP INT QUIT TERM USR1 USR2

# Each stage calls the next. The command itself is in task.json.
sh submitted/requeue.sh \
    sh submitted/repeat.sh 1 \
    srun --export=ALL --cpus-per-task=1 --cpu-bind=cores --kill-on-bad-exit \
    sh submitted/enter.sh run
