// Command demo runs Lockstep's main job on three real processes, a terminal and
// two servers. It checks each step, and exits with status 1 if one is wrong.
//
// Usage: demo PATH-OF-LOCKSTEP
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/shared/client"
)

const patience = 3 * time.Minute

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-LOCKSTEP")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery step gave the expected result.")
}

func run(binary string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	folder, err := os.MkdirTemp("", "lockstep-demo-")
	if err != nil {
		return err
	}
	s := newStory(binary, folder)
	if err := errors.Join(s.tell(ctx), s.stopAll()); err != nil {
		return fmt.Errorf("%w\nThe nodes' logs are in %s", err, folder)
	}
	return os.RemoveAll(folder)
}

const (
	user  = "alice"
	burst = 100

	firstPassword  = "correct horse battery"
	secondPassword = "staple in the harbour"
	thirdPassword  = "a lantern at low tide"
)

// story is the demo's three nodes, and what its steps pass on.
type story struct {
	terminal, serverA, serverB *node
	failed                     client.Task
}

func newStory(binary, folder string) *story {
	named := func(name string) *node {
		return &node{name: name, binary: binary, folder: folder}
	}
	return &story{terminal: named("terminal"), serverA: named("server_a"), serverB: named("server_b")}
}

func (s *story) tell(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Start a terminal and two servers, and make the servers the terminal's targets", s.connect},
		{fmt.Sprintf("Issue a one-time code, and enter it %d times at once", burst), s.raceForCode},
		{"Set a password on the terminal, change it there, and log in on both servers", s.changePassword},
		{"Stop server_b and change the password again: the task retries, then fails", s.changeDuringOutage},
		{"Start server_b, and retry the task as an operator", s.retry},
	} {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) nodes() []*node { return []*node{s.terminal, s.serverA, s.serverB} }

func (s *story) stopAll() (err error) {
	for _, n := range s.nodes() {
		err = errors.Join(err, n.stop())
	}
	return err
}

func (s *story) connect(ctx context.Context) error {
	for _, n := range s.nodes() {
		if err := n.start(ctx); err != nil {
			return err
		}
		if err := check(n.name+" at "+n.url(), outcome(n.Health(ctx)), "ok"); err != nil {
			return err
		}
	}
	for _, server := range []*node{s.serverA, s.serverB} {
		source, err := server.PutSource(ctx, s.terminal.name, client.SourceRequest{Users: []string{"*"}})
		if err != nil {
			return err
		}
		settings := client.TargetSettings{Type: client.TargetWebhook, URL: server.url() + "/v1/deltas/" + source.Name, Default: true}
		if _, err := s.terminal.PutTarget(ctx, server.name, client.TargetRequest{TargetSettings: settings, Secret: &source.Secret}); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) raceForCode(ctx context.Context) error {
	code, err := s.serverA.RefreshToken(ctx, client.RefreshRequest{Subject: user})
	if err != nil {
		return err
	}
	outcomes := make([]string, burst)
	var calls sync.WaitGroup
	for i := range outcomes {
		calls.Go(func() {
			_, err := s.serverA.VerifyToken(ctx, client.VerifyTokenRequest{Subject: user, Value: code.Value})
			outcomes[i] = outcome(err)
		})
	}
	calls.Wait()
	return check("code "+code.Value, tally(outcomes), fmt.Sprintf("1 ok, %d used", burst-1))
}

func (s *story) changePassword(ctx context.Context) error {
	reset, err := s.terminal.ResetPassword(ctx, client.ResetRequest{UserID: user, NewPassword: firstPassword})
	if err != nil {
		return err
	}
	if _, err := s.settle(ctx, reset.Task, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	if _, err := s.change(ctx, firstPassword, secondPassword, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	return errors.Join(s.serverA.holds(ctx, secondPassword, firstPassword), s.serverB.holds(ctx, secondPassword, firstPassword))
}

func (s *story) changeDuringOutage(ctx context.Context) (err error) {
	if err := s.serverB.stop(); err != nil {
		return err
	}
	if s.failed, err = s.change(ctx, secondPassword, thirdPassword, "FAILED (retries_exhausted); server_a COMMITTED, server_b FAILED"); err != nil {
		return err
	}
	showTimeline(s.failed)
	return errors.Join(
		check("attempts", attempts(s.failed), 4),
		s.openFailures(ctx, 1),
		s.serverA.holds(ctx, thirdPassword, secondPassword),
	)
}

func (s *story) retry(ctx context.Context) error {
	if err := s.serverB.start(ctx); err != nil {
		return err
	}
	if err := check("server_b, still behind, with the old password", s.serverB.login(ctx, secondPassword), "ok"); err != nil {
		return err
	}
	task, err := s.terminal.RetryTask(ctx, s.failed.TaskID, client.RetryRequest{})
	if err != nil {
		return err
	}
	if _, err := s.settle(ctx, task, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	return errors.Join(s.serverB.holds(ctx, thirdPassword, secondPassword), s.openFailures(ctx, 0))
}

func (s *story) change(ctx context.Context, from, to, want string) (client.Task, error) {
	changed, err := s.terminal.ChangePassword(ctx, client.ChangeRequest{UserID: user, OldPassword: from, NewPassword: to})
	if err != nil {
		return client.Task{}, err
	}
	return s.settle(ctx, changed.Task, want)
}

func (s *story) settle(ctx context.Context, task client.Task, want string) (client.Task, error) {
	task, err := s.terminal.WaitTask(ctx, task.TaskID)
	if err != nil {
		return task, err
	}
	return task, check(fmt.Sprintf("task for version %d", task.Version), summary(task), want)
}

func (s *story) openFailures(ctx context.Context, want int) error {
	list, err := s.terminal.ListTasks(ctx, client.TaskFilter{Status: client.Failed, Open: new(true)})
	if err != nil {
		return err
	}
	return check("failures that wait for an operator", len(list.Tasks), want)
}

func (n *node) holds(ctx context.Context, current, old string) error {
	return errors.Join(
		check(n.name+" with the new password", n.login(ctx, current), "ok"),
		check(n.name+" with the old password", n.login(ctx, old), "mismatch"),
	)
}

func (n *node) login(ctx context.Context, password string) string {
	_, err := n.VerifyPassword(ctx, client.VerifyPasswordRequest{UserID: user, Password: password})
	return outcome(err)
}
