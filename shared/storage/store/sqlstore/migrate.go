package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// ErrNewerSchema means that a later version of Lockstep has used the database.
var ErrNewerSchema = errors.New("the database belongs to a newer version of Lockstep")

// migrations are the schema's history: version n is what the first n make.
// Add to the end, and never edit one that has been released.
var migrations = []string{
	`CREATE TABLE lockstep_records (
		pk         {key} NOT NULL,
		sk         {key} NOT NULL,
		revision   BIGINT NOT NULL,
		data       {bytes} NOT NULL,
		purge_at   BIGINT,
		due_at     BIGINT,
		failed_at  BIGINT,
		created_at BIGINT,
		PRIMARY KEY (pk, sk)
	);
	CREATE INDEX lockstep_purge   ON lockstep_records (purge_at)           WHERE purge_at   IS NOT NULL;
	CREATE INDEX lockstep_due     ON lockstep_records (due_at, pk, sk)     WHERE due_at     IS NOT NULL;
	CREATE INDEX lockstep_failed  ON lockstep_records (failed_at, pk, sk)  WHERE failed_at  IS NOT NULL;
	CREATE INDEX lockstep_created ON lockstep_records (created_at, pk, sk) WHERE created_at IS NOT NULL;`,
}

// dialect is what a migration needs to know about a database.
type dialect struct {
	// keyType is text that sorts by its bytes.
	keyType, bytesType string
	// isolation must let a node see what the one before it has committed.
	isolation sql.IsolationLevel
	// setup, if it has a text, applies the connection's settings to the transaction.
	setup statement
	// lock keeps other nodes out until the transaction ends, where beginning
	// it does not.
	lock string
	// hasVersions tells whether the table of versions exists. Asking first lets
	// a role that may not create tables use a database that is up to date.
	hasVersions string
}

// migrate brings the schema up to date in one transaction.
func migrate(ctx context.Context, db *sql.DB, d dialect) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: d.isolation})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if d.setup.text != "" {
		if _, err := tx.ExecContext(ctx, d.setup.text, d.setup.args...); err != nil {
			return err
		}
	}
	version, err := lockVersion(ctx, tx, d)
	if err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if version > len(migrations) {
		return fmt.Errorf("%w: its schema is at version %d, and this program knows up to %d", ErrNewerSchema, version, len(migrations))
	}
	types := strings.NewReplacer("{key}", d.keyType, "{bytes}", d.bytesType)
	for ; version < len(migrations); version++ {
		if _, err := tx.ExecContext(ctx, types.Replace(migrations[version])); err != nil {
			return fmt.Errorf("migrate to version %d: %w", version+1, err)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO lockstep_schema (version) VALUES ($1)`, version+1); err != nil {
			return fmt.Errorf("record version %d: %w", version+1, err)
		}
	}
	return tx.Commit()
}

func lockVersion(ctx context.Context, tx *sql.Tx, d dialect) (version int, err error) {
	if d.lock != "" {
		if _, err := tx.ExecContext(ctx, d.lock); err != nil {
			return 0, err
		}
	}
	var exists bool
	if err := tx.QueryRowContext(ctx, d.hasVersions).Scan(&exists); err != nil {
		return 0, err
	}
	if !exists {
		_, err := tx.ExecContext(ctx, `CREATE TABLE lockstep_schema (version INTEGER PRIMARY KEY)`)
		return 0, err
	}
	err = tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM lockstep_schema`).Scan(&version)
	return version, err
}
