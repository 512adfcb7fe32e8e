-- It only adds, so a server that knows migration 1 alone keeps working.

-- JSON: for a chart, the moment, the user, the encounter, the resources used and the mapping's digest.
ALTER TABLE predictions ADD COLUMN context TEXT;
-- The lists of the answer's curve, which `result` then leaves empty. src/audit/packed_curve.rs has the layout.
ALTER TABLE predictions ADD COLUMN curve BYTEA;
