import os
import signal

import pytest

pytest.register_assert_rewrite("daemons", "harness", "jvms", "modes", "scenes", "views")
from harness import IN_GUEST, Lab  # noqa: E402

collect_ignore = [] if os.environ.get("GLIBC_SYSROOTS") else ["test_old_glibc.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "core: also run on the guest kernels")
    config.addinivalue_line("markers", "guest: run only in a guest, as it affects the machine")
    config.addinivalue_line("markers", "preempt: also run in a guest with preempt=full")


def pytest_sessionstart():
    """A job in the background, or under nohup, ignores these, and so would all that the tests start."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    if not IN_GUEST:
        items[:] = [item for item in items if not item.get_closest_marker("guest")]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A test that cannot run has failed."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"


@pytest.fixture
def lab(tmp_path):
    assert os.geteuid() == 0, "the end-to-end tests need root"
    running = Lab(tmp_path)
    yield running
    running.close()
