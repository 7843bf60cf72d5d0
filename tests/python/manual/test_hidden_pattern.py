import runpy

import pytest


@pytest.mark.parametrize("seed", [0, 1])
def test_stdp_finds_a_pattern_in_noise(seed, repository, capsys):
    runpy.run_path(repository / "examples" / "hidden_pattern.py")["main"](seed)
    rows = [line.replace("%", "").split()[1:] for line in capsys.readouterr().out.splitlines()[1:]]
    (hits_before, alarms_before), (hits, alarms) = (map(float, row) for row in rows)
    assert hits_before - alarms_before < 10
    assert hits > 90 and alarms < 2
