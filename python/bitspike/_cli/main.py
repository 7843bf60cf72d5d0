"""The ``bitspike`` command. It exits with 0, 1 if a check or a design fails, or 2 on an error."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from .. import _core
from .._bitstream.devices import devices, set_threads
from .._demo import run_demo
from .._support.html import printable
from .._support.notes import warnings_as_notes
from .._trace.verify import Verification, compare, verify
from . import hardware as hardware_commands
from . import run as run_command
from . import show as show_command
from . import sweep as sweep_command


class _Once(argparse.Action):
    """Stores a value, but does not let a second one take its place."""

    def __call__(self, parser: Any, options: Any, value: Any, option: str | None = None) -> None:
        given = vars(options).setdefault("given", set())
        earlier = getattr(options, self.dest)
        # A second --divide may be meant to divide again, even by the same number.
        if self.dest in given and (value != earlier or self.dest == "divide"):
            parser.error(f"{option} is given twice, as {earlier} and {value}; it takes one value")
        given.add(self.dest)
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _demo(options: argparse.Namespace) -> bool:
    return run_demo(options.device)


def _verify(options: argparse.Namespace) -> bool:
    return _verdict(verify(options.trace, options.device, progress=sys.stderr.isatty()))


def _compare(options: argparse.Namespace) -> bool:
    return _verdict(compare(options.a, options.b))


def _verdict(found: Verification) -> bool:
    print(f"{'ok' if found.ok else 'MISMATCH'}: {printable(found.message)}")
    return found.ok


def _devices(_options: argparse.Namespace) -> bool:
    best = _core.device("auto").name
    for device in devices():
        print(f"{device.name:<12}{device.description}{' [auto]' if device.name == best else ''}")
    for problem in _core.device_problems():
        print(f"note: {problem}")
    return True


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bitspike", description="A bit-exact simulator of stochastic and spiking hardware."
    )
    parser.add_argument("--version", action="version", version=f"bitspike {_core.version}")
    parser.set_defaults(threads=None)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(
        name: str, action: Callable[[argparse.Namespace], bool], summary: str
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    demo = command("demo", _demo, "run the bundled CNN in float and as bitstreams")
    run = command("run", run_command.run, "run a model on a data set")
    run_command.add_arguments(run)
    sweep = command("sweep", sweep_command.run, "run many designs, and tabulate their accuracy")
    sweep_command.add_arguments(sweep)
    estimate = command(
        "estimate", hardware_commands.estimate, "give the cost of a model as hardware"
    )
    hardware_commands.add_estimate_arguments(estimate)
    verilog = command("verilog", hardware_commands.verilog, "write a model as Verilog")
    hardware_commands.add_verilog_arguments(verilog)
    replay = command("verify", _verify, "replay a trace and compare every recorded bit")
    replay.add_argument("trace", help="an HDF5 trace")
    pair = command("compare", _compare, "find the first bit that differs between two traces")
    pair.add_argument("a", help="an HDF5 trace")
    pair.add_argument("b", help="another")
    show = command("show", show_command.show, "summarise a trace, a model or a state")
    show_command.add_arguments(show)
    command("devices", _devices, "list the devices, and say why one is missing")
    for each in (demo, run, sweep, estimate, verilog, replay):
        each.add_argument("--device", default="auto", help="auto, cpu, gpu or a listed name")
        each.add_argument("--threads", type=int, metavar="N", help="by default, all usable cores")
    return parser


@contextmanager
def _stopping_as_at_ctrl_c() -> Iterator[None]:
    """So that a run that is terminated, or loses its terminal, removes its unfinished files."""

    def stop(*_: object) -> NoReturn:
        # A terminal and its shell each send one, and the second must not stop the clearing up.
        signal.signal(signal.SIGHUP, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _parser().parse_args(arguments)
        if options.threads is not None:
            set_threads(options.threads)
        with _stopping_as_at_ctrl_c(), warnings_as_notes():
            return 0 if options.action(options) else 1
    except (ValueError, TypeError, OSError, RuntimeError, MemoryError, ImportError) as error:
        print("bitspike:", printable(" ".join(str(error).splitlines())), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be gone.
            print("bitspike: interrupted", file=sys.stderr)
        return 130
