package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/lockstep/lockstep/shared/platform/atomicfile"
	"github.com/lockstep/lockstep/shared/platform/textfile"
)

// storeKind is kept in the data folder, so that a forgotten --store is not taken for
// SQLite. The URL is never kept.

type storeKind string

const (
	kindSQLite   storeKind = "SQLite"
	kindPostgres storeKind = "PostgreSQL"
	kindDynamo   storeKind = "DynamoDB"
)

// kind is empty for a --store that is not valid.
func (l Location) kind() storeKind {
	switch scheme, rest, _ := strings.Cut(l.Store, "://"); {
	case l.Store == "", l.Store == "sqlite":
		return kindSQLite
	case scheme == "postgres", scheme == "postgresql":
		return kindPostgres
	case scheme == "dynamodb" && rest != "":
		return kindDynamo
	}
	return ""
}

// Describe names the store for a message, without its URL.
func (l Location) Describe() string {
	if l.SQLite() {
		return "SQLite in " + l.Data
	}
	return string(l.kind())
}

func (l Location) kindFile() string { return filepath.Join(l.Data, "store.kind") }

// lastKind is empty if the folder doesn't say.
func (l Location) lastKind() storeKind {
	text, _ := textfile.Read(l.kindFile())
	switch kind := storeKind(strings.TrimSpace(string(text))); kind {
	case kindSQLite, kindPostgres, kindDynamo:
		return kind
	}
	return ""
}

// RememberStore notes that the data folder now belongs to this kind of store.
func (l Location) RememberStore() error {
	last := l.lastKind()
	if last == l.kind() {
		return nil
	}
	// A read-only folder or a full disk must not stop a start. The error matters only if the
	// old file would make the next command refuse to run.
	if err := atomicfile.Write(l.kindFile(), []byte(l.kind()+"\n"), 0o600); err != nil && l.SQLite() && last != "" {
		return l.unwritable(err)
	}
	return nil
}

// CheckNotMoved refuses to fall back on SQLite in a folder that was last used with another store.
func (l Location) CheckNotMoved() error {
	if last := l.lastKind(); l.Store == "" && last != "" && last != kindSQLite {
		return fmt.Errorf("the data folder %s belongs to a deployment on %s; name that with --store or LOCKSTEP_STORE, or give --store sqlite if you mean SQLite", l.Data, last)
	}
	return nil
}

// LacksDatabase reports whether opening the store would create a SQLite file.
func (l Location) LacksDatabase() bool {
	_, err := os.Stat(l.databaseFile())
	return l.SQLite() && errors.Is(err, fs.ErrNotExist)
}

// NoDatabaseError explains a keyring that has no SQLite data beside it.
func (l Location) NoDatabaseError() error {
	return fmt.Errorf("the data folder %s has a keyring but no SQLite data; name its store with --store or LOCKSTEP_STORE, "+
		"restore a backup, or start an empty deployment with `lockstep serve --store sqlite`", l.Data)
}

// FrozenError explains a SQLite database that a final backup has frozen.
func (l Location) FrozenError() error {
	return fmt.Errorf("%s was frozen by `lockstep backup --final`; name the store that it moved to with --store or LOCKSTEP_STORE, "+
		"or call off the move with `lockstep unfreeze`", l.databaseFile())
}

// checkBeforeServing refuses, from the folder's files alone, a start that has lost its store.
func (l Location) checkBeforeServing() error {
	if err := l.CheckNotMoved(); err != nil {
		return err
	}
	if l.keyringWithoutStore() && l.LacksDatabase() {
		return l.NoDatabaseError()
	}
	return nil
}

// keyringWithoutStore reports whether the folder has a keyring, and --store was left out.
func (l Location) keyringWithoutStore() bool {
	_, err := os.Stat(string(l.KeyringFile()))
	return l.Store == "" && err == nil
}
