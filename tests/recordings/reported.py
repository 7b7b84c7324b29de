"""Prints what a Scorch reports of a recording, as far as every later release must report the same.
Usage: reported.py SCORCH RECORDING"""

import json
import subprocess
import sys

FACTS = (
    "format_version", "complete", "damaged_chunks", "raw_stacks", "started_unix_ns", "duration_ns",
    "cpu_ns", "samples", "truncated_by_reason", "embedded_functions", "embedded_code_bytes",
)
VIEW_COLUMNS = {
    "waits": ("name", "kind", "lock", "wait_ns", "count"),
    "memory": ("object", "samples"),
}


def reported(scorch, path):
    def run(*words):
        return subprocess.run([scorch, *words, path], capture_output=True, text=True)

    def rows(columns, *words):
        done = run("report", "--format=json", "--top=0", *words)
        found = json.loads(done.stdout)["rows"] if done.returncode == 0 else []
        return sorted(" | ".join(str(row[column]) for column in columns) for row in found)

    info = json.loads(run("info", "--format=json").stdout)
    result = {key: info[key] for key in FACTS}
    for name in info["events"]:
        folded = run("export", "--format=folded", "--event", name).stdout
        result[f"stacks of {name}"] = sorted(folded.splitlines())
        result[f"threads of {name}"] = rows(
            ("name", "tid", "self_samples", "self_weight"), "--by=thread", "--event", name
        )
    for view, columns in VIEW_COLUMNS.items():
        result[f"view of {view}"] = rows(columns, "--view", view)
    return result


if __name__ == "__main__":
    print(json.dumps(reported(*sys.argv[1:]), indent=1))
