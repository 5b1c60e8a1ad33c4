import itertools
import os
import signal

import pytest

pytest.register_assert_rewrite("daemons", "harness", "jvms", "modes", "scenes", "views")
from breadth import SOAK, covering, is_usual_on  # noqa: E402
from harness import IN_GUEST, Lab  # noqa: E402

collect_ignore = [] if os.environ.get("GLIBC_SYSROOTS") else ["test_old_glibc.py"]

# These start first, so that no worker is left alone with one of them at the end.
LONGEST_FILES = ("test_java.py", "test_fast_safety.py", "test_recipes.py", "test_verdicts.py", "test_heap.py")


def pytest_configure(config):
    config.addinivalue_line("markers", "core(usually): also run on the guest kernels; see breadth.core")
    config.addinivalue_line("markers", "guest: run only in a guest, as it affects the machine")
    config.addinivalue_line("markers", "preempt: also run in a guest with preempt=full")
    config.addinivalue_line("markers", "soak: run only in a soak")
    config.addinivalue_line("markers", "covering: outside a soak, run each value but not each combination")


def pytest_sessionstart():
    """A job in the background, or under nohup, ignores these, and so would all that the tests start."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def usual_cases(cases, guests_mark):
    """Those of one test that run outside a soak."""
    cases = [case for case in cases if not case.get_closest_marker("soak")]
    if guests_mark == "core":
        return [case for case in cases
                if case.get_closest_marker("core") and is_usual_on(os.uname().release, case)]
    return covering(cases) if cases and cases[0].get_closest_marker("covering") else cases


def pytest_collection_modifyitems(config, items):
    if not IN_GUEST:
        items[:] = [item for item in items if not item.get_closest_marker("guest")]
    if not SOAK:
        tests = itertools.groupby(items, lambda item: item.function)
        items[:] = [case for _, cases in tests
                    for case in usual_cases(cases, IN_GUEST and config.option.markexpr)]
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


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
