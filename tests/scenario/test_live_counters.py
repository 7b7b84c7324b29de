"""The recorder's own path, fed with records that hardware counters wrote on other machines."""

import pytest
from harness import Recording
from public_data import PID_SHIFT, played_live, public, published_counts

pytestmark = pytest.mark.usefixtures("may_profile")


def test_every_published_sample_is_recorded(tmp_path):
    counts = published_counts()
    infos = {name: played_live(public(name), tmp_path).info() for name in counts}
    assert counts and {name: info["samples"] for name, info in infos.items()} == counts
    assert all(info["complete"] for info in infos.values())


@pytest.mark.parametrize("name", ["callgraph-3.8", "armv7-3.4", "i686-3.4", "lost_samples-4.4"])
def test_processes_get_the_samples_that_an_import_gives_them(tmp_path, name):
    def by_process(recording):
        rows = recording.rows("--by", "process")
        return sorted((row["pid"] % PID_SHIFT, row["self_samples"]) for row in rows)

    path = public(f"perf.data.{name}")
    assert by_process(played_live(path, tmp_path)) == by_process(Recording(path))


def test_samples_that_the_processor_dropped_are_counted(tmp_path):
    # The file has two PERF_RECORD_LOST_SAMPLES, of one sample each.
    assert played_live(public("perf.data.lost_samples-4.4"), tmp_path).info()["lost_samples"] == 2


def test_a_sample_weighs_the_cycles_before_it_where_intel_states_those_after(tmp_path):
    # Its seven samples state 1, 1, 11, 335, 11,142, 488,029 and 6,549,429 cycles. They span 103 us,
    # which is half a million cycles.
    report = played_live(public("perf.data.hybrid_topology"), tmp_path).report("--view", "flat")
    assert report["total_weight"] == 1 + 1 + 1 + 11 + 335 + 11_142 + 488_029
