-- The hours (level 0), days (1) and months (2) that are summed up, in seconds. A row is written after all its figures,
-- so figures without one are unfinished work. `tariff` names the prices behind the `cost` of a day or a month.
CREATE TABLE periods (
    id INTEGER PRIMARY KEY,
    level INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    tariff TEXT NOT NULL
);
CREATE INDEX periods_by_end ON periods (level, until);

-- The columns are those of `hub.history.aggregates.Figures`. Nothing thins or drops them.
CREATE TABLE statistics (
    period INTEGER NOT NULL,
    series INTEGER NOT NULL,
    covered REAL NOT NULL,
    total REAL NOT NULL,
    low REAL,
    high REAL,
    count INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (period, series)
) WITHOUT ROWID;

-- The same, added up over every series of a field, so that the whole house costs no more than one device.
CREATE TABLE field_totals (
    period INTEGER NOT NULL,
    field TEXT NOT NULL,
    covered REAL NOT NULL,
    total REAL NOT NULL,
    low REAL,
    high REAL,
    count INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (period, field)
) WITHOUT ROWID;

-- One row: the time up to which the history is complete. The next start records a gap from there.
CREATE TABLE recorded_until (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    at REAL NOT NULL
);
