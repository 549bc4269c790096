package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lockstep/lockstep/infra/upkeep/backup"
)

type backupCommand struct {
	directFlags
	File  string `arg:"" help:"A file that does not exist yet."`
	Final bool   `help:"First stop all writes to the store, so that the deployment can move with restore --move."`
}

func (backupCommand) Help() string {
	return `The file is sealed, and does not contain the keyring: keep a copy of that too.

    lockstep backup monday.backup
    lockstep backup --final move.backup`
}

func (c backupCommand) Run(ctx context.Context) error {
	return c.withBackup(ctx, needs{clock: true, frozenOK: c.Final}, func(d backup.Deployment) error {
		take := d.Backup
		if c.Final {
			take = d.FinalBackup
		}
		var manifest backup.Manifest
		err := writeNewFile(c.File, func(file io.Writer) (err error) {
			manifest, err = take(ctx, file)
			return err
		})
		if errors.Is(err, backup.ErrMoved) {
			return usageError(err)
		}
		if err == nil {
			fmt.Printf("Wrote %d records to %s, sealed under key %s.\n", manifest.Records, c.File, manifest.KeyID)
		}
		if gate, _ := d.DB.Gate(context.WithoutCancel(ctx)); gate.Frozen {
			fmt.Println("The store is frozen: it takes no writes until `lockstep unfreeze`.")
		}
		return err
	})
}

type unfreezeCommand struct{ directFlags }

func (unfreezeCommand) Help() string {
	return "Use it only to call off a move. Afterwards the final backup is out of date, and must not be restored with --move."
}

func (c unfreezeCommand) Run(ctx context.Context) error {
	return c.withBackup(ctx, needs{frozenOK: true, leftBehindOK: true}, func(d backup.Deployment) error {
		if c.SQLite() {
			if err := c.RememberStore(); err != nil {
				return err
			}
		}
		if err := d.Unfreeze(ctx); err != nil {
			return err
		}
		fmt.Printf("The store takes writes again: %s.\n", c.Describe())
		return nil
	})
}
