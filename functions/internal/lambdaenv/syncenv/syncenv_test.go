package syncenv

import (
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/password/delivery"
)

func TestSettingsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("LOCKSTEP_MAX_RETRIES", "0")
	t.Setenv("LOCKSTEP_RETRY_DELAY", "2s")
	t.Setenv("LOCKSTEP_INFLIGHT_TIMEOUT", "")
	t.Setenv("LOCKSTEP_MIN_PASSWORD_LENGTH", "12")
	want := delivery.Settings{MaxRetries: 0, RetryDelay: 2 * time.Second, InFlightTimeout: 30 * time.Second}
	if got, err := readSettings(); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := Policy(); err != nil || got.MinLength != 12 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for value, name := range map[string]string{"5": "LOCKSTEP_RETRY_DELAY", "-5s": "retry-delay"} {
		t.Setenv("LOCKSTEP_RETRY_DELAY", value)
		if _, err := readSettings(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
