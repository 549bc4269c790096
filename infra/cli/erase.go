package cli

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/shared/client"
)

type accountErase struct {
	AccountChange
	Confirmation
}

func (accountErase) Help() string {
	return `It cannot be undone, so it asks first when run interactively. The account is disabled at once, and removed once its targets have confirmed that. --wait waits until it is gone.

    lockstep account erase alice --wait
    lockstep account erase alice --wait --yes`
}

func (c accountErase) Run(ctx context.Context, s session) error {
	before, err := c.before(ctx, s)
	if err != nil {
		return err
	}
	switch {
	case before.State == "":
		s.note("Nothing is held for %s. An erase still makes imports of that ID fail, until `account enable`.", c.UserID)
	case before.PasswordVersion == 0:
		s.note("%s has no password here, so nothing goes to any target.", c.UserID)
	}
	if err := c.confirm(ctx, s.output, "Erase the password, tokens, authenticators and history of "+c.UserID+" for good?"); err != nil {
		return err
	}
	answer, err := s.EraseAccount(ctx, c.request())
	if err != nil {
		return s.fail(err)
	}
	return c.reportErasure(ctx, s, answer)
}

// reportErasure prints the state of an erase, after waiting for its end if that was asked.
func (c AccountChange) reportErasure(ctx context.Context, s session, answer client.AccountChanged) error {
	if c.Wait {
		if err := c.awaitErasure(ctx, s, &answer); err != nil {
			return s.fail(fmt.Errorf("the erase was accepted, but waiting for it failed: %w", err))
		}
	}
	switch {
	case answer.State == client.AccountErased:
		return c.showState(s, answer)
	case answer.State == client.AccountDisabled:
		s.note("The erase was cancelled, so %s stays disabled. Erase again to finish.", c.UserID)
	case needsOperator(answer.Task):
		s.note("%s is disabled here, but not erased. Mend the target, then run: lockstep task retry %s", c.UserID, answer.Task.TaskID)
		s.note("Cancelling the task instead stops the erase, and leaves the account disabled.")
		s.note("If the target has no such account, cancel the task, run `password delete`, and erase again.")
	default:
		s.note("%s is disabled, and will be erased once every target has confirmed that.", c.UserID)
	}
	if answer.Task == nil {
		return c.showState(s, answer)
	}
	if err := s.show(answer, nil, func(p *page) { p.task(*answer.Task) }); err != nil {
		return err
	}
	return c.exitError(*answer.Task)
}

func needsOperator(task *client.Task) bool {
	return task != nil && task.Open && task.Status == client.Failed
}

// awaitErasure updates answer until the account is gone, or the erase has failed or been cancelled.
// A COMMITTED task is not the end: the sweeper has yet to remove the account, and the task with it.
func (c AccountChange) awaitErasure(ctx context.Context, s session, answer *client.AccountChanged) error {
	for answer.State == client.AccountErasing {
		switch err := c.lookAgain(ctx, s, answer); {
		case client.CodeOf(err) == client.NotFound:
			answer.State, answer.Task = client.AccountErased, nil
		case err != nil || needsOperator(answer.Task):
			return err
		case answer.State == client.AccountErasing:
			if err := pause(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookAgain reads the task if there is one, since each read of a status is an audit line with the ID.
func (c AccountChange) lookAgain(ctx context.Context, s session, answer *client.AccountChanged) error {
	if answer.Task == nil {
		status, err := s.AccountStatus(ctx, c.UserID)
		if err == nil && status.State != client.AccountErasing {
			answer.State = client.AccountErased // Without a task nobody can cancel, so this is a new account.
		}
		return err
	}
	task, err := s.WaitTask(ctx, answer.Task.TaskID)
	if err != nil {
		return err
	}
	answer.Task = &task
	switch task.Reason {
	case client.ReasonCancelled:
		answer.State = client.AccountDisabled
	case client.ReasonSuperseded: // By a force or a `password disable`, whose task carries the erase on.
		status, err := s.PasswordStatus(ctx, c.UserID)
		answer.Version, answer.Task = status.Version, status.Task
		return err
	}
	return nil
}
