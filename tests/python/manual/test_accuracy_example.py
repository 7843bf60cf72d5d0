import runpy

import numpy as np


def test_the_default_leads_and_a_short_lfsr_stops_at_its_period(repository, tmp_path, capsys):
    main = runpy.run_path(repository / "examples" / "accuracy.py")["main"]
    main(tmp_path / "accuracy.png", lengths=(16, 64, 256), samples=200)
    rows = capsys.readouterr().out.splitlines()[1:]
    in_float, *others = (float(row.split()[-1]) for row in rows)
    default, plain, random, lfsr = np.reshape(others, (4, 3))
    assert default[0] > max(plain[0], random[0], lfsr[0]) + 0.03
    assert default[1] > in_float - 0.02
    assert random[2] > random[1]
    assert lfsr[2] < lfsr[1] + 0.02
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")
