"""The source of a runtime's functions, by line. Python stands for all three runtimes."""

import json
import os
import time

import pytest
from browser import export_page
from harness import scorch
from recorder import unpacked

PYTHON = "/usr/bin/python3"
SCRIPT = """\
import time


def crunch():
    total = 0
    end = time.process_time() + 0.3
    while time.process_time() < end:
        for i in range(100000): total += i * i % 7  # the hot line
    if total < 0:
        print("this never runs")


class Other:
    def crunch(self):
        crunch()


def main():
    Other().crunch()


main()
"""


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "job.py"
    path.write_text(SCRIPT)
    os.utime(path, (time.time() - 60,) * 2)
    return path


def annotation(recording, *arguments):
    return json.loads(scorch("annotate", recording.path, "--format", "json", *arguments).stdout)


def test_a_script_is_annotated_by_line_to_the_end_of_the_function(record, script):
    recording = record(PYTHON, script)
    result = annotation(recording)
    assert result["instructions"] == []
    assert [line["line"] for line in result["lines"]] == [*range(4, 11)]
    assert "the hot line" in max(result["lines"], key=lambda line: line["samples"])["text"]
    assert b"the hot line" not in unpacked(recording.path)

    script.write_text("def crunch():\n" + "    pass\n" * 20)
    assert annotation(recording)["lines"] == result["lines"]


def test_a_script_that_changed_unseen_gets_a_warning(record, script):
    recording = record(PYTHON, script, options=["--no-sources"])
    script.write_text(SCRIPT.replace("% 7", "% 9"))
    assert "source-newer" in [caveat["code"] for caveat in annotation(recording)["caveats"]]


def test_a_program_cannot_name_any_file_as_its_source(record, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text(SCRIPT.replace("the hot line", "hunter2"))
    program = f"exec(compile({SCRIPT!r}, {str(secret)!r}, 'exec'))"
    recording = record(PYTHON, "-c", program, options=["--sources"])
    assert "hunter2" not in scorch("annotate", recording.path).stdout
    assert b"hunter2" not in unpacked(recording.path)


def test_the_machinery_is_folded_unless_it_is_asked_for(record, script):
    recording = record(PYTHON, script)
    stacks = recording.stacks("--focus", "^crunch$")
    assert stacks.most_common(1)[0][0][1:] == ("<module>", "main", "Other.crunch", "crunch")
    native = recording.stacks("--focus", "^crunch$", "--native")
    assert sum(native.values()) == sum(stacks.values())
    assert all("_PyEval_EvalFrameDefault" in stack for stack in native)


@pytest.mark.script
def test_the_viewer_shows_a_scripts_source(record, script, page):
    recording = record(PYTHON, script)
    page.view(export_page(recording.path, "--sources"), "view=source")
    assert "the hot line" in page.text(".source .halves")
