package token

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func (f world) listAll() (all []wire.LiveToken, pages int) {
	f.Helper()
	for request := (wire.ListTokensRequest{Subject: subject}); ; {
		page, err := f.List(f.Context(), f.Caller, request)
		f.Expect(err, accepted)
		all, pages, request.Cursor = append(all, page.Tokens...), pages+1, &page.Cursor
		if page.Cursor == "" {
			return all, pages
		}
	}
}

func TestTheListShowsALiveTokenAsItsLastRefreshMadeIt(t *testing.T) {
	f := setUp(t)
	request := aRotating(60, 30)
	request.Label = new("Ann's phone")
	session := f.issue(request)
	f.Wait(time.Second)
	f.rotate(session, accepted)
	all, _ := f.listAll()
	require.Equal(t, []wire.LiveToken{
		{Purpose: "default", Kind: wire.KindRotating, Label: "Ann's phone", Version: 2, CreatedAt: start, ExpiresAt: start.Add(61 * time.Second)},
	}, all)

	f.revokeInOneCommit()
	all, _ = f.listAll()
	require.Empty(t, all)
	_, err := f.List(f.Context(), f.Caller, wire.ListTokensRequest{Subject: subject, Cursor: new("page 2")})
	f.Expect(err, problem.InvalidRequest)
}

func TestTheListHasEachLiveTokenOnce(t *testing.T) {
	const purposes = maxPageReads*pageSize + 2
	f, _ := withPurposes(t, purposes)
	// The rotating half lasts a minute, and the codes five.
	for _, want := range []struct {
		wait          time.Duration
		tokens, pages int
	}{{0, purposes, maxPageReads + 1}, {time.Minute, purposes / 2, maxPageReads/2 + 1}, {4 * time.Minute, 0, 2}} {
		f.Wait(want.wait)
		all, pages := f.listAll()
		seen := map[string]bool{}
		for _, token := range all {
			seen[token.Purpose] = true
		}
		require.Equal(t, []int{want.tokens, want.tokens, want.pages}, []int{len(all), len(seen), pages})
	}
}
