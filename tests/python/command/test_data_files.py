"""Data as users have it gives the samples that they mean, or a reason."""

import gzip
import pickle
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import bitspike as bs
from bitspike._cli.main import main
from bitspike._data_files import read_array
from data_formats import save_matlab_7, save_matlab_73

MATLAB = pytest.mark.parametrize("save", [save_matlab_73, save_matlab_7])


def batch(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape) / 8


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a network that passes its inputs on. Gives them, or the error, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def passed(shape, line, *, steps=False):
        layer = bs.LifLayer(0.0, None) if steps else bs.ReluLayer()
        bs.Network([layer], shape).save("model.h5")
        status = main(f"run model.h5 {line} --device cpu --outputs out.npy".split())
        out, err = capsys.readouterr()
        return (np.load("out.npy") if status == 0 else err), out

    return passed


@MATLAB
@pytest.mark.parametrize(
    ("shape", "in_matlab"),
    [
        ((1, 4, 4), lambda x: x[:, 0].transpose(1, 2, 0)),
        ((1, 4, 4), lambda x: x.transpose(2, 3, 1, 0)),
        ((1, 4, 4), lambda x: x[:, 0]),
        ((3, 4, 4), lambda x: x.transpose(2, 3, 1, 0)),
        ((3, 4, 5), lambda x: x.transpose(0, 2, 3, 1)),
        ((5, 5, 3), lambda x: x.transpose(1, 2, 3, 0)),
        ((16,), lambda x: x.reshape(6, 4, 4).transpose(1, 2, 0)),
        ((7,), lambda x: x),
        ((7,), lambda x: x.T),
    ],
)
def test_matlabs_axes(run, save, shape, in_matlab):
    save(Path("set.mat"), images=in_matlab(samples := batch(6, *shape)), labels=np.zeros(6))
    outputs, out = run(shape, "set.mat --labels set.mat")
    assert_array_equal(outputs, samples)
    assert "of 'set.mat:images'" in out and "labels: 'set.mat:labels'" in out


@MATLAB
@pytest.mark.parametrize("shape", [(1, 4, 4), (3, 4, 4)])
def test_one_matlab_image_has_no_axis_of_samples(run, save, shape):
    save(Path("one.mat"), image=batch(*shape).transpose(1, 2, 0).squeeze())
    assert_array_equal(run(shape, "one.mat")[0], batch(1, *shape))


@MATLAB
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
def test_matlabs_sequences(run, save, order):
    save(Path("set.mat"), x=batch(2, 5, 3).transpose(order))
    assert_array_equal(run(3, "set.mat", steps=True)[0], batch(2, 5, 3))


def test_files_that_matlab_itself_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("this SciPy came without its test files")
    cube = np.arange(1, 25).reshape((2, 3, 4), order="F")
    assert_array_equal(read_array(folder / "test3dmatrix_7.4_GLNX86.mat"), cube)
    for name in ("testhdf5_7.4_GLNX86", "testdouble_7.4_GLNX86", "testdouble_4.2c_SOL2"):
        np.testing.assert_allclose(read_array(folder / f"{name}.mat"), [np.arange(9) * np.pi / 4])
    field = read_array(f"{folder}/teststruct_7.4_GLNX86.mat:teststruct/doublefield")
    np.testing.assert_allclose(field, [[2**0.5, np.e, np.pi]])
    for name in ("testsparse", "testcell", "teststring", "testobject"):
        with pytest.raises(OSError, match="no full array of numbers"):
            read_array(folder / f"{name}_7.4_GLNX86.mat")


@MATLAB
@pytest.mark.parametrize(
    ("shape", "order", "stored", "axes"),
    [
        ((1, 4, 4), (1, 2, 0), (4, 4, 4), "2,0,1"),
        ((5,), (1, 0), (5, 5), "1,0"),
        ((1, 4, 4), (0, 1), (6, 16), "0,1"),
        ((48,), (2, 3, 1, 0), (6, 3, 4, 4), "3,2,0,1"),
    ],
)
def test_an_ambiguous_matlab_array_needs_its_axes(run, save, shape, order, stored, axes):
    save(Path("set.mat"), x=batch(*stored).transpose(order))
    error = run(shape, "set.mat")[0]
    assert "ambiguous" in error and f"--axes {axes} for" in error
    assert_array_equal(run(shape, f"set.mat --axes {axes}")[0], batch(stored[0], *shape))


@MATLAB
def test_labels_that_may_count_from_one(run, save):
    save(Path("set.mat"), x=np.eye(3)[[0, 1, 1, 0]], y=np.array([1.0, 2, 2, 1]))
    assert "--first-label 1" in run(3, "set.mat --labels set.mat")[0]
    assert "(4 of 4 correct)" in run(3, "set.mat --labels set.mat --first-label 1")[1]
    assert "(0 of 4 correct)" in run(3, "set.mat --labels set.mat --first-label 0")[1]


def test_labels_with_a_zero_do_not_count_from_one(run):
    np.savez("set.npz", x=np.eye(3), y=[0, 1, 2])
    assert "include 0" in run(3, "set.npz --labels set.npz --first-label 1")[0]


@pytest.mark.parametrize("name", ["x.txt", "x.mat"])
def test_an_npy_file_is_read_under_any_name(run, name):
    with Path(name).open("wb") as stream:
        np.save(stream, batch(2, 3))
    assert_array_equal(run(3, name)[0], batch(2, 3))


def test_scipy_is_named_when_it_is_missing(run, monkeypatch):
    save_matlab_7(Path("set.mat"), x=batch(2, 3))
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    assert "pip install scipy" in run(3, "set.mat")[0]


@pytest.mark.parametrize(
    ("shape", "order"),
    [((3, 5, 5), (0, 2, 3, 1)), ((2, 4, 5), (0, 2, 3, 1)), ((5, 5, 3), (0, 3, 1, 2))],
)
def test_channels_at_the_other_end(run, shape, order):
    np.save("x.npy", batch(2, *shape).transpose(order))
    outputs, out = run(shape, "x.npy")
    assert_array_equal(outputs, batch(2, *shape))
    assert "with channels" in out


def test_channels_that_fit_at_either_end(run):
    np.save("x.npy", batch(2, 3, 3, 3).transpose(0, 2, 3, 1))
    assert "--axes 0,3,1,2 for channels last" in run((3, 3, 3), "x.npy")[0]
    assert_array_equal(run((3, 3, 3), "x.npy --axes 0,3,1,2")[0], batch(2, 3, 3, 3))
    assert "numbers 0 to 3" in run((3, 3, 3), "x.npy --axes 0,1")[0]
    np.save("x.npy", batch(2, 5, 5, 5))
    assert_array_equal(run((5, 5, 5), "x.npy")[0], batch(2, 5, 5, 5))


ROWS = "0.5,1.25,3\n4,0.75,2e0\n"
LABELLED = "a,b,c,label\n0.5,1.25,3,2\n4,0.75,2,0\n"


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        ROWS.encode("utf-8-sig"),
        ROWS.replace("\n", "\r"),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", "   "),
        ROWS.replace(",", " , "),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace("\n", ",,\n,,,,\n\n"),
        '"0,5","1,25","3"\n"4","0,75","2"',
        "# a,b,c\n" + ROWS,
        "Test set, 2 samples\n\nx,y,z,label\n" + LABELLED.partition("\n")[2],
        ("größe,b,c\n" + ROWS).encode("cp1252"),
        ",0,1,2\n0,0.5,1.25,3\n1,4,0.75,2\n",
        "a,,b,c,label\nmm,,mm,kg,-\n0.5,,1.25,3,2\n4,,0.75,2,0\n",
        ",0.5,1.25,3\n,4,0.75,2\n",
        "id,Label,1,2,3\nimg7,2,0.5,1.25,3\nimg9,0,4,0.75,2\n",
    ],
)
def test_a_table_as_people_save_it(run, content):
    Path("x.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_array_equal(run(3, "x.csv")[0], [[0.5, 1.25, 3], [4, 0.75, 2]])


@pytest.mark.parametrize("index", [False, True])
def test_what_pandas_writes(run, index):
    pd.DataFrame(batch(3, 16)).to_csv("x.csv.gz", index=index)
    pd.Series([15, 15, 0], name="digit").to_csv("y.csv", index=index)
    outputs, out = run((1, 4, 4), "x.csv.gz --labels y.csv")
    assert_array_equal(outputs, batch(3, 1, 4, 4))
    assert "(2 of 3 correct)" in out


def test_a_column_of_labels(run):
    Path("set.csv").write_text(LABELLED)
    out = run(3, "set.csv --labels set.csv")[1]
    assert "of 'set.csv:1-3'" in out and "labels: 'set.csv:4'" in out and "(2 of 2" in out
    assert_array_equal(run(2, "set.csv:c,a")[0], [[3, 0.5], [2, 4]])
    Path("set.csv").write_text(LABELLED.partition("\n")[2])
    assert "say which, as in FILE:2-4" in run(3, "set.csv --labels set.csv")[0]
    assert "which of its 4 columns" in run(3, "set.csv:1-3 --labels set.csv")[0]
    assert "(2 of 2" in run(3, "set.csv:1-3 --labels set.csv:4")[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1O,2,5\n4,5,6\n", "line 1, column 1 is '1O'"),
        ("#N/A,2,5\n4,5,6\n", "line 1, column 1 is '#N/A'"),
        ("a,b,c\n1,,3\n4,5,6\n", "line 2, column 2 is ''"),
        ("1,2,4\n\n4,5\n", "line 3 does not fill the same columns as line 1"),
        (",2,4\n4,5,6\n", "line 2 does not fill the same columns as line 1"),
        ("1,234;2;3\n4;5;6\n", "1,234 may mark decimals or thousands"),
        ("1.234;2,5;3\n4;5;6\n", "1.234 may mark decimals or thousands"),
        ("0,1,2\n4,5,6\n", "may be a sample or the numbers of the columns"),
        ("label,a,b,c\n1,2,5,\n", "line 2 has 3 values, which the header does not fit"),
        ("a,b,c\n", "no row of numbers"),
        ("", "no row of numbers"),
        (ROWS.encode("utf-16"), "UTF-8"),
        (gzip.compress(ROWS.encode(), mtime=0)[:-9], "ended before"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(run, content, cause):
    Path("x.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert cause in run(3, "x.csv")[0]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("title", ["", "from the bench, on 3 May, at 9, by hand, twice\n\n"])
@pytest.mark.parametrize("footer", ["", "the end; 3, in all"])
def test_the_comments_of_savetxt(run, delimiter, title, footer):
    table = np.c_[[2, 0, 1], np.eye(3)[[2, 0, 1]]]
    header = title + delimiter.join(["label", "a", "b", "c"])
    np.savetxt("set.txt", table, delimiter=delimiter, header=header, footer=footer)
    inputs, out = run(3, "set.txt --labels set.txt")
    assert_array_equal(inputs, table[:, 1:])
    assert "(3 of 3 correct)" in out
    np.savetxt("x.txt", table[:, 1:], delimiter=delimiter, header=title, footer=footer)
    assert_array_equal(run(3, "x.txt")[0], table[:, 1:])


def test_a_pickle_is_named_and_not_opened(run):
    class Marks:
        def __reduce__(self):
            return Path("opened").touch, ()

    with zipfile.ZipFile("new.pt", "w") as archive:
        archive.writestr("new/data.pkl", pickle.dumps(Marks(), 2))
    Path("old.pt").write_bytes(pickle.dumps(Marks(), 2))
    for source in ("new.pt", "new.pt:new/data.pkl", "old.pt"):
        assert "PyTorch" in run(3, source)[0]
    assert not Path("opened").exists()


def save_splits(file, names):
    """Inputs and labels by turns."""
    arrays = {name: np.zeros(2) if at % 2 else batch(2, 3) for at, name in enumerate(names.split())}
    if file.endswith(".npz"):
        np.savez(file, **arrays)
        return
    with h5py.File(file, "w") as root:
        root.update(arrays)


@pytest.mark.parametrize("file", ["set.h5", "set.npz"])
@pytest.mark.parametrize(
    ("names", "given"),
    [
        ("train/images train/label test/image test/labels", ""),
        ("train/images train/label test/image test/labels", ":train/images"),
        ("train/images train/classes test/pixels test/labels", ""),
        ("a/images a/label b/image b/labels", ""),
        ("a/pixels a/classes b/pixels b/labels", ":a/pixels"),
        ("images train_labels test_images labels", ""),
        ("images trainLabels imagesTest labels", ""),
        ("x ytrain xtest y", ""),
        ("x_train y_train x_test y_test", ":x_train"),
    ],
)
def test_one_split_is_not_scored_against_another(run, file, names, given):
    save_splits(file, names)
    assert "say which array" in run(3, f"{file}{given} --labels {file}")[0]
    inputs, labels = (f"{file}:{name}" for name in names.split()[:2])
    out = run(3, f"{inputs} --labels {labels}")[1]
    assert f"inputs: all 2 samples of '{inputs}'" in out and f"labels: '{labels}'" in out


@pytest.mark.parametrize(
    "names", ["x_test y_test x_train y_train", "image label", "set/images meta/labels set/masks id"]
)
def test_a_clear_choice_is_made_and_said(run, names):
    save_splits("set.h5", names)
    out = run(3, "set.h5 --labels set.h5 --limit 1")[1]
    assert f"inputs: the first 1 of the 2 samples of 'set.h5:{names.split()[0]}'" in out
    assert f"labels: 'set.h5:{names.split()[1]}'" in out
    assert "calibration: none" in out


@pytest.mark.parametrize(
    "beside",
    [{"intervals": [5, 6]}, {"latest": [0, 1]}, {"n_test": 2}, {"test_indices": [7, 8, 9]}],
)
def test_what_cannot_be_the_labels_leaves_the_choice_clear(run, beside):
    np.savez("set.npz", images=np.eye(3)[:2], labels=[0, 1], **beside)
    assert "(2 of 2 correct)" in run(3, "set.npz --labels set.npz")[1]
