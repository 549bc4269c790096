package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/signing"
)

const sendTimeout = 5 * time.Second

// Webhook posts alerts to a URL, signed as deltas are. Only a 2xx confirms one.
func Webhook(address, secret string) Send {
	client := &http.Client{
		Timeout:       sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, messageID string, alert Alert) error {
		body, err := json.Marshal(alert)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return withoutURL(err)
		}
		request.Header.Set("Content-Type", "application/json")
		if err := signing.Sign(request.Header, secret, messageID, time.Now(), body); err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("the webhook answered %d", response.StatusCode)
		}
		return nil
	}
}

// withoutURL keeps the URL out of the log, since many services put a token in it.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
