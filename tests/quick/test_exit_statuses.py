import sys

import pytest

from versus.cli import main
from versus.jobs import rejudge


@pytest.mark.parametrize("error", [ZeroDivisionError(), SystemExit(1), EOFError()])
def test_a_bug_of_ours_is_never_exit_1(monkeypatch, error):
    def fall(*_):
        raise error

    monkeypatch.setattr(rejudge, "report", fall)
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["versus", "report", "run"])
    with pytest.raises(SystemExit) as raised:
        main.main()
    assert raised.value.code == 4
