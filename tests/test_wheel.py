import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.conftest import CHECKOUT

PACKAGES = ("benchlake", "dash_app", "etl", "models")


def test_the_wheel_holds_every_file_under_the_one_name_benchlake(tmp_path):
    source = tmp_path / "source"
    for name in (*PACKAGES, "docs"):
        shutil.copytree(
            CHECKOUT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    walked = os.walk(source / "benchlake", followlinks=True)
    expected = {Path(folder, name).relative_to(source).as_posix() for folder, _, names in walked for name in names}
    assert "benchlake/dash_app/manual_pages/glossary.md" in expected
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    # The wheel is built from the source archive, so both are checked.
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
