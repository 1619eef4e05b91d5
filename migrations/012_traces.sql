-- +goose Up

-- Work that is taken up again from a row goes on in its order's trace. These hold a traceparent, or nothing.
ALTER TABLE payments.charges ADD trace text NOT NULL DEFAULT '';
ALTER TABLE notify.events ADD trace text NOT NULL DEFAULT '';
