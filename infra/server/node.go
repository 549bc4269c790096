package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/target/pool"
)

// Node is a running server: the API, the worker and the sweeper.
type Node struct {
	// URL is where the API answers.
	URL string
	// MetricsURL is empty unless the node was given an address for metrics.
	MetricsURL string
	State      *State

	log *slog.Logger
	// jobs run side by side until their context ends; then opened is closed, last first.
	jobs   []func(context.Context) error
	opened []io.Closer

	stop    context.CancelFunc
	stopped chan struct{}
	err     error
}

// Start returns a node that serves, until ctx ends or Stop is called.
func Start(ctx context.Context, config Config, log *slog.Logger) (*Node, error) {
	n := &Node{log: log, stopped: make(chan struct{})}
	if err := n.assemble(ctx, config); err != nil {
		_ = n.close() // The first error is the one to fix.
		return nil, err
	}
	log.InfoContext(ctx, "serving", "url", n.URL, "metricsUrl", n.MetricsURL, "newStore", n.State.New)
	ctx, n.stop = context.WithCancel(ctx)
	go n.run(ctx)
	return n, nil
}

// Wait returns when the node has stopped, with the fault that stopped it, if any.
func (n *Node) Wait() error {
	<-n.stopped
	return n.err
}

// Stop takes no more work, finishes the requests and deliveries that have
// begun, and closes the store.
func (n *Node) Stop() error {
	n.stop()
	return n.Wait()
}

func (n *Node) assemble(ctx context.Context, config Config) error {
	if err := cmp.Or(config.settings().Validate(), config.policy().Validate()); err != nil {
		return err
	}
	// The state comes late, so that a start that cannot serve creates nothing.
	port, err := n.listen(ctx, "--listen", config.Listen)
	if err != nil {
		return err
	}
	if port.tls, err = n.secure(ctx, config.TLS); err != nil {
		return err
	}
	recorder, err := n.monitor(ctx, config.Monitoring)
	if err != nil {
		return err
	}
	queues, err := n.openQueues(ctx, config)
	if err != nil {
		return err
	}
	if err := n.openState(ctx, config.Location); err != nil {
		return err
	}
	targets := pool.New(pool.Options{})
	n.opened = append(n.opened, closer(targets.Close))
	deliveries := n.startDelivery(ctx, config, queues, targets, recorder)
	n.serve(port, handler(&password.Service{DB: n.State.DB, Delivery: deliveries, Hasher: hash.New(), Policy: config.policy()}, targets))
	n.URL = port.url()
	if port.tls == nil && !port.address().IP.IsLoopback() {
		n.log.WarnContext(ctx, "keys and passwords reach this address unencrypted; set --tls-cert and --tls-key, or put a TLS proxy in front", "listen", config.Listen)
	}
	return nil
}

func (n *Node) openState(ctx context.Context, location Location) (err error) {
	if err := location.checkBeforeServing(); err != nil {
		return err
	}
	if location.SQLite() {
		lock, err := location.Lock()
		if err != nil {
			return err
		}
		n.opened = append(n.opened, lock)
	}
	if n.State, err = location.OpenOrCreate(ctx); err != nil {
		return err
	}
	n.opened = append(n.opened, n.State)
	if n.State.guard != nil {
		n.repeat(watchClock(n.State.guard))
	}
	switch store, ok := n.State.Store.(purger); {
	case ok && n.State.guard != nil:
		n.repeat(guardedPurge(store, n.State.guard))
	case ok:
		n.repeat(location.steadyPurge(store, n.log))
	}
	return nil
}

func (n *Node) serve(port listener, handler http.Handler) {
	n.jobs = append(n.jobs, func(ctx context.Context) error { return port.serve(ctx, handler, n.log) })
}

func (n *Node) repeat(c chore) {
	n.background(func(ctx context.Context) { c.repeat(ctx, n.log) })
}

func (n *Node) background(job func(context.Context)) {
	n.jobs = append(n.jobs, func(ctx context.Context) error {
		job(ctx)
		return nil
	})
}

func (n *Node) run(ctx context.Context) {
	defer close(n.stopped)
	defer n.stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, job := range n.jobs {
		group.Go(func() error { return job(ctx) })
	}
	<-ctx.Done()
	n.log.Info("stopping")
	n.err = errors.Join(group.Wait(), n.close())
	n.log.Info("stopped")
}

func (n *Node) close() (err error) {
	for _, opened := range slices.Backward(n.opened) {
		if closing := opened.Close(); !errors.Is(closing, net.ErrClosed) { // A server closes its own port.
			err = errors.Join(err, closing)
		}
	}
	return err
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}
