import logging
from typing import NamedTuple

import pytest

from monitor.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def ratiowatch(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("monitor")
    monkeypatch.setattr(log, "handlers", [])

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Result(ended.value.code, *capsys.readouterr())

    yield call
    log.setLevel(logging.NOTSET)
