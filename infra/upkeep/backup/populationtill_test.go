package backup_test

import (
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/passwords"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/terminal"
	"github.com/lockstep/lockstep/shared/password/upstream"
)

// network takes a terminal's calls to its server's real handlers.
type network struct{ server *world }

func (n network) RoundTrip(request *http.Request) (*http.Response, error) {
	service, answer := n.server.passwords, httptest.NewRecorder()
	answer.Header().Set("Date", n.server.now.Format(http.TimeFormat))
	api.Server{Log: service.Delivery.Log, Metrics: service.Delivery.Metrics}.Handler(passwords.SyncRoutes(service)...).ServeHTTP(answer, request)
	return answer.Result(), nil
}

func (w *world) linkTo(server *world) *upstream.Link {
	link := upstream.New(w.passwords)
	link.Transport = network{server}
	return link
}

const tillsPassword = "typed on the till"

// populateTerminals leaves the till with a change that was lost, and one that it has yet to send.
func (w *world) populateTerminals(p *population2, till *world) {
	ctx, terminals, users := w.Context(), terminal.Registry{DB: w.DB}, []string{"cashier", "clerk"}
	for _, user := range users {
		w.reset(user, goodPassword)
	}
	p.JoinCodes = map[string]string{}
	for _, name := range []string{"till", "deleted", "waiting"} {
		p.JoinCodes[name] = ok(terminals.Put(ctx, name, wire.TerminalRequest{Users: users, AllowChanges: true})).JoinCode
	}
	w.want("a join", "ok", w.join("deleted", p.JoinCodes["deleted"]))
	require.NoError(w, terminals.Delete(ctx, "deleted"))

	link := till.linkTo(w)
	ok(link.Join(ctx, wire.UpstreamRequest{URL: "https://server.test", JoinCode: p.JoinCodes["till"]}))
	change := func(user string) {
		ok(till.passwords.Change(ctx, fixture.Caller, wire.ChangeRequest{UserID: user, OldPassword: goodPassword, NewPassword: tillsPassword}))
	}
	change("clerk")
	w.reset("clerk", "set on the server")
	for range 2 { // The second tells the server of the loss.
		require.NoError(w, link.Poll(ctx))
	}
	change("cashier")
}

func (w *world) checkTerminals(p *population2, till *world) {
	ctx, link := w.Context(), till.linkTo(w)
	w.want("an unsent password, on the terminal", "ok", till.logIn("cashier", tillsPassword))
	w.want("the server's password, on the terminal", "ok", till.logIn("clerk", "set on the server"))
	status := ok(link.Status(ctx))
	require.Equal(w, []string{"cashier"}, status.Unsent)
	require.Len(w, status.LostChanges, 1)
	require.Equal(w, status.LostChanges, ok(terminal.Registry{DB: w.DB}.Get(ctx, "till")).LostChanges)

	require.NoError(w, link.Poll(ctx))
	w.want("that password, on the server", "ok", w.logIn("cashier", tillsPassword))
	require.True(w, w.poll("deleted", p.JoinCodes["deleted"]).Deleted)
	w.want("an unused join code", "ok", w.join("waiting", p.JoinCodes["waiting"]))
}
