package backup_test

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account/reset"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/watch"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/send"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token/sending"
)

// population2 is what callers hold of the things that came with version 2 of the formats.
type population2 struct {
	Link, TiedSession, LeaversSession string
	EndedSession, SparedSession       string
	SentCode, UnsentCode              string
	// JoinCodes are by the terminal's name.
	JoinCodes map[string]string
}

const goodPassword = "a good password"

// populate2 adds the kinds and states of version 2 to a server, and joins a terminal to it.
func (w *world) populate2(till *world) *population2 {
	p := &population2{}
	w.populateAccounts(p)
	w.populateSends(p)
	w.populateTerminals(p, till)
	w.populateJobs()
	// As a restore after a loss leaves it. A real one would also end every token.
	floor := ok(record.VersionFloor(kind.Gap{BackupAt: w.now, RestoreAt: w.now}))
	require.NoError(w, w.DB.Insert(w.Context(), w.DB.Keyring.Current(), []kind.Item{floor}))
	return p
}

// checkIntact2 uses up a population2.
func (w *world) checkIntact2(p *population2, till *world) {
	w.checkTerminals(p, till)
	w.checkSends(p)
	w.checkSessions(p)
	w.checkAccounts2(p)
	require.Greater(w, w.reset("newcomer", goodPassword).Version, int64(1_000_000), "the floor of versions")
}

func (w *world) session(subject, purpose string, passwordVersion *int64) string {
	request := wire.RefreshRequest{Subject: subject, Purpose: &purpose, Kind: new(wire.KindRotating), Label: new("a phone"), MaxLifetimeSeconds: new(600), PasswordVersion: passwordVersion}
	return ok(w.tokens.Refresh(w.Context(), fixture.Caller, request)).Value
}

func (w *world) populateAccounts(p *population2) {
	ctx := w.Context()
	p.Link = ok(w.tokens.Refresh(ctx, fixture.Admin, wire.RefreshRequest{Subject: "forgetful", Purpose: new("forgot"), Kind: new(wire.KindLink)})).Value
	p.TiedSession = w.session("tied", wire.DefaultPurpose, new(w.reset("tied", goodPassword).Version))
	p.EndedSession, p.SparedSession = w.session("traveller", wire.DefaultPurpose, nil), w.session("traveller", "laptop", nil)
	ok(w.tokens.Revoke(ctx, fixture.Caller, wire.RevokeRequest{Subject: "traveller", All: true, Except: []string{"laptop"}}))

	for _, user := range []string{"forgetful", "leaver"} {
		w.reset(user, goodPassword)
	}
	p.LeaversSession = w.session("leaver", wire.DefaultPurpose, nil)
	ok(w.devices.Import(ctx, fixture.Caller, wire.ImportAuthenticatorRequest{Subject: "leaver", Secret: new(deviceSecret)}))
	ok(w.accounts().Disable(ctx, fixture.Caller, wire.DisableRequest{UserID: "leaver"}))

	for _, user := range []string{"rehashed", "erased"} {
		ok(w.passwords.Import(ctx, fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: importedHash}))
	}
	w.want("a login that rehashes", "ok", w.logIn("rehashed", "password"))
	ok(w.accounts().Erase(ctx, fixture.Caller, wire.DisableRequest{UserID: "erased"}))
	w.reset("erasing", goodPassword, "directory")
	w.deliver(ok(w.accounts().Erase(ctx, fixture.Caller, wire.DisableRequest{UserID: "erasing"})).Task.TaskID, &account{})
}

func (w *world) checkSessions(p *population2) {
	ctx := w.Context()
	w.want("a session after a revoke of all", "revoked", w.verifyToken("traveller", p.EndedSession))
	spared := ok(w.tokens.Verify(ctx, fixture.Caller, wire.VerifyTokenRequest{Subject: "traveller", Purpose: new("laptop"), Value: p.SparedSession, Rotate: true}))
	require.EqualValues(w, 600, spared.Next.ExpiresAt.Sub(w.now).Seconds(), "maxLifetimeSeconds")
	live := ok(w.tokens.List(ctx, fixture.Caller, wire.ListTokensRequest{Subject: "traveller"})).Tokens
	require.Len(w, live, 1)
	require.Equal(w, "laptop: a phone", live[0].Purpose+": "+live[0].Label)

	w.want("a session that is tied to a password", "ok", w.verifyToken("tied", p.TiedSession))
	w.reset("tied", "another password")
	w.want("that session after a reset", "revoked", w.verifyToken("tied", p.TiedSession))
	recovery := wire.RecoverRequest{UserID: "forgetful", Purpose: "forgot", Value: p.Link, NewPassword: "another password"}
	w.want("a recover by a link", "ok", outcomeOf(reset.Service{Passwords: w.passwords}.Recover(ctx, fixture.Caller, recovery)))
}

// checkAccounts2 is the part of a population2 that even a recovery keeps.
func (w *world) checkAccounts2(p *population2) {
	ctx := w.Context()
	inState := func(state wire.AccountState) (ids []string) {
		for _, a := range ok(w.accounts().List(ctx, wire.AccountFilter{State: state})).Accounts {
			ids = append(ids, a.UserID)
		}
		return ids
	}
	require.Equal(w, []string{"leaver"}, inState(wire.AccountDisabled))
	require.Equal(w, []string{"erasing"}, inState(wire.AccountErasing))
	require.Contains(w, inState(wire.AccountActive), "rehashed")
	w.want("a rehashed password", "ok", w.logIn("rehashed", "password"))
	w.want("an erased account's hash", "invalid_state", outcomeOf(w.passwords.Import(ctx, fixture.Caller, wire.ImportPasswordRequest{UserID: "erased", Hash: importedHash})))
	w.want("a leaver's session", "revoked", w.verifyToken("leaver", p.LeaversSession))
	w.want("a leaver's authenticator", "revoked", w.verifyDevice("leaver", w.totpCode(0)))

	w.now = w.now.Add(time.Second)
	require.NoError(w, w.accounts().Sweep(ctx))
	require.Empty(w, inState(wire.AccountErasing))
}

// provider stands for every sender's. It takes each value, even if it then fails.
type provider struct {
	send.Provider
	values  []string
	failure error
}

func (p *provider) Connect(context.Context, send.Config) (send.Provider, error) { return p, nil }

func (p *provider) Send(_ context.Context, message send.Message) error {
	p.values = append(p.values, message.Value)
	return p.failure
}

func (w *world) send(by *provider, key, to, visitor string) outcome {
	service := sending.Service{DB: w.DB, Providers: by, Log: slog.New(slog.DiscardHandler), Metrics: metrics.Discard{}}
	return outcomeOf(service.Send(w.Context(), fixture.Keyed(key), wire.SendRequest{To: to + "@example.com", ClientKey: &visitor, Digits: new(10)}))
}

func (w *world) populateSends(p *population2) {
	limits := wire.SendLimits{AddressPer10Minutes: new(2), ClientPerHour: new(2)}
	ok(send.Registry{DB: w.DB}.Put(w.Context(), "mail", wire.SenderRequest{SenderSettings: wire.SenderSettings{Type: wire.SenderSES, From: "login@example.com", Limits: limits}}))
	up, down := &provider{}, &provider{failure: errors.New("down")}
	w.want("a send", "ok", w.send(up, "sent", "ann", "first visitor"))
	w.want("a send that fails", "unavailable", w.send(down, "unsent", "bob", "second visitor"))
	p.SentCode, p.UnsentCode = up.values[0], down.values[0]
}

func (w *world) checkSends(p *population2) {
	by := &provider{}
	w.want("the repeat of a send", "ok", w.send(by, "sent", "ann", "first visitor"))
	w.want("the repeat of a send that failed", "ok", w.send(by, "unsent", "bob", "second visitor"))
	w.want("a third send to an address", "rate_limited", w.send(by, "third", "bob", "third visitor"))
	w.want("a visitor's third send", "rate_limited", w.send(by, "fourth", "cat", "second visitor"))
	require.Equal(w, []string{p.UnsentCode}, by.values)
	require.Equal(w, 3, ok(send.Registry{DB: w.DB}.Get(w.Context(), "mail")).SentToday)
	verified := ok(w.tokens.Verify(w.Context(), fixture.Caller, wire.VerifyTokenRequest{Subject: "ann@example.com", Value: p.SentCode}))
	require.Equal(w, "ann@example.com", verified.To)
}

func (w *world) watcher() watch.Watcher {
	return watch.Watcher{Delivery: w.passwords.Delivery, Targets: &account{}}
}

// populateJobs writes the records that no backup has.
func (w *world) populateJobs() {
	ctx := w.Context()
	hook := wire.TargetSettings{Type: wire.TargetWebhook, URL: "https://example.com/hook", AutoRetries: new(1)}
	ok(target.Registry{DB: w.DB}.Put(ctx, "hook", wire.TargetRequest{TargetSettings: hook, Secret: new(signing.NewSecret())}))
	ok(w.watcher().StartScan(ctx, apikey.Caller{}, "directory", wire.Empty{}))
	ok(w.accounts().Backfill(ctx, w.Scanner))
	w.runJobs()
	scratch, _, err := guard.Records{Store: w.DB.Store}.Scratch(guard.Lockstep, guard.Options{})
	require.NoError(w, err)
	ok(scratch.Refresh(ctx))
}

func (w *world) runJobs() {
	ctx, watcher := w.Context(), w.watcher()
	require.NoError(w, errors.Join(watcher.Count(ctx), watcher.CountTerminals(ctx), watcher.Reopen(ctx)))
}

func (w *world) checkJobs() {
	ctx := w.Context()
	directory := ok(w.watcher().Get(ctx, "directory"))
	require.Equal(w, 1, directory.Users.States[wire.SyncFailed])
	require.True(w, directory.Scan.StartedAt.Equal(w.now))
	failed := ok(w.accounts().List(ctx, wire.AccountFilter{OutOfSync: new(true)})).Accounts
	require.Len(w, failed, 1)
	require.Equal(w, "refused", failed[0].UserID)

	// None is due, which each can only know from its record.
	before := w.records()
	w.runJobs()
	ok(w.accounts().Backfill(ctx, w.Scanner))
	require.Equal(w, before, w.records())
}
