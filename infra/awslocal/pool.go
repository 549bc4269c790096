package awslocal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
)

// maxInstances is a function's concurrency. Further calls wait.
const maxInstances = 8

// PoolConfig says how to run one function.
type PoolConfig struct {
	// Emulator and Bootstrap are the paths of the two programs.
	Emulator, Bootstrap string
	// Env is the function's whole environment.
	Env     []string
	Timeout time.Duration
	// Log gets each line that the function prints. It may be called concurrently.
	Log func(line string)
}

// Pool runs a function's real bootstrap under AWS's runtime interface emulator, the
// program that `sam local` runs inside its containers. As on Lambda, there is one
// process for each call in flight, kept warm for the next. The emulator itself panics on
// calls that overlap.
type Pool struct {
	config PoolConfig
	slots  chan struct{}

	mu     sync.Mutex
	idle   []*instance
	all    map[*instance]bool
	closed bool
}

// NewPool returns a pool, which starts no process before its first call.
func NewPool(config PoolConfig) *Pool {
	return &Pool{config: config, slots: make(chan struct{}, maxInstances), all: map[*instance]bool{}}
}

// Invoke gives the function an event and returns its answer. A handler's error,
// a crash and a timeout are errors.
func (p *Pool) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	inst, err := p.take()
	if err != nil {
		return nil, err
	}
	// As on Lambda, an invocation outlives a caller who gives up.
	answer, err := inst.invoke(context.WithoutCancel(ctx), event)
	if err != nil {
		inst.stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		delete(p.all, inst)
	} else if p.all[inst] {
		p.idle = append(p.idle, inst)
	}
	return answer, err
}

func (p *Pool) take() (*instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the function has been shut down")
	}
	if last := len(p.idle) - 1; last >= 0 {
		inst := p.idle[last]
		p.idle = p.idle[:last]
		return inst, nil
	}
	inst, err := start(p.config)
	if err == nil {
		p.all[inst] = true
	}
	return inst, err
}

// Kill ends every process, in the middle of its call or not. The next call starts cold.
func (p *Pool) Kill() {
	p.mu.Lock()
	all := p.all
	p.all, p.idle = map[*instance]bool{}, nil
	p.mu.Unlock()
	for inst := range all {
		inst.stop()
	}
}

// Close ends every process, and makes later calls fail.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Kill()
}

// Activate starts the admin function, which gives a new table its first key. A
// function that could not start answers 503 rather than fail, so this reads the answer.
func Activate(ctx context.Context, admin func(context.Context, []byte) ([]byte, error)) error {
	text, err := admin(ctx, events.HealthCheck)
	if err != nil {
		return err
	}
	var answer struct {
		StatusCode int
		Body       string
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("the admin function answered its health check with %d: %s", answer.StatusCode, answer.Body)
	}
	return nil
}
