"""Which of a file's arrays is meant."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

INPUT_NAMES = ("inputs", "images", "x", "x_test", "data")
LABEL_NAMES = ("labels", "targets", "y", "y_test")
# At the start of a word, as in x_val, xval and imagesVal, and not in intervals or latest.
_SPLIT = re.compile(r"(?:(?<![A-Za-z]{2})|(?=[A-Z][a-z]))(?i:train|test|val(?!ue))")

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Found:
    """An array, and where it came from."""

    values: NDArray[Any]
    source: str
    """As ``FILE`` or ``FILE:NAME``, even if no name was given."""
    name: str = ""
    is_named_by_user: bool = False
    is_from_matlab: bool = False
    """Then the axes are those that MATLAB shows."""


@dataclass(frozen=True)
class Request:
    name: str | None
    usual_names: Sequence[str]
    partner: str
    """The name of the inputs, when their labels are wanted."""

    def choice(self, names: Sequence[str], shape: Callable[[str], Shape]) -> str:
        if not names:
            raise ValueError("it holds no array of its own; links are not followed")
        if self.name is not None:
            if self.name.lstrip("/") not in names:
                raise ValueError(f"it has no array named '{self.name}', only {', '.join(names)}")
            return self.name.lstrip("/")
        usual = [each for each in names if _base(each) in self.usual_names]
        candidates = names if len(names) == 1 else usual or list(filter(self._is_similar, names))
        if len(candidates) != 1:
            raise ValueError(f"say which array as FILE:NAME; it has {', '.join(names)}")
        [chosen] = candidates
        # Splits differ in their number of samples, but labels must have that of the inputs.
        alike = slice(0 if self.usual_names == LABEL_NAMES else 1, None)
        for other in names:
            if self._is_rival(other, chosen) and shape(other)[alike] == shape(chosen)[alike]:
                raise ValueError(
                    f"it is ambiguous, since both {chosen} and {other} could be meant; "
                    "say which array as FILE:NAME"
                )
        return chosen

    def _is_similar(self, name: str) -> bool:
        return f"{_base(name)}s" in self.usual_names

    def _is_rival(self, other: str, chosen: str) -> bool:
        """Whether its name makes it the same thing of another split."""
        if _place(other) == _place(chosen):
            return False
        is_with_partner = bool(self.partner) and _place(other) == _place(self.partner)
        outranks = bool(_splits(other)) and "test" not in _splits(chosen)
        return self._is_similar(other) or is_with_partner or outranks


def require_one_split(inputs: Found, labels: Found) -> None:
    splits = _splits(inputs.name), _splits(labels.name)
    if inputs.is_named_by_user and labels.is_named_by_user:
        return
    if all(splits) and splits[0] != splits[1]:
        raise ValueError(
            f"'{inputs.source}' and '{labels.source}' seem to be of different splits; "
            "say which arrays as FILE:NAME"
        )


def _base(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _splits(name: str) -> set[str]:
    return {word.lower() for word in _SPLIT.findall(name)}


def _place(name: str) -> tuple[str, set[str]]:
    return name.rpartition("/")[0], _splits(name)
