import pytest

from benchmarks.faults import fault_run


@pytest.mark.slow
def test_killing_each_part_under_load_loses_nothing_and_needs_no_manual_step(tmp_path):
    damage = fault_run(tmp_path, kills=5, seed=1)

    assert damage.kills == {"mcp server": 1, "pipeline run": 1, "embedder": 1, "postgres": 1, "freeze": 1}
    assert damage.acknowledged > 4
    assert (damage.lost, damage.twice, damage.differing) == (0, 0, [])
