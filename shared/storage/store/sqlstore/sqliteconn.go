package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// sqliteConn is one connection, with the statements that it has run. It calls the driver
// directly, since database/sql's pool and conversions cost as much as a lookup does. Nor does
// it pass on a context, which would cost a goroutine. It is not safe for concurrent use.
type sqliteConn struct {
	conn       driver.Conn
	statements map[string]sqliteStatement
	args       []driver.NamedValue
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connectSQLite(uri string) (*sqliteConn, error) {
	conn, err := new(sqlite.Driver).Open(uri)
	if err != nil {
		return nil, sqliteError(err)
	}
	return &sqliteConn{conn: conn, statements: map[string]sqliteStatement{}}, nil
}

// prepare also leaves the statement's arguments in c.args.
func (c *sqliteConn) prepare(s statement) (sqliteStatement, error) {
	if c.statements[s.text] == nil {
		prepared, err := c.conn.Prepare(s.text)
		if err != nil {
			return nil, sqliteError(err)
		}
		c.statements[s.text] = prepared.(sqliteStatement)
	}
	c.args = c.args[:0]
	for i, arg := range s.args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return c.statements[s.text], nil
}

// exec returns the number of rows that a statement changed.
func (c *sqliteConn) exec(s statement) (int64, error) {
	prepared, err := c.prepare(s)
	if err != nil {
		return 0, err
	}
	result, err := prepared.ExecContext(context.Background(), c.args)
	if err != nil {
		return 0, sqliteError(err)
	}
	return result.RowsAffected()
}

func (c *sqliteConn) query(s statement, visit func(row) error) error {
	prepared, err := c.prepare(s)
	if err != nil {
		return err
	}
	rows, err := prepared.QueryContext(context.Background(), c.args)
	if err != nil {
		return sqliteError(err)
	}
	defer func() { _ = rows.Close() }()
	for values := make(sqliteRow, len(rows.Columns())); ; {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return sqliteError(err)
		}
		if err := visit(values); err != nil {
			return err
		}
	}
}

// number runs a query for one number, which is zero if there is no row.
func (c *sqliteConn) number(s statement) (n int64, err error) {
	err = c.query(s, func(r row) error { return r.Scan(&n) })
	return n, err
}

// dataVersion changes whenever another connection commits, in this process or any other.
func (c *sqliteConn) dataVersion() (int64, error) {
	return c.number(statement{text: "PRAGMA data_version"})
}

func (c *sqliteConn) close() (err error) {
	for _, prepared := range c.statements {
		err = errors.Join(err, prepared.Close())
	}
	return errors.Join(err, c.conn.Close())
}

type sqliteRow []driver.Value

func (r sqliteRow) Scan(into ...any) error {
	for i, value := range r {
		var fits bool
		switch to := into[i].(type) {
		case *string:
			*to, fits = value.(string)
		case *[]byte:
			*to, fits = value.([]byte)
		case *int64:
			*to, fits = value.(int64)
		case *sql.NullInt64:
			to.Int64, to.Valid = value.(int64)
			fits = to.Valid || value == nil
		}
		if !fits {
			return fmt.Errorf("column %d of a row holds a %T", i+1, value)
		}
	}
	return nil
}

// sqliteError marks a lock that another process held for too long.
func sqliteError(err error) error {
	const primaryCode = 0xff
	if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code()&primaryCode == sqlitecodes.SQLITE_BUSY {
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	}
	return err
}
