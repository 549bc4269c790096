package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/hotp"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	// rfc4226Secret is the ASCII key 12345678901234567890.
	rfc4226Secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	// phonePeriod is the longest, so that a code outlasts a test on a busy machine.
	phonePeriod = 120
)

// phoneOwner makes the authenticator calls of one subject.
type phoneOwner struct {
	harness.Client
	subject, id, secret string
}

func newPhoneOwner(t *testing.T, client harness.Client) phoneOwner {
	t.Helper()
	o := phoneOwner{Client: client, subject: harness.Name("user"), secret: rfc4226Secret}
	request := wire.ImportAuthenticatorRequest{Subject: o.subject, Secret: &o.secret, Period: new(phonePeriod)}
	o.id = harness.OK[wire.AuthenticatorImported](t, o.Post("/v1/authenticators/import", request)).ID
	return o
}

// code is what the phone shows if its clock is that many steps ahead.
func (o phoneOwner) code(t *testing.T, ahead int64) string {
	t.Helper()
	code, err := hotp.GenerateCode(o.secret, uint64(time.Now().Unix()/phonePeriod+ahead))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func (o phoneOwner) verify(value string) harness.Reply {
	return o.Post("/v1/authenticators/verify", wire.VerifyAuthenticatorRequest{Subject: o.subject, Value: value})
}

func (o phoneOwner) recoveryCodes(t *testing.T) []string {
	t.Helper()
	return harness.OK[wire.RecoveryCodes](t, o.Post("/v1/authenticators/recovery-codes", wire.SubjectRequest{Subject: o.subject})).Codes
}

func TestEnrolmentLoginAndALostPhone(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := phoneOwner{Client: d.Client, subject: harness.Name("user")}
		enrolled := o.Post("/v1/authenticators/enroll",
			wire.EnrollRequest{Subject: o.subject, Issuer: new("A&B: Co"), Account: new("john doe"), Period: new(phonePeriod)})
		e := harness.OK[wire.Enrollment](t, enrolled)
		app, err := otp.NewKeyFromURL(e.URI)
		if err != nil || enrolled.Status != http.StatusCreated || strings.Contains(e.URI, "+") || app.Issuer() != "A&B: Co" || app.AccountName() != "john doe" {
			t.Fatalf("%d with the URI %s: %v", enrolled.Status, e.URI, err)
		}
		o.secret = app.Secret()

		first := o.code(t, 0)
		o.verify(first).Want(t, problem.NotIssued)
		o.Post("/v1/authenticators/confirm", wire.ConfirmRequest{Subject: o.subject, ID: e.ID, Value: first}).Want(t, harness.Success)
		o.verify(first).Want(t, problem.Used)
		recovery := o.recoveryCodes(t)
		if got := harness.OK[wire.AuthenticatorVerified](t, o.verify(o.code(t, 1))); got != (wire.AuthenticatorVerified{Valid: true, Type: wire.TypeTOTP, ID: e.ID}) {
			t.Errorf("a login: %+v", got)
		}
		o.verify(first).Want(t, problem.Mismatch)

		o.verify(recovery[0]).Want(t, harness.Success)
		o.Post("/v1/authenticators/remove", wire.RemoveAuthenticatorRequest{Subject: o.subject, ID: e.ID}).Want(t, harness.Success)
		o.verify(recovery[1]).Want(t, problem.NotIssued)
		list := o.Post("/v1/authenticators/list", wire.SubjectRequest{Subject: o.subject})
		if strings.TrimSpace(string(list.Body)) != `{"authenticators":[],"recoveryCodesLeft":0}` {
			t.Error(list)
		}
	})
}

func TestAnAuthenticatorsCodeStaysUsedOnEveryNodeAndAfterACrash(t *testing.T) {
	t.Parallel()
	harness.EachOwn(t, nil, func(t *testing.T, d *harness.Deployment) {
		first := d.Nodes[0]
		o := newPhoneOwner(t, first.Client)
		spent := []string{o.code(t, 0), o.recoveryCodes(t)[0]}
		for _, value := range spent {
			o.verify(value).Want(t, harness.Success)
		}
		first.Kill()
		first.Restart(t)
		for _, node := range d.Nodes {
			o.Client = node.Client
			for _, value := range spent {
				o.verify(value+" ").Want(t, problem.Used)
			}
		}
	})
}

func TestAnAuthenticatorsCodeIsAcceptedOnceInABurst(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := newPhoneOwner(t, d.Client)
		code := o.code(t, 0)
		wantTally(t, harness.Burst(100, func(int) harness.Reply { return o.verify(code) }),
			harness.Outcomes{harness.Success: 1, problem.Used: 99})
	})
}

func TestRecoveryCodesShownTogether(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := newPhoneOwner(t, d.Client)
		codes := o.recoveryCodes(t)
		wantTally(t, harness.Burst(2, func(int) harness.Reply { return o.verify(codes[0]) }),
			harness.Outcomes{harness.Success: 1, problem.Used: 1})
		others := func(i int) harness.Reply { return o.verify(codes[1+i]) }
		wantTally(t, harness.Burst(9, others), harness.Outcomes{harness.Success: 9})
		wantTally(t, harness.Burst(9, others), harness.Outcomes{problem.Used: 9})
	})
}

func TestVerifiesAndResyncsShareOneLockout(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := newPhoneOwner(t, d.Client)
		recovery := o.recoveryCodes(t)[0]
		replies := harness.Burst(50, func(i int) harness.Reply {
			if i%2 == 0 {
				return o.verify(wrongCode(i))
			}
			return o.Post("/v1/authenticators/resync", wire.ResyncRequest{Subject: o.subject, ID: o.id, Values: []string{wrongCode(i), wrongCode(i)}})
		})
		wantTally(t, replies, harness.Outcomes{problem.Mismatch: 5, problem.Locked: 45})
		o.verify(o.code(t, 0)).Want(t, problem.Locked)
		o.verify(recovery).Want(t, harness.Success)
		o.verify(o.code(t, 0)).Want(t, harness.Success)
	})
}

func TestAnOperatorUnlocksAnAuthenticator(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := newPhoneOwner(t, d.NewKey(t, wire.ScopeAuthenticators))
		wantTally(t, harness.Burst(6, func(i int) harness.Reply { return o.verify(wrongCode(i)) }),
			harness.Outcomes{problem.Mismatch: 5, problem.Locked: 1})
		unlock := wire.UnlockRequest{Kind: "authenticator", Subject: o.subject}
		o.Post("/v1/unlock", unlock).Want(t, problem.Forbidden)
		d.NewKey(t, wire.ScopeReset).Post("/v1/unlock", unlock).Want(t, harness.Success)
		o.verify(o.code(t, 0)).Want(t, harness.Success)
	})
}

func TestImportFromAnotherProduct(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		o := phoneOwner{Client: d.Client, subject: harness.Name("user")}
		add := func(secret string) harness.Reply {
			return o.Post("/v1/authenticators/import", wire.ImportAuthenticatorRequest{Subject: o.subject, Secret: &secret, Type: new(wire.TypeHOTP)})
		}
		if inHex := add("3132333435363738393031323334353637383930").Want(t, problem.InvalidRequest); !strings.Contains(inHex.Problem.Detail, "not base32") {
			t.Error(inHex)
		}
		if copied := add("gezd gnbv gy3t qojq gezd gnbv gy3t qojq\n"); copied.Status != http.StatusCreated {
			t.Fatal(copied)
		}
		add(rfc4226Secret).Want(t, problem.Exists)
		o.verify("359152").Want(t, harness.Success)
		o.verify("287082").Want(t, problem.Mismatch)
	})
}
