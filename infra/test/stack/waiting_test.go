package stack

import (
	"fmt"
	"net/http"
	"testing"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// A task may wait for a busy target more often than the queue allows receives.
func TestATaskThatWaitsLeavesNoDeadLetter(t *testing.T) {
	testenv.Require(t, "MiniStack and the Lambda emulator")
	t.Parallel()
	var lastReceive int
	require.NoError(t, readTemplate(t).Decode(&lastReceive, "Resources", "SyncQueue", "Properties", "RedrivePolicy", "maxReceiveCount"))

	s := newBareStack(t)
	for _, name := range []string{"admin", "password", "sync-worker"} {
		s.Functions[name] = s.start(name, allowLocal)
	}
	r := &replay{t: t, deployment: s.deployment}
	r.call("admin/target-put", http.StatusOK, sampleTargetURL, fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t)), `\"secret\"`, `\"default\": true, \"secret\"`)
	id := decode[wire.Changed](t, r.call("password/reset", http.StatusAccepted)).Task.TaskID

	for _, receive := range []int{1, lastReceive} {
		const event = "sync-worker/task"
		answer := r.invoke(event, readSample(t, event, sampleTask, id, `Count": "1"`, fmt.Sprintf(`Count": "%d"`, receive)))
		if kept := len(decode[lambdaevents.SQSEventResponse](t, answer).BatchItemFailures) > 0; kept != (receive < lastReceive) {
			t.Errorf("at receive %d the worker answered %s", receive, answer)
		}
	}
	if task := decode[wire.Task](t, r.call("admin/task-get", http.StatusOK, sampleTask, id, "wait=20", "")); task.Status != wire.Pending {
		t.Errorf("the task is not left for the sweeper: %+v", task)
	}
}
