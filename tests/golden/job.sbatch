#!/bin/sh
# Run 20270101-120000-abcdef, written by packjob: python train.py --label 'two words'
# Stages: sbatch, repeat, srun, isolate, command

# The resources that the job requests.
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

# The job's name and accounting.
#SBATCH --job-name="fine \"tune\" $(x) #1 it's a\\b"
#SBATCH --account=robotics
#SBATCH --qos=normal
#SBATCH --nice=5

# Requeueing, logs, and the few variables that packjob gives sbatch.
#SBATCH --no-requeue
#SBATCH --export=ALL
#SBATCH --output=stdout
#SBATCH --error=stderr
#SBATCH --open-mode=append

# Options from the site and the project, which override those above.
#SBATCH --hold
#SBATCH --comment "two words"

# This shell catches the signals, because srun would kill the tasks on receiving one.
trap : HUP INT QUIT TERM USR1 USR2

# Each stage calls the next. The command itself is in task.json.
sh submitted/repeat.sh 3 \
    sh submitted/group.sh \
    srun --export=ALL --cpus-per-task=3 --cpu-bind=cores --kill-on-bad-exit --mpi=pmix --cpu-bind=none \
    sh submitted/enter.sh run \
    nsys profile
