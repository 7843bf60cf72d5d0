import runpy


def test_streams_degrade_more_gracefully_than_words(repository, tmp_path, capsys):
    main = runpy.run_path(repository / "examples" / "faults.py")["main"]
    main(tmp_path / "faults.png", rates=(1e-5, 0.02), samples=100, seeds=1)
    rows = [line.replace("%", "").split()[1:] for line in capsys.readouterr().out.splitlines()[1:]]
    (streams_before, streams), (words_before, words) = (map(float, row) for row in rows)
    assert min(streams_before, words_before) > 80
    assert streams_before - streams + 20 < words_before - words
    assert (tmp_path / "faults.png").read_bytes().startswith(b"\x89PNG")
