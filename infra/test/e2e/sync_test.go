package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// wantTask waits for a task, and checks its status, or its reason if it is FAILED.
func wantTask(t *testing.T, c harness.Client, task wire.Task, want string) wire.Task {
	t.Helper()
	if task = c.AwaitTask(t, task.TaskID); string(task.Status) != want && string(task.Reason) != want {
		t.Fatalf("want %s, got %+v", want, task)
	}
	return task
}

func retryTask(t *testing.T, c harness.Client, task wire.Task, force bool) wire.Task {
	t.Helper()
	return harness.OK[wire.Task](t, c.Post("/v1/tasks/"+task.TaskID+"/retry", wire.RetryRequest{Force: force}))
}

func TestAFailingTargetGetsItsAttemptsAndAnOperatorsRetryRecovers(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		for _, c := range []struct {
			status, attempts int
			reason           string
		}{
			{http.StatusServiceUnavailable, 4, "retries_exhausted"},
			{http.StatusBadRequest, 1, "rejected"},
			{http.StatusConflict, 1, "conflict"},
		} {
			receiver := harness.NewReceiver(t)
			receiver.Always(c.status)
			target := d.AddTarget(t, receiver.Target())
			task := wantTask(t, d.Client, resetPassword(t, d.Client, harness.Name("user"), "the password", target), c.reason)
			sent := receiver.Messages()
			if len(sent) != c.attempts || sent[0].ID != sent[len(sent)-1].ID || !task.Open {
				t.Fatalf("%d: %d attempts at %+v", c.status, len(sent), task)
			}
			harness.Eventually(t, "the failure is listed, and logged as an error", func() bool {
				listed := harness.OK[wire.TaskList](t, d.Get("/v1/tasks?status=FAILED&open=true&target="+target))
				return len(listed.Tasks) == 1 && slices.ContainsFunc(strings.Split(d.Log(), "\n"), func(line string) bool {
					return strings.Contains(line, `"level":"ERROR"`) && strings.Contains(line, task.TaskID)
				})
			})

			receiver.Always(http.StatusOK)
			wantTask(t, d.Client, retryTask(t, d.Client, task, false), "COMMITTED")
			if again := receiver.Messages()[c.attempts]; again.ID == sent[0].ID {
				t.Errorf("the operator's retry kept the message ID %s", again.ID)
			}
			d.Post("/v1/tasks/"+task.TaskID+"/cancel", nil).Want(t, problem.InvalidState)
		}
	})
}

// killInMidDelivery kills a new deployment while its target holds back the answer to
// alice's change. It reports false if the kill came so late that the attempt may have ended first.
func killInMidDelivery(t *testing.T, kind harness.Kind, timeout time.Duration, flags ...string) (node *harness.Node, inTime bool) {
	t.Helper()
	d, receiver := harness.Deploy(t, kind, append(flags, "--inflight-timeout="+timeout.String())...), harness.NewReceiver(t)
	receiver.Answer(func(m harness.Message) int {
		<-m.Gone
		return harness.HangUp
	})
	target := receiver.Target()
	task := resetPassword(t, d.Client, "alice", "the password", d.AddTarget(t, target))
	limit := task.CreatedAt.Add(min(timeout, time.Duration(*target.TimeoutSeconds)*time.Second) * 3 / 4)
	harness.Eventually(t, "the delivery has begun", func() bool { return len(receiver.Messages()) > 0 || time.Now().After(limit) })
	for _, node := range d.Nodes {
		node.Kill()
	}
	receiver.Always(http.StatusOK)
	return d.Nodes[0], time.Now().Before(limit)
}

func TestADeliveryCutShortByACrashDoesNotStayInFlight(t *testing.T) {
	t.Parallel()
	harness.EachKind(t, func(t *testing.T, kind harness.Kind) {
		// The only process of a SQLite node resumes at once. Others wait for the
		// deadline, so theirs is as short as this machine's speed allows.
		timeout, flags := 3*time.Second, []string{"--max-retries=0"}
		if kind == harness.SQLite {
			timeout, flags = 5*time.Minute, nil
		}
		node, inTime := killInMidDelivery(t, kind, timeout, flags...)
		for tries := 1; !inTime; tries++ {
			if tries == 5 {
				t.Fatal("no kill came while the delivery was in flight")
			}
			timeout = min(2*timeout, 5*time.Minute)
			node, inTime = killInMidDelivery(t, kind, timeout, flags...)
		}
		// The dead nodes' long polls would hide the retry's message until the sweeper repeats it.
		// The stored claim keeps its deadline, and the retry has no need of a short one.
		node.Flags = append(node.Flags, "--queue=", "--inflight-timeout=5m")
		node.Restart(t)

		task, event := *passwordStatus(t, node.Client, "alice").Task, "resumed"
		if kind != harness.SQLite {
			task, event = retryTask(t, node.Client, wantTask(t, node.Client, task, "timeout"), false), "timed_out"
		}
		if task = wantTask(t, node.Client, task, "COMMITTED"); task.Events[2].Event != event {
			t.Errorf("want %s after the claim, got %+v", event, task.Events)
		}
	})
}

func TestTaskQueriesAreReadStrictly(t *testing.T) {
	t.Parallel()
	d := harness.Shared(t, harness.SQLite)
	task := resetPassword(t, d.Client, harness.Name("user"), "the password")
	for query, cause := range map[string]string{
		"?state=FAILED": "state", "?status=failed": "status", "?open=maybe": "open", "?limit=0": "limit", "?limit=1&limit=2": "limit",
		"?cursor=x": "cursor", "?target=No%20Name": "target", "?status=%zz": "query string",
		"/" + task.TaskID + "?wait=21": "wait", "/" + task.TaskID + "?wait=soon": "wait",
	} {
		if reply := d.Get("/v1/tasks"+query).Want(t, problem.InvalidRequest); !strings.Contains(reply.Problem.Detail, cause) {
			t.Errorf("%s does not name %s", reply, cause)
		}
	}
}

func TestRedrivingADeadLetterRetriesItsTask(t *testing.T) {
	t.Parallel()
	aws, receiver := testenv.AWS(t), harness.NewReceiver(t)
	queue, deadLetters := aws.Queues(t, 20)
	node := harness.Launch(t, harness.Config{Flags: []string{"--queue", queue, "--dead-letter-queue", deadLetters}, Env: aws.Env()}).Await(t)
	receiver.Always(http.StatusBadRequest)
	request := wire.ResetRequest{UserID: "alice", NewPassword: "the first password", Targets: []string{node.AddTarget(t, receiver.Target())}}
	task := harness.OK[wire.Changed](t, node.Post("/v1/passwords/reset", request)).Task

	letters, err := aws.SQS().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &deadLetters, WaitTimeSeconds: 20})
	if err != nil || len(letters.Messages) != 1 {
		t.Fatalf("want a dead letter, got %+v (%v)", letters, err)
	}
	receiver.Always(http.StatusOK)
	if _, err := aws.SQS().SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: letters.Messages[0].Body}); err != nil {
		t.Fatal(err)
	}
	receiver.Await(t, 2)
	if task = node.AwaitTask(t, task.TaskID); task.Status != wire.Committed {
		t.Errorf("the task is %+v", task)
	}
}
