package sink

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Listen calls stored whenever any process may have stored orders, until ctx
// ends or the connection breaks.
func (s *Store) Listen(ctx context.Context, stored func()) error {
	return s.withConn(ctx, func(pg *pgx.Conn) error {
		_, err := pg.Exec(ctx, "LISTEN "+channel)
		for err == nil {
			stored()
			_, err = pg.WaitForNotification(ctx)
		}
		return errors.Join(err, driver.ErrBadConn) // a listening connection must not go back to the pool
	})
}
