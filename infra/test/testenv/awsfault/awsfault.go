// Package awsfault is SDK middleware for the faults that DynamoDB and SQS raise
// and that no stand-in does.
package awsfault

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Writes are the operations that a commit to DynamoDB can use.
var Writes = []string{"PutItem", "DeleteItem", "TransactWriteItems"}

// Fault stands in for one HTTP exchange, which send would perform. It sits
// below the SDK's retries and parsers, so they act as they would on AWS.
type Fault func(operation string, send func() (*smithyhttp.Response, error)) (*smithyhttp.Response, error)

// Injector holds the faults that have not been injected yet. The zero value has none.
type Injector struct {
	mu      sync.Mutex
	planned []planned
}

type planned struct {
	operations []string
	fault      Fault
}

// Plan gives the next requests of these operations one fault each, in order.
func (in *Injector) Plan(operations []string, faults ...Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, fault := range faults {
		in.planned = append(in.planned, planned{operations, fault})
	}
}

// Clear drops the faults that were not injected, and returns their number.
func (in *Injector) Clear() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	left := len(in.planned)
	in.planned = nil
	return left
}

// Install is an entry for a client's APIOptions.
func (in *Injector) Install(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("awsfault.Injector",
		func(ctx context.Context, input middleware.DeserializeInput, next middleware.DeserializeHandler) (out middleware.DeserializeOutput, meta middleware.Metadata, err error) {
			operation := middleware.GetOperationName(ctx)
			out.RawResponse, err = in.take(operation)(operation, func() (*smithyhttp.Response, error) {
				out, meta, err = next.HandleDeserialize(ctx, input)
				response, _ := out.RawResponse.(*smithyhttp.Response)
				return response, err
			})
			return out, meta, err
		}), middleware.After)
}

func (in *Injector) take(operation string) Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	i := slices.IndexFunc(in.planned, func(p planned) bool { return slices.Contains(p.operations, operation) })
	if i < 0 {
		return None
	}
	fault := in.planned[i].fault
	in.planned = slices.Delete(in.planned, i, i+1)
	return fault
}
