-- +goose Up

-- The declined money that activity.declined_amount leaves out, because its currency had no rate.
CREATE TABLE unconverted_activity (
    seconds  integer,
    start    timestamptz,
    currency text,
    orders   bigint NOT NULL,
    amount   numeric NOT NULL,
    PRIMARY KEY (seconds, start, currency)
);

INSERT INTO unconverted_activity
SELECT seconds, date_bin(make_interval(secs => seconds), scored_at, 'epoch'), currency, count(*), sum(price * quantity)
FROM orders, (VALUES (10, interval '2 hours'), (600, interval '31 days')) AS grains (seconds, keep)
WHERE status <> 'confirmed' AND verdict = 'declined' AND base_amount IS NULL AND NOT history AND scored_at > now() - keep
GROUP BY 1, 2, 3;
