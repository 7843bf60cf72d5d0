"""What ``bitspike run`` counts, over the blocks of a run."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .._run.result import Result
from .._support.html import printable


@dataclass
class Totals:
    samples: int = 0
    nan_samples: int = 0
    correct: int | None = None
    running_correct: NDArray[np.float64] | None = None
    stopped_ticks: int | None = None
    stopped_correct: int = 0
    clipped: Counter[str] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    overflows: Counter[str] = field(default_factory=Counter)

    def add(self, result: Result) -> None:
        self.samples += len(result.outputs)
        self.nan_samples += result.nan_samples
        if result.correct is not None:
            self.correct = (self.correct or 0) + result.correct
        if result.running_accuracy is not None:
            own = np.rint(result.running_accuracy * len(result.outputs))
            self.running_correct = (
                own if self.running_correct is None else self.running_correct + own
            )
        if result.stopped is not None:
            self.stopped_ticks = (self.stopped_ticks or 0) + int(result.stopped.cycles.sum())
            self.stopped_correct += round((result.stopped.accuracy or 0) * len(result.outputs))
        self.clipped.update({layer: own.clipped for layer, own in result.clipping.items()})
        self.inputs.update({layer: own.total for layer, own in result.clipping.items()})
        self.overflows.update(result.overflows)

    def print(self, seconds: float, tick: str) -> None:
        print(f"{self.samples} samples in {seconds:.3f} s")
        if self.nan_samples:
            print(f"no numeric output: {self.nan_samples} of {self.samples} samples")
        for layer, count in (+self.clipped).items():
            print(f"clipped at {printable(layer)}: {count} of {self.inputs[layer]} inputs")
        for layer, count in (+self.overflows).items():
            print(f"overflows in {printable(layer)}: {count}")
        if self.running_correct is not None:
            for power in range((len(self.running_correct) - 1).bit_length()):
                share = self.running_correct[2**power - 1] / self.samples
                print(f"accuracy after {tick} {2**power}: {share:.2%}")
        if self.stopped_ticks is not None:
            print(f"mean {tick}s to the margin: {self.stopped_ticks / self.samples:.2f}")
            if self.correct is not None:
                print(f"accuracy at the margin: {self._share(self.stopped_correct)}")
        if self.correct is not None:
            print(f"accuracy: {self._share(self.correct)}")

    def _share(self, correct: int) -> str:
        return f"{correct / self.samples:.2%} ({correct} of {self.samples} correct)"
