-- Times are seconds since 1970 in UTC. Columns marked JSON hold JSON text.

CREATE TABLE study (
    code TEXT NOT NULL,      -- the secret part of the address
    settings TEXT NOT NULL,  -- JSON
    survey TEXT NOT NULL,    -- JSON
    notes TEXT NOT NULL      -- JSON
);

CREATE TABLE images (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('real', 'synthetic')),
    file TEXT NOT NULL,
    person INTEGER NOT NULL
);

CREATE TABLE readers (
    number INTEGER PRIMARY KEY,
    cookie_hash TEXT NOT NULL UNIQUE,
    replies TEXT NOT NULL,  -- JSON
    enrolled_at REAL NOT NULL,
    practised_at REAL
);

-- All of a reader's rounds are dealt at enrolment, so a reload cannot deal again.
CREATE TABLE rounds (
    reader INTEGER NOT NULL REFERENCES readers,
    number INTEGER NOT NULL,
    token TEXT NOT NULL UNIQUE,
    real INTEGER NOT NULL REFERENCES images,
    synthetic INTEGER NOT NULL REFERENCES images,
    real_side TEXT NOT NULL CHECK (real_side IN ('left', 'right')),
    shown_at REAL,
    chosen_side TEXT CHECK (chosen_side IN ('left', 'right')),
    answered_at REAL,
    PRIMARY KEY (reader, number),
    UNIQUE (reader, real),
    UNIQUE (reader, synthetic)
);
