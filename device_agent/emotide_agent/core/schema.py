"""The outbox's tables. Each step makes the next format of the file, and is never edited once released."""

# The checks are the wire's limits: a value that has rotted past them would spoil every batch that held it.
_FIRST = """
CREATE TABLE boots (
    id TEXT PRIMARY KEY,
    origin_ms INTEGER NOT NULL CHECK (typeof(origin_ms) = 'integer' AND abs(origin_ms) < 1 << 43),
    anchored INTEGER NOT NULL
);
CREATE TABLE hub (epoch INTEGER, heard_ms INTEGER NOT NULL, one INTEGER UNIQUE DEFAULT 1 CHECK (one IS 1));
INSERT INTO hub (heard_ms) VALUES (0);
CREATE TABLE records (
    run TEXT CHECK (typeof(run) = 'text' AND length(run) = 16 AND run NOT GLOB '*[^0-9a-f]*'),
    number INTEGER CHECK (typeof(number) = 'integer' AND number >> 31 = 0),
    boot TEXT CHECK (typeof(boot) = 'text'),
    monotonic_ms INTEGER CHECK (typeof(monotonic_ms) = 'integer' AND abs(monotonic_ms) < 1 << 43),
    utc_offset INTEGER CHECK (typeof(utc_offset) = 'integer' AND abs(utc_offset) <= 1080),
    body BLOB CHECK (typeof(body) = 'blob'),
    settled_ms INTEGER,
    UNIQUE (run, number)
);
CREATE INDEX settled ON records (settled_ms)
"""

# A row of `boots` is now an origin that records share: that of a stretch, or one stated for a recording.
_SECOND = """
ALTER TABLE boots ADD COLUMN redated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE records ADD COLUMN refusal TEXT;
ALTER TABLE records ADD COLUMN note BLOB;
CREATE INDEX noted ON records (number) WHERE note IS NOT NULL;
CREATE TABLE recordings (digest BLOB PRIMARY KEY, run TEXT NOT NULL, start_ms INTEGER NOT NULL);
CREATE TABLE stretches (id TEXT PRIMARY KEY NOT NULL, notes BLOB NOT NULL);
INSERT INTO stretches
    SELECT id, json_object(
        'boot', id, 'first', coalesce(earliest, 0), 'last', coalesce(latest, 0),
        'wall', origin_ms, 'met', origin_ms, 'ran_on', json('false'), 'stepped', json('true'),
        'hub', CASE WHEN anchored THEN origin_ms END,
        'agreed', json(CASE WHEN anchored THEN 'true' ELSE 'false' END)
    ) FROM boots LEFT JOIN (
        SELECT boot, min(monotonic_ms) AS earliest, max(monotonic_ms) AS latest FROM records GROUP BY boot
    ) ON boot = id ORDER BY boots.rowid
"""

STEPS = (_FIRST, _SECOND)
