"""The public names, against the lists in surface/, so that none changes unnoticed.

A change that breaks a program which follows the manual must be for the users' gain, and needs its
upgrade step in CHANGELOG.md. Running this file writes the lists anew.
"""

import inspect
from pathlib import Path

import pytest
from cpp_surface import cpp_surface, declarations
from python_surface import command_surface, public_objects, python_surface

FOLDER = Path(__file__).resolve().parent
LISTS = {
    FOLDER / "surface/python.txt": python_surface,
    FOLDER / "surface/cpp.txt": lambda: cpp_surface(FOLDER.parents[1]),
    FOLDER / "surface/command-line.txt": command_surface,
}


@pytest.mark.parametrize("listed", LISTS, ids=lambda path: path.stem)
def test_the_surface_is_the_listed_one(listed):
    assert list(LISTS[listed]()) == listed.read_text().splitlines()


def test_every_public_name_has_a_docstring():
    def is_explained(name, found):
        # A dataclass without one is given its signature instead.
        text = found.__doc__ if inspect.isclass(found) else inspect.getdoc(found)
        return name.endswith("__") or (text and not text.startswith(f"{name.split('.')[-1]}("))

    assert [name for name, found in public_objects() if not is_explained(name, found)] == []


def test_the_list_of_a_header_has_what_is_public_and_no_more():
    header = """namespace bitspike {
    namespace detail { struct Step { int hidden; }; }
    enum class Mode { On, Off = 2 };
    class Thing {
     public:
      explicit Thing(Shape shape = {}) : shape_(shape) {}
      bool operator==(const Thing& other) const { return true; }
      detail::Step step() const;
      Pair pair = {1, 2};
     private:
      Shape shape_;
    };
    }"""
    assert list(declarations(header)) == [
        "bitspike::Mode: On",
        "bitspike::Mode: Off",
        "bitspike::Thing: class Thing",
        "bitspike::Thing: explicit Thing(Shape shape = {})",
        "bitspike::Thing: bool operator==(const Thing& other) const",
        "bitspike::Thing: Pair pair = {1, 2}",
    ]


if __name__ == "__main__":
    for path, lines in LISTS.items():
        path.write_text("".join(f"{line}\n" for line in lines()))
