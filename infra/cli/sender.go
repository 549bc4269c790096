package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/platform/remote"
	"github.com/lockstep/lockstep/shared/send"
)

type senderCommands struct {
	Remote
	Put     senderPut     `cmd:"" help:"Create a sender, or replace its settings. Its messages and limits stay."`
	Message senderMessage `cmd:"" help:"Show, set or remove one of a sender's messages. All else stays."`
	List    senderList    `cmd:"" help:"List the senders, with today's count of each."`
	Show    senderShow    `cmd:"" help:"Show a sender's settings, today's count and its messages."`
	Check   senderCheck   `cmd:"" help:"Test a sender's connection, TLS and rights, sending no code."`
	Delete  senderDelete  `cmd:"" help:"Delete a sender and its messages."`
}

func (senderCommands) Help() string {
	return `A sender's secret comes from a prompt or from standard input.

    lockstep sender put mail smtp://lockstep@smtp.example.org --from login@example.org
    lockstep token send ann@example.com
    lockstep token verify ann@example.com`
}

type senderPut struct {
	Named
	Address string            `arg:"" optional:"" help:"The URL of an SMTP server or a webhook, without a password. Its scheme gives the type."`
	Type    client.SenderType `placeholder:"TYPE" help:"ses, sns or twilio, which need no address."`
	StoredSecret
	From       string         `placeholder:"TEXT" help:"Whom the messages are from: an e-mail address, perhaps with a name; a number, a short code or a name; or a Twilio messaging service."`
	Channel    client.Channel `placeholder:"CHANNEL" help:"webhook: email or sms."`
	AccountSID string         `name:"account-sid" placeholder:"SID" help:"twilio: the account."`
	Countries  []string       `placeholder:"CODE" help:"Required for SMS: the countries that it sends to, such as US,CA."`
	Region     string         `placeholder:"CODE" help:"SMS: the country whose numbers may come without a country code."`
	Default    bool           `help:"Use this sender for its channel when a send names none."`
	Timeout    *seconds       `placeholder:"TIME" help:"For one attempt, up to 20s (default: 10s)."`
	Trust
	DailyLimit          *int `placeholder:"N" help:"Attempts in a day, by UTC (at first: 10000 for e-mail, 1000 for SMS)."`
	AddressPer10Minutes *int `name:"address-per-10-minutes" placeholder:"N" help:"Attempts for one address in 10 minutes (at first: 5)."`
	AddressPerDay       *int `placeholder:"N" help:"Attempts for one address in 24 hours (at first: 20)."`
	ClientPerHour       *int `placeholder:"N" help:"Attempts for one client key in an hour (at first: 10)."`
}

func (senderPut) Help() string {
	return `The secret is the password of the user in an SMTP URL, Twilio's auth token, or a webhook's signing secret. It comes from a prompt or from standard input. SES and SNS use the server's own AWS credentials.

A sender that exists keeps its messages, and the limits that you leave out. Any other setting that you leave out goes back to its default.

    lockstep sender put mail smtp://lockstep@smtp.example.org --from login@example.org
    lockstep sender put mail --type ses --from login@example.org --daily-limit 2000
    lockstep sender put texts --type sns --countries US,CA --region US
    lockstep sender put texts --type twilio --account-sid ACCOUNT_SID --from +12025550100 \
      --countries US,CA < auth-token.txt
    lockstep sender put relay https://relay.example.org/hook --channel email < whsec.txt`
}

// typeOfSender returns the type that is named, or else the one that needs an address and has its scheme.
func typeOfSender(address string, name client.SenderType) (send.Type, error) {
	var names []string
	var schemes []remote.Scheme
	for _, t := range send.Types() {
		if t.Name == name {
			return t, nil
		}
		names = append(names, string(t.Name))
		if name == "" && t.URL != nil && t.DefaultURL == "" {
			if _, ok := t.URL.Scheme(address); ok {
				return t, nil
			}
			schemes = append(schemes, t.URL.Schemes...)
		}
	}
	switch {
	case name != "":
		return send.Type{}, usage("--type must be one of %s", strings.Join(names, ", "))
	case address == "":
		return send.Type{}, usage("give an address, such as smtp://HOST, or else --type")
	}
	return send.Type{}, wrongScheme(schemes)
}

// settings keeps the messages and the limits of old, so that a new password or server lifts no limit.
func (c senderPut) settings(t send.Type, old client.SenderSettings) client.SenderSettings {
	return client.SenderSettings{
		Type: t.Name, Channel: cmp.Or(c.Channel, t.Channel), URL: c.Address, AccountSID: c.AccountSID, From: c.From, Default: c.Default,
		Countries: c.Countries, Region: c.Region, TimeoutSeconds: (*int)(c.Timeout), AllowInsecure: c.AllowInsecure,
		Messages: old.Messages, DailyLimit: cmp.Or(c.DailyLimit, old.DailyLimit),
		Limits: client.SendLimits{
			AddressPer10Minutes: cmp.Or(c.AddressPer10Minutes, old.Limits.AddressPer10Minutes),
			AddressPerDay:       cmp.Or(c.AddressPerDay, old.Limits.AddressPerDay),
			ClientPerHour:       cmp.Or(c.ClientPerHour, old.Limits.ClientPerHour),
		},
	}
}

func (c senderPut) Run(ctx context.Context, s session) error {
	t, err := typeOfSender(c.Address, c.Type)
	if err := cmp.Or(err, c.checkArguments(c.Address)); err != nil {
		return err
	}
	certificate, err := c.caCertificate()
	if err != nil {
		return err
	}
	var secret *string
	hasPassword := userOf(c.Address).Username() != ""
	// A file's secret is sent even if it has no use, so that the server says why.
	if hasPassword || t.Signs || t.AccountSID == send.Required || c.SecretFile != "" {
		if secret, err = c.secret(ctx, !hasPassword); err != nil {
			return err
		}
	}
	// This follows the prompt, so that a message that is set meanwhile is kept too.
	old, err := s.Sender(ctx, c.Name)
	if err != nil && client.CodeOf(err) != client.NotFound {
		return s.fail(err)
	}
	request := client.SenderRequest{SenderSettings: c.settings(t, old.SenderSettings), Secret: secret, IfVersion: &old.Version}
	request.CACertificate = certificate
	return c.save(ctx, s, old, request)
}

func (c senderPut) save(ctx context.Context, s session, old client.Sender, request client.SenderRequest) error {
	if old.Name != "" && request.Channel != "" && request.Channel != old.Channel {
		return usage("sender %s has the messages and limits of %s; for %s, take another name or delete it first", c.Name, old.Channel, request.Channel)
	}
	sender, err := s.PutSender(ctx, c.Name, request)
	if err != nil {
		return s.fail(err)
	}
	s.noteSaved("sender", c.Name, senderSettings(old), senderSettings(sender))
	switch {
	case old.Name != "" && request.Secret != nil:
		s.note("Its secret is the one that you gave.")
	case sender.Type == client.SenderSMTP && userOf(sender.URL) == nil:
		s.note("It has no password, since its address names no user, as smtp://USER@HOST does.")
	}
	noteChoice(ctx, s, sender.Channel)
	return s.show(sender, nil, func(p *page) {
		p.sender(sender)
		p.gap()
		p.line("Test it with: lockstep sender check %s", sender.Name)
	})
}

// noteChoice says when a change has left the sends that name no sender without one.
func noteChoice(ctx context.Context, s session, channel client.Channel) {
	list, err := s.ListSenders(ctx)
	able := slices.DeleteFunc(list.Senders, func(sender client.Sender) bool { return sender.Channel != channel })
	switch {
	case err != nil: // The change is made, so this is no failure of the command.
	case len(able) == 0:
		s.note("No sender of %s is left, so every such send is refused.", channel)
	case len(able) > 1 && !slices.ContainsFunc(able, func(sender client.Sender) bool { return sender.Default }):
		s.note("None of the %d senders of %s is the default, so a send that names none is refused. Put one again with --default.", len(able), channel)
	}
}

type senderCheck struct{ Named }

func (c senderCheck) Run(ctx context.Context, s session) error {
	check, err := s.CheckSender(ctx, c.Name)
	return s.showCheck("sender", c.Name, check, err)
}

type senderDelete struct {
	Named
	Confirmation
}

func (senderDelete) Help() string {
	return `Run interactively, it asks first. To change a sender and keep its messages, put it again instead.

    lockstep sender delete mail
    lockstep sender delete mail --yes`
}

func (c senderDelete) Run(ctx context.Context, s session) error {
	sender, err := s.Sender(ctx, c.Name)
	if err != nil {
		return s.fail(err)
	}
	about := fmt.Sprintf("%s (%s by %s) and its %s", sender.Name, sender.Channel, sender.Type, count(len(sender.Messages), "message"))
	if err := c.confirm(ctx, s.output, "Delete sender "+about+" for good?"); err != nil {
		return err
	}
	if err = s.DeleteSender(ctx, c.Name); err == nil {
		noteChoice(ctx, s, sender.Channel)
	}
	return s.done(err, "Deleted sender %s. The codes and links that it sent stay good.", about)
}
