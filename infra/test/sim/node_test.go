package sim

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/upstream"
	"github.com/lockstep/lockstep/shared/password/watch"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

// node is one deployment: a store, and the processes that share it.
type node struct {
	*world
	metrics.Discard
	name string
	// embedded is a terminal: one process, whose store and queue die with it.
	embedded bool
	// db reaches the store without faults, for setting up and for checking.
	db      *txn.DB
	peers   map[string]*node
	systems map[string]*system
	// site takes the place of those two in the stories of a pair and of terminals.
	site *site
	// role is set in the story of terminals.
	role role

	// clockError is how far all of its clocks are wrong, even after the faults.
	clockError time.Duration
	// restores counts the times that its store was replaced by a backup.
	restores atomic.Int64

	processes    []*process
	deadLetters  []queue.Message
	openFailures int
	ledger
}

// role is what a story adds to a node.
type role interface {
	equip(*process)
	// committed judges the node after a commit. The caller holds mu.
	committed([]store.Write)
}

func (n *node) play(r role) {
	n.role = r
	for _, p := range n.processes {
		r.equip(p)
	}
}

func (w *world) newNode(name string, processes int) *node {
	ring, err := keyring.Parse(keyring.Generate())
	if err != nil {
		panic(err)
	}
	n := &node{
		world: w, name: name, embedded: processes == 1, db: &txn.DB{Store: &memstore.Store{}, Keyring: ring},
		peers: map[string]*node{}, systems: map[string]*system{}, ledger: newLedger(),
	}
	if err := (target.Registry{DB: n.db}).Stamp(context.Background()); err != nil {
		panic(err)
	}
	for i := range processes {
		n.processes = append(n.processes, n.newProcess(i))
	}
	w.nodes = append(w.nodes, n)
	return n
}

// OpenFailures is the level that the alarm watches.
func (n *node) OpenFailures(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.openFailures = count
}

func (n *node) anyProcess(label string) *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return oneOf(n.rng(label), n.processes...)
}

// process is the product, wired to parts that fail.
type process struct {
	*node
	label          string
	slot           int
	dead           atomic.Bool
	era            int64 // the node's restores as it started
	tokens         token.Service
	passwords      *password.Service
	worker         delivery.Worker
	watcher        watch.Watcher
	accounts       account.Service
	authenticators authenticator.Service
	// A joined terminal has upstream, and its server has routes.
	upstream *upstream.Link
	routes   http.Handler
}

func (n *node) newProcess(slot int) *process {
	p := &process{node: n, label: fmt.Sprint(n.name, slot), slot: slot, era: n.restores.Load()}
	skew := upTo(n.rng(p.label), 2*n.maxSkew+1) - n.maxSkew
	db := &txn.DB{Store: faultyStore{p}, Keyring: n.db.Keyring, Clock: func() time.Time {
		if n.faultsOff.Load() {
			return time.Now().Add(n.clockError)
		}
		return time.Now().Add(n.clockError + skew)
	}}
	p.tokens = token.Service{DB: db}
	p.passwords = fixture.Passwords(db, n.hasher, faultyQueue{p}, n)
	p.passwords.Delivery.Settings, p.passwords.Delivery.Targets = n.settings, &target.Mirror{}
	p.watcher = watch.Watcher{Delivery: p.passwords.Delivery, Targets: p}
	p.worker = delivery.Worker{Service: p.passwords.Delivery, Targets: p, DeadLetters: deadLetterQueue{p}}
	p.accounts, p.authenticators = account.Service{DB: db, Passwords: p.passwords}, authenticator.Service{DB: db}
	if n.role != nil {
		n.role.equip(p)
	}
	return p
}

// outlived reports whether the store that the process was using is gone.
func (p *process) outlived() bool { return p.era != p.restores.Load() }

// reach is world.call for a process, which does nothing more once it is dead.
func (p *process) reach(label string, weight float64, effect func() error) error {
	if p.dead.Load() {
		return errFault
	}
	return p.call(p.label+label, weight, effect)
}

func (n *node) crash() { n.replace(n.rng("crash").IntN(len(n.processes))) }

// replace crashes a process. What it has already sent may still arrive.
func (n *node) replace(slot int) {
	next := n.newProcess(slot)
	n.mu.Lock()
	n.note("crash", "%s", next.label)
	n.processes[slot].dead.Store(true)
	n.mu.Unlock()
	// A server that fails to recover does not start, and is started again.
	for n.embedded && next.passwords.Delivery.Resume(context.Background()) != nil {
		next.dead.Store(true)
		next = n.newProcess(slot)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.processes[slot] = next
}

// sweep starts each sweep on time, so slow ones overlap as they do on a schedule.
func (n *node) sweep() {
	for rng := n.rng("sweeper " + n.name); n.sleep(20*time.Second + upTo(rng, 10*time.Second)); {
		n.after(0, func() { _ = n.anyProcess("sweep").accounts.Sweep(context.Background()) })
	}
}

// quickHasher writes hashes in the shapes of real ones. Unsalted, it gives the
// same hash when a password returns, which is the hard case for a fence.
type quickHasher struct{ salted bool }

const saltedPrefix = "$argon2id$v=19$m=8,t=1,p=1$"

func sha(password string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(password))) }

func withSalt(salt, password string) string {
	key := sha256.Sum256([]byte(salt + password))
	return saltedPrefix + salt + "$" + base64.RawStdEncoding.EncodeToString(key[:])
}

func (quickHasher) Acquire(context.Context, bool) (func(), error) { return func() {}, nil }

func (quickHasher) Costly(string) bool { return false }

func (h quickHasher) Hash(_ context.Context, password string) (string, error) {
	if h.salted {
		return withSalt(rand.Text()[:16], password), nil
	}
	return sha(password), nil
}

func (quickHasher) Check(_ context.Context, hash, guess string) (bool, string, error) {
	return opens(hash, guess), sha(guess), nil
}

// ssha is a password as a directory holds it.
func ssha(salt, password string) string {
	key := sha1.Sum([]byte(password + salt))
	return "{SSHA}" + base64.StdEncoding.EncodeToString(append(key[:], salt...))
}

// opens reports whether a password fits a node's hash, or a directory's or a cache's value.
func opens(value, password string) bool {
	if encoded, ok := strings.CutPrefix(value, "{SSHA}"); ok {
		raw, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && value == ssha(string(raw[sha1.Size:]), password)
	}
	if rest, ok := strings.CutPrefix(value, saltedPrefix); ok {
		salt, _, _ := strings.Cut(rest, "$")
		return value == withSalt(salt, password)
	}
	return "sha256:"+strings.TrimPrefix(value, "sha256:") == sha(password)
}
