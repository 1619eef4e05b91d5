-- +goose Up

-- When Kafka first took the order. Null where that was not kept.
ALTER TABLE orders ADD arrived_at timestamptz;

ALTER TABLE scoring_state
    -- The versions that rollbacks return to, the next one last.
    ADD earlier_versions bigint[] NOT NULL DEFAULT '{}',
    -- Nobody has chosen any rules, so each release may bring its own.
    ADD follows_builtin  boolean NOT NULL DEFAULT false;

-- The hash is that of the first release's built-in rules.
UPDATE scoring_state SET follows_builtin = (
    SELECT count(*) <= 1 AND count(*) = count(*) FILTER (
        WHERE encode(sha256(convert_to(source, 'UTF8')), 'hex') = '69bc16378479ffb4d85493e97fa995d9bfc6a7bab267e5a4f0c658758b063d2a')
    FROM rule_versions);

-- The audit trail knows which version each one replaced. Where it does not, the next lower number is the best guess.
WITH RECURSIVE earlier (version) AS (
    SELECT rules_version FROM scoring_state
    UNION ALL
    SELECT coalesce(
        (SELECT max(v.version) FROM audit.events e JOIN rule_versions v ON v.version = (e.detail->>'from_version')::bigint
         WHERE e.action = 'rules.apply' AND (e.detail->>'to_version')::bigint = earlier.version AND v.version < earlier.version),
        (SELECT max(version) FROM rule_versions WHERE version < earlier.version))
    FROM earlier WHERE version IS NOT NULL
)
UPDATE scoring_state SET earlier_versions = ARRAY(SELECT version FROM earlier WHERE version < rules_version ORDER BY version);

-- Entities are spelt anew, so the windows are rebuilt.
UPDATE scoring_state SET epoch = epoch + 1, keyspace = DEFAULT WHERE keyspace NOT IN ('held', 'none');

-- A verdict that is too large for Kafka was never announced. It loses the values that it repeats from its order, so that it can be.
UPDATE orders SET
    reasons  = (SELECT coalesce(json_agg(to_jsonb(r) || '{"values": {}}'), '[]') FROM json_array_elements(reasons) r),
    shadow   = (SELECT json_agg(to_jsonb(r) || '{"values": {}}') FROM json_array_elements(shadow) r),
    features = (SELECT coalesce(json_object_agg(key, value), '{}') FROM json_each(features) WHERE length(value::text) < 1000)
-- The stored sizes, which are at least a hundredth of the real ones, spare reading ordinary rows.
WHERE CASE WHEN pg_column_size(reasons) + pg_column_size(features) + coalesce(pg_column_size(shadow), 0) > 2000
    THEN octet_length(concat(reasons, features, shadow, attributes, customer, customer, product, merchant, card, email, device, country)) > 999000
END;
