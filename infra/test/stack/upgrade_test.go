package stack

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/infra/awslocal"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/e2e/load"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// upgrade is a stack that release 1 has made. Its queue is polled only when the test says so.
type upgrade struct {
	*bareStack
	gateway *gateway
	// old is the folder of release 1's functions.
	old string
	// tasks has the ID of each user's task. A user is named for the state in which release 1 leaves it.
	tasks map[string]string
}

var quickRetry = []string{allowLocal, "LOCKSTEP_MAX_RETRIES=1", "LOCKSTEP_RETRY_DELAY=1s"}

func TestAnUpgradeFromRelease1LosesNothing(t *testing.T) {
	old, template := release1(t)
	t.Parallel()
	builtFunctions(t) // Now, so that no lease or key runs out meanwhile.
	u := deployRelease1(t, old, template)
	u.leaveTasks()
	held := u.leaveAccounts()

	l := load.Start(t, u.api, load.OfRelease1()...)
	l.AdvanceEach(1)
	// An update replaces the functions in no set order. The worker is last, so that it finds a backlog.
	for _, function := range readTemplate(t).Functions {
		if function.Name != "sync-worker" {
			u.replace(function.Name)
			l.Advance(8)
		}
	}
	u.gateway.route(readTemplate(t))
	u.tasks["new, for the old worker"] = u.reset(t, "new, for the old worker")
	u.trigger(t, "sync-worker/task", sampleTask, u.tasks["new, for the old worker"])
	u.wantTask(t, u.tasks["new, for the old worker"], wire.Committed, "")
	require.Empty(t, u.receiver.accepted("queued"))
	u.replace("sync-worker")
	u.keepPolling()
	l.AdvanceEach(1)
	l.Finish()
	l.CheckOrder()

	u.finishTasks()
	u.checkAccounts(held)
	u.policiesAllowEveryCall(t)
}

func deployRelease1(t *testing.T, functions string, template *awslocal.Template) *upgrade {
	u := &upgrade{bareStack: newBareStackOf(t, template), gateway: newGateway(), old: functions, tasks: map[string]string{}}
	u.receiver, u.calls = newReceiver(t), newRecorder(t, u.aws.Endpoint, u.aws.Endpoint)
	u.Outputs = map[string]string{
		"TableName": u.variables["LOCKSTEP_TABLE"], "KeyringArn": u.variables["LOCKSTEP_KEYRING_SECRET"], "AdminKeyArn": u.variables["LOCKSTEP_ADMIN_KEY_SECRET"],
		"QueueUrl": u.variables["LOCKSTEP_QUEUE"], "DeadLetterQueueUrl": u.variables["LOCKSTEP_DEAD_LETTER_QUEUE"],
	}
	for _, function := range template.Functions {
		u.put(function.Name, u.startFrom(functions, function.Name, quickRetry...))
	}
	u.gateway.route(template)
	server := httptest.NewServer(u.gateway)
	t.Cleanup(server.Close)
	var err error
	u.api = harness.NewClient(events.AdminKey, server.URL)
	u.client, err = client.New(server.URL, events.AdminKey, client.WithHTTPClient(&http.Client{Timeout: timeout}))
	require.NoError(t, err)
	require.NoError(t, awslocal.Activate(t.Context(), u.Functions["admin"].Invoke))
	u.api.Get("/v1/whoami").Want(t, problem.NotFound) // Release 1 has no such route.
	return u
}

func (u *upgrade) put(function string, pool *awslocal.Pool) {
	u.Functions[function] = pool
	u.gateway.replace(function, pool)
}

// replace puts this tree's function in place, and records its calls for the check of its role.
func (u *upgrade) replace(function string) {
	u.put(function, u.start(function, slices.Concat(quickRetry, awslocal.Endpoints(u.calls.endpoint(function)))...))
}

// pollWith makes a task, and gives its message to a worker.
func (u *upgrade) pollWith(user string, worker func(context.Context, []byte) ([]byte, error)) error {
	u.tasks[user] = u.reset(u.t, user)
	return u.servers.Poll(u.t.Context(), u.queue, worker)
}

func (u *upgrade) task(user string) wire.Task {
	return harness.OK[wire.Task](u.t, u.api.Get("/v1/tasks/"+u.tasks[user]))
}

// leaveTasks leaves a task in each state, and messages in both queues.
func (u *upgrade) leaveTasks() {
	t, worker := u.t, u.Functions["sync-worker"].Invoke
	hook := harness.Webhook(u.receiver.url, sampleSecret)
	hook.Default = true
	u.api.Put("/v1/targets/receiver", hook).Want(t, harness.Success)

	require.NoError(t, u.pollWith("committed", worker))
	u.wantTask(t, u.tasks["committed"], wire.Committed, "")

	u.receiver.setBehaviour("dead", hangUp)
	require.NoError(t, u.pollWith("dead", worker))
	require.NoError(t, u.servers.Poll(t.Context(), u.queue, worker))
	u.wantTask(t, u.tasks["dead"], wire.Failed, wire.ReasonRetriesExhausted)

	require.NoError(t, u.pollWith("lost", func(context.Context, []byte) ([]byte, error) { return []byte("{}"), nil }))

	u.receiver.setBehaviour("killed", hang)
	doomed := u.startFrom(u.old, "sync-worker", allowLocal, "LOCKSTEP_INFLIGHT_TIMEOUT=15s")
	go func() {
		select {
		case <-u.receiver.hanging:
			doomed.Kill()
		case <-t.Context().Done():
		}
	}()
	require.Error(t, u.pollWith("killed", doomed.Invoke))
	require.Equal(t, wire.InFlight, u.task("killed").Status)

	u.receiver.setBehaviour("backing off", http.StatusServiceUnavailable)
	require.NoError(t, u.pollWith("backing off", worker))
	require.Equal(t, 1, u.task("backing off").Retries)

	u.tasks["queued"] = u.reset(t, "queued")
	for user := range u.tasks {
		u.receiver.setBehaviour(user, accept)
	}
}

func (u *upgrade) keepPolling() {
	ctx, worker := u.t.Context(), u.Functions["sync-worker"].Invoke
	var poller sync.WaitGroup
	poller.Go(func() {
		for ctx.Err() == nil {
			if err := u.servers.Poll(ctx, u.queue, worker); ctx.Err() == nil && !assert.NoError(u.t, err) {
				return
			}
		}
	})
	u.t.Cleanup(poller.Wait)
}

// finishTasks wants each task that release 1 left to reach the receiver, once.
func (u *upgrade) finishTasks() {
	t, ctx := u.t, u.t.Context()
	// No sweep has run, so only release 1's own messages can have led to these.
	for _, user := range []string{"queued", "backing off"} {
		u.wantTask(t, u.tasks[user], wire.Committed, "")
	}

	letters, err := u.servers.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: aws.String(u.Outputs["DeadLetterQueueUrl"]), MaxNumberOfMessages: 10})
	require.NoError(t, err)
	require.Len(t, letters.Messages, 1)
	_, err = u.servers.SQS.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &u.queue, MessageBody: letters.Messages[0].Body})
	require.NoError(t, err)
	eventually(t, "the redriven task is delivered", func() bool { return len(u.receiver.accepted("dead")) > 0 })

	// Reading an overdue task would fail it too, so only the sweeper's log is watched.
	schedule := time.Tick(time.Second)
	eventually(t, "the sweeper has failed one task and sent the other again", func() bool {
		<-schedule
		u.trigger(t, "sync-sweeper/schedule")
		return len(u.printed("sync-sweeper", u.tasks["killed"])) > 0 && len(u.receiver.accepted("lost")) > 0
	})
	u.wantTask(t, u.tasks["killed"], wire.Failed, wire.ReasonTimeout)
	u.api.Post("/v1/tasks/"+u.tasks["killed"]+"/retry", wire.RetryRequest{}).Want(t, harness.Success)

	for user, id := range u.tasks {
		u.wantTask(t, id, wire.Committed, "")
		assert.Equal(t, []int64{1}, u.receiver.accepted(user), user)
	}
}

// leaveAccounts makes records that the load never touches.
func (u *upgrade) leaveAccounts() (held keepsakes) {
	t := u.t
	held.api = u.api.NewKey(t, wire.ScopeTokens)
	held.source = harness.OK[wire.Source](t, u.api.Put("/v1/sources/till", wire.SourceRequest{Users: []string{"*"}}))
	session := harness.OK[wire.Token](t, held.api.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "committed", Kind: new(wire.KindRotating)}))
	held.person = person{deployment: u.deployment, t: t, id: "committed", session: session.Value}
	u.api.Post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: "imported", Hash: hashOfPassword}).Want(t, harness.Success)
	return held
}

const hashOfPassword = "sha256:5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8"

// keepsakes are what callers hold from release 1.
type keepsakes struct {
	person
	api    harness.Client
	source wire.Source
}

// checkAccounts takes the paths that only release 1's records lead to, for which a role could lack a right.
func (u *upgrade) checkAccounts(held keepsakes) {
	t := u.t
	u.trigger(t, "sync-worker/watch")
	listed := u.listed(t, wire.AccountActive)
	for user := range u.tasks {
		assert.Contains(t, listed, user)
	}
	require.NotContains(t, listed, "imported")
	u.api.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: "imported", Password: "password"}).Want(t, harness.Success)
	require.Contains(t, u.listed(t, wire.AccountActive), "imported")

	delta := wire.Delta{UserID: "from the till", OldHash: new(""), NewHash: hashOfPassword, Timestamp: time.Now().Unix(), Operator: "user"}
	u.api.SendDelta(t, held.source, "first", delta).Want(t, harness.Success)

	require.Empty(t, held.logIn("correct horse battery"))
	held.api.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: held.id, Value: held.session}).Want(t, harness.Success)
	disabled, err := u.client.DisableAccount(t.Context(), wire.DisableRequest{UserID: held.id})
	require.NoError(t, err)
	require.Equal(t, problem.Revoked, held.useSession())
	u.wantTask(t, disabled.Task.TaskID, wire.Committed, "")
	require.Equal(t, []int64{1, 2}, u.receiver.accepted(held.id))
}
