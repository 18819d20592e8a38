"""An imported batch script runs the same commands, as often, with no fewer resources."""

import getpass
import os
import subprocess

import pytest

from packjob.errors import InputError

SBATCH = "#!/bin/bash\n#SBATCH "


def script(planned):
    return planned["units"][0]["command"][-1]


def shape(planned):
    asked = planned["units"][0]["resources"]
    return asked["nodes"], asked["tasks_per_node"], asked["cpus"]


def output(planned, **env):
    """Runs the only task of the job in the current folder."""
    (unit,) = planned["units"]
    env = {"PATH": os.environ["PATH"]} | unit["env"] | env
    return subprocess.run(unit["command"], env=env, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "lines",
    [
        'V=$HOME/envs/a\nON="$V/bin/activate"\n. "${ON}"\necho a',
        "LOAD='module load'\n$LOAD cuda\necho a",
        "apptainer run --nv -B $D tools.sif echo a",
        "time -p singularity exec tools.sif echo a",
        "timeout -s TERM 10 env A=1 srun nice -n 1 singularity exec tools.sif echo a",
        'OPTIONS="--wait 30"\nOPTIONS+=" -l"\nsrun $OPTIONS echo a',
        'OPTIONS=(--wait=30 --mpi pmix)\nsrun "${OPTIONS[@]}" echo a',
        'IN="singularity exec --nv"\nIMAGE=tools.sif\nsrun $IN $IMAGE echo a',
        'WORD=a\nALL="srun -u \\\n  echo $WORD"\neval $ALL',
        'ALL="echo a"\nsrun $ALL',
        "module list 2>&1 | grep cuda\necho a",
        "srun --export=ALL,A=a,B=b printenv A",
        "NONE=\nexec srun $NONE echo a",
    ],
)
def test_set_up_and_launchers_go_however_they_are_written(imported, lines):
    assert output(imported(f"{SBATCH}-c1\ntrue\n{lines}")) == "a\n"


@pytest.mark.parametrize(
    "lines",
    [
        'all=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))\necho ${all[0]}',
        "all=$(scontrol show hostname)\nlist=($all)\necho $(srun -N1 -n1 -w $all echo ${list[0]})",
        "echo `scontrol show hostnames $SLURM_NODELIST | awk 'NR == 1'`",
    ],
)
def test_the_first_host_name_is_the_first_nodes_address(imported, lines):
    assert output(imported(f"{SBATCH}-c1\n{lines}"), MASTER_ADDR="n7") == "n7\n"


@pytest.mark.parametrize(
    ("content", "asked", "kept"),
    [
        ("-n4\ndate\nsrun a | b", (1, 4, 1), "each_task a"),
        ("-N2\nX=$(date)\ntime timeout 9 srun a $X", (2, 1, 1), "time each_task timeout 9 a $X"),
        ("-c8\nN=4\ndate\nmpirun -np $N a", (1, 4, 2), "\neach_task a"),
        ("-N2 -n8\ndate\nsrun -n $SLURM_NNODES a", (2, 1, 4), "\neach_task a"),
        ("-N2 -c4\ndate\nmpirun --map-by ppr:2:node a", (2, 2, 2), "\neach_task a"),
        ("-n4\nsrun --ntasks=1 a\nexec srun b", (1, 4, 1), "a\neach_task b"),
        ("-n2 -c3\nsrun -n1 a &\nsrun -N1 -n 1 b", (1, 1, 6), "a &\nb"),
        ("-N2 -c8\nG=4\nN=$((SLURM_NNODES * G))\ndate\nmpirun -np $N a", (2, 4, 2), "each_task a"),
        ("-n2\nwhile read x; do srun a $x; done <list", (1, 2, 1), "do each_task a $x;"),
        ("-n1\ndate\nsrun a", (1, 1, 1), "date\na"),
    ],
)
def test_only_a_launchers_command_runs_in_each_task(imported, content, asked, kept):
    planned = imported(SBATCH + content)
    assert shape(planned) == asked
    assert kept in script(planned)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (SBATCH + "-n4\nsrun -n2 a\nsrun b", "job:4: it starts 4 tasks, and line 3 starts 2"),
        (SBATCH + "-N4\nsrun -N2 a", "job:3: it does not use the job's 4 nodes equally"),
        (SBATCH + "-N2\nfor i in 1 2; do srun -n1 a & done", "job:3: packjob cannot give each"),
        (SBATCH + "-n2 -G2\nsrun -n1 --gres=gpu:1 a &", "job:3: packjob cannot give each"),
        (SBATCH + "-n2\nsrun bash <<END\na\nEND", "job:3: only the first task would get"),
        (SBATCH + "-n2\nls | srun a", "job:3: only the first task would get"),
        (SBATCH + "-n2\nsrun --network fast a", '"fast" is the program or the value of --network'),
        (SBATCH + "-n4\nmpirun -n 1 a : -n 3 b", "job:3: it starts several programs"),
        (SBATCH + "-n2\nmpirun -x A=1 a\nmpirun -x A=2 a", "job:4: it sets env.A"),
        (SBATCH + "-n4\nN=$(nproc)\nmpirun -n $N a", r"job:4: cannot tell how many \$N is"),
        (SBATCH + "-c1\nC='srun a'\n[ $X ] && C+=' b'\n$C", "job:5: cannot take the launcher"),
        ("#BSUB -n 4\ndate\njsrun -n 4 a", "job:3: packjob cannot read jsrun's options"),
        ("#!/bin/sh\n#PBS -l ncpus=8\nexecutable = a", "job:2: this is a script for PBS"),
        ("#$ -cwd\n#$ -pe smp 8\nexecutable=a", "job:1: this is a script for Grid Engine"),
        ("#!/usr/bin/env bash\nexecutable=a\n$executable", "packjob submit bash job"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_with_its_line(imported, content, error):
    with pytest.raises(InputError, match=error):
        imported(content)


def test_only_the_first_absolute_folder_is_taken_for_the_project(imported):
    planned = imported(f"{SBATCH}-c1\ncd /work/a\n. conf/profile_big.sh\ncd /work/b\nrun")
    assert script(planned) == ". conf/profile_big.sh\ncd /work/b\nrun"


def test_a_script_for_pbs_and_slurm_is_read_for_slurm(imported):
    assert shape(imported("#!/bin/sh\n#PBS -l ncpus=8\n#SBATCH -c 2\na")) == (1, 1, 2)


@pytest.mark.parametrize("written", ["{}/in", "'{}/in'", '"{}"/in', "~/project/in", "<{}/in"])
def test_the_projects_path_leads_to_the_jobs_copy(imported, write, tmp_path, monkeypatch, written):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = write({"in": "the original", "copy/in": "the copy"})
    planned = imported(f"{SBATCH}-c1\ncat {written.format(folder)}")
    assert output(planned, PACKJOB_PROJECT=str(folder / "copy")) == "the copy"
    assert "mounts" not in planned["notes"]


def test_the_schedulers_folders_reach_the_scripts_that_a_script_starts(imported, write):
    files = {"a.sh": "cd /; sh $OLDPWD/b.sh", "b.sh": "echo $SLURM_SUBMIT_DIR $SLURM_TMPDIR"}
    planned = imported(f"{SBATCH}-c1\nbash a.sh", files)
    assert output(planned, TMPDIR="/t") == f"{write({})} /t\n"


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("a --in=/scratch/${SLURM_JOB_ID}/x", "job: /scratch"),
        ('a "paths=[x,/work/$PROJECT]"', "job: /work"),
        ('a "${@}"', "job: $@"),
        ("a $* $2", "job: $* $2"),
        ("bash -c 'conda activate e && a'", "no such command"),
        ("nsys profile mpirun -n 4 a", "no such command"),
        ("L=${LAUNCHER:-srun}\n$L a", "no such command"),
        ("mpirun -n 2 a >log", "only the first task's output"),
        ("srun --chdir=sub a", "Its --chdir is left out"),
        ("singularity exec -B $PWD:/data a.sif a", "Its -B is left out"),
        ("N=4\n[ -e small ] && N=2\nmpirun -n $N a", "set more than once"),
        ("bash -c 'cd x; singularity exec a.sif b'", "no such command"),
    ],
)
def test_what_the_job_will_lack_is_named(imported, line, note):
    assert note in imported(f"{SBATCH}-c1\n{line}")["notes"]


def test_the_users_name_is_the_one_on_the_login_node(imported):
    assert script(imported(f"{SBATCH}-c1\na /scratch/$USER")) == f"/scratch/{getpass.getuser()}"


@pytest.mark.parametrize(
    ("directive", "gib"),
    [("#SBATCH -n4 -c8", 64), ("#SBATCH -G2", 32), ("#SBATCH -c1", 4), ("#BSUB -n 8", 16)],
)
def test_memory_that_was_left_to_the_cluster_is_written_and_said(imported, directive, gib):
    planned = imported(f"{directive}\na")
    assert f"memory: {gib}G" in planned["text"]
    assert "`memory` is a guess" in planned["notes"]


@pytest.mark.parametrize(
    ("directive", "has_all_cpus"),
    [("#SBATCH --exclusive -n4", True), ("#BSUB -x", True), ("#SBATCH --exclusive -c2", False)],
)
def test_a_whole_node_is_not_cut_to_one_core(imported, directive, has_all_cpus):
    (unit,) = imported(f"{directive}\nmpirun a")["units"]
    assert ("PACKJOB_ALL_CPUS" in unit["env"]) == has_all_cpus
