package authenticator

import (
	"encoding/base32"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestRFC4226Vectors(t *testing.T) {
	f := setUp(t)
	id := f.add(wire.ImportAuthenticatorRequest{Secret: new(rfcSecret), Type: new(wire.TypeHOTP)}, accepted)
	for _, code := range strings.Fields("755224 287082 359152 969429 338314 254676 287922 162583 399871 520489") {
		answer, _ := f.verify(code, accepted)
		fixture.Same(f, "answer", answer, wire.AuthenticatorVerified{Valid: true, Type: wire.TypeHOTP, ID: id})
		f.verify(code, problem.Used)
	}
}

func TestRFC6238Vectors(t *testing.T) {
	times := []int64{59, 1111111109, 1111111111, 1234567890, 2000000000, 20000000000}
	for _, c := range []struct {
		algorithm string
		keyBytes  int
		codes     string
	}{
		{"SHA1", 20, "94287082 07081804 14050471 89005924 69279037 65353130"},
		{"SHA256", 32, "46119246 68084774 67062674 91819424 90698825 77737706"},
		{"SHA512", 64, "90693936 25091201 99943326 93441116 38618901 47863826"},
	} {
		t.Run(c.algorithm, func(t *testing.T) {
			f := setUp(t)
			secret := base32.StdEncoding.EncodeToString([]byte(strings.Repeat("1234567890", 7)[:c.keyBytes]))
			id := f.add(wire.ImportAuthenticatorRequest{Secret: &secret, Algorithm: &c.algorithm, Digits: new(8)}, accepted)
			for i, code := range strings.Fields(c.codes) {
				f.setClock(times[i])
				f.verify(code[2:], problem.Mismatch) // The same code at six digits.
				answer, _ := f.verify(code, accepted)
				fixture.Same(f, "answer", answer, wire.AuthenticatorVerified{Valid: true, Type: wire.TypeTOTP, ID: id})
			}
		})
	}
}

func TestACodeIsUsedInEverySpelling(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	f.setClock(59)
	f.verify("287082", accepted)
	for _, again := range []string{"287082 ", "287082", "287 082", "287-082\n", "\u200e２８７０８２", "٢٨٧٠٨٢"} {
		f.verify(again, problem.Used)
	}
	f.guess(4) // None of them was counted.
}

func TestAnEarlierStepIsRefusedAfterALaterOne(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	f.setClock(59)
	f.verify("359152", accepted)
	f.verify("287082", problem.Mismatch)
	f.setClock(60)
	f.verify("359152", problem.Used)
}

func TestLeadingZerosMatter(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	f.setClock(1234567890)
	f.verify("5924", problem.Mismatch)
	f.verify("0005924", problem.Mismatch)
	f.verify("005924", accepted)
	f.verify("5924", problem.Mismatch)
}

func TestTOTPTakesOneStepEitherSide(t *testing.T) {
	for ahead, want := range map[int64]problem.Code{-2: problem.Mismatch, -1: accepted, 0: accepted, 1: accepted, 2: problem.Mismatch} {
		for _, intoStep := range []time.Duration{0, period - time.Millisecond} {
			f := setUp(t)
			f.add(totpWith(rfcSecret), accepted)
			f.Wait(intoStep)
			f.verify(f.phone(rfcSecret, ahead), want)
		}
	}
}

func TestAFastClockIsLearnedAndMayBeSetRight(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	for ahead := range int64(6) {
		f.Wait(day)
		f.verify(f.phone(rfcSecret, ahead), accepted)
	}
	f.Wait(5 * period)
	f.verify(f.phone(rfcSecret, 0), problem.Used) // True time has only just reached the last step accepted.
	f.Wait(day)
	f.verify(f.phone(rfcSecret, 3), problem.Mismatch) // The two windows do not merge into a wide one.
	f.verify(f.phone(rfcSecret, 0), accepted)
	f.verify(f.phone(rfcSecret, 5), problem.Mismatch) // The drift is forgotten.
}

func TestDriftIsFollowedForAnHourAndNoFurther(t *testing.T) {
	for _, direction := range []int64{1, -1} {
		f := setUp(t)
		f.add(totpWith(rfcSecret), accepted)
		for steps := range int64(122) {
			f.Wait(day)
			f.verify(f.phone(rfcSecret, direction*steps), accepted)
		}
		f.Wait(day)
		f.verify(f.phone(rfcSecret, direction*122), problem.Mismatch)
	}
}

func TestHOTPLooksTenAheadAndNeverBack(t *testing.T) {
	f := setUp(t)
	f.add(hotpWith(rfcSecret, 5), accepted)
	f.verify(f.codeAt(rfcSecret, 4), problem.Mismatch)
	f.verify(f.codeAt(rfcSecret, 16), problem.Mismatch)
	f.verify(f.codeAt(rfcSecret, 15), accepted)
	f.verify(f.codeAt(rfcSecret, 14), problem.Mismatch)
	f.verify(f.codeAt(rfcSecret, 16), accepted)
}

func TestACodeThatTwoCountersShareIsAcceptedOnce(t *testing.T) {
	f := setUp(t)
	const first, second = 153567, 153569
	code := f.codeAt(rfcSecret, first)
	fixture.Same(f, "the second counter's code", f.codeAt(rfcSecret, second), code)
	f.add(hotpWith(rfcSecret, first), accepted)
	f.verify(code, accepted)
	f.verify(f.codeAt(rfcSecret, first+1), problem.Mismatch) // Or the code would be good again.
	f.verify(code, problem.Used)
}

func TestHOTPResync(t *testing.T) {
	f := setUp(t)
	id := f.add(hotpWith(rfcSecret, 0), accepted)
	at := func(counter int64) string { return f.codeAt(rfcSecret, counter) }
	f.resync(id, at(1001), at(1002), problem.Mismatch)
	f.resync(id, at(500), at(502), problem.Mismatch)
	f.resync(id, at(501), at(500), problem.Mismatch)
	f.guess(1) // Each was a counted guess.
	f.resync(id, at(1000), " "+at(1001), accepted)
	f.guess(4)
	f.verify(at(1001), problem.Used)
	f.verify(at(1000), problem.Mismatch)
	f.resync(id, at(1000), at(1001), problem.Mismatch)
	f.resync(id, at(1001), at(1002), problem.Mismatch)
	f.verify(at(1002), accepted)
}

func TestTOTPResyncLooksAnHourEitherWay(t *testing.T) {
	for ahead, want := range map[int64]problem.Code{-121: problem.Mismatch, -120: accepted, 120: accepted, 122: problem.Mismatch} {
		f := setUp(t)
		id := f.add(totpWith(rfcSecret), accepted)
		f.resync(id, f.phone(rfcSecret, ahead-1), f.phone(rfcSecret, ahead), want)
		f.Wait(period)
		f.verify(f.phone(rfcSecret, ahead), want)
		f.Wait(2 * time.Hour)
		f.verify(f.phone(rfcSecret, 0), accepted)
	}
}

func TestResyncDoesNotGoBack(t *testing.T) {
	f := setUp(t)
	id := f.add(totpWith(rfcSecret), accepted)
	f.verify(f.phone(rfcSecret, 0), accepted)
	f.resync(id, f.phone(rfcSecret, -10), f.phone(rfcSecret, -9), problem.Mismatch)
	f.verify(f.phone(rfcSecret, 0), problem.Used)
}
