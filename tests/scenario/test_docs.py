"""The docs' commands run, and their links and messages are real."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, SCORCH, Recording, scorch

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell_lines(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    return [line for block in blocks for line in block.splitlines()]


def run_as_shown(lines, folder):
    """`view` serves until it is interrupted, so it is run up to its address."""
    script = 'until_url() { read -r url < <(exec "$@" --no-open); kill $!; echo "$url"; }\n'
    for line in lines:
        script += re.sub(r"^(?=(build/)?scorch view\b)", "until_url ", line) + "\n"
    environment = {**os.environ, "HOME": folder, "XDG_DATA_HOME": folder}
    result = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture
def checkout(tmp_path, may_profile):
    """As much of a built checkout as the commands use."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(SCORCH.parent)
    return tmp_path


def test_the_readmes_commands(checkout):
    """`./dev` builds in the real checkout, so only its demonstration is run here."""
    (checkout / "your-program").symlink_to(SCORCH.parent / "examples" / "word-count")
    for name, steps in ("old", 60000), ("new", 10000):  # far apart, so that few runs decide
        (checkout / name).write_text(f"#!/bin/bash\nfor ((i = {steps}; i; i--)); do :; done\n")
        (checkout / name).chmod(0o755)
    demo = re.findall(r"^ +(?:if ! )?(build/scorch re[^;\n]*)", (ROOT / "dev").read_text(), re.M)
    first, *lines = shell_lines(ROOT / "README.md")
    assert first.startswith("./dev demo") and len(demo) == 2
    output = run_as_shown([*demo, *lines], checkout)
    assert "find_entry" in output and "http://127.0.0.1:" in output


@pytest.mark.parametrize("name", ["word_count.c", "queens.py"])
def test_the_readmes_findings_are_those_of_the_examples(record, build, name):
    source = ROOT / "examples" / name
    program = [build(source)] if source.suffix == ".c" else ["/usr/bin/python3", source]
    finding = record(*program).report("--view=summary")["findings"][0]
    shown = f"{finding['place']}\n          {finding['advice']}\n"
    assert shown in PAGES[0].read_text()


def test_the_tutorial_ends_with_a_faster_program(checkout):
    if not shutil.which("patch"):
        pytest.skip("patch is not installed")
    output = run_as_shown(shell_lines(ROOT / "docs" / "tutorial.md"), checkout)
    assert len(set(re.findall(r"\d+ different words.*", output))) == 1
    assert re.search(r"\d%  +38 +if \(strcmp\(table->entries", output)
    assert re.search(r"In all -[6-9]\d%: faster", output)
    before = Recording(checkout / "tutorial" / "before.scorch")
    assert next(r for r in before.rows() if r["name"] == "find_entry")["total_share"] > 0.7


def test_every_option_in_an_example_exists():
    helps = {}
    for page in PAGES:
        for line in shell_lines(page):
            for command, rest in re.findall(r"(?:^|[ /])scorch ([a-z]+)([^|;&#]*)", line):
                if command not in helps:
                    status = int(command in ("operf", "ocount"))  # as OProfile's do
                    helps[command] = scorch(command, "--help", status=status).stdout
                for option in re.findall(r" (--[a-z-]+)", rest.split(" -- ")[0]):
                    assert re.search(rf"{option}\b", helps[command]), f"{page.name}: {line}"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"
        assert page == PAGES[0] or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    source = re.sub(r'"\s+"', "", source)
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", page, re.M)
    assert len(cells) > 20
    for message in re.findall(r"`(.*?)`", "".join(cells)):
        for part in re.split(r"\b[A-Z]{3,}\b|\bN\b|\.\.\.", message):
            assert part.strip() in source, message
