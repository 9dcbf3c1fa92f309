import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parents[3] / "docs/data"


class Command:
    """The installed command, in a scratch folder that holds the sample files."""

    program = str(Path(sys.executable).with_name("lrkit"))

    def run(self, line, *more, **options):
        words = [self.program, *line.split(), *map(str, more)]
        return subprocess.run(words, capture_output=True, text=True, **options)

    def __call__(self, line, *more, **options):
        done = self.run(line, *more, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, line, *more):
        return json.loads(self(line, *more, "--json"))

    def fails(self, line, status, cause, **options):
        done = self.run(line, **options)
        assert done.returncode == status and cause in done.stderr, done.stderr
        assert "panicked" not in done.stderr
        return done


@pytest.fixture
def command(tmp_path, monkeypatch):
    for sample in DATA.glob("*.csv"):
        shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture(scope="session")
def program():
    """Finds a system program. Only outside CI may its absence skip a test."""

    def find(name, *folders):
        result = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
        if result is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return result

    return find


@pytest.fixture(scope="session")
def run_postgres(program):
    """Runs a query on an Arrow table, in a PostgreSQL server that has its default settings."""
    from export_engines import start_postgres

    pg_ctl = program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))
    with start_postgres(Path(pg_ctl).resolve()) as run_query:
        yield run_query
