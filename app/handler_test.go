package app_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app"
	"sluice/app/api"
	"sluice/app/apptest"
	"sluice/app/client"
)

func nothing(context.Context, app.Event) error { return nil }

func TestRunNamesEachMistakeInARegistration(t *testing.T) {
	cfg := app.Config{Roles: []app.Role{"fine", "scoer"}, Options: app.Options{Listen: "127.0.0.1:0"}, Servers: app.Servers{
		Kafka: app.KafkaServers{Brokers: []string{"unused:1"}}, DatabaseURL: "postgres://unused", RedisURL: "redis://unused",
	}}
	cfg.OrdersTopic = "new orders"
	mistakes := map[string]app.Handler[app.Event]{
		`"Bad.Name": its Name must be`:      {Name: "Bad.Name", Topic: "t", Handle: nothing},
		`"payments": another handler has`:   {Name: "payments", Topic: "t", Handle: nothing},
		`"score": another handler has`:      {Name: "score", Topic: "t", Handle: nothing},
		`"f": another handler reads in the`: {Name: "f", Topic: "t", Handle: nothing, Group: "order-processors.dead-letters"},
		`"unknown": that name is reserved`:  {Name: "unknown", Topic: "t", Handle: nothing},
		`"a": it needs a Topic`:             {Name: "a", Handle: nothing},
		`"b": it needs one of Handle`:       {Name: "b", Topic: "t"},
		`"c": the topic "no spaces"`:        {Name: "c", Topic: "t", Handle: nothing, Emits: []string{"no spaces"}},
		`"d": another handler reads in the`: {Name: "d", Topic: "t", Handle: nothing, Group: "order-processors"},
		`"e": the topic dead-letters is`:    {Name: "e", Topic: "dead-letters", Handle: nothing},
	}
	a, err := app.New(cfg, func(a *app.App) {
		app.Register(a, app.Handler[app.Event]{Name: "fine", Topic: "t", Handle: nothing})
		app.RegisterSignal(a, app.Signal[int]{Name: "s"})
		for _, h := range mistakes {
			app.Register(a, h)
		}
	})
	require.NoError(t, err)
	err = a.Run(t.Context())
	for says := range mistakes {
		assert.ErrorContains(t, err, says)
	}
	assert.ErrorContains(t, err, `"score": the topic "new orders"`)
	assert.ErrorContains(t, err, `there is no role "scoer"`)
	assert.ErrorContains(t, err, `signal "s": it needs Read`)
	assert.NotContains(t, err.Error(), `"fine"`)
}

type grant struct {
	ID string `json:"id"`
}

func (g grant) Identity() string { return g.ID }

func TestATransactionTakesEffectOnceOrNotAtAll(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int64
	// It fails after the commit, so each grant comes again and Redis has no mark of it.
	failFirst := func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			if _, err := next(msg); err != nil || msg.Metadata["seen"] != "" {
				return nil, err
			}
			attempts.Add(1)
			msg.Metadata["seen"] = "once"
			return nil, errors.New("as if the process had died here")
		}
	}
	s := apptest.Start(t, "", func(a *app.App) {
		app.Register(a, app.Handler[grant]{
			Name: "loyalty", Topic: "grants", Emits: []string{"points"}, Middleware: []message.HandlerMiddleware{failFirst},
			Start: func(ctx context.Context) error {
				_, err := a.DB().ExecContext(ctx, `CREATE TABLE points (id text)`)
				return err
			},
			HandleTx: func(ctx context.Context, tx *app.Tx, g grant) error {
				tx.MustExecContext(ctx, `INSERT INTO points VALUES ($1)`, g.ID)
				err := app.Emit(ctx, "points", "k", []byte(g.ID))
				switch g.ID {
				case "fails":
					return errors.New("after the insert and the emit")
				case "ignores":
					_, _ = tx.ExecContext(ctx, `SELECT 1/0`)
				case "strays":
					return app.Emit(ctx, "elsewhere", "k", g)
				}
				return err
			},
		})
	})
	for _, id := range []string{"a", "fails", "ignores", "strays", "a", "b"} {
		s.Publish("grants", "k", `{"id":"`+id+`"}`)
	}
	want := []apptest.Message{{Topic: "points", Key: "k", Value: "a"}, {Topic: "points", Key: "k", Value: "b"}}
	assert.Equal(t, want, s.Read("points", 2))
	var rows []string
	require.NoError(t, s.DB().Select(&rows, `SELECT id FROM points ORDER BY id`))
	assert.Equal(t, []string{"a", "b"}, rows)
	assert.GreaterOrEqual(t, attempts.Load(), int64(2))
	letters := s.DeadLetters(3)
	assert.Contains(t, letters[0].Error, "lists the topic in Emits")
	assert.Contains(t, letters[1].Error, "transaction is aborted")
	assert.Equal(t, 5, letters[2].Attempts)
}

const signalRules = `
features:
  risk: {signal: risk}
rules:
  - {name: risky, when: risk > 0.8, action: decline, reason: Risky}
  - {name: friend, when: product == "friend", action: allow, reason: A friend}
  - {name: large, when: amount > 100, points: 100, reason: Large}
thresholds: {review: 50, decline: 100}
`

func TestRulesReadSignalsAndAFailedOneMeansReview(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, signalRules, func(a *app.App) {
		risk := func(_ context.Context, o *app.Order) (float64, error) {
			switch o.Customer {
			case "risky":
				return 0.9, nil
			case "unheard-of":
				return 0, app.ErrNoValue
			case "fails":
				return 0, errors.New("no\x00route")
			case "panics":
				panic("boom")
			case "hangs":
				<-t.Context().Done()
			}
			return 0.1, nil
		}
		app.RegisterSignal(a, app.Signal[float64]{Name: "risk", Deadline: 2 * time.Second, Read: risk})
	})
	for members, want := range map[string]struct{ verdict, says string }{
		`"plain","price":1`:                    {"confirmed", `"features":{"risk":0.1}`},
		`"risky","price":1`:                    {"declined", `"values":{"risk":0.9}`},
		`"unheard-of","price":1`:               {"confirmed", `"features":{}`},
		`"fails","price":1,"product":"friend"`: {"review", "The signal risk failed: no?route"},
		`"fails","price":500`:                  {"declined", "The signal risk failed"},
		`"panics","price":1`:                   {"review", "panic: boom"},
		`"hangs","price":1`:                    {"review", "no answer within 2s"},
	} {
		scored := s.Place(`{"customer":` + members + `}`)
		assert.EqualValues(t, want.verdict, scored.Verdict, members)
		assert.Contains(t, string(scored.AppendJSON(nil)), want.says)
	}
	misspelt := api.RulesRequest{Source: "features:\n  r: {signal: rsik}\n"}
	err := client.Client{URL: s.URL}.Call(t.Context(), http.MethodPost, "/rules", misspelt, &struct{}{})
	assert.ErrorContains(t, err, "line 2")
	assert.ErrorContains(t, err, `registers no signal "rsik"`)
}
