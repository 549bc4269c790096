package authenticator

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

func TestAnEnrolmentIsInactiveUntilConfirmed(t *testing.T) {
	f := setUp(t)
	e := f.enroll(wire.EnrollRequest{}, accepted)
	fixture.Same(f, "characters of a 160-bit secret", len(e.Secret), 32)
	fixture.Same(f, "URI", e.URI, "otpauth://totp/Lockstep:ann?secret="+e.Secret+"&issuer=Lockstep&algorithm=SHA1&digits=6&period=30")
	fixture.Same(f, "expiry", e.ExpiresAt, start.Add(15*time.Minute))

	f.Wait(15*time.Minute - time.Millisecond)
	code := f.phone(e.Secret, 0)
	f.verify(code, problem.NotIssued)
	f.resync(e.ID, code, f.phone(e.Secret, 1), problem.InvalidState)
	f.confirm(e.ID, code, accepted)
	f.verify(code, problem.Used)
	f.confirm(e.ID, code, problem.Used)
	f.confirm(e.ID, wrong, problem.InvalidState)
	f.Wait(day)
	f.verify(f.phone(e.Secret, 0), accepted)
}

func TestAnEnrolmentLapsesOrIsReplaced(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	replaced, late := f.enroll(wire.EnrollRequest{}, accepted), f.enroll(wire.EnrollRequest{}, accepted)
	f.confirm(replaced.ID, f.phone(replaced.Secret, 0), problem.NotFound)
	f.Wait(15 * time.Minute)
	f.confirm(late.ID, f.phone(late.Secret, 0), problem.Expired)
	fixture.Same(f, "authenticators", len(f.list().Authenticators), 1)
	f.verify(f.phone(rfcSecret, 0), accepted)
}

func TestASubjectHasAtMostTen(t *testing.T) {
	f := setUp(t)
	secret := func(i int) string { return fmt.Sprintf("%c%s", 'A'+i, rfcSecret[1:]) }
	for i := range 9 {
		f.add(totpWith(secret(i)), accepted)
	}
	tenth := f.enroll(wire.EnrollRequest{}, accepted)
	f.add(totpWith(secret(9)), problem.InvalidState)
	f.Wait(15 * time.Minute)
	id := f.add(totpWith(secret(9)), accepted)
	f.enroll(wire.EnrollRequest{}, problem.InvalidState)
	*f.Now = start // A node whose clock is behind.
	f.confirm(tenth.ID, f.phone(tenth.Secret, 0), problem.NotFound)

	answer, _ := f.verify(f.phone(secret(9), 0), accepted)
	fixture.Same(f, "id", answer.ID, id)
	f.remove(id, accepted)
	f.enroll(wire.EnrollRequest{}, accepted)
}

func TestOneSecretIsHeldOnce(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	for _, duplicate := range []wire.ImportAuthenticatorRequest{
		totpWith(strings.ToLower(rfcSecret)),
		totpWith(rfcSecret + "AAAAAAAA"), // HMAC pads a key with zeros.
		hotpWith(rfcSecret, 0),
		{URI: new("otpauth://totp/ann?digits=8&secret=" + rfcSecret)},
		totpWith(f.enroll(wire.EnrollRequest{}, accepted).Secret),
	} {
		f.add(duplicate, problem.Exists)
	}
}

func TestImportingAgainDoesNotReviveASpentCode(t *testing.T) {
	f := setUp(t)
	id := f.add(totpWith(rfcSecret), accepted)
	f.verify(f.phone(rfcSecret, 0), accepted)
	f.remove(id, accepted)
	f.add(totpWith(rfcSecret), accepted)
	f.verify(f.phone(rfcSecret, 0), problem.Mismatch)
	f.verify(f.phone(rfcSecret, 1), accepted)
}

func TestListAndRemove(t *testing.T) {
	f := setUp(t)
	phone := f.add(wire.ImportAuthenticatorRequest{URI: new("otpauth://totp/Acme:ann?secret=" + rfcSecret), Label: new("phone")}, accepted)
	fob := f.add(hotpWith(otherSecret, 0), accepted)
	f.Wait(time.Minute)
	f.verify(f.phone(rfcSecret, 0), accepted)
	pending := f.enroll(wire.EnrollRequest{Algorithm: new("SHA256"), Digits: new(8), Period: new(60)}, accepted).ID
	codes := f.recoveryCodes()
	want := wire.AuthenticatorList{RecoveryCodesLeft: 10, Authenticators: []wire.Authenticator{
		{
			ID: phone, Type: wire.TypeTOTP, Active: true, Issuer: "Acme", Account: "ann", Label: "phone",
			Algorithm: "SHA1", Digits: 6, Period: 30, CreatedAt: start, LastUsedAt: *f.Now,
		},
		{ID: fob, Type: wire.TypeHOTP, Active: true, Algorithm: "SHA1", Digits: 6, CreatedAt: start},
		{ID: pending, Type: wire.TypeTOTP, Issuer: "Lockstep", Account: subject, Algorithm: "SHA256", Digits: 8, Period: 60, CreatedAt: *f.Now},
	}}
	if diff := cmp.Diff(want, f.list()); diff != "" {
		t.Fatal(diff)
	}

	f.remove(pending, accepted)
	f.remove(phone, accepted)
	f.remove(phone, problem.NotFound)
	f.verify(f.phone(rfcSecret, 1), problem.Mismatch)
	f.verify(codes[0], accepted)
	fixture.Same(f, "purge while one is active", f.stored().Schedule.PurgeAt, time.Time{})

	f.remove(fob, accepted)
	f.verify(codes[1], problem.NotIssued)
	fixture.Same(f, "what is left", cmp.Diff(wire.AuthenticatorList{}, f.list()), "")
	fixture.Same(f, "purge", f.stored().Schedule.PurgeAt, f.Now.Add(day))
}

func TestARepeatedKeyHasOneEffect(t *testing.T) {
	f := setUp(t)
	e := f.keyed("enroll").enroll(wire.EnrollRequest{}, accepted)
	fixture.Same(f, "repeated enrolment", f.keyed("enroll").enroll(wire.EnrollRequest{}, accepted), e)
	for range 2 {
		f.keyed("confirm").confirm(e.ID, f.phone(e.Secret, 0), accepted)
	}
	fixture.Same(f, "repeated import", f.keyed("import").add(totpWith(rfcSecret), accepted), f.keyed("import").add(totpWith(rfcSecret), accepted))
	f.keyed("import").add(totpWith(otherSecret), problem.IdempotencyKeyReused)
	f.keyed("guess").guess(4, 4)
	f.guess(3)

	code := f.keyed("codes").recoveryCodes()[0]
	fixture.Same(f, "repeated recovery code", f.keyed("codes").recoveryCodes()[0], code)
	f.keyed("login").verify(code, accepted)
	f.Wait(5*time.Minute - time.Millisecond)
	f.keyed("login").verify(code, accepted)
	f.Wait(time.Millisecond)
	f.keyed("login").verify(code, problem.Used)
}

func TestAVerifyTakesTwoRoundTrips(t *testing.T) {
	f := setUp(t)
	f.add(hotpWith(rfcSecret, 0), accepted)
	for counter, caller := range []world{f, f.keyed("login")} {
		f.Store.Trips = 0
		caller.verify(f.codeAt(rfcSecret, int64(counter)), accepted)
		fixture.Same(f, "round trips", f.Store.Trips, 2)
	}
}

func TestSecretsAreSealedAndRecoveryCodesOnlyHashed(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	code := f.recoveryCodes()[0]
	var opened jsontext.Value
	f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
		_, err := tx.Get(keyOf(subject), &opened)
		return err
	}), accepted)

	const inBase64 = "MTIzNDU2Nzg5MDEyMzQ1Njc4OTA"
	fixture.Same(f, "the opened record holds the secret", bytes.Contains(opened, []byte(inBase64)), true)
	for _, clear := range []string{inBase64, rfcSecret, "12345678901234567890"} {
		fixture.Same(f, "the stored record holds "+clear, bytes.Contains(f.stored().Data, []byte(clear)), false)
	}
	for _, clear := range []string{code, strings.ReplaceAll(code, "-", "")} {
		fixture.Same(f, "the opened record holds "+clear, bytes.Contains(opened, []byte(clear)), false)
	}
}

// backUp returns a function that restores the subject's record as it is now.
func (f world) backUp() (restore func()) {
	var backup jsontext.Value
	f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
		_, err := tx.Get(keyOf(subject), &backup)
		return err
	}), accepted)
	return func() {
		item := kind.Item{Key: keyOf(subject), Body: backup}
		_, err := kind.Restore(&item, kind.Gap{RestoreAt: *f.Now})
		f.Expect(err, accepted)
		f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
			tx.Put(keyOf(subject), jsontext.Value(item.Body), store.Schedule{})
			return nil
		}), accepted)
	}
}

func TestARestoreRevivesNoCodeSpentSinceTheBackup(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	fob := f.add(hotpWith(otherSecret, 0), accepted)
	recovery := f.recoveryCodes()[0]
	restore := f.backUp()

	f.Wait(day)
	spent := []string{f.phone(rfcSecret, 1), f.codeAt(otherSecret, 0), recovery}
	for _, value := range spent {
		f.verify(value, accepted)
	}
	restore()
	for _, value := range spent {
		f.verify(value, problem.Mismatch)
	}

	f.Wait(2 * period)
	f.verify(f.phone(rfcSecret, 0), accepted)
	f.resync(fob, f.codeAt(otherSecret, 1), f.codeAt(otherSecret, 2), accepted)
	f.verify(f.codeAt(otherSecret, 3), accepted)
}
