package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

const maxDeltaBytes = 64 << 10

// Message is a delta with the ID that it travels under.
type Message struct {
	// ID is the same in every attempt to deliver this delta.
	ID    string
	Delta Delta
}

// SendDelta reports a password change as the named source, signed with its secret.
func (c *Client) SendDelta(ctx context.Context, source, secret string, message Message) (DeltaApplied, error) {
	if err := signing.CheckSecret(secret); err != nil {
		return DeltaApplied{}, &Error{Code: InvalidRequest, Detail: "the secret " + err.Error()}
	}
	if message.ID == "" || !fitsHeader(message.ID) {
		return DeltaApplied{}, &Error{Code: InvalidRequest, Detail: "the message needs an ID, without control characters"}
	}
	return doWith(ctx, c, route.SendDelta, source, message.Delta, call{
		authorize: func(header http.Header, body []byte) error {
			return signing.Sign(header, secret, message.ID, time.Now(), body)
		},
	})
}

// ReadDelta is for the receiver behind a webhook target. It returns the request's
// delta if one of the secrets signed it within five minutes of now. Otherwise the
// error is an [*Error], whose Status is the one to answer with.
//
// A delta may arrive twice, or after a newer one: apply it only if its Version is
// above the last that was applied for its user.
func ReadDelta(r *http.Request, secrets ...string) (Message, error) {
	refuse := func(status int, code Code, detail string) (Message, error) {
		return Message{}, &Error{Status: status, Code: code, Detail: detail}
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxDeltaBytes+1))
	switch {
	case err != nil:
		return refuse(http.StatusServiceUnavailable, Unavailable, fmt.Sprintf("read the body: %v", err))
	case len(body) > maxDeltaBytes:
		return refuse(http.StatusRequestEntityTooLarge, TooLarge, "the body is over 64 KiB")
	}
	var message Message
	if message.ID, err = signing.Verify(r.Header, body, time.Now(), secrets...); err != nil {
		refusal := &problem.Error{Code: BadSignature, Detail: err.Error()}
		errors.As(err, &refusal)
		return refuse(http.StatusUnauthorized, refusal.Code, refusal.Detail)
	}
	if json.Unmarshal(body, &message.Delta) != nil || message.Delta.UserID == "" || message.Delta.NewHash == "" {
		return refuse(http.StatusBadRequest, InvalidRequest, "the body is not a delta")
	}
	return message, nil
}
