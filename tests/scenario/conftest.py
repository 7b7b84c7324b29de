import hashlib
import itertools
import shutil
import signal
import subprocess

import machine
import pytest
from browser import Page
from harness import WORKLOADS, Recording, scorch

# A script's background job ignores SIGINT, and every program here would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # likewise under nohup

COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".f90": "gfortran"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        test = item.path, item.originalname
        if test in seen and "may_profile" in item.fixturenames:
            item.add_marker("further_case")
        seen.add(test)


def pytest_runtest_setup(item):
    machine.start_test(item.fixturenames)


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef):
    machine.load_by_fixture.pop(fixturedef.argname, None)
    before = machine.Load.now()
    yield
    if fixturedef.scope == "module":
        machine.load_by_fixture[fixturedef.argname] = before.until_now()


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a workload, once for each set of flags. Copy the result before changing it."""
    folder = tmp_path_factory.mktemp("programs")

    def compile_workload(name, *flags, compiler=None):
        source = WORKLOADS / name
        compiler = compiler or COMPILERS[source.suffix]
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        command = [compiler, "-O2", "-g", "-pthread", str(source), *map(str, flags)]
        program = folder / hashlib.sha1(repr(command).encode()).hexdigest()[:12] / source.stem
        if not program.exists():
            program.parent.mkdir(exist_ok=True)
            subprocess.run([*command, "-o", program], check=True)
        return program

    return compile_workload


@pytest.fixture(scope="session")
def may_profile():
    machine.need("sample")


@pytest.fixture(scope="session")
def may_filter():
    machine.need("filter samples with BPF")


@pytest.fixture
def record(tmp_path, may_profile):
    """Records a command: record(program, 10, options=["-F", 2000])."""
    numbers = itertools.count()

    def record_command(*command, options=(), **keywords):
        path = tmp_path / f"run{next(numbers)}.scorch"
        result = scorch("record", "-o", path, *options, "--", *command, **keywords)
        return Recording(path, result)

    return record_command


@pytest.fixture
def lives(build):
    return build("lives.c", "-ldl")


@pytest.fixture(scope="session")
def page():
    """One browser for all tests. Each starts with page.view or page.open."""
    page = Page("chromium")
    yield page
    page.close()
