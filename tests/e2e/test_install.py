"""Installed outside the checkout, `setpoint serve --demo` prints the answer and keeps serving.

To stay quick, each installation borrows its dependencies from the environment that runs the tests.
"""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from benchmarks.live import Server, environment_with
from tests.support import ROOT, unavailable


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as git would carry it."""
    if not shutil.which("git"):
        unavailable("git must be installed")
    folder = tmp_path_factory.mktemp("repository")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for package in project["tool"]["setuptools"]["package-dir"].values():
        shutil.copytree(ROOT / package, folder / package)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Working tree")):
        run(*git, *step, folder=folder)
    return folder


def test_from_a_wheel_built_from_a_git_url(repository, tmp_path):
    pip = (sys.executable, "-m", "pip", "-q")
    run(*pip, "wheel", "--no-deps", f"git+{repository.as_uri()}", folder=tmp_path)
    venv.create(home := tmp_path / "environment")
    paths = sysconfig.get_paths("venv", vars={"base": home})
    run(*pip, "--python", home, "install", "--no-deps", *tmp_path.glob("*.whl"), folder=tmp_path)
    # A folder named in a .pth file is only searched: its own .pth files, which lead to the checkout, are not read.
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    installed = {path.name.partition("-")[0] for path in Path(paths["purelib"]).iterdir()}
    assert installed == {"setpoint", "dependencies.pth"}
    # The user's own packages, ahead of everything else on the path.
    for name in ("api", "migrations", "services", "workers", "examples", "models_core"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise ImportError('This is not Setpoint.')")
    program = "import setpoint.api; print(setpoint.api.__file__)"
    assert Path(run(Path(paths["scripts"], "python"), "-c", program, folder=tmp_path)).is_relative_to(home)

    command = [Path(paths["scripts"], "setpoint"), "serve", "--demo", "--port", "0"]
    server = Server(command, tmp_path / "serve.log", environment_with() | {"PYTHONPATH": str(tmp_path)})
    try:
        server.await_ready()
        report = server.await_output(r"Report: (\S+)\n")[1]
        assert "chance of a good part" in server.output()
        assert server.client.get(report).status_code == server.client.get("/").status_code == 200
    finally:
        assert server.stop() == 0
