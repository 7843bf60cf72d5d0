from xml.etree import ElementTree

import numpy as np

import bitspike as bs

NAME = '<img src="x">  &amp; $é$'


def cells(value):
    page = ElementTree.fromstring(value._repr_html_())
    assert page.find(".//img") is None
    return [[cell.text or "" for cell in row] for row in page.findall(".//tbody/tr")]


def test_names_stay_text():
    net = bs.Network({NAME: bs.DenseLayer([[1.0, 1.0]]), "b": bs.ReluLayer()}, (2,))
    design = bs.Stochastic(16, layers={NAME: bs.Fixed(4)})
    sim = bs.Simulator(net, design, ranges={NAME: 1})
    result = sim.run([[1, 2], [0, 0]], [0, 0], record=NAME)
    assert cells(net)[0] == [NAME, "(1,)", "DenseLayer(weights=array(1, 2), bias=array(1,))"]
    assert cells(design) == [["length", "16"], [f"layers[{NAME!r}]", "Fixed(bits=4)"]]
    assert cells(sim)[0][:2] == [NAME, "(1,)"]
    assert cells(sim)[0][2] == "Fixed(weight_bits=4, activation_bits=4), input range 1"
    assert dict(cells(result)) == {
        "outputs": "float32 (2, 1)",
        "accuracy": "100.00%: 2 of 2",
        f"records[{NAME!r}]": "levels, sums, output",
        f"clipping[{NAME!r}]": "1 of 4 inputs",
    }


def test_no_name_steers_a_terminal():
    net = bs.Network({"a\x9b2J\u202e": bs.ReluLayer()}, (1,))
    for text in (repr(net), str(net), str(bs.Simulator(net, bs.Float()))):
        assert r"a\x9b2J\u202e" in text


def test_a_long_network_is_whole_only_when_printed():
    net = bs.Network([bs.ReluLayer()] * 100, (1,))
    for each in (net, bs.Simulator(net, bs.Float())):
        names = [row[0] for row in cells(each)]
        assert names == [*net.names[:20], "... 70 more", *net.names[-10:]]
        assert (len(repr(each).splitlines()), len(str(each).splitlines())) == (32, 101)


def test_edges_show_where_they_are_no_chain():
    layers = {"lif": bs.LifLayer(), "back": bs.DenseLayer([[1.0]])}
    net = bs.Network(layers, (1,), edges=[("input", "lif"), ("lif", "back"), ("back", "lif")])
    assert {name: text.split(" from ")[1] for name, _, text in cells(net)} == {
        "back": "lif (delayed)",
        "lif": "back, input",
    }


def test_streams_show_their_first_bits(rng):
    bits = rng.integers(2, size=(5, 3, 70))
    rows = cells(bs.Streams.from_bits(bits))
    first = "".join(map(str, bits[1, 2, :64]))
    assert rows[5] == ["[1, 2]", f"{first}...", f"{bits[1, 2].sum()} of 70"]
    assert rows[8:] == [["... 7 more"]]
    assert cells(bs.Streams.from_bits([1, 1, 0])) == [["", "110", "2 of 3"]]
    assert cells(bs.encode([], 8)) == []


def test_a_record_shows_types_and_shapes():
    sim = bs.Simulator(
        bs.Network([bs.DenseLayer(np.eye(3)), bs.LifLayer()], (3,)), bs.Fixed(), input_spikes=1
    )
    record = sim.run(np.ones((2, 500, 3)), record="lif1").records["lif1"]
    assert repr(record) == (
        "Record(voltage=int32(2, 500, 3), spikes=Streams(2, 3) of length 500, "
        "output=float32(2, 500, 3))"
    )
    assert cells(record)[0] == ["voltage", "int32(2, 500, 3)", f"{2**-20:.4g}"]
