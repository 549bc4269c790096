package upkeep_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/keyring/awssecret"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/token"
)

// Each scenario spends most of its time waiting for the gate, so they all run at
// once, whatever -parallel allows.
func TestWhileServing(t *testing.T) {
	t.Parallel()
	var scenarios sync.WaitGroup
	for name, scenario := range map[string]func(*testing.T){
		"rotate on SQLite":                     func(t *testing.T) { rotateUnderLoad(t, harness.SQLite) },
		"rotate on PostgreSQL":                 func(t *testing.T) { rotateUnderLoad(t, harness.Postgres) },
		"rotate in Secrets Manager":            rotateOnAWS,
		"move from PostgreSQL to an AWS stack": moveToAWS,
	} {
		scenarios.Go(func() { t.Run(name, scenario) })
	}
	scenarios.Wait()
}

// rotateKey goes through the three steps while turn is called without a break.
func (s shell) rotateKey(turn func() error) {
	ctx, stop := context.WithCancel(s.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if err := turn(); err != nil {
				s.Errorf("during the rotation: %v", err)
				return
			}
		}
	})

	s.run("keyring", "add")
	s.refuses("reseal", "keyring", "retire", "k1")
	s.run("keyring", "reseal")
	s.run("keyring", "retire", "k1")
	var list struct {
		Keys []rotation.Key `json:"keys"`
	}
	require.NoError(s, json.Unmarshal([]byte(s.run("keyring", "list", "--json")), &list))
	if len(list.Keys) != 1 || list.Keys[0].ID == "k1" || list.Keys[0].Role != rotation.Sealing {
		s.Errorf("the keys are %+v", list.Keys)
	}
}

func rotateUnderLoad(t *testing.T, kind harness.Kind) {
	d := harness.Deploy(t, kind)
	l := makeLogins(t, d.Client)
	chain := harness.OK[wire.Token](t, d.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "chain", Kind: new(wire.KindRotating)}))

	shellOf(t, d).rotateKey(func() error {
		reply := d.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "chain", Value: chain.Value, Rotate: true})
		var answer wire.TokenVerified
		if reply.Outcome() != harness.Success || json.Unmarshal(reply.Body, &answer) != nil {
			return errors.New(reply.String())
		}
		chain = *answer.Next
		return nil
	})

	for _, node := range d.Nodes {
		node.Restart(t) // So that none remembers the retired key.
	}
	l.checkAllWork(t, d.Client)
	verifyToken(d.Client, "chain", chain.Value).Want(t, harness.Success)
}

// stack is a table and a keyring's secret, as template.yaml makes them.
type stack struct {
	shell
	table  *dynamo.Store
	secret awssecret.Secret
}

func newStack(t *testing.T) stack {
	aws := testenv.AWS(t)
	table := aws.Table(t)
	s := stack{
		shell:  shellWith(t, append(aws.Env(), "LOCKSTEP_STORE=dynamodb://"+table, "LOCKSTEP_KEYRING_SECRET="+table)...),
		table:  dynamo.New(aws.DynamoDB(), table),
		secret: awssecret.Secret{Client: secretsmanager.NewFromConfig(aws.Config()), ID: table},
	}
	_, err := s.secret.Client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &table, SecretString: new(string(keyring.Generate()))})
	require.NoError(s, err)
	return s
}

// coldStart opens the stack as a function does.
func (s stack) coldStart() *txn.DB {
	ring, err := keyring.Load(s.Context(), s.secret.Read)
	require.NoError(s, err)
	db := &txn.DB{Store: s.table, Keyring: ring}
	require.NoError(s, db.CheckKeyring(s.Context()))
	return db
}

func rotateOnAWS(t *testing.T) {
	s := newStack(t)
	warm := token.Service{DB: s.coldStart()}
	idle, err := warm.Refresh(t.Context(), fixture.Caller, wire.RefreshRequest{Subject: "idle", Kind: new(wire.KindRotating)})
	require.NoError(s, err)

	lost := apikey.NewSecret()
	require.NoError(s, apikey.Registry{DB: warm.DB}.Bootstrap(t.Context(), lost))

	s.rotateKey(func() error {
		_, err := warm.Refresh(t.Context(), fixture.Caller, wire.RefreshRequest{Subject: "busy", Kind: new(wire.KindRotating)})
		return err
	})

	cold := s.coldStart()
	_, err = token.Service{DB: cold}.Verify(t.Context(), fixture.Caller, wire.VerifyTokenRequest{Subject: "idle", Value: idle.Value})
	require.NoError(s, err)

	replacement := strings.TrimSpace(s.run("keyring", "reset-admin-key"))
	// The stack's secret still holds the lost key, and the admin function offers it at each start.
	require.NoError(s, apikey.Registry{DB: cold}.Bootstrap(t.Context(), lost))
	keys := apikey.NewChecker(cold)
	_, err = keys.Check(t.Context(), replacement)
	require.NoError(s, err)
	if _, err := keys.Check(t.Context(), lost); err == nil {
		t.Error("the lost admin key still works")
	}
}

func moveToAWS(t *testing.T) {
	old, s := harness.Deploy(t, harness.Postgres), newStack(t)
	l, sh := makeLogins(t, old.Client), shellOf(t, old)
	sh.dir = s.dir
	sh.run("backup", "--final", "move.backup")
	for _, node := range old.Nodes {
		verifyToken(node.Client, "code", l.code).Want(t, problem.Unavailable)
	}

	s.refuses("does not open this backup", "restore", "move.backup", "--move")
	s.refuses("needs --store", "restore", "move.backup", "--move", "--store=", "--from-keyring", filepath.Join(old.Data, "keyring.json"))
	s.run("restore", "move.backup", "--move", "--from-keyring", filepath.Join(old.Data, "keyring.json"))

	// A server on the stack's table, with the stack's keyring and the old admin key.
	data := t.TempDir()
	s.run("keyring", "export", filepath.Join(data, "keyring.json"))
	require.NoError(s, os.WriteFile(filepath.Join(data, "admin.key"), []byte(old.Key), 0o600))
	env := append(testenv.AWS(t).Env(), "LOCKSTEP_STORE=dynamodb://"+s.secret.ID)
	l.checkAllWork(t, harness.Launch(t, harness.Config{Data: data, Env: env}).Await(t).Client)
}
