// Package lambdaenv is what the functions' mains share: the table and keyring,
// logs and metrics, and the translation of API Gateway's events into HTTP.
// Package syncenv adds what only the functions that handle passwords link.
package lambdaenv

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/platform/awsconfig"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/keyring/awssecret"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Env is a function's connection to its stack. It lasts as long as the
// execution environment.
type Env struct {
	AWS aws.Config
	DB  *txn.DB
	// Table is the DB's store.
	Table   *dynamo.Store
	Keys    *apikey.Checker
	Log     *slog.Logger
	Metrics metrics.Recorder

	secrets *secretsmanager.Client
	// initialized says that the table has its key check, and so its first admin key.
	initialized bool
}

// Setting returns an environment variable that template.yaml must have set.
func Setting(name string) (string, error) {
	value := os.Getenv(name)
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

// RefuseLocal is true unless `make lambda-local` was told otherwise. On Lambda, loopback and
// link-local addresses are the runtime's own services, which no target or sender may name.
func RefuseLocal() bool { return os.Getenv("LOCKSTEP_ALLOW_LOCAL_TARGETS") != "true" }

func open(ctx context.Context, log *slog.Logger) (*Env, error) {
	var table, keyringID, stack string
	for name, value := range map[string]*string{"LOCKSTEP_TABLE": &table, "LOCKSTEP_KEYRING_SECRET": &keyringID, "LOCKSTEP_STACK": &stack} {
		var err error
		if *value, err = Setting(name); err != nil {
			return nil, err
		}
	}
	cfg := awsconfig.Lambda()
	records := dynamo.New(dynamodb.NewFromConfig(cfg), table)
	db := &txn.DB{Store: records}
	env := &Env{
		AWS: cfg, DB: db, Table: records, Keys: apikey.NewChecker(db), Log: log,
		Metrics: newEmbeddedMetrics(os.Stdout, stack), secrets: secretsmanager.NewFromConfig(cfg),
	}

	// The two TLS handshakes are most of a cold start, so they overlap.
	var first errgroup.Group
	var check txn.KeyCheck
	first.Go(func() (err error) {
		db.Keyring, err = keyring.Load(ctx, awssecret.Secret{Client: env.secrets, ID: keyringID}.Read)
		return err
	})
	first.Go(func() (err error) {
		check, err = txn.ReadKeyCheck(ctx, db.Store)
		return err
	})
	if err := first.Wait(); err != nil {
		return nil, err
	}
	env.initialized = check.Exists()
	return env, check.Accepts(db.Keyring)
}

// Server returns an api.Server with the function's keys, log and metrics.
func (e *Env) Server() api.Server { return api.Server{Keys: e.Keys, Log: e.Log, Metrics: e.Metrics} }

// initialize gives a new table its first admin key and its key check. Only the admin
// function calls it, so no other needs the right to write either.
func (e *Env) initialize(ctx context.Context) error {
	if e.initialized {
		return nil
	}
	id, err := Setting("LOCKSTEP_ADMIN_KEY_SECRET")
	if err != nil {
		return err
	}
	secret, err := e.secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
	if err != nil {
		return fmt.Errorf("read the first admin key: %w", err)
	}
	// The key check comes last: whoever finds it also finds the key.
	if err := (apikey.Registry{DB: e.DB}).Bootstrap(ctx, aws.ToString(secret.SecretString)); err != nil {
		return err
	}
	if err := e.DB.CheckKeyring(ctx); err != nil {
		return err
	}
	e.initialized = true
	return nil
}
