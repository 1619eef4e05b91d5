package server

import (
	"sluice/app/internal/apikey"
	"sluice/app/internal/config"
	"sluice/app/internal/connect"
	"sluice/app/internal/loss"
	"sluice/handlers/audit"
	"sluice/handlers/deadletter"
	"sluice/handlers/feedback"
	"sluice/handlers/ingest"
	"sluice/handlers/ledger"
	"sluice/handlers/notify"
	"sluice/handlers/order"
	"sluice/handlers/payment"
	"sluice/handlers/scoring/lists"
	"sluice/handlers/scoring/state"
	"sluice/handlers/sink"
	"sluice/handlers/wallet"
	"sluice/middleware/consumer"
)

// stores read and write the tables in PostgreSQL.
type stores struct {
	orders        *sink.Store
	orderPayments *sink.Payments
	claims        *ingest.Claims
	letters       *deadletter.Store
	feedback      *feedback.Store
	lists         *lists.Store
	wallets       *wallet.Store
	payments      *payment.Store
	webhooks      *notify.Store
	trail         *audit.Trail
	ledger        *ledger.Store
	losses        *loss.Store
	keys          apikey.Store
}

func newStores(cfg config.Config, clients connect.Clients) stores {
	db, cards := clients.DB, order.CardKey(cfg.CardKey)
	return stores{
		orders:        sink.New(db),
		orderPayments: sink.NewPayments(db),
		claims:        ingest.NewClaims(db),
		letters:       deadletter.New(deadletter.Config{DB: db, ReplayTopic: cfg.ReplaysTopic, Cards: cards, OrderID: orderIDOf}),
		feedback:      feedback.New(db, cfg.DecidedTopic),
		lists:         &lists.Store{DB: db, Cards: cards, Publish: state.NextEpoch},
		wallets:       wallet.New(db),
		payments:      &payment.Store{DB: db, Topic: cfg.PaymentsTopic},
		webhooks:      &notify.Store{DB: db},
		trail:         audit.NewTrail(db),
		ledger:        ledger.New(db),
		losses:        &loss.Store{DB: db, Kafka: clients.Admin},
		keys:          apikey.Store{DB: db},
	}
}

// orderIDOf returns the id of the order in one of scoring's dead letters, and "" for another handler's.
func orderIDOf(l consumer.DeadLetter) string {
	if l.Handler != string(config.RoleScore) {
		return ""
	}
	return ingest.IDOf(l.Record)
}
