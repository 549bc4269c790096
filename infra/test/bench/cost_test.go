package bench

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	service "github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/terminal"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/send"
	"github.com/lockstep/lockstep/shared/send/provider"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/pool"
	"github.com/lockstep/lockstep/shared/token"
	"github.com/lockstep/lockstep/shared/token/sending"
)

// usage is what work would cost on DynamoDB.
type usage struct{ roundTrips, readUnits, writeUnits int }

// meter counts by DynamoDB's rules: a read unit for each 4 KB, a write unit for
// each 1 KB, twice that in a transaction, and one for each index entry made or removed.
type meter struct {
	memstore.Store
	usage
}

// itemSize allows generously for the attributes' names, the revision, the times and two indexes' keys.
func itemSize(r store.Record) int {
	size := len(r.Key.Partition) + len(r.Key.Sort) + len(r.Data) + 50
	if !r.Schedule.CreatedAt.IsZero() {
		size += 170
	}
	return size
}

func units(size, unit int) int { return max(1, (size+unit-1)/unit) }

func (m *meter) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := m.Store.Get(ctx, key)
	m.roundTrips++
	m.readUnits += units(itemSize(record), 4096)
	return record, err
}

func (m *meter) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	records, err := m.Store.GetMany(ctx, keys...)
	m.roundTrips++
	m.readUnits += len(keys) - len(records)
	for _, record := range records {
		m.readUnits += units(itemSize(record), 4096)
	}
	return records, err
}

func (m *meter) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	records, err := m.Store.List(ctx, span)
	size := 0
	for _, record := range records {
		size += itemSize(record)
	}
	m.roundTrips++
	m.readUnits += units(size, 4096)
	return records, err
}

func (m *meter) Commit(ctx context.Context, writes ...store.Write) error {
	m.roundTrips++
	for _, write := range writes {
		old, _ := m.Store.Get(ctx, write.Key)
		m.writeUnits += units(max(itemSize(old), itemSize(write.Record)), 1024) * min(len(writes), 2)
		for _, index := range store.Indexes {
			before, after := old.Schedule.At(index), write.Schedule.At(index)
			for _, entry := range []time.Time{before, after} {
				if !before.Equal(after) && !entry.IsZero() {
					m.writeUnits++
				}
			}
		}
	}
	return m.Store.Commit(ctx, writes...)
}

// expect checks the usage since the last call. The page on performance prices these figures.
func (m *meter) expect(t *testing.T, work string, want usage) {
	t.Helper()
	if m.usage != want {
		t.Errorf("%s takes %+v, not %+v", work, m.usage, want)
	}
	m.usage = usage{}
}

func meteredDB(t *testing.T) (*meter, *txn.DB) {
	ring, err := keyring.Parse(keyring.Generate())
	require.NoError(t, err)
	m := &meter{}
	// A time's trailing zeros are not stored, so a real clock would vary the records' sizes.
	now := time.Now().Truncate(time.Second).Add(123 * time.Millisecond)
	return m, &txn.DB{Store: m, Keyring: ring, Clock: func() time.Time { return now }}
}

func withKey() apikey.Caller    { return fixture.Keyed(rand.Text()) }
func withoutKey() apikey.Caller { return fixture.Caller }

func TestCostOfTokens(t *testing.T) {
	m, db := meteredDB(t)
	tokens := token.Service{DB: db}
	for _, c := range []struct {
		name          string
		kind          wire.TokenKind
		caller        func() apikey.Caller
		issue, verify usage
	}{
		{"a rotating token", wire.KindRotating, withoutKey, usage{2, 2, 1}, usage{1, 2, 0}},
		{"a code", wire.KindCode, withoutKey, usage{2, 2, 1}, usage{2, 2, 1}},
		{"a code with idempotency keys", wire.KindCode, withKey, usage{2, 2, 4}, usage{2, 2, 4}},
	} {
		issued, err := tokens.Refresh(t.Context(), c.caller(), wire.RefreshRequest{Subject: c.name, Kind: &c.kind})
		require.NoError(t, err)
		m.expect(t, "issuing "+c.name, c.issue)
		_, err = tokens.Verify(t.Context(), c.caller(), wire.VerifyTokenRequest{Subject: c.name, Value: issued.Value})
		require.NoError(t, err)
		m.expect(t, "verifying "+c.name, c.verify)
	}
}

func TestCostOfSends(t *testing.T) {
	m, db := meteredDB(t)
	_, err := send.Registry{DB: db}.Put(t.Context(), "sms", harness.NewMailbox(t).Sender(wire.ChannelSMS))
	require.NoError(t, err)
	m.usage = usage{}
	sends := sending.Service{DB: db, Providers: &provider.Connector{}, Log: slog.New(slog.DiscardHandler), Metrics: metrics.Discard{}}
	key := rand.Text()
	for _, c := range []struct {
		name    string
		caller  apikey.Caller
		request wire.SendRequest
		want    usage
	}{
		{"a send", withoutKey(), wire.SendRequest{To: "+14155552671"}, usage{4, 12, 6}},
		{"a send with a clientKey and an idempotency key", fixture.Keyed(key), wire.SendRequest{To: "+14155552672", ClientKey: new("203.0.113.7")}, usage{6, 14, 13}},
		{"its repeat", fixture.Keyed(key), wire.SendRequest{To: "+14155552672", ClientKey: new("203.0.113.7")}, usage{10, 29, 14}},
	} {
		_, err := sends.Send(t.Context(), c.caller, c.request)
		require.NoError(t, err)
		m.expect(t, c.name, c.want)
	}
}

// A user's record grows with each change, until its history and its chain are full.
func TestCostOfPasswords(t *testing.T) {
	t.Run("the fifth", func(t *testing.T) { costOfPassword(t, 5, usage{7, 7, 18}, usage{11, 9, 23}, usage{3, 3, 1}) })
	t.Run("the seventieth", func(t *testing.T) { costOfPassword(t, 70, usage{7, 9, 30}, usage{11, 13, 43}, usage{3, 4, 1}) })
}

// stackPasswords is wired as the functions are, and has two webhooks.
func stackPasswords(t *testing.T, db *txn.DB, hasher service.Hasher) (sync *service.Service, deliver func(wire.Changed)) {
	require.NoError(t, target.Registry{DB: db}.Stamp(t.Context()))
	for _, name := range []string{"first", "second"} {
		request := harness.NewReceiver(t).Target()
		request.Default = true
		_, err := target.Registry{DB: db}.Put(t.Context(), name, request)
		require.NoError(t, err)
	}
	sync = fixture.Passwords(db, hasher, memory.New(), metrics.Discard{})
	sync.Delivery.Targets = &target.Mirror{}
	targets := pool.New(pool.Options{})
	t.Cleanup(func() { targets.Close() })
	return sync, func(changed wire.Changed) {
		_, err := delivery.Worker{Service: sync.Delivery, Targets: targets}.Handle(t.Context(), queue.Message{TaskID: changed.Task.TaskID})
		require.NoError(t, err)
	}
}

func costOfPassword(t *testing.T, nth int, change, delivered, login usage) {
	m, db := meteredDB(t)
	sync, deliver := stackPasswords(t, db, hash.New())
	for range nth - 1 {
		changed, err := sync.Reset(t.Context(), fixture.Named("shop"), wire.ResetRequest{UserID: "alice", NewPassword: password})
		require.NoError(t, err)
		deliver(changed)
	}
	m.usage = usage{}

	caller := withKey()
	caller.Name = "shop"
	changed, err := sync.Change(t.Context(), caller, wire.ChangeRequest{UserID: "alice", OldPassword: password, NewPassword: "another password"})
	require.NoError(t, err)
	m.expect(t, "the change", change)
	deliver(changed)
	m.expect(t, "its delivery to two targets", delivered)
	// The first login reads the targets too, in a round trip that it makes anyway.
	for _, want := range []usage{{login.roundTrips, login.readUnits + 1, login.writeUnits}, login} {
		_, err = sync.Verify(t.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: "alice", Password: "another password"})
		require.NoError(t, err)
		m.expect(t, "a login", want)
	}
}

// The terminal has three users, each at their fifth password.
func TestCostOfPolls(t *testing.T) {
	m, db := meteredDB(t)
	now := db.Now()
	db.Clock = func() time.Time { return now }
	passwords := fixture.Passwords(db, hash.New(), memory.New(), metrics.Discard{})
	reset := func(user string) {
		_, err := passwords.Reset(t.Context(), fixture.Named("shop"), wire.ResetRequest{UserID: user, NewPassword: password})
		require.NoError(t, err)
	}
	for range 5 {
		for _, user := range usersOf(0) {
			reset(user)
		}
	}
	server, held := terminal.Server{Passwords: passwords}, stamps{}
	secret := joinInProcess(t, server, 0)
	poll := func(wantUsers int) {
		from, _, err := server.Authenticate(t.Context(), terminalName(0), signedHeader(t, secret, now), nil)
		require.NoError(t, err)
		answer, err := server.Poll(t.Context(), from, "", held.poll(wire.DefaultPollSeconds))
		require.NoError(t, err)
		require.Len(t, answer.Users, wantUsers)
		held.take(answer)
	}
	poll(3)
	reset(usersOf(0)[0])
	m.usage = usage{}

	poll(1)
	m.expect(t, "a poll that brings a change", usage{5, 7, 0})
	poll(0)
	m.expect(t, "an idle poll", usage{2, 4, 0})

	now = now.Add(time.Hour - time.Millisecond)
	poll(0) // Other terminals' polls keep the list of targets in the cache.
	now, m.usage = now.Add(time.Millisecond), usage{}
	poll(0)
	m.expect(t, "the hourly poll", usage{13, 14, 1})
}

func TestCostOfCountingTerminals(t *testing.T) {
	m, db := meteredDB(t)
	server := terminal.Server{Passwords: fixture.Passwords(db, hash.New(), memory.New(), metrics.Discard{})}
	for i := range 1000 {
		joinInProcess(t, server, i)
	}
	m.usage = usage{}
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		_, err := terminal.Tally(tx, "", map[wire.TerminalState]int{})
		return err
	}))
	m.expect(t, "a count of 1,000 terminals", usage{1, 121, 0})
}

// joinInProcess returns the secret of the ith terminal's polls.
func joinInProcess(t *testing.T, server terminal.Server, i int) string {
	db, nonce := server.Passwords.DB, rand.Text()
	offer, err := terminal.Registry{DB: db}.Put(t.Context(), terminalName(i), wire.TerminalRequest{Users: usersOf(i), AllowChanges: true})
	require.NoError(t, err)
	from, _, err := server.AuthenticateCode(t.Context(), offer.Name, signedHeader(t, terminal.JoinSecret(offer.JoinCode), db.Now()), nil)
	require.NoError(t, err)
	_, err = server.Join(t.Context(), from, "", wire.JoinRequest{Nonce: nonce})
	require.NoError(t, err)
	return terminal.PollSecret(offer.JoinCode, nonce)
}

func signedHeader(t *testing.T, secret string, now time.Time) http.Header {
	header := http.Header{}
	require.NoError(t, signing.Sign(header, secret, rand.Text(), now, nil))
	return header
}
