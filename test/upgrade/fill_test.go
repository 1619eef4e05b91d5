//go:build real

package upgrade

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

// countingRules make each window's content plain to see.
const countingRules = `
rates: {EUR: 2}
features:
  customer_orders: {by: customer, window: 30d, agg: count}
  card_orders: {by: card, window: 30d, agg: count}
  email_orders: {by: email, window: 30d, agg: count}
  ip_orders: {by: ip, window: 30d, agg: count}
  device_orders: {by: device, window: 30d, agg: count}
  cards: {by: customer, window: 30d, agg: distinct, of: card}
  spent: {by: customer, window: 30d, agg: sum, of: amount}
  frauds: {by: customer, window: 30d, agg: frauds}
  refusals: {by: customer, window: 30d, agg: count, where: outcome == "refused"}
  declines: {by: customer, window: 30d, agg: count, where: status == "declined"}
rules:
  - {name: large, when: amount >= 1000, points: 60, reason: A large order}
  - {name: huge, when: amount >= 5000, action: decline}
  - {name: watched, when: amount >= 20, points: 10, shadow: true}
thresholds: {review: 50, decline: 100}
`

// shop is an installation, and what its owner knows of the data in it.
type shop struct {
	*installation
	partners *partners
	entities []entity
	orders   []string // as they were sent, each with an id
	readings []reading
	listed   []listEntry

	keyedOrderID                  string
	openLetter                    int
	ingestKey, revokedKey, cookie string
	receivers                     map[string]int // webhook endpoints' ids
	undelivered                   []delivery
	stoppedAt                     time.Time
}

type delivery struct {
	EventID string `json:"event_id"`
}

const (
	keyedOrder  = `{"customer":"keyed","price":"1.50"}`
	erasedOrder = `{"id":"erased","customer":"erased@example.org","card":"tok_erased","price":30}`
	deposit     = `{"amount":100}`
)

// Orders that the release accepts just before it is stopped. The first is in flight, and the others wait behind it.
var unreadOrders = []string{
	`{"id":"in-flight","customer":"unread","price":1}`,
	`{"id":"unread-token","customer":"unread","price":2,"card":"4000000000000003",
		"email":"Rene\u0301e@example.com","ip":"64:ff9b::c633:6401"}`,
}

func (s *shop) httpProvider() []string {
	retries := strings.Repeat("2s,", 200) + "2s"
	return []string{"--payment-provider=http", "--payment-url=" + s.partners.URL + "/charges", "--webhook-retries=" + retries}
}

func newShop(in *installation) *shop {
	usable := slices.DeleteFunc(slices.Clone(entities), func(e entity) bool { return e.needsCardKey && !in.hasCardKey })
	return &shop{installation: in, partners: newPartners(in.T), entities: usable, receivers: map[string]int{}}
}

// fill has the release store every kind of data, and stops it with work unfinished.
func fill(in *installation, released rig.Program) *shop {
	s := newShop(in)

	// A payment is held if its provider is replaced while its outcome is unknown.
	s.start(released, s.httpProvider()...)
	s.place(`{"id":"unanswered-held","customer":"held","price":5}`)
	s.awaitPayment("unanswered-held", "pending")
	s.start(released, "--payment-provider=wallet")
	s.awaitPayment("unanswered-held", "held")
	s.fillWallets()

	s.start(released, s.httpProvider()...)
	s.fillRules()
	s.addWebhook("up")
	s.fillOrders()
	s.fillLists()
	s.fillDeadLetters()
	s.fillKeys()
	s.eraseCustomer()
	s.addWebhook("down")
	s.place(`{"id":"unanswered-pending","customer":"pending","price":5}`)
	s.awaitPayment("unanswered-pending", "pending")
	s.fillFeedback()

	s.settle()
	s.undelivered = s.pendingDeliveries("down")
	require.NotEmpty(s, s.undelivered)
	s.takeReadings()
	s.stopWithUnreadOrders()
	return s
}

func (s *shop) place(order string) {
	s.Helper()
	s.orders = append(s.orders, order)
	s.score(order)
}

func (s *shop) fillWallets() {
	s.post("/wallets", `{"id":"Alice","currency":"USD"}`)
	s.post("/wallets", `{"id":"Bob","currency":"USD"}`)
	s.post("/wallets/Alice/deposits", deposit, "Idempotency-Key: deposit-1")
	s.post("/wallets/transfer", `{"from":"Alice","to":"Bob","amount":"12.50"}`, "Idempotency-Key: transfer-1")
	s.place(`{"id":"wallet-paid","customer":"Alice","price":"7.25"}`)
	s.place(`{"id":"wallet-refused","customer":"Bob","price":99}`)
	s.awaitPayment("wallet-paid", "completed")
	s.awaitPayment("wallet-refused", "refused")
}

// fillRules leaves version 2 live, after the built-in rules and before version 3.
func (s *shop) fillRules() {
	s.applyRules(countingRules)
	s.applyRules("rules: [{name: all, when: amount > 0, action: decline}]")
	s.place(`{"id":"under-version-3","customer":"unlucky","price":5}`)
	s.rollBack()
}

func (s *shop) addWebhook(receiver string) {
	endpoint := decode[struct {
		ID     int
		Secret string
	}](s.installation, s.post("/webhooks", `{"url":"`+s.partners.URL+"/hooks/"+receiver+`"}`))
	s.partners.addReceiver(receiver, endpoint.Secret)
	s.receivers[receiver] = endpoint.ID
}

func (s *shop) deliveries(receiver string) string {
	return fmt.Sprintf("/webhooks/%d/deliveries?limit=1000", s.receivers[receiver])
}

func (s *shop) pendingDeliveries(receiver string) []delivery {
	return items[delivery](s.installation, s.deliveries(receiver)+"&state=pending")
}

func (s *shop) fillOrders() {
	for i, e := range s.entities {
		s.place(orderWith(fmt.Sprint("entity-", i), e.field, e.value))
	}
	s.place(`{"id":"stranger","customer":"stranger","price":1,"ip":"64:ff9b::203.0.113.10"}`)
	s.keyedOrderID = decode[scored](s.installation, s.post("/orders", keyedOrder, waitForVerdict, "Idempotency-Key: order-1")).ID

	lastWeek := time.Now().AddDate(0, 0, -7).Format(time.RFC3339)
	s.place(`{"id":"history","customer":"regular","price":100,"card":"tok_a","history":true,"created_at":"` + lastWeek + `"}`)
	s.place(`{"id":"ancient","customer":"regular","price":100,"history":true,"created_at":"2019-03-01T12:00:00.123456+01:00"}`)
	s.place(`{"id":"whole","customer":"regular","product":"Tea \"☕\"\n","quantity":3,"price":"1.50","currency":"eur","merchant":"m-1",
		"card":"4242424242424241","email":"regular@example.com","device":"d-1","country":"de","ip":"198.51.100.200",
		"attributes":{"coupon":"SPRING","age":41.50,"vip":true,"loyalty":"4012888888881881"}}`)
	s.place(`{"id":"no-rate","customer":"traveller","price":500,"currency":"JPY"}`)
	s.place(`{"id":"declined","customer":"regular","price":5000}`)
	for _, id := range []string{"approved", "rejected", "in-review"} {
		s.place(`{"id":"` + id + `","customer":"regular","price":1000}`)
	}
	s.post("/orders/approved/review", `{"decision":"approve","by":"ana","note":"Confirmed by phone"}`)
	s.post("/orders/rejected/review", `{"decision":"decline"}`)
}

type listEntry struct {
	List      string    `json:"list,omitempty"`
	Field     string    `json:"field"`
	Value     string    `json:"value"`
	Note      string    `json:"note,omitempty"`
	AddedAt   time.Time `json:"added_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (s *shop) listEntries() []listEntry {
	return items[listEntry](s.installation, "/lists?limit=1000")
}

func (s *shop) fillLists() {
	entries := []listEntry{
		{List: "allow", Field: "customer", Value: "vip", Note: "Known to us"},
		{List: "allow", Field: "email", Value: "vip@example.com"},
		{List: "block", Field: "ip", Value: "192.0.2.0/24", ExpiresAt: time.Now().AddDate(0, 1, 0)},
		{List: "block", Field: "device", Value: "forgiven"},
	}
	for i, e := range s.entities {
		// The first release kept a lone NAT64 address as its /64, which is everyone's.
		value := e.value
		if strings.HasPrefix(value, "64:ff9b:") {
			value += "/128"
		}
		entries = append(entries, listEntry{List: "block", Field: e.field, Value: value, Note: fmt.Sprint("Entity ", i)})
	}
	s.post("/lists", `{"entries":`+toJSON(entries)+`}`)
	s.post("/lists/remove", `{"entries":[{"field":"device","value":"forgiven"}]}`)
	// The first release took entries that can never match.
	s.call(http.MethodPost, "/lists", `{"entries":[{"list":"block","field":"email","value":"*@spam.example"}]}`)
}

func (s *shop) fillDeadLetters() {
	count := 0
	deadLetter := func(key, payload string) int {
		s.produce(key, payload)
		count++
		var letters []struct{ ID int }
		s.await("the dead letter is stored", func() bool {
			letters = items[struct{ ID int }](s.installation, "/dead-letters?state=all")
			return len(letters) == count
		})
		return letters[0].ID
	}
	s.openLetter = deadLetter("open", `{"id":"letter-open","customer":"open","price":"free"}`)
	s.post(fmt.Sprintf("/dead-letters/%d/discard", deadLetter("", "\x00\xff not an order")), "")
	s.replay(deadLetter("edited", `{"id":"letter-edited","price":1}`), `{"id":"letter-edited","customer":"edited","price":1}`)
	deadLetter("erased@example.org", `{"customer":"erased@example.org","price":-1}`)
}

// replay sends an edit of a dead letter, and waits for its order.
func (s *shop) replay(letter int, order string) {
	s.post(fmt.Sprintf("/dead-letters/%d/replay", letter), `{"payload_base64":"`+base64.StdEncoding.EncodeToString([]byte(order))+`"}`)
	s.must(http.MethodGet, "/orders/"+s.idOf(order), "", waitForVerdict)
}

func (s *shop) idOf(order string) string {
	return decode[struct{ ID string }](s.installation, reply{body: []byte(order)}).ID
}

func (s *shop) fillKeys() {
	create := func(name, role string) string {
		return decode[struct{ Key string }](s.installation, s.post("/keys", `{"name":"`+name+`","role":"`+role+`"}`)).Key
	}
	s.ingestKey, s.revokedKey = create("checkout", "ingest"), create("former", "admin")
	s.must(http.MethodDelete, "/keys/former", "")
	if s.command == "serve" {
		s.cookie, _, _ = strings.Cut(s.must(http.MethodPost, "/session", "").header.Get("Set-Cookie"), ";")
	}
}

func (s *shop) eraseCustomer() {
	s.place(erasedOrder)
	s.settle()
	s.post("/privacy/erase", `{"customer":"erased@example.org","confirm":true}`)
}

// fillFeedback comes last, since the first release applied nothing to its windows after an unmatched label.
func (s *shop) fillFeedback() {
	s.post("/orders/approved/outcome", `{"result":"authorized","reference":"ch_approved"}`)
	s.post("/orders/whole/label", `{"fraud":true}`)
	s.post("/orders/whole/label", `{"fraud":false}`)
	s.post("/labels", `{"labels":[{"reference":"ch_approved","fraud":true},{"id":"not-yet-sent","fraud":true}]}`)
	s.post("/labels", `{"labels":[{"reference":"ch_unknown","fraud":true}]}`)
	s.post("/orders/history/label", `{"fraud":true}`)
	s.post("/orders/whole/outcome", `{"result":"refused","reference":"ch_whole","code":"do_not_honor"}`)
}

// settle waits until all the work that can finish has finished.
func (s *shop) settle() {
	s.Helper()
	type group struct {
		Name string
		Lag  int
	}
	// Work moves from topic to topic, so one quiet look is not enough.
	quiet := 0
	s.await("all groups have caught up", func() bool {
		quiet++
		behind := slices.ContainsFunc(items[group](s.installation, "/groups"), func(g group) bool {
			return strings.HasPrefix(g.Name, s.prefix) && g.Lag > 0
		})
		if behind || s.outboxRows() > 0 || s.receivers["up"] != 0 && len(s.pendingDeliveries("up")) > 0 {
			quiet = 0
		}
		return quiet == 2
	})
}

func (s *shop) openDatabase() *sql.DB {
	db, err := sql.Open("pgx", s.database)
	require.NoError(s, err)
	return db
}

func (s *shop) outboxRows() (n int) {
	db := s.openDatabase()
	defer db.Close()
	require.NoError(s, db.QueryRowContext(s.Context(), `SELECT count(*) FROM outbox`).Scan(&n))
	return n
}

// stopWithUnreadOrders blocks inserts, so that the last orders are in Kafka and in no row.
func (s *shop) stopWithUnreadOrders() {
	db := s.openDatabase()
	defer db.Close()
	tx, err := db.BeginTx(s.Context(), nil)
	require.NoError(s, err)
	defer tx.Rollback()
	_, err = tx.ExecContext(s.Context(), `LOCK TABLE orders IN SHARE MODE`)
	require.NoError(s, err)

	for _, order := range unreadOrders {
		s.post("/orders", order)
	}
	s.orders = append(s.orders, unreadOrders...)
	s.produce("unread", `{"id":"unread-direct","customer":"unread","price":3,"unknown":true}`)
	s.stop()
	s.stoppedAt = time.Now()
}
