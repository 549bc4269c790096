package cli

import (
	"context"
	"errors"
	"image"
	"image/color"
	"io"
	"strings"

	"github.com/boombuler/barcode/qr"

	"github.com/lockstep/lockstep/shared/client"
)

type authenticatorCommands struct {
	Remote
	Enroll        authenticatorEnroll  `cmd:"" aliases:"enrol" help:"Make an authenticator, and show its QR code."`
	Confirm       authenticatorConfirm `cmd:"" help:"Activate an enrolment with its first code."`
	Import        authenticatorImport  `cmd:"" help:"Add one authenticator that exists elsewhere."`
	Verify        authenticatorVerify  `cmd:"" help:"Check and spend a code or a recovery code."`
	Resync        authenticatorResync  `cmd:"" help:"Resynchronise a clock or counter that has drifted, from two consecutive codes."`
	RecoveryCodes recoveryCodes        `cmd:"" help:"Replace a subject's recovery codes, and print the new ones."`
	List          authenticatorList    `cmd:"" help:"List a subject's authenticators."`
	Remove        authenticatorRemove  `cmd:"" help:"Remove an authenticator."`
}

func (authenticatorCommands) Help() string {
	return `Codes and secrets come from a prompt or from standard input.

    lockstep authenticator enroll alice --issuer Example
    lockstep authenticator confirm alice ID
    lockstep authenticator verify alice`
}

// Owner says whose authenticators a command is about.
type Owner struct {
	Subject string `arg:"" help:"Whose authenticator it is."`
}

// Device says which authenticator a command is about.
type Device struct {
	Owner
	ID string `arg:"" help:"The authenticator's ID, from enroll or list."`
}

// DeviceOptions describe a new authenticator.
type DeviceOptions struct {
	Type      *client.AuthenticatorType `enum:"totp,hotp" placeholder:"TYPE" help:"totp or hotp (default: totp)."`
	Issuer    *string                   `placeholder:"TEXT" help:"The service's name, as the app shows it."`
	Account   *string                   `placeholder:"TEXT" help:"The user's name, as the app shows it."`
	Label     *string                   `placeholder:"TEXT" help:"A name that distinguishes it from the subject's others."`
	Algorithm *string                   `enum:"SHA1,SHA256,SHA512" placeholder:"NAME" help:"SHA1, SHA256 or SHA512 (default: SHA1)."`
	Digits    *int                      `placeholder:"N" help:"6 to 8 (default: 6)."`
	Period    *seconds                  `placeholder:"TIME" help:"How long a TOTP code lasts (default: 30s)."`
}

type authenticatorEnroll struct {
	Owner
	DeviceOptions
}

func (c authenticatorEnroll) Run(ctx context.Context, s session) error {
	enrollment, err := s.EnrollAuthenticator(ctx, client.EnrollRequest{
		Subject: c.Subject, Type: c.Type, Issuer: c.Issuer, Account: c.Account, Label: c.Label,
		Algorithm: c.Algorithm, Digits: c.Digits, Period: (*int)(c.Period),
	})
	if err == nil && !s.json {
		err = drawQR(s.stdout, enrollment.URI, isTerminal(s.stdout))
	}
	return s.show(enrollment, err, func(p *page) {
		p.row("ID:", enrollment.ID)
		p.row("Secret:", enrollment.Secret)
		p.row("URI:", enrollment.URI)
		p.gap()
		p.line("Scan the code, then before %s run: lockstep authenticator confirm SUBJECT %s", cellText(enrollment.ExpiresAt), enrollment.ID)
	})
}

type authenticatorConfirm struct {
	Device
	Secrets
}

func (c authenticatorConfirm) Run(ctx context.Context, s session) error {
	code, err := c.readOne(ctx, "Code")
	if err != nil {
		return err
	}
	return s.done(s.ConfirmAuthenticator(ctx, client.ConfirmRequest{Subject: c.Subject, ID: c.ID, Value: code}), "The authenticator is active.")
}

type authenticatorImport struct {
	Owner
	DeviceOptions
	Secrets
	EncodingFlag
	Counter *int64 `placeholder:"N" help:"The next HOTP counter to use (default: 0)."`
}

func (c authenticatorImport) Run(ctx context.Context, s session) error {
	secret, err := c.readOne(ctx, "Secret or otpauth:// URI")
	if err != nil {
		return err
	}
	request := client.ImportAuthenticatorRequest{
		Subject: c.Subject, Secret: &secret, Type: c.Type, Issuer: c.Issuer, Account: c.Account, Label: c.Label,
		Algorithm: c.Algorithm, Digits: c.Digits, Period: (*int)(c.Period), Counter: c.Counter,
	}
	if strings.Contains(secret, "://") {
		request.URI, request.Secret = &secret, nil
	}
	if err := c.encoding().Convert(&request); err != nil {
		return usage("%w", err)
	}
	answer, err := s.ImportAuthenticator(ctx, request)
	return s.show(answer, err, func(p *page) { p.line("Imported as %s.", answer.ID) })
}

type authenticatorVerify struct {
	Owner
	Secrets
}

func (c authenticatorVerify) Run(ctx context.Context, s session) error {
	code, err := c.readOne(ctx, "Code")
	if err != nil {
		return err
	}
	answer, err := s.VerifyAuthenticator(ctx, client.VerifyAuthenticatorRequest{Subject: c.Subject, Value: code})
	return s.show(answer, err, func(p *page) { p.line("Valid: %s code.", answer.Type) })
}

type authenticatorResync struct {
	Device
	Secrets
}

func (c authenticatorResync) Run(ctx context.Context, s session) error {
	codes, err := c.read(ctx, "First code", "Next code")
	if err != nil {
		return err
	}
	return s.done(s.ResyncAuthenticator(ctx, client.ResyncRequest{Subject: c.Subject, ID: c.ID, Values: codes}), "The authenticator is in step again.")
}

type recoveryCodes struct{ Owner }

func (c recoveryCodes) Run(ctx context.Context, s session) error {
	answer, err := s.NewRecoveryCodes(ctx, c.Subject)
	return s.show(answer, err, func(p *page) {
		for _, code := range answer.Codes {
			p.row(code)
		}
	})
}

type authenticatorList struct{ Owner }

func (c authenticatorList) Run(ctx context.Context, s session) error {
	list, err := s.ListAuthenticators(ctx, c.Subject)
	return s.show(list, err, func(p *page) {
		p.row("ID", "TYPE", "ACTIVE", "LABEL", "ISSUER", "CREATED", "LAST USED")
		for _, a := range list.Authenticators {
			p.row(a.ID, a.Type, a.Active, a.Label, a.Issuer, a.CreatedAt, a.LastUsedAt)
		}
		p.gap()
		p.line("%s left.", count(list.RecoveryCodesLeft, "recovery code"))
	})
}

type authenticatorRemove struct{ Device }

func (c authenticatorRemove) Run(ctx context.Context, s session) error {
	return s.done(s.RemoveAuthenticator(ctx, client.RemoveAuthenticatorRequest{Subject: c.Subject, ID: c.ID}), "Removed.")
}

// qrMargin is the light border that a scanner needs, in modules.
const qrMargin = 4

// drawQR draws two rows of modules on each line. In colour it is black on white
// whatever the terminal's theme.
func drawQR(w io.Writer, uri string, inColour bool) error {
	code, err := qr.Encode(uri, qr.L, qr.Auto)
	if err != nil {
		return errors.New("the URI is too long for a QR code") // The library's text may quote it.
	}
	dark := func(x, y int) int {
		if image.Pt(x, y).In(code.Bounds()) && color.GrayModel.Convert(code.At(x, y)).(color.Gray).Y == 0 {
			return 1
		}
		return 0
	}
	start, end := "", "\n"
	if inColour {
		start, end = "\x1b[30;107m", "\x1b[0m\n"
	}
	var picture strings.Builder
	frame, blocks := code.Bounds().Inset(-qrMargin), []rune(" ▄▀█")
	for y := frame.Min.Y; y < frame.Max.Y; y += 2 {
		picture.WriteString(start)
		for x := frame.Min.X; x < frame.Max.X; x++ {
			picture.WriteRune(blocks[2*dark(x, y)+dark(x, y+1)])
		}
		picture.WriteString(end)
	}
	_, err = io.WriteString(w, picture.String())
	return err
}
