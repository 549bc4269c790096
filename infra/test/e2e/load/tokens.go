package load

import (
	"maps"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	refreshPath = "/v1/tokens/refresh"
	verifyPath  = "/v1/tokens/verify"
	// lifetime outlasts the longest run.
	lifetime = wire.MaxCodeTTLSeconds
)

// issue makes a token whose purpose is its kind, and returns the request that shows it.
func (l *Load) issue(subject string, kind wire.TokenKind) wire.VerifyTokenRequest {
	purpose := new(string(kind))
	token := succeed[wire.Token](l, refreshPath, wire.RefreshRequest{Subject: subject, Purpose: purpose, Kind: &kind, TTLSeconds: new(lifetime)})
	return wire.VerifyTokenRequest{Subject: subject, Purpose: purpose, Value: token.Value}
}

// race has two callers show one single-use value.
func (l *Load) race(path string, shown any) {
	got := harness.Tally(harness.Burst(2, func(int) harness.Reply { return l.call(path, shown) }))
	if !maps.Equal(got, harness.Outcomes{harness.Success: 1, problem.Used: 1}) {
		l.errorf("two callers who showed one code to %s got %v", path, got)
	}
}

// RaceForCodes has two callers verify each code. Every third is kept for the end.
func RaceForCodes(l *Load) (round, check func()) {
	var spent, kept []wire.VerifyTokenRequest
	round = func() {
		code := l.issue(harness.Name("subject"), wire.KindCode)
		if 2*len(kept) < len(spent) {
			kept = append(kept, code)
			return
		}
		l.race(verifyPath, code)
		spent = append(spent, code)
	}
	return round, func() {
		for _, code := range spent {
			l.want("a spent code", problem.Used, l.call(verifyPath, code))
		}
		for _, code := range kept {
			l.want("a kept code", harness.Success, l.call(verifyPath, code))
		}
	}
}

// CountVersions meets a version_conflict if a refresh was lost or made twice.
func CountVersions(l *Load) (round, check func()) {
	subject, version := harness.Name("subject"), int64(0)
	round = func() {
		succeed[wire.Token](l, refreshPath, wire.RefreshRequest{Subject: subject, Kind: new(wire.KindRotating), IfVersion: new(version)})
		version++
	}
	return round, round
}

// RotateASession replaces a session's value each time that it shows it.
func RotateASession(l *Load) (round, check func()) {
	session, version := l.issue(harness.Name("subject"), wire.KindRotating), int64(1)
	session.Rotate = true
	round = func() {
		got := succeed[wire.TokenVerified](l, verifyPath, session)
		if got.Version != version || got.Next == nil || got.Next.Version != version+1 {
			l.errorf("the rotation of version %d answered version %d, and next %+v", version, got.Version, got.Next)
			return
		}
		session.Value, version = got.Next.Value, version+1
	}
	return round, round
}

// RepeatCalls repeats each refresh and verify that has succeeded, and each refresh again at the end.
func RepeatCalls(l *Load) (round, check func()) {
	issued := map[intent]wire.Token{}
	repeatRefresh := func(refresh intent) {
		if first, again := issued[refresh], replay[wire.Token](l, refresh); again.Value != first.Value || again.Version != 1 {
			l.errorf("a refresh answered %+v, and its repeat %+v", first, again)
		}
	}
	round = func() {
		subject := harness.Name("subject")
		refresh := intend(refreshPath, &wire.RefreshRequest{Subject: subject})
		issued[refresh] = answer[wire.Token](l, l.do(refresh))
		repeatRefresh(refresh)
		verify := intend(verifyPath, wire.VerifyTokenRequest{Subject: subject, Value: issued[refresh].Value})
		l.want("a code", harness.Success, l.do(verify))
		replay[wire.TokenVerified](l, verify)
	}
	return round, func() {
		for refresh := range issued {
			repeatRefresh(refresh)
		}
	}
}
