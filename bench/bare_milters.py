"""Two milters that take every event and judge nothing. Takes "spamd" or "pymilter", and a port.

pymilter also takes "unix:PATH" in place of the port.
"""

import socket
import sys


def serve_ours(port: str) -> None:
    """The daemon's own worker, log and counters, with a verdict that costs nothing."""
    from spamd.cli.main import keep_freed_memory  # noqa: PLC0415
    from spamd.config.settings import Settings  # noqa: PLC0415
    from spamd.daemon import control  # noqa: PLC0415
    from spamd.daemon.worker import run_worker  # noqa: PLC0415
    from spamd.filtering.filter import Filter  # noqa: PLC0415
    from spamd.filtering.verdict import Action, Verdict  # noqa: PLC0415

    class Idle(Filter):
        def decide(self, *_):
            return Verdict("ham", Action.ACCEPT, (), (), probability=0)

    keep_freed_memory()
    listener = socket.create_server(("127.0.0.1", int(port)))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    kept, channel = control.channel()
    with kept:
        run_worker([("milter", listener)], lambda: Idle(Settings(), None), channel)


def serve_pymilter(place: str) -> None:
    import Milter  # noqa: PLC0415

    def ignore(*_):
        return Milter.CONTINUE

    # It asks for the same events as ours does, and leaves the same ones unanswered.
    silent = ("connect", "hello", "envrcpt", "header", "body")
    methods = {name: _unanswered(Milter, name) for name in silent}
    Milter.factory = type(
        "Idle", (Milter.Base,), {**methods, "envfrom": ignore, "eom": lambda _: Milter.ACCEPT}
    )
    Milter.setbacklog(1024)
    Milter.runmilter("idle", f"inet:{place}@127.0.0.1" if place.isdecimal() else place, 60)


def _unanswered(library, name: str):
    def ignore(*_):
        return library.CONTINUE

    ignore.__name__ = name
    return library.noreply(ignore)


{"spamd": serve_ours, "pymilter": serve_pymilter}[sys.argv[1]](sys.argv[2])
