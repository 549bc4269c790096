package sqlstore

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// preparedKey finds, in a connection's custom data, the texts that its session has
// prepared. A statement is named after its place among them.
const preparedKey = "prepared"

// allowPrepared marks a connection that has a session to itself. Planning each
// statement afresh, as a pooler requires, more than doubles the server's work.
func allowPrepared(conn *pgconn.PgConn) {
	if conn.CustomData()[preparedKey] == nil {
		conn.CustomData()[preparedKey] = new([]string)
	}
}

// postgresBatch is the statements of one round trip. It prepares them inside the
// transaction, where the URL's search_path applies and the watchdog can see a wait.
type postgresBatch struct {
	pgconn.Batch
	// prepared is nil unless the connection allows it.
	prepared *[]string
	// expected is prepared, followed by what this batch prepares.
	expected []string
}

func newPostgresBatch(conn *pgconn.PgConn) *postgresBatch {
	b := &postgresBatch{}
	if b.prepared, _ = conn.CustomData()[preparedKey].(*[]string); b.prepared != nil {
		b.expected = slices.Clip(*b.prepared)
	}
	return b
}

func (b *postgresBatch) add(s statement) {
	values, formats := encodeArgs(s.args)
	resultFormats := []int16{pgx.BinaryFormatCode}
	if b.prepared == nil || len(s.args) == 0 { // BEGIN and COMMIT cannot be prepared.
		b.ExecParams(s.text, values, nil, formats, resultFormats)
		return
	}
	i := slices.Index(b.expected, s.text)
	if i < 0 {
		i, b.expected = len(b.expected), append(b.expected, s.text)
		b.ExecParams(fmt.Sprintf("PREPARE lockstep_%d AS %s", i, s.text), nil, nil, nil, nil)
	}
	b.ExecPrepared(fmt.Sprint("lockstep_", i), values, formats, resultFormats)
}

// notePrepared reports whether a result is that of a PREPARE, and remembers it if so.
// An error skips the rest of a batch, but a rollback keeps what was prepared before it.
func (b *postgresBatch) notePrepared(tag pgconn.CommandTag) bool {
	if tag.String() != "PREPARE" {
		return false
	}
	*b.prepared = b.expected[:len(*b.prepared)+1]
	return true
}

// encodeArgs chooses the formats itself. Without a round trip to describe the
// statement, the driver would send records in hexadecimal.
func encodeArgs(args []any) (values [][]byte, formats []int16) {
	values, formats = make([][]byte, len(args)), make([]int16, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case []byte:
			values[i], formats[i] = arg, pgx.BinaryFormatCode
		default:
			values[i] = fmt.Append([]byte{}, arg) // A nil slice would be NULL.
		}
	}
	return values, formats
}
