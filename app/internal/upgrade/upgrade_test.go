package upgrade_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/upgrade"
	"sluice/handlers/order"
	"sluice/handlers/sink"
	"sluice/test/servers"
)

func TestMain(m *testing.M) { servers.Main(m) }

var (
	cards = order.CardKey("0123456789abcdef")
	quiet = slog.New(slog.DiscardHandler)
)

type database struct {
	*testing.T
	*sqlx.DB
}

func newDatabase(t *testing.T) database {
	t.Parallel()
	return database{t, servers.MigratedDB(t)}
}

func (db database) texts(sql string) (texts []string) {
	require.NoError(db, db.Select(&texts, sql))
	return texts
}

// addOrders stores rows with outdated entity keys. The query gives id, customer, card, email, ip, attributes and reasons.
func (db database) addOrders(query string) {
	db.MustExec(`
		INSERT INTO orders (id, customer, card, email, ip, attributes, reasons, entities, content_hash, created_at, scored_at,
			quantity, score, rules_version, epoch, history, status, verdict, price, currency, base_currency, features)
		SELECT id, customer, card, email, ip, attributes::json, reasons::json, '{1}', 'sixteen old byte', now(), now(),
			1, 0, 1, 1, false, 'confirmed', 'confirmed', 1, 'USD', 'USD', '{"b":2,"a":1.5}'
		FROM (` + query + `) AS given (id, customer, card, email, ip, attributes, reasons)`)
}

func (db database) found(like order.Order) []*order.Scored {
	orders, err := sink.New(db.DB).List(db.Context(), sink.Filter{Like: like}, 10_000)
	require.NoError(db, err)
	return orders
}

func TestAnInterruptedRewriteGoesOnAndWritesEachRowOnce(t *testing.T) {
	db := newDatabase(t)
	db.addOrders(`SELECT lpad(n::text, 4, '0'), 'c', NULL, 'ann@example.com.', '64:ff9b::192.0.2.1', NULL, '[]'
		FROM generate_series(1, 4500) n`)
	db.MustExec(`UPDATE scoring_state SET keyspace = 'old windows'`)
	db.MustExec(`ALTER TABLE orders ADD CONSTRAINT stop CHECK (id <> '4100') NOT VALID`)
	require.Error(t, upgrade.Run(t.Context(), db.DB, nil, quiet))
	assert.Len(t, db.found(order.Order{IP: "192.0.2.1"}), 4000)

	db.MustExec(`ALTER TABLE orders DROP CONSTRAINT stop`)
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() { assert.NoError(t, upgrade.Run(t.Context(), db.DB, nil, quiet)) })
	}
	starts.Wait()
	assert.Len(t, db.found(order.Order{Email: "ann@example.com", IP: "192.0.2.1"}), 4500)
	assert.Equal(t, []string{"none"}, db.texts(`SELECT keyspace FROM scoring_state`))

	const versions = `SELECT DISTINCT xmin::text FROM orders ORDER BY 1`
	written := db.texts(versions)
	require.NoError(t, upgrade.Run(t.Context(), db.DB, cards, quiet))
	assert.Equal(t, written, db.texts(versions), "the pass with the card key reads every row, and finds nothing to write")
}

func TestCardNumbersThatWereStoredInClearAreReplaced(t *testing.T) {
	db := newDatabase(t)
	const number = "4111111111111111"
	fingerprint := cards.Fingerprint(number)
	fill := strings.NewReplacer("$N", number, "$FP", fingerprint).Replace
	db.addOrders(fill(`VALUES
		('dots', 'c', '4111.1111.1111.1111', NULL, NULL, NULL,
			'[{"rule":"r","points":1,"reason":"","values":{"card":"4111.1111.1111.1111"}}]'),
		('customer', '$N', '$FP', NULL, NULL, NULL, '[]'),
		('attribute', 'c', NULL, NULL, NULL, '{"a":1.5,"card_number":$N}', '[]'),
		('token', 'c', '4000000000000003', NULL, NULL, NULL, '[]'),
		('number', '4242424242424242', NULL, NULL, NULL, NULL, '[]')`))
	db.MustExec(fill(`
		INSERT INTO list_entries (version, list, field, value, note)
		VALUES (1, 'block', 'card', '$N|12|29', 'It is $N'), (1, NULL, 'card', '$N.0', '');
		INSERT INTO dead_letters (handler, topic, partition, "offset", written_at, key, headers, payload, error, cause, attempts, failed_at)
		VALUES ('score', 'orders', 0, 0, now(), '$N', '[]', '{"card":{"cvc":1,"number":"$N"}}', 'bad card $N', '', 1, now())`))
	require.NoError(t, upgrade.Run(t.Context(), db.DB, cards, quiet))

	assert.NotRegexp(t, `4111.?1111|4000000000000003`, db.texts(`
		SELECT orders::text FROM orders UNION ALL SELECT list_entries::text FROM list_entries
		UNION ALL SELECT encode(key || payload, 'escape') || error FROM dead_letters`))
	assert.Len(t, db.found(order.Order{Card: fingerprint}), 2)
	assert.Len(t, db.found(order.Order{Customer: "4242424242424242"}), 1)
	assert.Equal(t, []string{fill(`{"a":1.5,"card_number":"$FP"} {"b":2,"a":1.5}`)},
		db.texts(`SELECT concat_ws(' ', attributes, features, shadow, review) FROM orders WHERE id = 'attribute'`))
	assert.Equal(t, []string{"number", "token"}, db.texts(`SELECT id FROM orders WHERE content_hash = 'sixteen old byte' ORDER BY id`))
	assert.Equal(t, []string{"block " + fingerprint}, db.texts(`SELECT concat_ws(' ', list, value) FROM list_entries`))
}

func TestListEntriesThatMeetKeepTheStrongest(t *testing.T) {
	db := newDatabase(t)
	db.MustExec(`INSERT INTO list_entries (version, note, field, list, value, expires_at) VALUES
		(1, '', 'email', 'allow', 'a@x.y', NULL), (1, '', 'email', 'block', 'a@x.y.', NULL),
		(1, '', 'email', 'allow', 'b@x.y', NULL), (1, '', 'email', 'block', 'b@x.y.', '2020-01-01'),
		(1, '', 'email', 'block', 'c@x.y', NULL), (1, '', 'email', NULL, 'c@x.y.', NULL), (1, '', 'email', 'block', '"c"@x.y', '2999-01-01'),
		(1, '', 'email', 'allow', 'd@x.y.', NULL), (1, '', 'email', 'block', 'name <e@x.y>', NULL),
		(1, '', 'ip', 'block', '64:ff9b::c000:200/120', NULL)`)
	require.NoError(t, upgrade.Run(t.Context(), db.DB, nil, quiet))
	assert.Equal(t, []string{"block a@x.y", "allow b@x.y", "block c@x.y", "allow d@x.y.", "block name <e@x.y>", "block 192.0.2.0/24"},
		db.texts(`SELECT concat_ws(' ', list, value, expires_at) FROM list_entries ORDER BY field, value`))
}
