package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
)

// rotatingToken has a grace that outlasts a test on a busy machine.
var rotatingToken = wire.RefreshRequest{Kind: new(wire.KindRotating), GraceSeconds: new(600)}

func (h tokenHolder) rotate(value string) harness.Reply {
	return h.show(wire.VerifyTokenRequest{Value: value, Rotate: true})
}

// storedBytes is the size of the holder's only token in the store.
func (h tokenHolder) storedBytes(t *testing.T, d *harness.Deployment) int {
	t.Helper()
	var records store.Store
	if table, ok := strings.CutPrefix(d.Store, "dynamodb://"); ok {
		records = dynamo.New(testenv.AWS(t).DynamoDB(), table)
	} else {
		opened, err := server.Location{Data: d.Data, Store: d.Store}.OpenStore(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		records = opened
	}
	found, err := records.List(t.Context(), store.Span{Partition: "tok#" + store.Digest(h.subject)})
	if err != nil || len(found) != 1 {
		t.Fatalf("%d records, %v", len(found), err)
	}
	return len(found[0].Data)
}

func TestRefreshesNeverMakeAVerifyFail(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		const refreshers, verifiers, rounds = 50, 50, 3
		h := newTokenHolder(d.Client)
		held := slices.Repeat([]wire.Token{h.issue(t, rotatingToken)}, refreshers)
		first := held[0]
		for range rounds {
			replies := harness.Burst(refreshers+verifiers, func(i int) harness.Reply {
				if i%2 == 0 {
					return h.refresh(rotatingToken)
				}
				return h.verify(held[i/2].Value)
			})
			wantTally(t, replies, harness.Outcomes{harness.Success: refreshers + verifiers})
			for i, before := range held {
				if held[i] = harness.OK[wire.Token](t, replies[2*i]); held[i].Version <= before.Version {
					t.Fatalf("a refresh after version %d gave version %d", before.Version, held[i].Version)
				}
			}
		}
		h.verify(first.Value).Want(t, harness.Success)
		if size := h.storedBytes(t, d); size > 1024 {
			t.Errorf("the record has %d bytes, over one DynamoDB write unit", size)
		}
	})
}

func TestOnlyOneConditionalRefreshWins(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, conditional := newTokenHolder(d.Client), rotatingToken
		conditional.IfVersion = new(h.issue(t, rotatingToken).Version)
		wantTally(t, harness.Burst(20, func(int) harness.Reply { return h.refresh(conditional) }),
			harness.Outcomes{harness.Success: 1, problem.VersionConflict: 19})
	})
}

func TestParallelRotationsShareOneSuccessor(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		r1 := h.issue(t, rotatingToken)
		replies := harness.Burst(20, func(int) harness.Reply { return h.rotate(r1.Value) })
		r2 := *harness.OK[wire.TokenVerified](t, replies[0]).Next
		for _, reply := range replies {
			if answer := harness.OK[wire.TokenVerified](t, reply); answer.Version != 1 || answer.Next.Version != 2 || *answer.Next != r2 {
				t.Fatalf("%s, and the first got %+v", reply, r2)
			}
		}
		h.verify(r2.Value).Want(t, harness.Success)
	})
}

func TestRotatingAnOldValueRevokesTheToken(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		r1 := h.issue(t, rotatingToken)
		r2 := harness.OK[wire.TokenVerified](t, h.rotate(r1.Value)).Next
		r3 := harness.OK[wire.TokenVerified](t, h.rotate(r2.Value)).Next
		h.rotate(r1.Value).Want(t, problem.Reused)
		h.verify(r3.Value).Want(t, problem.Revoked)
	})
}

func TestRevokeEndsOneLoginOrAll(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		login := func(device string) wire.VerifyTokenRequest {
			request := rotatingToken
			request.Purpose = &device
			return wire.VerifyTokenRequest{Purpose: &device, Value: h.issue(t, request).Value}
		}
		phone, laptop := login("phone"), login("laptop")
		h.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: h.subject, Purpose: phone.Purpose}).Want(t, harness.Success)
		h.show(phone).Want(t, problem.Revoked)
		h.show(laptop).Want(t, harness.Success)
		h.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: h.subject, All: true}).Want(t, harness.Success)
		h.show(laptop).Want(t, problem.Revoked)
	})
}

func TestRevokeAllSpansSeveralCommits(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		subject := harness.Name("user")
		issued := make([]wire.VerifyTokenRequest, 2*store.MaxWrites+1)
		for i := range issued {
			purpose := new(fmt.Sprint("device ", i))
			token := harness.OK[wire.Token](t, d.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, Purpose: purpose, Kind: new(wire.KindRotating)}))
			issued[i] = wire.VerifyTokenRequest{Subject: subject, Purpose: purpose, Value: token.Value}
		}
		d.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: subject, All: true}).Want(t, harness.Success)
		for _, request := range issued {
			d.Post("/v1/tokens/verify", request).Want(t, problem.Revoked)
		}
	})
}
