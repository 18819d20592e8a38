import pytest


@pytest.mark.exhaustive
def test_a_sif_has_the_same_bytes_for_any_user_and_any_number_of_workers(plain, tmp_path):
    user = plain()
    user("build", "-o", "a.sif")
    other = user.unprivileged().setting(PACKJOB_WORKERS=1, TZ="Asia/Tokyo")
    other.rebuilt("-o", str(tmp_path / "b.sif"))
    assert (user.folder / "a.sif").read_bytes() == (tmp_path / "b.sif").read_bytes()


def test_apptainer_runs_a_sif_with_the_images_variables_and_the_users(plain, apptainer):
    user = apptainer(plain())
    user("build", "-o", "image.sif")
    ask = ["python", "-c", "import os, sys; print(sys.prefix, os.getenv('LANG'), os.getenv('A'))"]
    tool = user.running("apptainer")
    run = tool("exec", "--cleanenv", "--env", "A=1", "image.sif", *ask)
    assert run.stdout == "/opt/env C.UTF-8 1\n"
    assert "Squashfs/*System/amd64" in tool("sif", "list", "image.sif").stdout
