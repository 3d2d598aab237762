"""The tables, and how each format follows from the one before. docs/formats.md describes them."""

from spamd.mailboxes.marks import FILED, IN_INBOX, NOT_JUNK, READ

APPLICATION_ID = int.from_bytes(b"spmd")

_FORMAT_1 = f"""
CREATE TABLE samples (
    id BLOB PRIMARY KEY,
    mailing INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    leaning INTEGER,
    renewed REAL NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE outlines (
    sample BLOB PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    outline BLOB NOT NULL
);
CREATE TABLE folders (
    id INTEGER PRIMARY KEY,
    location BLOB NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    user TEXT NOT NULL,
    last_read REAL,
    UNIQUE (location, role)
);
CREATE TABLE files (
    folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
    key BLOB NOT NULL,
    message BLOB NOT NULL,
    skipped TEXT,
    reporter TEXT,
    is_gone INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (folder, key, message)
) WITHOUT ROWID;
CREATE INDEX files_by_message ON files (message);
CREATE TABLE observations (
    sample BLOB NOT NULL REFERENCES samples ON DELETE CASCADE,
    user TEXT NOT NULL,
    folder INTEGER NOT NULL,
    is_spam INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    probability REAL,
    delivery INTEGER NOT NULL,
    arrived REAL NOT NULL,
    since REAL NOT NULL,
    is_founding INTEGER NOT NULL,
    is_unread INTEGER NOT NULL,
    was_filed INTEGER,
    was_moved INTEGER NOT NULL,
    left_at REAL,
    PRIMARY KEY (sample, user)
) WITHOUT ROWID;
CREATE TABLE baseline (
    sample BLOB PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    is_spam INTEGER NOT NULL,
    probability REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE fits (time INTEGER PRIMARY KEY, labels BLOB NOT NULL);
CREATE TABLE forgotten (kind TEXT, value BLOB, PRIMARY KEY (kind, value)) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
"""

_EVENT = """
INSERT INTO events (
    sample, user, folder, verdict, probability, arrived, delivery, is_founding, time, kind, marks
) SELECT sample, user, folder, verdict, probability, arrived, delivery, is_founding
"""
# Format 1 kept only where each user last put a sample. It becomes the events that lead there.
_TO_FORMAT_2 = f"""
CREATE TABLE events (
    sample BLOB NOT NULL REFERENCES samples ON DELETE CASCADE,
    user TEXT NOT NULL,
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    folder INTEGER NOT NULL,
    marks INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    probability REAL,
    arrived REAL NOT NULL,
    delivery INTEGER NOT NULL,
    origin INTEGER NOT NULL DEFAULT 0,
    is_founding INTEGER NOT NULL,
    id INTEGER PRIMARY KEY AUTOINCREMENT
);
CREATE INDEX events_by_sample ON events (sample);
CREATE INDEX events_not_junk ON events (user) WHERE marks & {NOT_JUNK};
CREATE TABLE labels (
    sample BLOB PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    mailing, is_spam, basis, weight, doubt, reason, user, folder, since, arrived, act,
    is_independent, needs_rescoring
) WITHOUT ROWID;
CREATE INDEX labels_by_act ON labels (act) WHERE act > 0;
CREATE TABLE acts (
    sample BLOB REFERENCES samples ON DELETE CASCADE,
    user, time, is_spam, how, set_aside, is_disputed,
    PRIMARY KEY (sample, user)
) WITHOUT ROWID;
CREATE TABLE stale (sender INTEGER PRIMARY KEY);
ALTER TABLE samples ADD COLUMN rescored REAL;
ALTER TABLE samples ADD COLUMN is_like_earlier INTEGER;
CREATE INDEX samples_by_sender ON samples (sender, id);
ALTER TABLE files ADD COLUMN marks INTEGER NOT NULL DEFAULT 0;
ALTER TABLE files DROP COLUMN is_gone;
CREATE INDEX files_skipped ON files (folder) WHERE skipped IS NOT NULL;

CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO stale SELECT sender FROM samples WHERE id = new.sample;
END;
CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN
    INSERT OR IGNORE INTO stale SELECT sender FROM samples WHERE id = old.sample;
END;
CREATE TRIGGER sample_deleted AFTER DELETE ON samples BEGIN
    INSERT OR IGNORE INTO stale VALUES (old.sender);
END;
CREATE TRIGGER sample_rescored AFTER UPDATE OF rescored ON samples BEGIN
    INSERT OR IGNORE INTO stale VALUES (new.sender);
END;

CREATE TEMPORARY TABLE seen AS SELECT observations.*, role,
    NOT is_spam AND (was_moved OR (verdict = 'spam' AND leaning = 0 AND NOT EXISTS (
        SELECT 1 FROM observations AS other WHERE other.sample = observations.sample
        AND NOT other.is_spam AND (other.was_moved OR other.verdict != 'spam' OR other.user = '')
    ))) AS is_rescued,
    EXISTS (SELECT 1 FROM files WHERE files.folder = observations.folder AND message = sample)
        AS is_there
    FROM observations JOIN folders ON folders.id = folder JOIN samples ON samples.id = sample;
{_EVENT}, since - 1, 'kept', 0 FROM seen WHERE role = 'spam' AND was_moved;
{_EVENT}, since, CASE
        WHEN role = 'ham' THEN 'kept'
        WHEN role = 'spam' THEN 'junk'
        WHEN role = 'collected' THEN 'collected'
        WHEN role = 'reports' AND is_there THEN 'dragged'
        ELSE iif(role = 'given', 'given-', 'reported-') || iif(is_spam, 'spam', 'ham')
    END,
    iif(role = 'ham', iif(is_rescued, {FILED | IN_INBOX}, 0) | iif(is_unread, 0, {READ}), 0)
    FROM seen ORDER BY since;
UPDATE seen SET arrived = left_at;
{_EVENT}, left_at, iif(is_spam, 'left-junk', 'left-kept'), 0 FROM seen
    WHERE left_at IS NOT NULL AND role IN ('ham', 'spam');
DROP TABLE seen;
DROP TABLE observations;
ALTER TABLE samples DROP COLUMN leaning;
"""

STEPS = (_FORMAT_1, _TO_FORMAT_2)
"""A new store takes them all, so it is the same as one that has been migrated."""
