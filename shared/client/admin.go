package client

import (
	"context"
	"net/http"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// PutTarget creates a target, or replaces all of its settings.
func (c *Client) PutTarget(ctx context.Context, name string, request TargetRequest) (Target, error) {
	return do[Target](ctx, c, call{method: http.MethodPut, path: "/v1/targets/" + segment(name), body: request})
}

// Target describes a target, without its secret.
func (c *Client) Target(ctx context.Context, name string) (Target, error) {
	return get[Target](ctx, c, "/v1/targets/"+segment(name))
}

// ListTargets describes every target.
func (c *Client) ListTargets(ctx context.Context) (TargetList, error) {
	return get[TargetList](ctx, c, "/v1/targets")
}

// CheckTarget tests a target without changing any user. A failed check is not an
// error: look at its OK.
func (c *Client) CheckTarget(ctx context.Context, name string) (TargetCheck, error) {
	return post[TargetCheck](ctx, c, "/v1/targets/"+segment(name)+"/check", struct{}{})
}

// DeleteTarget removes a target, also from its users' lists.
func (c *Client) DeleteTarget(ctx context.Context, name string) error {
	return c.remove(ctx, "/v1/targets/"+segment(name))
}

// PutSource creates or replaces a sender of deltas. Without a Secret, a lost answer
// is not retried, because a second would lack a secret that the first generated.
func (c *Client) PutSource(ctx context.Context, name string, request SourceRequest) (Source, error) {
	return do[Source](ctx, c, call{method: http.MethodPut, path: "/v1/sources/" + segment(name), body: request, once: request.Secret == nil})
}

// ListSources describes every source.
func (c *Client) ListSources(ctx context.Context) (SourceList, error) {
	return get[SourceList](ctx, c, "/v1/sources")
}

// DeleteSource removes a source.
func (c *Client) DeleteSource(ctx context.Context, name string) error {
	return c.remove(ctx, "/v1/sources/"+segment(name))
}

// CreateKey makes an API key. No later call shows its secret.
func (c *Client) CreateKey(ctx context.Context, request CreateKeyRequest) (APIKey, error) {
	return post[APIKey](ctx, c, "/v1/keys", request)
}

// ListKeys describes every API key.
func (c *Client) ListKeys(ctx context.Context) (KeyList, error) {
	return get[KeyList](ctx, c, "/v1/keys")
}

// WhoAmI describes the client's own API key. Any key may ask.
func (c *Client) WhoAmI(ctx context.Context) (APIKey, error) {
	return get[APIKey](ctx, c, "/v1/whoami")
}

// DeleteKey removes an API key, which stops working within 30 seconds.
func (c *Client) DeleteKey(ctx context.Context, name string) error {
	return c.remove(ctx, "/v1/keys/"+segment(name))
}

// Unlock lifts a lock and clears its count of wrong guesses.
func (c *Client) Unlock(ctx context.Context, request UnlockRequest) error {
	return c.command(ctx, "/v1/unlock", request)
}

// Health returns nil if the deployment serves.
func (c *Client) Health(ctx context.Context) error {
	_, err := get[wire.Health](ctx, c, "/healthz")
	return err
}
