package load

import (
	"github.com/pquerna/otp"
	"github.com/pquerna/otp/hotp"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	authenticatePath = "/v1/authenticators/verify"
	fobSecret        = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
)

// fob is the subject of an HOTP authenticator. It has eight digits, so that no two nearby codes are the same.
type fob string

func (l *Load) newFob(subject string) fob {
	succeed[wire.AuthenticatorImported](l, "/v1/authenticators/import",
		wire.ImportAuthenticatorRequest{Subject: subject, Type: new(wire.TypeHOTP), Secret: new(fobSecret), Digits: new(8)})
	return fob(subject)
}

func (f fob) code(counter uint64) wire.VerifyAuthenticatorRequest {
	value, _ := hotp.GenerateCodeCustom(fobSecret, counter, hotp.ValidateOpts{Digits: otp.DigitsEight}) // Only a bad secret fails.
	return wire.VerifyAuthenticatorRequest{Subject: string(f), Value: value}
}

// RaceForAFobsCodes has two callers verify each code of an authenticator, and then shows it again.
func RaceForAFobsCodes(l *Load) (round, check func()) {
	f, counter := l.newFob(harness.Name("subject")), uint64(0)
	round = func() {
		l.race(authenticatePath, f.code(counter))
		l.want("an authenticator's spent code", problem.Used, l.call(authenticatePath, f.code(counter)))
		counter++
	}
	return round, round
}
