package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const (
	parallelRetries = 8

	heldRisk = "the user may have changed the password since the backup"
)

type taskRetry struct {
	ID          string `arg:"" optional:"" name:"task" help:"The task's ID."`
	All         bool   `help:"Retry every open failure."`
	Target      string `placeholder:"NAME" help:"With --all, only the failures that have not reached this target. With --force, overwrite only this target."`
	Force       bool   `help:"Overwrite a password that someone else set on a target."`
	IncludeHeld bool   `help:"With --all: also send the changes that a restore held."`
	Confirmation
	Waiting
}

func (taskRetry) Help() string {
	return `A retry covers every target that the task has not reached. A force names the targets that it will overwrite, and asks first when run interactively. In a script, --all --force needs --yes.

    lockstep task retry --target directory --all --wait
    lockstep task retry TASK --force
    lockstep task retry TASK --force --target directory --yes`
}

func (c taskRetry) Validate() error {
	switch {
	case c.All == (c.ID != ""):
		return errors.New("give either a task's ID or --all")
	case c.Target != "" && !c.All && !c.Force:
		return errors.New("--target needs --all or --force")
	case c.IncludeHeld && !c.All:
		return errors.New("--include-held needs --all")
	}
	return nil
}

func (c taskRetry) Run(ctx context.Context, s session) error {
	if c.All {
		return c.retryAll(ctx, s)
	}
	var request client.RetryRequest
	if c.Force {
		var err error
		if request, err = c.confirmForce(ctx, s); err != nil {
			return err
		}
	}
	task, err := s.RetryTask(ctx, c.ID, request)
	if err == nil && c.Force && !request.Force {
		s.note("Retried without a force: no target of this task can be overwritten.")
	}
	return c.report(ctx, s, &task, &task, err)
}

// confirmForce shows what a force of one task would overwrite, and returns the
// request for just that.
func (c taskRetry) confirmForce(ctx context.Context, s session) (client.RetryRequest, error) {
	task, err := s.Task(ctx, c.ID)
	if err != nil {
		return client.RetryRequest{}, s.fail(err)
	}
	request := c.request(task)
	if c.Target != "" && !request.Force {
		request.Force, request.Targets = true, []string{c.Target} // The server refuses it, and says why.
		return request, nil
	}
	c.noteUnforcible(s, task)
	if !request.Force {
		return request, nil
	}
	s.note("A force overwrites the password of %s on %s with version %d.", task.UserID, strings.Join(request.Targets, ", "), task.Version)
	if task.Held {
		s.note("A restore held this change: %s.", heldRisk)
	}
	if err := noteLateForces(ctx, s, request.Targets); err != nil {
		return request, err
	}
	return request, c.confirm(ctx, s.output, "Overwrite?")
}

// noteLateForces names those of the targets on which no worker can carry out a force.
func noteLateForces(ctx context.Context, s session, forced []string) error {
	list, err := s.ListTargets(ctx)
	if err != nil {
		return s.fail(err)
	}
	for _, t := range list.Targets {
		if t.HashFormat == string(verifier.Password) && slices.Contains(forced, t.Name) {
			s.note("%s takes only the password itself, so a force is carried out there at the user's next login here or new password. Until then the task is needs_plaintext.", t.Name)
		}
	}
	return nil
}

// request makes a force conditional on the task being as the operator saw it.
func (c taskRetry) request(task client.Task) client.RetryRequest {
	if !c.Force {
		return client.RetryRequest{}
	}
	targets := c.toOverwrite(task)
	return client.RetryRequest{Force: len(targets) > 0, Targets: targets, IfUpdatedAt: &task.UpdatedAt}
}

func (c taskRetry) covers(d client.Delivery) bool { return c.Target == "" || d.Target == c.Target }

func (c taskRetry) toOverwrite(task client.Task) []string {
	return targetsWhere(task, func(d client.Delivery) bool { return d.Forcible && c.covers(d) })
}

// noteUnforcible says once for each target why a force would not overwrite it.
func (c taskRetry) noteUnforcible(s session, tasks ...client.Task) {
	noted := map[string]bool{}
	for _, task := range tasks {
		for _, d := range task.Deliveries {
			if task.Open && task.Status == client.Failed && d.Reason == client.ReasonConflict && !d.Forcible && c.covers(d) && !noted[d.Target] {
				noted[d.Target] = true
				s.note("A force can't overwrite %s: %s", d.Target, d.Error)
			}
		}
	}
}

func (c taskRetry) retryAll(ctx context.Context, s session) error {
	// The list is read first, or a task that fails again might be retried twice.
	failures, err := c.failures(ctx, s)
	if err != nil {
		return s.fail(err)
	}
	chosen, undecided, err := c.chooseHeld(ctx, s, failures)
	if err != nil {
		return err
	}
	if c.Force && len(chosen) > 0 {
		if err := c.confirmForceOfAll(ctx, s, chosen); err != nil {
			return err
		}
	}
	tasks, err := eachTask(ctx, chosen, func(ctx context.Context, task client.Task) (client.Task, error) {
		return s.RetryTask(ctx, task.TaskID, c.request(task))
	})
	if err == nil && c.Wait {
		tasks, err = eachTask(ctx, tasks, func(ctx context.Context, task client.Task) (client.Task, error) { return s.WaitTask(ctx, task.TaskID) })
	}
	if err != nil {
		return s.fail(fmt.Errorf("stopped partway; running this again is safe: %w", err))
	}
	if err := s.show(client.TaskList{Tasks: tasks}, nil, func(p *page) {
		if len(tasks) > 0 {
			p.tasks(tasks)
			p.gap()
		}
		p.line("Retried %s.", count(len(tasks), "task"))
	}); err != nil {
		return err
	}
	s.noteAwaitedLogins(tasks)
	return c.incomplete(tasks, len(chosen)-len(tasks), undecided)
}

// incomplete returns a refusal that lists what retry --all left undone, or nil.
func (c taskRetry) incomplete(retried []client.Task, changed, held int) error {
	var causes []string
	if failed := tasksWhere(retried, func(t client.Task) bool { return t.Status == client.Failed && t.Open }); len(failed) > 0 {
		causes = append(causes, fmt.Sprintf("%s failed again, on %s", count(len(failed), "task"), targetsOf(failed, unconfirmed)))
	}
	if c.Force && changed > 0 {
		causes = append(causes, fmt.Sprintf("left out %s that changed meanwhile", count(changed, "task")))
	}
	if held > 0 {
		causes = append(causes, fmt.Sprintf("left out %s that a restore held, since %s; retry or cancel each by its ID, or add --include-held", count(held, "task"), heldRisk))
	}
	if len(causes) == 0 {
		return nil
	}
	return refusal("%s", strings.Join(causes, "; "))
}

// chooseHeld drops the tasks that a restore held, unless the operator wants them
// sent. It also counts those that were dropped because nobody could be asked.
func (c taskRetry) chooseHeld(ctx context.Context, s session, failures []client.Task) (chosen []client.Task, undecided int, err error) {
	held := tasksWhere(failures, func(t client.Task) bool { return t.Held })
	if len(held) == 0 || c.IncludeHeld {
		return failures, 0, nil
	}
	others := tasksWhere(failures, func(t client.Task) bool { return !t.Held })
	if !c.asks() {
		return others, len(held), nil
	}
	s.noteTable(func(p *page) { p.tasks(held) })
	yes, err := s.ask(ctx, fmt.Sprintf("A restore held %s, and %s. Send what was held too?", count(len(held), "task"), heldRisk))
	if yes {
		return failures, 0, nil
	}
	return others, 0, err
}

func (c taskRetry) confirmForceOfAll(ctx context.Context, s session, tasks []client.Task) error {
	c.noteUnforcible(s, tasks...)
	forced := tasksWhere(tasks, func(t client.Task) bool { return len(c.toOverwrite(t)) > 0 })
	var effects []string
	if len(forced) > 0 {
		effects = append(effects, fmt.Sprintf("forces %s, overwriting whatever others have set on %s", count(len(forced), "task"), targetsOf(forced, c.toOverwrite)))
	}
	if plain := len(tasks) - len(forced); plain > 0 {
		effects = append(effects, fmt.Sprintf("retries %s without a force", count(plain, "task")))
	}
	effect := strings.Join(effects, ", and ")
	if !c.Yes && !atTerminal() {
		return usage("this %s; add --yes to go ahead", effect)
	}
	s.note("This %s.", effect)
	if err := noteLateForces(ctx, s, targetsIn(forced, c.toOverwrite)); err != nil {
		return err
	}
	return c.confirm(ctx, s.output, "Go ahead?")
}

func (c taskRetry) failures(ctx context.Context, s session) (tasks []client.Task, err error) {
	if c.Target != "" {
		// A misspelt name must not look like a target without failures.
		if _, err := s.Target(ctx, c.Target); err != nil {
			return nil, err
		}
	}
	filter := client.TaskFilter{Status: client.Failed, Open: new(true), Target: c.Target, Limit: new(largestPage)}
	for task, err := range s.Tasks(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if c.Target == "" || slices.Contains(unconfirmed(task), c.Target) {
			tasks = append(tasks, task)
		}
	}
	return tasks, nil
}

// eachTask returns the answers in order, without those for tasks that someone
// else has changed since they were listed.
func eachTask(ctx context.Context, tasks []client.Task, call func(context.Context, client.Task) (client.Task, error)) ([]client.Task, error) {
	answers := make([]client.Task, len(tasks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRetries)
	for i, task := range tasks {
		group.Go(func() (err error) {
			answers[i], err = call(ctx, task)
			if code := client.CodeOf(err); code == client.InvalidState || code == client.VersionConflict {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return tasksWhere(answers, func(t client.Task) bool { return t.TaskID != "" }), err
}

func tasksWhere(tasks []client.Task, keep func(client.Task) bool) []client.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t client.Task) bool { return !keep(t) })
}

func targetsOf(tasks []client.Task, pick func(client.Task) []string) string {
	return strings.Join(targetsIn(tasks, pick), ", ")
}

// targetsIn names each target that pick returns for any of the tasks.
func targetsIn(tasks []client.Task, pick func(client.Task) []string) (names []string) {
	for _, task := range tasks {
		names = append(names, pick(task)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
