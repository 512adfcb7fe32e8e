-- A large model is archived in parts, each in a commit of its own. Its row in `models` is written last, with an empty `file`.
CREATE TABLE model_parts (
    digest TEXT NOT NULL,
    part   BIGINT NOT NULL,
    bytes  BYTEA NOT NULL,
    PRIMARY KEY (digest, part)
);
