#!/bin/sh
# Run 20270101-120000-abcdef, written by packjob: python train.py --label 'two words'
# Stages: sbatch, repeat, srun, isolate, command

# What the job needs.
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=3
#SBATCH --mem=16384M
#SBATCH --time=1-02:01:00
#SBATCH --exclusive
#SBATCH --partition=main
#SBATCH --reservation=course
#SBATCH --gres=gpu:a100:1
#SBATCH --constraint="a100|t4"

# Whose job it is.
#SBATCH --job-name="fine \"tune\" $(x) #1 it's a\\b"
#SBATCH --account=robotics
#SBATCH --qos=normal
#SBATCH --nice=5

# It has only the few variables that packjob gives sbatch.
#SBATCH --no-requeue
#SBATCH --export=ALL
#SBATCH --output=stdout
#SBATCH --error=stderr
#SBATCH --open-mode=append

# Options of the site and the project, which beat those above.
#SBATCH --hold
#SBATCH --comment "two words"

# This shell takes the signals, which srun would answer by killing the tasks.
trap : HUP INT QUIT TERM USR1 USR2

# Each stage calls the next. The command itself is in task.json.
sh submitted/repeat.sh 3 \
    sh submitted/group.sh \
    srun --export=ALL --cpus-per-task=3 --cpu-bind=cores --kill-on-bad-exit --mpi=pmix --cpu-bind=none \
    sh submitted/enter.sh run \
    nsys profile
