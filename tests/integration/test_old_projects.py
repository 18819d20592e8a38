"""Projects as their authors left them, against an index on loopback that has upload dates."""

import pytest

from tests import archives, repositories, servers
from tests.repositories import commit

WORK = "x = 1\n" * 30
BROKEN = "raise ImportError('too new')"


def release(name, version, day, code="", requires=()):
    module = {"pyyaml": "yaml"}.get(name, name)
    content = archives.wheel(name, {f"{module}.py": code}, version, requires)
    return {f"{name}-{version}-py3-none-any.whl": (day, content)}


# It gives its requirements, and fails only when its wheel is built.
UNBUILDABLE = {
    "PKG-INFO": "Metadata-Version: 2.2\nName: broken\nVersion: 1.0\n",
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]',
    "own.py": "def build_wheel(*_, **__): raise SystemExit('no luck')",
}
YANKED = release("recalled", "1.0", "2019-01-01")
RELEASES = {
    **release("pip", "20.0", "2020-01-01"),
    **release("leaf", "1.0", "2019-01-01"),
    **release("leaf", "2.0", "2021-01-01", "vein = 1"),
    **release("leaf", "3.0", "2024-01-01"),
    **release("stem", "1.0", "2019-01-01", requires=["leaf<2"]),
    **release("late", "1.0", "2022-06-01"),
    **release("late", "2.0", "2025-01-01"),
    **release("pyyaml", "1.0", "2019-01-01"),
    **release("six", "1.0", "2019-01-01"),
    **release("forgetful", "1.0", "2019-01-01", "import six"),
    **release("fragile", "1.0", "2019-01-01"),
    **release("fragile", "2.0", "2021-01-01", BROKEN),
    **release("squatted", "1.0", "2019-01-01"),
    **release("recalled", "2.0", "2021-09-01"),
    **release("recalled", "3.0", "2025-01-01"),
    **YANKED,
    "broken-1.0.tar.gz": ("2019-01-01", archives.sdist("broken", UNBUILDABLE)),
}


@pytest.fixture(scope="module")
def index():
    with servers.serving(repositories.dated_index(RELEASES, YANKED)) as server:
        yield f"{server.url}/simple"


@pytest.fixture
def clone(plain, index):
    """Gives a user whose project has these commits, each a day and files, and no lock."""

    def user(*commits):
        found = plain().setting(UV_DEFAULT_INDEX=index)
        (found.folder / "packjob.lock").unlink()
        for day, files in commits:
            commit(found.folder, files, day)
        return found

    return user


def test_packages_are_of_the_projects_day_until_an_upgrade(clone):
    user = clone(
        ("2021-06-01", {"requirements.txt": "leaf\nlate\nrecalled", "train.py": "import yaml"})
    )
    told = user("lock").stderr
    assert "as of 2021-06-01" in told
    assert "adding pyyaml, which train.py:1" in told
    assert user.pinned() == {"leaf": "2.0", "late": "1.0", "recalled": "2.0", "pyyaml": "1.0"}
    assert (user.lock[0]["as_of"], user.lock[0]["added"]) == ("2021-06-01", ["pyyaml"])
    user("lock", "--upgrade")
    assert user.pinned() == {"leaf": "3.0", "late": "2.0", "recalled": "3.0", "pyyaml": "1.0"}


@pytest.mark.exhaustive
def test_a_package_that_fails_to_build_is_left_out_unless_the_job_imports_it(clone):
    def project(code):
        user = clone(("2021-06-01", {"requirements.txt": "leaf\nbroken", "train.py": code}))
        return user, ["run", "python", "train.py"]

    user, words = project("import leaf")
    assert "broken fails to build" in user(*words).stderr
    assert user.pinned() == {"leaf": "2.0"}
    user, words = project("import leaf, broken")
    assert "no luck" in user(*words, code=1).stderr


def test_an_old_conflict_is_settled_and_a_new_one_is_an_error(clone):
    user = clone(
        ("2021-03-01", {"requirements.txt": "stem==1.0\nleaf==1.0", "train.py": WORK}),
        ("2024-02-01", {"requirements.txt": "stem==1.0\nleaf==3.0"}),
    )
    assert "leaf==3.0 cannot be met, so taking leaf==1.0, as an earlier" in user("lock").stderr
    assert user.pinned() == {"stem": "1.0", "leaf": "1.0"}
    user.write({"requirements.txt": "stem==1.0\nleaf==2.0"})
    assert "requirements.txt: leaf==2.0" in user("lock", code=2).stderr


@pytest.mark.exhaustive
def test_a_new_line_gets_todays_version_and_a_set_day_replaces_all_pins(clone):
    user = clone(("2021-06-01", {"requirements.txt": "leaf"}))
    user("lock")
    user.write({"requirements.txt": "leaf\nlate"})("lock")
    assert user.pinned() == {"leaf": "2.0", "late": "2.0"}
    files = {"packjob.yaml": "environment: {as_of: 2020-01-01}", "requirements.txt": "leaf"}
    user.write(files)("lock")
    assert user.pinned() == {"leaf": "1.0"}


@pytest.mark.exhaustive
def test_old_lines_that_never_could_be_met_are_loosened_renamed_or_left_out(clone):
    lines = "stem==1.0+cu110\nleaf==2.0\nyaml\ngone==1.0"
    user = clone(("2021-06-01", {"requirements.txt": lines, "train.py": "import stem"}))
    assert "gone==1.0 cannot be met, so it is left out" in user("lock").stderr
    assert user.pinned() == {"stem": "1.0", "leaf": "1.0", "pyyaml": "1.0"}


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("option", "version"), [("--index-url", "3.0"), ("--extra-index-url", "2.0")]
)
def test_an_index_without_dates_breaks_no_lock(clone, index, option, version):
    files = {name: content for name, (_, content) in RELEASES.items() if "pip" not in name}
    files |= {"own-1.0-py3-none-any.whl": archives.wheel("own", {})}
    with servers.files(repositories.index(files)) as server:
        user = clone(
            ("2021-06-01", {"requirements.txt": f"{option} {server.url}/simple\nleaf\nown"})
        )
        user.setting(UV_DEFAULT_INDEX="" if option == "--index-url" else index)("lock")
    assert user.pinned() == {"leaf": version, "own": "1.0"}


@pytest.mark.exhaustive
def test_wheels_are_taken_rather_than_an_ancient_source_archive(plain):
    ancient = archives.sdist("stem", {"setup.py": "raise RuntimeError"}, "0.1")
    files = {f"dist/{name}": content for name, (_, content) in RELEASES.items()}
    files |= {
        "dist/stem-0.1.tar.gz": ancient,
        "requirements.txt": "--no-index\n-f dist\nleaf\nstem",
    }
    user = plain().write(files)
    user("lock")
    assert user.pinned() == {"stem": "1.0", "leaf": "1.0"}


def test_failed_imports_add_a_package_and_lead_to_an_earlier_day(clone):
    code = "import forgetful, fragile\nopen('ran', 'w')"
    user = clone(("2021-06-01", {"requirements.txt": "forgetful\nfragile", "train.py": code}))
    assert "Trying the packages of 2020-06-01" in user("build").stderr
    assert user.pinned() == {"forgetful": "1.0", "six": "1.0", "fragile": "1.0"}
    assert not list(user.folder.rglob("ran"))
    user("lock", "--check")


@pytest.mark.exhaustive
def test_an_old_pin_that_lacks_an_imported_name_is_raised(clone):
    files = {"requirements.txt": "leaf==1.0", "train.py": "from leaf import vein"}
    user = clone(("2021-06-01", files))
    assert "Trying leaf>1.0" in user("build").stderr
    assert user.pinned() == {"leaf": "2.0"}


@pytest.mark.exhaustive
def test_an_unknown_import_is_asked_about_and_never_installed(clone):
    user = clone(("2021-06-01", {"train.py": "import os\nimport squatted"}))
    told = user("build", code=1).stderr
    assert "train.py:2: import squatted" in told
    assert "Add the package that provides squatted" in told
    assert user.pinned() == {}
    user.write({"packjob.yaml": "environment: {python: 3.8, ignore_imports: squatted}"})("build")


@pytest.mark.exhaustive
def test_a_committed_lock_keeps_its_day(clone):
    user = clone(("2021-06-01", {"requirements.txt": "fragile", "train.py": "import fragile"}))
    user("lock")
    commit(user.folder, {}, "2021-06-02")
    assert "ImportError: too new" in user("build", code=1).stderr
    assert user.pinned() == {"fragile": "2.0"}


@pytest.mark.exhaustive
def test_a_script_in_a_subfolder_imports_the_projects_package(clone):
    files = {"tools/go.py": "import lab.net", "lab/net.py": "import yaml; print('ok')"}
    assert clone(("2021-06-01", files))("run", "tools/go.py").stdout == "ok\n"


@pytest.mark.exhaustive
def test_pandas_from_before_2019_comes_as_a_wheel(newcomer):
    commit((user := newcomer()).folder, {"train.py": "import pandas"}, "2018-12-03")
    user("lock")
    assert (user.pinned()["pandas"], user.lock[0]["builds"]) == ("0.23.4", [])
