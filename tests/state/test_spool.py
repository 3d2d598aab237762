import stat

from spamd.state import spool
from spamd.state.spool import clear_spool, spool_folder, spool_message, spooled


def test_the_spool_is_private_and_bounded_in_number_and_size(folder, monkeypatch):
    state = str(folder)
    spool_folder(state).parent.mkdir()
    monkeypatch.setattr(spool, "MAX_MESSAGES", 3)
    monkeypatch.setattr(spool, "MAX_BYTES", 100)
    taken = [spool_message(state, bytes(size), ["a\nb@example.org"]) for size in (60, 60, 1, 1, 1)]
    assert taken == [True, False, True, True, False]
    first = folder / spooled(state)[0]
    assert first.read_bytes() == b"Delivered-To: a b@example.org\n" + bytes(60)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (first.parent, first)] == [0o700, 0o600]
    clear_spool(state, spooled(state)[:1])
    assert spool_message(state, bytes(60), [])
