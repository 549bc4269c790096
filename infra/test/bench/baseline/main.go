// Command baseline serves what Lockstep is measured against. No baseline checks
// an API key, encrypts a record or writes a log.
//
//	baseline ADDRESS empty
//	baseline ADDRESS floor SQLITE-FILE
//	baseline ADDRESS redis HOST:PORT
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"os"
	"runtime"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// codes keeps one-time codes.
type codes interface {
	issue(ctx context.Context, subject, code string) error
	verify(ctx context.Context, subject, code string) error
}

func main() {
	defer runtime.KeepAlive(make([]byte, 16<<20)) // The same ballast as Lockstep's, to space out collections.
	handler, err := choose(os.Args[2], os.Args[3:])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], handler))
}

func choose(kind string, args []string) (http.Handler, error) {
	switch kind {
	case "empty":
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }), nil
	case "floor":
		store, err := openFloor(args[0])
		return routes(store), err
	case "redis":
		return routes(openRedis(args[0])), nil
	}
	return nil, errors.New("the baselines are empty, floor and redis")
}

func routes(store codes) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/tokens/refresh", serve(func(ctx context.Context, in wire.RefreshRequest) (wire.Token, error) {
		number, err := rand.Int(rand.Reader, big.NewInt(1e6))
		if err != nil {
			return wire.Token{}, err
		}
		code := fmt.Sprintf("%06d", number.Int64())
		return wire.Token{Value: code}, store.issue(ctx, in.Subject, code)
	}))
	mux.Handle("POST /v1/tokens/verify", serve(func(ctx context.Context, in wire.VerifyTokenRequest) (wire.TokenVerified, error) {
		return wire.TokenVerified{Valid: true}, store.verify(ctx, in.Subject, in.Value)
	}))
	return mux
}

func serve[In, Out any](handle func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.UnmarshalRead(r.Body, &in)
		if err == nil {
			out, err = handle(r.Context(), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, out)
	}
}
