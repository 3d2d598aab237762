import stat

from spamd.state.spool import COLLECTED, TOLD, Spool, read_told, spool_collected, spool_told


def test_a_spool_is_private_and_bounded_in_number_and_size(folder):
    state, spool = str(folder), Spool("small", 3, 100)
    spool.folder(state).parent.mkdir()
    taken = [spool.add(state, [], bytes(size)) for size in (60, 60, 1, 1, 1)]
    assert taken == [True, False, True, True, False]
    first = folder / spool.paths(state)[0]
    assert not first.parent.stat().st_mode & stat.S_IRWXO
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    spool.clear(state, spool.paths(state)[:1])
    assert spool.add(state, [], bytes(60))


def test_a_name_stays_on_its_line(folder):
    state = str(folder)
    TOLD.folder(state).parent.mkdir()
    spool_collected(state, b"To: a\n", ["a\nb@example.org"])
    spool_told(state, b"To: a\n", "ham", "../a>\rb")
    collected, told = ((folder / each.paths(state)[0]).read_bytes() for each in (COLLECTED, TOLD))
    assert collected == b"Delivered-To: a b@example.org\nTo: a\n"
    assert read_told(told) == ("ham", "../a> b", b"To: a\n")
    assert read_told(told.replace(b" 1 ", b" 2 ")) is None
