// Package panics keeps the value of a panic, which may hold a password, out of every log.
package panics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
)

// ErrPanicked stands for a panic.
var ErrPanicked = errors.New("the code panicked; its log says where")

// Recover, when deferred, turns a panic into an error, and logs its stack and its Cause.
func Recover(ctx context.Context, err *error) {
	if value := recover(); value != nil {
		slog.ErrorContext(ctx, "the code panicked", "error", Cause(value), "stack", string(debug.Stack()))
		*err = ErrPanicked
	}
}

// Cause is what a log may say of a panic's value: only its type, unless Go's runtime made it.
func Cause(value any) string {
	if fault, ok := value.(runtime.Error); ok {
		return fault.Error()
	}
	return fmt.Sprintf("%T", value)
}
