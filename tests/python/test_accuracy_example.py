import runpy


def test_a_short_lfsr_gains_nothing_past_its_period(repository, tmp_path, capsys):
    main = runpy.run_path(repository / "examples" / "accuracy.py")["main"]
    main(tmp_path / "accuracy.png", lengths=(64, 256), samples=100)
    rows = capsys.readouterr().out.splitlines()[1:]
    _, short, long, *_, one_period, four_periods = (float(row.split()[-1]) for row in rows)
    assert short < long
    assert one_period == four_periods
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")
