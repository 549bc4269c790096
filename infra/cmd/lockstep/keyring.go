package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/platform/atomicfile"
)

const resealReportGap = 5 * time.Second

type keyringCommand struct {
	List          keyringList          `cmd:"" help:"List the keys, and count the records under each."`
	Add           keyringAdd           `cmd:"" help:"Add a key. Nothing uses it until reseal."`
	Reseal        keyringReseal        `cmd:"" help:"Move the nodes and every record to the newest key. Run it again to resume."`
	Retire        keyringRetire        `cmd:"" help:"Remove a key that seals nothing."`
	Export        keyringExport        `cmd:"" help:"Copy the keyring to a file. A backup opens only with it."`
	ResetAdminKey keyringResetAdminKey `cmd:"" help:"Replace the API key named admin, without needing it."`
}

func (keyringCommand) Help() string {
	return `These commands work on the store and the keyring themselves, while the nodes go on serving. To rotate the key:

    lockstep keyring add
    lockstep keyring export keyring-new.json
    lockstep keyring reseal
    lockstep keyring retire k1

On AWS, add --store dynamodb://TABLE --keyring-secret ARN.`
}

type keyringList struct {
	directFlags
	JSON bool `help:"Print JSON."`
}

func (c keyringList) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{}, func(r rotation.Rotator) error {
		keys, err := r.Status(ctx)
		if err != nil {
			return err
		}
		if c.JSON {
			defer fmt.Println()
			return json.MarshalWrite(os.Stdout, struct {
				Keys []rotation.Key `json:"keys"`
			}{keys})
		}
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(out, "KEY\tROLE\tRECORDS")
		for _, key := range keys {
			fmt.Fprintf(out, "%s\t%s\t%d\n", key.ID, key.Role, key.Records)
		}
		return out.Flush()
	})
}

type keyringAdd struct{ directFlags }

func (c keyringAdd) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{clock: true}, func(r rotation.Rotator) error {
		id, err := r.Add(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("Added key %s.\n", id)
		if !c.SQLite() && c.KeyringSecret == "" {
			fmt.Printf("Copy %s to every node that has a copy of its own.\n", c.KeyringFile())
		}
		fmt.Println("Your earlier copies of the keyring lack it, and will not open later backups.")
		fmt.Println("Next: lockstep keyring export FILE, and then lockstep keyring reseal")
		return nil
	})
}

type keyringReseal struct{ directFlags }

func (c keyringReseal) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{clock: true}, func(r rotation.Rotator) error {
		reported := time.Now()
		done, err := r.Reseal(ctx, func(p rotation.Progress) {
			if time.Since(reported) >= resealReportGap {
				reported = time.Now()
				fmt.Fprintf(os.Stderr, "Read %d records, and sealed %d again.\n", p.Visited, p.Resealed)
			}
		})
		if errors.Is(err, context.Canceled) {
			return errors.New("interrupted; nothing is lost, and the same command resumes")
		}
		if err != nil {
			return err
		}
		fmt.Printf("Key %s now seals every record; %d were sealed again.\n", done.KeyID, done.Resealed)
		fmt.Println("Next: take a backup, then retire the old key, which `lockstep keyring list` names.")
		return nil
	})
}

type keyringRetire struct {
	directFlags
	Key string `arg:"" help:"The key's ID."`
}

func (c keyringRetire) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{clock: true}, func(r rotation.Rotator) error {
		if err := r.Retire(ctx, c.Key); err != nil {
			return err
		}
		fmt.Printf("Retired key %s. Backups made under it now open only with an earlier copy of the keyring.\n", c.Key)
		return nil
	})
}

type keyringExport struct {
	directFlags
	File string `arg:"" help:"A file that does not exist yet."`
}

func (c keyringExport) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{frozenOK: true}, func(r rotation.Rotator) error {
		text, err := r.Keeper.Read(ctx)
		if err != nil {
			return err
		}
		if err := writeNewText(c.File, text); err != nil {
			return err
		}
		fmt.Printf("Wrote the keyring to %s. Keep it apart from the backups that it opens.\n", c.File)
		return nil
	})
}

type keyringResetAdminKey struct{ directFlags }

func (keyringResetAdminKey) Help() string {
	return "The new key goes to admin.key in the data folder, or to standard output with --keyring-secret. The old one stops working within 30 s."
}

func (c keyringResetAdminKey) Run(ctx context.Context) error {
	return c.withRotator(ctx, needs{clock: true}, func(r rotation.Rotator) error {
		secret, err := apikey.Registry{DB: r.DB}.ReplaceAdmin(ctx)
		if err != nil {
			return err
		}
		if c.KeyringSecret != "" {
			fmt.Println(secret)
			return nil
		}
		if err := atomicfile.Write(c.AdminKeyFile(), []byte(secret+"\n"), 0o600); err != nil {
			fmt.Println(secret)
			return fmt.Errorf("the new key is on standard output, because it could not be saved: %w", err)
		}
		fmt.Printf("The new admin key is in %s. The old one stops working within 30 s.\n", c.AdminKeyFile())
		return nil
	})
}
