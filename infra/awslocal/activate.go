package emulator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/lockstep/lockstep/events"
)

// Activate starts the admin function, which gives a new table its first key. A
// function that could not start answers 503 rather than fail, so this reads the answer.
func Activate(ctx context.Context, admin func(context.Context, []byte) ([]byte, error)) error {
	text, err := admin(ctx, events.HealthCheck)
	if err != nil {
		return err
	}
	var answer struct {
		StatusCode int
		Body       string
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("the admin function answered its health check with %d: %s", answer.StatusCode, answer.Body)
	}
	return nil
}
