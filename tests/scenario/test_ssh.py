"""`--ssh` against OpenSSH on loopback."""

import json
import os
import pty
import random
import shutil
import signal
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SCORCH, Recording, scorch
from recorder import Worker, assert_spun, seconds_in
from searching import plain_bytes
from ssh_targets import LoopbackClient, free_port, loopback_server, make_key, wait_until
from tolerance import sampled_seconds

SPIN = "echo $$ $PPID; while :; do :; done"


@pytest.fixture(scope="module")
def server(tmp_path_factory, may_profile):
    with loopback_server(tmp_path_factory.mktemp("sshd")) as folder:
        yield folder


@pytest.fixture
def client(server, tmp_path):
    return LoopbackClient(tmp_path, server)


def status_field(pid, name):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def is_gone(pid):
    return status_field(pid, "State") in (None, "Z", "X")


def test_one_login_gives_a_named_profile(client, build):
    logins = client.logins()
    recording = client.record("-F", 4000, "--", build("three_parts.c"), 250, 150, 100)
    assert_spun(recording, 0.25, "first")
    assert recording.info()["samples"] / 4000 == sampled_seconds(0.5, recording)
    assert recording.info()["complete"]
    assert "first" in recording.result.stderr
    assert client.logins() == logins + 1
    assert not list(client.fetched.glob("*[!g]")), "this machine has every binary"


@pytest.mark.parametrize("options", [[], ["--sources", "--no-command-lines"]])
def test_neither_source_nor_secret_is_recorded_unasked(client, build, options):
    command = ["env", "TOKEN=swordfish", build("hot_line.c"), "own", 30]
    content = plain_bytes(client.record(*options, "--", *command).path)
    assert b"swordfish" not in content
    assert (b"own hot line" in content) == (b"TOKEN=***" not in content) == bool(options)


def test_control_reaches_the_target(client, build):
    with client.started("--paused", "--terminate", "--", build("on_request.c"), text=True) as job:
        worker = Worker(job)
        worker.spin("first", 0.1)
        wait_until(client.path.exists)
        assert scorch("control", "status", client.path).stdout == "paused\n"
        scorch("control", "resume", client.path)
        worker.spin("second", 0.3)
        scorch("control", "stop", client.path)
        assert job.wait() == 128 + signal.SIGTERM
    recording = Recording(client.path)
    assert recording.info()["complete"]
    assert seconds_in(recording, "first") == 0 < seconds_in(recording, "second")


def test_control_tells_the_state_on_the_target(client, build):
    with client.started("--delay", "10m", "--terminate", "--", build("on_request.c")) as job:
        wait_until(client.path.exists)
        assert scorch("control", "status", client.path).stdout == "waiting\n"
        scorch("control", "stop", client.path)
        job.wait()


def test_vtunes_target_system_is_ssh(client, build):
    words = ["vtune", "-collect", "hotspots", "-target-system=ssh:loopback", "--"]
    program = [build("three_parts.c"), 100, 0, 0]
    client.stand_alone()
    summary = scorch(*words, *program, env=client.env, cwd=client.folder).stdout
    assert "\nfirst " in summary and (client.folder / "r000hs" / "profile.scorch").exists()
    assert client.collector.exists()


def test_arguments_arrive_as_typed(client):
    client.at_login('[ "$SSH_ORIGINAL_COMMAND" = "exec sh" ] || exit  # any shell can read that')
    words = ["a b", "", "it's", '"$HOME"', "`id`", "*", "\\", "one\ntwo", "!x;&|", "-o", "\udcff"]
    result = client.record("-q", "--", "printf", "%s\\0", *words).result
    assert result.stdout.split("\0")[:-1] == words


def test_input_output_and_status_pass_through_a_noisy_login(client):
    client.at_login("printf 'Welcome\\n@scorch\\0\\377 no newline'; echo noise >&2")
    data = random.Random(1).randbytes(3 << 20)
    with client.started("-q", "--", "sh", "-c", "cat; pwd >&2; exit 7") as process:
        assert process.communicate(data) == (data, f"{client.home}\n".encode())
    assert process.returncode == 7


def test_the_command_inherits_nothing_of_the_collector(client):
    command = "ls /proc/$$/fd; grep -E 'SigIgn|SigBlk' /proc/self/status; umask"
    client.at_login("umask 027; trap '' PIPE")
    words = client.record("-q", "--", "sh", "-c", command).result.stdout.split()
    assert words == ["0", "1", "2", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16, "0027"]


def test_a_stalled_reader_holds_up_only_the_output(client):
    with client.started("-q", "--", "sh", "-c", f"yes & {SPIN}") as process:
        client.wait_for_samples(700)
        os.killpg(process.pid, signal.SIGINT)
        process.stdout.close()
        assert process.wait() == 130


def test_a_closed_pipe_reaches_the_command(client):
    with client.started("-q", "--", "yes") as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE


def test_a_daemon_does_not_keep_the_recording_open(client):
    pid = int(client.record("--", "sh", "-c", "sleep 200 & echo $!").result.stdout)
    assert not is_gone(pid)
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("jump_host", ["none", "loopback"])
def test_ctrl_c_reaches_the_command_once(client, jump_host):
    client.options += ["--ssh-option", f"ProxyJump={jump_host}"]
    command = f"trap 'echo caught; sleep 0.3; exit 9' INT; {SPIN}"
    with client.started("--", "sh", "-c", command) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[0] == b"caught\n"
    assert process.returncode == 9
    assert Recording(client.path).info()["complete"]


@contextmanager
def shared_connection(client):
    path = client.server / "shared"  # short enough for a socket
    client.options += ["--ssh-option", f"ControlPath={path}"]
    command = [client.folder / "bin" / "ssh", "-MN", "-S", path, client.host]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as master:
        try:
            wait_until(path.exists)
            yield
        finally:
            master.terminate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_does_not_cut_a_shared_connection(client, number):
    client.stand_alone()
    command = f"trap 'echo caught; sleep 0.3; exit 9' INT TERM; {SPIN}"
    with shared_connection(client):
        logins = client.logins()
        with client.started("--", "sh", "-c", command) as process:
            process.stdout.readline()
            os.killpg(process.pid, number)
            assert process.communicate()[0] == b"caught\n"
        assert client.logins() == logins
    assert process.returncode == 9
    assert Recording(client.path).info()["complete"]


def configure(client, settings):
    """Puts these in the user's configuration."""
    config, script = client.folder / "config", client.folder / "bin" / "ssh"
    config.write_text(f"{settings}\nInclude {client.server}/ssh_config\n")
    script.write_text(script.read_text().replace(str(client.server / "ssh_config"), str(config)))


def test_a_configuration_for_logins_opens_no_ports_and_leaves_no_master(client):
    path = client.server / "left"
    configure(
        client,
        f"""ControlMaster auto
        ControlPath {path}
        ControlPersist 5
        ExitOnForwardFailure yes
        LocalForward {client.folder}/absent/socket {client.folder}/socket""",
    )
    assert client.record("--", "true").info()["complete"]
    assert not path.exists()


def test_a_configuration_for_tunnels_still_gives_a_shell(client):
    configure(
        client,
        """IgnoreUnknown UseKeychain
        UseKeychain yes
        SessionType none
        StdinNull yes
        ForkAfterAuthentication yes""",
    )
    assert client.record("-q", "--", "cat", input="heard").result.stdout == "heard"


def test_an_ssh_before_8_7_is_given_no_setting_that_it_lacks(client):
    script = client.folder / "bin" / "ssh"
    refuse = 'case "$*" in *SessionType*|*StdinNull*|*ForkAfter*) exit 255; esac; exec '
    script.write_text(script.read_text().replace("exec ", refuse))
    assert client.record("--", "true").info()["complete"]


def test_attaching_ends_with_ctrl_c_and_spares_the_process(client):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as spinner:
        try:
            with client.started("-p", spinner.pid) as process:
                client.wait_for_samples(20)
                os.killpg(process.pid, signal.SIGINT)
                assert process.wait() == 0
            assert spinner.poll() is None
        finally:
            spinner.kill()
    assert Recording(client.path).info()["complete"]


def test_the_summary_does_not_wait_for_a_command_that_runs_on(client):
    with client.started("-d", "100ms", "sh", "-c", "read line; echo $line; exit 4") as process:
        assert any(b"waiting for sh to end" in line for line in process.stderr)
        assert Recording(client.path).info()["complete"]
        assert process.communicate(b"later\n")[0] == b"later\n"
    assert process.returncode == 4


def test_the_recording_can_go_to_standard_output(client):
    with client.started("-q", "-o", "-", "--", "echo", "hello") as process:
        stdout, stderr = process.communicate()
    client.path.write_bytes(stdout)
    assert stderr == b"hello\n"
    assert Recording(client.path).info()["complete"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
def test_a_lost_connection_leaves_a_recording_and_no_collector(client, fault):
    with client.started("--ssh-timeout", "4s", "--", "sh", "-c", SPIN) as process:
        command, recorder = map(int, process.stdout.readline().split())
        server = int(status_field(recorder, "PPid"))
        client.wait_for_samples(100)
        process.send_signal(signal.SIGSTOP)  # so that the target has to notice by itself
        client.signal_ssh(fault)
        wait_until(lambda: all(map(is_gone, (command, recorder, server))))
        process.send_signal(signal.SIGCONT)
        stderr = process.communicate()[1].decode()
    assert process.returncode == 125
    assert "the connection to loopback was lost" in stderr and "has what arrived" in stderr
    info = Recording(client.path).info()
    assert info["samples"] >= 100 and not info["complete"]


def test_a_command_that_ignores_the_hang_up_outlives_the_collector(client):
    with client.started("--", "sh", "-c", "trap '' HUP; echo $$ $PPID; exec sleep 200") as process:
        command, recorder = map(int, process.stdout.readline().split())
        client.signal_ssh(signal.SIGKILL)
        wait_until(lambda: is_gone(recorder))
    assert not is_gone(command)
    os.kill(command, signal.SIGKILL)


def test_a_killed_recorder_is_a_failure(client):
    with client.started("--", "sh", "-c", "echo $PPID; read line") as process:
        wait_until(client.path.exists)
        os.kill(int(process.stdout.readline()), signal.SIGKILL)
        assert b"died with status 137" in process.stderr.read()
        assert process.wait() == 125


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "hash"])
def test_a_deleted_program_is_fetched_for_later_commands_too(client, build, flags):
    shutil.copy(build("three_parts.c", *flags), client.home / "gone")
    recording = client.record("--no-resolve", "--", "sh", "-c", "./gone 300 0 0; rm gone")
    assert "fetched 1 file" in recording.result.stderr
    [cached] = client.fetched.iterdir()
    assert "gone" not in cached.name
    assert cached.read_bytes() == build("three_parts.c", *flags).read_bytes()
    assert "first" not in recording.self_shares()
    scorch("resolve", client.path, env=client.env)
    assert recording.self_shares()["first"] > 0.3


def test_a_copy_under_symbols_is_not_fetched(client, build):
    program = build("three_parts.c")
    subprocess.run(["strip", "-o", client.home / "three_parts", program], check=True)
    command = "./three_parts 300 0 0; rm three_parts"
    recording = client.record("--symbols", program.parent, "sh", "-c", command)
    assert recording.self_shares()["first"] > 0.3
    assert "fetched" not in recording.result.stderr


def test_a_file_that_was_overwritten_is_not_cached(client, build):
    shutil.copy(build("three_parts.c"), client.home / "program")
    command = f"./program 300 0 0; read _; cat {build('three_parts.c', '-O1')} >program"
    with client.started("--", "sh", "-c", command) as process:
        client.wait_for_samples(200)
        assert b"the target's file is not the build" in process.communicate(b"\n")[1]
    assert not list(client.fetched.iterdir())


def test_an_event_option_reaches_the_target(client):
    assert client.record("-e", "page-faults", "-c", 1, "true").info()["events"] == ["page-faults"]
    assert "not both" in client.record("-p", 1, "true", status=2).result.stderr


def test_the_collector_is_uploaded_once_and_checked(client):
    client.record("true")
    good, first = client.collector.read_bytes(), client.collector.stat()
    assert (first.st_mode & 0o777, client.place.stat().st_mode & 0o777) == (0o700, 0o700)
    client.record("true")
    assert client.collector.stat().st_ino == first.st_ino
    client.collector.write_text(f"#!/bin/sh\ntouch {client.home}/ran\n")
    client.record("true")
    assert client.collector.read_bytes() == good
    assert not (client.home / "ran").exists()
    assert list(client.place.iterdir()) == [client.collector]


@pytest.mark.parametrize("missing", [["sha256sum"], ["sha256sum", "md5sum", "head"]], ids=len)
def test_a_target_with_fewer_tools(client, missing):
    for program in missing:
        client.stand_in(program, "exit 127")
    assert client.record("echo", "ran").result.stdout == "ran\n"


@pytest.mark.parametrize("kind", ["open", "link"])
def test_a_folder_that_others_could_have_planted_is_passed_over(client, kind):
    planted, spare = client.place if kind == "open" else client.home / "other", client.home / "tmp"
    for folder in (client.place.parent, planted, spare):
        folder.mkdir(mode=0o700)
    planted.chmod(0o777) if kind == "open" else client.place.symlink_to(planted)
    client.at_login(f"export TMPDIR={spare}")
    client.record("true")
    assert not list(planted.iterdir())
    assert (spare / client.place.name / client.collector.name).exists()


def test_a_passphrase_is_asked_for_once(client):
    client.host = "locked"
    command = [SCORCH, *client.words("-q", "sh", "-c", f"echo ready; {SPIN}")]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(SCORCH, command, client.env)
    seen = b""
    for prompt, answer in [(b"Enter passphrase", b"sesame\n"), (b"ready", b"\x03")]:
        while prompt not in seen:
            seen += os.read(terminal, 1000)
        os.write(terminal, answer)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    os.close(terminal)
    assert seen.count(b"Enter passphrase") == 1
    assert Recording(client.path).info()["complete"]


@pytest.mark.parametrize("jump_hosts", ["none", "locked", "locked,loopback"])
def test_ctrl_c_at_the_passphrase_puts_the_echo_back(client, jump_hosts):
    client.host = "locked"
    client.options += ["--ssh-option", f"ProxyJump={jump_hosts}"]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(SCORCH, [SCORCH, *client.words("true")], client.env)
    seen = b""
    while b"Enter passphrase" not in seen:
        seen += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != 0
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(terminal)


@pytest.mark.parametrize("host", ["-oProxyCommand=false", "me@-x", "a b", "$(true)", "a\nb"])
def test_a_host_name_is_never_an_option(client, host):
    client.host = host
    assert "is not a host name" in client.record("true", status=2).result.stderr
    assert not (client.folder / "ssh.pid").exists()


def changed_key(client):
    (client.folder / "known").write_text("loopback " + make_key(client.folder / "other"))
    client.options += ["--ssh-option", f"UserKnownHostsFile={client.folder}/known"]


def option(text):
    return lambda client: client.options.extend(["--ssh-option", text])


def sudo_that_asks(client):
    client.stand_in("id", "echo 1234")
    client.stand_in("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    client.options.append("--sudo")


FAILURES = {
    "cannot reach loopback": lambda client: option(f"Port={free_port()}")(client),
    "the login was refused": lambda client: setattr(client, "host", "stranger"),
    "the host key has changed": changed_key,
    "does not trust the host key": option("UserKnownHostsFile=/dev/null"),
    "ssh refuses an option": option("Nonsense=1"),
    "gave no shell": lambda client: client.at_login("echo 'not available' >&2; exit 1"),
    "prints more than 1 MB": lambda client: client.at_login("head -c 2000000 /dev/zero"),
    "unknown architecture: Linux mips\\x1b": lambda client: client.stand_in(
        "uname", "[ $1 = -s ] && echo Linux || printf 'mips\\033'"
    ),
    "is missing: there is no scorch-collect-": lambda client: client.env.update(
        SCORCH_COLLECTORS=str(client.folder)
    ),
    "cannot run ssh": lambda client: client.env.update(PATH=str(client.folder)),
    "wants a password": sudo_that_asks,
}


@pytest.mark.parametrize("message", FAILURES)
def test_each_failure_has_its_own_message_and_the_doctor_finds_it(client, message):
    FAILURES[message](client)
    assert message in client.refusal()
    [check] = json.loads(client.doctor("--format", "json", status=1))["checks"]
    assert message in check["detail"].replace("\x1b", "\\x1b")
    assert check["fix"] and not check["ok"]


def test_a_command_that_is_not_there_leaves_the_earlier_recording(client):
    client.path.write_text("earlier")
    stderr = client.record("./nowhere", status=127).result.stderr
    assert "on loopback: cannot run ./nowhere" in stderr
    assert client.path.read_text() == "earlier"


def test_a_full_disk_on_the_host_spares_the_command(client):
    result = client.record("-o", "/dev/full", "sh", "-c", "sleep 1; echo done", status=125).result
    assert "No space left" in result.stderr and result.stdout == "done\n"


@pytest.mark.parametrize("mishap", ["rm $0", "echo theirs > $0"])
def test_a_recording_that_loses_its_file_is_saved(client, build, mishap: str) -> None:
    path = client.folder / "lost.scorch"
    script = f"until [ -s $0 ]; do sleep 0.01; done; {mishap}; $1 50 30 20"
    said = client.record("-o", path, "sh", "-c", script, path, build("three_parts.c")).result.stderr
    saved = path if mishap == "rm $0" else client.folder / "lost.saved-1.scorch"
    assert f"the recording is saved as {saved}" in said
    assert Recording(saved).self_shares("--comm", "three_parts")["first"] > 0.2
    assert saved == path or path.read_text() == "theirs\n"


def test_the_doctor_examines_the_target(client):
    checks = json.loads(client.doctor("--format", "json"))["checks"]
    assert checks[0]["ok"] and checks[0]["kind"] == "ability"
    assert (checks[-1]["name"], checks[-1]["ok"]) == ("ssh", True)
    assert client.doctor().startswith("What this user can profile on loopback\n")


def test_the_self_test_runs_on_the_target(client) -> None:
    result = json.loads(client.doctor("--self-test", "--format", "json", status=None))
    verdicts = {check["name"]: check["verdict"] for check in result["checks"]}
    assert (verdicts["timer"], verdicts["memory-estimate"]) == ("trusted", "absent")


@pytest.mark.parametrize("collectors", ["bin/collectors", "libexec/scorch"])
def test_the_collectors_are_found_relative_to_the_program(client, collectors):
    tree = client.folder / "tree"
    (tree / "bin").mkdir(parents=True)
    shutil.copytree(client.env.pop("SCORCH_COLLECTORS"), tree / collectors)
    program = shutil.copy(SCORCH, tree / "bin")
    assert client.record("echo", "ran", program=program).result.stdout == "ran\n"


@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("sudo"), reason="needs root and sudo")
def test_everything_passes_through_sudo(client):
    client.stand_in("id", "echo 1234")  # or else it would see no need for sudo
    command = 'echo "$SUDO_COMMAND $PWD"; cat; exit 5'
    stdout = client.record("--sudo", "sh", "-c", command, input="in", status=5).result.stdout
    assert "scorch-collect-" in stdout and stdout.endswith(f" {client.home}\nin")
