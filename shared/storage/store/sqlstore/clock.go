package sqlstore

import (
	"context"
	"errors"
	"time"
)

const postgresTime = `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint`

// Time reads the server's clock, which was between earliest and latest at some
// moment of the call. SQLite has no clock of its own, and gives
// errors.ErrUnsupported.
func (s *Store) Time(ctx context.Context) (earliest, latest time.Time, err error) {
	if _, remote := s.engine.(*postgresEngine); !remote {
		return earliest, latest, errors.ErrUnsupported
	}
	var millis int64
	if err := s.engine.query(ctx, statement{text: postgresTime}, func(r row) error { return r.Scan(&millis) }); err != nil {
		return earliest, latest, err
	}
	return time.UnixMilli(millis - 1), time.UnixMilli(millis + 1), nil
}
