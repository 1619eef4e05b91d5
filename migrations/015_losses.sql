-- +goose Up

-- The consumer groups whose unread records matter. A paused one has no use for its records at present.
CREATE TABLE watched_groups (
    name   text PRIMARY KEY,
    topic  text NOT NULL,
    paused boolean NOT NULL DEFAULT false
);

-- The furthest that each group has got. Kafka forgets a stopped group's offsets about as soon as its records.
CREATE TABLE group_offsets (
    group_name  text,
    topic       text,
    partition   integer,
    -- Tells apart the offsets of a topic that was deleted and made again.
    topic_id    text NOT NULL,
    next_offset bigint NOT NULL,
    PRIMARY KEY (group_name, topic, partition)
) WITH (fillfactor = 30);

-- The offsets in [from_offset, to_offset) were deleted before the group read them.
CREATE TABLE losses (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    found_at        timestamptz NOT NULL DEFAULT now(),
    group_name      text NOT NULL,
    topic           text NOT NULL,
    partition       integer NOT NULL,
    from_offset     bigint NOT NULL,
    to_offset       bigint NOT NULL,
    -- Sluice has done what it can about it, such as holding payments.
    recovered       boolean NOT NULL DEFAULT false,
    acknowledged_at timestamptz,
    acknowledged_by text NOT NULL DEFAULT '',
    note            text NOT NULL DEFAULT ''
);

-- The latest replay that its handler has finished, well or badly.
ALTER TABLE dead_letters ADD finished_replay integer NOT NULL DEFAULT 0;
