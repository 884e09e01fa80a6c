"""The deployment tests share the service tests' servers."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "services"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A skip here would hide a missing program, so it fails."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"deployment tests may not skip: {report.longrepr}"
    return report
