// Package syncenv adds the queue and the sync's settings to a lambdaenv.Env. It
// is a package of its own so that the token functions don't link SQS.
package syncenv

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/platform/queue/sqs"
	"github.com/lockstep/lockstep/shared/target"
)

// Delivery returns the service that starts and manages tasks.
func Delivery(env *lambdaenv.Env) (*delivery.Service, error) {
	settings, err := readSettings()
	if err != nil {
		return nil, err
	}
	tasks, err := Queue(env, "LOCKSTEP_QUEUE")
	if err != nil {
		return nil, err
	}
	return &delivery.Service{DB: env.DB, Queue: tasks, Log: env.Log, Metrics: env.Metrics, Settings: settings, Targets: &target.Mirror{}}, nil
}

// Queue returns the queue whose URL is in an environment variable.
func Queue(env *lambdaenv.Env, variable string) (*sqs.Queue, error) {
	url, err := lambdaenv.Setting(variable)
	if err != nil {
		return nil, err
	}
	return sqs.New(awssqs.NewFromConfig(env.AWS), url, env.Log), nil
}

// readSettings reads the same variables as `lockstep serve`.
func readSettings() (delivery.Settings, error) {
	s := delivery.DefaultSettings()
	err := errors.Join(
		override(&s.MaxRetries, "LOCKSTEP_MAX_RETRIES", strconv.Atoi),
		override(&s.RetryDelay, "LOCKSTEP_RETRY_DELAY", time.ParseDuration),
		override(&s.InFlightTimeout, "LOCKSTEP_INFLIGHT_TIMEOUT", time.ParseDuration),
	)
	if err != nil {
		return s, err
	}
	return s, s.Validate()
}

// Policy reads the password policy from the same variables as `lockstep serve`.
func Policy() (password.Policy, error) {
	policy := password.DefaultPolicy()
	err := errors.Join(
		override(&policy.MinLength, "LOCKSTEP_MIN_PASSWORD_LENGTH", strconv.Atoi),
		override(&policy.AllowCommon, "LOCKSTEP_ALLOW_COMMON_PASSWORDS", strconv.ParseBool),
	)
	if err != nil {
		return policy, err
	}
	return policy, policy.Validate()
}

func override[T any](setting *T, variable string, parse func(string) (T, error)) (err error) {
	if text := os.Getenv(variable); text != "" {
		if *setting, err = parse(text); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}
