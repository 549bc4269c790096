package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
)

// The recipes of docs/recipes.md.

type App struct {
	Lockstep *client.Client
	Send     func(address, value string) // Your mailer. Queue the message, and return at once.
}

// Session goes into a cookie that is Secure and HttpOnly. A visitor can edit it, and gains nothing.
type Session struct{ User, Device, Value string }

var (
	ErrRefused  = errors.New("that did not work")
	ErrNeedCode = errors.New("enter the code from your authenticator")
)

// hide keeps a refusal from telling a visitor whether an account exists. It passes on what is
// theirs to mend, such as a weak password, and what is yours, such as an outage or a bad API key.
func hide(err error) error {
	switch client.CodeOf(err) {
	case "", client.PasswordPolicy, client.InvalidRequest, client.Unavailable, client.Unauthorized, client.Forbidden:
		return err
	}
	return ErrRefused
}

func (a App) StartSignUp(ctx context.Context, email string) error {
	return a.sendLink(ctx, email, "sign-up")
}

func (a App) FinishSignUp(ctx context.Context, email, link, password string) error {
	_, err := a.Lockstep.RecoverPassword(ctx, client.RecoverRequest{
		UserID: email, Purpose: "sign-up", Value: link, NewPassword: password, IfVersion: new(int64(0)),
	})
	return hide(err)
}

func (a App) sendLink(ctx context.Context, email, purpose string) error {
	link, err := a.Lockstep.RefreshToken(ctx, client.RefreshRequest{Subject: email, Purpose: &purpose, Kind: new(client.KindLink)})
	if err == nil {
		a.Send(email, link.Value)
	}
	if code := client.CodeOf(err); code == client.Disabled || code == client.RateLimited {
		return nil // The visitor sees the same page either way.
	}
	return err
}

func (a App) LogIn(ctx context.Context, user, password, code, label string) (Session, error) {
	login, err := a.Lockstep.VerifyPassword(ctx, client.VerifyPasswordRequest{UserID: user, Password: password})
	if err != nil {
		return Session{}, hide(err)
	}
	held, err := a.Lockstep.ListAuthenticators(ctx, user)
	if err != nil {
		return Session{}, err
	}
	if slices.ContainsFunc(held.Authenticators, func(d client.Authenticator) bool { return d.Active }) {
		if code == "" {
			return Session{}, ErrNeedCode
		}
		if _, err := a.Lockstep.VerifyAuthenticator(ctx, client.VerifyAuthenticatorRequest{Subject: user, Value: code}); err != nil {
			return Session{}, hide(err)
		}
	}
	return a.startSession(ctx, user, label, login.Version)
}

func (a App) startSession(ctx context.Context, user, label string, passwordVersion int64) (Session, error) {
	s := Session{User: user, Device: rand.Text()}
	label = fmt.Sprintf("%.64s", strings.ToValidUTF8(label, "")) // 64 characters always fit.
	token, err := a.Lockstep.RefreshToken(ctx, client.RefreshRequest{
		Subject: user, Purpose: s.purpose(), Kind: new(client.KindRotating), TTLSeconds: new(12 * 3600),
		Label: &label, PasswordVersion: &passwordVersion,
	})
	s.Value = token.Value
	return s, hide(err)
}

// The prefix keeps a visitor from passing off a code or a link as a session.
func (s Session) purpose() *string { return new("session " + s.Device) }

func (a App) Check(ctx context.Context, s Session) error {
	_, err := a.Lockstep.VerifyToken(ctx, client.VerifyTokenRequest{Subject: s.User, Purpose: s.purpose(), Value: s.Value})
	return hide(err)
}

func (a App) StartRecovery(ctx context.Context, email string) error {
	_, err := a.Lockstep.PasswordStatus(ctx, email)
	if client.CodeOf(err) == client.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	return a.sendLink(ctx, email, "forgot")
}

func (a App) FinishRecovery(ctx context.Context, email, link, password string) error {
	_, err := a.Lockstep.RecoverPassword(ctx, client.RecoverRequest{UserID: email, Purpose: "forgot", Value: link, NewPassword: password})
	return hide(err)
}

func (a App) ChangePassword(ctx context.Context, s Session, old, next, label string) (Session, error) {
	if err := a.Check(ctx, s); err != nil {
		return Session{}, err
	}
	if err := a.Lockstep.RevokeToken(ctx, client.RevokeRequest{Subject: s.User, Purpose: new("forgot")}); err != nil {
		return Session{}, err
	}
	changed, err := a.Lockstep.ChangePassword(ctx, client.ChangeRequest{UserID: s.User, OldPassword: old, NewPassword: next})
	if err != nil {
		return Session{}, hide(err)
	}
	return a.startSession(ctx, s.User, label, changed.Version)
}

func (a App) LogOutOthers(ctx context.Context, s Session) error {
	if err := a.Check(ctx, s); err != nil {
		return err
	}
	return a.Lockstep.RevokeToken(ctx, client.RevokeRequest{Subject: s.User, All: true, Except: []string{*s.purpose()}})
}

func (a App) Offboard(ctx context.Context, user, operator string) error {
	if _, err := a.Lockstep.PasswordStatus(ctx, user); err != nil {
		return err // A disable of a mistyped ID would succeed.
	}
	disabled, err := a.Lockstep.DisableAccount(ctx, client.DisableRequest{UserID: user, Operator: &operator})
	if err != nil || disabled.Task == nil {
		return err
	}
	task, err := a.Lockstep.WaitTask(ctx, disabled.Task.TaskID)
	if err == nil && task.Status != client.Committed {
		return fmt.Errorf("a target may still take the old password: see task %s", task.TaskID)
	}
	return err
}

func (a App) DeleteMyAccount(ctx context.Context, s Session, password string) error {
	if err := a.Check(ctx, s); err != nil {
		return err
	}
	if _, err := a.Lockstep.VerifyPassword(ctx, client.VerifyPasswordRequest{UserID: s.User, Password: password}); err != nil {
		return hide(err)
	}
	_, err := a.Lockstep.EraseAccount(ctx, client.DisableRequest{UserID: s.User, Operator: new("user")})
	return err
}

func TestThePageShowsTheseRecipes(t *testing.T) {
	var shown []string
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../../docs/recipes.md")), -1) {
		shown = append(shown, string(block[1]))
	}
	_, tested, _ := strings.Cut(string(must(os.ReadFile("recipes_test.go"))), "// The recipes of docs/recipes.md.\n\n")
	tested, _, _ = strings.Cut(tested, "\nfunc Test")
	require.Equal(t, tested, strings.Join(shown, "\n"))
}

func TestTheRecipes(t *testing.T) {
	const first, second, third = "the first password", "the second password", "the third password"
	ctx, admin, ann := t.Context(), connect(), harness.Name("ann")+"@example.org"
	key := must(admin.CreateKey(ctx, client.CreateKeyRequest{Name: harness.Name("app"), Scopes: []client.Scope{"tokens", "authenticators", "passwords", "reset"}}))
	var mail []string
	app := App{Lockstep: must(client.New(os.Getenv("LOCKSTEP_URL"), key.Key)), Send: func(_, value string) { mail = append(mail, value) }}
	refused := func(err error) {
		t.Helper()
		require.ErrorIs(t, err, ErrRefused)
	}
	cannotLogIn := func(password, code string, want error) {
		t.Helper()
		_, err := app.LogIn(ctx, ann, password, code, "")
		require.ErrorIs(t, err, want)
	}

	check(app.StartRecovery(ctx, ann))
	require.Empty(t, mail)
	check(app.StartSignUp(ctx, ann))
	refused(app.FinishSignUp(ctx, ann, "a guess", first))
	refused(app.FinishRecovery(ctx, ann, mail[0], first))
	refused(app.Check(ctx, Session{User: ann, Device: "sign-up", Value: mail[0]}))
	wantCode(t, app.FinishSignUp(ctx, ann, mail[0], "password"), client.PasswordPolicy)
	check(app.FinishSignUp(ctx, ann, mail[0], first))
	check(app.StartSignUp(ctx, ann))
	refused(app.FinishSignUp(ctx, ann, mail[1], second))
	wantCode(t, app.FinishSignUp(ctx, ann, "a guess", "password"), client.PasswordPolicy)

	laptop := must(app.LogIn(ctx, ann, first, "", "laptop"))
	must(admin.ImportAuthenticator(ctx, client.ImportAuthenticatorRequest{Subject: ann, Secret: new("JBSWY3DPEHPK3PXP")}))
	codes := must(admin.NewRecoveryCodes(ctx, ann)).Codes
	cannotLogIn(first, "", ErrNeedCode)
	cannotLogIn(first, "a guess", ErrRefused)
	cannotLogIn(second, codes[0], ErrRefused)
	phone := must(app.LogIn(ctx, ann, first, codes[0], "phone"))

	check(app.LogOutOthers(ctx, phone))
	refused(app.LogOutOthers(ctx, laptop))
	check(app.StartRecovery(ctx, ann))
	changed := must(app.ChangePassword(ctx, phone, first, second, strings.Repeat("📱\xff", 300)))
	refused(app.FinishRecovery(ctx, ann, mail[2], third))
	refused(app.Check(ctx, phone))
	check(app.Check(ctx, changed))

	check(app.StartRecovery(ctx, ann))
	check(app.FinishRecovery(ctx, ann, mail[3], third))
	refused(app.Check(ctx, changed))
	cannotLogIn(third, "", ErrNeedCode)
	last := must(app.LogIn(ctx, ann, third, codes[1], "phone"))

	refused(app.DeleteMyAccount(ctx, last, second))
	check(app.DeleteMyAccount(ctx, last, third))
	refused(app.Check(ctx, last))
	wantCode(t, App{Lockstep: must(client.New(os.Getenv("LOCKSTEP_URL"), "mistyped"))}.Check(ctx, last), client.Unauthorized)

	// The next owner of the address inherits nothing.
	check(app.StartSignUp(ctx, ann))
	wantCode(t, app.Offboard(ctx, ann, "hr"), client.NotFound)
	check(app.FinishSignUp(ctx, ann, mail[4], first))
	receiver, name := harness.NewReceiver(t), harness.Name("target")
	must(admin.PutTarget(ctx, name, receiver.Target()))
	defer func() { check(admin.DeleteTarget(ctx, name)) }()
	must(admin.WaitTask(ctx, must(admin.ResetPassword(ctx, client.ResetRequest{UserID: ann, NewPassword: first, Targets: []string{name}})).Task.TaskID))
	leaver := must(app.LogIn(ctx, ann, first, "", "laptop"))
	receiver.Always(403)
	require.ErrorContains(t, app.Offboard(ctx, ann, "hr"), "a target may still take the old password")
	receiver.Always(200)
	check(app.Offboard(ctx, ann, "hr"))
	refused(app.Check(ctx, leaver))
	cannotLogIn(first, "", ErrRefused)
	check(app.StartRecovery(ctx, ann))
	require.Len(t, mail, 5)
}
