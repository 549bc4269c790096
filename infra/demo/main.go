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

const timeout = 3 * time.Minute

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
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	folder, err := os.MkdirTemp("", "lockstep-demo-")
	if err != nil {
		return err
	}
	d := newDemo(binary, folder)
	if err := errors.Join(d.runSteps(ctx), d.stopAll()); err != nil {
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

// demo holds the three nodes, and the failed task that the last step retries.
type demo struct {
	terminal, serverA, serverB *node
	failed                     client.Task
}

func newDemo(binary, folder string) *demo {
	named := func(name string) *node {
		return &node{name: name, binary: binary, folder: folder}
	}
	return &demo{terminal: named("terminal"), serverA: named("server_a"), serverB: named("server_b")}
}

func (d *demo) runSteps(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Start a terminal and two servers, and make the servers the terminal's targets", d.connect},
		{fmt.Sprintf("Issue a one-time code, and enter it %d times at once", burst), d.raceForCode},
		{"Set a password on the terminal, change it there, and log in on both servers", d.changePassword},
		{"Stop server_b and change the password again: the task retries, then fails", d.changeDuringOutage},
		{"Start server_b, and retry the task as an operator", d.retry},
	} {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) nodes() []*node { return []*node{d.terminal, d.serverA, d.serverB} }

func (d *demo) stopAll() (err error) {
	for _, n := range d.nodes() {
		err = errors.Join(err, n.stop())
	}
	return err
}

func (d *demo) connect(ctx context.Context) error {
	for _, n := range d.nodes() {
		if err := n.start(ctx); err != nil {
			return err
		}
		if err := check(n.name+" at "+n.url(), outcome(n.Health(ctx)), "ok"); err != nil {
			return err
		}
	}
	for _, server := range []*node{d.serverA, d.serverB} {
		source, err := server.PutSource(ctx, d.terminal.name, client.SourceRequest{Users: []string{"*"}})
		if err != nil {
			return err
		}
		settings := client.TargetSettings{Type: client.TargetWebhook, URL: server.url() + "/v1/deltas/" + source.Name, Default: true}
		if _, err := d.terminal.PutTarget(ctx, server.name, client.TargetRequest{TargetSettings: settings, Secret: &source.Secret}); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) raceForCode(ctx context.Context) error {
	code, err := d.serverA.RefreshToken(ctx, client.RefreshRequest{Subject: user})
	if err != nil {
		return err
	}
	outcomes := make([]string, burst)
	var calls sync.WaitGroup
	for i := range outcomes {
		calls.Go(func() {
			_, err := d.serverA.VerifyToken(ctx, client.VerifyTokenRequest{Subject: user, Value: code.Value})
			outcomes[i] = outcome(err)
		})
	}
	calls.Wait()
	return check("code "+code.Value, tally(outcomes), fmt.Sprintf("1 ok, %d used", burst-1))
}

func (d *demo) changePassword(ctx context.Context) error {
	reset, err := d.terminal.ResetPassword(ctx, client.ResetRequest{UserID: user, NewPassword: firstPassword})
	if err != nil {
		return err
	}
	if _, err := d.awaitTask(ctx, reset.Task, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	if _, err := d.change(ctx, firstPassword, secondPassword, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	return errors.Join(d.serverA.checkPassword(ctx, secondPassword, firstPassword), d.serverB.checkPassword(ctx, secondPassword, firstPassword))
}

func (d *demo) changeDuringOutage(ctx context.Context) (err error) {
	if err := d.serverB.stop(); err != nil {
		return err
	}
	if d.failed, err = d.change(ctx, secondPassword, thirdPassword, "FAILED (retries_exhausted); server_a COMMITTED, server_b FAILED"); err != nil {
		return err
	}
	showTimeline(d.failed)
	return errors.Join(
		check("attempts", attempts(d.failed), 4),
		d.openFailures(ctx, 1),
		d.serverA.checkPassword(ctx, thirdPassword, secondPassword),
	)
}

func (d *demo) retry(ctx context.Context) error {
	if err := d.serverB.start(ctx); err != nil {
		return err
	}
	if err := check("server_b, still behind, with the old password", d.serverB.login(ctx, secondPassword), "ok"); err != nil {
		return err
	}
	task, err := d.terminal.RetryTask(ctx, d.failed.TaskID, client.RetryRequest{})
	if err != nil {
		return err
	}
	if _, err := d.awaitTask(ctx, task, "COMMITTED; server_a COMMITTED, server_b COMMITTED"); err != nil {
		return err
	}
	return errors.Join(d.serverB.checkPassword(ctx, thirdPassword, secondPassword), d.openFailures(ctx, 0))
}

func (d *demo) change(ctx context.Context, from, to, want string) (client.Task, error) {
	changed, err := d.terminal.ChangePassword(ctx, client.ChangeRequest{UserID: user, OldPassword: from, NewPassword: to})
	if err != nil {
		return client.Task{}, err
	}
	return d.awaitTask(ctx, changed.Task, want)
}

func (d *demo) awaitTask(ctx context.Context, task client.Task, want string) (client.Task, error) {
	task, err := d.terminal.WaitTask(ctx, task.TaskID)
	if err != nil {
		return task, err
	}
	return task, check(fmt.Sprintf("task for version %d", task.Version), summary(task), want)
}

func (d *demo) openFailures(ctx context.Context, want int) error {
	list, err := d.terminal.ListTasks(ctx, client.TaskFilter{Status: client.Failed, Open: new(true)})
	if err != nil {
		return err
	}
	return check("failures that wait for an operator", len(list.Tasks), want)
}

func (n *node) checkPassword(ctx context.Context, current, old string) error {
	return errors.Join(
		check(n.name+" with the new password", n.login(ctx, current), "ok"),
		check(n.name+" with the old password", n.login(ctx, old), "mismatch"),
	)
}

func (n *node) login(ctx context.Context, password string) string {
	_, err := n.VerifyPassword(ctx, client.VerifyPasswordRequest{UserID: user, Password: password})
	return outcome(err)
}
