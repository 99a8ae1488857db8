-- The log stays append-only, except that its oldest entries expire. The hub moves this mark, and then deletes below it.
CREATE TABLE audit_expiry (below INTEGER NOT NULL);
INSERT INTO audit_expiry VALUES (0);

DROP TRIGGER commands_are_not_deleted;
DROP TRIGGER outcomes_are_not_deleted;
CREATE TRIGGER commands_only_expire BEFORE DELETE ON commands WHEN old.id >= (SELECT below FROM audit_expiry)
BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER outcomes_only_expire BEFORE DELETE ON outcomes WHEN old.command >= (SELECT below FROM audit_expiry)
BEGIN SELECT RAISE(ABORT, 'append-only'); END;
