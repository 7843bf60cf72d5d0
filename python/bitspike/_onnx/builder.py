"""The network under construction."""

from .._layers import Layer
from .._network import Network
from .values import Flow, Shape

_MAX_NAME_LETTERS = 240  # of at most four bytes each, which leaves room for a suffix


class Builder:
    def __init__(self, input_shape: Shape, batches: tuple[int, ...]) -> None:
        self.input = Flow(("input",), input_shape)
        self.batches = batches  # the model's fixed batch size, or stand-ins for a symbolic one
        self.layers: dict[str, Layer] = {}
        self.shared: set[str] = set()  # layers with several readers, which nothing can fold into
        self._edges: list[tuple[str, str]] = []

    def add(self, name: str, layer: Layer, source: Flow) -> Flow:
        name = self._unique(name)
        try:
            shape = Network({name: layer}, source.shape).output_shape
        except ValueError as error:
            raise ValueError(str(error).removeprefix(f"layer '{name}': ")) from None
        self.layers[name] = layer
        self._edges += [(term, name) for term in source.sources]
        return Flow((name,), shape)

    def network(self, output: Flow) -> Network:
        if len(output.sources) > 1 or not self.layers:
            raise ValueError("its output must be that of a layer")
        return Network(self.layers, self.input.shape, edges=self._edges)

    def _unique(self, wanted: str) -> str:
        stem = "".join(c if c.isprintable() else "_" for c in wanted[:_MAX_NAME_LETTERS])
        name, count = stem, 1
        while name == "input" or name in self.layers:
            count += 1
            name = f"{stem}_{count}"
        return name
