package harness

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Webhook is the request that makes a webhook target, with the longest timeout
// so that a busy machine causes no retry.
func Webhook(url, secret string) wire.TargetRequest {
	return wire.TargetRequest{TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: url, TimeoutSeconds: new(20)}, Secret: &secret}
}

// AddTarget adds a target under a new name, which it returns, until the test ends.
func (c Client) AddTarget(t testing.TB, target wire.TargetRequest) string {
	t.Helper()
	name := Name("target")
	c.Put("/v1/targets/"+name, target).Want(t, Success)
	t.Cleanup(func() { c.Delete("/v1/targets/" + name) }) // A node that the test has stopped cannot answer.
	return name
}

// NewKey returns a copy of the client with a new API key.
func (c Client) NewKey(t testing.TB, scopes ...wire.Scope) Client {
	t.Helper()
	return c.As(OK[wire.APIKey](t, c.Post("/v1/keys", wire.CreateKeyRequest{Name: Name("key"), Scopes: scopes})).Key)
}

// SendDelta signs a delta with the source's secret, and sends it.
func (c Client) SendDelta(t testing.TB, source wire.Source, messageID string, delta wire.Delta) Reply {
	t.Helper()
	body, err := json.Marshal(delta)
	require.NoError(t, err)
	c.Key, c.header = "", c.header.Clone()
	require.NoError(t, signing.Sign(c.header, source.Secret, messageID, time.Now(), body))
	return c.Post("/v1/deltas/"+source.Name, string(body))
}

// AwaitTask returns a task once it is COMMITTED or FAILED.
func (c Client) AwaitTask(t testing.TB, taskID string) (task wire.Task) {
	t.Helper()
	Eventually(t, "the task has settled", func() bool {
		task = OK[wire.Task](t, c.Get("/v1/tasks/"+taskID+"?wait=20"))
		return task.Status == wire.Committed || task.Status == wire.Failed
	})
	return task
}
