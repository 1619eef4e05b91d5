-- +goose Up

-- Waiting callers are handed their verdicts. NOTIFY took a lock on the whole cluster at each commit.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION admit_orders(scored_under bigint, confirmed bigint, review bigint, declined bigint, sums_hex text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM scoring_state WHERE epoch = scored_under FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'epoch % is over', scored_under USING ERRCODE = 'SL001';
    END IF;
    INSERT INTO batch_sums (sums) VALUES (convert_from(decode(sums_hex, 'hex'), 'UTF8')::json);
    PERFORM count_orders(confirmed, review, declined);
END $$;
-- +goose StatementEnd
