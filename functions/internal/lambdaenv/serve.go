package lambdaenv

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	// setupTimeout stays under the 10 s that Lambda gives a function to start.
	setupTimeout = 8 * time.Second
	// answerMargin is the end of an invocation, kept for giving an answer.
	answerMargin = time.Second
)

var errUninitialized = errors.New("this deployment is new; call GET /healthz once to activate its first admin key")

// Handler answers one kind of event.
type Handler[In, Out any] = func(context.Context, In) (Out, error)

// Serve runs a function that is not behind the API. It does not return.
func Serve[In, Out any](setup func(*Env) (Handler[In, Out], error)) {
	ready := prepare(newLog(), func(_ context.Context, env *Env) (Handler[In, Out], error) { return setup(env) })
	warmUp(ready)
	start(func(ctx context.Context, event In) (Out, error) {
		handle, err := ready(ctx)
		if err != nil {
			var none Out
			return none, err
		}
		return handle(ctx, event)
	})
}

// ServeHTTP runs a function behind the HTTP API. It does not return.
func ServeHTTP(setup func(context.Context, *Env) (http.Handler, error)) {
	ready := prepare(newLog(), func(ctx context.Context, env *Env) (http.Handler, error) {
		handler, err := setup(ctx, env)
		if err == nil && !env.initialized {
			return nil, errUninitialized
		}
		return handler, err
	})
	warmUp(ready)
	start(whenReady(ready))
}

// adminEvent is a request, or the schedule's daily wake-up.
type adminEvent struct {
	events.APIGatewayV2HTTPRequest
	KeepAwake bool `json:"keepAwake"`
}

// ServeAdmin is ServeHTTP for the admin function, which initializes a new table. It
// waits for a request to do so: the first wake-up comes as the stack is created,
// and a restore needs the table empty.
func ServeAdmin(setup func(context.Context, *Env) (http.Handler, error)) {
	handle := whenReady(prepare(newLog(), func(ctx context.Context, env *Env) (http.Handler, error) {
		if err := env.initialize(ctx); err != nil {
			return nil, err
		}
		return setup(ctx, env)
	}))
	start(func(ctx context.Context, event adminEvent) (events.APIGatewayV2HTTPResponse, error) {
		if event.KeepAwake {
			return events.APIGatewayV2HTTPResponse{StatusCode: http.StatusNoContent}, nil
		}
		return handle(ctx, event.APIGatewayV2HTTPRequest)
	})
}

// whenReady answers 503 until the function is set up.
func whenReady(ready func(context.Context) (http.Handler, error)) Handler[events.APIGatewayV2HTTPRequest, events.APIGatewayV2HTTPResponse] {
	return adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, err := ready(r.Context())
		if err != nil {
			if !errors.Is(err, errUninitialized) {
				err = errors.New("the function could not start; its log says why")
			}
			api.Refuse(w, problem.New(problem.Unavailable, "%s", err).After(time.Second))
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

// ServeRoutes is ServeHTTP for a function whose routes need only the table.
func ServeRoutes(routes func(*Env) []api.Binding) {
	ServeHTTP(func(_ context.Context, env *Env) (http.Handler, error) {
		return env.Server().Handler(routes(env)...), nil
	})
}

// prepare returns a function that runs setup at each call until it succeeds. A
// process that exited instead would make API Gateway answer a bare 500. Lambda
// gives a process one invocation at a time, so there is no lock.
func prepare[H any](log *slog.Logger, setup func(context.Context, *Env) (H, error)) (ready func(context.Context) (H, error)) {
	var handler H
	done := false
	return func(ctx context.Context) (H, error) {
		if done {
			return handler, nil
		}
		ctx, cancel := context.WithTimeout(ctx, setupTimeout)
		defer cancel()
		env, err := open(ctx, log)
		if err == nil {
			handler, err = setup(ctx, env)
		}
		if done = err == nil; !done {
			log.ErrorContext(ctx, "the function could not start", "error", err.Error())
		}
		return handler, err
	}
}

// warmUp sets a function up before its first invocation.
func warmUp[H any](ready func(context.Context) (H, error)) {
	_, _ = ready(context.Background()) // The error is logged, and the first invocation tries again.
}

func start[In, Out any](handle Handler[In, Out]) {
	lambda.Start(decoding(func(ctx context.Context, event In) (Out, error) {
		deadline, _ := ctx.Deadline() // Lambda always sets one.
		ctx, cancel := context.WithDeadline(ctx, deadline.Add(-answerMargin))
		defer cancel()
		return handle(ctx, event)
	}))
}

func newLog() *slog.Logger {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stdout, nil)))
	return slog.Default()
}
