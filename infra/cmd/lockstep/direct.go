package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/lockstep/lockstep/infra/cli"
	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/platform/atomicfile"
	"github.com/lockstep/lockstep/shared/platform/awsconfig/profile"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/keyring/awssecret"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// directFlags name a deployment for the commands that work on its store and
// keyring themselves, and need no server or API key.
type directFlags struct {
	server.Location
	KeyringSecret string `placeholder:"ARN" help:"The AWS Secrets Manager secret that holds the keyring (default: keyring.json in the data folder)."`
}

func (f directFlags) keeper(ctx context.Context) (rotation.Keeper, error) {
	if f.KeyringSecret == "" {
		return f.KeyringFile(), nil
	}
	if f.SQLite() {
		// Otherwise a restore meant for a stack would fill a file here, and report success.
		return nil, usageError(errors.New("--keyring-secret needs --store dynamodb://TABLE"))
	}
	settings, err := profile.Load(ctx)
	if err != nil {
		return nil, err
	}
	return awssecret.Secret{Client: secretsmanager.NewFromConfig(settings), ID: f.KeyringSecret}, nil
}

// needs lists a command's preconditions, besides that the deployment exists.
type needs struct {
	// clock is for work that takes a lease or records the time.
	clock bool
	// frozenOK is for the steps of a move.
	frozenOK bool
	// leftBehindOK lets unfreeze find the SQLite file that a move has left.
	leftBehindOK bool
}

// withRotator runs work on a deployment that exists, whether or not it is serving.
func (f directFlags) withRotator(ctx context.Context, need needs, work func(rotation.Rotator) error) error {
	keeper, err := f.keeper(ctx)
	if err != nil {
		return err
	}
	ring, err := keyring.Load(ctx, keeper.Read)
	if errors.Is(err, fs.ErrNotExist) {
		return usageError(fmt.Errorf("there is no keyring at %s; name the deployment with --data or --keyring-secret", f.KeyringFile()))
	}
	if err != nil {
		return err
	}
	moved := f.CheckNotMoved()
	if f.LacksDatabase() || moved != nil && !need.leftBehindOK {
		return usageError(cmp.Or(moved, f.NoDatabaseError()))
	}
	backend, err := f.OpenStore(ctx)
	if err != nil {
		return err
	}
	defer backend.Close()
	db := &txn.DB{Store: backend, Keyring: ring}
	switch gate, err := db.Gate(ctx); {
	case err != nil:
		return err
	case moved != nil && !gate.Frozen:
		return usageError(moved)
	case gate.KeyID == "":
		return usageError(errors.New("the store is empty: no Lockstep server has used it; check --data and --store"))
	case gate.Restoring != "":
		return refused(txn.ErrRestoring)
	case gate.Frozen && f.Store == "" && !need.frozenOK:
		return usageError(f.FrozenError())
	}
	if need.clock {
		if err := f.requireClock(ctx, db, backend); err != nil {
			return err
		}
	}
	return work(rotation.Rotator{DB: db, Scanner: backend, Keeper: keeper, AwaitGate: f.awaitGate})
}

// withBackup is like withRotator, for the work of package backup.
func (f directFlags) withBackup(ctx context.Context, need needs, work func(backup.Deployment) error) error {
	return f.withRotator(ctx, need, func(r rotation.Rotator) error {
		return work(backup.Deployment{DB: r.DB, Scanner: r.Scanner, AwaitGate: r.AwaitGate})
	})
}

// requireClock fails if the clock is wrong now, and guards db against a later jump.
func (f directFlags) requireClock(ctx context.Context, db *txn.DB, backend server.Store) error {
	if _, err := f.GuardClock(ctx, db, backend); err != nil {
		return err
	}
	return db.CheckClock()
}

// awaitGate waits for the nodes to notice a change of the gate, unless there are
// none: a SQLite folder's only server holds its lock.
func (f directFlags) awaitGate(ctx context.Context) error {
	if f.SQLite() {
		if lock, err := f.Lock(); err == nil {
			return lock.Close()
		}
	}
	fmt.Fprintf(os.Stderr, "Waiting %s for every node to notice.\n", txn.GateDelay)
	return txn.AwaitGate(ctx)
}

// usageError and refused tell a script that running the same command again won't help.
func usageError(err error) error { return cli.WithStatus(cli.ExitUsage, err) }

func refused(err error) error { return cli.WithStatus(cli.ExitRefused, err) }

// writeNewFile atomically creates a file that only its owner can read. It never replaces one.
func writeNewFile(path string, write func(io.Writer) error) error {
	draft, err := atomicfile.Create(path, 0o600)
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists; choose another name, or remove it", path)
	}
	if err != nil {
		return usageError(err)
	}
	defer draft.Discard()
	if err := write(draft); err != nil {
		return err
	}
	return draft.Commit()
}

func writeNewText(path string, text []byte) error {
	return writeNewFile(path, func(file io.Writer) error {
		_, err := file.Write(text)
		return err
	})
}
