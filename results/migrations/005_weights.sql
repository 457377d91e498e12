-- How often an application makes the call that a case stands for. Cases with the same `call` are
-- variants of one call.
ALTER TABLE planned_cases ADD COLUMN weight REAL;
ALTER TABLE planned_cases ADD COLUMN call INTEGER;
ALTER TABLE runs ADD COLUMN application_s REAL;
