package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

// A one-time code works once, and a refusal is told from a fault.
func Example() {
	ctx := context.Background()
	c, err := client.New(os.Getenv("LOCKSTEP_URL"), os.Getenv("LOCKSTEP_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	code, err := c.RefreshToken(ctx, client.RefreshRequest{Subject: "alice", Digits: new(8)})
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		switch _, err := c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: "alice", Value: code.Value}); {
		case err == nil:
			fmt.Println("welcome")
		case client.Refused(err):
			fmt.Println("refused:", client.CodeOf(err))
		default:
			fmt.Println("try again later")
		}
	}
	// Output:
	// welcome
	// refused: used
}

// A job that runs twice issues one code.
func ExampleWithIdempotencyKey() {
	c, err := client.New(os.Getenv("LOCKSTEP_URL"), os.Getenv("LOCKSTEP_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	const savedWithTheJob = "5f0c1d1e-8f4b-4a55-9d0a-3c1f6f1f2b77"
	for range 2 {
		code, err := c.RefreshToken(client.WithIdempotencyKey(context.Background(), savedWithTheJob), client.RefreshRequest{Subject: "bob"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("version", code.Version)
	}
	// Output:
	// version 1
	// version 1
}

func ExampleClient_WaitTask() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.New(os.Getenv("LOCKSTEP_URL"), os.Getenv("LOCKSTEP_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	changed, err := c.ResetPassword(ctx, client.ResetRequest{UserID: "carol", NewPassword: "correct horse"})
	if err != nil {
		log.Fatal(err)
	}
	task, err := c.WaitTask(ctx, changed.Task.TaskID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(task.UserID, task.Status)
	// Output: carol COMMITTED
}

// A receiver behind a webhook target keeps each user's newest hash.
func ExampleReadDelta() {
	secret := signing.NewSecret()
	var mu sync.Mutex
	held := map[string]client.Delta{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, err := client.ReadDelta(r, secret)
		if refusal, refused := errors.AsType[*client.Error](err); refused {
			http.Error(w, refusal.Detail, refusal.Status)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if delta := message.Delta; delta.Version > held[delta.UserID].Version {
			held[delta.UserID] = delta
			fmt.Println("stored a hash for", delta.UserID)
		}
	}))
	defer receiver.Close()

	ctx := context.Background()
	c, err := client.New(os.Getenv("LOCKSTEP_URL"), os.Getenv("LOCKSTEP_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	settings := client.TargetSettings{Type: client.TargetWebhook, URL: receiver.URL}
	if _, err := c.PutTarget(ctx, "billing", client.TargetRequest{TargetSettings: settings, Secret: &secret}); err != nil {
		log.Fatal(err)
	}
	changed, err := c.ResetPassword(ctx, client.ResetRequest{UserID: "dave", NewPassword: "correct horse", Targets: []string{"billing"}})
	if err != nil {
		log.Fatal(err)
	}
	task, err := c.WaitTask(ctx, changed.Task.TaskID)
	fmt.Println(task.Status, err)
	// Output:
	// stored a hash for dave
	// COMMITTED <nil>
}
