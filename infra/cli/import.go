package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/infra/cli/bulkimport"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/field"
)

const maxParallel = 64

type importCommands struct {
	Remote
	Passwords      importPasswords      `cmd:"" help:"Create users from the hashes in a CSV, htpasswd, LDIF, Keycloak or Auth0 file."`
	Authenticators importAuthenticators `cmd:"" help:"Add authenticators from a CSV, PSKC, Keycloak or Auth0 file, or from one otpauth:// URI a line."`
}

func (importCommands) Help() string {
	return `Bad rows are reported by line, and the rest are imported. What exists is left alone, so an import can be run again. A row for an account that is disabled or erased here is a bad row.

    lockstep import passwords users.csv --dry-run
    slapcat | lockstep import passwords -
    lockstep import authenticators totp.csv`
}

// ImportFlags are shared by the two import commands.
type ImportFlags struct {
	File    string `arg:"" predictor:"file" help:"The file, or - for standard input."`
	DryRun  bool   `help:"Check the file, and call no server."`
	IDField string `name:"id-field" placeholder:"NAME" help:"The column, attribute or field that names the user."`
	Realm   string `placeholder:"NAME" help:"The Keycloak realm or Auth0 connection to import, in a file of several."`
	Try     string `placeholder:"USER" help:"First ask for this user's password or code, and import nothing unless it fits the file."`
	Secrets
	Parallel int `default:"16" placeholder:"N" help:"Requests to send in parallel, up to 64 (default: ${default})."`
}

// Validate is called by kong.
func (c ImportFlags) Validate() error {
	if c.Parallel < 1 || c.Parallel > maxParallel {
		return fmt.Errorf("--parallel must be from 1 to %d", maxParallel)
	}
	if c.Try != "" && c.File == "-" && c.fromStdin() {
		return errors.New("standard input holds the file, so --try needs --secret-file")
	}
	return nil
}

// connect returns nil for a dry run, which needs no key.
func (c ImportFlags) connect(remote Remote) (*client.Client, error) {
	if c.DryRun {
		return nil, nil
	}
	return remote.connect()
}

type importPasswords struct {
	ImportFlags
	TargetChoice
	Format    bulkimport.Format `default:"auto" enum:"auto,csv,htpasswd,ldif,keycloak,auth0" placeholder:"FORMAT" help:"csv, htpasswd, ldif, keycloak or auth0 (default: by the first lines)."`
	HashField string            `placeholder:"NAME" help:"The CSV column that holds the hash."`
	NameOnly  bool              `help:"Create nobody; only give the list of accounts the IDs of users whom release 1 imported."`
}

func (importPasswords) Help() string {
	return `A CSV file has the columns userId and hash, and may have targets. A disabled or expired account is a bad row. An import sends nothing to any target.

Put the targets first, with --everyone. Any other target goes only to the users whom the import creates. If a directory's entries are in sub-OUs or named by cn, its target needs --search-base, and --search-filter unless uid holds the ID.

    lockstep import passwords users.csv --dry-run
    lockstep import passwords people.ldif --id-field mail
    lockstep import passwords supabase.csv --id-field email --hash-field encrypted_password
    lockstep import passwords realm.json --try alice`
}

func (c importPasswords) Run(ctx context.Context, parent *importCommands, out output) error {
	api, err := c.connect(parent.Remote)
	if err != nil {
		return err
	}
	var targets []client.Target
	if api != nil {
		// Release 1 lacks this route, and would take no batch and record no name.
		if _, err := api.WhoAmI(ctx); client.CodeOf(err) == client.NotFound {
			return out.fail(errors.New("the server is of release 1, or is not Lockstep; upgrade it before you import with this command"))
		} else if err != nil {
			return out.fail(fmt.Errorf("the import stopped before its first row: %w", err))
		}
		if targets, err = c.checkTargets(ctx, api); err != nil {
			return out.fail(err)
		}
	}
	source := importSource[bulkimport.Password]{
		ImportFlags: c.ImportFlags, options: bulkimport.Options{Format: c.Format, HashField: c.HashField},
		read: bulkimport.ReadPasswords, secretName: "Password", try: bulkimport.TryPassword,
	}
	if c.NameOnly {
		return nameUsers(ctx, api, out, source)
	}
	// Neither is an error, but in both cases later changes may silently miss a target.
	var untargeted, unchanged atomic.Int64
	err = runImport(ctx, out, source, bulkimport.PasswordBatches(func(ctx context.Context, rows []bulkimport.Password) []error {
		for i, row := range rows {
			if row.Targets == nil {
				rows[i].Targets = c.list()
			}
		}
		results := bulkimport.SendPasswords(ctx, api, rows)
		for i, row := range rows {
			switch {
			case results[i] == nil && row.Targets == nil && !givesAny(targets, row.UserID):
				untargeted.Add(1)
			case client.CodeOf(results[i]) == client.Exists && len(row.Targets) > 0:
				unchanged.Add(1)
			}
		}
		return results
	}))
	if n := untargeted.Load(); n > 0 {
		out.note("%s got no target, so their changes will stay in Lockstep.", count(int(n), "user"))
	}
	if n := unchanged.Load(); n > 0 {
		out.note("The targets of %s already there were left as they are.", count(int(n), "user"))
	}
	if untargeted.Load()+unchanged.Load() > 0 {
		out.note("To give a target to all users, run `target put --everyone`; to give it to one, `password targets USER --add NAME`. A password goes there at the user's next login or change.")
	}
	return err
}

func nameUsers(ctx context.Context, api *client.Client, out output, source importSource[bulkimport.Password]) error {
	var named atomic.Int64
	err := runImport(ctx, out, source, bulkimport.OneByOne(func(ctx context.Context, row bulkimport.Password) error {
		err := nameUser(ctx, api, row)
		if client.CodeOf(err) == client.Exists {
			named.Add(1)
		}
		return err
	}))
	if n := named.Load(); n > 0 {
		out.note("The list of accounts has the ID of %s from this file.", count(int(n), "user"))
	}
	return err
}

// nameUser sends a row only if its user exists, since an import would bring a deleted one back.
func nameUser(ctx context.Context, api *client.Client, row bulkimport.Password) error {
	_, err := api.PasswordStatus(ctx, row.UserID)
	if client.CodeOf(err) == client.NotFound {
		return &client.Error{Code: client.InvalidState, Detail: "no user has this ID, and --name-only creates none"}
	}
	if err == nil {
		_, err = api.ImportPassword(ctx, row)
	}
	return err
}

// checkTargets refuses an unknown target in one message, rather than one for every row.
// It returns all targets, unless the flags give the users' lists.
func (c importPasswords) checkTargets(ctx context.Context, api *client.Client) ([]client.Target, error) {
	for _, name := range c.Targets {
		if _, err := api.Target(ctx, name); err != nil {
			return nil, fmt.Errorf("--targets %s: %w", name, err)
		}
	}
	if c.list() != nil {
		return nil, nil
	}
	list, err := api.ListTargets(ctx)
	if err != nil {
		return nil, fmt.Errorf("the import stopped before its first row: %w", err)
	}
	return list.Targets, nil
}

// givesAny reports whether a new user gets one of the targets without naming it.
func givesAny(targets []client.Target, userID string) bool {
	return slices.ContainsFunc(targets, func(t client.Target) bool {
		return (t.Everyone || t.Default) && (t.Accounts == nil || field.Matches(t.Accounts, userID))
	})
}

// EncodingFlag is the flag of a command that imports authenticators' secrets.
type EncodingFlag struct {
	SecretEncoding *bulkimport.SecretEncoding `enum:"base32,hex,text" placeholder:"NAME" help:"How secrets are written: base32, hex or text (default: base32, all in one case)."`
}

func (e EncodingFlag) encoding() bulkimport.SecretEncoding {
	if e.SecretEncoding == nil {
		return ""
	}
	return *e.SecretEncoding
}

type importAuthenticators struct {
	ImportFlags
	EncodingFlag
	Format  bulkimport.Format `default:"auto" enum:"auto,csv,uris,pskc,keycloak,auth0" placeholder:"FORMAT" help:"csv, uris, pskc, keycloak or auth0 (default: by the first lines)."`
	KeyFile string            `predictor:"file" placeholder:"FILE" help:"Read a PSKC container's pre-shared key, in hex, or its passphrase from this file, not from a prompt or standard input."`
}

func (importAuthenticators) Help() string {
	return `A CSV file has the columns subject, and secret or uri. It may have type, issuer, account, label, algorithm, digits, period and counter. In a file of URIs, the subject is the account in each label.

    lockstep import authenticators totp.csv --dry-run
    lockstep import authenticators fobs.csv --secret-encoding hex --try alice
    lockstep import authenticators fobs.pskc --key-file transport.key`
}

func (c importAuthenticators) Run(ctx context.Context, parent *importCommands, out output) error {
	api, err := c.connect(parent.Remote)
	if err != nil {
		return err
	}
	source := importSource[bulkimport.Authenticator]{
		ImportFlags: c.ImportFlags, options: bulkimport.Options{Format: c.Format, SecretEncoding: c.encoding()}, key: Secrets{SecretFile: c.KeyFile},
		read: bulkimport.ReadAuthenticators, secretName: "Code",
		try: func(_ context.Context, file *bulkimport.File[bulkimport.Authenticator], subject, code string) error {
			return bulkimport.TryCode(file, subject, code, time.Now())
		},
	}
	return runImport(ctx, out, source, bulkimport.OneByOne(func(ctx context.Context, row bulkimport.Authenticator) error {
		_, err := api.ImportAuthenticator(ctx, row)
		return err
	}))
}

// importReport is the answer in JSON. In a dry run, Imported counts the good rows.
type importReport struct {
	Format bulkimport.Format `json:"format"`
	DryRun bool              `json:"dryRun"`
	// Complete is false if the import stopped before the end of the file.
	Complete bool `json:"complete"`
	bulkimport.Tally
	BadRows []bulkimport.BadRow `json:"badRows"`
}

func runImport[Request any](ctx context.Context, out output, c importSource[Request], sender bulkimport.Sender[Request]) error {
	input, err := openImportFile(c.File)
	if err != nil {
		return err
	}
	defer input.file.Close()
	name := input.name
	file, err := c.open(ctx, out, input)
	if err != nil {
		return err
	}
	for _, note := range file.Notes {
		out.note("%s", note)
	}
	if c.DryRun {
		sender = bulkimport.OneByOne(func(context.Context, Request) error { return nil })
	}

	report, meter := importReport{Format: file.Format, DryRun: c.DryRun}, newProgress(out.stderr)
	job := bulkimport.Job[Request]{
		File: file, Sender: sender, Parallel: c.Parallel,
		Report: func(bad bulkimport.BadRow) {
			if out.json {
				report.BadRows = append(report.BadRows, bad)
				return
			}
			meter.clear()
			out.note("%s:%d: %s", name, bad.Line, bad.Cause)
		},
		Progress: func(rows int) {
			if meter.due() {
				meter.show("%s so far, %.0f a second", count(rows, "row"), float64(rows)/time.Since(meter.began).Seconds())
			}
		},
	}
	report.Tally, err = job.Run(ctx)
	report.Complete = err == nil
	meter.clear()
	if report.Complete {
		for _, note := range file.Caveats() {
			out.note("%s", note)
		}
	}
	return errors.Join(out.show(report, nil, report.print), report.exitError(name, err))
}

func (r importReport) print(p *page) {
	if r.DryRun {
		p.line("Dry run: %d good, %d bad. Nothing was imported.", r.Imported, r.Bad)
	} else {
		p.line("%d imported, %d already there, %d bad.", r.Imported, r.Existing, r.Bad)
	}
}

func (r importReport) exitError(name string, stopped error) error {
	switch e, isInFile := errors.AsType[*bulkimport.FormatError](stopped); {
	case isInFile:
		return usage("%s:%d: %w; the rest was not read, and running the import again is safe", name, e.Line, e.Cause)
	case stopped != nil:
		return fmt.Errorf("the import stopped, and running it again is safe: %w", stopped)
	case r.Bad > 0:
		return refusal("%s has %s", name, count(r.Bad, "bad row"))
	case r.Tally == bulkimport.Tally{}:
		return usage("%s has no rows to import", name)
	}
	return nil
}
