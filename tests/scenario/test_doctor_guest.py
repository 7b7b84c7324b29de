"""The doctor's advice, followed in a machine whose settings may be changed."""

import json

import pytest
from guest import collector, run_steps

pytestmark = pytest.mark.guest

LEVELS = {"3": 3, "2": 2, "1": 1, "0": 0, "minus1": -1}
AS_TESTER = "su tester -c 'cd /tmp; /in/scorch-collect {}'"
DOCTOR = AS_TESTER.format("doctor --format json")
SET_LEVEL = "sysctl -qw kernel.perf_event_paranoid={}\n"
# What each ability promises, as a command that fails without it.
PROOFS = {
    "hotspots": "record -q true",
    "kernel-stacks": "record -q -e cpu-clock:k true",
    "whole-system": "record -q -a -d 10ms",
}
# The guest has no sudo, so a small setuid program takes its place there.
SUDO = "cp elevate /bin/sudo; chmod 4755 /bin/sudo; mkdir -p /etc/sysctl.d"


def follow_advice(check):
    """Runs the first line of a check's fix, as the user would."""
    fix = f"""{DOCTOR} | sed -n 's/.*"name": "{check}".*"fix": "\\([^\\\\"]*\\).*/\\1/p'"""
    return f'su tester -c "$({fix})" >&2\n'


@pytest.fixture(scope="module")
def steps(build, tmp_path_factory):
    steps = {"sudo": SUDO}
    for name, level in LEVELS.items():
        steps[f"doctor_{name}"] = SET_LEVEL.format(level) + DOCTOR
        for ability, command in PROOFS.items():
            steps[f"{ability}_{name}"] = AS_TESTER.format(command)
    for ability, command in PROOFS.items():
        steps[f"follow_{ability}"] = (
            SET_LEVEL.format(3) + follow_advice(ability) + AS_TESTER.format(command)
        ) + " && sysctl -n kernel.perf_event_paranoid"
    restrict = "sysctl -qw kernel.kptr_restrict=2\n" + SET_LEVEL.format(1)
    steps["restricted"] = restrict + DOCTOR
    steps["follow_names"] = follow_advice("kernel-names") + DOCTOR
    steps["follow_tracepoints"] = follow_advice("tracepoints") + DOCTOR
    steps["group"] = (
        "su tester -c 'touch /tmp/in; until grep -q perf /etc/group; do sleep 0.1; done; "
        "/in/scorch-collect doctor --format json' &\n"
        "until [ -e /tmp/in ]; do sleep 0.1; done; echo perf:x:900:tester >>/etc/group; wait"
    )
    show = "; sysctl -n kernel.perf_event_paranoid; cat /etc/sysctl.d/*"
    for name, answers in {"declined": "", "accepted": "y\\np\\nn\\n"}.items():
        fix = AS_TESTER.format("doctor --fix >&2")
        steps[f"fix_{name}"] = f"{SET_LEVEL.format(3)} printf '{answers}' | {fix}{show}"
    inputs = {
        "scorch-collect": collector("aarch64"),
        "elevate": build("elevate.c", compiler="aarch64-linux-gnu-gcc"),
    }
    return run_steps("aarch64", tmp_path_factory.mktemp("doctor"), inputs, steps)


def checks_of(step):
    return {check["name"]: check for check in json.loads(step.stdout)["checks"]}


def test_the_doctor_and_its_advice_hold_at_every_level(steps):
    needed = {"hotspots": 2, "kernel-stacks": 1, "whole-system": 0}
    for name, level in LEVELS.items():
        checks = checks_of(steps[f"doctor_{name}"])
        for ability in PROOFS:
            attempt = steps[f"{ability}_{name}"]
            assert checks[ability]["ok"] == (attempt.status == 0) == (level <= needed[ability])
            assert attempt.status == 0 or f"perf_event_paranoid is {level}" in attempt.stderr
    assert (steps["doctor_3"].status, steps["doctor_2"].status) == (1, 0)
    for ability, level in needed.items():
        assert steps[f"follow_{ability}"].stdout == f"{level}\n", steps[f"follow_{ability}"]

    assert "kptr_restrict is 2" in checks_of(steps["restricted"])["kernel-names"]["detail"]
    assert checks_of(steps["follow_names"])["kernel-names"]["ok"]
    assert checks_of(steps["follow_tracepoints"])["tracepoints"]["ok"]
    assert checks_of(steps["group"])["groups"]["fix"].startswith("newgrp perf")

    assert "sysctl -w kernel.perf_event_paranoid=2" in steps["fix_declined"].stderr
    assert steps["fix_declined"].stdout == "3\n"
    assert steps["fix_accepted"].stdout == "1\nkernel.perf_event_paranoid=1\n"
