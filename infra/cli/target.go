package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/platform/remote"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

type targetCommands struct {
	Remote
	Put    targetPut    `cmd:"" help:"Create a target, or replace all of its settings."`
	List   targetList   `cmd:"" help:"List the targets, with their users by state."`
	Show   targetShow   `cmd:"" help:"Show a target's settings, its users by state and its scans."`
	Check  targetCheck  `cmd:"" help:"Test a target's connection, TLS, rights and format, changing no user."`
	Scan   targetScan   `cmd:"" help:"Look for passwords that someone else set on a target, changing none."`
	Delete targetDelete `cmd:"" help:"Delete a target, and take it off its users' lists."`
}

func (targetCommands) Help() string {
	return `A target's secret comes from a prompt or from standard input.

    lockstep target put billing https://billing.example.org/hook --everyone < whsec.txt
    lockstep target check billing
    lockstep target list`
}

// Named says which target, sender, terminal, source or key a command is about.
type Named struct {
	Name string `arg:"" help:"Up to 63 of a-z, 0-9, _ and -."`
}

type targetPut struct {
	Named
	Address string            `arg:"" help:"The target's URL, without a password. Its scheme gives the type."`
	Type    client.TargetType `placeholder:"TYPE" help:"For a scheme that two types share: activedirectory, where ldaps:// alone means ldap."`
	StoredSecret
	Accounts    []string `sep:"none" placeholder:"PATTERN" help:"Users that it may hold; * stands for any text. Repeat it for more. Optional for a webhook."`
	Everyone    bool     `help:"Give this target to every user whom --accounts matches, now or later."`
	Default     bool     `help:"Give this target to new users only."`
	AutoRetries *int     `placeholder:"N" help:"How often to reopen a task that an outage failed, once the target is back; up to 10 (default: 0)."`
	ScanSeconds *int     `placeholder:"N" help:"The seconds from one scan for drift to the next; 0 is never (default: 86400)."`
	Timeout     *seconds `placeholder:"TIME" help:"For one delivery, up to 20s (default: 5s)."`
	HashFormat  string   `placeholder:"FORMAT" help:"The form in which the target holds a password."`
	Trust
	BindDN       string   `name:"bind-dn" placeholder:"DN" help:"ldap, activedirectory: the entry to connect as."`
	DNTemplate   string   `name:"dn-template" placeholder:"DN" help:"ldap: a user's entry, with {userId} in it."`
	SearchBase   string   `placeholder:"DN" help:"ldap, activedirectory: search under this entry, at any depth. For ldap, it takes the place of --dn-template."`
	SearchFilter string   `placeholder:"FILTER" help:"ldap, activedirectory: with --search-base, what finds a user's entry (default: uid, or a person's sAMAccountName, is {userId})."`
	StartTLS     bool     `name:"start-tls" help:"ldap: upgrade an ldap:// connection to TLS."`
	AccountHost  string   `placeholder:"HOST" help:"mysql: the host in user@host (default: %)."`
	Persist      string   `placeholder:"HOW" help:"redis: aclfile, config or none (default: aclfile)."`
	Peer         bool     `help:"webhook: it is a Lockstep server that you trust as this one. It is sent disables and verifiers."`
	Verifiers    []string `placeholder:"FORMAT" help:"webhook: with --peer, the hash formats that the peer's own targets take."`
}

func (targetPut) Help() string {
	return `The secret is a webhook's signing secret, or the password to connect with. It comes from a prompt or from standard input. A setting that you leave out goes back to its default, also on a target that exists.

    lockstep target put billing https://billing.example.org/hook --everyone < whsec.txt
    lockstep target put db postgres://lockstep@db.example.org/postgres \
      --accounts 'app_*' --everyone --auto-retries 3
    lockstep target put directory ldaps://ldap.example.org --accounts '*' --everyone \
      --bind-dn cn=lockstep,dc=example,dc=org --search-base ou=people,dc=example,dc=org
    lockstep target put domain ldaps://dc1.example.org --type activedirectory --accounts '*' --everyone \
      --bind-dn cn=lockstep,cn=Users,dc=example,dc=org --search-base ou=staff,dc=example,dc=org
    lockstep target put standby https://b.example.org/v1/deltas/main --everyone \
      --peer --verifiers ldap-argon2 < whsec.txt`
}

// typeOfAddress returns the first type that has the address's scheme, and the name if one is given.
func typeOfAddress(address string, name client.TargetType) (target.Type, error) {
	var schemes []remote.Scheme
	for _, t := range target.Types() {
		if name != "" && t.Name != name {
			continue
		}
		if _, ok := t.URL.Scheme(address); ok {
			return t, nil
		}
		schemes = append(schemes, t.URL.Schemes...)
	}
	if schemes == nil {
		return target.Type{}, usage("--type must be one of %s", strings.Join(target.TypeNames(), ", "))
	}
	return target.Type{}, wrongScheme(schemes)
}

// checkType keeps a --type that was left out from making a target another type of the same scheme.
func (c targetPut) checkType(old, now client.TargetType) error {
	if kept, err := typeOfAddress(c.Address, old); err == nil && kept.Name != now && c.Type == "" {
		return usage("target %s is of the type %s; add --type %[2]s to keep that, or --type %s to change it", c.Name, old, now)
	}
	return nil
}

func (c targetPut) settings(targetType client.TargetType) client.TargetSettings {
	return client.TargetSettings{
		Type: targetType, URL: c.Address, Default: c.Default, TimeoutSeconds: (*int)(c.Timeout), Accounts: c.Accounts,
		AllowInsecure: c.AllowInsecure, HashFormat: c.HashFormat, BindDN: c.BindDN, DNTemplate: c.DNTemplate,
		StartTLS: c.StartTLS, AccountHost: c.AccountHost, Persist: c.Persist,
		Everyone: c.Everyone, AutoRetries: c.AutoRetries, ScanSeconds: c.ScanSeconds,
		SearchBase: c.SearchBase, SearchFilter: c.SearchFilter, Peer: c.Peer, Verifiers: c.Verifiers,
	}
}

func (c targetPut) Run(ctx context.Context, s session) error {
	targetType, err := typeOfAddress(c.Address, c.Type)
	if err := cmp.Or(err, c.checkArguments(c.Address)); err != nil {
		return err
	}
	request := client.TargetRequest{TargetSettings: c.settings(targetType.Name)}
	if request.CACertificate, err = c.caCertificate(); err != nil {
		return err
	}
	if request.Secret, err = c.secret(ctx, targetType.Secret == target.SigningSecret); err != nil {
		return err
	}
	return c.save(ctx, s, request)
}

func (c targetPut) save(ctx context.Context, s session, request client.TargetRequest) error {
	old, err := s.Target(ctx, c.Name)
	if err != nil && client.CodeOf(err) != client.NotFound {
		return s.fail(err)
	}
	if err := c.checkType(old.Type, request.Type); err != nil {
		return err
	}
	t, err := s.PutTarget(ctx, c.Name, request)
	if err != nil {
		return s.fail(err)
	}
	s.noteSaved("target", c.Name, targetSettings(old), targetSettings(t))
	switch {
	case old.Name == "":
	case request.Secret != nil:
		s.note("Its secret is the one that you gave.")
	case old.URL != t.URL:
		s.note("It has no secret: a stored one does not follow a changed URL.")
	}
	s.noteReach(old, t)
	return s.show(t, nil, func(p *page) {
		p.target(t)
		p.gap()
		p.line("Test it with: lockstep target check %s", t.Name)
	})
}

// noteReach says which users a target that was just put reaches, and what a flag that was left out has ended.
func (o output) noteReach(old, t client.Target) {
	switch {
	case t.Everyone && t.HashFormat == string(verifier.Native) && len(t.Verifiers) == 0:
		o.note("Existing users get this target too. It takes the stored hash, so their passwords go there now; an imported user's goes at their next login or change.")
	case t.Everyone:
		o.note("Existing users get this target too. Each one's password goes there at their next login or change.")
	case old.Everyone:
		o.note("It is no longer for everyone: only users with it on their own list keep it, and the others' passwords stay there as they are. To undo this, put it again with --everyone.")
	case t.Default:
		o.note("Existing users won't get this target: --default gives it only to those who are created later. To give it to all, put it again with --everyone.")
	}
	if old.Peer && !t.Peer {
		o.note("It is no longer a peer, so a disable here won't disable the account there. To undo this, put it again with --peer.")
	}
}

type targetCheck struct{ Named }

func (c targetCheck) Run(ctx context.Context, s session) error {
	check, err := s.CheckTarget(ctx, c.Name)
	return s.showCheck("target", c.Name, check, err)
}

type targetDelete struct {
	Named
	Confirmation
}

func (targetDelete) Help() string {
	return `Run interactively, it asks first. To change a target and keep its users, put it again instead.

    lockstep target delete billing
    lockstep target delete billing --yes`
}

func (c targetDelete) Run(ctx context.Context, s session) error {
	t, err := s.Target(ctx, c.Name)
	if err != nil {
		return s.fail(err)
	}
	about := fmt.Sprintf("%s (%s, %s)", t.Name, t.Type, t.URL)
	if err := c.confirm(ctx, s.output, "Delete target "+about+", and take it off every user's list for good?"); err != nil {
		return err
	}
	return s.show(struct{}{}, s.DeleteTarget(ctx, c.Name), func(p *page) {
		p.line("Deleted target %s, and took it off every user's list.", about)
		p.line("It keeps the passwords that it holds. A new target of this name starts without users.")
	})
}
