package awsfault

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type (
	response = *smithyhttp.Response
	exchange = func() (response, error)
)

// None lets the request through.
var None Fault = func(_ string, send exchange) (response, error) { return send() }

// LoseRequest breaks the connection before the service has the request.
var LoseRequest Fault = func(string, exchange) (response, error) {
	return answer(0, ""), &smithyhttp.RequestSendError{Err: syscall.ECONNRESET}
}

// TimeOut ends the call as its deadline would, without the wait.
var TimeOut Fault = func(string, exchange) (response, error) {
	return answer(0, ""), &smithy.CanceledError{Err: context.DeadlineExceeded}
}

// LoseReply breaks the connection after the service has acted.
var LoseReply = afterEffect(LoseRequest)

// FailAfterEffect answers 500 although the service has acted.
var FailAfterEffect = afterEffect(Refuse(http.StatusInternalServerError, "InternalServerError"))

// Refuse answers with an error in the service's place.
func Refuse(status int, code string) Fault {
	return func(string, exchange) (response, error) {
		return answer(status, fmt.Sprintf(`{"__type": "com.amazonaws.dynamodb.v20120810#%s", "message": "injected"}`, code)), nil
	}
}

// Cancel cancels a transaction, with one reason for each of its actions.
func Cancel(reasons ...string) Fault {
	return func(string, exchange) (response, error) {
		return answer(http.StatusBadRequest, `{"__type": "com.amazonaws.dynamodb.v20120810#TransactionCanceledException", "Message": "injected",
			"CancellationReasons": [{"Code": "`+strings.Join(reasons, `"}, {"Code": "`)+`"}]}`), nil
	}
}

// TransactionConflict is a write's collision with a transaction in progress.
var TransactionConflict = reject("TransactionConflictException", "TransactionConflict")

// Throttle is a table's refusal of more load.
var Throttle = reject("ThrottlingException", "ThrottlingError")

// Then runs meanwhile after the fault, before the client gets its result.
func (f Fault) Then(meanwhile func()) Fault {
	return func(operation string, send exchange) (response, error) {
		defer meanwhile()
		return f(operation, send)
	}
}

// reject picks the error by operation: DynamoDB reports the same cause differently for a transaction.
func reject(exception, reason string) Fault {
	return func(operation string, send exchange) (response, error) {
		if operation == "TransactWriteItems" {
			return Cancel("None", reason)(operation, send)
		}
		return Refuse(http.StatusBadRequest, exception)(operation, send)
	}
}

func afterEffect(instead Fault) Fault {
	return func(operation string, send exchange) (response, error) {
		reply, err := send()
		if err != nil {
			return reply, err
		}
		_ = reply.Body.Close()
		return instead(operation, send)
	}
}

func answer(status int, body string) response {
	return &smithyhttp.Response{Response: &http.Response{
		StatusCode: status,
		Header:     http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		Body:       io.NopCloser(strings.NewReader(body)),
	}}
}
