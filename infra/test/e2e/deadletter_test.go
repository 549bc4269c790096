package e2e

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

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
